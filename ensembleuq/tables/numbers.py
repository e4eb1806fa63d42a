"""Parse numbers as plants write them: either decimal mark, grouped digits, a bound, a unit."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ensembleuq.censoring import DIRECTIONS
from ensembleuq.tables.shapes import (
    Shapes,
    cast_texts,
    get_bytes,
    get_nonempty_mask,
    get_shape,
    map_distinct,
    replace_commas,
)

_SIMPLE_UNIT = r"(?:[µμumckMG]?(?:m|g|Pa|N|Wh?|V|bar|l|Hz|J|s)|min|h|t|ppm|psi|rpm|in|ft|lbs?)"
UNIT = rf"(?:[%$€£]|[°º] ?[CF]?|deg ?[CF]|{_SIMPLE_UNIT}[²³\d]?(?:/\w+)?)"
_NUMBER = re.compile(
    r"(?:(?P<bound>[<>≤≥])=? ?)?(?P<sign>[-+−–] ?)?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'’ ]{0,60}[0-9])?\.?)"
    r"(?:[eE](?P<exponent>[-+]?[0-9]{1,3})"
    r"|(?: ?[x×·*] ?(?P<base>[0-9]{2}))?(?P<power>[⁺⁻]?[⁰¹²³⁴-⁹]{1,2}))?"
    rf"(?(sign)|(?P<trailing_sign>-)?)(?: ?± ?[0-9.,]+)?(?: ?(?P<unit>{UNIT}))?"
)
_PLAIN_NUMBER = re.compile(r"[-+]?[9.,]+([eE][-+]?9+)?")
_DURATION = re.compile(r"[0-9]+(:[0-9]{2}){1,2}([.,][0-9]+)?")
_GROUPED = r"(\d*|\d{1,3}(?P<group>[%s'’ ])(\d\d,)*\d{3}((?P=group)\d{3})*)([%s]\d*)?"
OTHER_MARK = {".": ",", ",": "."}
_DIGITS_BY_DECIMAL = {mark: re.compile(_GROUPED % (OTHER_MARK[mark], mark)) for mark in ".,"}
MAX_EXACT_DIGITS = 15  # that a float holds


@dataclass(frozen=True)
class NumberShape:
    """What the shape of a cell says about its number."""

    decimal: str = ""  # the decimal mark that it contains
    is_ambiguous: bool = False  # that mark could group thousands instead, as in 1,234
    grouping: str = ""  # the point of 1.234.567, which has no decimal mark
    direction: int = 0  # -1 for <0.1, and 1 for >100
    unit: str = ""  # for a duration, its fields: 0:00 or 0:00:00
    is_integer: bool = False
    is_plain: bool = False  # Arrow parses it, given a decimal point


@lru_cache(maxsize=4096)
def parse_number_shape(shape: str) -> NumberShape | None:
    """Describe the numbers that have this `shape`, or return None if it is no number's."""
    if _DURATION.fullmatch(shape):
        return NumberShape(unit="0" + ":00" * shape.count(":"))
    if not (match := _NUMBER.fullmatch(shape)):
        return None
    digits, has_exponent = match["digits"], bool(match["exponent"] or match["power"])
    if not (marks := [mark for mark in ".," if _DIGITS_BY_DECIMAL[mark].fullmatch(digits)]):
        return None
    decimal = next((mark for mark in marks if mark in digits), "")
    grouping = "" if decimal else next((mark for mark in ".," if mark in digits), "")
    is_ungrouped = digits.count(".") + digits.count(",") < 2
    return NumberShape(
        decimal,
        is_ambiguous=bool(decimal) and len(marks) == 2 and not has_exponent,
        grouping=grouping,
        direction=DIRECTIONS.get(match["bound"], 0),
        unit=match["unit"] or "",
        is_integer=not (decimal or grouping or has_exponent),
        is_plain=is_ungrouped and bool(_PLAIN_NUMBER.fullmatch(shape)),
    )


def is_number(text: str) -> bool:
    """Whether `text` is a number under either decimal mark, or a duration, and not a bound."""
    shape = parse_number_shape(get_shape(text))
    return shape is not None and not shape.direction


def _parse_number(text: str) -> float:
    """Return the number in one cell, or NaN. Durations are left to `_parse_durations`."""
    match, shape = _NUMBER.fullmatch(text), parse_number_shape(get_shape(text))
    if not (match and shape):
        return np.nan
    mantissa = re.sub(rf"[^0-9{shape.decimal}]", "", match["digits"]).replace(",", ".")
    exponent = match["exponent"] or "0"
    if match["power"]:
        if (match["base"] or mantissa) != "10":
            return np.nan  # a footnote's mark
        mantissa = mantissa if match["base"] else "1"
        exponent = unicodedata.normalize("NFKC", match["power"]).replace("−", "-")
    is_negative = match["trailing_sign"] or (match["sign"] or "+")[0] != "+"
    return float(f"{'-' if is_negative else ''}{mantissa}e{exponent}")


def _parse_durations(texts: pa.StringArray) -> NDArray[np.float64]:
    """Parse cells such as ``2:30`` that have equally many fields, in the unit of the first."""
    split = pc.split_pattern(replace_commas(texts), ":")
    fields = split.flatten().cast(pa.float64()).to_numpy().reshape(len(texts), -1).T
    return reduce(lambda total, field: 60 * total + field, fields) / 60 ** (len(fields) - 1)


def parse_numbers(texts: pa.StringArray, shapes: Shapes) -> NDArray[np.float64]:
    """Return each cell's finite number, or NaN. Any single point or comma is a decimal mark."""
    formats = [*map(parse_number_shape, shapes.strings)]
    if not any(formats):
        return np.full(len(texts), np.nan)
    has_comma = any(form and form.decimal == "," for form in formats)
    is_plain = shapes.expand_mask([form and form.is_plain for form in formats])
    plain = replace_commas(texts) if has_comma else texts
    values = cast_texts(plain, is_plain, pa.float64())
    is_irregular = shapes.expand_mask([form and not form.is_plain for form in formats])
    for unit in {form.unit for form in formats if form and ":" in form.unit}:
        is_duration = shapes.expand_mask([form and form.unit == unit for form in formats])
        values[is_duration] = _parse_durations(texts.filter(is_duration))
        is_irregular &= ~is_duration
    if is_irregular.any():
        irregular = texts.filter(is_irregular)
        values[is_irregular] = map_distinct(_parse_number, irregular, pa.float64()).to_numpy()
    values[np.isinf(values)] = np.nan
    return values


def cast_numbers(texts: pa.StringArray, decimal: str) -> NDArray[np.float64] | None:
    """Return the values if each cell is empty or a plain number with this `decimal` mark."""
    if decimal == ",":
        if (get_bytes(texts) == ord(".")).any():
            return None
        texts = replace_commas(texts)
    is_filled = get_nonempty_mask(texts)
    try:
        values = cast_texts(texts, is_filled, pa.float64())
    except pa.ArrowInvalid:
        return None
    return values if (np.isfinite(values) == is_filled).all() else None


class ParsedNumbers:
    """The cells of a column that are numbers, before its decimal mark is chosen.

    Attributes
    ----------
    values : ndarray
        NaN for any other cell. Here ``1,234`` and ``1.234`` are both 1.234, and ``<5`` is 5.
    is_number : ndarray of bool
    share : float
        The fraction of the cells that are numbers.
    formats : list
        The `NumberShape` of each distinct shape, or None.
    ambiguous : dict
        By mark, the mask of the cells such as ``1,234``.
    decimals : set of str
        The decimal marks of the cells that read only one way.
    """

    def __init__(
        self, values: NDArray[np.float64], shapes: Shapes, is_typed: NDArray[np.bool_] | None
    ) -> None:
        self.values, self.shapes, self.is_number = values, shapes, ~np.isnan(values)
        self.share = np.count_nonzero(self.is_number) / max(len(values), 1)
        self.formats = [*map(parse_number_shape, shapes.strings)]
        self.ambiguous: dict[str, NDArray[np.bool_]] = {}
        self.decimals: set[str] = set()
        for mark in self.get_distinct("decimal") - {""}:
            has_mark = self.select_cells("decimal", mark)
            if is_typed is not None:  # a workbook's own numbers are no evidence of its user's mark
                has_mark &= ~is_typed
            is_ambiguous = has_mark & self.select_cells("is_ambiguous", True)
            if is_ambiguous.any():
                is_ambiguous &= np.abs(self.values) >= 1
            if is_ambiguous.any():
                self.ambiguous[mark] = is_ambiguous
            if (has_mark & ~is_ambiguous).any():
                self.decimals.add(mark)

    def get_distinct(self, attribute: str) -> set:
        """Return the values that an `attribute` of `NumberShape` takes in this column."""
        return {getattr(shape, attribute) for shape in self.formats if shape}

    def select_cells(self, attribute: str, value: object) -> NDArray[np.bool_]:
        """Mark the numbers whose `NumberShape` has this `value` of `attribute`."""
        is_selected = [shape and getattr(shape, attribute) == value for shape in self.formats]
        return self.shapes.expand_mask(is_selected)

    def has_codes(self) -> bool:
        """Whether a cell of digits would lose a leading zero, or its last digits, as a float."""
        lengths = np.array([len(shape) * shape.isdecimal() for shape in self.shapes.strings], int)
        if lengths.max(initial=0) > MAX_EXACT_DIGITS:
            return True
        least_values = np.where(lengths > 1, 10.0 ** (lengths - 1), -np.inf)
        return bool((self.values < least_values.take(self.shapes.codes)).any())
