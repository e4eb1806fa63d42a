"""Before any update, a log's intervals revert towards a baseline as far as its errors drift."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import spearmanr
from sklearn.linear_model import LinearRegression

from ensembleuq import EnsembleRegressor, coverage, load, mean_width, save
from ensembleuq.ensemble.calibration import Calibration, Forecast
from ensembleuq.ensemble.method import EnsembleFit
from ensembleuq.ensemble.reversion import ScaleReversion


def simulate_log(seed, memory, row_count=400):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 2))
    return X, 2 * X[:, 0] + lfilter([0.1], [1, -memory], rng.normal(size=row_count))


def fit_bagged_lines(X, y, **options):
    model = EnsembleRegressor(LinearRegression(), 30, n_jobs=1, random_state=0)
    return model.fit(X, y, time_ordered=True, **options)


def fit_reversion(y, errors):
    fit = EnsembleFit(None, y - errors, np.ones(len(y)), Calibration(errors, None, False))
    return ScaleReversion.from_fit(y, fit)


def test_a_small_scale_rises_to_a_weighted_geometric_mean():
    forecast = Forecast(np.zeros(3), np.array([1.0, 16.0, 81.0]), None)
    np.testing.assert_allclose(ScaleReversion(16.0, 0.25).apply(forecast).scale, [2, 16, 81])


@pytest.mark.parametrize(("deviation", "expected"), [(4.0, 3.0 * 4 / 5), (100.0, 3.0)])
def test_the_target_follows_the_plain_mean_up_to_a_limit(deviation, expected):
    errors = np.array([-4.0, -3, -2, -1, 1, 2, 3, 4])  # the mean size is 2.5
    reversion = fit_reversion(deviation * np.sign(errors), errors)
    assert reversion == pytest.approx((expected, 0.5))


@pytest.mark.parametrize("errors", [[1.0, -1] * 5, [0.0] * 10, [1.0, 2], [0.0, 0, 0, 5]])
def test_errors_without_positive_autocorrelation_get_no_weight(errors):
    assert fit_reversion(np.arange(len(errors), dtype=float), np.array(errors)).weight == 0


def test_the_width_agrees_with_a_calculation_from_the_held_out_errors():
    X, y = simulate_log(0, 0.9, 100)
    model = fit_bagged_lines(X, y)
    errors = y - model.oob_prediction_
    factor = 3 ** (spearmanr(errors[:-1], errors[1:]).statistic / 2)
    expected = 2 * factor * np.sort(abs(errors))[90]
    assert mean_width(model.predict_interval(X, 0.9)) == pytest.approx(expected)


def test_errors_shared_within_groups_are_no_drift():
    X, y = simulate_log(0, 0.0)
    groups = np.arange(400) // 4
    y += np.random.default_rng(1).normal(0, 0.5, 100)[groups]
    assert fit_bagged_lines(X, y, groups=groups).reversion_.weight < 0.1
    assert fit_bagged_lines(X, y).reversion_.weight > 0.3


def test_later_rows_of_a_random_walk_are_covered_more_often():
    coverages = []
    for seed in range(12):
        X, y = simulate_log(seed, 1.0)
        model = fit_bagged_lines(X[:200], y[:200])
        reverted = coverage(y[200:], model.predict_interval(X[200:], 0.9))
        model.reversion_ = None
        coverages.append((reverted, coverage(y[200:], model.predict_interval(X[200:], 0.9))))
    reverted, plain = np.mean(coverages, axis=0)
    assert reverted > plain + 0.15


def test_it_is_saved_and_ends_with_the_first_update(tmp_path):
    X, y = simulate_log(0, 0.9, 110)
    model = EnsembleRegressor(n_estimators=5, random_state=0)
    save(model.fit(X[:100], y[:100], time_ordered=True), tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert loaded.reversion_.weight > 0.2
    np.testing.assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
    assert loaded.update(X[100:], y[100:]).reversion_ is None
