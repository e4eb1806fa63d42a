"""Write a table back with added columns, its own cells intact and its text still text."""

import csv
import datetime as dt
import math
import os
import re
from collections.abc import Callable
from decimal import Decimal
from functools import cache
from itertools import chain
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
lazy import xlsxwriter

from ensembleuq.atomic import replace_atomically
from ensembleuq.tables.grid import format_cells, get_float_mask
from ensembleuq.tables.metadata import get_read_metadata
from ensembleuq.tables.reading import Table
from ensembleuq.tables.shapes import Shapes, get_bytes, replace_texts
from ensembleuq.tables.text import format_cell, make_unique_names
from ensembleuq.tables.text_column import SAMPLE_SIZE
lazy from ensembleuq.tables.workbooks.number_formats import FormattedCell

MAX_COLUMN_WIDTH = 60  # characters

_UNSUPPORTED_SUFFIXES = (".xls", ".xlsm", ".xlsb", ".ods", ".parquet", ".json", ".html", ".pdf")
_BARE_NUMBER = re.compile(r"[-+−\d\s.,'’eE]+")
_SIGNED_NUMBER = r"[-+] ?[.,]?\d[\d\s.,'’]*+([eE][-+]?\d+)? ?%?\Z"
_FORMULA = re.compile(rf"\s*(?!{_SIGNED_NUMBER})(=|[-+@].*[^-+\s])", re.DOTALL)
_FORMAT_CODES = {dt.date: "yyyy-mm-dd", dt.time: "hh:mm:ss", dt.timedelta: "[m]:ss"}


def write_table(table: Table, added: pd.DataFrame, target: str | os.PathLike[str] | TextIO) -> None:
    """Write the cells of `table`, and the columns of `added` beside them.

    A path is replaced in one step, by xlsx or TSV if it ends so and otherwise by CSV. CSV keeps
    the input's semicolons and decimal commas, so it opens where the input did.
    """
    names = [f"{name} (input)" if name in added else name for name in table.cells]
    names = make_unique_names([*names, *added.columns])
    blanked = added.astype(object).mask(added.isna() | added.isin([math.inf, -math.inf]), "")
    added_columns = [blanked[name].to_numpy() for name in added]
    separator = ";" if table.separator == ";" else ","
    if not isinstance(target, str | os.PathLike):
        _write_rows(target, _format_columns(table, names, added_columns), separator)
        return
    suffix = Path(target).suffix.lower()
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise ValueError(f"{os.fspath(target)}: cannot write {suffix}; use .xlsx or .csv")
    with replace_atomically(target) as temporary_path:
        if suffix == ".xlsx":
            own_columns = [_get_typed_cells(table, name) for name in table.cells]
            _write_workbook(temporary_path, names, own_columns + [*map(list, added_columns)])
            return
        columns = _format_columns(table, names, added_columns)
        # Without a byte-order mark Excel shows °C as Â°C; plain ASCII needs no mark.
        is_ascii = all((get_bytes(texts) < 128).all() for texts in columns)
        encoding = "utf-8" if is_ascii else "utf-8-sig"
        with temporary_path.open("w", encoding=encoding, newline="") as file:
            _write_rows(file, columns, "\t" if suffix == ".tsv" else separator)


def _format_columns(
    table: Table, names: list[str], added_columns: list[NDArray]
) -> list[pa.StringArray]:
    """Return each column as the text of a CSV file, starting with its name."""
    decimal = (table.separator and get_read_metadata(table.values).decimal) or "."
    header = _format_column(pa.array(names, pa.string()), decimal)
    columns = (_format_column(cells, decimal) for cells in [*table.cells.values(), *added_columns])
    return [pa.concat_arrays([header[i : i + 1], texts]) for i, texts in enumerate(columns)]


def _format_column(cells: pa.Array | NDArray, decimal: str) -> pa.StringArray:
    """Give floats the `decimal` mark, and any text that a spreadsheet would run an apostrophe."""
    if isinstance(cells, pa.DictionaryArray):
        cells = cells.dictionary_decode()
    if isinstance(cells, pa.StringArray):
        texts, is_float = cells.fill_null(""), np.zeros(len(cells), bool)
    else:
        objects = np.fromiter(cells.tolist(), object)
        texts, is_float = format_cells(objects), get_float_mask(objects)
    if decimal != ".":
        texts = pc.if_else(is_float, pc.replace_substring(texts, ".", decimal), texts)
    return replace_texts("'{}".format, texts, _match_cells(_FORMULA.match, texts) & ~is_float)


def _match_cells(match: Callable[[str], object], texts: pa.StringArray) -> NDArray[np.bool_]:
    """Mark the cells that `match`, a search that treats all digits alike."""
    shapes = Shapes.from_texts(texts)
    return shapes.expand_mask([*map(match, shapes.strings)])


def _write_rows(file: TextIO, columns: list[pa.StringArray], separator: str) -> None:
    # The csv module quotes a lone carriage return only if rows end in one.
    has_return = any((get_bytes(texts) == ord("\r")).any() for texts in columns)
    writer = csv.writer(file, delimiter=separator, lineterminator="\r\n" if has_return else "\n")
    writer.writerows(zip(*(texts.tolist() for texts in columns), strict=True))


def _get_typed_cells(table: Table, name: str) -> list:
    """Return a column's cells, with the plain numbers of a text file as numbers."""
    cells, values = table.cells[name], table.values[name]
    if values.dtype != float or not table.separator:
        return cells.tolist()
    texts = cells if isinstance(cells, pa.StringArray) else format_cells(cells)
    is_number = _match_cells(_BARE_NUMBER.fullmatch, texts) & values.notna().to_numpy()
    return np.where(is_number, values, np.array(cells, object)).tolist()


def _get_value_and_format(cell: object) -> tuple[object, str | None]:
    """Return what a sheet stores for `cell`, as text if it has no such type."""
    match cell:
        case float() | Decimal():
            return cell if math.isfinite(cell) else format_cell(cell), None
        case str():
            return str(cell), None
        case int():
            return cell if abs(cell) <= 2**53 else format_cell(cell), None
        case FormattedCell():
            return cell.value, cell.format_code
        case dt.datetime():
            return (format_cell(cell), None) if cell.tzinfo else (cell, "yyyy-mm-dd hh:mm:ss")
    code = _FORMAT_CODES.get(type(cell))
    return cell if code else format_cell(cell), code


def _write_workbook(path: Path, names: list[str], columns: list[list]) -> None:
    book = xlsxwriter.Workbook(path, {"constant_memory": True, "use_zip64": True})
    book.set_properties({"created": dt.datetime(2000, 1, 1)})  # the same rows, the same bytes
    sheet = book.add_worksheet()
    get_style = cache(lambda code: code and book.add_format({"num_format": code}))
    sheet.freeze_panes(1, 0)
    for index, (name, cells) in enumerate(zip(names, columns, strict=True)):
        length = max(len(format_cell(cell)) for cell in [name, *cells[:SAMPLE_SIZE]])
        sheet.set_column(index, index, min(length + 2, MAX_COLUMN_WIDTH))
    try:
        with book:
            for row, record in enumerate(chain([names], zip(*columns, strict=True))):
                for index, (value, code) in enumerate(map(_get_value_and_format, record)):
                    if isinstance(value, str):  # write() would make formulas and links of some
                        error_code = value and sheet.write_string(row, index, value)
                    elif code is None and isinstance(value, float):  # skips write()'s dispatch
                        error_code = sheet.write_number(row, index, value)
                    else:
                        error_code = sheet.write(row, index, value, get_style(code))
                    if error_code:
                        raise ValueError(
                            f"row {row + 1} of {names[index]!r} is more than a sheet holds "
                            "(1,048,576 rows, 32,767 characters a cell); write a .csv instead"
                        )
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None
