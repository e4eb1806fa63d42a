"""The expected size of a row's error: a gamma regression on the held-out errors.

Its logarithm is linear in a few covariates, plus a smooth curve in the prediction and in
each input. Every curve has its own penalty, learned from the evidence, so most stay flat.
"""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np

from ensembleuq.ensemble.blend.transform import YeoJohnsonTransform


@dataclass(frozen=True)
class ScaleConfig:
    # A curve is a sum of cosines. The first two, a slope and a bowl, are the likeliest.
    cosine_amplitudes: tuple[float, ...] = (1, 1, 1 / 3, 1 / 4, 1 / 5, 1 / 6)
    covariate_penalty: float = 50.0
    curve_penalty: float = 100.0  # times the root of the number of curves: the prior for each,
    curve_prior_weight: float = 0.7  # which counts as this many well-determined coefficients
    dispersion: float = 0.6  # of |error| / its mean: 0.57 for normal errors, 1 for Laplace ones
    max_residual: float = 3.0  # an outlier exceeds its scale by at most this many typical errors
    size_floor: float = 0.04  # added to every error, as a share of their mean
    max_curves: int = 16
    max_rows: int = 20_000
    step_count: int = 20  # with fewer, a small table's noisiest rows are covered too little
    fold_count: int = 5


CONFIG = ScaleConfig()


class ErrorScale(NamedTuple):
    """`covariates` has the prediction first; `X` is the transformed inputs."""

    covariate_transform: YeoJohnsonTransform
    low: np.ndarray
    high: np.ndarray
    cosine_amplitudes: np.ndarray
    coefficients: np.ndarray

    def predict(self, covariates: np.ndarray, X: np.ndarray) -> np.ndarray:
        return np.exp(self.build_design(covariates, X) @ self.coefficients)

    def build_design(self, covariates: np.ndarray, X: np.ndarray) -> np.ndarray:
        columns = np.c_[self.covariate_transform(covariates), X].clip(self.low, self.high)
        position = (columns - self.low) / np.maximum(self.high - self.low, 1e-12)
        first_cosine = np.cos(np.pi * np.delete(position, np.s_[1 : covariates.shape[1]], axis=1))
        cosines = np.polynomial.chebyshev.chebvander(first_cosine, len(self.cosine_amplitudes))
        cosines = (cosines[..., 1:] * self.cosine_amplitudes).reshape(len(X), -1)
        return np.c_[np.ones(len(X)), columns[:, : covariates.shape[1]], cosines]


def fit_error_scale(
    covariates: np.ndarray, X: np.ndarray, errors: np.ndarray, units: np.ndarray, folds: np.ndarray
) -> tuple[ErrorScale, np.ndarray]:
    """The model, and each row's scale from a fit without that row's fold of `units`."""
    transform = YeoJohnsonTransform.from_data(covariates)
    columns, amplitudes = np.c_[transform(covariates), X], np.array(CONFIG.cosine_amplitudes)
    model = ErrorScale(transform, columns.min(0), columns.max(0), amplitudes, np.empty(0))
    design = model.build_design(covariates, X)
    sizes = abs(errors) + CONFIG.size_floor * abs(errors).mean() + 1e-12
    covariate_count = covariates.shape[1]
    curve_penalty = CONFIG.curve_penalty * np.sqrt(1 + X.shape[1])
    row_weight = 1 / compute_design_effect(sizes, units)

    def fit_coefficients(mask: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(mask)
        rows = rows[:: ceil(len(rows) / CONFIG.max_rows)]
        selected = _select_columns(design[rows], sizes[rows], covariate_count)
        coefficients = np.zeros(design.shape[1])
        coefficients[selected] = fit_gamma_regression(
            design[np.ix_(rows, selected)], sizes[rows], covariate_count, curve_penalty, row_weight
        )
        return coefficients

    held_out = np.empty(len(errors))
    for fold in folds:
        held_out[fold] = np.exp(design[fold] @ fit_coefficients(~fold))
    return model._replace(coefficients=fit_coefficients(np.ones(len(errors), bool))), held_out


def compute_design_effect(values: np.ndarray, units: np.ndarray) -> float:
    """How many rows are worth one independent row, if the `values` within a unit are alike.

    >>> compute_design_effect(np.array([1.0, 1, 3, 3]), np.array([0, 0, 1, 1]))
    2.0
    """
    centred = values - values.mean()
    totals = np.bincount(units, centred)
    return max(float(totals @ totals / (centred @ centred or 1)), 1.0)


def _select_columns(design: np.ndarray, sizes: np.ndarray, covariate_count: int) -> np.ndarray:
    """The intercept, the covariates, and the curves with the largest score statistics."""
    fixed, cosines = np.split(np.arange(design.shape[1]), [1 + covariate_count])
    curves = cosines.reshape(-1, len(CONFIG.cosine_amplitudes))
    scores = ((sizes - sizes.mean()) @ design)[curves]
    best = np.argsort(-np.vecdot(scores, scores), kind="stable")[: CONFIG.max_curves]
    return np.r_[fixed, curves[np.sort(best)].ravel()]


def fit_gamma_regression(
    design: np.ndarray,
    sizes: np.ndarray,
    covariate_count: int,
    curve_penalty: float,
    row_weight: float = 1.0,
) -> np.ndarray:
    """Penalised Fisher scoring. With a log link the information matrix never changes."""
    curves, cosine_count = np.s_[1 + covariate_count :], len(CONFIG.cosine_amplitudes)
    penalty = np.full(design.shape[1], curve_penalty)
    penalty[: 1 + covariate_count] = [0] + [CONFIG.covariate_penalty] * covariate_count
    coefficients = np.zeros(design.shape[1])
    coefficients[0] = np.log(sizes.mean())
    information, prior_weight = row_weight * design.T @ design, CONFIG.curve_prior_weight
    for step in range(CONFIG.step_count):
        if step % 4 == 0:
            inverse = np.linalg.inv(information + np.diag(penalty))
        residuals = np.minimum(sizes * np.exp(design @ -coefficients) - 1, CONFIG.max_residual)
        coefficients += 0.7 * (inverse @ (row_weight * residuals @ design - penalty * coefficients))
        if step % 4 == 3:
            determined = (1 - penalty * inverse.diagonal())[curves].reshape(-1, cosine_count).sum(1)
            size = (coefficients[curves] ** 2).reshape(-1, cosine_count).sum(1) / CONFIG.dispersion
            learned = (determined + prior_weight) / (size + prior_weight / curve_penalty)
            penalty[curves] = learned.repeat(cosine_count)
    return coefficients
