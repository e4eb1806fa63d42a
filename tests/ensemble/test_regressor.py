import sys
from copy import copy

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from ensembleuq import EnsembleRegressor, NetworkRegressor, coverage, mean_width


def compute_surface(X):
    return np.sin(2 * X[:, 0]) + X[:, 1] / 2


def simulate_table(row_count, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (row_count, 3))
    return X, compute_surface(X) + rng.normal(0, 0.2, row_count)


def build_small_ensemble(seed=0):
    return EnsembleRegressor(n_estimators=10, random_state=seed)


@pytest.fixture(scope="module")
def fitted():
    X, y = simulate_table(120)
    return EnsembleRegressor(random_state=0).fit(pd.DataFrame(X, columns=list("abc")), y)


@pytest.fixture(scope="module")
def new_rows():
    return pd.DataFrame(simulate_table(50, seed=1)[0], columns=list("abc"))


@parametrize_with_checks(
    [EnsembleRegressor(n_estimators=5), EnsembleRegressor(NetworkRegressor(max_iter=10), 3)]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_the_prediction_is_the_mean_of_the_members(fitted, new_rows):
    members = fitted.predict_members(new_rows)
    assert members.shape == (50, 20)
    np.testing.assert_allclose(members.mean(1), fitted.predict(new_rows), atol=1e-12)


def test_prediction_reads_no_tuning_constant(fitted, new_rows, monkeypatch):
    model = copy(fitted).update(new_rows[:5], np.zeros(5))
    expected = model.predict_interval(2 * new_rows), model.predict_gradient(2 * new_rows)
    for name, module in list(sys.modules.items()):
        if name.startswith("ensembleuq.ensemble.") and hasattr(module, "CONFIG"):
            monkeypatch.setattr(module, "CONFIG", None)
    np.testing.assert_array_equal(model.predict_interval(2 * new_rows), expected[0])
    np.testing.assert_array_equal(model.predict_gradient(2 * new_rows), expected[1])


def test_intervals_nest_by_level_and_one_sided_ones_are_open(fitted, new_rows):
    ends = np.array([fitted.predict_interval(new_rows, level) for level in (0.5, 0.8, 0.95)])
    assert (np.diff(ends[..., 0], axis=0) < 0).all()
    assert (np.diff(ends[..., 1], axis=0) > 0).all()
    lower, upper = (fitted.predict_interval(new_rows, side=side) for side in ("lower", "upper"))
    assert (lower[:, 1] == np.inf).all()
    assert (upper[:, 0] == -np.inf).all()
    assert (lower[:, 0] < fitted.predict(new_rows)).all()
    assert (fitted.predict(new_rows) < upper[:, 1]).all()


def test_the_gradient_agrees_with_finite_differences(fitted, new_rows):
    rows = 1.2 * new_rows  # some lie beyond the training range
    steps = [fitted.predict(rows + step) - fitted.predict(rows - step) for step in np.eye(3) * 1e-5]
    np.testing.assert_allclose(fitted.predict_gradient(rows), np.array(steps).T / 2e-5, atol=1e-5)


def test_intervals_widen_beyond_the_training_range(fitted, new_rows):
    far = mean_width(fitted.predict_interval(new_rows.assign(b=10.0)))
    assert far > 4 * mean_width(fitted.predict_interval(new_rows))


@pytest.mark.parametrize(
    "method", ["predict", "predict_members", "predict_interval", "predict_gradient"]
)
def test_swapped_columns_are_refused(fitted, new_rows, method):
    with pytest.raises(ValueError, match="same order"):
        getattr(fitted, method)(new_rows[list("bac")])


def test_coverage_is_as_stated_over_repeated_samples():
    """The true coverage of each fit is known here. The bounds allow three standard errors."""
    found = []
    for seed in range(25):
        model, X = (
            build_small_ensemble(seed).fit(*simulate_table(100, seed)),
            simulate_table(500, seed=99)[0],
        )
        ends = [model.predict_interval(X, 0.9, side) for side in ("both", "lower", "upper")]
        found.append(np.diff(norm.cdf(ends, compute_surface(X)[:, None], 0.2)).mean(axis=(1, 2)))
    margin = 3 * np.std(found, axis=0) / 5
    assert (np.mean(found, axis=0) > 0.9 - margin).all()
    assert (np.mean(found, axis=0) < 0.93 + margin).all()


def test_intervals_follow_noise_that_varies_fivefold():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (4600, 3))
    sd = 0.1 + 0.1 * (X[:, 2] + 2)
    y = rng.normal(compute_surface(X), sd)
    intervals = build_small_ensemble().fit(X[:600], y[:600]).predict_interval(X[600:], 0.9)
    quiet, *_, noisy = np.split(np.argsort(sd[600:]), 5)
    assert coverage(y[600:][noisy], intervals[noisy]) >= 0.85
    assert mean_width(intervals[quiet]) < 0.5 * mean_width(intervals[noisy])


def simulate_boards(board_count, seed):
    """Five specimens a board, nearly alike in their inputs, with a strong effect of the board."""
    rng = np.random.default_rng(seed)
    board = np.arange(board_count).repeat(5)
    X = rng.uniform(-2, 2, (board_count, 3))[board] + rng.normal(0, 0.01, (len(board), 3))
    return (
        X,
        compute_surface(X) + rng.normal(size=board_count)[board] + rng.normal(0, 0.1, len(board)),
        board,
    )


def test_groups_restore_coverage_for_a_new_group():
    X_new, y_new, _ = simulate_boards(500, seed=99)
    found = []
    for seed in range(4):
        X, y, board = simulate_boards(40, seed)
        models = [
            build_small_ensemble().fit(X, y, groups)
            for groups in (range(200), [f"b{n}" for n in board])
        ]
        found.append([coverage(y_new, model.predict_interval(X_new, 0.9)) for model in models])
    by_row, by_group = np.mean(found, axis=0)
    assert (
        by_row < 0.9 - 3 * 0.045 / 2 < by_group
    )  # one fit on 40 groups has a standard error of 0.045


def test_time_ordered_rows_are_not_predicted_from_their_neighbours():
    time = np.arange(200.0)
    model = EnsembleRegressor(KNeighborsRegressor(1), 30, random_state=0)
    shuffled, blocked = (
        abs(model.fit(time[:, None], time, time_ordered=ordered).oob_prediction_ - time).mean()
        for ordered in (False, True)
    )
    assert shuffled < 1 < 5 < blocked


def test_a_table_pasted_twice_keeps_its_coverage():
    X, y = simulate_table(100)
    model, (X_new, y_new) = (
        build_small_ensemble().fit(np.r_[X, X], np.r_[y, y]),
        simulate_table(2000, seed=1),
    )
    assert coverage(y_new, model.predict_interval(X_new, 0.9)) > 0.9 - 3 * 0.03


def test_plain_bagging_by_hand():
    """With powers of 32 as targets, a member's mean spells out the rows in its bag."""
    y = 32.0 ** np.arange(8)
    model = EnsembleRegressor(DummyRegressor(), 3, random_state=0).fit(y[:, None], y)
    means = model.predict_members([[0]])[0]
    left_out = (8 * means[:, None] // y % 32 == 0).T
    used = left_out.any(1)
    expected = left_out[used] @ means / left_out[used].sum(1)
    assert 0 < used.sum() < 8
    assert np.isnan(model.oob_prediction_[~used]).all()
    np.testing.assert_allclose(model.oob_prediction_[used], expected)
    half_width = np.sort(abs(y[used] - expected))[used.sum() // 2]
    np.testing.assert_allclose(
        model.predict_interval([[0]], 0.5)[0], means.mean() + [-half_width, half_width]
    )


def test_a_list_may_mix_networks_with_other_regressors():
    kinds = [NetworkRegressor(max_iter=5), DecisionTreeRegressor(), LinearRegression()]
    model = EnsembleRegressor(kinds, random_state=0).fit(*simulate_table(40))
    assert [type(member) for member in model.estimators_] == [type(kind) for kind in kinds]
    with pytest.raises(TypeError, match="DecisionTreeRegressor has no exact derivatives"):
        model.predict_gradient(simulate_table(5)[0])


def test_a_member_that_diverges_does_not_poison_the_mean():
    X, y = simulate_table(40)
    model = EnsembleRegressor(NetworkRegressor(max_iter=5), 4, random_state=0).fit(X, y)
    expected = model.predict_members(X)[:, 1:].mean(1)
    model.estimators_[0].weights_[:] = np.nan
    np.testing.assert_allclose(model.predict(X), expected)
    assert np.isfinite(model.predict_gradient(X)).all()


def test_too_few_rows_or_groups_say_how_many_are_needed():
    X, y = simulate_table(60)
    with pytest.raises(ValueError, match="at least 19 rows .* there are 18"):
        build_small_ensemble().fit(X[:18], y[:18]).predict_interval(X)
    with pytest.raises(ValueError, match="at least 19 rows .* there are 15 distinct"):
        build_small_ensemble().fit(np.tile(X[:15], (4, 1)), np.tile(y[:15], 4)).predict_interval(X)
    with pytest.raises(ValueError, match="at least 19 groups .* there are 3"):
        build_small_ensemble().fit(X, y, np.arange(60) % 3).predict_interval(X)
    with pytest.raises(ValueError, match="limit is 500"):
        build_small_ensemble().fit(np.eye(501), np.arange(501))


@pytest.mark.filterwarnings("error")
def test_degenerate_tables_give_finite_intervals():
    X, y = simulate_table(30)
    tables = [(X[:, [0, 0, 1]], y), (X * [1, 0, 1], y), (0 * X, y), (X[:2], y[:2]), (X, X[:, 0])]
    for inputs, target in [*tables, (X > 0, y > 0), (0 * X, 0 * y)]:
        assert np.isfinite(
            build_small_ensemble().fit(inputs, target).predict_interval(inputs + 1, 0.5)
        ).all()
    assert (build_small_ensemble().fit(X, np.full(30, 0.1)).predict_interval(X) == 0.1).all()


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_units_do_not_change_the_intervals(scale, offset):
    X, y = simulate_table(60)
    expected = build_small_ensemble().fit(X, y).predict_interval(X)
    found = (
        build_small_ensemble()
        .fit(X * scale + offset, y * scale + offset)
        .predict_interval(X * scale + offset)
    )
    np.testing.assert_allclose((found - offset) / scale, expected, atol=1e-3)
