"""Operations on one column of `Observations`: floats with NaN, or labels with "" if missing."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

MAX_FILLED_SHARE_OF_EMPTY = 0.02
MAX_LABELS = 30  # With more, text is an identifier or a remark.
MIN_READINGS = 10  # Fewer distinct values are settings or labels, not measurements.


def fold_case(labels: NDArray) -> NDArray[np.object_]:
    return np.array([label.casefold() for label in labels], dtype=object)


def get_missing_mask(values: NDArray) -> NDArray[np.bool_]:
    """Mark the missing values of converted numbers or labels."""
    return values == "" if values.dtype == object else np.isnan(values)


def get_spellings(labels: NDArray) -> dict[str, int]:
    """Count the labels regardless of case, each under its commonest spelling; commonest first.

    Examples
    --------
    >>> get_spellings(np.array(["uf", "UF", "", "MUF", "UF"], dtype=object))
    {'UF': 3, 'MUF': 1}
    """
    variants: dict[str, dict[str, int]] = {}
    for label, count in sorted(pd.Series(labels[labels != ""]).value_counts().items()):
        variants.setdefault(label.casefold(), {})[label] = int(count)
    totals = {max(v, key=v.__getitem__): sum(v.values()) for _, v in sorted(variants.items())}
    return dict(sorted(totals.items(), key=lambda item: -item[1]))


def get_label_indices(labels: NDArray, known: Iterable[str]) -> NDArray[np.intp]:
    """Each label's index in `known`, regardless of case: -1 if missing, and its length if new."""
    indices = {label.casefold(): index for index, label in enumerate(known)}
    new_index = len(indices)
    codes, distinct = pd.factorize(labels)
    found = [indices.get(label.casefold(), new_index) if label else -1 for label in distinct]
    return np.array(found, dtype=np.intp)[codes]


def compute_plausible_range(values: ArrayLike) -> tuple[float, float]:
    """Bounds beyond which a value is more likely mistyped than read.

    They lie five times the span of the middle 90% of the distinct values beyond that span. Under
    20 distinct values may be settings in a geometric series, so they get ten times the margin.

    Examples
    --------
    >>> compute_plausible_range([*range(20), -9999])
    (-90.0, 108.0)
    """
    values = np.asarray(values, dtype=float)
    distinct = np.unique(values[np.isfinite(values)])
    if len(distinct) < 5:
        return -1e100, 1e100
    outer_count = max(1, len(distinct) // 20)
    low, high = float(distinct[outer_count]), float(distinct[-1 - outer_count])
    margin = (5 if len(distinct) >= 20 else 50) * (high - low)
    return low - margin, high + margin


def number_groups(labels: NDArray) -> NDArray[np.intp]:
    """Number the groups from 0. A row without a label is a group of its own."""
    return pd.factorize(np.where(labels == "", np.arange(len(labels)), labels))[0]


def get_changed_mask(values: NDArray, constant: float | str) -> NDArray[np.bool_]:
    """Mark the values that differ from a watched column's `constant`; "" stands for a blank."""
    if constant == "":
        return ~get_missing_mask(values) & (values != 0)
    if isinstance(constant, str):
        return get_label_indices(values, [constant]) > 0
    return abs(values - constant) > 1e-6 * abs(constant)
