import numpy as np
import pytest
from scipy import stats

from ensembleuq import EnsembleRegressor, coverage, interval_score, load, save
from ensembleuq.ensemble.blend import power


def fit(X, y):
    return EnsembleRegressor(n_estimators=10, random_state=0).fit(X, y)


def test_a_product_of_skewed_inputs_is_fitted_better_by_its_root(monkeypatch, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(1100, 3))
    y = X[:, 0] * np.sqrt(X[:, 1]) * rng.lognormal(0, 0.1, 1100)
    save(fit(X[:100], y[:100]), tmp_path / "model")
    model, X_new, y_new = load(tmp_path / "model"), X[100:], y[100:]
    monkeypatch.setattr(power, "CONFIG", power.PowerConfig(min_evidence_gain=np.inf))
    root, plain = (each.predict_interval(X_new, 0.9) for each in (model, fit(X[:100], y[:100])))
    assert interval_score(y_new, root, 0.9) < 0.9 * interval_score(y_new, plain, 0.9)
    assert coverage(y_new, root) > 0.9 - 2 * 0.03
    assert model.predict_members(X_new).mean(1) == pytest.approx(model.predict(X_new))
    step = 1e-6 * rng.normal(size=3)
    expected = (model.predict(X_new + step) - model.predict(X_new - step)) / 2
    np.testing.assert_allclose(model.predict_gradient(X_new) @ step, expected, atol=1e-9)


def test_a_positive_line_with_even_noise_keeps_its_scale():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 10, (100, 2))
    model = fit(X, X.sum(1) + rng.normal(0, 0.2, 100))
    assert not isinstance(model.predictor_.blend, power.SquareRootPredictor)


def test_the_jacobian_turns_a_density_of_roots_into_one_of_results():
    y = stats.chi2(3).rvs(50, random_state=0)
    root = np.sqrt(y)
    of_roots = stats.chi(3).logpdf(root) + np.log(root.std())
    of_results = stats.chi2(3).logpdf(y) + np.log(y.std())
    np.testing.assert_allclose(of_roots + power.compute_log_jacobian(y), of_results)
