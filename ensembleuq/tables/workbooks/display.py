"""How a sheet's display differs from its stored values."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from ensembleuq.tables.workbooks.number_formats import apply_number_format

Position = tuple[int, int]  # row and column, from 0

UNCALCULATED = "#NOT CALCULATED!"  # like a spreadsheet's own errors, missing in any column
_TO_SUPERSCRIPT = str.maketrans("0123456789+-−–", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻")


@dataclass
class SheetDisplay:
    """The `cells` that show something other than their value, and the sheet's layout."""

    cells: dict[Position, object] = field(default_factory=dict)
    merged_ranges: list[tuple[Position, Position]] = field(default_factory=list)
    hidden_rows: set[int] = field(default_factory=set)

    def add_number(self, position: Position, value: float, format_code: str) -> None:
        """Record a number, if its format changes its meaning."""
        if formatted := apply_number_format(value, format_code):
            self.cells[position] = formatted

    def add_rich_text(self, position: Position, runs: Iterable[tuple[str, bool]]) -> None:
        """Record a text with a raised exponent, from its runs and whether each is a superscript.

        After a letter the digit stays plain, so that ``N/mm2`` has one name in every file type.
        """
        text = ""
        for run, is_raised in runs:
            is_exponent = is_raised and re.search(r"[0-9⁰¹²³⁴-⁹⁺⁻]\Z", text)
            text += run.translate(_TO_SUPERSCRIPT) if is_exponent else run
            if is_exponent or position in self.cells:
                self.cells[position] = text
