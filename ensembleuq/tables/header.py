"""Find the row of column names among titles, units and records."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import accumulate, compress

import numpy as np
from numpy.typing import NDArray

from ensembleuq.tables.date_text import is_date, parse_clock
from ensembleuq.tables.missing import NO_VALUE, is_missing_marker
from ensembleuq.tables.numbers import UNIT, is_number

Texts = NDArray[np.object_]
Mask = NDArray[np.bool_]

_UNIT_LABEL = re.compile(rf"{UNIT}|[\[(].*[\])]")
_UNITS_TITLE = re.compile(r"(?i)(units?|einheit|uom):?")
_LETTER = re.compile(r"[^\W\d_]")


@dataclass
class Header:
    """The column names, and which columns below them hold numbers or dates."""

    names: list[str]
    row_number: int  # 0 if the file has no names
    last_row_number: int  # of the units and descriptions under the names
    is_measured: Mask
    rows: Texts  # from the groups above the names to the last description

    def is_repeated_in(self, cells: Texts) -> bool:
        """Whether a later row repeats the names, or another row of the header."""
        return [*cells] == self.names or bool((self.rows == cells).all(axis=1).any())


def is_value(text: str) -> bool:
    """Whether `text` is a number, a date or a time of day."""
    return bool(text) and (is_number(text) or is_date(text) or not np.isnan(parse_clock(text)))


def is_word(text: str) -> bool:
    """Whether `text` could be a name: it is neither a value nor a marker such as ``#N/A``."""
    return bool(_LETTER.search(text)) and not NO_VALUE.fullmatch(text) and not is_value(text)


def is_prose(text: str) -> bool:
    """Whether `text` is a word, and none that people write in place of a measurement."""
    return is_word(text) and not is_missing_marker(text)


def is_heading(texts: Texts, is_measured: Mask) -> bool:
    """Whether a row has distinct words over most of the measured columns."""
    return len(set(filter(is_prose, texts[is_measured]))) > max(1, is_measured.sum() / 2)


def find_header(
    texts: Texts, row_numbers: NDArray[np.int_], expected: Collection[str], is_optional: bool
) -> Header:
    """Find the header in `texts`, the first non-blank rows of a file.

    It is the row above the records with the most `expected` names, and then the most words. If it
    `is_optional`, a file of bare numbers has none.
    """
    values = np.frompyfunc(is_value, 1, 1)(texts).astype(bool)
    words = np.frompyfunc(is_word, 1, 1)(np.where(values, "", texts)).astype(bool)
    has_value = values.any(axis=1)
    is_tabular = _find_tabular_rows(texts, has_value)
    is_data = is_tabular & has_value
    is_measured = values[is_data].sum(axis=0) >= np.maximum(words[is_data].sum(axis=0), 1)
    is_record = is_data & ~words[:, is_measured].any(axis=1)
    is_record &= values[:, is_measured].sum(axis=1) > is_measured.sum() / 2

    is_used = (texts[is_record] != "").any(axis=0) | ~is_record.any()
    used_words = map(compress, texts, words & is_used, strict=True)
    word_counts = np.array([len(set(row)) for row in used_words])
    expected_counts = np.array([len(set(row).intersection(expected)) for row in texts])
    is_after_gap = np.diff(row_numbers, prepend=-1) > 1
    # A line or two such as "Batch, 17" can pass for records, so a header may stand below them.
    records_above = np.cumsum(is_record) - is_record
    is_candidate = (records_above == 0) | (~has_value & (is_after_gap | (records_above < 3)))
    scores = expected_counts * (len(is_used) + 2) + (is_tabular & is_candidate) * (word_counts + 1)
    first = _break_tie(np.flatnonzero(scores == scores.max()), texts, is_after_gap, is_record)
    if not (expected_counts[first] or _is_header(texts[first], words[first], is_measured)):
        if is_optional and values[0].all():
            return Header([""] * len(is_used), 0, 0, is_measured, texts[:0])
        raise ValueError(f"no row of column names stands above row {row_numbers[first]}; add one")

    names, last, groups = texts[first].copy(), first, None
    while last + 1 < len(texts) and _describes_columns(texts[last + 1], names, is_measured):
        last += 1
        if (words[last] & is_measured & (names == "")).any():  # the first row named only groups
            names, groups = np.where(words[last], texts[last], names), names
    if first and not is_after_gap[first] and groups is None:
        above = first - 1
        if is_tabular[above] and not has_value[above] and words[above].sum() > 1:
            names = np.where((names == "") & words[above] & is_used, texts[above], names)
        groups = texts[above]
    names[0] = re.sub(r"^# (?!of )", "", names[0])  # as numpy.savetxt writes it
    qualified = [*names] if groups is None else _qualify_names([*names], groups, expected)
    rows = texts[first - bool(first and groups is not None) : last + 1]
    return Header(qualified, row_numbers[first], row_numbers[last], is_measured, rows)


def _qualify_names(names: list[str], groups: Texts, expected: Collection[str]) -> list[str]:
    """Prefix repeated names with the group above them, which extends right to the next group."""
    extended: Iterable[str] = accumulate(groups, lambda left, group: group or left)
    full_names = [f"{group} {name}".strip() for group, name in zip(extended, names, strict=True)]
    name_counts, full_counts = Counter(names), Counter(full_names)
    return [
        full if name and (name_counts[name] > full_counts[full] or full in expected) else name
        for name, full in zip(names, full_names, strict=True)
    ]


def _find_tabular_rows(texts: Texts, has_value: Mask) -> Mask:
    """Mark the rows that are neither a narrow title nor a line such as ``Plant:, Mill 2``."""
    rows = [[text for text in row if text] or [""] for row in texts]
    widths = np.array([len(row) for row in rows])
    is_key_value = np.array([row[0].endswith(":") and not row[-1].endswith(":") for row in rows])
    later_widths = widths[has_value][has_value.sum() // 2 :] if has_value.any() else widths
    return ~is_key_value & (widths >= later_widths.max() / 2)


def _break_tie(tied: NDArray[np.intp], texts: Texts, is_after_gap: Mask, is_record: Mask) -> int:
    """Of rows that look equally like a header, take the one with the most records under it."""
    starts = [tied[0]]
    for row in tied[1:]:
        if is_after_gap[row] and not is_after_gap.all() and (texts[row] != texts[starts[-1]]).any():
            starts.append(row)
    return starts[np.add.reduceat(is_record.astype(int), starts).argmax()]


def _is_header(texts: Texts, words: Mask, is_measured: Mask) -> bool:
    """Whether a row names columns. Numbers pass as names if they count up, as wavelengths do."""
    values = np.array([*map(is_value, texts)])
    numbers = [float(text) for text in texts[values] if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text)]
    steps, is_whole = np.diff(numbers), all(map(str.isdecimal, texts[values]))
    if len(numbers) == values.sum() and (steps > 0).all():
        if is_whole:
            is_even = len(numbers) > 2 and len(set(steps)) == 1
            return bool(words[is_measured].any() or is_even or (words.any() and not numbers))
        if len(numbers) > 20 and words[is_measured].any():  # too many to rise by chance
            return True
    return bool(words[is_measured].sum() > values[is_measured].sum())


def _describes_columns(texts: Texts, names: Texts, is_measured: Mask) -> bool:
    """Whether a row under the header gives units or descriptions, not a first record."""
    if any(is_value(text) and text != "1" for text in texts):
        return False
    labels = [text for text in texts[is_measured] if not is_missing_marker(text)]
    if any(map(_UNIT_LABEL.fullmatch, labels)) or _UNITS_TITLE.fullmatch(texts[0]):
        return True
    return any(map(is_word, texts[is_measured & (names == "")])) or is_heading(texts, is_measured)
