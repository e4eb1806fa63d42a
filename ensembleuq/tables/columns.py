"""Choose the converter for a column of a file or of a DataFrame, and apply it."""

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pandas.api.types import is_any_real_numeric_dtype, is_integer_dtype

from ensembleuq.tables.converters import category, datetime, number
from ensembleuq.tables.converters.base import ConversionOptions, ConvertedColumn, Kind
from ensembleuq.tables.numbers import MAX_EXACT_DIGITS
from ensembleuq.tables.text import format_cell
from ensembleuq.tables.text_column import SAMPLE_SIZE, TextColumn

MAX_STRING_ROWS = 1_000_000  # a longer column of labels stays a Categorical, at a byte or two a row

_CONVERTERS = {"datetime": datetime, "number": number, "category": category}


def convert_text_column(
    name: str, column: TextColumn, kind: Kind | None, options: ConversionOptions
) -> ConvertedColumn:
    """Convert `column` to `kind`, or else to the first kind that does not reject it."""
    rejections: dict[Kind, str] = {}
    candidates: tuple[Kind, ...] = ("datetime", "number")
    for candidate in candidates if kind is None else ():
        if (reason := _CONVERTERS[candidate].find_rejection(name, column)) is None:
            kind = candidate
            break
        rejections[candidate] = reason
    if kind is None or (kind == "number" and name in options.labels):
        kind = "category"
    converted = _CONVERTERS[kind].convert_cells(name, column, options)
    converted.rejections = rejections
    return converted


def convert_column(
    cells: pd.Series,
    kind: Kind | None = None,
    *,
    decimal: str | None = None,
    date_order: str | None = None,
    usual_decimal: str | None = None,
    usual_date_order: str | None = None,
    is_target: bool = False,
) -> ConvertedColumn:
    """Convert a DataFrame's column by the rules of `read_table`, which has the same options.

    `kind` is inferred if None. A timedelta becomes minutes. ``1,234`` is read by `usual_decimal`,
    or with a decimal point, unless other cells show the mark.

    Raises
    ------
    ValueError
        If the cells can be read two ways or mix units. The message does not name the column.

    Examples
    --------
    >>> convert_column(pd.Series(["0,45", "Bad Input"])).missing_words
    {'Bad Input': 1}
    """
    options = ConversionOptions(
        decimal,
        date_order,
        usual_decimal,
        usual_date_order,
        file_decimals=frozenset(usual_decimal or "."),
        targets=frozenset([str(cells.name)] if is_target else []),
    )
    return convert_series(cells, kind, options)


def convert_series(
    cells: pd.Series, kind: Kind | None, options: ConversionOptions
) -> ConvertedColumn:
    """Convert typed values directly, and any others by the text of each distinct value."""
    name = str(cells.name)
    if cells.dtype.kind == "M" and kind in (None, "datetime"):
        times = pd.DatetimeIndex(cells, copy=False)
        is_utc = times.tz is not None
        times = (times.tz_convert(None) if is_utc else times).as_unit("us")
        values = pd.Series(times, cells.index, name=cells.name, copy=False)
        return ConvertedColumn(values, "datetime", is_utc=is_utc)
    if cells.dtype.kind == "m" and kind in (None, "number"):
        minutes = (cells / pd.Timedelta(minutes=1)).astype(float)
        return ConvertedColumn(minutes, "number", ["durations are read as minutes"])
    if name not in options.labels and _is_measurement(cells, kind):
        values = cells.astype(float)
        is_infinite = np.isinf(values)
        return ConvertedColumn(values.mask(is_infinite) if is_infinite.any() else values, "number")

    codes, distinct = _factorize(cells)
    column = TextColumn(
        pa.array([*map(format_cell, distinct), ""], pa.string()),  # the code -1 is a missing value
        lambda code: cells.index[np.argmax(codes == code)],
        np.array([not isinstance(cell, str) for cell in distinct] + [False]),
        _count_codes(codes, len(distinct) + 1),
    )
    converted = convert_text_column(name, column, kind, options)
    if converted.kind == "category" and len(cells) > MAX_STRING_ROWS:
        converted.values = converted.values.astype("category")
    expanded = converted.values.array[codes]
    converted.values = pd.Series(expanded, cells.index, name=cells.name, copy=False)
    return converted


def _is_measurement(cells: pd.Series, kind: Kind | None) -> bool:
    """Whether `cells` are numbers that stand for neither dates nor long identifiers."""
    if not is_any_real_numeric_dtype(cells) or kind not in (None, "number"):
        return False
    if kind == "number":
        return True
    sample = cells.iloc[:SAMPLE_SIZE].to_numpy(float, na_value=np.nan)
    name = str(cells.name)
    is_identifier = is_integer_dtype(cells) and (np.abs(sample) >= 10**MAX_EXACT_DIGITS).any()
    return not (
        is_identifier or datetime.has_date_name(name) or datetime.is_numeric_date(name, sample)
    )


def _factorize(cells: pd.Series) -> tuple[NDArray[np.integer], list]:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return cells.array.codes, cells.cat.categories.tolist()
    codes, distinct = pd.factorize(cells)
    return codes, distinct.tolist()


def _count_codes(codes: NDArray[np.integer], length: int) -> NDArray[np.int_]:
    counts = np.zeros(length, int)
    np.add.at(counts, codes, 1)  # unlike bincount, with no 64-bit copy of the codes
    return counts
