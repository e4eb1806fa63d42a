"""Find sentinels: numbers such as -9999 that a logger writes in place of a failed reading."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from ensembleuq.plant.schema.cells import parse_number
from ensembleuq.plant.values import MIN_READINGS, get_label_indices

# Rows of nines, a display's test pattern, and the ends of a 16-bit register.
_NINES = [10**n - last for n in range(3, 10) for last in (1, 0.75, 0.1, 0.01)]
CONVENTIONAL_CODES = np.sort(
    [-99, -99.9, -99.99, *_NINES, *np.negative(_NINES), 888.8, 8888, -32768, -32767, 32767, 65535]
)
MIN_OVERFLOW = 1e30
MAX_NEGATIVE_CODES = 3


def detect_sentinels(
    columns: Mapping[str, NDArray], conventional_only: Collection[str] = ()
) -> dict[str, list[float]]:
    """Find each numeric column's conventional codes, and the values impossible by their sign.

    A value that is merely far out is a reading. A logger uses one code for all its channels, so
    a code that the sign shows in two columns counts as conventional in the others.

    Examples
    --------
    >>> detect_sentinels({"a": np.array([200, 700, 999]), "b": np.array([2, 7, 999])})
    {'b': [999.0]}
    >>> detect_sentinels({"a": np.array([*range(30, 50), -1, -1, 700, 700])})
    {'a': [-1.0]}
    """
    impossible = {
        name: [] if name in conventional_only else _find_impossible_values(values)
        for name, values in columns.items()
    }
    codes, counts = np.unique_counts([code for found in impossible.values() for code in found])
    shared_codes = codes[counts > 1]
    sentinels = {}
    for name, values in columns.items():
        is_candidate = _is_conventional(values)
        if len(shared_codes) and name not in conventional_only:
            is_candidate |= np.isin(values, shared_codes)
        found = impossible[name]
        if is_candidate.any():
            readings = values[~is_candidate & ~np.isin(values, found) & ~np.isnan(values)]
            candidates = values[is_candidate]
            if len(readings):
                found = [*found, *candidates[_is_apart(candidates, readings.min(), readings.max())]]
        if found:
            sentinels[name] = np.unique(found).astype(float).tolist()
    return sentinels


def get_sentinel_mask(
    values: NDArray, codes: list, span: tuple[float, float] | None = None
) -> NDArray[np.bool_]:
    """Mark the `codes`, and any conventional code that lies apart from the readings' `span`."""
    mask = np.zeros(len(values), bool)
    if values.dtype == object:
        if codes:
            texts = {f"{c:.15g}" if isinstance(c, float) else str(c).casefold() for c in codes}
            mask = np.isin(get_label_indices(values, texts), range(len(texts)))
        return mask
    for code in codes:
        mask |= values == parse_number(code)
    if span is not None and (is_apart := _is_apart(values, *span)).any():
        mask |= is_apart & _is_conventional(values)
    return mask


def assign_declared_codes(missing: Iterable[float | str], names: Collection[str]) -> dict:
    """Give each column the codes of the `missing` setting that apply to it.

    Examples
    --------
    >>> assign_declared_codes([-1, "IB=0"], ["wax", "IB"])
    {'wax': [-1], 'IB': [-1, '0']}
    """
    codes: dict[str, list] = {name: [] for name in names}
    for code in missing:
        name, _, value = (part.strip() for part in str(code).rpartition("="))
        if name and name not in names:
            raise ValueError(f"The missing value {code!r} names {name!r}, which is not a column.")
        for column_name in [name] if name else names:
            codes[column_name].append(value if name else code)
    return codes


def _is_conventional(values: NDArray) -> NDArray[np.bool_]:
    nearest = CONVENTIONAL_CODES.take(CONVENTIONAL_CODES.searchsorted(values), mode="clip")
    return (nearest == values) | (abs(values) >= MIN_OVERFLOW)


def _is_apart(values: NDArray, low: float, high: float) -> NDArray[np.bool_]:
    """Negative among positive readings, or beyond them by their span and half their size."""
    margin = max(high - low, abs(low) / 2, abs(high) / 2)
    lowest = max(low - margin, 0) if low >= 0 else low - margin
    return (values < lowest) | (values > high + margin)


def _find_impossible_values(values: NDArray) -> list[float]:
    """Repeated negative whole numbers, well apart from readings that are never negative."""
    if not (values < 0).any():
        return []
    distinct, counts = np.unique_counts(values[~np.isnan(values) & ~_is_conventional(values)])
    negative, positive = distinct[distinct < 0], distinct[distinct >= 0]
    if not 0 < len(negative) <= MAX_NEGATIVE_CODES or len(positive) < 2:
        return []
    if len(positive) >= MIN_READINGS:
        min_gap = 2 * (positive[MIN_READINGS - 1] - positive[0])
    else:  # Settings, such as test temperatures, may lie far apart.
        min_gap = 10 * max(np.ptp(positive), positive[-1] / 2)
    is_code = (counts[: len(negative)] > 1) & (negative % 1 == 0)
    return negative.tolist() if is_code.all() and positive[0] - negative[-1] > min_gap else []
