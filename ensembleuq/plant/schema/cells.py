"""Convert a DataFrame's columns to arrays of numbers, labels or seconds, whatever their dtype."""

from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype
lazy import narwhals as nw

from ensembleuq.plant.values import MAX_LABELS, MIN_READINGS
from ensembleuq.tables.columns import ConvertedColumn, Kind, convert_column
from ensembleuq.tables.text import listed

INDEX_NAME = "time (index)"  # of a date-time index that has no name


def convert_to_pandas(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        raise TypeError(
            f"The table must be a pandas or polars DataFrame, not {type(table).__name__}."
        )
    return pd.DataFrame({name: frame[name].to_numpy() for name in frame.columns})


def get_columns(table: pd.DataFrame) -> dict[str, pd.Series]:
    """The columns by their names as text. A date-time level of the index comes first."""
    bare = pd.DataFrame(table, copy=False)  # pandas would copy the attrs for every column
    columns = {str(name): column for name, column in bare.items()}
    if len(columns) < table.shape[1]:
        names = table.columns.map(str)
        raise ValueError(f"Two columns are named {names[names.duplicated()][0]!r}.")
    for level in map(table.index.get_level_values, range(table.index.nlevels)):
        if isinstance(level, pd.DatetimeIndex | pd.PeriodIndex):
            name = INDEX_NAME if level.name is None else str(level.name)
            return {name: pd.Series(level, name=name)} | columns
    return columns


def require_columns(present: Collection[str], names: Iterable[str]) -> None:
    """Raise a ValueError that names the absent columns, and a near miss if there is one."""
    names = list(names)
    if absent := [name for name in names if name not in present]:
        others = {name.casefold(): name for name in present if name not in names}
        near = get_close_matches(str(absent[0]).casefold(), others, n=1)
        hint = f"Is it {others[near[0]]!r}?" if near else f"It has {_quote_names(present)}."
        raise ValueError(f"The table has no column {_quote_names(absent)}. {hint}")


def infer_kind(
    column: pd.Series, decimal: str | None = None, date_order: str | None = None
) -> Kind:
    """Judge text as in a file, except that a few numerals stay labels."""
    if column.dtype.kind in "iufm":
        return "number"
    dtype = infer_dtype(column, skipna=True)
    if dtype in ("datetime64", "datetime", "date", "period"):
        return "datetime"
    if dtype in ("floating", "integer", "mixed-integer-float", "decimal", "timedelta", "empty"):
        return "number"
    if dtype == "boolean" or column.isna().all():
        return "category" if column.notna().any() else "number"
    converted = _convert_text(column.drop_duplicates(), None, decimal, date_order)
    if converted.kind != "number":
        return converted.kind
    values = converted.values.dropna()
    is_reading = len(values) >= MIN_READINGS and ((values % 1).any() or len(values) > MAX_LABELS)
    has_few_words = len(converted.missing_words) <= max(5, len(values) / 20)
    return "number" if (is_reading and has_few_words) or not len(values) else "category"


def convert_numbers(
    column: pd.Series, decimal: str | None = None, is_target: bool = False
) -> NDArray[np.float64]:
    """Return floats, with NaN for whatever is not a finite number, and durations in minutes."""
    if column.dtype.kind not in "iuf":
        column = _convert_text(column.infer_objects(), "number", decimal, None, is_target).values
    values = column.to_numpy(dtype=float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def convert_labels(column: pd.Series, known: Sequence[str] = ()) -> NDArray[np.object_]:
    """Return text without outer spaces, and "" for a missing value.

    A table with only the labels 101 and 102 holds numbers, so a number takes the spelling of the
    `known` label that has its value.

    Examples
    --------
    >>> convert_labels(pd.Series([1.5, None, 103.0]), known=["102A", "1.50"]).tolist()
    ['1.50', '', '103']
    """
    codes, cells = pd.factorize(column.to_numpy(object))
    by_value = {parse_number(label): label for label in reversed(known)}
    labels = []
    for cell in cells:
        if isinstance(cell, float | int | np.number) and not isinstance(cell, bool):
            plain = f"{cell:.15g}" if isinstance(cell, float | np.floating) else str(cell)
            labels.append(by_value.get(float(cell), plain))
        else:
            labels.append(str(cell).strip())
    return np.array([*labels, ""], dtype=object)[codes]


def convert_dates(column: pd.Series, date_order: str | None = None) -> tuple[NDArray, str | None]:
    """Return seconds since 1970 in UTC, and the order of day and month if text showed it."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind in "iufbm":
        return np.full(len(column), np.nan), None
    if column.dtype.kind == "M":
        date_order = None
    else:
        converted = _convert_text(column, "datetime", None, date_order)
        column, date_order = converted.values, converted.date_order
    stamps = column.to_numpy("datetime64[us]")
    return (stamps - np.datetime64(0, "us")) / np.timedelta64(1, "s"), date_order


def parse_number(text: object) -> float:
    """The value of a label or a declared code under either decimal mark; NaN if it has none."""
    try:
        return float(str(text).replace(",", "."))
    except ValueError:
        return np.nan


def _quote_names(names: Iterable[str]) -> str:
    return listed([repr(name) for name in names], 8)


def _convert_text(
    column: pd.Series,
    kind: Kind | None,
    decimal: str | None,
    date_order: str | None,
    is_target: bool = False,
) -> ConvertedColumn:
    try:
        return convert_column(
            column, kind, usual_decimal=decimal, usual_date_order=date_order, is_target=is_target
        )
    except ValueError as error:
        advice = "In a DataFrame, convert it with pandas.to_datetime or pandas.to_numeric"
        raise ValueError(f"Column {column.name!r}: {error}. {advice}.") from None
