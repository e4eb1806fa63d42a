"""Convert a column to date-times."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ensembleuq.tables.converters.base import ConversionOptions, ConvertedColumn
from ensembleuq.tables.date_text import expand_date, is_date, parse_month
from ensembleuq.tables.dates import is_serial_date, is_unix_time, parse_dates
from ensembleuq.tables.missing import is_missing_marker
from ensembleuq.tables.text_column import SAMPLE_SIZE, TextColumn

_DATE_NAME = re.compile(r"(?i)(.*[ _])?(date|datum|fecha|time ?stamp|date[ /_]?time)([ _].*)?")
_UNIX_NAME = re.compile(r"(?i)time|epoch|^ts$")
_MONTH_NAME = re.compile(r"(?i)month|monat|mois|period")
_NAMED_MONTH = re.compile(r"[^\W\d_]+\.?[-/ ](\d+)")


def find_rejection(name: str, column: TextColumn) -> str | None:
    """Say why `column` does not hold dates."""
    is_date_name = has_date_name(name)
    is_numeric = not column.is_free_text() and column.numbers.is_number.any()
    if is_numeric and is_numeric_date(name, column.numbers.values):
        return None
    is_numeric = is_numeric and column.numbers.share > 0.5
    if is_numeric and not is_date_name:
        return "it holds numbers"
    sample = [text for text in column.sample_texts() if not is_missing_marker(text)]
    if not sample:
        return "it holds no values"
    if all(map(parse_month, sample)):
        return _find_month_rejection(sample, is_date_name or bool(_MONTH_NAME.search(name)))
    if is_date_name and all(is_date(expand_date(text)) for text in sample):
        return None
    if is_numeric or sum(map(is_date, sample)) <= len(sample) / 2:
        return "most of its cells are not dates"
    return None


def convert_cells(name: str, column: TextColumn, options: ConversionOptions) -> ConvertedColumn:
    """Return ``datetime64[us]`` values, in UTC where a cell has an offset."""
    dates = parse_dates(column, options.date_order, options.usual_date_order)
    words = column.count_words(np.isnat(dates.values))
    values = pd.Series(dates.values, copy=False)
    return ConvertedColumn(values, "datetime", [], words, dates.date_order, dates.is_utc)


def is_numeric_date(name: str, numbers: NDArray[np.float64]) -> bool:
    """Whether `numbers` are Unix times or a spreadsheet's day counts, by `name` or by pattern."""
    is_date_name = has_date_name(name)
    if is_date_name or _UNIX_NAME.search(name):
        is_missing = np.isnan(numbers)
        is_serial = is_serial_date(numbers) & is_date_name
        if (is_missing | is_serial | is_unix_time(numbers)).all():
            return not is_missing.all()
    # Under any name: like 45663.583333, in order, with long fractions that are whole minutes.
    days = numbers[:SAMPLE_SIZE][~np.isnan(numbers[:SAMPLE_SIZE])]
    if not is_serial_date(days).all():
        return False
    is_sorted = (np.diff(days) >= 0).all() or (np.diff(days) <= 0).all()
    long_count = len(np.unique(days[np.abs(days - days.round(4)) > 1e-6]))
    minutes = days * 1440
    return bool(is_sorted and long_count > 2 and (np.abs(minutes - minutes.round()) <= 0.01).all())


def has_date_name(name: str) -> bool:
    """Whether `name` is one, such as ``Date``, under which ``20240131`` is a date."""
    return bool(_DATE_NAME.fullmatch(name))


def _find_month_rejection(sample: list[str], has_month_name: bool) -> str | None:
    """``Set 12`` may be a label, and ``Jan-23`` a day without its year."""
    matches = [*filter(None, map(_NAMED_MONTH.fullmatch, sample))]
    if len(matches) < len(sample):
        return None
    dates = [*filter(None, map(parse_month, sample))]
    months, numbers = np.array([d.month for d in dates]), np.array([int(m[1]) for m in matches])
    if len(set(months)) == 1 and not has_month_name:
        return f"{sample[0]!r} could be a label"
    steps_as_months = np.abs(np.diff(12 * numbers + months)).sum()
    steps_as_days = np.abs(np.diff(31 * months + numbers)).sum()
    if numbers.max() <= 31 and steps_as_days < steps_as_months:
        return f"days such as {sample[0]!r} have no year"
    return None
