"""Results beyond an instrument's range, such as ``<0.1``: known only to lie past a bound.

A censored value is a float that describes itself: it lies exactly `OFFSET_ULPS` floats past a
decimal of at most `BOUND_DIGITS` significant digits. So it survives whatever moves values without
computing on them, and it falls on the right side of a limit at its bound. About one random float
in 80 million has that form by chance, and is then taken for a bound at its own value.
"""

import decimal
import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

DIRECTIONS = {"<": -1, "≤": -1, ">": 1, "≥": 1}
BELOW_DETECTION = re.compile(
    r"[<≤]=? ?(l?lo[dq]|[mi]?[dqr]l|nwg|bg)|b(dl|lq|ql|lo[dq])|not detected"
    r"|(<|below) ?(lo[dq]|(limit of )?detection( limit)?)",
    re.IGNORECASE,
)
MIN_MEASURED = 5

# Under 3e-10 of the bound: far above the rounding error of arithmetic, as in 1000.1 - 1000, and far
# below the spacing of the decimals.
OFFSET_ULPS = 1_234_577
BOUND_DIGITS = 8  # each further digit makes a chance match ten times as likely
ZERO_BOUND = 1e-30  # replaces a bound of zero, whose neighbours some processors flush to zero


def encode_censored_value(bound: ArrayLike, direction: ArrayLike) -> Any:
    """Return the float that stands for a result below (-1) or above (1) its `bound`.

    A bound of more than `BOUND_DIGITS` digits is rounded in that `direction`. Where `direction`
    is 0, `bound` is returned unchanged.

    >>> bool(100 < encode_censored_value(100.0, 1) < 100.0000001)
    True
    """
    bounds, directions = np.broadcast_arrays(np.asarray(bound, float), direction)
    values = bounds.copy()
    for sign, rounding in ((-1, decimal.ROUND_FLOOR), (1, decimal.ROUND_CEILING)):
        selected = (directions == sign) & np.isfinite(bounds)
        distinct, codes = np.unique(bounds[selected], return_inverse=True)
        context = decimal.Context(BOUND_DIGITS, rounding)
        rounded = [
            float(context.create_decimal(f"{x:.15g}")) or sign * ZERO_BOUND for x in distinct
        ]
        values[selected] = _shift_floats(np.array(rounded), sign)[codes]
    return values[()]


def decode_censored_values(values: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.int_]]:
    """Return each value's bound and direction; a measured value has itself and 0.

    >>> decode_censored_values([0.3, encode_censored_value(0.1, -1)])
    (array([0.3, 0.1]), array([ 0, -1]))
    """
    values = np.asarray(values, float)
    bounds, directions = values.copy(), np.zeros(values.shape, int)
    for sign in (-1, 1):
        candidates = _shift_floats(values, -sign)
        is_bound = _is_short_decimal(candidates)
        bounds[is_bound], directions[is_bound] = candidates[is_bound], sign
    bounds[(directions != 0) & (np.abs(bounds) == ZERO_BOUND)] = 0
    return bounds, directions


def _shift_floats(values: NDArray[np.float64], direction: int) -> NDArray[np.float64]:
    """Move by `OFFSET_ULPS` floats: those of one sign are ordered like their bit patterns."""
    steps = np.where(values < 0, -direction, direction) * OFFSET_ULPS
    return np.asarray(values.view(np.int64) + steps).view(np.float64)


def _is_short_decimal(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    with np.errstate(all="ignore"):  # zero, NaN and infinity fail the comparison
        exponents = np.floor(np.log10(np.abs(values)))
        mantissas = values * 10.0 ** (BOUND_DIGITS - 1 - exponents)
        is_short = np.asarray(np.abs(mantissas - np.round(mantissas)) < 1e-6)
    distinct, codes = np.unique(values[is_short], return_inverse=True)
    is_exact = np.array([float(f"{x:.{BOUND_DIGITS}g}") == x for x in distinct], bool)
    is_short[is_short.copy()] = is_exact[codes]
    return is_short


def estimate_detection_limit(values: NDArray[np.float64]) -> float:
    """Return the bound for ``<LOD``: the least measured value, or NaN if there is none.

    One or two distinct values at or below zero are taken for blanks or codes, such as -9999.

    >>> estimate_detection_limit(np.array([0.4, -9999, 0.25, np.nan]))
    0.25
    """
    measured = values[np.isfinite(values)]
    if len(np.unique(measured[measured <= 0])) <= 2:
        measured = measured[measured > 0]
    return float(measured.min()) if len(measured) else np.nan


def split_censored(y: Any) -> tuple[Any, np.ndarray]:
    """Return the results as numbers, and -1, 0 or 1 for below the range, measured, or above it.

    A censored result is a float from `encode_censored_value`, or text such as ``">100"``, which is
    replaced by that float. ``"<LOD"`` lies below the least number in `y`. Anything else is
    returned as it came.

    >>> split_censored(["<0.1", "0.5", 2, ">= 9", "<LOD"])[1]
    array([-1,  0,  0,  1, -1])
    """
    cells = np.asarray(y)
    if cells.ndim != 1 and cells.shape[1:] != (1,):
        return y, np.zeros(cells.shape[:1], int)
    cells = cells.ravel()
    if cells.dtype.kind not in "OU":
        numbers = cells if cells.dtype.kind == "f" else np.zeros(len(cells))
        return y, decode_censored_values(numbers)[1]
    texts = pd.Series(cells, dtype=object).astype(str).str.strip()
    parts = texts.str.extract(r"^(?:([<≤>≥])=?)?(.*)$")
    numbers = np.array([*map(_parse_float, parts[1])], float)
    directions = parts[0].map(DIRECTIONS).where(np.isfinite(numbers)).fillna(0).to_numpy(int, True)
    if not np.isnan(limit := estimate_detection_limit(numbers)):
        is_undetected = texts.str.fullmatch(BELOW_DETECTION).to_numpy(bool)
        numbers[is_undetected], directions[is_undetected] = limit, -1
    numbers = encode_censored_value(numbers, directions)
    values = np.where(directions != 0, numbers, cells.astype(object)) if directions.any() else y
    return values, decode_censored_values(numbers)[1]


def _parse_float(text: Any) -> float:
    try:
        return float(text)  # exact, unlike pandas.to_numeric
    except ValueError:
        return np.nan


def check_sides(sides: Any, n_rows: int, to_fit: bool = True) -> np.ndarray:
    """Refuse a `censored` argument that is malformed, or that leaves too little to fit."""
    sides = np.asarray(sides)
    if sides.shape != (n_rows,) or sides.dtype == bool or not np.isin(sides, [-1, 0, 1]).all():
        raise ValueError(f"censored needs -1, 0 or 1 for each of the {n_rows} rows.")
    if (
        to_fit
        and sides.any()
        and (n_measured := np.sum(sides == 0)) < max(MIN_MEASURED, n_rows / 10)
    ):
        raise ValueError(
            f"Only {n_measured} of {n_rows} results lie within the instrument's range; "
            f"a fit needs {MIN_MEASURED}, and at least a tenth."
        )
    return sides.astype(int)
