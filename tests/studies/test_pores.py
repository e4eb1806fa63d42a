import numpy as np
import pytest
from scipy import stats

from ensembleuq.studies.pores import monotone_band

SIZES = [32, 43, 62, 93, 123, 188, 265, 634, 2931]
COUNTS = [0, 1000, 2000, 3000, 3500, 4000, 4250, 4500, 4544]


def test_band_by_hand():
    # sqrt(4544 * ln(40) / 2) = 91.55
    band = monotone_band(SIZES, COUNTS, at=[32, 62, 70, 2931])
    np.testing.assert_allclose(band["lower"], [0, 1908.45, 1908.45, 4452.45], atol=0.01)
    np.testing.assert_allclose(band["upper"], [91.55, 2091.55, 3091.55, 4544], atol=0.01)


@pytest.mark.parametrize("level", [0.8, 0.95, 0.99])
def test_half_width_is_just_above_the_exact_kolmogorov_quantile(level):
    half_width = monotone_band(SIZES, COUNTS, [62], level)["upper"].item() - 2000
    exact = 4544 * stats.kstwo.ppf(level, 4544)
    assert exact <= half_width <= 1.01 * exact


@pytest.mark.parametrize("seed", range(10))
def test_curve_rises_through_the_points_inside_the_band(seed):
    rng = np.random.default_rng(seed)
    sizes, counts = np.cumsum(rng.lognormal(size=8)), np.cumsum(rng.integers(0, 4, 8) ** 5) + 1
    band = monotone_band(sizes, counts, np.union1d(sizes, np.linspace(sizes[0], sizes[-1], 200)))
    np.testing.assert_allclose(band.loc[sizes, "curve"], counts)
    assert (band.diff().dropna() >= -1e-9).all(axis=None)
    assert (band.diff(axis=1).dropna(axis=1) >= -1e-9).all(axis=None)


def test_band_holds_the_whole_true_curve_as_often_as_stated():
    # The classes are read off each sample, as the paper's seem to be.
    truth, rng, trials = stats.lognorm(1), np.random.default_rng(0), 300
    misses = 0
    for _ in range(trials):
        sizes = np.sort(truth.rvs(200, random_state=rng))[1::2]
        band = monotone_band(sizes, np.arange(2, 201, 2), np.geomspace(*sizes[[0, -1]], 300), 0.8)
        true_counts = 200 * truth.cdf(band.index)
        misses += np.any((true_counts < band["lower"]) | (true_counts > band["upper"]))
    assert 0 < misses <= stats.binom.ppf(0.999, trials, 0.2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1], [1, 2], [1]), "positive and increasing"),
        (([2, 1], [1, 2], [1]), "positive and increasing"),
        (([1, np.nan], [1, 2], [1]), "positive and increasing"),
        (([1, 2, 3], [5, 9, 4], [1]), "cumulative"),
        (([1, 2], [0, 0], [1]), "cumulative"),
        (([1, 2], [1, 2], [3]), "from 1 to 2"),
        (([1, 2], [1, 2], [1], 95), "between 0 and 1"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        monotone_band(*arguments)
