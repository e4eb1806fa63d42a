"""A rising curve and a confidence band for a table of cumulative counts."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator


def monotone_band(
    sizes: ArrayLike, counts: ArrayLike, at: ArrayLike, confidence_level: float = 0.95
) -> pd.DataFrame:
    """Interpolate cumulative counts, and bound the distribution that they were drawn from.

    The curve is a monotone cubic in the logarithm of size. The band is the
    Dvoretzky-Kiefer-Wolfowitz band, which holds at every size at once for independent objects,
    ties or not. Between two tabulated sizes it assumes only that a distribution never falls.

    Parameters
    ----------
    sizes : array-like of shape (classes,)
        Upper ends of the size classes: positive and increasing.
    counts : array-like of shape (classes,)
        Objects no larger than each size. The last is the number of objects in the sample.
    at : array-like of shape (points,)
        Sizes at which to evaluate, within the range of `sizes`.
    confidence_level : float
        Least probability that the band contains the whole true curve.

    Returns
    -------
    DataFrame
        Columns ``lower``, ``curve`` and ``upper``, in counts, indexed by `at`.

    Examples
    --------
    >>> monotone_band([1, 10, 100], [0, 100, 200], at=[10, 50]).round(1)
          lower  curve  upper
    10.0   80.8  100.0  119.2
    50.0   80.8  169.9  200.0
    """
    sizes, counts, at = (np.asarray(values, dtype=float) for values in (sizes, counts, at))
    if not np.all(np.diff(sizes, prepend=0) > 0):
        raise ValueError("sizes must be positive and increasing.")
    if not (np.all(np.diff(counts, prepend=0) >= 0) and counts[-1] >= 1):
        raise ValueError("counts must be cumulative: never falling, and ending at the sample size.")
    if not np.all((sizes[0] <= at) & (at <= sizes[-1])):
        raise ValueError(f"The table only covers sizes from {sizes[0]:g} to {sizes[-1]:g}.")
    if not 0 < confidence_level < 1:
        raise ValueError(f"confidence_level must lie between 0 and 1, not {confidence_level}.")
    total = counts[-1]
    half_width = np.sqrt(total * np.log(2 / (1 - confidence_level)) / 2)
    below = counts[np.searchsorted(sizes, at, side="right") - 1]
    above = counts[np.searchsorted(sizes, at, side="left")]
    return pd.DataFrame(
        {
            "lower": np.maximum(below - half_width, 0),
            "curve": PchipInterpolator(np.log(sizes), counts)(np.log(at)),
            "upper": np.minimum(above + half_width, total),
        },
        index=at,
    )
