from itertools import product

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import rankdata, zscore
from sklearn.linear_model import Ridge
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from ensembleuq.ensemble.dependence import _compute_pilot_errors, detect_dependence

SEEDS = range(4)


def simulate_response(X, rng, noise=0.1):
    return np.sin(3 * X[:, 0]) + X[:, 0] * X[:, -1] + rng.normal(0, noise, len(X))


def simulate_specimens(
    rng, board_count=30, each=4, jitter=0.0, own=lambda rng, n: np.empty((n, 0))
):
    board = rng.permutation(np.arange(board_count).repeat(each))
    X = rng.uniform(size=(board_count, 4))[board] + rng.normal(0, jitter, (len(board), 4))
    y = simulate_response(X, rng) + rng.normal(0, 0.3, board_count)[board]
    return np.c_[X, own(rng, len(board))], y, board


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"each": 2, "board_count": 60},
        {"jitter": 0.003},
        {"own": lambda rng, n: rng.normal(size=(n, 3))},
        {"own": lambda rng, n: rng.integers(2, size=(n, 2))},
    ],
    ids=["identical", "pairs", "jittered", "own readings", "own labels"],
)
def test_the_specimens_of_a_board_are_found_in_any_order(options, seed):
    X, y, board = simulate_specimens(np.random.default_rng(seed), **options)
    detected, groups, ordered = detect_dependence(X, y)
    assert adjusted_rand_score(board, groups) > 0.9
    assert detected.shared.tolist() == [0, 1, 2, 3]
    assert not ordered
    assert detected.include(X).all()
    assert not detected.include(X + 0.2).any()


def test_too_few_boards_are_found_but_cannot_be_the_units():
    detected, groups, _ = detect_dependence(
        *simulate_specimens(np.random.default_rng(0), 12, 8)[:2]
    )
    assert (detected.groups.max(), groups) == (11, None)


def simulate_drift(rng, shape):
    return lfilter([0.3], [1, -0.95], rng.normal(size=shape), axis=0)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["log", "log with a counter", "campaigns"])
def test_errors_that_run_on_are_found(kind, seed):
    rng = np.random.default_rng(seed)
    if kind == "campaigns":
        X, drift = rng.uniform(size=(200, 3)), rng.normal(0, 0.3, 20).repeat(10)
    else:
        X, drift = simulate_drift(rng, (200, 3)) / 4, simulate_drift(rng, 200) / 3
    y = simulate_response(X, rng) + drift
    assert detect_dependence(np.c_[X, range(200)] if "counter" in kind else X, y) == (
        None,
        None,
        True,
    )


def generate_independent_tables(rng):
    X = rng.uniform(size=(200, 3))
    X[:, 2] = rng.integers(3, size=200)
    y = simulate_response(X, rng, 0.01)
    orders = [np.arange(200), X[:, 0].argsort(), (-y).argsort(), np.lexsort(X.T), X[:, 2].argsort()]
    yield from ((X[order], y[order]) for order in orders)
    yield np.r_[X, X], np.r_[y, y]
    design = np.array(list(product([0, 0.5, 1], repeat=4))).repeat(3, axis=0)
    shuffled_settings = rng.permutation(design[::3]).repeat(3, axis=0)
    line = np.linspace(0, 5, 200)[:, None]
    spectra = np.exp(-((np.linspace(0, 1, 60) - X[:, :1]) ** 2) * 9) * X[:, 1:2]
    for inputs in (design, shuffled_settings, line, X.round(1), X[:, :1], spectra):
        yield inputs, simulate_response(inputs, rng, 0.01)


@pytest.mark.parametrize("seed", SEEDS)
def test_sorted_designed_rounded_and_pasted_tables_stay_independent(seed):
    found = [
        detect_dependence(*table)
        for table in generate_independent_tables(np.random.default_rng(seed))
    ]
    assert [index for index, units in enumerate(found) if units != (None, None, False)] == []


def test_the_pilot_is_scikit_learns_cross_validated_ridge():
    rng = np.random.default_rng(0)
    X, y, folds = rng.normal(size=(40, 25)), rng.normal(5, 1, 40), np.arange(40) % 5
    errors = y - cross_val_predict(Ridge(), zscore(X), y, cv=PredefinedSplit(folds))
    np.testing.assert_array_equal(_compute_pilot_errors(X, y, folds), rankdata(errors) - 20.5)


@pytest.mark.parametrize("loads", [np.linspace(0, 2, 7), [1.0, 0.0, 2.0], [0.0, 2.0]])
def test_an_experiment_listed_run_by_run_is_no_log(loads):
    rng = np.random.default_rng(0)
    runs = [(size, angle) for size in (3, 1, 5, 4, 2) for angle in rng.uniform(0, 3, 4)]
    X = np.array([(load, *run, speed) for run in runs for speed in (4, 3, 2, 1) for load in loads])
    X = X[rng.random(len(X)) < (0.8 if len(loads) > 2 else 1)]
    y = np.cos(2.5 * X[:, 2] + 2 * X[:, 1]) + 0.1 * X[:, 0] + rng.normal(0, 0.05, len(X))
    assert not detect_dependence(X, y)[2]


def test_a_log_of_coarse_readings_is_no_experiment():
    rng = np.random.default_rng(0)
    X = (simulate_drift(rng, (600, 3)) * [3, 0.5, 0.5]).round()
    assert detect_dependence(X, X[:, 0] / 9 + simulate_drift(rng, 600))[2]


def test_a_log_that_was_sorted_by_a_rounded_result_is_no_longer_in_time_order():
    rng = np.random.default_rng(0)
    X, y = simulate_drift(rng, (300, 3)), simulate_drift(rng, 300).round()
    order = np.argsort(y, kind="stable")
    assert (detect_dependence(X, y)[2], detect_dependence(X[order], y[order])[2]) == (True, False)


def test_specimens_are_found_among_thousands_of_inputs():
    X, y, board = simulate_specimens(np.random.default_rng(0))
    detected, groups, _ = detect_dependence(X.repeat(500, axis=1), y)
    assert adjusted_rand_score(board, groups) == 1
    assert detected.include(X.repeat(500, axis=1)).all()
