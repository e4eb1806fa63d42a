"""Convert a column to floats."""

import re
import unicodedata

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ensembleuq.censoring import (
    BELOW_DETECTION,
    MIN_MEASURED,
    encode_censored_value,
    estimate_detection_limit,
)
from ensembleuq.tables.converters.base import CLOCK_NAME, ConversionOptions, ConvertedColumn
from ensembleuq.tables.missing import BRACKETED, CENSORED, NO_VALUE, is_missing_marker
from ensembleuq.tables.numbers import OTHER_MARK, UNIT
from ensembleuq.tables.text_column import TextColumn

MAX_GRADE = 9  # whole numbers up to this, beside any word, are grades: 1, 2, Reject
MAX_SIZE_COUNT = 12  # so few distinct whole numbers, beside several words, are sizes: 12, 16, A, B
MAX_THOUSANDS_RATIO = 20  # to the largest other value, for 648.125 to be read as 648125

_DURATION_NAME = re.compile(r"(?i)time|zeit|durat|dauer|cycle|m:ss|h:mm|[(\[](h|min)[)\]]")
_LETTERED_NUMBER = re.compile(r"\d+-?[A-Za-z]")


def find_rejection(name: str, column: TextColumn) -> str | None:
    """Say why `column` does not hold numbers."""
    if column.is_free_text():
        return "it holds text"
    numbers = column.numbers
    is_measured = numbers.is_number & numbers.select_cells("direction", 0)
    if not is_measured.any():
        shapes = column.shapes.strings
        if not all(not s or NO_VALUE.fullmatch(s) or CENSORED.fullmatch(s) for s in shapes):
            return "it holds text"
        bounds = [*filter(CENSORED.fullmatch, column.count_words(~is_measured))]
        return "its bounds, such as <5 and >5, are classes" if len(bounds) > 1 else None
    if all(":" in unit for unit in numbers.get_distinct("unit")):
        is_typed = column.is_typed is not None and column.is_typed.any()
        is_duration = (is_typed or _DURATION_NAME.search(name)) and not CLOCK_NAME.fullmatch(name)
        return None if is_duration else "it could hold times of day"
    is_integer = all(numbers.get_distinct("is_integer"))
    if is_integer and numbers.has_codes():
        return "its codes would lose a leading zero or their last digits"
    words = column.count_words(~numbers.is_number)
    if not (words := {word: n for word, n in words.items() if not is_missing_marker(word)}):
        return None
    distinct = pd.unique(numbers.values[is_measured])
    number_count, word_count = column.count_rows(is_measured), sum(words.values())
    if is_integer:
        is_label = (
            word_count >= number_count
            or np.abs(distinct).max() <= MAX_GRADE
            or (
                len(distinct) <= MAX_SIZE_COUNT and len(words) > 1 and word_count > number_count / 4
            )
            or any(n > 1 and _LETTERED_NUMBER.fullmatch(word) for word, n in words.items())
        )
    else:
        is_label = word_count >= number_count and len(distinct) < len(words)
    return f"its numbers are labels, like {next(iter(words))!r}" if is_label else None


def convert_cells(name: str, column: TextColumn, options: ConversionOptions) -> ConvertedColumn:
    """Return floats, with NaN for a word and an encoded value for a bound."""
    numbers, notes = column.numbers, []
    words = column.count_words(~numbers.is_number)
    bracket_count = sum(count for word, count in words.items() if BRACKETED.fullmatch(word))
    if bracket_count > max(4, column.count_rows() / 10):  # too many to be doubtful results
        raise ValueError(f"{bracket_count:,} numbers are in brackets; if negative, write a minus")
    values = _apply_decimal_mark(column, options)
    unit = _get_unit(name, column)
    if unit == "%" and "%" not in name:
        values = np.round(values / 100, 14)  # 8.2 / 100 alone is not 0.082
        notes.append("percentages are read as fractions (5% is 0.05)")
    elif unit not in ("", "%") and ":" not in unit:
        notes.append(f"the unit {unit} beside the numbers is dropped, not converted")

    is_censored = np.zeros(len(column), bool)
    if any(numbers.get_distinct("direction")) or any(map(BELOW_DETECTION.fullmatch, words)):
        values, is_censored = _encode_bounds(column, values, name in options.targets)
    if is_censored.any():
        notes.append(
            f"results such as {column.texts[is_censored.argmax()]} are kept as lying "
            f"beyond their bound ({column.count_rows(is_censored):,} of them)"
        )
    words = column.count_words(np.isnan(values))
    series = pd.Series(values, copy=False)
    return ConvertedColumn(series, "number", notes, words, is_censored=bool(is_censored.any()))


def find_file_decimals(columns: list[TextColumn]) -> frozenset[str]:
    """Return the decimal marks that the file's columns of numbers show, or else imply."""
    parsed = [column.numbers for column in columns if not column.is_free_text()]
    parsed = [numbers for numbers in parsed if numbers.share >= 0.5]
    groupings = {mark for numbers in parsed for mark in numbers.get_distinct("grouping") if mark}
    decimals = {mark for numbers in parsed for mark in numbers.decimals}
    return frozenset(decimals or map(OTHER_MARK.__getitem__, groupings))


def _encode_bounds(
    column: TextColumn, values: NDArray[np.float64], is_target: bool
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    numbers, shapes = column.numbers, column.shapes
    directions = numbers.select_cells("direction", 1).astype(np.int8)
    directions[numbers.select_cells("direction", -1)] = -1
    # An input's bound serves as its value, which the least of a very few would overstate.
    if is_target or column.count_rows(numbers.is_number) >= MIN_MEASURED:
        is_undetected = shapes.expand_mask([*map(BELOW_DETECTION.fullmatch, shapes.strings)])
        values = np.where(is_undetected, estimate_detection_limit(values), values)
        directions[is_undetected] = -1
    return encode_censored_value(values, directions), (directions != 0) & ~np.isnan(values)


def _apply_decimal_mark(column: TextColumn, options: ConversionOptions) -> NDArray[np.float64]:
    numbers = column.numbers
    values, groupings = numbers.values, numbers.get_distinct("grouping") - {""}
    for mark, is_ambiguous in numbers.ambiguous.items():
        if mark != _choose_decimal_mark(column, options):
            values = np.where(is_ambiguous, np.round(1000 * values), values)
    # A spreadsheet in another locale turns 1.204518833 into 1.204.518.833, which is no billion.
    for mark in groupings & _get_one_mark(numbers.decimals, options.decimal, options.file_decimals):
        values = np.where(numbers.select_cells("grouping", mark), np.nan, values)
    return values


def _get_one_mark(*evidence: set[str] | frozenset[str] | str | None) -> set[str]:
    """Return the marks of the first evidence that has any, unless it has both."""
    marks = set(next(filter(None, evidence), ()))
    return marks if len(marks) == 1 else set()


def _choose_decimal_mark(column: TextColumn, options: ConversionOptions) -> str:
    """Decide how to read the cells such as ``1,234``."""
    numbers, usual = column.numbers, options.usual_decimal
    written, file_marks = set(numbers.ambiguous), set(options.file_decimals)
    if len(written) == 1 and numbers.decimals == written:
        return min(written)
    if options.decimal:
        return options.decimal
    if options.separator == "," and written == {"."}:
        file_marks.add(".")  # commas between cells are evidence as good as another column
    if usual and not file_marks:
        is_same_locale = (usual, options.separator) in ((".", ","), (",", ";"))
        file_marks = {usual} if is_same_locale or written == {usual} else set()
    is_unresolved = np.logical_or.reduce([*numbers.ambiguous.values()])
    for mark in _get_one_mark(numbers.decimals, file_marks):
        # Among 650,5 and 652,25, a 648.125 is more likely a typing error than 648 thousand.
        sizes = np.abs(numbers.values)
        largest = sizes[numbers.is_number & ~is_unresolved].max(initial=0) or np.inf
        is_grouped = numbers.ambiguous.get(OTHER_MARK[mark], False)
        if not (is_unresolved := is_grouped & (1000 * sizes > MAX_THOUSANDS_RATIO * largest)).any():
            return mark
    raise ValueError(
        f"{column.describe_cell(is_unresolved)} can be read two ways; "
        "name the decimal mark with --decimal . or --decimal ,"
    )


def _get_unit(name: str, column: TextColumn) -> str:
    """Return the one unit that stands beside the numbers, or ``""``."""
    numbers = column.numbers
    if numbers.get_distinct("unit") <= {""}:
        return ""
    units = dict.fromkeys(shape.unit for shape in numbers.formats if shape)  # in order of rows
    cells = {unit: numbers.select_cells("unit", unit) for unit in units}
    if not any(":" in unit or (unit == "%" and "%" not in name) for unit in cells):
        cells.pop("", None)  # A bare number is in the same unit; 8.5 beside 8.5% may not be.
    if len(cells) > 1:
        first, second, *_ = map(column.describe_cell, cells.values())
        raise ValueError(f"{first} and {second} differ in unit; write them all in one unit")
    ((unit, mask),) = cells.items()
    if ":" in unit:
        return unit
    if "9" in unit:  # the digit of kg/m3, as its shape has it
        unit = column.texts[mask.argmax()].as_py()[-len(unit) :]
    heading = re.search(rf"[(\[]({UNIT})[)\]]", name)
    if heading and _normalise_unit(heading[1]) != _normalise_unit(unit):
        raise ValueError(f"numbers in {unit} stand under {heading[1]}; use one unit")
    return unit


def _normalise_unit(unit: str) -> str:
    return unicodedata.normalize("NFKC", re.sub(r"deg|[°º ]", "", unit))
