"""The fitted windows of a process log, which turn any later log into a model's inputs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ensembleuq.plant.diagnostic import Diagnostic, make_diagnostic
from ensembleuq.plant.flags import Flag
from ensembleuq.plant.process_log.log import ProcessLog, find_logged_rows
from ensembleuq.plant.process_log.screening import detect_laboratory_columns
from ensembleuq.plant.process_log.selection import Column, WindowSearch
from ensembleuq.plant.process_log.sensor import SensorProfile
from ensembleuq.plant.reporting.process_messages import make_process_error

MIN_COVERAGE = 0.75  # of a window's weight, by valid readings
MIN_LOOKBACK = 128  # steps
LOOKBACK_INTERVALS = 3  # between results: a plant tests about as often as its product can change
MAX_LOOKBACK_SHARE = 0.2  # of the log, so that most results have their whole history


@dataclass(frozen=True)
class ProcessFeatures:
    """The input `columns`, with the `step` of the log and the `profiles` of their sensors."""

    columns: dict[str, Column]
    profiles: dict[str, SensorProfile]
    step: float
    is_dated: bool
    min_coverage: float
    diagnostics: list[Diagnostic]

    @classmethod
    def fit(
        cls,
        log: ProcessLog,
        times: NDArray,
        targets: NDArray,
        other_inputs: NDArray,
        *,
        delays: Mapping[str, Any] | None = None,
        max_lookback: Any = None,
    ) -> ProcessFeatures:
        """Learn how each sensor's past matters to the `targets` at `times`, oldest first."""
        delays = delays or {}
        if unknown := [sensor for sensor in delays if sensor not in log.readings]:
            raise make_process_error("unknown_delay", sensors=unknown)
        if not (is_logged := find_logged_rows(log, times)).any():
            raise make_process_error("no_logged_results")
        times, targets, other_inputs = times[is_logged], targets[is_logged], other_inputs[is_logged]
        undeclared = [sensor for sensor in log.profiles if sensor not in delays]
        leaks = detect_laboratory_columns(log, undeclared, times, targets)
        counters = [sensor for sensor in undeclared if log.profiles[sensor].is_counter]
        profiles = {
            name: each for name, each in log.profiles.items() if name not in leaks + counters
        }
        if not profiles:
            raise make_process_error("no_sensors", laboratory_columns=leaks)

        search = _configure_search(log, profiles, times, delays, max_lookback)
        columns, gains = search.select_columns(times, targets, other_inputs)
        used = {sensor: profile for sensor, profile in profiles.items() if sensor in columns}
        features = cls(columns, used, search.step, log.is_dated, MIN_COVERAGE, [])
        groups = {
            "process_latest_only": [sensor for sensor in used if sensor not in gains],
            "process_no_effect": [sensor for sensor in profiles if sensor not in used],
            "process_constant": [sensor for sensor in log.sensors if sensor not in log.profiles],
            "process_counters": [sensor for sensor in counters if sensor not in leaks],
            "process_laboratory_columns": leaks,
        }
        diagnostics = features._describe_delays(gains, search)
        diagnostics += [
            make_diagnostic(code, sensors=each) for code, each in groups.items() if each
        ]
        return replace(features, diagnostics=diagnostics)

    @property
    def sensors(self) -> list[str]:
        return list(self.profiles)

    @property
    def sources(self) -> dict[str, str]:
        """The sensor of each input column."""
        return {name: column.window.sensor for name, column in self.columns.items()}

    def transform(self, log: ProcessLog, times: NDArray) -> tuple[dict[str, NDArray], list[Flag]]:
        """Each column at `times`, NaN where too little history is logged, and the rows' flags."""
        inputs, short_masks, stuck_masks, sources = {}, [], [], self.sources
        for sensor, profile in self.profiles.items():
            signal = profile.make_signal(log.readings[sensor], self.step)
            is_short = np.zeros(len(times), bool)
            for name in (name for name in sources if sources[name] == sensor):
                means = self.columns[name].compute_means(signal, times, self.min_coverage)
                inputs[name] = (means + profile.centre).round(profile.decimals)
                # Without a history, it is a missing input like any other, which may be minor.
                is_short |= np.isnan(means) & (self.columns[name].window.edges[-1] > 1)
            short_masks.append(is_short)
            stuck_masks.append(profile.detect_stuck(log.readings[sensor], times) & ~is_short)
        flags = [*self._make_flags("short_history", short_masks)]
        return inputs, [*flags, *self._make_flags("stuck", stuck_masks)]

    def _make_flags(self, code: str, masks: list[NDArray]) -> Iterator[Flag]:
        """One flag for each set of sensors that are marked together, so a row gets one note."""
        by_row = np.ascontiguousarray(np.packbits(masks, axis=0).T)
        patterns, _ = pd.factorize(by_row.view(f"S{by_row.shape[1]}").ravel())
        for row in np.unique(patterns, return_index=True)[1]:
            if by_row[row].any():
                sensors = tuple(compress(self.sensors, (mask[row] for mask in masks)))
                yield Flag(code, sensors, {}, patterns == patterns[row])

    def get_delays(self) -> pd.DataFrame:
        """Each sensor's `delay` (the centre of its main window) and `window` (its width)."""
        spans = [self._get_spans(sensor) for sensor in self.sensors]
        table = pd.DataFrame(spans, pd.Index(self.sensors, name="sensor"), ["delay", "window"])
        return table.apply(pd.to_timedelta, unit="s") if self.is_dated else table

    def _get_spans(self, sensor: str) -> list[float]:
        return [round(steps) * self.step for steps in self.columns[sensor].window.compute_moments()]

    def _describe_delays(self, gains: dict[str, float], search: WindowSearch) -> list[Diagnostic]:
        diagnostics = []
        for sensor in sorted(gains, key=lambda sensor: -gains[sensor]):
            delay, window = self._get_spans(sensor)
            diagnostics.append(
                make_diagnostic(
                    "process_delay",
                    sensor=sensor,
                    delay=delay,
                    window=window,
                    gain=gains[sensor],
                    is_declared=sensor in search.delays,
                    extra_count=list(self.sources.values()).count(sensor) - 1,
                    is_dated=self.is_dated,
                )
            )
        needed = max(column.window.edges[-1] for column in self.columns.values())
        spans = {"needed": float(needed - 1), "searched": search.lookback - 1}
        spans = {name: steps * self.step for name, steps in spans.items()}
        return [*diagnostics, make_diagnostic("process_lookback", **spans, is_dated=self.is_dated)]


def _configure_search(
    log: ProcessLog,
    profiles: dict[str, SensorProfile],
    times: NDArray,
    delays: Mapping[str, Any],
    max_lookback: Any,
) -> WindowSearch:
    step = float(np.quantile([each.step for each in profiles.values()], 0.25, method="lower"))
    declared = {sensor: round(_convert_span(span, log) / step) for sensor, span in delays.items()}
    longest = max(declared.values(), default=0)
    if max_lookback is None:
        intervals = np.diff(np.unique(times))
        usual = LOOKBACK_INTERVALS * np.median(intervals) / step if len(intervals) else 0
        longest_possible = MAX_LOOKBACK_SHARE * float(np.ptp(log.times)) / step
        lookback: float = min(max(MIN_LOOKBACK, float(usual)), longest_possible)
        lookback = max(lookback, 2 * longest)
    elif (lookback := _convert_span(max_lookback, log) / step + 1e-9) < longest:
        raise make_process_error(
            "delay_beyond_lookback", sensor=max(declared, key=declared.__getitem__)
        )
    return WindowSearch(log, profiles, step, int(lookback) + 1, declared)


def _convert_span(span: Any, log: ProcessLog) -> float:
    """Seconds if the log has dates, and then a bare number is refused: it could be minutes."""
    number = float(pd.to_numeric(str(span), errors="coerce"))
    if log.is_dated and number != 0:
        seconds = pd.to_timedelta(span, errors="coerce") / pd.Timedelta(seconds=1)
        number = seconds if np.isnan(number) else np.nan
    if not 0 <= number < np.inf:
        raise make_process_error("invalid_span", span=str(span), is_dated=log.is_dated)
    return number
