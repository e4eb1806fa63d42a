"""Test whether labels were made from a number by limits, as a verdict is from a result."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
lazy from scipy.stats import iqr
lazy from sklearn.tree import DecisionTreeClassifier

MAX_CLASSES = 8
MAX_CHANGE_RATIO = 0.6  # of the label changes that chance gives, along the sorted values
MAX_EXCEPTION_SHARE = 0.25  # of the rows outside the commonest class, such as overruled verdicts
NEAR_ROWS = 6  # on each side of a limit, which a limit must sort
MAX_SPACING_RATIO = 1.5  # of the values at a limit, to those within a class


def is_set_by_limits(codes: NDArray, values: NDArray, min_minority_count: int = 3) -> bool:
    """Whether the class `codes` change at limits on the `values`, with a few exceptions.

    Two products also have ranges of their own, but where those meet they either mix or thin out.
    A limit sorts even the nearest rows, and leaves their density as it is.

    Examples
    --------
    >>> y = np.random.default_rng(0).normal(size=100)
    >>> product = np.arange(100) % 2
    >>> is_set_by_limits(y > -1, y), is_set_by_limits(product, y + 4 * product)
    (True, False)
    """
    classes, codes, counts = np.unique(codes, return_inverse=True, return_counts=True)
    minority_count = len(codes) - counts.max()
    if len(classes) > MAX_CLASSES or minority_count < min_minority_count:
        return False
    order = np.lexsort([codes, values])
    codes, values = codes[order], values[order]
    has_changed = np.diff(codes) != 0
    if has_changed.sum() > MAX_CHANGE_RATIO * (len(codes) - counts @ counts / len(codes)):
        return False
    # A result that was rounded to the limit may have had either verdict.
    mixed_values = np.unique(values[1:][has_changed & (np.diff(values) == 0)])
    is_decisive = ~np.isin(values, mixed_values) | (len(mixed_values) > len(classes))
    codes, ranks = codes[is_decisive], np.unique(values, return_inverse=True)[1][is_decisive, None]
    if len(codes) < len(values) / 2:
        return False
    tree = DecisionTreeClassifier(
        max_leaf_nodes=len(classes) + 1, min_samples_leaf=2, random_state=0
    )
    predicted = tree.fit(ranks, codes).predict(ranks)
    is_exception, limits = predicted != codes, np.flatnonzero(np.diff(predicted)) + 1
    if not len(limits) or is_exception.sum() > MAX_EXCEPTION_SHARE * minority_count:
        return False
    distances = abs(np.flatnonzero(is_exception)[:, None] + 0.5 - limits).min(axis=1)
    # Classes that overlap mix near the limit only. Overruled verdicts lie anywhere.
    distant_count = int(np.sum(distances > len(codes) / (2 * len(limits) + 2)))
    if np.sum(distances < NEAR_ROWS) > min(distant_count // 2, 2):
        return False
    parts = np.split(values, np.flatnonzero(is_decisive)[limits])
    return bool(np.mean([_compare_spacing(*pair) for pair in pairwise(parts)]) < MAX_SPACING_RATIO)


def _compare_spacing(lower: NDArray, upper: NDArray) -> float:
    """The mean step between the sorted values at a limit, over that within a side; the lesser."""
    ratios = [np.inf]
    for side, neighbour in ((lower[::-1], upper[0]), (upper, lower[-1])):
        count = min(len(side), max(3, len(side) // 6))
        if within := 2 * iqr(side) / (len(side) - 1):
            ratios.append(abs(side[count - 1] - neighbour) / count / within)
    return min(ratios)
