"""Turn held-out errors into the ends of an interval."""

from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from ensembleuq.checks import check_level

ROUNDING = 1e-12  # so that 20 * 0.9 counts as exactly 18
MAX_ERROR_RATIO = 10  # an error over this many times the median is an outlier
UNBOUNDED = (-np.inf, np.inf)


def conformal_quantile(
    scores: np.ndarray,
    level: float,
    groups: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> float:
    """The score of rank ceil((n + 1) * level) among n.

    Parameters
    ----------
    scores : ndarray
        One per held-out row, such as its absolute error.
    level : float
        The share of new scores that should lie at or below the result.
    groups : ndarray of int, optional
        Numbered from 0. Then n counts groups, and the rows of each share one unit of rank.
    weights : ndarray, optional
        They multiply each row's rank, and n is their total. The new row has a weight of 1.

    Examples
    --------
    >>> conformal_quantile(np.arange(1, 20), 0.9)
    18.0
    """
    check_level(level)
    unit = "rows" if groups is None else "groups"
    groups = np.arange(len(scores)) if groups is None else groups
    sizes = np.bincount(groups)
    shares = (1 if weights is None else np.asarray(weights)) / sizes[groups]
    count = np.count_nonzero(sizes) if weights is None else round(shares.sum(), 9)
    min_count = ceil(level / (1 - level) * (1 - 1e3 * ROUNDING))
    if count < min_count:
        raise ValueError(
            f"A {100 * level:g}% interval needs at least {min_count} {unit} that some member left "
            f"out, and there are {int(count)}{' distinct ones' if unit == 'rows' else ''}."
        )
    order = np.argsort(scores)
    ranks = np.cumsum(shares[order])
    return float(scores[order[ranks[:-1].searchsorted((count + 1) * level * (1 - ROUNDING))]])


def compute_typical_error(errors: np.ndarray) -> float:
    """The mean absolute error, without outliers; 1 if that is zero.

    >>> compute_typical_error(np.array([1, -2, 3, 1000]))
    2.0
    """
    sizes = abs(errors) if len(errors) else np.ones(1)
    return float(sizes[sizes <= (MAX_ERROR_RATIO * np.median(sizes) or np.inf)].mean()) or 1.0


class Calibration(NamedTuple):
    """Held-out errors (measured less predicted), each over its row's expected size.

    `scales` are those sizes, if they are to be doubted where the errors have a second mode: a
    tail that lies over `mode_separation` times as far out as a normal one would.
    """

    errors: np.ndarray
    groups: np.ndarray | None
    follows_skew: bool
    scales: np.ndarray | None = None
    mode_separation: float = 2.0
    skew_prior_rows: float = 10.0
    skew_cap: float = 9.0  # no squared error counts as more than so many typical ones

    @property
    def typical_error(self) -> float:
        """The mean absolute error, without outliers, in units of the expected error."""
        return compute_typical_error(self.errors)

    @property
    def half_width(self) -> float:
        """Half the width of a 90% interval, in units of the expected error."""
        return float(np.ptp(self.get_interval_offsets(0.9, "both"))) / 2 or 1.0

    def get_interval_offsets(self, level: float, side: str) -> tuple[float, float]:
        """What to add to a prediction, in units of its expected error."""
        if side == "lower":
            return -conformal_quantile(-self.errors, level, self.groups), np.inf
        if side == "upper":
            return -np.inf, conformal_quantile(self.errors, level, self.groups)
        if side != "both":
            raise ValueError(f"side must be 'both', 'lower' or 'upper', not {side!r}.")
        skew, skew_without = self._estimate_skew() if self.follows_skew else (1.0, 1.0)
        scores = np.maximum(self.errors / skew_without, -self.errors * skew_without)
        half_width = conformal_quantile(scores, level, self.groups)
        return -half_width / skew, half_width * skew

    def get_min_margin(self, level: float, side: str) -> float:
        """How far, in the target's unit, a one-sided bound must lie from any prediction.

        Rare failures that no input shows look like uneven noise by chance, and a bound among
        them would pass the very rows that the model overrates. So it goes to their mean.
        """
        if self.scales is None or side == "both":
            return -np.inf
        errors = self.errors if side == "upper" else -self.errors
        low, middle, high = np.quantile(errors, [0.25, 0.5, 0.75])
        normal_distance = (high - low) * ndtri(max(level, 0.95)) / (2 * ndtri(0.75))
        if (
            conformal_quantile(errors, level, self.groups) - middle
            <= self.mode_separation * normal_distance
        ):
            return -np.inf
        errors = errors * self.scales
        return float(errors[errors >= conformal_quantile(errors, level, self.groups)].mean())

    def _estimate_skew(self) -> tuple[float, np.ndarray | float]:
        """What stretches the upper arm and shrinks the lower: from all rows, and without each."""
        if not self.errors.any():
            return 1.0, 1.0
        squares = np.minimum(self.errors**2, self.skew_cap * np.mean(self.errors**2))
        above, below = squares * (self.errors > 0), squares * (self.errors < 0)
        prior = self.skew_prior_rows * squares.mean()
        total_above, total_below = above.sum() + prior, below.sum() + prior
        without = (total_above - above) / (total_below - below)
        return (total_above / total_below) ** 0.25, without**0.25


class Forecast(NamedTuple):
    """What a model expects of some rows.

    A result is `prediction` plus `scale` times one of the errors in `calibration`, clipped to
    `bounds`. So `prediction` itself can lie beyond a bound, and `bounded_prediction` cannot.

    Attributes
    ----------
    prediction : ndarray
        The centre of each row's distribution.
    scale : ndarray
        The expected size of each row's error.
    calibration : Calibration
        The held-out errors, each over its row's scale.
    bounds : (float, float)
        The values that a result can take.
    """

    prediction: np.ndarray
    scale: np.ndarray
    calibration: Calibration
    bounds: tuple[float, float] = UNBOUNDED

    @property
    def bounded_prediction(self) -> np.ndarray:
        """As `EnsembleRegressor.predict`."""
        return self.prediction.clip(*self.bounds)

    def take(self, rows: np.ndarray | slice) -> Forecast:
        """The forecast of some of the rows.

        Parameters
        ----------
        rows : slice or ndarray
            Indices, or a mask.
        """
        return self._replace(prediction=self.prediction[rows], scale=self.scale[rows])

    def interval(self, confidence_level: ArrayLike = 0.95, side: str = "both") -> np.ndarray:
        """As `EnsembleRegressor.predict_interval`.

        Parameters
        ----------
        confidence_level : float or list of float
            With a list, the result has shape (rows, 2, levels).
        side : {"both", "lower", "upper"}
            A one-sided bound leaves the other end infinite.
        """
        levels = np.asarray(confidence_level, dtype=float)
        if levels.ndim > 1 or not levels.size:
            raise ValueError("confidence_level must be a number, or a list of at least one.")
        if levels.ndim:
            return np.stack([self.interval(level, side) for level in levels], axis=-1)
        ends = np.array(self.calibration.get_interval_offsets(float(levels), side))
        scale, is_open = self.scale[:, None], np.isinf(ends)
        offsets = ends * np.where(is_open, 1, scale)
        margin = self.calibration.get_min_margin(float(levels), side)
        interval = self.prediction[:, None] + offsets.clip([-np.inf, margin], [-margin, np.inf])
        return np.where(is_open, interval, interval.clip(*self.bounds))
