"""The values that the target can take: declared, or a natural limit that the results pile up at."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ensembleuq.ensemble.calibration import UNBOUNDED


@dataclass(frozen=True)
class BoundsConfig:
    ceilings: tuple[float, ...] = (1, 100)  # of a fraction and of a percentage; the floor is 0
    # Results pile up at a limit if none passes it, and this many lie this near it. A distribution
    # that merely thins out there would almost surely have put some beyond.
    near_distance: float = 0.5  # standard deviations
    min_near_share: float = 0.1
    min_near_rows: int = 10
    # Results exactly at a bound are fitted as censored, if they are this common. A few are
    # as likely the corners of a mixture design, where censoring only adds noise.
    min_tied_share: float = 0.25
    min_inner_rows: int = 5


CONFIG = BoundsConfig()


def check_bounds(bounds: Any, y: np.ndarray) -> tuple[float, float]:
    """The user's `bounds` as numbers, once no result in `y` lies outside them."""
    try:
        low, high = (
            default if end is None else float(end)
            for end, default in zip(bounds, UNBOUNDED, strict=True)
        )
    except TypeError, ValueError:
        low = high = np.nan
    if not low < high:
        raise ValueError(
            f"bounds must be (low, high) with low < high, or None for an open end; got {bounds!r}."
        )
    # A censored result is stored a rounding error beyond the number that was typed.
    is_outside = ~np.isclose(y, y.clip(low, high), rtol=1e-9, atol=1e-300)
    if is_outside.any():
        raise ValueError(
            f"{is_outside.sum()} of the results lie outside bounds=({low:g}, {high:g}), "
            f"such as {y[is_outside][0]:g}."
        )
    return low, high


def infer_bounds(y: np.ndarray, directions: np.ndarray) -> tuple[float, float]:
    """A floor of 0 and a ceiling of 1 or 100, each only if the results pile up against it.

    >>> infer_bounds(np.arange(50.0) ** 2, np.zeros(50))
    (0.0, inf)
    """
    if y.min() < 0 or len(np.unique(y)) <= 2:
        return UNBOUNDED
    min_count = max(CONFIG.min_near_rows, CONFIG.min_near_share * len(y))

    def is_piled_at(limit: float) -> bool:
        return np.sum(abs(y - limit) <= CONFIG.near_distance * y.std()) >= min_count

    ceiling = next((float(each) for each in CONFIG.ceilings if each >= y.max()), np.inf)
    bounds = 0.0 if is_piled_at(0) else -np.inf, ceiling if is_piled_at(ceiling) else np.inf
    return drop_violated_bounds(bounds, y, directions)


def drop_violated_bounds(
    bounds: tuple[float, float], y: np.ndarray, directions: np.ndarray
) -> tuple[float, float]:
    """Open each end that a result passes. A result censored above may lie anywhere above."""
    low, high = bounds
    is_below, is_above = (y < low) | (y == low) & (directions < 0), (y > high) | (directions > 0)
    return -np.inf if is_below.any() else low, np.inf if is_above.any() else high


def censor_at_bounds(
    y: np.ndarray, directions: np.ndarray, bounds: tuple[float, float]
) -> np.ndarray:
    """The censoring `directions`, with the results that sit exactly at a bound added.

    The model then predicts an unbounded quantity, and can say how surely a result will be zero.
    """
    ties = np.select([y == bounds[0], y == bounds[1]], [-1, 1])
    combined = np.where(directions != 0, directions, ties)
    is_common = np.mean(ties != 0) >= CONFIG.min_tied_share
    return combined if is_common and np.sum(combined == 0) >= CONFIG.min_inner_rows else directions
