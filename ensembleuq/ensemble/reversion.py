"""What to expect of later rows of a log, before any update.

A held-out block has neighbours on both sides, and a later row has none. The more the errors drift,
the less they say about later rows, so a small expected error reverts towards that of a model that
knows little. A factor estimated from the log's own forward errors is too noisy to use.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy from scipy.stats import spearmanr

from ensembleuq.ensemble.calibration import Forecast, compute_typical_error
from ensembleuq.ensemble.method import EnsembleFit


@dataclass(frozen=True)
class ReversionConfig:
    weight_per_autocorrelation: float = 0.5
    baseline_factor: float = 1.5  # the plain mean also errs more on later rows than on its own
    # An accurate model whose noise is autocorrelated but stationary would otherwise lose too much.
    max_error_ratio: float = 3.0


CONFIG = ReversionConfig()


class ScaleReversion(NamedTuple):
    """Raises a scale to its weighted geometric mean with `target_scale`, which has `weight`.

    A larger scale is kept: it is a precaution, as for a row beyond the training range.
    """

    target_scale: float
    weight: float

    @classmethod
    def from_fit(cls, y: np.ndarray, fit: EnsembleFit) -> ScaleReversion:
        calibration, mean_scale = fit.calibration, float(np.nanmean(fit.oob_scale))
        baseline_scale = compute_typical_error(y - y.mean()) / calibration.typical_error
        target = min(CONFIG.baseline_factor * baseline_scale, CONFIG.max_error_ratio * mean_scale)
        autocorrelation = _compute_autocorrelation(calibration.errors, calibration.groups)
        return cls(target, CONFIG.weight_per_autocorrelation * max(autocorrelation, 0))

    def apply(self, forecast: Forecast) -> Forecast:
        scale = forecast.scale ** (1 - self.weight) * self.target_scale**self.weight
        return forecast._replace(scale=np.maximum(scale, forecast.scale))


def _compute_autocorrelation(errors: np.ndarray, groups: np.ndarray | None) -> float:
    """The rank correlation of consecutive errors. Rows of one group err alike without any drift."""
    if groups is not None:
        index = np.unique(groups, return_inverse=True)[1]
        errors = np.bincount(index, errors) / np.bincount(index)
    earlier, later = errors[:-1], errors[1:]
    is_defined = len(earlier) > 1 and np.ptp(earlier) > 0 and np.ptp(later) > 0
    return float(spearmanr(earlier, later).statistic) if is_defined else 0.0
