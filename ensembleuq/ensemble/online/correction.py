"""Correct an ensemble's forecast by what its latest results show.

Seven small models follow the latest results, each assuming another kind of drift. They are stacked
on the ensemble with weights that reward recent forecasts, so on a steady process they get none.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy from scipy.linalg import cholesky, solve_triangular
lazy from scipy.ndimage import median_filter
lazy from scipy.signal import lfilter

from ensembleuq.ensemble.calibration import MAX_ERROR_RATIO, Forecast
from ensembleuq.ensemble.online.buffer import ObservationBuffer
from ensembleuq.ensemble.online.stacking import StackingConfig, fit_stacking_weights
from ensembleuq.scaling import Scaling


class DynamicLinearModel(NamedTuple):
    """A regression whose level and slopes wander: a Gaussian process in time.

    Variances are in units of the noise, and memories in rows.
    """

    follows_errors: bool  # of the ensemble, and not the results themselves
    level_variance: float
    level_memory: float
    slope_variance: float
    slope_memory: float

    def compute_covariances(self, lags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the level, and of the slopes, between rows that lie so far apart."""
        return (
            self.level_variance * np.exp(-lags / self.level_memory),
            self.slope_variance * np.exp(-lags / self.slope_memory),
        )


@dataclass(frozen=True)
class CorrectionConfig:
    window_rows: int = 160  # it can judge a horizon of half as many
    warm_up_rows: int = 8  # at the window's start, whose forecasts rest on too little
    input_limit: float = 4.0  # standard deviations
    models: tuple[DynamicLinearModel, ...] = (
        DynamicLinearModel(True, 2, 30, 0, 1),  # a moving average of the errors
        DynamicLinearModel(True, 30, 300, 0, 1),  # nearly the last error
        DynamicLinearModel(True, 1, 20, 1, 60),  # an offset that depends on the inputs
        DynamicLinearModel(False, 100, 30, 0, 1),  # nearly the last result
        DynamicLinearModel(False, 30, 30, 30, 100),  # a moving line
        DynamicLinearModel(False, 30, 100, 1000, 2000),  # a close, steady line
        DynamicLinearModel(False, 10, 200, 3, 300),  # a strongly shrunk line, for a short log
    )
    # A memory is the number of rows over which a row's weight falls to 1/e.
    mean_memory: float = 60
    mean_stacking: StackingConfig = StackingConfig(prior_weight=0, penalty=2, max_total=1.2)
    scale_memory: float = 100
    # The last prior weight is the ensemble's own scale's: it knows rows that are absent of late.
    scale_stacking: StackingConfig = StackingConfig((0.12, 0.12, 0.6), penalty=18, max_total=0.92)
    scale_spans: tuple[int, ...] = (3, 20)  # rows in the moving averages of the error's size


CONFIG = CorrectionConfig()


class Correction(NamedTuple):
    """The corrected prediction is `ensemble_weight` times the ensemble's, plus a line.

    Its expected error is a line in the ensemble's own, up to `max_usual_scale`; beyond that, as for
    a novel row, it grows in proportion.
    """

    ensemble_weight: float
    intercept: float
    slopes: np.ndarray
    scaling: Scaling
    input_limit: float
    scale_intercept: float
    scale_slope: float
    max_usual_scale: float

    def apply(self, X: np.ndarray, forecast: Forecast) -> Forecast:
        inputs = self.scaling.standardise(X).clip(-self.input_limit, self.input_limit)
        line = self.intercept + np.vecdot(inputs, self.slopes)
        usual = np.minimum(forecast.scale, self.max_usual_scale)
        excess = np.maximum(forecast.scale / self.max_usual_scale, 1)
        return forecast._replace(
            prediction=self.ensemble_weight * forecast.prediction + line,
            scale=(self.scale_intercept + self.scale_slope * usual) * excess,
        )

    def multiply_scale(self, factor: float) -> Correction:
        return self._replace(
            scale_intercept=factor * self.scale_intercept, scale_slope=factor * self.scale_slope
        )

    def correct_gradient(self, X: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        is_within = abs(self.scaling.standardise(X)) < self.input_limit
        return self.ensemble_weight * gradient + is_within * self.slopes * self.scaling.gain


def fit_correction(buffer: ObservationBuffer, horizon: int) -> Correction:
    """From the buffer's latest rows, for the next `horizon` rows.

    Each model is replayed over the rows, forecasting from 1 to `horizon` rows ahead, and never
    from a row's own group.
    """
    X, y, groups, prediction, scale, _ = _select_recent_inliers(buffer)
    rows, scaling, limit = np.arange(len(y)), Scaling.from_data(X), CONFIG.input_limit
    Z = scaling.standardise(X).clip(-limit, limit) / np.sqrt(X.shape[1])
    horizon = min(horizon, CONFIG.window_rows // 2, len(y) // 2 + 1)
    leads = np.unique(np.round((np.array([1, 3, 5]) * horizon + 2.9) / 6).clip(1)).astype(int)
    group_start = np.maximum.accumulate(rows * (np.diff(groups, prepend=-1) != 0))
    known_counts = np.clip(rows + 1 - leads[:, None], 0, group_start)
    is_known = rows < known_counts[..., None]
    lags, similarity = abs(rows[:, None] - rows), Z @ Z.T
    future_lags = rows[::-1, None] + np.arange(1, horizon + 1)

    departures, lines = [], []
    for model in CONFIG.models:
        baseline = prediction if model.follows_errors else y.mean()
        level, slope = (by_lag[lags] for by_lag in model.compute_covariances(rows))
        factor = cholesky(level + slope * similarity + np.eye(len(y)), lower=True)
        # In time order, the factor turns each row's innovation into forecasts of every later row.
        innovations = solve_triangular(factor, y - baseline, lower=True)
        departures.append(baseline + (factor * is_known) @ innovations - prediction)
        dual = solve_triangular(factor, innovations, lower=True, trans="T")
        level, slope = (by_lag.mean(1) for by_lag in model.compute_covariances(future_lags))
        constants = [0, level @ dual] if model.follows_errors else [-1, baseline + level @ dual]
        lines.append(np.r_[constants, slope * dual @ Z / np.sqrt(X.shape[1])])

    by_model, errors = np.stack(departures, axis=-1), np.tile(y - prediction, (len(leads), 1))
    recency = np.tile(_compute_recency(len(y), CONFIG.mean_memory), len(leads)) / len(leads)
    weights = fit_stacking_weights(
        by_model.reshape(errors.size, -1), errors.ravel(), recency, CONFIG.mean_stacking
    )
    weight_change, intercept, *slopes = weights @ np.array(lines)
    sizes = abs(errors - by_model @ weights).mean(0)
    return Correction(
        float(1 + weight_change), float(intercept), np.array(slopes), scaling, limit,
        *_fit_scale_line(sizes, scale, known_counts[len(leads) // 2]),
    )  # fmt: skip


def _select_recent_inliers(buffer: ObservationBuffer) -> ObservationBuffer:
    buffer = buffer.take(np.s_[-CONFIG.window_rows :])
    # A wide interval shrinks the residual of a row with a mistyped input: still an outlier.
    inflation = np.maximum(buffer.scale / (np.quantile(buffer.scale, 0.95) or 1), 1)
    return buffer.take(np.isfinite(buffer.prediction) & ~buffer.detect_outliers(inflation))


def _fit_scale_line(
    sizes: np.ndarray, scale: np.ndarray, known_counts: np.ndarray
) -> tuple[float, float, float]:
    """The next error's size, from a stack of its moving averages and the ensemble's own scale."""
    recency = _compute_recency(len(sizes), CONFIG.scale_memory)
    median = np.maximum(median_filter(sizes, 9), np.quantile(sizes, 0.5))
    sizes = np.minimum(sizes, MAX_ERROR_RATIO * median) if median.all() else sizes
    max_usual_scale = float(np.quantile(scale, 0.99)) or 1.0
    scale = np.minimum(scale, max_usual_scale)
    mean, mean_scale = np.average(sizes, weights=recency), np.average(scale, weights=recency) or 1.0
    excess = sizes / (mean or 1) - 1
    moving = np.array(
        [lfilter([1 / span], [1, 1 / span - 1], excess) for span in CONFIG.scale_spans]
    )
    earlier = np.pad(moving, ((0, 0), (1, 0)))[:, known_counts]
    *of_moving, of_scale = fit_stacking_weights(
        np.c_[earlier.T, scale / mean_scale - 1], excess, recency, CONFIG.scale_stacking
    )
    intercept = mean * (1 + moving[:, -1] @ of_moving - of_scale)
    return float(intercept), float(mean * of_scale / mean_scale), max_usual_scale


def _compute_recency(row_count: int, memory: float) -> np.ndarray:
    rows = np.arange(row_count)
    return np.exp(-rows[::-1] / memory) * (rows >= min(CONFIG.warm_up_rows, row_count // 4))
