"""`EnsembleRegressor.update`. Most tests bag straight lines, which are quick to fit."""

from copy import copy, deepcopy

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from ensembleuq import EnsembleRegressor, coverage, interval_score, load, save
from ensembleuq.ensemble.online import tracker
from ensembleuq.ensemble.online.refit import estimate_level_shifts

FIT_ROWS = 200


def simulate_steady_log(row_count, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 2))
    return X, 50 + X @ [3, 1] + rng.normal(size=row_count)


def fit_bagged_lines(X, y, **options):
    model = EnsembleRegressor(LinearRegression(), 8, n_jobs=1, random_state=0)
    return model.fit(X[:FIT_ROWS], y[:FIT_ROWS], **options)


def replay_updates(model, X, y, step=8):
    forecasts = []
    for start in range(FIT_ROWS, len(y), step):
        forecasts.append(model.forecast(X[start : start + step]))
        model.update(X[start : start + step], y[start : start + step])
    return lambda *options: np.concatenate([each.interval(*options) for each in forecasts])


@pytest.fixture(scope="module")
def recommended():
    X, y = simulate_steady_log(370)
    X = pd.DataFrame(X, columns=["glue", "time"])
    return EnsembleRegressor(n_estimators=5, random_state=0).fit(X[:100], y[:100]), X, y


def test_a_steady_process_loses_nothing():
    X, y = simulate_steady_log(700)
    model = fit_bagged_lines(X, y)
    static = interval_score(y[FIT_ROWS:], model.predict_interval(X[FIT_ROWS:], 0.9), 0.9)
    assert interval_score(y[FIT_ROWS:], replay_updates(model, X, y)(0.9), 0.9) < 1.03 * static


def test_every_level_and_side_holds_while_level_slope_and_noise_wander():
    X, y = simulate_steady_log(1400)
    rng, time = np.random.default_rng(1), np.arange(1400)
    y += rng.normal(0, 0.3, 1400).cumsum() + X[:, 0] * time / 300 + rng.normal(0, time / 400)
    model = fit_bagged_lines(X, y, time_ordered=True)
    assert coverage(y[FIT_ROWS:], model.predict_interval(X[FIT_ROWS:], 0.9)) < 0.8
    intervals = replay_updates(model, X, y, step=12)
    for level in (0.5, 0.9, 0.98):
        for side in ("both", "lower", "upper"):
            allowed = 4 * np.sqrt(level * (1 - level) / 1200)
            assert coverage(y[FIT_ROWS:], intervals(level, side)) == pytest.approx(
                level, abs=allowed
            )
    assert (
        len(model.tracker_.log.y) == len(model.calibration_.errors) == tracker.CONFIG.min_capacity
    )


def test_misses_widen_the_interval_until_it_covers():
    X, y = simulate_steady_log(500)
    model, inside = fit_bagged_lines(X, y), []
    for row in range(FIT_ROWS, 500, 4):  # an adversary puts each result just outside, up to a point
        upper = model.predict_interval(X[row : row + 4], 0.9)[:, 1]
        result = np.minimum(upper + 0.01, y[row : row + 4] + 30)
        inside.extend(result <= upper)
        model.update(X[row : row + 4], result)
        assert np.isfinite(upper).all()
    assert np.mean(inside) > 0.75


@pytest.mark.parametrize("shift", [6, -500])
@pytest.mark.parametrize("step", [1, 4])
def test_a_shift_of_level_is_followed_at_once(shift, step):
    X, y = simulate_steady_log(300)
    model = fit_bagged_lines(X, y)
    replay_updates(model, X[:204], y[:204] + shift * (np.arange(204) >= FIT_ROWS), step)
    assert np.mean(model.predict(X[204:]) - y[204:]) == pytest.approx(shift, rel=0.25)


@pytest.mark.parametrize("row", [150, 208, 215])
def test_one_mistyped_result_changes_little(row):
    X, y = simulate_steady_log(340)
    typed = y.copy()
    typed[row] *= 100
    if row < FIT_ROWS:  # the fit itself is spoiled, until it is made again without the outlier
        model = fit_bagged_lines(X, typed)
        replay_updates(model, X, typed)
        assert np.diff(model.predict_interval(X, 0.9)).mean() < 15
        return
    clean, mistyped = (
        replay_updates(fit_bagged_lines(X, each), X, each)(0.9) for each in (y, typed)
    )
    assert abs(mistyped - clean).max() < 0.6


def test_rows_sorted_by_their_result_are_not_taken_for_a_trend():
    X, y = simulate_steady_log(400)
    order = np.r_[np.argsort(y[:FIT_ROWS]), FIT_ROWS:400]
    model = fit_bagged_lines(X[order], y[order]).update(X[200:201], y[200:201])
    assert coverage(y[201:], model.predict_interval(X[201:], 0.9)) > 0.8


def test_a_large_catch_up_leaves_a_usable_interval():
    X, y = simulate_steady_log(700)
    y[FIT_ROWS:] += 20
    intervals = fit_bagged_lines(X, y).update(X[200:500], y[200:500]).predict_interval(X[500:], 0.9)
    assert coverage(y[500:], intervals) > 0.85
    assert np.diff(intervals).mean() < 5


def test_censored_results_do_not_pull_the_prediction_to_their_bound():
    X, y = simulate_steady_log(600)
    model = fit_bagged_lines(X, y)
    replay_updates(model, X, np.where(y < 50, "<50", y.astype(str)), step=20)
    assert abs(np.mean(model.predict(X) - y)) < 0.3


def test_groups_count_once():
    rng, groups = np.random.default_rng(0), np.arange(1000) // 5
    X = rng.normal(size=(1000, 2))
    y = X[:, 0] + rng.normal(size=200)[groups] + rng.normal(0, 0.1, 1000)
    model = fit_bagged_lines(X, y, groups=groups[:FIT_ROWS])
    for start in range(FIT_ROWS, 300, 5):
        model.update(*(each[start : start + 5] for each in (X, y, groups)))
    assert set(np.bincount(model.calibration_.groups)) == {5}
    assert coverage(y[300:], model.predict_interval(X[300:], 0.9)) > 0.8


def test_a_constant_result_stays_constant():
    X, y = simulate_steady_log(340)[0], np.full(340, 7.0)
    assert replay_updates(fit_bagged_lines(X, y), X, y, step=20)(0.9) == pytest.approx(7)


def test_the_recommended_method_stays_whole_through_a_refit_and_a_file(recommended, tmp_path):
    model, X, y = deepcopy(recommended)
    y[100:] += 5 + 2 * X.time[100:]
    for start in (100, 140, 180, 220):
        model.update(X[start : start + 40], y[start : start + 40])
    assert model.tracker_.rows_since_fit == 40
    new = X[260:]
    assert coverage(y[260:], model.predict_interval(new, 0.9)) > 0.8
    assert model.predict_members(new).mean(1) == pytest.approx(model.predict(new))
    slope = (model.predict(new + [0, 1e-6]) - model.predict(new - [0, 1e-6])) / 2e-6
    assert model.predict_gradient(new)[:, 1] == pytest.approx(slope, abs=1e-4)
    far = np.diff(model.predict_interval(new[:1] * [1, 0] + [0, 30]))
    assert far > 3 * np.diff(model.predict_interval(new)).mean()

    save(model, tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    for each in (model, loaded):
        each.update(X[260:270], y[260:270])
    assert np.array_equal(loaded.predict_interval(new), model.predict_interval(new))


def test_updating_a_shallow_copy_leaves_the_original_and_is_repeatable(recommended):
    model, X, y = recommended
    before = model.predict_interval(X)
    first, second = (copy(model).update(X[100:230], y[100:230]) for _ in range(2))
    assert first.predictor_ is not model.predictor_
    assert np.array_equal(first.predict_interval(X), second.predict_interval(X))
    assert np.array_equal(model.predict_interval(X), before)
    assert copy(model).update(X[100:104], y[100:104]).predictor_ is model.predictor_


def test_level_shifts_skip_missing_errors_and_ignore_noise():
    noise = np.random.default_rng(0).normal(0, 0.1, 200)
    errors = noise + 5.0 * (np.arange(200) >= 100)
    errors[110:180] = np.nan
    shifts = estimate_level_shifts(errors)
    assert shifts[[20, 150]] == pytest.approx([-5, 0], abs=0.2)
    assert not estimate_level_shifts(noise).any()


def test_bad_input_and_an_interrupt_change_nothing(recommended, monkeypatch):
    model, X, y = deepcopy(recommended)
    before = model.predict_interval(X)
    for bad in [(X[:4], y[:3]), (X[:2], [1, np.nan]), (X[:4][["time", "glue"]], y[:4])]:
        with pytest.raises(ValueError, match="inconsistent|NaN|names"):
            model.update(*bad)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(tracker, "fit_correction", interrupt)  # the last step, after the refit
    with pytest.raises(KeyboardInterrupt):
        model.update(X[100:230], y[100:230])
    assert np.array_equal(model.predict_interval(X), before)


def test_a_model_that_cannot_be_updated_says_so():
    X, y = simulate_steady_log(30)
    with pytest.raises(NotFittedError):
        EnsembleRegressor().update(X, y)
    X[0, 0] = np.nan
    model = EnsembleRegressor(make_pipeline(SimpleImputer(), LinearRegression()), 2, 1).fit(X, y)
    with pytest.raises(ValueError, match="cannot be updated"):
        model.update(X[1:], y[1:])
