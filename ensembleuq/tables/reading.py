"""Read a table from a text file, a workbook or Parquet, as people and historians save them."""

import io
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ensembleuq.tables.columns import convert_series, convert_text_column
from ensembleuq.tables.converters.base import CLOCK_NAME, ConversionOptions, ConvertedColumn, Kind
from ensembleuq.tables.converters.number import find_file_decimals
from ensembleuq.tables.dates import parse_clocks, to_timedelta
from ensembleuq.tables.delimited import read_delimited
from ensembleuq.tables.grid import Grid
from ensembleuq.tables.limits import MAX_BYTES, check_byte_count
from ensembleuq.tables.metadata import ReadMetadata, set_read_metadata
from ensembleuq.tables.records import blank_short_rows, select_records
lazy from ensembleuq.tables.parquet import ParquetTable
lazy from ensembleuq.tables.workbooks.sheets import read_workbook

_PARQUET_SIGNATURE = b"PAR1\x15"  # and the first byte of a page header
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # xlsx and ods; xls and encrypted xlsx


class Table(NamedTuple):
    """What `read_table` returns, with what is needed to write the file's own cells back."""

    values: pd.DataFrame
    cells: dict[str, Any]  # each an Arrow or NumPy array
    separator: str | None


@dataclass
class _Source:
    """A file's named columns, ready for conversion."""

    names: list[str]
    convert: Callable[[str, Kind | None], ConvertedColumn]
    get_cells: Callable[[str], Any]
    options: ConversionOptions
    notes: list[str]
    row_numbers: NDArray[np.int_] | None = None


def read_table(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    sheet: str | None = None,
    target: str | Collection[str] | None = None,
    ignore: Collection[str] = (),
    labels: Collection[str] = (),
    kinds: Mapping[str, Kind] | None = None,
    usual_decimal: str | None = None,
    usual_date_order: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, xlsx, xls, ods or Parquet file as floats, text and date-times.

    Titles, units rows and totals are left out. Words among numbers become NaN, and codes such
    as ``007`` stay text. What can be read two ways is refused, and the options settle it.

    Parameters
    ----------
    path : path-like
        The format is detected from the contents, not from the name.
    encoding : str, optional
        Needed only for text that is not UTF-8, Windows-1252, or UTF-16 with a byte-order mark.
    decimal : {".", ","}, optional
        The decimal mark in numbers such as ``1,234``.
    date_order : {"dmy", "mdy", "ymd"}, optional
        The order in dates such as ``01/02/2024``.
    sheet : str, optional
        The sheet's name, if several hold tables.
    target : str or collection of str, optional
        The names of the results, which identify the sheet and the header among several.
    ignore : collection of str
        Columns that are not needed. They are never reported on, and stay text if ambiguous.
    labels : collection of str
        Columns to keep as text if they look like numbers, such as boards 27, 28A and 29.
    kinds : mapping, optional
        ``"number"``, ``"category"`` or ``"datetime"`` for each column that is needed, as an
        earlier table had it. Any others but `target` and `labels` are treated as in `ignore`.
    usual_decimal, usual_date_order : str, optional
        That earlier table's `decimal` and `date_order`, for a file too short to show its own.

    Returns
    -------
    pandas.DataFrame
        Its ``attrs`` hold ``notes`` on what was left out, the ``missing_words`` and ``censored``
        bounds of each column, the ``decimal`` mark and ``date_order``, and the spreadsheet's
        numbers of the ``rows``.
    """
    return load_table(**locals(), keep_cells=False).values


def load_table(
    path: str | os.PathLike[str],
    encoding: str | None = None,
    sheet: str | None = None,
    target: str | Collection[str] | None = None,
    kinds: Mapping[str, Kind] | None = None,
    ignore: Collection[str] = (),
    labels: Collection[str] = (),
    keep_cells: bool = True,
    **conversion: Any,
) -> Table:
    """Read a file as `read_table` does, with the same options, and keep its original cells."""
    targets = frozenset([target] if isinstance(target, str) else target or ())
    expected = targets.union(kinds or ())
    try:
        options = ConversionOptions(**conversion, targets=targets, labels=frozenset(labels))
        with _open_seekable(path) as file:
            signature = file.read(len(_PARQUET_SIGNATURE))
            file.seek(0)
            if signature == _PARQUET_SIGNATURE:
                source = _open_parquet(file, options)
            elif signature.startswith(_WORKBOOK_SIGNATURES):
                source = _open_grid(read_workbook(file.read(), sheet, expected), expected, options)
            else:
                source = _open_grid(read_delimited(file, encoding), expected, options)
            needed = set(expected.union(labels) if kinds else source.names).difference(ignore)
            values = _convert_source(source, kinds or {}, needed)
            cells = {name: source.get_cells(name) for name in source.names if keep_cells}
            return Table(values, cells, source.options.separator)
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None


def _open_seekable(path: str | os.PathLike[str]) -> BinaryIO:
    if os.path.isfile(path):
        check_byte_count(os.path.getsize(path))
        return open(path, "rb")
    with open(path, "rb") as pipe:
        data = pipe.read(MAX_BYTES + 1)
    check_byte_count(len(data))
    return io.BytesIO(data)


def _open_grid(grid: Grid, expected: Collection[str], options: ConversionOptions) -> _Source:
    indices = select_records(grid, expected)
    cells = {
        name: grid.columns[i].raw_texts
        if grid.workbook_cells is None
        else grid.workbook_cells[:, i]
        for name, i in indices.items()
    }
    blank_short_rows(grid, [*indices.values()])
    columns = {name: grid.columns[index] for name, index in indices.items()}
    decimals = find_file_decimals([*columns.values()])
    options = replace(options, separator=grid.separator, file_decimals=decimals)

    def convert(name: str, kind: Kind | None) -> ConvertedColumn:
        return convert_text_column(name, columns[name], kind, options)

    return _Source([*columns], convert, cells.__getitem__, options, grid.notes, grid.row_numbers)


def _open_parquet(file: BinaryIO, options: ConversionOptions) -> _Source:
    table = ParquetTable(file)

    def convert(name: str, kind: Kind | None) -> ConvertedColumn:
        converted = convert_series(table.read_series(name), kind, options)
        converted.values.index = pd.RangeIndex(len(converted.values))
        return converted

    def get_cells(name: str) -> pa.Array:
        return table.read_cells(name).combine_chunks()

    return _Source([*table.fields], convert, get_cells, options, table.notes)


def _convert_source(source: _Source, kinds: Mapping[str, Kind], needed: set[str]) -> pd.DataFrame:
    columns = {}
    for name in source.names:
        try:
            columns[name] = source.convert(name, kinds.get(name))
        except ValueError as error:
            if name in needed:
                raise ValueError(f"column {name!r}: {error}") from None
            columns[name] = source.convert(name, "category")
    reported = {name: column for name, column in columns.items() if name in needed}
    notes = source.notes + [f"In {name!r}, {n}." for name, c in reported.items() for n in c.notes]
    notes += _join_date_and_time(source, columns, kinds)

    table = pd.DataFrame({name: column.values for name, column in columns.items()}, copy=False)
    decimals = source.options.file_decimals
    metadata = ReadMetadata(
        notes,
        {name: column.missing_words for name, column in reported.items() if column.missing_words},
        source.options.decimal or (min(decimals) if len(decimals) == 1 else None),
        next(filter(None, (column.date_order for column in columns.values())), None),
        source.row_numbers,
        [name for name, column in columns.items() if column.is_utc],
    )
    set_read_metadata(table, metadata, [name for name in columns if columns[name].is_censored])
    return table


def _join_date_and_time(
    source: _Source, columns: dict[str, ConvertedColumn], kinds: Mapping[str, Kind]
) -> list[str]:
    """Give a column of days and a column of times of day both the whole timestamp."""
    clock_name = next(filter(CLOCK_NAME.fullmatch, columns), None)
    day_name = next(
        (n for n, c in columns.items() if c.kind == "datetime" and n != clock_name), None
    )
    if not (day_name and clock_name) or kinds.get(clock_name, "datetime") != "datetime":
        return []
    day, clock = columns[day_name], source.convert(clock_name, "category")
    if (day.values > day.values.dt.normalize()).any():
        return []
    codes, texts = pd.factorize(clock.values)
    seconds = np.append(parse_clocks(pa.array(texts.tolist(), pa.string())), np.nan)[codes]
    if np.isnan(seconds).mean() > 0.5:
        return []
    day.values = day.values + to_timedelta(np.nan_to_num(seconds))
    joined = columns[clock_name]
    joined.values, joined.missing_words = day.values.copy(), clock.missing_words
    return [f"Joined {day_name!r} and {clock_name!r} into one time stamp."]
