"""Choose the sheet that holds the table, and take its cells as it shows them."""

import io
import zlib
from collections.abc import Collection
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import numpy as np
import python_calamine as calamine

from ensembleuq.tables.grid import Grid, format_cells
from ensembleuq.tables.header import is_value
from ensembleuq.tables.limits import check_byte_count, check_table_size
from ensembleuq.tables.text import clean_text, format_cell, format_row_numbers
from ensembleuq.tables.text_column import SAMPLE_SIZE
from ensembleuq.tables.workbooks.display import UNCALCULATED, SheetDisplay
from ensembleuq.tables.workbooks.number_formats import FormattedCell
lazy from ensembleuq.tables.workbooks.ods import read_ods_display
lazy from ensembleuq.tables.workbooks.xls import read_xls_display
lazy from ensembleuq.tables.workbooks.xlsx import XlsxWorkbook

# LookupError: a part, attribute or index that the file refers to is absent.
_DAMAGE_ERRORS = (calamine.CalamineError, BadZipFile, zlib.error, ParseError, LookupError)


def read_workbook(data: bytes, sheet_name: str | None, expected: Collection[str]) -> Grid:
    """Read `sheet_name`, or else the one visible sheet with a table (that has `expected` names)."""
    try:
        file_type = _detect_file_type(data)
        xlsx = XlsxWorkbook(data) if file_type == "xlsx" else None
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(xlsx.data if xlsx else data))
        sheets = []
        for name in _list_candidate_sheets(book, sheet_name):
            if xlsx:
                xlsx.check_extent(name)
            sheets.append(book.get_sheet_by_name(name, load_merged_cells=file_type != "ods"))
        sheet = _choose_sheet(sheets, expected)
        check_table_size(*_get_shape(sheet), is_sheet=True)
        if file_type == "ods":
            display = read_ods_display(data, sheet.name)
        else:
            display = xlsx.read_display(sheet.name) if xlsx else read_xls_display(data, sheet.name)
            display.merged_ranges = sheet.merged_cell_ranges
    except calamine.PasswordError:
        raise ValueError("the workbook has a password; save a copy without it") from None
    except (*_DAMAGE_ERRORS, NotImplementedError) as error:
        raise ValueError(f"not a workbook, or damaged ({clean_text(str(error))})") from None

    grid = _build_grid(sheet, display)
    if len(book.sheet_names) > 1:
        grid.notes.append(f"Read sheet {sheet.name!r}.")
    if hidden := sorted(row + 1 for row in display.hidden_rows if row < len(grid.widths)):
        grid.notes.append(f"Read hidden {format_row_numbers(hidden)} too; delete any not meant.")
    if count := sum(cell is UNCALCULATED for cell in display.cells.values()):
        grid.notes.append(
            f"Formulas that were never calculated are read as missing ({count:,} of them); "
            "open the file in a spreadsheet, recalculate and save it."
        )
    return grid


def _detect_file_type(data: bytes) -> str:
    if not data.startswith(b"PK"):
        return "xls"
    with ZipFile(io.BytesIO(data)) as archive:
        check_byte_count(sum(part.file_size for part in archive.infolist()), "unpacks")
        if "xl/workbook.bin" in archive.namelist():
            raise ValueError("the formats of an xlsb workbook cannot be read; save it as xlsx")
        return "ods" if "content.xml" in archive.namelist() else "xlsx"


def _get_shape(sheet: calamine.CalamineSheet) -> tuple[int, int]:
    last_row, last_column = sheet.end or (-1, -1)
    return last_row + 1, last_column + 1


def _build_grid(sheet: calamine.CalamineSheet, display: SheetDisplay) -> Grid:
    stored = np.array(sheet.to_python(skip_empty_area=False, preserve_errors=True), object)
    stored = stored.reshape(_get_shape(sheet))
    # A formula with no result may lie outside the stored values.
    shape = np.max([stored.shape, *((row + 1, column + 1) for row, column in display.cells)], 0)
    check_table_size(shape[0], shape[1], is_sheet=True)
    cells = np.full(shape, "", object)
    cells[: stored.shape[0], : stored.shape[1]] = stored
    types = np.frompyfunc(type, 1, 1)(cells)
    is_typed, is_error = np.isin(types, np.array([float, int])), types == calamine.CellError
    cells[is_error] = [error.value for error in cells[is_error]]
    for position, cell in display.cells.items():
        cells[position] = cell
        is_typed[position] = isinstance(cell, FormattedCell) and cell.is_quantity
    # A cell merged downwards, such as a batch's name, stands for each of its rows.
    for (top, left), (bottom, _) in display.merged_ranges:
        for layer in (cells, is_typed) if top < shape[0] and left < shape[1] else ():
            layer[top : bottom + 1, left] = layer[top, left]
    grid = Grid.from_texts([*map(format_cells, cells.T)], np.full(shape[0], shape[1]))
    grid.workbook_cells = cells
    for column, mask in zip(grid.columns, is_typed.T, strict=True):
        column.is_typed = mask
    return grid


def _list_candidate_sheets(book: calamine.CalamineWorkbook, sheet_name: str | None) -> list[str]:
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == calamine.SheetTypeEnum.WorkSheet
        and (
            sheet.visible == calamine.SheetVisibleEnum.Visible
            if sheet_name is None
            else clean_text(sheet.name).casefold() == clean_text(sheet_name).casefold()
        )
    ]
    if not names:
        problem = "is visible" if sheet_name is None else f"is named {sheet_name!r}"
        raise ValueError(f"no sheet {problem}; --sheet takes one of {book.sheet_names}")
    return names


def _choose_sheet(
    sheets: list[calamine.CalamineSheet], expected: Collection[str]
) -> calamine.CalamineSheet:
    def score_sheet(sheet: calamine.CalamineSheet) -> tuple[int, bool, bool]:
        sample = sheet.to_python(nrows=SAMPLE_SIZE)
        rows = [[clean_text(format_cell(cell)) for cell in row] for row in sample]
        name_count = max((len(set(row).intersection(expected)) for row in rows), default=0)
        return name_count, any(sum(map(is_value, row)) > 1 for row in rows), sheet.height > 1

    scores = [*map(score_sheet, sheets)]
    best = [sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores)]
    if len(best) > 1 and any(max(scores)):
        names = [sheet.name for sheet in best]
        raise ValueError(f"the table could be on any of the sheets {names}; choose with --sheet")
    return best[0]
