"""Read a date that is written in several columns."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ensembleuq.plant.schema.cells import convert_dates, parse_number
from ensembleuq.plant.values import get_missing_mask

# Each part's names, and the values that it can take.
_PARTS = {
    "year": (r"year|yr|yyyy|jahr|ann[ée]e|a[ñn]n?o|jaar", 1900, 2200),
    "month": (r"month|mon?|mm|monat|mois|m[eê]se?|maand", 1, 12),
    "day": (r"day( of month)?|dd|tag|jour|d[ií]a|giorno|dag", 1, 31),
    "week": (r"(calendar |iso )?week|wk|[ck]w|woche|semaine|semana", 1, 53),
    "hour": (r"hour|hr|hh|stunde|heure|h?ora|uur", 0, 24),
    "minute": (r"minute|min|minuto", 0, 59),
    "second": (r"second|sec|sekunde", 0, 59),
}
_SECONDS = {"hour": 3600, "minute": 60, "second": 1}


def detect_time_parts(columns: Mapping[str, NDArray]) -> dict[str, str]:
    """Find the columns whose names and values are those of a year and its subdivisions.

    Examples
    --------
    >>> detect_time_parts({"Jahr": np.array([2024.0]), "Monat": np.array(["Mai"], dtype=object)})
    {'year': 'Jahr', 'month': 'Monat'}
    """
    found: dict[str, str] = {}
    for part, (pattern, low, high) in _PARTS.items():
        for name in filter(re.compile(pattern, re.IGNORECASE).fullmatch, columns):
            values = _convert_part(part, columns[name][~get_missing_mask(columns[name])])
            if len(values) and np.isin(values, range(low, high + 1)).all():
                found.setdefault(part, name)
    parts: dict[str, str] = {}
    for part in ["year", "month", "day", *_SECONDS] if "month" in found else ["year", "week"]:
        if part not in found:
            break
        parts[part] = found[part]
    return parts if len(parts) > 1 else {}


def combine_time_parts(parts: Mapping[str, NDArray]) -> NDArray[np.float64]:
    """Return seconds since 1970, or NaN. A blank part is that of the row above."""
    table = pd.DataFrame(
        {part: _convert_part(part, values) for part, values in parts.items()}
    ).ffill()
    dates = table.reindex(columns=["year", "month", "day"], fill_value=1)
    days = pd.to_datetime(dates, errors="coerce")
    if "week" in table:  # ISO week 1 holds 4 January.
        days += pd.to_timedelta(7 * (table.week - 1) + 3 - (days.dt.day_of_week + 3) % 7, unit="D")
    seconds = (days - pd.Timestamp(0)).dt.total_seconds()
    return (seconds + sum(table.get(part, 0) * n for part, n in _SECONDS.items())).to_numpy(float)


def _convert_part(part: str, values: NDArray) -> NDArray[np.float64]:
    """Labels are numerals such as 03, or the names of months."""
    if values.dtype != object:
        return values
    numbers = np.array([parse_number(label) for label in values], dtype=float)
    if part == "month" and (is_name := np.isnan(numbers) & (values != "")).any():
        seconds = convert_dates(pd.Series("1 " + values[is_name] + " 2000"))[0]
        numbers[is_name] = pd.to_datetime(seconds, unit="s").month
    return numbers
