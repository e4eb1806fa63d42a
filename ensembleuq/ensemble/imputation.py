"""Replace censored results by draws from beyond their bounds."""

import numpy as np
lazy from scipy.stats import truncnorm

from ensembleuq.ensemble.calibration import Forecast

TOBIT_STEP_COUNT = 40
MAX_TAIL_DISTANCE = 1e3  # standard deviations; further out, a draw is the bound itself
GOLDEN_RATIO = (5**0.5 - 1) / 2  # its multiples, modulo 1, are evenly spread


def impute_censored(
    y: np.ndarray, directions: np.ndarray, prediction: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The results, with each censored one drawn as a Tobit regression expects it.

    A model fitted to the bounds themselves is too flat and too sure. So the results are regressed
    on its held-out predictions, with normal errors, and drawing and fitting take turns.
    """
    rows = np.flatnonzero(directions)
    bounds, y = y[rows], y.copy()
    centred = np.nan_to_num(prediction - np.nanmean(prediction))
    # The same evenly spread quantiles at every step: the draws settle, and add little noise.
    quantiles = (rng.permutation(len(rows)) + 0.5) / len(rows)
    for _ in range(TOBIT_STEP_COUNT):
        slope = max(centred @ (y - y.mean()), 0) / (centred @ centred or 1)
        fitted = y.mean() + slope * centred
        sd = np.std(y - fitted) or 1
        y[rows] = _draw_beyond_bounds(bounds, directions[rows], fitted[rows], sd, quantiles)
    return y


def draw_censored(
    y: np.ndarray, directions: np.ndarray, forecast: Forecast, seed: int
) -> np.ndarray:
    """The results, with each censored one drawn from the forecast's tail beyond its bound.

    A result that equals one of `forecast.bounds` counts as censored there.
    """
    low, high = forecast.bounds
    directions = np.select([directions != 0, y == low, y == high], [directions, -1, 1])
    rows, y = np.flatnonzero(directions), np.array(y, float)
    if len(rows):
        sd = np.sqrt(np.pi / 2) * forecast.calibration.typical_error * forecast.scale[rows] + 1e-100
        quantiles = (seed + 1 + rows) * GOLDEN_RATIO % 1
        mean = forecast.prediction[rows]
        y[rows] = _draw_beyond_bounds(y[rows], directions[rows], mean, sd, quantiles)
    return y


def _draw_beyond_bounds(
    bounds: np.ndarray,
    directions: np.ndarray,
    mean: np.ndarray,
    sd: np.ndarray | float,
    quantiles: np.ndarray,
) -> np.ndarray:
    distance = directions * (mean - bounds) / sd
    depth = truncnorm.ppf(quantiles, -np.inf, distance.clip(-MAX_TAIL_DISTANCE, MAX_TAIL_DISTANCE))
    return np.where(distance < -MAX_TAIL_DISTANCE, bounds, mean - directions * sd * depth)
