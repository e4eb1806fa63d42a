"""Weights with which several forecasts best improve on a first one."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.linalg import cholesky, solve_triangular
lazy from scipy.optimize import nnls


@dataclass(frozen=True)
class StackingConfig:
    """The ridge `penalty`, in units of the noise, shrinks each weight towards `prior_weight`."""

    prior_weight: float | tuple[float, ...]
    penalty: float
    max_total: float


def fit_stacking_weights(
    departures: np.ndarray, errors: np.ndarray, sample_weight: np.ndarray, config: StackingConfig
) -> np.ndarray:
    """Non-negative least squares of `errors` on the columns of `departures`.

    A column gets no weight until it shows half a standard error of merit.

    >>> errors, config = np.tile([1.0, -1.0], 50), StackingConfig(0, 1, 1)
    >>> fit_stacking_weights(np.c_[2 * errors, -errors], errors, np.ones(100), config).round(2)
    array([0.5, 0. ])
    """
    weighted = departures.T * sample_weight
    products, agreement = weighted @ departures, weighted @ errors
    weights = np.zeros(len(products))
    for _ in range(2):  # the second time, the noise is judged by what the first left over
        variance = np.average((errors - departures @ weights) ** 2, weights=sample_weight)
        ridge = config.penalty * variance + 1e-9 * products.max()
        if not ridge:
            break
        standard_error = np.sqrt(variance) * np.sqrt(products.diagonal())
        merit = agreement - standard_error / 2 + ridge * np.asarray(config.prior_weight)
        factor = cholesky(products + ridge * np.eye(len(products)))
        weights = nnls(factor, solve_triangular(factor, merit, trans="T"))[0]
        weights /= max(1, weights.sum() / config.max_total)
    return weights
