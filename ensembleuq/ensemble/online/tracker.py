"""What an ensemble remembers between updates, and how each new batch of results changes it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ensembleuq.ensemble.calibration import MAX_ERROR_RATIO, UNBOUNDED, Calibration, Forecast
from ensembleuq.ensemble.imputation import draw_censored
from ensembleuq.ensemble.method import EnsembleFit
from ensembleuq.ensemble.online import buffer as buffers
from ensembleuq.ensemble.online.buffer import (
    ObservationBuffer,
    continue_group_codes,
    standardise_residuals,
)
from ensembleuq.ensemble.online.correction import Correction, fit_correction
from ensembleuq.ensemble.online.refit import FitFunction, is_refit_due, refit_members
from ensembleuq.metrics import covered


@dataclass(frozen=True)
class TrackerConfig:
    min_capacity: int = 500  # rows, or as many as the first fit had
    controlled_level: float = 0.9
    # These three are in the logarithm of the width.
    learning_rate: float = 0.03
    deadband: float = 0.05  # so that chance alone does not move the width
    log_width_range: tuple[float, float] = (-0.7, 7.0)
    max_rows_per_step: int = 8  # a larger batch moves the width no further than this many could


CONFIG = TrackerConfig()


class Batch(NamedTuple):
    """Newly measured rows in time order, with their censoring `directions`."""

    X: np.ndarray
    y: np.ndarray
    directions: np.ndarray
    groups: np.ndarray | None


class UpdateResult(NamedTuple):
    """`refit` is None unless the members were trained again."""

    tracker: Tracker
    calibration: Calibration
    refit: EnsembleFit | None


class Tracker(NamedTuple):
    """Everything that `EnsembleRegressor.update` needs.

    `log_width` controls the coverage: a miss adds nine times as much to it as a hit takes off.
    """

    log: ObservationBuffer
    capacity: int
    rows_since_fit: int = 0
    batch_size: int = 0
    log_width: float = 0.0
    correction: Correction | None = None

    @classmethod
    def from_fit(
        cls, X: np.ndarray, y: np.ndarray, groups: np.ndarray, fit: EnsembleFit, time_ordered: bool
    ) -> Tracker:
        """From a fit's rows. If their order is not time, it must not pass for a trend."""
        held_out = Forecast(fit.oob_prediction, fit.oob_scale, fit.calibration)
        residuals = np.nan_to_num(standardise_residuals(y, held_out))
        log = ObservationBuffer(X.copy(), y.copy(), groups, *held_out[:2], residuals)
        if not time_ordered:
            order = np.random.default_rng(0).permutation(groups.max() + 1)
            log = log.take(np.argsort(order[groups], kind="stable"))
        return cls(log, max(len(y), CONFIG.min_capacity))

    @property
    def width_factor(self) -> float:
        excess = self.log_width - np.clip(self.log_width, -CONFIG.deadband, CONFIG.deadband)
        return float(np.exp(excess))

    def correct_forecast(self, X: Any, forecast: Forecast) -> Forecast:
        """The forecast to issue, given the ensemble's own."""
        return (
            self.correction.apply(np.asarray(X, float), forecast) if self.correction else forecast
        )

    def correct_gradient(self, X: Any, gradient: np.ndarray) -> np.ndarray:
        if self.correction is None:
            return gradient
        return self.correction.correct_gradient(np.asarray(X, float), gradient)

    def apply_update(
        self, batch: Batch, uncorrected: Forecast, issued: Forecast, fit_rows: FitFunction
    ) -> UpdateResult:
        """Score the `issued` forecast of new rows, and then learn from them."""
        y = draw_censored(batch.y, batch.directions, issued, self.rows_since_fit)
        issued = issued._replace(bounds=UNBOUNDED)  # as the drawn results are
        codes = continue_group_codes(self.log.groups, batch.groups, len(y))
        residuals = standardise_residuals(y, issued)
        log = self.log.append(ObservationBuffer(batch.X, y, codes, *uncorrected[:2], residuals))
        log, rows_since_fit = log.take(np.s_[-self.capacity :]), self.rows_since_fit + len(y)
        refit = None
        if is_refit_due(rows_since_fit, len(log.y)):
            (log, refit), rows_since_fit = refit_members(log, fit_rows), 0
        # After an unusually long wait, the later rows say nothing about the usual forecast.
        scored = np.s_[: max(2 * self.batch_size, CONFIG.max_rows_per_step)]
        y_scored, issued = y[scored], issued.take(scored)
        log_width = self._adjust_log_width(y_scored, issued)
        tracker = Tracker(log, self.capacity, rows_since_fit, len(y), log_width)
        correction = fit_correction(log, len(y)).multiply_scale(tracker.width_factor)
        groups = None if batch.groups is None else batch.groups[scored]
        calibration = self._recalibrate(y_scored, groups, issued)
        return UpdateResult(tracker._replace(correction=correction), calibration, refit)

    def _adjust_log_width(self, y: np.ndarray, issued: Forecast) -> float:
        try:
            excess = CONFIG.controlled_level - covered(y, issued.interval(CONFIG.controlled_level))
        except ValueError:  # too few rows yet for that level
            return self.log_width
        step = CONFIG.learning_rate * excess.mean() * min(len(y), CONFIG.max_rows_per_step)
        return float(np.clip(self.log_width + step, *CONFIG.log_width_range))

    def _recalibrate(
        self, y: np.ndarray, groups: np.ndarray | None, issued: Forecast
    ) -> Calibration:
        """Add the new errors, and forget the oldest. From here on a typical one is about 1."""
        old, kept = issued.calibration, np.s_[-self.capacity :]
        unit = 1.0 if self.correction else old.typical_error
        errors = standardise_residuals(y, issued, unit) * self.width_factor
        # One outlier must not skew the interval, but the limit gives way to errors that recur.
        recurring = np.quantile(abs(old.errors) / unit, 1 - buffers.CONFIG.max_share)
        limit = max(MAX_ERROR_RATIO, 2 * recurring)
        new = old._replace(errors=np.r_[old.errors / unit, errors.clip(-limit, limit)][kept])
        if old.scales is not None:
            scales = np.r_[old.scales, issued.scale / self.width_factor]
            new = new._replace(scales=unit * scales[kept])
        if old.groups is not None or groups is not None:
            codes = np.arange(len(old.errors)) if old.groups is None else old.groups
            codes = np.r_[codes, continue_group_codes(codes, groups, len(y))]
            new = new._replace(groups=pd.factorize(codes[kept])[0])
        return new
