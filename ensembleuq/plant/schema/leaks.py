"""Find target leakage: columns that come with the result, and are absent when it is predicted."""

import re
import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy from scipy.stats import rankdata

from ensembleuq.censoring import DIRECTIONS
from ensembleuq.plant.association import MIN_T_VALUE, compute_partial_t_values
from ensembleuq.plant.schema.formulas import detect_target_parts, get_rounding_error
from ensembleuq.plant.schema.thresholds import MAX_CLASSES, is_set_by_limits
from ensembleuq.plant.values import MIN_READINGS, fold_case, get_missing_mask

# The columns that `predict` adds, with any target's name, and what a second run renames them to.
OUTPUT_NAME = re.compile(
    r"(?:(?:.+ )?(prediction|lower|upper|explanation)"
    r"|(note|verdict|probability|model_id|limiting property))"
    r"(?: \(.*\))*"
)
_MIN_OUTPUTS = [{"prediction", "lower", "upper"}, {"verdict", "probability"}]
_VERDICT_WORD = re.compile(
    r"(pass|fail|accept|reject)(ed)?|(n|not )?ok|good|bad|(in|out of|off)[ -]spec|scrap"
    r"|n?\.?i\.?o\.?"
)
MIN_BAD_ROWS = 10  # With fewer, a strong input sorts the grades perfectly by chance.
MIN_COPY_CORRELATION = 0.99999
MIN_MONOTONIC_STEPS = 40  # With fewer, a precise input orders the results perfectly by chance.
MAX_ROUNDING = 0.01  # in standard deviations; a set point agrees more loosely


def detect_leaks(columns: Mapping[str, NDArray], y: NDArray, target: str) -> dict[str, str]:
    """Give a diagnostic code to each column that comes from the target, or the target from it.

    Examples
    --------
    >>> a, b, c = np.random.default_rng(0).normal(40, 3, (3, 30))
    >>> detect_leaks({"A": a, "B": b, "C": c}, ((a + b) / 2).round(2), "strength")
    {'A': 'target_part', 'B': 'target_part'}
    """
    outputs = {name: m[1] or m[2] for name in columns if (m := OUTPUT_NAME.fullmatch(name))}
    has_output = any(names <= set(outputs.values()) for names in _MIN_OUTPUTS)
    leaks = dict.fromkeys(outputs if has_output else [], "earlier_output")
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # constant columns
        for name, values in columns.items():
            if name not in leaks and (code := _classify_column(values, y)):
                leaks[name] = code
        numbers = {n: v for n, v in columns.items() if v.dtype != object and n not in leaks}
        leaks |= dict.fromkeys(detect_target_parts(numbers, y, target), "target_part")
        for name in [name for name in columns if name not in leaks and name not in numbers]:
            others = {n: v for n, v in columns.items() if n != name and n not in leaks}
            if _is_worded_verdict(columns[name], others, y):
                leaks[name] = "target_verdict"
    return leaks


def parse_qualifiers(labels: NDArray) -> NDArray[np.int_]:
    """Return -1 for ``<``, 1 for ``>`` and 0 for any other label."""
    return np.array([DIRECTIONS.get(label[:1], 0) for label in labels], dtype=int)


def is_qualifier(values: NDArray) -> bool:
    """Whether a column holds only the signs that a laboratory system writes beside a result."""
    if values.dtype != object:
        return False
    signs = {label.removesuffix("=") for label in pd.unique(values)} - {"", "-"}
    return bool(signs) and signs <= DIRECTIONS.keys()


def is_censored_by(signs: NDArray, y: NDArray, is_adjacent: bool) -> bool:
    """Whether the rows with a sign lie at a few bounds, towards that end of the results."""
    directions, y = parse_qualifiers(signs[~np.isnan(y)]), y[~np.isnan(y)]
    if not (is_marked := directions != 0).any():
        return False
    extremity = np.mean((directions * (rankdata(y) / (len(y) + 1) - 0.5))[is_marked])
    has_few_bounds = len(np.unique(y[is_marked])) <= max(1, is_marked.sum() / 3)
    return bool(extremity > 0 and sum([has_few_bounds, is_adjacent, extremity > 0.25]) >= 2)


def _classify_column(values: NDArray, y: NDArray) -> str | None:
    is_filled = ~get_missing_mask(values)
    if is_filled.sum() < 2:
        return None
    filled, results = values[is_filled], y[is_filled]
    is_number = values.dtype != object
    if is_number and _is_copy(filled, results):
        return "target_copy"
    if is_number and is_filled.mean() < 0.5 and _is_retest(filled, results, y.std()):
        return "target_retest"
    codes, distinct = pd.factorize(filled if is_number else fold_case(filled))
    has_few_results = len(np.unique(y)) < MIN_READINGS
    is_made_from = _is_relabelling if has_few_results else is_set_by_limits
    if len(distinct) <= MAX_CLASSES and is_made_from(codes, results):
        return "target_verdict"
    is_reading = is_number and len(distinct) >= MIN_READINGS
    if is_reading and has_few_results and is_set_by_limits(results, filled, MIN_BAD_ROWS):
        return "grade_source"
    if min(is_filled.sum(), (~is_filled).sum()) >= 5 and is_made_from(is_filled, y):
        return "target_follow_up"
    return None


def _is_copy(values: NDArray, y: NDArray) -> bool:
    """Whether a column is the target in any unit, in most rows, or a monotonic function of it."""
    if len(y) >= 5 and abs(np.corrcoef(values, y)[0, 1]) > MIN_COPY_CORRELATION:
        return True
    is_sweep = np.all(np.diff(y) >= 0) or np.all(np.diff(y) <= 0)  # such as a growth curve
    first = np.unique(y, return_index=True)[1]  # Ties, such as many zeros, agree by chance.
    if len(first) < 2 * MIN_READINGS:
        return False
    values, y = values[first], y[first]
    steps = np.diff(values)
    if steps.any() and (np.all(steps >= 0) or np.all(steps <= 0)):
        # Rounding errors fill their whole range, unlike the departures from a set point.
        errors = abs(values - y) / get_rounding_error(values)
        is_rounded = errors.max() <= 1 + 1e-9 and errors.mean() > 0.35
        if is_rounded or (np.count_nonzero(steps) >= MIN_MONOTONIC_STEPS and not is_sweep):
            return True
    half = len(y) // 2
    slope = np.median((values[-half:] - values[:half]) / (y[-half:] - y[:half]))
    return any(_is_mostly_linear(values, y, factor) for factor in (1, slope))


def _is_mostly_linear(values: NDArray, y: NDArray, slope: float) -> bool:
    """Whether half the rows lie on a line to within rounding, which is fine beside their spread."""
    residuals, spread = values - slope * y, abs(slope) * y.std()
    deviation = np.median(abs(residuals - np.median(residuals)))
    if not deviation < MAX_ROUNDING * spread:
        return False
    rounding = get_rounding_error(values)
    if deviation <= 1e-9 * spread:  # A coarser rounding hides the departures from a set point.
        return bool(rounding < 5 * MAX_ROUNDING * spread)
    return bool(deviation <= rounding < MAX_ROUNDING * spread)


def _is_retest(values: NDArray, y: NDArray, spread: float) -> bool:
    is_correlated = len(y) >= 5 and np.corrcoef(values, y)[0, 1] > 0.5
    return bool(is_correlated and np.median(abs(values - y)) < spread / 2)


def _is_relabelling(codes: NDArray, grades: NDArray) -> bool:
    """Whether the grade gives the label, or the label the grade, in nearly every unusual row."""
    grade_codes = pd.factorize(grades)[0]
    table = np.zeros((int(codes.max()) + 1, grade_codes.max() + 1))
    np.add.at(table, (codes.astype(int), grade_codes), 1)
    for counts in (table, table.T):
        unusual_count = len(codes) - counts.sum(axis=0).max()
        if unusual_count >= 5 and len(codes) - counts.max(axis=1).sum() <= unusual_count / 5:
            return True
    return False


def _is_worded_verdict(labels: NDArray, others: Mapping[str, NDArray], y: NDArray) -> bool:
    """Whether words such as OK go with the result, as they do under limits that vary by product."""
    labels = fold_case(labels)
    words = list(filter(_VERDICT_WORD.fullmatch, pd.unique(labels)))
    if not words:
        return False
    masks = np.column_stack([labels == word for word in words])
    is_separated = [
        y[m].max() <= y[~m].min() or y[m].min() >= y[~m].max() for m in masks.T if not m.all()
    ]
    if any(is_separated) and len(np.unique(y)) >= MIN_READINGS:
        return True
    return bool(compute_partial_t_values(masks, others, y).max() > MIN_T_VALUE)
