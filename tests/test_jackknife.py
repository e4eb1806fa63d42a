import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

from ensembleuq import NetworkRegressor, jackknife, jackknife_variance


@pytest.fixture(params=[25, 80], ids=["from scratch", "resumed"])
def table(request):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(request.param, 3))
    return X, X @ [1, -2, 0.5] + rng.normal(size=len(X)), rng.normal(size=(4, 3))


@pytest.mark.parametrize("line", [LinearRegression(), NetworkRegressor((), solver="lm")])
def test_a_linear_model_agrees_with_the_closed_form(table, line, monkeypatch):
    X, y, X_new = table
    design = np.c_[np.ones(len(y)), X]
    solver = np.linalg.pinv(design)
    hat = design @ solver
    shifts = np.c_[np.ones(4), X_new] @ solver * (y - hat @ y) / (1 - np.diag(hat))
    expected = (1 - 1 / len(y)) * ((shifts - shifts.mean(1, keepdims=True)) ** 2).sum(1)
    monkeypatch.setattr(jackknife, "REFITS_AT_ONCE", 10)
    np.testing.assert_allclose(jackknife_variance(line, X, y, X_new), expected, rtol=1e-4)


def test_a_network_gets_about_its_real_variance_over_fresh_tables():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(31, 200, 5))
    y = np.sin(1.5 * X[..., 0]) + X[..., 1] * X[..., 2] / 2 + rng.normal(0, 0.3, X.shape[:2])
    network = NetworkRegressor(max_iter=30, random_state=0)
    fresh = [clone(network).fit(X[table], y[table]).predict(X[30]) for table in range(30)]
    real_sd = np.median(np.std(fresh, axis=0))
    for table in range(3):
        variance = jackknife_variance(network, X[table], y[table], X[30])
        assert 0.6 < np.median(variance) ** 0.5 / real_sd < 1.6


@pytest.mark.parametrize(
    ("options", "from_scratch"),
    [({}, True), ({"goal": 1.0}, False), ({"hidden": (20,), "solver": "lm"}, False)],
)
def test_refits_from_scratch_equal_a_loop_of_fits(table, options, from_scratch):
    X, y, X_new = table
    network = NetworkRegressor(max_iter=4, random_state=0, **options)
    refits = jackknife.jackknife_predictions(network, X, y, X_new, from_scratch=from_scratch)
    for row in (0, 7):
        single = network.fit(np.delete(X, row, 0), np.delete(y, row)).predict(X_new)
        np.testing.assert_allclose(refits[:, row], single, rtol=1e-7)


def test_an_unseeded_network_starts_every_refit_alike():
    X, y = np.tile([[0.0], [1.0], [2.0]], (2, 1)), np.tile([0.0, 3.0, 1.0], 2)
    refits = jackknife.jackknife_predictions(NetworkRegressor(max_iter=1), X, y)
    np.testing.assert_allclose(refits[:, :3], refits[:, 3:], atol=1e-9)


def test_bad_input_is_refused(table):
    X, y, _ = table
    frame = pd.DataFrame(X, columns=list("abc"))
    with pytest.raises(ValueError, match="same order"):
        jackknife_variance(NetworkRegressor(max_iter=1), frame, y, frame[list("bac")])
    for n_rows in (1, 10_001):
        with pytest.raises(ValueError, match="2 to 10000 rows"):
            jackknife_variance(LinearRegression(), np.zeros((n_rows, 1)), np.zeros(n_rows))
