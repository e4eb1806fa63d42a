"""Parse the text of one day, month or time of day."""

import datetime as dt
import re
from contextlib import suppress
from functools import lru_cache

import numpy as np

DATE_ORDERS = ("dmy", "mdy", "ymd")
MIN_YEAR, MAX_YEAR = 1900, 2200  # outside these, a date is a placeholder or a code

# In English, German, French, Spanish, Italian, Dutch and Portuguese.
_MONTH_NAMES = (
    "january januar jänner janvier enero gennaio januari janeiro",
    "february februar février fevrier febrero febbraio februari fevereiro",
    "march märz maerz mrz mars marzo maart mrt março",
    "april avril abril aprile",
    "may mai mayo maggio mei maio",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août aout agosto augustus",
    "september septembre septiembre setiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dicembre dezembro",
)
_MONTH_BY_PREFIX = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"  # juin or juillet
}
_NAME = r"[^\W\d_]{3,10}"
_DAY = re.compile(
    r"(?i)(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:"
    r"(\d{4}|\d\d?)(?P<mark>[-/.]) ?(\d\d?)(?P=mark) ?(\d{4}|\d\d?)\.?"
    r"|(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]"
    rf"|(\d{{4}}|\d\d?)(?:st|nd|rd|th)?[-/. ]{{0,2}}({_NAME})[-/., ]{{0,2}}(\d{{4}}|\d\d)"
    rf"|({_NAME})[-/. ]{{1,2}}(\d\d?)(?:st|nd|rd|th)?[-/, ]{{1,2}}(\d{{4}}|\d\d))"
)
_MONTH_FORMS = [
    re.compile(rf"(?P<year>\d{{4}})[-/ ](?P<month>\d\d|{_NAME})"),
    re.compile(r"(?P<year>\d{4})[年년] ?(?P<month>\d\d?)[月월]"),
    re.compile(r"(?P<month>\d\d?)[-/.](?P<year>\d{4})"),
    re.compile(rf"(?P<month>{_NAME})\.?[-/ ](?P<year>\d{{4}}|\d\d)"),
]
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)(?:[T _]?(\d\d)(\d\d)(\d\d)?)?")
_CLOCK = re.compile(
    r"(?i)([01]?\d|2[0-4]):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?(?:([ap])\.? ?m\.?)?"
    r" ?(?:z|utc|uhr|[a-z]{2,3}[tz])? ?(?:([-+])(\d\d):?(\d\d)?)?"
)
_SECONDS = re.compile(r".[^:]*:99(:99(?:[.,]9{1,9})?)(?![\d.,:])")
_BEFORE_CLOCK = re.compile(r"[T :_](?=\d\d?:\d\d)|(?<=\d{4}) (?=\d\d?\.\d\d(?:\.\d\d)?$)")


def _make_date(year: str, month: str, day: str) -> dt.date | None:
    century = 0 if len(year) == 4 else 2000 if year < "69" else 1900  # as strptime's %y
    with suppress(ValueError):
        date = dt.date(
            century + int(year), int(_MONTH_BY_PREFIX.get(month.lower(), month)), int(day)
        )
        return date if len(year) > 1 and MIN_YEAR <= date.year <= MAX_YEAR else None
    return None


@lru_cache(maxsize=4096)
def parse_day(text: str) -> dict[str, dt.date]:
    """Return the day that `text` names under each of the `DATE_ORDERS` that makes it one."""
    if not (match := _DAY.fullmatch(text.rstrip(","))):
        return {}
    parts = [part for part in match.groups() if part and part != match["mark"]]
    fixed_order = None if match["mark"] else "dmy" if parts[0].isdigit() else "mdy"
    if parts[0].isdigit() and len(parts[0]) == 4:
        fixed_order = "ymd"
    days = {
        order: _make_date(*(parts[(fixed_order or order).index(field)] for field in "ymd"))
        for order in DATE_ORDERS
    }
    return {order: day for order, day in days.items() if day}


def match_month(text: str) -> re.Match[str] | None:
    """Match the form of a ``year`` and a ``month``, which need not be valid."""
    return next(filter(None, (form.fullmatch(text) for form in _MONTH_FORMS)), None)


def parse_month(text: str) -> dt.date | None:
    """Return the first day of a month such as ``2024-03``, ``03/2024`` or ``Mär 24``."""
    match = match_month(text)
    return _make_date(match["year"], match["month"], "1") if match else None


def is_abbreviated(text: str) -> bool:
    """Whether `text` has a form that `expand_date` rewrites."""
    return bool(_COMPACT.fullmatch(text) or match_month(text))


def expand_date(text: str) -> str:
    """Rewrite a month, or digits such as ``20240131 0600``, in ISO form; leave any other text."""
    if match := _COMPACT.fullmatch(text):
        return "{}-{}-{}T{}:{}:{}".format(*match.groups("00"))
    return str(parse_month(text) or text)


@lru_cache(maxsize=4096)
def parse_clock(text: str) -> float:
    """Return seconds after midnight (in UTC, if `text` gives an offset), or NaN."""
    if not (match := _CLOCK.fullmatch(text)):
        return np.nan
    hour, minute, second, meridiem, sign, zone_hour, zone_minute = match.groups("")
    hours = int(hour) % 12 + 12 * (meridiem in "pP") if meridiem else int(hour)
    offset = int(f"{sign}1") * (int(zone_hour or 0) * 60 + int(zone_minute or 0))
    return (hours * 60 + int(minute) - offset) * 60 + float(second.replace(",", ".") or 0)


def find_day_end(text: str) -> int:
    """Return the index of the character that parts the day from a time, or else the length."""
    return match.start() if (match := _BEFORE_CLOCK.search(text)) else len(text)


def find_seconds(shape: str) -> slice:
    """Return the slice of ``:99.9`` in the shape of a time such as ``9:99:99.9 PM``, if any."""
    return slice(*match.span(1)) if (match := _SECONDS.match(shape)) else slice(0, 0)


def parse_day_suffix(suffix: str) -> float:
    """Return the seconds after midnight in the text from `find_day_end` on, or NaN."""
    clock = suffix[1:] or "0:00"
    return parse_clock(clock if ":" in clock else clock.replace(".", ":"))


def is_date(text: str) -> bool:
    """Whether `text` is a day, with or without a time, in any order."""
    end = find_day_end(text)
    return bool(parse_day(text[:end])) and not np.isnan(parse_day_suffix(text[end:]))
