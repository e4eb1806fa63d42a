"""One kernel's posterior on some rows, and its leave-one-unit-out predictions in closed form."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from ensembleuq.ensemble.blend.hyperparameters import KernelFit
from ensembleuq.ensemble.blend.kernel import Kernel
from ensembleuq.ensemble.blend.linalg import invert_cholesky, solve_cholesky
from ensembleuq.ensemble.blend.thresholds import ThresholdFeatures


@dataclass(frozen=True)
class PosteriorConfig:
    max_variance_rows: int = 400  # a predictive variance stores the square of this many values


CONFIG = PosteriorConfig()


class ProcessPrediction(NamedTuple):
    """`remoteness` is the variance that the most similar training row leaves unshared, in units
    of the noise. `relative_sd` is the predictive standard deviation over a typical row's."""

    mean: np.ndarray
    remoteness: np.ndarray
    relative_sd: np.ndarray


class Posterior(NamedTuple):
    """`whitening` is the inverse of the covariance's Cholesky factor, if the rows are few.

    `typical_variance` is that of a row left out.
    """

    thresholds: ThresholdFeatures
    kernel: Kernel
    weights: np.ndarray
    whitening: np.ndarray | None = None
    typical_variance: float = 1.0

    def predict(self, X: np.ndarray, X_train: np.ndarray) -> ProcessPrediction:
        kernel, X, X_train = self.kernel, self.thresholds(X), self.thresholds(X_train)
        stationary = kernel.evaluate_stationary(X, X_train)
        linear, linear_train = map(kernel.compute_linear_features, (X, X_train))
        variance = np.ones(len(X))
        if self.whitening is not None:
            explained = (stationary + linear @ linear_train.T) @ self.whitening.T
            variance = kernel.compute_prior_variance(X) - np.vecdot(explained, explained)
            variance = np.maximum(variance, kernel.noise_variance) / self.typical_variance
        mean = stationary @ self.weights + linear @ (self.weights @ linear_train)
        return ProcessPrediction(mean, _compute_remoteness(kernel, stationary), np.sqrt(variance))

    def compute_gradient(self, X: np.ndarray, X_train: np.ndarray) -> np.ndarray:
        kernel, features, X_train = self.kernel, self.thresholds(X), self.thresholds(X_train)
        slopes = kernel.compute_linear_features(np.eye(features.shape[1]))[:, :-1]
        of_line = slopes @ (self.weights @ kernel.compute_linear_features(X_train))[:-1]
        of_components = kernel.compute_stationary_slope(features, X_train, self.weights)
        return self.thresholds.backpropagate(X, of_components + of_line)


def fit_posterior(
    kernel_fit: KernelFit, X: np.ndarray, y: np.ndarray, units: np.ndarray, fold: np.ndarray
) -> tuple[Posterior, ProcessPrediction]:
    """The posterior, and its prediction of each row in the mask `fold` without that row's unit."""
    # With the fold's rows last, their part of the inverse needs only the factor's corner.
    has_variance = len(y) <= CONFIG.max_variance_rows
    order = np.arange(len(y)) if has_variance else np.argsort(fold, kind="stable")
    corner = np.s_[0 if has_variance else len(y) - fold.sum() :]
    kernel, X, y = kernel_fit.kernel, kernel_fit.thresholds(X[order]), y[order]
    units, fold = units[order], fold[order]
    stationary = kernel.evaluate_stationary(X, X)
    factor = kernel.factorise_covariance(stationary, kernel.compute_linear_features(X))
    inverse, weights = invert_cholesky(factor[corner, corner]), solve_cholesky(factor, y)
    mean, variance = y[corner].copy(), np.ones(len(inverse))
    for rows in _group_rows_by_unit_size(units[corner]):
        covariance = np.linalg.inv(inverse[rows[:, :, None], rows[:, None]])
        mean[rows] -= np.vecdot(covariance, weights[corner][rows][:, None])
        if has_variance:
            variance[rows] = covariance.diagonal(axis1=1, axis2=2).clip(kernel.noise_variance)
    typical = float(np.median(variance)) if has_variance else 1.0
    whitening = solve_triangular(factor, np.eye(len(y)), lower=True) if has_variance else None
    remoteness = _compute_remoteness(kernel, stationary[fold] * (units[fold, None] != units))
    relative_sd = np.sqrt(variance[fold[corner]] / typical)
    posterior = Posterior(
        kernel_fit.thresholds, kernel, weights[order.argsort()], whitening, typical
    )
    return posterior, ProcessPrediction(mean[fold[corner]], remoteness, relative_sd)


def _group_rows_by_unit_size(units: np.ndarray) -> Iterator[np.ndarray]:
    """The rows as arrays of (units, size), one for each size of unit."""
    rows = np.argsort(units, kind="stable")
    sizes = np.bincount(units)[units[rows]]
    for size in np.unique(sizes):
        yield rows[sizes == size].reshape(-1, size)


def _compute_remoteness(kernel: Kernel, stationary: np.ndarray) -> np.ndarray:
    return 1 + (sum(kernel.variances[:-2]) - stationary.max(1)) / kernel.noise_variance
