"""Compare a value of ours with what a paper prints: numbers, text, or a count over runs."""

from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import binomtest

# The conventional level. It takes 6 of 6, 9 of 10, 15 of 20, 36 of 56 or 61 of 100.
SIGN_TEST_LEVEL = 0.05


class Comparison(NamedTuple):
    """Whether two values agree (None if inconclusive), and our value and the tolerance as text."""

    agreed: bool | None
    shown: str
    tolerance: str = ""


def judge_count(outcomes: ArrayLike) -> bool | None:
    """Apply the book's one rule for a count over seeds or splits: a two-sided sign test at 5%.

    Splits of one table share rows, so the verdict describes that table and no other.

    Parameters
    ----------
    outcomes : array of bool
        Whether a statement held, in each run.

    Returns
    -------
    bool or None
        True if it held in significantly more than half of the runs, False if in significantly
        fewer, and None if the count is inconclusive.

    Examples
    --------
    >>> [judge_count([True] * count + [False] * (20 - count)) for count in (5, 6, 14, 15)]
    [False, None, None, True]
    """
    true_count, run_count = int(np.count_nonzero(outcomes)), int(np.size(outcomes))
    if run_count == 0 or binomtest(true_count, run_count).pvalue > SIGN_TEST_LEVEL:
        return None
    return true_count > run_count / 2


def format_count(outcomes: ArrayLike) -> str:
    """Format a count for a table or a sentence, marked if `judge_count` finds it inconclusive.

    Parameters
    ----------
    outcomes : array of bool
        Whether a statement held, in each run.

    Examples
    --------
    >>> format_count([True] * 9 + [False] * 11), format_count([True] * 20)
    ('9 of 20 (inconclusive)', '20 of 20')
    """
    suffix = " (inconclusive)" if judge_count(outcomes) is None else ""
    return f"{np.count_nonzero(outcomes)} of {np.size(outcomes)}{suffix}"


def is_statement(value: Any) -> bool:
    """Return whether `value` is a boolean, or an array of booleans."""
    return np.asarray(value).dtype == bool


def compare_values(
    printed: Any, ours: Any, tolerance: Any, decimals: int | None, runs: str
) -> Comparison:
    """Compare `ours` with `printed`. `Claims` describes the parameters."""
    if isinstance(ours, str):
        return Comparison(ours == printed, ours)
    if not is_statement(ours):
        return _compare_numbers(format_printed(printed), ours, tolerance, decimals)
    if np.ndim(ours) == 0:
        return Comparison(bool(ours), "holds" if ours else "does not hold")
    shown = f"holds in {np.count_nonzero(ours)} of {np.size(ours)} {runs}"
    return Comparison(judge_count(ours), shown)


def format_printed(value: Any) -> str:
    """Format a paper's value, keeping its digits if it is text."""
    if isinstance(value, str):
        return value
    if is_statement(value):
        return "claimed"
    if np.ndim(value):
        return ", ".join(format_printed(item) for item in value)
    return np.format_float_positional(value, precision=12, fractional=False, trim="-")


def _compare_numbers(printed: str, ours: Any, tolerance: Any, decimals: int | None) -> Comparison:
    ours = np.ravel(ours).astype(float)
    numbers = [Decimal(text) for text in printed.lstrip("<>").split(",")]
    theirs = np.array(numbers, dtype=float)
    digit_counts = np.array([-int(number.as_tuple().exponent) for number in numbers])
    shown = ", ".join(
        f"{round(value, digit_count):z.{max(digit_count, 0)}f}"
        for value, digit_count in zip(
            ours, np.resize(digit_counts if decimals is None else decimals, len(ours)), strict=True
        )
    )
    if printed[0] in "<>":
        within = ours < theirs if printed[0] == "<" else ours > theirs
        return Comparison(bool(within.size and within.all()), shown)
    if tolerance is None:
        limit, allowed = 0.5 * 10.0**-digit_counts, "rounding"
    elif isinstance(tolerance, str) and tolerance.endswith("%"):
        limit, allowed = np.abs(theirs) * float(tolerance[:-1]) / 100, tolerance
    else:
        limit, allowed = np.asarray(tolerance, dtype=float), f"±{format_printed(tolerance)}"
    # The relative slack keeps a difference of exactly the tolerance inside it in binary.
    agreed = ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=1e-12, atol=limit)
    return Comparison(bool(agreed), shown, allowed)
