"""Each kind of table that the general kernel serves badly gets a model that serves it well."""

import numpy as np
import pytest

from ensembleuq import EnsembleRegressor, coverage, load, save


def formula(rng):
    X = rng.gamma(6, size=(600, 4))
    return X, X[:, 0] * X[:, 1] - X[:, 2] ** 2 + 3 * X[:, 3]


def steps(rng):
    X = rng.normal(size=(600, 4))
    return X, 2.0 * (X[:, 0] > 0.3) + (X[:, 1] > -0.5)


def spectrum(rng):
    """The target follows a faint band under a strong baseline."""
    amounts = rng.gamma(6, size=(600, 4))
    bands = np.cos(np.outer(range(4), np.linspace(0, 3, 40))) * np.c_[[1, 0.3, 0.03, 0.01]]
    return amounts @ bands, amounts[:, 2] * amounts[:, 3]


@pytest.mark.parametrize("table", [formula, steps, spectrum])
def test_the_error_nears_the_noise_and_the_derivatives_are_exact(table, tmp_path):
    rng = np.random.default_rng(0)
    X, truth = table(rng)
    noise = 0.01 * truth.std()
    y = rng.normal(truth, noise)
    save(EnsembleRegressor(random_state=0).fit(X[:80], y[:80]), tmp_path / "model.npz")
    model, new = load(tmp_path / "model.npz"), X[80:]
    assert np.median(abs(model.predict(new) - truth[80:])) < noise
    assert coverage(y[80:], model.predict_interval(new, 0.9)) > 0.8

    nudge = 1e-5 * rng.normal(size=X.shape[1])
    expected = (model.predict(new + nudge) - model.predict(new - nudge)) / 2
    found = model.predict_gradient(new) @ nudge
    np.testing.assert_allclose(found, expected, atol=1e-3 * abs(expected).max())


@pytest.mark.parametrize("power", [1, 2, 3])
def test_exact_results_at_nearly_repeated_settings_can_be_fitted(power):
    rng = np.random.default_rng(0)
    X = rng.integers(1, 7, (250, 2)) + rng.normal(0, 1e-9, (250, 2))
    y = X[:, 0] ** power + X[:, 1]
    model = EnsembleRegressor(random_state=0).fit(X, y, groups=np.arange(250))
    np.testing.assert_allclose(model.predict(X), y, atol=1e-3 * y.std())
