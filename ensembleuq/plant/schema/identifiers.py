"""Tell identifiers from measurements and categories. A name only supports what the values show."""

import re
from math import sqrt

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy from scipy.stats import spearmanr

from ensembleuq.plant.values import MAX_LABELS, MIN_READINGS, fold_case, get_missing_mask

MIN_UNNAMED_GROUPS = 25  # With fewer, values that repeat are taken for settings.
MAX_CORRELATION = 0.5  # with the target, of an id that has only one other sign of being one
MIN_DISTINCT_SHARE = 0.95
MAX_CENTRAL_SHARE = 0.7  # of rows, in the middle half of the range: a measurement thins out
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|no|nr)\.?$)|[a-z](ID|Id|No|Nr)$|#$"
    r"|(?i:^(row|sample|specimen|board|panel|batch|lot|run|order|test|serial)[\W_]*(number|id)?$)"
)
_ROW_NUMBER_NAME = re.compile(r"(?i)(row|line|index|unnamed|column)\b.*")
_SAMPLE_LABEL = re.compile(r"(?!.*\d:\d\d)(?=.*\d)\S+( \S+)?")  # A time of day recurs.


def has_id_name(name: str) -> bool:
    return _ID_NAME.search(name) is not None


def is_identifier(name: str, values: NDArray, y: NDArray) -> bool:
    """Whether a column numbers or labels rows or groups, or is free text.

    In doubt it is not: an id that is kept as an input gets a note when it takes a new value.
    """
    is_filled = ~get_missing_mask(values)
    values, y = values[is_filled], y[is_filled]
    if values.dtype != object:
        return len(values) > 2 and not np.any(values % 1) and _is_numbering(name, values, y)
    codes = pd.factorize(fold_case(values))[0]
    if codes.max() + 1 > min(MAX_LABELS, len(codes) / 2):
        return True
    return has_id_name(name) and _is_allocated(codes)


def is_sample_key(name: str, values: NDArray) -> bool:
    """Whether an identifier names each sample, unlike a row number that restarts in each export."""
    filled = values[~get_missing_mask(values)]
    if len(pd.unique(filled)) < MIN_DISTINCT_SHARE * len(values):
        return False
    if values.dtype == object:
        return all(map(_SAMPLE_LABEL.fullmatch, filled))
    return filled.min() > len(values) / 10 + 2 and not _ROW_NUMBER_NAME.fullmatch(name)


def _is_numbering(name: str, values: NDArray, y: NDArray) -> bool:
    distinct, steps = np.unique(values), np.diff(values)
    if len(distinct) < MIN_READINGS:
        return False
    is_sorted = bool(np.all(steps >= 0) or np.all(steps <= 0))
    is_dense = np.ptp(distinct) < 2 * len(distinct)
    if len(distinct) >= MIN_DISTINCT_SHARE * len(values):
        if sum([is_dense, is_sorted, has_id_name(name)]) >= 2:
            return True
        # A table may be sorted by a measurement, and "Reynolds No" is one.
        if is_sorted or is_dense:
            return _correlate_ranks(values, y) < MAX_CORRELATION
        return has_id_name(name) and _correlate_ranks(values, y) < 3 / sqrt(len(values))
    is_central = abs(values - distinct[[0, -1]].mean()) <= np.ptp(distinct) / 4
    if is_dense and is_central.mean() > MAX_CENTRAL_SHARE:
        return False
    if has_id_name(name):
        return _is_allocated(pd.factorize(values)[0])
    is_counter = is_sorted and is_dense and len(distinct) >= MIN_UNNAMED_GROUPS
    return bool(is_counter and _correlate_ranks(values, y) < MAX_CORRELATION)


def _is_allocated(codes: NDArray) -> bool:
    """Whether values were handed out: each in one run of rows, or all about equally often."""
    counts = np.bincount(codes)
    is_in_runs = np.count_nonzero(np.diff(codes)) < 1.2 * len(counts)
    is_even = counts.mean() >= 2 and counts.var() < counts.mean() / 5  # chance gives the mean
    return bool(len(counts) >= MIN_READINGS and (is_in_runs or is_even))


def _correlate_ranks(values: NDArray, y: NDArray) -> float:
    rows = ~np.isnan(y)
    if min(len(np.unique(values[rows])), len(np.unique(y[rows]))) < 2:
        return 0.0
    return abs(float(spearmanr(values[rows], y[rows]).statistic))
