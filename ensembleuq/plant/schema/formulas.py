"""Find the columns from which the target is calculated, such as three cubes and their mean."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

MAX_TERMS = 200  # columns tried in a formula; those most correlated with the target
MAX_SPECIMENS = 50  # A larger family of columns is a spectrum.
_WORDS_FOR_MEAN = {"mean", "avg", "average", "median"}
_STATISTICS: list[Callable] = [
    np.nanmean,
    np.nanmedian,
    np.nanmin,
    np.nanmax,
    np.nansum,
    np.ptp,
    partial(np.nanstd, ddof=1),
]
type Statistics = list[tuple[NDArray, float]]  # each with its rounding error


def detect_target_parts(columns: Mapping[str, NDArray], y: NDArray, target: str) -> list[str]:
    """Return the numeric columns that give the target, and other statistics of those."""
    if len(columns) < 2:
        return []
    numbers = pd.DataFrame(np.column_stack(list(columns.values())), columns=list(columns))
    values = numbers.to_numpy()
    centred = np.nan_to_num(values - np.nanmean(values, axis=0))
    products = (
        (y - y.mean()) @ centred / np.linalg.norm(centred, axis=0) / (y.std() * len(y) ** 0.5)
    )
    correlations = pd.Series(np.nan_to_num(products), numbers.columns)
    is_near = ((numbers.mean() - y.mean()).abs() < 2 * numbers.std()) & (correlations > 0.3)

    candidates = correlations[numbers.notna().mean() > 0.9].abs().nlargest(MAX_TERMS).index
    parts = _detect_formula(numbers[candidates], y)
    target_words = _get_words(target)
    for stem, family in _find_families(is_near):
        # Two of three cubes give no exact mean. They still measure the same thing as it does.
        is_named = stem and stem <= target_words and target_words & _WORDS_FOR_MEAN
        if (is_named and is_near[family].all()) or _is_among(
            y, _compute_statistics(numbers[family])
        ):
            parts += family
    if not parts:
        return []
    statistics = _compute_statistics(numbers[list(dict.fromkeys(parts))])
    return [name for name in columns if name in parts or _is_among(columns[name], statistics)]


def get_rounding_error(values: NDArray) -> float:
    """Half a unit in the last decimal place that a column shows."""
    values = values[np.isfinite(values)][:200]
    is_shown = (np.all(abs(values - values.round(d)) <= 1e-12 * abs(values)) for d in range(12))
    return 0.5 * 10.0 ** -next((digits for digits, shown in enumerate(is_shown) if shown), 12)


def _find_families(is_near: pd.Series) -> Iterator[tuple[frozenset[str], list[str]]]:
    """Sets of columns that may be specimens: numbered alike, or of the same size as the target."""
    families = defaultdict(list)
    for name in is_near.index:
        if stem := _get_words(name) - {"no", "nr"}:
            families[stem].append(name)
    families[frozenset()] = list(is_near.index[is_near])
    return ((stem, names) for stem, names in families.items() if 1 < len(names) <= MAX_SPECIMENS)


def _get_words(name: str) -> frozenset[str]:
    """The words of a name, without the digits or single letters that number specimens."""
    return frozenset(re.findall(r"[^\W\d_]{2,}", name.casefold()))


def _compute_statistics(specimens: pd.DataFrame) -> Statistics:
    values = specimens.to_numpy()
    error = max(map(get_rounding_error, values.T))
    return [(statistic(values, axis=1), error) for statistic in _STATISTICS]


def _is_among(values: NDArray, statistics: Statistics) -> bool:
    error = get_rounding_error(values)
    return any(_are_equal(values, other, error + other_error) for other, other_error in statistics)


def _detect_formula(numbers: pd.DataFrame, y: NDArray) -> list[str]:
    """The columns of a mean, sum, difference, product or ratio that gives the target exactly."""
    is_complete = numbers.notna().all(axis=1).to_numpy()
    names, X, y = numbers.columns, numbers.to_numpy()[is_complete], y[is_complete]
    if not 2 <= len(names) <= len(y) - 10:
        return []
    errors = np.array([get_rounding_error(column) for column in (y, *X.T)])
    is_term = _detect_exact_terms(X, y, errors, has_constant=False)
    if is_term.sum() < 2 and y.min() > 0:
        is_positive = X.min(axis=0) > 0
        names, X = names[is_positive], X[:, is_positive]
        relative_errors = errors[np.r_[True, is_positive]] / np.median(np.c_[y, X], axis=0)
        is_term = _detect_exact_terms(np.log(X), np.log(y), relative_errors, has_constant=True)
    return list(names[is_term]) if is_term.sum() > 1 else []


def _detect_exact_terms(X: NDArray, y: NDArray, errors: NDArray, has_constant: bool) -> NDArray:
    """A process has no round coefficients. A formula has whole ones, or equal shares of one."""
    slopes = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[0]
    is_relevant = np.abs(slopes) * X.std(axis=0) > 0.02 * y.std()
    for weights in (slopes.round() * is_relevant, is_relevant / max(is_relevant.sum(), 1)):
        formula = X @ weights + has_constant * np.median(y - X @ weights)
        if _are_equal(y, formula, errors[0] + np.abs(weights) @ errors[1:]):
            return weights != 0
    return np.zeros(X.shape[1], bool)


def _are_equal(values: NDArray, others: NDArray, rounding: float) -> bool:
    """Whether four rows in five differ by rounding alone, which is small beside their spread."""
    tolerance = min(1.001 * rounding, 0.25 * np.nanstd(values))
    return bool(np.mean(np.abs(values - others) <= tolerance) >= 0.8)
