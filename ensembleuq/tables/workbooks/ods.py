"""The display of an OpenDocument sheet. Its data styles are translated to Excel's format codes."""

import io
import re
from collections.abc import Iterator
from itertools import product
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

import pandas as pd

from ensembleuq.tables.limits import MAX_COLUMNS
from ensembleuq.tables.workbooks.display import UNCALCULATED, Position, SheetDisplay

_OFFICE, _TABLE, _TEXT, _STYLE, _NUMBER = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "table", "text", "style", "datastyle")
)
_FIELDS = {"hours": "h", "minutes": "m", "seconds": "s", "day": "d", "month": "d", "year": "y"}


class _Styles:
    """A document's styles by name."""

    def __init__(self, roots: list[Element]) -> None:
        elements = (element for root in roots for element in root.iterfind("*/*"))
        self._elements = {element.get(f"{_STYLE}name"): element for element in elements}
        self._elements.pop(None, None)
        self._codes: dict[str | None, str] = {}

    def is_superscript(self, name: str | None) -> bool:
        properties = self._elements.get(name, Element("")).iterfind(f"{_STYLE}text-properties")
        return any(re.match("super|[1-9]", p.get(f"{_STYLE}text-position", "")) for p in properties)

    def get_format_code(self, name: str | None) -> str:
        """Return the format code of a cell style or data style, or ``""``."""
        if name in self._elements and name not in self._codes:
            self._codes[name] = ""  # ends a cycle of references
            self._codes[name] = self._translate(self._elements[name])
        return self._codes.get(name, "")

    def _translate(self, style: Element) -> str:
        if not style.tag.startswith(_NUMBER):
            inherited = style.get(f"{_STYLE}parent-style-name")
            return self.get_format_code(style.get(f"{_STYLE}data-style-name", inherited))
        code = "".join(_translate_field(field, style) for field in style)
        if style.get(f"{_NUMBER}truncate-on-overflow") == "false":
            code = re.sub("^[hms]", r"[\g<0>]", code)
        sections = [
            f"[{case.get(f'{_STYLE}condition', '').removeprefix('value()').replace('!=', '<>')}]"
            + self.get_format_code(case.get(f"{_STYLE}apply-style-name"))
            for case in style.iterfind(f"{_STYLE}map")
        ]
        return ";".join([*sections, code])


def _translate_field(field: Element, style: Element) -> str:
    kind, text = field.tag.removeprefix(_NUMBER), (field.text or "").replace('"', "")
    if kind == "text":
        is_percent = "%" in text and style.tag == f"{_NUMBER}percentage-style"
        return "%" if is_percent else text if text == ":" else f'"{text}"'
    if kind not in ("number", "scientific-number", "fraction"):
        return "@" if kind == "text-content" else _FIELDS.get(kind, "")
    digits = "0" * min(int(field.get(f"{_NUMBER}min-integer-digits", 1)), 30) or "#"
    decimals = "0" * min(int(field.get(f"{_NUMBER}decimal-places", 0)), 30)
    commas = "," * (len(field.get(f"{_NUMBER}display-factor", "1")) // 3)
    return f"{digits}.{decimals}".rstrip(".") + commas


def read_ods_display(data: bytes, name: str) -> SheetDisplay:
    """Return what sheet `name` shows."""
    with ZipFile(io.BytesIO(data)) as archive:
        parts = [part for part in ("styles.xml", "content.xml") if part in archive.namelist()]
        roots = [fromstring(archive.read(part)) for part in parts]
    styles, display = _Styles(roots), SheetDisplay()
    table = next(t for t in roots[-1].iter(f"{_TABLE}table") if t.get(f"{_TABLE}name") == name)
    column_styles = [
        column.get(f"{_TABLE}default-cell-style-name")
        for column, indices in _enumerate_repeated(table.iter(f"{_TABLE}table-column"), "columns")
        for _ in indices[:MAX_COLUMNS]
    ]
    for row, rows in _enumerate_repeated(table.iter(f"{_TABLE}table-row"), "rows"):
        for cell, columns in _enumerate_repeated(iter(row), "columns"):
            if not (cell.get(f"{_OFFICE}value-type") or cell.get(f"{_TABLE}formula")):
                continue
            if row.get(f"{_TABLE}visibility", "visible") != "visible":
                display.hidden_rows.update(rows)
            own_style = cell.get(f"{_TABLE}style-name", row.get(f"{_TABLE}default-cell-style-name"))
            for position in product(rows, columns):
                default = column_styles[position[1]] if position[1] < len(column_styles) else None
                _add_cell(display, position, cell, styles, own_style or default)
    return display


def _enumerate_repeated(elements: Iterator[Element], axis: str) -> Iterator[tuple[Element, range]]:
    """Yield each element with the indices of the rows or columns that it stands for."""
    end = 0
    for element in elements:
        start, end = end, end + int(element.get(f"{_TABLE}number-{axis}-repeated", 1))
        yield element, range(start, end)


def _add_cell(
    display: SheetDisplay, position: Position, cell: Element, styles: _Styles, style: str | None
) -> None:
    value_type = cell.get(f"{_OFFICE}value-type")
    code = styles.get_format_code(style)
    if value_type is None and cell.find(f"{_TEXT}p") is None:  # an empty paragraph is a result
        display.cells[position] = UNCALCULATED
    elif value_type == "time":
        days = pd.Timedelta(cell.attrib[f"{_OFFICE}time-value"]) / pd.Timedelta(days=1)
        display.add_number(position, days, code or "h:mm:ss")
    elif (value := cell.get(f"{_OFFICE}value")) is not None:
        is_plain = value_type != "percentage" or "%" in code
        display.add_number(position, float(value), code if is_plain else "0%")
    elif len(paragraphs := cell.findall(f"{_TEXT}p")) == 1:
        runs = [(paragraphs[0].text or "", False)]
        for span in paragraphs[0]:
            is_raised = styles.is_superscript(span.get(f"{_TEXT}style-name"))
            runs += [("".join(span.itertext()) or " ", is_raised), (span.tail or "", False)]
        display.add_rich_text(position, runs)
        if cell.get(f"{_OFFICE}string-value") == "":  # an error, such as #DIV/0!
            display.cells[position] = "".join(text for text, _ in runs)
    if (height := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
        display.merged_ranges.append((position, (position[0] + height - 1, position[1])))
