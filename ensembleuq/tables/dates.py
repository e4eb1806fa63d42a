"""Parse a column of dates, without guessing between day-first and month-first."""

import datetime as dt
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ensembleuq.tables import date_text
from ensembleuq.tables.date_text import DATE_ORDERS, MAX_YEAR, MIN_YEAR
from ensembleuq.tables.shapes import (
    Shapes,
    cast_texts,
    get_nonempty_mask,
    map_distinct,
    replace_commas,
    replace_texts,
    slice_texts,
)
from ensembleuq.tables.text_column import TextColumn

Timestamps = NDArray[np.datetime64]

_ISO_TIME = r"[T ]99:99(:99(\.9{1,6})?)?"
_ISO_SHAPES = {None: f"^9999-99-99({_ISO_TIME})?$", "UTC": f"^9999-99-99{_ISO_TIME}(Z|[-+]99:?99)$"}
_ZONE_SHAPE = r"(?i)9:99[9:.,apm ]*(z|utc|gmt|[-+]99)"
_SERIAL_EPOCH, _UNIX_EPOCH = np.datetime64("1899-12-30", "us"), np.datetime64(0, "us")


class ParsedDates(NamedTuple):
    """The `values` or NaT, and the order of day and month if it mattered."""

    values: Timestamps
    date_order: str | None
    is_utc: bool


def is_serial_date(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Mark what could be a spreadsheet's count of days, from 1982 to 2064."""
    return (values >= 30_000) & (values < 60_000)


def is_unix_time(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Mark what could be Unix seconds or milliseconds, from 2001 to 2033."""
    return ((values >= 1e9) & (values < 2e9)) | ((values >= 1e12) & (values < 2e12))


def parse_dates(column: TextColumn, date_order: str | None, usual_order: str | None) -> ParsedDates:
    """Parse `column`, given the date orders of the user and of an earlier file."""
    if column.runs:
        cells, lengths = column.runs
        dates = parse_dates(cells, date_order, usual_order)
        return dates._replace(values=dates.values.repeat(lengths))
    texts, shapes = column.texts, column.shapes
    values = np.full(len(column), "NaT", "datetime64[us]")
    is_pending, is_utc = column.is_filled.copy(), bool(shapes.match(_ZONE_SHAPE).any())
    for zone, pattern in _ISO_SHAPES.items():
        if (is_iso := shapes.expand_mask(shapes.match(pattern))).any():
            with suppress(pa.ArrowInvalid):  # such as 24:00, which is left to `_parse_texts`
                np.copyto(values, cast_texts(texts, is_iso, pa.timestamp("us", zone)), where=is_iso)
                is_pending &= ~is_iso
    if is_pending.any() and column.numbers.is_number.any():
        numbers = column.numbers.values
        is_serial, is_unix = is_serial_date(numbers), is_unix_time(numbers)
        values[is_serial] = _SERIAL_EPOCH + to_timedelta(np.round(numbers[is_serial] * 86_400))
        seconds = numbers[is_unix] / np.where(numbers[is_unix] < 1e12, 1, 1000)
        values[is_unix] = _UNIX_EPOCH + to_timedelta(seconds)
        is_pending &= ~(is_serial | is_unix)
        is_utc |= bool(is_unix.any())
        shapes = Shapes.from_texts(texts)  # one shape may have stood for all, as for 03.2024
    order = None
    if is_pending.any():
        is_abbreviated = shapes.expand_mask([*map(date_text.is_abbreviated, shapes.strings)])
        expanded = replace_texts(date_text.expand_date, texts, is_abbreviated)
        if expanded is not texts or not is_pending.all():
            texts = expanded.filter(is_pending)
            shapes = Shapes.from_texts(texts)
        values[is_pending], order = _parse_texts(texts, shapes, date_order, usual_order)
    first, end = np.datetime64(str(MIN_YEAR), "us"), np.datetime64(str(MAX_YEAR + 1), "us")
    values[(values < first) | (values >= end)] = "NaT"
    return ParsedDates(values, order, is_utc)


def to_timedelta(seconds: NDArray[np.float64]) -> NDArray[np.timedelta64]:
    """Convert to whole microseconds; NaN becomes NaT."""
    return np.round(seconds * 1e6).astype("timedelta64[us]")


def parse_clocks(
    texts: pa.StringArray, parse: Callable[[str], float] = date_text.parse_clock
) -> NDArray[np.float64]:
    """Return `parse` of each time of day, with one call for all the seconds of a minute."""
    shapes = Shapes.from_texts(texts)
    before, fields, after = slice_texts(
        texts, shapes, [*map(date_text.find_seconds, shapes.strings)]
    )
    minutes = map_distinct(parse, pc.binary_join_element_wise(before, after, ""), pa.float64())
    has_seconds = get_nonempty_mask(fields)
    digits = replace_commas(pc.ascii_ltrim(fields, ":"))
    seconds = np.where(has_seconds, cast_texts(digits, has_seconds, pa.float64()), 0)
    return np.where(seconds < 60, minutes.to_numpy() + seconds, np.nan)


def _parse_texts(
    texts: pa.StringArray, shapes: Shapes, date_order: str | None, usual_order: str | None
) -> tuple[Timestamps, str | None]:
    """Parse each distinct day and each distinct minute of the day once."""
    day_slices = [slice(0, date_text.find_day_end(shape)) for shape in shapes.strings]
    _, day_texts, suffixes = slice_texts(texts, shapes, day_slices)
    encoded = day_texts.dictionary_encode()
    seconds = parse_clocks(suffixes, date_text.parse_day_suffix)

    days = {text: date_text.parse_day(text) for text in encoded.dictionary.tolist()}
    readings = {text: by_order for text, by_order in days.items() if by_order}
    order = _choose_order(readings, date_order, usual_order) if readings else "ymd"
    dates = np.array([by_order.get(order) for by_order in days.values()], "datetime64[us]")
    has_mattered = any(len({*map(day.get, DATE_ORDERS)}) > 1 for day in readings.values())
    values = dates[encoded.indices.to_numpy()] + to_timedelta(seconds)
    return values, order if has_mattered else None


def _choose_order(
    readings: dict[str, dict[str, dt.date]], date_order: str | None, usual_order: str | None
) -> str:
    invalid = {o: [text for text, days in readings.items() if o not in days] for o in DATE_ORDERS}
    valid_orders = [order for order in DATE_ORDERS if not invalid[order]]
    if date_order:
        if date_order not in valid_orders:
            text = invalid[date_order][0]
            raise ValueError(f"{text!r} is not a date under --date-order {date_order}")
        return date_order
    if not valid_orders:
        raise ValueError(
            f"{invalid['dmy'][0]!r} cannot be day-first and {invalid['mdy'][0]!r} cannot be "
            "month-first; write the dates one way"
        )
    # 15/01/24 could be in 2015, but that is in question only if it brings the dates closer.
    spans = [np.ptp([days[o].toordinal() for days in readings.values()]) for o in valid_orders]
    if "ymd" in valid_orders[1:] and spans[-1] >= min(spans[:-1]):
        valid_orders.remove("ymd")
    for text, days in readings.items():
        # No country that writes dates with points puts the month first.
        dates = {order: days[order] for order in valid_orders if order != "mdy" or "." not in text}
        if len(set(dates.values())) > 1:
            if usual_order and usual_order in dates:
                return usual_order
            choices = " or ".join(f"{order} for {date}" for order, date in dates.items())
            raise ValueError(f"{text!r} can be read two ways; give --date-order {choices}")
    return valid_orders[0]
