"""Sentences about a process log: its errors, its diagnostics and its rows' flags."""

from collections.abc import Callable
from itertools import dropwhile
from typing import Any

import pandas as pd

from ensembleuq.plant.reporting.formatting import format_distinct, pluralise_noun
from ensembleuq.tables.text import listed

MAX_NAMES = 5


def make_process_error(code: str, /, **values: Any) -> ValueError:
    return ValueError(_ERRORS[code](**values))


def _format_period(span: list[float], is_dated: bool) -> str:
    dates = (f"{pd.Timestamp(time, unit='s'):%Y-%m-%d %H:%M}" for time in span)
    return "from " + " to ".join(dates if is_dated else format_distinct(span))


def _describe_no_overlap(log_span: list[float], table_span: list[float], is_dated: bool) -> str:
    return (
        f"The process log runs {_format_period(log_span, is_dated)}, and the table's rows "
        f"{_format_period(table_span, is_dated)}: they do not overlap in time. Export the log for "
        "the period of the rows" + (", and check the order of day and month." if is_dated else ".")
    )


def format_span(span: float, is_dated: bool) -> str:
    """Seconds in their largest one or two units, or else a plain number.

    Examples
    --------
    >>> format_span(5700, True), format_span(90, True), format_span(0, True)
    ('1 h 35 min', '1 min 30 s', '0 min')
    """
    if not is_dated or 0 < span < 60:
        return format_distinct([span])[0] + " s" * is_dated
    minutes, seconds = divmod(round(span), 60)
    parts = [
        (minutes // 1440, "d"),
        (minutes // 60 % 24, "h"),
        (minutes % 60, "min"),
        (seconds, "s"),
    ]
    parts = list(dropwhile(lambda part: not part[0], parts))[:2]
    return " ".join(f"{count} {unit}" for count, unit in parts if count) or "0 min"


def _describe_delay(
    sensor: str,
    delay: float,
    window: float,
    gain: float,
    is_declared: bool,
    extra_count: int,
    is_dated: bool,
) -> str:
    text = (
        f"{sensor}: {'declared ' * is_declared}delay {format_span(delay, is_dated)}, "
        f"window {format_span(window, is_dated)}"
    )
    if extra_count:
        text += f", and {pluralise_noun(extra_count, 'more window')}"
    if gain < 0.005:
        return f"{text}; alone, no better than its latest reading."
    return f"{text}; {gain:.0%} less error than with its latest reading."


def _describe_lookback(needed: float, searched: float, is_dated: bool) -> str:
    text = f"Delays were sought up to {format_span(searched, is_dated)} (--max-lookback)."
    if needed:
        text += f" A prediction needs the last {format_span(needed, is_dated)} of the process log."
    return text


def _describe_laboratory_columns(sensors: list[str]) -> str:
    return (
        f"Not used, since known only with the result: {listed(sensors, MAX_NAMES)}. If one is a "
        "sensor, declare its delay (--delay)."
    )


_ERRORS: dict[str, Callable[..., str]] = {
    "empty_log": lambda: "The process log has no row with a time.",
    "no_sensors": lambda laboratory_columns: (
        "The process log has no sensor whose numbers vary."
        + (f" {_describe_laboratory_columns(laboratory_columns)}" if laboratory_columns else "")
    ),
    "no_logged_results": lambda: (
        "The process log has no reading near the time of any result. Export it for the period "
        "of the results."
    ),
    "invalid_span": lambda span, is_dated: (
        f"The delay or lookback {span!r} must be "
        + ("a time span with its unit, such as 20min" if is_dated else "a number, as the times are")
        + ", and not negative."
    ),
    "delay_beyond_lookback": lambda sensor: (
        f"The declared delay of {sensor} is longer than the longest lookback."
    ),
    "absent_sensors": lambda sensors: (
        f"The process log lacks {listed(sensors, MAX_NAMES)}, which the model needs. Export "
        "every sensor of the model, even one that has not changed."
    ),
    "unknown_delay": lambda sensors: (
        f"A delay is declared for {listed(sensors, MAX_NAMES)}, which the process log lacks."
    ),
    "no_time_column": lambda columns: (
        f"The process log has no time column among {listed(columns, MAX_NAMES)}. "
        "Name it Time, or give it the name of the table's time column."
    ),
    "unreadable_times": lambda column, cell: (
        f"The process log's time column {column!r} holds text such as {cell!r}, and no dates."
    ),
    "table_without_times": lambda: (
        "With a process log, each row of the table needs a time, and none has one."
    ),
    "mixed_time_types": lambda first, second: (
        f"The times of {first} are dates, and those of {second} are plain numbers. "
        "Write both in the same way."
    ),
    "mixed_time_zones": lambda first, second: (
        f"The times of {first} have a time zone, and those of {second} have none, so they may be "
        "hours apart. Export both with a time zone, or both in local time."
    ),
    "no_overlap": _describe_no_overlap,
}

PROCESS_MESSAGES: dict[str, Callable[..., str]] = {
    "process_delay": _describe_delay,
    "process_lookback": _describe_lookback,
    "process_latest_only": lambda sensors: (
        f"Latest reading only, since earlier ones did not help: {listed(sensors, MAX_NAMES)}."
    ),
    "process_no_effect": lambda sensors: (
        f"Not used, since the results show no effect at any delay: {listed(sensors, MAX_NAMES)}."
    ),
    "process_counters": lambda sensors: (
        f"Not used, since a counter that only moves one way: {listed(sensors, MAX_NAMES)}."
    ),
    "process_constant": lambda sensors: (
        f"Not used, since constant in the process log: {listed(sensors, MAX_NAMES)}."
    ),
    "process_laboratory_columns": _describe_laboratory_columns,
    "process_unlogged_results": lambda count: (
        f"Left out {pluralise_noun(count, 'result')} outside the times of the process log."
    ),
    "process_text_columns": lambda columns: (
        f"The process log's text is not used: {listed(columns, MAX_NAMES)}. A category, such as "
        "the product, belongs in the table of results."
    ),
    "process_undated_rows": lambda count: (
        f"Left out {pluralise_noun(count, 'row')} of the process log without a time."
    ),
    "process_repeated_times": lambda count: (
        f"The process log repeats {pluralise_noun(count, 'time stamp')} with other readings, as "
        "when the clocks go back. The first reading of each is used."
    ),
}

# As in `schema_messages.FLAG_MESSAGES`, whose "stuck" serves a process log too.
PROCESS_FLAG_MESSAGES: dict[str, Callable[..., str]] = {
    "short_history": "too little history of {} in the process log".format,
}
