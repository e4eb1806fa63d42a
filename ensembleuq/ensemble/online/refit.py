"""When to train the members again, and on which results."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ensembleuq.ensemble.calibration import compute_typical_error
from ensembleuq.ensemble.method import Dependence, EnsembleFit
from ensembleuq.ensemble.online import buffer as buffers
from ensembleuq.ensemble.online.buffer import ObservationBuffer

type FitFunction = Callable[[np.ndarray, np.ndarray, Dependence], EnsembleFit]


@dataclass(frozen=True)
class RefitConfig:
    # The members are trained again once this many rows, and this share of the buffer, are new.
    min_new_rows: int = 20
    min_new_share: float = 0.25
    level_span: int = 31  # rows in the moving median that shows the level
    level_evidence: float = 3.0  # it must vary this many times as much as chance would make it


CONFIG = RefitConfig()


def is_refit_due(new_count: int, buffer_count: int) -> bool:
    return new_count >= max(CONFIG.min_new_rows, CONFIG.min_new_share * buffer_count)


def refit_members(
    buffer: ObservationBuffer, fit_rows: FitFunction
) -> tuple[ObservationBuffer, EnsembleFit]:
    """Fit results that are brought to the present level, and renew the buffer's forecasts.

    Left in, a shift of level would be blamed on whichever inputs happened to move with it.
    """
    sizes = abs(buffer.standardised_residuals)
    cutoff = np.quantile(sizes, 1 - buffers.CONFIG.max_share, method="lower")
    is_inlier = ~(buffer.detect_outliers() & (sizes > cutoff))
    rows = buffer.take(is_inlier)
    shifts = estimate_level_shifts(rows.y - rows.prediction)
    dependence = Dependence(pd.factorize(rows.groups)[0], time_ordered=True)
    fit = fit_rows(rows.X, rows.y - shifts, dependence)
    prediction, scale = buffer.prediction.copy(), buffer.scale.copy()
    prediction[is_inlier], scale[is_inlier] = fit.oob_prediction, fit.oob_scale
    return buffer._replace(prediction=prediction, scale=scale), fit


def estimate_level_shifts(errors: np.ndarray) -> np.ndarray:
    """How far the level of `errors`, in time order, lay above its latest value. NaN is skipped.

    The shifts shrink to zero unless the level varies clearly more than chance would make it.
    """
    rows = np.flatnonzero(np.isfinite(errors))
    if len(rows) < 2:
        return np.zeros(len(errors))
    known = pd.Series(errors[rows])
    level = known.rolling(CONFIG.level_span, center=True, min_periods=1).median().to_numpy()
    chance_variance = compute_typical_error(np.diff(known)) ** 2 / CONFIG.level_span  # roughly
    shrinkage = max(0, 1 - CONFIG.level_evidence * chance_variance / (level.var() or 1))
    return np.interp(np.arange(len(errors)), rows, level - level[-1]) * shrinkage
