"""The display of an xlsx sheet, by openpyxl's parsers.

``load_workbook`` is not used: it is several times slower, and refuses a whole file over one odd
font or view setting, as other programs write them.
"""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

from openpyxl.cell.rich_text import CellRichText
from openpyxl.packaging.relationship import get_dependents
from openpyxl.reader.strings import read_rich_text
from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils import get_column_letter
from openpyxl.worksheet._reader import FORMULA_TAG, ROW_TAG, WorkSheetParser
from openpyxl.xml.constants import ARC_STYLE, ARC_WORKBOOK, ARC_WORKBOOK_RELS, REL_NS, SHEET_MAIN_NS

from ensembleuq.tables.workbooks.display import UNCALCULATED, SheetDisplay
from ensembleuq.tables.workbooks.number_formats import changes_meaning

MAX_SPARSE_CELLS = 1_000_000  # calamine allocates every blank cell on the way to the farthest

_STRICT_NAMESPACES = {
    b"http://purl.oclc.org/ooxml/spreadsheetml/main": SHEET_MAIN_NS.encode(),
    b"http://purl.oclc.org/ooxml/officeDocument/relationships": REL_NS.encode(),
}
# Without these, or a number format that matters, the slow pass over the cells finds nothing.
_DISPLAY_MARKUP = re.compile(rb"</(?:\w+:)?f>|hidden=.[1t]")


class _SheetParser(WorkSheetParser):
    """Gives each formula's stored result, and says that it is one."""

    def parse_cell(self, element: ElementTree.Element) -> dict[str, Any]:
        cell = super().parse_cell(element)
        cell["is_formula"] = element.find(FORMULA_TAG) is not None
        return cell


class XlsxWorkbook:
    """An xlsx package. `data` is its bytes, with the styles where calamine looks for them."""

    def __init__(self, data: bytes) -> None:
        self.data, self._archive = data, ZipFile(io.BytesIO(data))
        links = get_dependents(self._archive, ARC_WORKBOOK_RELS)
        paths_by_type = {link.Type.rpartition("/")[2]: link.target for link in links}
        paths_by_id = {link.Id: link.target for link in links}
        workbook = ElementTree.fromstring(self._read_part(ARC_WORKBOOK))
        self._sheet_paths = {
            sheet.get("name"): paths_by_id.get(sheet.get(f"{{{REL_NS}}}id"))
            for sheet in workbook.iterfind("{*}sheets/*")
        }
        self._strings = self._read_part(paths_by_type.get("sharedStrings"))
        # Programs that cannot calculate ask for it on opening, and store 0 or nothing meanwhile.
        flags = [element.get("fullCalcOnLoad") for element in workbook.iterfind("{*}calcPr")]
        self._is_uncalculated = "1" in flags or "true" in flags

        styles = self._read_part(paths_by_type.get("styles", ARC_STYLE))
        self._format_codes = _read_format_codes(styles)
        if styles and ARC_STYLE not in self._archive.namelist():
            with ZipFile(buffer := io.BytesIO(data), "a") as archive:
                archive.writestr(ARC_STYLE, styles)
            self.data = buffer.getvalue()

    def check_extent(self, name: str) -> None:
        """Refuse a sheet that a stray cell stretches over mostly blank cells."""
        source = self._read_part(self._sheet_paths.get(name))
        max_cells = max(MAX_SPARSE_CELLS, len(source))
        *_, width, height = _SheetParser(io.BytesIO(source), []).parse_dimensions() or (0, 0)
        if 1 < (width or 0) * (height or 0) <= max_cells:
            return  # Otherwise it is undeclared, or may count cells that are only formatted.
        cells = (cell for _, _, cells in self._parse_rows(source) for cell in cells)
        height, width, farthest = 0, 0, (0, 0, 0)
        for row, column in ((c["row"], c["column"]) for c in cells if c["value"] is not None):
            height, width = max(height, row), max(width, column)
            farthest = max(farthest, (row * column, row, column))
        if height * width > max_cells:
            cell = f"{get_column_letter(farthest[2])}{farthest[1]}"
            raise ValueError(f"sheet {name!r} has a stray cell far from the rest, at {cell}")

    def read_display(self, name: str) -> SheetDisplay:
        """Return what sheet `name` shows, apart from its merged cells."""
        source, display = self._read_part(self._sheet_paths.get(name)), SheetDisplay()
        style_ids = {index for index, code in self._format_codes.items() if changes_meaning(code)}
        has_superscript = b"superscript" in self._strings or b"superscript" in source
        if not (style_ids or has_superscript or _DISPLAY_MARKUP.search(source)):
            return display
        for row_number, is_hidden, cells in self._parse_rows(
            source, None if has_superscript else style_ids
        ):
            if is_hidden:
                display.hidden_rows.add(row_number - 1)
            for cell in cells:
                position, value = (cell["row"] - 1, cell["column"] - 1), cell["value"]
                is_absent = value is None and cell["data_type"] != "str"  # "" is a result
                if cell["is_formula"] and (is_absent or (value == 0 and self._is_uncalculated)):
                    display.cells[position] = UNCALCULATED
                elif isinstance(value, CellRichText):
                    display.add_rich_text(position, map(_get_run, value))
                elif cell["data_type"] == "n" and value is not None:
                    display.add_number(
                        position, value, self._format_codes.get(cell["style_id"], "")
                    )
        return display

    def _parse_rows(
        self, source: bytes, style_ids: set[int] | None = None
    ) -> Iterator[tuple[int, bool, list[dict[str, Any]]]]:
        """Yield each row's number, whether it is hidden, and its cells.

        Given `style_ids`, a cell that has none of them and no formula may be skipped.
        """
        strings = defaultdict[int, str](str)  # calamine supplies the plain ones
        if b"superscript" in self._strings:
            strings = read_rich_text(io.BytesIO(self._strings))
        parser = _SheetParser(None, strings, data_only=True, rich_text=b"superscript" in source)
        for _, element in ElementTree.iterparse(io.BytesIO(source)):
            if element.tag == ROW_TAG:
                # A cell with no reference is located by counting the cells before it.
                if style_ids is not None and all(cell.get("r") for cell in element):
                    element[:] = [
                        cell
                        for cell in element
                        if int(cell.get("s") or 0) in style_ids
                        or cell.find(FORMULA_TAG) is not None
                    ]
                row_number, cells = parser.parse_row(element)
                yield row_number, element.get("hidden") in ("1", "true"), cells
                element.clear()

    def _read_part(self, path: str | None) -> bytes:
        part = self._archive.read(path) if path and path in self._archive.namelist() else b""
        for strict, transitional in _STRICT_NAMESPACES.items():
            part = part.replace(strict, transitional)
        return part


def _read_format_codes(styles: bytes) -> dict[int, str]:
    """Return the number format of each cell style, by its index."""
    root = ElementTree.fromstring(styles or b"<styleSheet/>")
    custom = root.iterfind("{*}numFmts/*")
    codes = BUILTIN_FORMATS | {int(e.attrib["numFmtId"]): e.attrib["formatCode"] for e in custom}
    cell_styles = enumerate(root.iterfind("{*}cellXfs/*"))
    return {index: codes.get(int(style.get("numFmtId", 0)), "") for index, style in cell_styles}


def _get_run(run: Any) -> tuple[str, bool]:
    return str(run), not isinstance(run, str) and run.font.vertAlign == "superscript"
