import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, DotProduct, Matern, WhiteKernel

from ensembleuq.ensemble.blend import gaussian_process, hyperparameters, kernel
from ensembleuq.ensemble.blend.gaussian_process import ProcessConfig, fit_gaussian_process
from ensembleuq.ensemble.blend.hyperparameters import (
    GENERAL,
    STEPPED,
    KernelFit,
    fit_hyperparameters,
)
from ensembleuq.ensemble.blend.posterior import PosteriorConfig, fit_posterior
from ensembleuq.ensemble.blend.thresholds import ThresholdFeatures

LOG_PARAMETERS = np.log([0.3, 0.7, 0.5, 0.2, 1.5, 0.8, 0.9, 1.2, 0.3, 0.4, 0.1])


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 2))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.1, 60)


def fit_fixed_kernel(X, y, units=None):
    units = np.arange(len(y)) if units is None else units
    fixed = kernel.Kernel.from_log_parameters(LOG_PARAMETERS, GENERAL.shapes)
    return fit_posterior(
        KernelFit(ThresholdFeatures.from_data(X, y, 0), fixed, LOG_PARAMETERS, 0),
        X,
        y,
        units,
        np.ones(len(y), bool),
    )


def fit_process(X, y, prior):
    return fit_gaussian_process(X, y, prior, np.arange(len(y)), np.random.default_rng(0), 1)


def compute_likelihood(logs, X, y):
    return hyperparameters.evaluate_likelihood(logs, GENERAL.shapes, X, y)


def test_evidence_and_predictions_agree_with_scikit_learn(table, monkeypatch):
    X, y = table
    monkeypatch.setattr(kernel, "CONFIG", kernel.KernelConfig(softening=1e-13))
    covariance = (
        0.9 * RBF(1 / np.array([0.3, 0.7]))
        + 1.2 * Matern(np.sqrt(3) / np.array([0.5, 0.2]), nu=1.5)
        + 0.3 * Matern(1 / np.array([1.5, 0.8]), nu=0.5)
        + 0.4 / 2 * DotProduct(np.sqrt(2))
        + WhiteKernel(0.1)
    )
    reference = GaussianProcessRegressor(
        covariance, alpha=kernel.CONFIG.min_noise, optimizer=None
    ).fit(X, y)
    cost = compute_likelihood(LOG_PARAMETERS, X, y).value
    assert -cost - 30 * np.log(2 * np.pi) == pytest.approx(reference.log_marginal_likelihood())
    posterior, _ = fit_fixed_kernel(X, y)
    mean, _, relative_sd = posterior.predict(X + 0.3, X)
    sd = relative_sd * posterior.typical_variance**0.5
    np.testing.assert_allclose([mean, sd], reference.predict(X + 0.3, return_std=True), atol=1e-5)


def test_the_gradient_of_the_evidence_agrees_with_finite_differences(table):
    expected = approx_fprime(
        LOG_PARAMETERS, lambda logs: compute_likelihood(logs, *table).value, 1e-6
    )
    np.testing.assert_allclose(
        compute_likelihood(LOG_PARAMETERS, *table).gradient, expected, atol=1e-4
    )


def test_tuning_comes_close_to_the_optimum_that_scipy_finds(table):
    mean, precision, _ = hyperparameters.build_normal_prior(GENERAL, 2)

    def cost(logs):
        value, gradient, _ = compute_likelihood(logs, *table)
        prior_gradient = precision @ (logs - mean)
        return value + prior_gradient @ (logs - mean) / 2, gradient + prior_gradient

    best = minimize(cost, mean, jac=True, method="L-BFGS-B").fun
    assert (
        cost(fit_hyperparameters(*table, GENERAL, 25).log_parameters)[0]
        < best + 2
        < cost(mean)[0] - 10
    )


def test_held_out_rows_equal_a_refit_without_their_unit(table):
    X, y = table
    units = np.random.default_rng(1).integers(25, size=60)
    whole, held_out = fit_fixed_kernel(X, y, units)
    for unit in np.unique(units):
        kept = units != unit
        refit = fit_fixed_kernel(X[kept], y[kept])[0]._replace(
            typical_variance=whole.typical_variance
        )
        np.testing.assert_allclose(
            np.array(held_out)[:, ~kept], refit.predict(X[~kept], X[kept]), atol=1e-4
        )


@pytest.mark.parametrize("prior", [GENERAL, STEPPED])
def test_a_rows_held_out_prediction_ignores_its_target(table, prior):
    X, y = table
    before, after = (
        np.array(fit_process(X, target, prior)[1])[:, 7]
        for target in (y, y + 3 * (np.arange(60) == 7))
    )
    np.testing.assert_allclose(after, before, atol=1e-8)


def test_tuning_within_an_expert_ignores_the_held_out_target(table, monkeypatch):
    X, y = table
    config = ProcessConfig(max_expert_rows=30, min_expert_tuning_rows=5)
    monkeypatch.setattr(gaussian_process, "CONFIG", config)
    halves = np.array([[1.0, 0, np.median(X[:, 0])]]), np.split(np.argsort(X[:, 0]), 2)
    monkeypatch.setattr(gaussian_process, "partition_rows", lambda *_: halves)
    (fitted, before), (_, after) = (
        fit_process(X, target, GENERAL) for target in (y, y + 3 * (np.arange(60) == 7))
    )
    np.testing.assert_allclose(np.array(after)[:, 7], np.array(before)[:, 7], atol=1e-8)
    assert not np.allclose(
        *(expert.posteriors[0].kernel.inverse_length_scales for expert in fitted.experts)
    )


def test_a_large_table_is_cut_into_experts_that_answer_for_their_own_rows(table, monkeypatch):
    X, y = table
    monkeypatch.setattr(gaussian_process, "CONFIG", ProcessConfig(max_expert_rows=16))
    fitted, held_out = fit_process(X, y, GENERAL)
    assert [len(expert.X) for expert in fitted.experts] == [15] * 4
    for expert in fitted.experts:
        np.testing.assert_allclose(fitted.predict(expert.X), expert.predict(expert.X))
    assert np.std(held_out.mean - y) < 0.4 * y.std()


def test_a_large_expert_holds_out_its_fold_as_a_small_one_does(table, monkeypatch):
    X, y = table
    units = np.random.default_rng(1).integers(25, size=60)
    arguments = fit_hyperparameters(X, y, GENERAL, 2), X, y, units, units % 3 == 0
    small, expected = fit_posterior(*arguments)
    monkeypatch.setattr("ensembleuq.ensemble.blend.posterior.CONFIG", PosteriorConfig(0))
    large, actual = fit_posterior(*arguments)
    np.testing.assert_allclose(actual[:2], expected[:2])
    np.testing.assert_allclose(large.weights, small.weights)
