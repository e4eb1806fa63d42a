import numpy as np
import pytest
import statsmodels.api as sm

from ensembleuq.ensemble.blend import scale


def test_without_penalties_it_is_the_gamma_regression_of_statsmodels(monkeypatch):
    rng = np.random.default_rng(0)
    design = sm.add_constant(rng.normal(size=(300, 2)))
    sizes = np.exp(design @ [0.5, 0.4, -0.3]) * rng.gamma(4, 1 / 4, 300)
    monkeypatch.setattr(scale, "CONFIG", scale.ScaleConfig(covariate_penalty=0))
    expected = sm.GLM(sizes, design, sm.families.Gamma(sm.families.links.Log())).fit().params
    np.testing.assert_allclose(scale.fit_gamma_regression(design, sizes, 2, 1), expected, atol=1e-5)


@pytest.mark.parametrize("input_count", [6, 60])
def test_it_finds_the_one_input_that_drives_the_noise(input_count):
    rng = np.random.default_rng(0)
    X, covariates = rng.uniform(-1, 1, (1000, input_count)), rng.normal(size=(1000, 3))
    sd = 1 + 4 * X[:, -2] ** 2
    folds = np.arange(1000) % 5 == np.arange(5)[:, None]
    errors, units = rng.normal(0, sd), np.arange(1000)
    model, held_out = scale.fit_error_scale(covariates, X, errors, units, folds)
    for found in (model.predict(covariates, X), held_out):
        assert np.std(np.log(found / sd)) < 0.3 * np.std(np.log(sd))


def test_eight_copies_of_each_row_give_the_fit_of_the_rows_alone():
    rng = np.random.default_rng(0)
    X, covariates, errors = rng.random((30, 4)), rng.normal(size=(30, 3)), rng.normal(size=30)
    covariates = np.sign(covariates)  # too few values to transform, however often they repeat

    def fit_scales(units):
        folds = units % 5 == np.arange(5)[:, None]
        return scale.fit_error_scale(covariates[units], X[units], errors[units], units, folds)[1]

    rows = np.arange(30)
    np.testing.assert_allclose(fit_scales(rows.repeat(8)), fit_scales(rows).repeat(8))
