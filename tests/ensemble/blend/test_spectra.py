import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV

from ensembleuq import EnsembleRegressor, coverage, load, save


def test_a_wide_spectrum_is_fitted_as_well_as_by_pls_and_keeps_an_unrelated_input(tmp_path):
    rng = np.random.default_rng(0)
    amounts, temperature = rng.uniform(size=(360, 4)), rng.uniform(size=360)
    peaks = np.exp(-(((np.linspace(0, 1, 1200) - np.c_[[0.2, 0.4, 0.5, 0.8]]) / 0.1) ** 2))
    X = np.c_[amounts @ peaks + rng.normal(0, 0.005, (360, 1200)), temperature]
    y = amounts[:, 1] - temperature + rng.normal(0, 0.03, 360)
    save(EnsembleRegressor(random_state=0).fit(X[:60], y[:60]), tmp_path / "model")
    model, X_new, y_new = load(tmp_path / "model"), X[60:], y[60:]
    pls = GridSearchCV(PLSRegression(), {"n_components": range(3, 10)}).fit(X[:60], y[:60])
    assert np.std(model.predict(X_new) - y_new) < np.std(pls.predict(X_new) - y_new)
    assert coverage(y_new, model.predict_interval(X_new, 0.9)) > 0.8
    step = 1e-5 * rng.normal(size=1201)
    expected = (model.predict(X_new + step) - model.predict(X_new - step)) / 2
    np.testing.assert_allclose(model.predict_gradient(X_new) @ step, expected, atol=1e-9)


@pytest.mark.parametrize("input_count", [501, 6001])
def test_uncorrelated_or_too_many_inputs_are_refused(input_count):
    X = np.random.default_rng(0).normal(size=(30, input_count))
    with pytest.raises(ValueError, match="limit is 500, or 6000 for a spectrum"):
        EnsembleRegressor().fit(X.cumsum(1) if input_count > 6000 else X, X[:, 0])
