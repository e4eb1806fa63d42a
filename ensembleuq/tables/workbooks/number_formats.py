"""Apply the parts of a spreadsheet's number format that change a cell's meaning.

These are percentages, times, bounds, units, thousands scaling, leading zeros and words shown in
place of a number. Rounding is not applied: the stored digits are kept.
"""

import operator
import re
from dataclasses import dataclass
from functools import cache, cached_property

from ensembleuq.censoring import DIRECTIONS
from ensembleuq.tables.numbers import UNIT

MIN_TIMESTAMP = 30_000  # days; from here on, a time format shows part of a whole date-time

_TOKEN = re.compile(r'(?i)"[^"]*"|[\\_*].|\[[^]]*\]|general|.', re.DOTALL)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=) ?([-+]?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?)\]")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, "=": operator.eq}
_COMPARISONS |= {">": operator.gt, ">=": operator.ge, "<>": operator.ne}


@dataclass(frozen=True, slots=True)
class FormattedCell:
    """A stored `value` that its `format_code` shows as `text`."""

    value: float
    format_code: str
    text: str
    is_quantity: bool = True  # and not a time of day, a code or a word

    def __str__(self) -> str:
        return self.text


@dataclass
class _Section:
    """One of the parts of a format code that semicolons separate."""

    fields: str = ""  # placeholders, in lower case
    prefix: str = ""  # literal text before the first placeholder
    suffix: str = ""
    condition: tuple[str, float] | None = None

    @cached_property
    def is_time(self) -> bool:
        return bool(re.fullmatch(r"[^dy]*[:\[s][^dy]*", self.fields))

    @cached_property
    def has_unit(self) -> bool:
        # Under a literal %, 8.5 is stored as well as shown: it is no fraction.
        return self.suffix.strip() != "%" and bool(re.fullmatch(UNIT, self.suffix.strip()))

    @cached_property
    def is_padded(self) -> bool:
        return bool(re.fullmatch("00+", self.fields))

    @cached_property
    def scale(self) -> int:
        """Each comma after the digits divides by 1000, unless a suffix such as k restores it."""
        comma_count = len(self.fields) - len(self.fields.rstrip(","))
        return 1 if self.suffix.strip().upper() in ("K", "M") else 1000**comma_count

    @cached_property
    def changes_meaning(self) -> bool:
        label = self.prefix.strip()
        if not self.fields:  # an accounting format's dash is a zero
            return any(map(str.isalnum, label))
        if re.search("[dy@]", self.fields):
            return False
        is_scaled = "%" in self.fields or self.scale > 1
        is_labelled = self.has_unit or label[:1] in DIRECTIONS
        return is_scaled or is_labelled or self.is_padded or self.is_time


@cache
def _parse_sections(format_code: str) -> list[_Section]:
    sections = [_Section()]
    for token in _TOKEN.findall(format_code):
        section, lower = sections[-1], token.lower()
        if token == ";":
            sections.append(_Section())
        elif match := _CONDITION.fullmatch(token):
            section.condition = match[1], float(match[2])
        elif lower == "general" or re.fullmatch(r"\[[hms]+\]|[0#?.,%:@dehmsy]", lower):
            section.fields += "#" if lower == "general" else lower
        elif token[0] not in "[_*":  # colours, locales and padding
            literal = token.strip('"') if token[0] == '"' else token[-1]
            if section.fields:
                section.suffix += literal
            else:
                section.prefix += literal
    return [section for section in sections[:3] if "@" not in section.fields]


@cache
def changes_meaning(format_code: str) -> bool:
    """Whether `apply_number_format` can return a cell for this code."""
    return any(section.changes_meaning for section in _parse_sections(format_code))


def apply_number_format(value: float, format_code: str) -> FormattedCell | None:
    """Return what `value` shows, or None if that means the same as the value.

    >>> [str(apply_number_format(0.05, code)) for code in ("0%", "mm:ss", '[<0.1]"<0.1";0.0')]
    ['5%', '72:00', '<0.1']
    """
    if not changes_meaning(format_code):
        return None
    section = _select_section(value, _parse_sections(format_code))
    if not section.changes_meaning or (section.is_time and value >= MIN_TIMESTAMP):
        return None
    fields, label = section.fields, section.prefix.strip()
    if not fields:
        return FormattedCell(value, format_code, label, False)
    if section.is_time:
        is_time_of_day = bool(re.match("[^[]*h", fields))
        return FormattedCell(value, format_code, _format_time(value, fields), not is_time_of_day)
    bound = label[0] if label[:1] in DIRECTIONS else ""
    if not (bound or section.has_unit) and section.is_padded:
        text = f"{value:0{len(fields)}.0f}"
        return FormattedCell(value, format_code, text, False) if value == round(value) else None
    number = section.condition[1] if bound and section.condition else value
    number *= (100 if "%" in fields else 1) / section.scale
    unit = "%" if "%" in fields else section.suffix.strip() if section.has_unit else ""
    return FormattedCell(value, format_code, f"{bound}{number:.15g}{unit}")


def _select_section(value: float, sections: list[_Section]) -> _Section:
    """Without conditions, the sections serve positive numbers, negative numbers and zero."""
    defaults = [(">" if len(sections) > 2 else ">=", 0.0), ("<", 0.0)]
    for section, default in zip(sections[:-1], defaults, strict=False):
        comparison, threshold = section.condition or default
        if _COMPARISONS[comparison](value, threshold):
            return section
    last = sections[-1]
    is_met = not last.condition or _COMPARISONS[last.condition[0]](value, last.condition[1])
    return last if is_met else _Section("#")


def _format_time(days: float, fields: str) -> str:
    """Keep the format's first field, which sets the unit of a duration, and all the seconds."""
    total_seconds, sign = round(abs(days) * 86_400, 3), "-" * (days < 0)
    if "h" not in fields and "m" not in fields:
        return f"{sign}{total_seconds:.15g}"
    minutes, seconds = divmod(total_seconds, 60)
    leading = "{:02}:{:02}".format(*divmod(int(minutes), 60)) if "h" in fields else int(minutes)
    return f"{sign}{leading:0>2}:{seconds:06.3f}".removesuffix(".000")
