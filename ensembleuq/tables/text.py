"""Format cells, column names and lists of them in one way, whatever the file made of them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

# Spreadsheet programs are kept from reinterpreting a cell by `'=1+1` or `="007"`.
_PROTECTED = re.compile(r"""="(.*)"|'([-+=@\d].*)""")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u00ad\ufeff"))
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # of East Asian keyboards


def format_cell(cell: object) -> str:
    """Format a cell as a spreadsheet would save it to CSV, with dates in ISO form."""
    if cell is None:
        return ""
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return str(cell).upper() if isinstance(cell, bool) else str(cell)


def clean_text(text: str) -> str:
    """Remove differences of spacing, width and encoding, which carry no meaning."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_INVISIBLE).translate(_FULL_WIDTH)
    text = " ".join(text.split())
    if text.startswith(("=", "'")) and (protected := _PROTECTED.fullmatch(text)):
        return protected[1] or protected[2] or ""
    return text


def listed(items: Sequence[str], max_count: int) -> str:
    """Join the first few items for a message: ``a, b and 2 more``."""
    more = f" and {len(items) - max_count:,} more" if len(items) > max_count else ""
    return ", ".join(items[:max_count]) + more


def format_row_numbers(numbers: Iterable[int]) -> str:
    """Name the first few rows for a message: ``row 4``, or ``rows 4, 9``."""
    texts = [*map(str, numbers)]
    return f"row{'s' * (len(texts) > 1)} {listed(texts, 5)}"


def make_unique_names(names: list[str]) -> list[str]:
    """Number the repeats of a name: ``Temp``, ``Temp (2)``."""
    taken, seen, unique = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return unique
