"""Make a `ProcessLog` of a historian's exports, in the wide layout or with a row per reading."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ensembleuq.plant.diagnostic import Diagnostic, make_diagnostic
from ensembleuq.plant.process_log.log import ProcessLog
from ensembleuq.plant.process_log.windows import Readings
from ensembleuq.plant.reporting.process_messages import make_process_error
from ensembleuq.plant.schema.cells import (
    convert_dates,
    convert_numbers,
    convert_to_pandas,
    get_columns,
    infer_kind,
)
from ensembleuq.plant.schema.sentinels import assign_declared_codes, get_sentinel_mask
from ensembleuq.tables.metadata import get_read_metadata
from ensembleuq.tables.reading import read_table
from ensembleuq.tables.text import clean_text, format_cell

# Column names of the layout with a row per reading, the likeliest first.
_TAG_NAMES = [
    r"tag(name|path|id)?",
    r"(sensor|signal|variable|point|item|channel|parameter|attribute|messstelle)(name|id)?|name",
]
_VALUE_NAMES = [r"(tag|float|numeric)?(value|val)|wert|valeur|valor", r"reading|messwert|v"]
_QUALITY_NAMES = [r"(opc|data)?quality(code)?|qualität", r"status(code)?|(is)?good|questionable"]
_TIME_NAMES = [r"(date)?time(stamp)?|zeit(stempel)?"]
_TIME_ZONE = re.compile(r"(?i):\d\d(\.\d+)? ?(z|utc|[-+]\d\d(:?\d\d)?)$")
_BAD_QUALITY = re.compile(
    r"(?i)bad|uncertain|question|doubt|suspect|invalid|fail|err|stale|unreli|schlecht"
    r"|\bno[t ]|^n?o$|nok"
)
_QUALITY_SUFFIX = re.compile(r"(?i)(.+?)[ _.(\[-]+(?:quality|status)[)\]]?")
_VALUE_SUFFIX = re.compile(r"(?i)[ _.(\[-]+value[)\]]?$")
_OPC_GOOD = range(192, 220)  # the quality codes of OPC Data Access that mean "good"


class _Clock(NamedTuple):
    """A table's time column, with each row's time: seconds since 1970, or its own number."""

    name: str
    times: NDArray[np.float64]
    is_dated: bool
    has_time_zone: bool


def read_process_files(paths: Iterable[str | os.PathLike], **options: Any) -> list[pd.DataFrame]:
    """Read each export with `read_table` and its `options`."""
    return [read_table(path, **options) for path in paths]


def build_process_log(
    process: Any,
    *,
    time: str | None = None,
    ignore: Collection[str] = (),
    missing: Iterable[float | str] = (),
    sensors: Sequence[str] | None = None,
) -> ProcessLog:
    """Merge one table of readings, or a list of them, into a log.

    Parameters
    ----------
    process : DataFrame or list of DataFrame
        A column for each sensor, or the columns Tag and Value with an optional Quality.
    time : str, optional
        The time column, in each table that has one of this name. In others it is detected.
    ignore : collection of str
        Columns or tags that are no sensors.
    missing : iterable
        Values that stand for no reading, as in `PlantModel`.
    sensors : sequence of str, optional
        Read these alone, and require them.
    """
    tables = list(process) if isinstance(process, list | tuple) else [process]
    parts: dict[str, list[Readings]] = defaultdict(list)
    clocks, text_columns = [], []
    for table in map(convert_to_pandas, tables):
        columns = get_columns(table)
        for name in filter(None, table.index.names):
            columns.setdefault(str(name), pd.Series(table.index.get_level_values(name)))
        clocks.append(clock := _read_clock(table, columns, time))
        del columns[clock.name]
        for name, readings in _split_sensors(columns, clock.times, ignore, sensors):
            if readings is None:
                text_columns.append(name)
            else:
                parts[name].append(readings)
    times = np.concatenate([np.empty(0), *(clock.times for clock in clocks)])
    if not (is_timed := np.isfinite(times)).any():
        raise make_process_error("empty_log")
    if absent := [name for name in sensors or () if name not in parts]:
        raise make_process_error("absent_sensors", sensors=absent)
    if not parts and sensors is None:
        raise make_process_error("no_sensors", laboratory_columns=[])

    # A code may name a column of the laboratory's table, which is no concern of the log's.
    missing = [code for code in missing if str(code).rpartition("=")[0].strip() in {"", *parts}]
    codes = assign_declared_codes(missing, parts)
    merged, conflict_counts = {}, {}
    for name, pieces in parts.items():
        merged[name], conflict_counts[name] = _merge_readings(pieces, codes[name])

    diagnostics: list[Diagnostic] = []
    if text_columns := [name for name in dict.fromkeys(text_columns) if name not in merged]:
        diagnostics.append(make_diagnostic("process_text_columns", columns=text_columns))
    if undated_count := int((~is_timed).sum()):
        diagnostics.append(make_diagnostic("process_undated_rows", count=undated_count))
    if conflict_count := max(conflict_counts.values(), default=0):
        diagnostics.append(make_diagnostic("process_repeated_times", count=conflict_count))
    _check_clocks(clocks)
    name, _, is_dated, has_time_zone = clocks[0]
    return ProcessLog(
        merged, np.unique(times[is_timed]), name, is_dated, has_time_zone, diagnostics
    )


def _find_column(names: Collection[str], patterns: list[str]) -> str | None:
    for pattern in patterns:
        for name in names:
            if re.fullmatch(pattern, re.sub(r"[(\[].*|[\s_.]", "", name), re.IGNORECASE):
                return name
    return None


def _read_clock(table: pd.DataFrame, columns: dict[str, pd.Series], time: str | None) -> _Clock:
    """Take the column named `time`, or else the one of dates, or else one with a time's name."""
    dates = [name for name, column in columns.items() if infer_kind(column[:1000]) == "datetime"]
    if dates[1:]:  # Beside a column of days, that of the time stamps has more values.
        dates.sort(key=lambda name: -columns[name].nunique())
    name = time if time in columns else next(iter(dates), _find_column(columns, _TIME_NAMES))
    if name is None:
        raise make_process_error("no_time_column", columns=list(columns))
    column = columns[name]
    if name in dates:
        return _Clock(name, convert_dates(column)[0], True, detect_time_zone(table, name))
    if infer_kind(column) != "number":
        raise make_process_error("unreadable_times", column=name, cell=str(column.iloc[0]))
    return _Clock(name, convert_numbers(column), False, False)


def detect_time_zone(table: pd.DataFrame, name: str) -> bool:
    """Whether the dates in the column `name` carry a time zone, or did so in their file."""
    column = get_columns(table)[name]
    if column.dtype.kind == "M":
        return column.dt.tz is not None or name in get_read_metadata(table).utc_columns
    return any(_TIME_ZONE.search(str(cell)) for cell in column.dropna()[:100])


def _check_clocks(clocks: list[_Clock]) -> None:
    """All tables' times must be dates or none, and all must have a time zone or none."""
    for code, states in [
        ("mixed_time_types", [clock.is_dated for clock in clocks]),
        ("mixed_time_zones", [clock.has_time_zone for clock in clocks]),
    ]:
        if len(set(states)) > 1:
            first, second = (f"process log {states.index(state) + 1}" for state in (True, False))
            raise make_process_error(code, first=first, second=second)


def _split_sensors(
    columns: dict[str, pd.Series],
    times: NDArray,
    ignore: Collection[str],
    sensors: Sequence[str] | None,
) -> Iterator[tuple[str, Readings | None]]:
    """Each sensor's readings in the table's order, or None for a column of text."""

    def is_needed(name: str) -> bool:
        return name not in ignore and (sensors is None or name in sensors)

    tag_name, value_name = _find_column(columns, _TAG_NAMES), _find_column(columns, _VALUE_NAMES)
    if tag_name and value_name:
        values = convert_numbers(columns[value_name])
        if quality_name := _find_column(columns, _QUALITY_NAMES):
            values[_detect_bad_quality(columns[quality_name])] = np.nan
        tags = columns[tag_name].reset_index(drop=True)
        for tag, rows in tags.groupby(tags, sort=False).indices.items():
            if is_needed(name := clean_text(format_cell(tag))):
                yield name, Readings(times[rows], values[rows])
        return
    qualities = _pop_quality_columns(columns)
    for name in filter(is_needed, columns):
        column = columns[name]
        if column.dtype.kind == "M":
            continue
        values = convert_numbers(column.astype(float) if column.dtype.kind == "b" else column)
        is_present = np.isfinite(values)
        if name in qualities:
            values[_detect_bad_quality(qualities[name])] = np.nan
        if sensors is None and is_present.sum() < column.count() / 2:
            yield name, None
        elif is_present.all():
            yield name, Readings(times, values)
        else:  # A blank may only mean that another sensor was read at this time.
            yield name, Readings(times[is_present], values[is_present])


def _pop_quality_columns(columns: dict[str, pd.Series]) -> dict[str, pd.Series]:
    """Remove each column such as ``Flow Quality`` beside ``Flow``, and return them by sensor."""
    qualities = {}
    for name in list(columns):
        if match := _QUALITY_SUFFIX.fullmatch(name):
            owners = (own for own in columns if _VALUE_SUFFIX.sub("", own) == match[1])
            if sensor := next(owners, None):
                qualities[sensor] = columns.pop(name)
    return qualities


def _detect_bad_quality(quality: pd.Series) -> NDArray[np.bool_]:
    """Words are read as words. Of other codes, OPC's good ones count, or else the commonest."""
    codes, labels = pd.factorize(quality)
    texts = pd.Series(labels.astype(str)).str.lower()
    numbers = pd.to_numeric(texts.replace({"true": "1", "false": "0"}), errors="coerce")
    if len(labels) and numbers.notna().all():
        is_good = numbers.isin(_OPC_GOOD).to_numpy()
        if not is_good.any():
            is_good = np.arange(len(labels)) == np.bincount(codes[codes >= 0]).argmax()
        return np.r_[~is_good, False][codes]
    return np.array([*(bool(_BAD_QUALITY.search(str(label))) for label in labels), False])[codes]


def _merge_readings(pieces: list[Readings], missing: list) -> tuple[Readings, int]:
    """Sort by time, and count the repeats of a time that hold another value.

    The first valid reading of a time stays: when the clocks go back, the second is an hour later.
    """
    times, values = map(np.concatenate, zip(*pieces, strict=True)) if pieces[1:] else pieces[0]
    if missing:
        values = np.where(get_sentinel_mask(values, missing), np.nan, values)
    if (np.diff(times) > 0).all() and np.isfinite(times[:1]).all():
        return Readings(times, values), 0
    order = np.lexsort((np.isnan(values), times))[: np.isfinite(times).sum()]
    times, values = times[order], values[order]
    is_first = np.diff(times, prepend=-np.inf) > 0
    conflict_count = int((abs(np.diff(values))[~is_first[1:]] > 0).sum())
    return Readings(times[is_first], values[is_first]), conflict_count
