"""Bootstrap confidence intervals for the means of many samples at once."""

from numbers import Integral
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, ndtri

from ensembleuq.checks import check_level
from ensembleuq.parallel import run_on_threads

Floats = NDArray[np.float64]

_BLOCK_CELLS = 2**21  # 16 MB for each working array
_THREAD_CELLS = 2**18


def bootstrap_interval(
    values: ArrayLike,
    confidence_level: float = 0.95,
    method: Literal["bca", "bc", "percentile"] = "bca",
    n_resamples: int = 5000,
    random_state: int | np.random.Generator | None = None,
) -> Floats:
    """Bootstrap confidence interval for the **mean** along the last axis.

    Applied to an ensemble's outputs, it says how well their average is pinned down, and shrinks
    to nothing as members are added. For a prediction interval, which says where a measurement will
    fall, use `EnsembleRegressor.predict_interval`. For other statistics, use
    `scipy.stats.bootstrap`.

    Parameters
    ----------
    values : array-like of shape (..., n)
        Samples of at least two finite values each.
    confidence_level : float
        Between 0 and 1.
    method : {"bca", "bc", "percentile"}
        Plain percentiles of the resampled means, percentiles corrected for their median bias
        (``"bc"``), or corrected for bias and skewness (``"bca"``).
    n_resamples : int
        Resamples of each sample.
    random_state : int or Generator, optional
        All samples are resampled at the same positions, so with a fixed seed a sample's
        interval does not depend on the others in the call.

    Returns
    -------
    ndarray of shape (..., 2)
        Lower and upper ends.

    Examples
    --------
    >>> bootstrap_interval([[1, 2, 3, 4, 10], [0.5] * 5], random_state=0).round(1)
    array([[2. , 7.6],
           [0.5, 0.5]])
    """
    samples = np.asarray(values, dtype=float)
    if samples.ndim == 0 or samples.shape[-1] < 2:
        raise ValueError(f"The last axis needs at least 2 values; the shape is {samples.shape}.")
    if not np.isfinite(samples).all():
        raise ValueError("values has missing or infinite entries.")
    check_level(confidence_level)
    if method not in ("bca", "bc", "percentile"):
        raise ValueError(f"method must be 'bca', 'bc' or 'percentile', not {method!r}.")
    if not isinstance(n_resamples, Integral) or n_resamples < 2:
        raise ValueError(f"n_resamples must be a whole number of at least 2, not {n_resamples}.")

    rows = samples.reshape(-1, samples.shape[-1])
    intervals = np.empty((len(rows), 2))
    rng = np.random.default_rng(random_state)
    first_state = rng.bit_generator.state
    step = max(1, _BLOCK_CELLS // max(n_resamples, rows.shape[1]))
    for start in range(0, len(rows), step):
        rng.bit_generator.state = first_state
        block = slice(start, start + step)
        intervals[block] = _intervals(rows[block], confidence_level, method, n_resamples, rng)
    return intervals.reshape(*samples.shape[:-1], 2)


def _intervals(
    rows: Floats, confidence_level: float, method: str, n_resamples: int, rng: np.random.Generator
) -> Floats:
    estimate = rows.mean(axis=1, keepdims=True)
    deviations = rows - estimate
    shifts = _resampled_means(deviations, n_resamples, rng)
    _sort_rows(shifts)

    z = ndtri((1 - confidence_level) / 2) * np.array([1, -1])
    if method != "percentile":
        rounding = 8 * np.finfo(float).eps * np.abs(rows).max(axis=1)
        bias = _median_bias(shifts, rounding)
        acceleration = _acceleration(deviations) if method == "bca" else 0.0
        # Past the formula's pole an end would jump to the opposite tail.
        z = bias + (bias + z) / np.maximum(1 - acceleration * (bias + z), 1e-12)

    ends = estimate + _quantiles(shifts, np.atleast_2d(ndtr(z)))
    return ends.clip(rows.min(axis=1, keepdims=True), rows.max(axis=1, keepdims=True))


def _resampled_means(rows: Floats, n_resamples: int, rng: np.random.Generator) -> Floats:
    """A resample is a count of each position, so all means are one matrix product."""
    n = rows.shape[1]
    means = np.empty((len(rows), n_resamples))
    step = max(1, _BLOCK_CELLS // n)
    for start in range(0, n_resamples, step):
        size = min(step, n_resamples - start)
        drawn = rng.integers(n, size=(size, n))
        drawn += n * np.arange(size)[:, None]
        shares = np.bincount(drawn.ravel(), minlength=size * n).reshape(size, n) / n
        np.matmul(rows, shares.T, out=means[:, start : start + size])
    return means


def _sort_rows(values: Floats) -> None:
    """Sorting is most of the work, so a large array is shared among the cores."""
    parts = np.array_split(values, max(values.size // _THREAD_CELLS, 1))
    list(run_on_threads(np.ndarray.sort, parts, -1 if len(parts) > 1 else 1))


def _median_bias(sorted_shifts: Floats, rounding: Floats) -> Floats:
    """Normal score of the share of means below the estimate; ties within rounding count half."""
    below = [
        row.searchsorted(-tie, "left") + row.searchsorted(tie, "right")
        for row, tie in zip(sorted_shifts, rounding, strict=True)
    ]
    halves = 2 * sorted_shifts.shape[1]
    return ndtri(np.clip(below, 1, halves - 1) / halves)[:, None]


def _acceleration(deviations: Floats) -> Floats:
    """The jackknife acceleration, which for a mean is the skewness over 6 sqrt(n)."""
    largest = np.abs(deviations).max(axis=1, keepdims=True)
    scaled = deviations / np.where(largest > 0, largest, 1)
    squares = scaled * scaled
    # The sum of squares is at least 1 unless the row is constant.
    spread = np.maximum(squares.sum(axis=1, keepdims=True), 1)
    return (squares * scaled).sum(axis=1, keepdims=True) / (6 * spread**1.5)


def _quantiles(sorted_rows: Floats, levels: Floats) -> Floats:
    """Linear quantiles at levels that differ by row, without sorting again as SciPy would."""
    position = levels * (sorted_rows.shape[1] - 1)
    below = np.take_along_axis(sorted_rows, np.floor(position).astype(int), axis=1)
    above = np.take_along_axis(sorted_rows, np.ceil(position).astype(int), axis=1)
    return below + position % 1 * (above - below)
