import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from ensembleuq import bootstrap, bootstrap_interval

METHODS = ["bca", "bc", "percentile"]


def skewed(*shape):
    return np.random.default_rng(1).lognormal(size=shape)


def by_scipy(values, **options):
    """SciPy draws the same resamples from the same generator, so the ends agree to rounding."""
    rng = np.random.default_rng(0)
    return stats.bootstrap((values,), np.mean, axis=-1, n_resamples=5000, rng=rng, **options)


@pytest.mark.parametrize("method", ["bca", "percentile"])
@pytest.mark.parametrize("level", [0.5, 0.95, 0.99])
@pytest.mark.parametrize("shape", [(20,), (2, 3, 15), (2, 600)])
def test_agrees_with_scipy(shape, level, method):
    values = skewed(*shape)
    expected = by_scipy(values, confidence_level=level, method=method).confidence_interval
    ours = bootstrap_interval(values, level, method, random_state=0)
    assert_allclose(ours, np.stack(expected, axis=-1), rtol=1e-10, strict=True)


def test_bc_follows_its_formula():
    values = skewed(20)
    means = by_scipy(values).bootstrap_distribution
    bias = stats.norm.ppf(np.mean(means < values.mean()))
    expected = np.quantile(means, stats.norm.cdf(2 * bias + stats.norm.ppf([0.025, 0.975])))
    assert_allclose(bootstrap_interval(values, method="bc", random_state=0), expected)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("constant", [0.5, 0.1, 0.0, -1e9 / 3])
def test_a_constant_row_is_its_own_interval_and_leaves_the_others_alone(constant, method):
    other = skewed(5)
    both = bootstrap_interval([[constant] * 5, other], method=method, random_state=0)
    assert both[0].tolist() == [constant, constant]
    assert_allclose(both[1], bootstrap_interval(other, method=method, random_state=0))


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (0.1, 0.2), (0.01, 1e6), (1e-200, 0)])
def test_ties_count_as_half_even_where_rounding_hides_them(scale, offset):
    # Sums of small integers are exact, so SciPy sees every tie in these.
    counts = np.array([0.0, 0, 1, 1, 1, 1, 2, 2])
    expected = by_scipy(counts, confidence_level=0.9).confidence_interval
    ours = bootstrap_interval(scale * counts + offset, 0.9, random_state=0)
    assert_allclose((ours - offset) / scale, expected, atol=1e-6)


def test_many_rows_equal_row_by_row_across_blocks(monkeypatch):
    values = skewed(25, 7)
    alone = [bootstrap_interval(row, n_resamples=200, random_state=3) for row in values]
    monkeypatch.setattr(bootstrap, "_BLOCK_CELLS", 999)
    assert_allclose(bootstrap_interval(values, n_resamples=200, random_state=3), alone)


@pytest.mark.parametrize("shape", [(50_000,), (20_000, 5)])
def test_memory_stays_bounded_and_large_jobs_stay_right(shape):
    values = skewed(*shape)
    tracemalloc.start()
    intervals = bootstrap_interval(values, n_resamples=2000, random_state=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    last = values.reshape(-1, shape[-1])[-1]
    alone = bootstrap_interval(last, n_resamples=2000, random_state=0)
    assert_allclose(intervals.reshape(-1, 2)[-1], alone)


def test_covers_the_true_mean():
    intervals = bootstrap_interval(
        np.random.default_rng(2).normal(size=(2000, 100)), 0.9, "bca", 999, 0
    )
    # Four binomial standard errors.
    assert np.mean(intervals.prod(axis=1) < 0) == pytest.approx(0.9, abs=0.027)


@settings(derandomize=True, deadline=None, database=None)
@given(
    values=st.lists(st.sampled_from([0, 0.1, 1]) | st.floats(-1e150, 1e150), min_size=2),
    level=st.floats(0.01, 1 - 1e-15),
    method=st.sampled_from(METHODS),
    n_resamples=st.integers(2, 100),
)
def test_ends_are_ordered_and_within_the_sample(values, level, method, n_resamples):
    lower, upper = bootstrap_interval(values, level, method, n_resamples, random_state=0)
    assert min(values) <= lower <= upper <= max(values)


def test_no_rows_give_no_intervals():
    assert bootstrap_interval(np.empty((0, 20))).shape == (0, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"values": 1.0}, "at least 2 values"),
        ({"values": [[1.0], [2.0]]}, "at least 2 values"),
        ({"values": [1, np.nan]}, "missing"),
        ({"confidence_level": 95}, "between 0 and 1"),
        ({"method": "basic"}, "percentile"),
        ({"n_resamples": 0}, "n_resamples"),
        ({"n_resamples": 99.5}, "n_resamples"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        bootstrap_interval(**{"values": [1, 2, 3]} | arguments)
