"""The latest measured rows, and which of them are outliers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ensembleuq.ensemble.calibration import Forecast


@dataclass(frozen=True)
class OutlierConfig:
    threshold: float = 8.0  # typical errors: over six standard deviations of normal ones
    max_share: float = 0.01  # of the rows; more are something to be learned


CONFIG = OutlierConfig()


class ObservationBuffer(NamedTuple):
    """Measured rows, oldest first, each with a forecast by an ensemble that had not seen it.

    `standardised_residuals` are the errors, in typical errors, of the forecasts that were issued.
    """

    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    prediction: np.ndarray
    scale: np.ndarray
    standardised_residuals: np.ndarray

    def take(self, rows: slice | np.ndarray) -> ObservationBuffer:
        return ObservationBuffer(*(column[rows] for column in self))

    def append(self, later: ObservationBuffer) -> ObservationBuffer:
        return ObservationBuffer(*map(np.concatenate, zip(self, later, strict=True)))

    def detect_outliers(self, factor: np.ndarray | float = 1) -> np.ndarray:
        """As `detect_isolated_outliers`. A yes-or-no result is never one, however unexpected."""
        is_graded = len(np.unique(self.y)) > 2
        return detect_isolated_outliers(factor * self.standardised_residuals) & is_graded


def detect_isolated_outliers(residuals: np.ndarray) -> np.ndarray:
    """Large residuals that neither neighbour confirms. The next result may yet confirm the last.

    >>> detect_isolated_outliers(np.array([0, 50, 1, 0, 20, 18, 0])).nonzero()[0].tolist()
    [1]
    """
    padded, sign, size = np.pad(residuals, 1), np.sign(residuals), abs(residuals)
    neighbour = np.maximum(sign * padded[:-2], sign * padded[2:])
    return (size > CONFIG.threshold) & (neighbour < np.maximum(size / 10, CONFIG.threshold / 4))


def standardise_residuals(
    y: np.ndarray, forecast: Forecast, unit: float | None = None
) -> np.ndarray:
    """Errors over `unit` times their scale. By default a typical one is then 1."""
    unit = unit or forecast.calibration.typical_error
    rounding = 1e-12 * (abs(y) + abs(forecast.prediction)) + 1e-300
    return (y - forecast.prediction) / np.maximum(unit * forecast.scale, rounding)


def continue_group_codes(earlier: np.ndarray, groups: np.ndarray | None, count: int) -> np.ndarray:
    """Codes for `count` new rows, distinct from the `earlier` ones."""
    return earlier.max(initial=-1) + 1 + (np.arange(count) if groups is None else groups)
