"""Choose a model's input columns from what the search finds for each target."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ensembleuq.plant.process_log.candidates import Candidates
from ensembleuq.plant.process_log.log import ProcessLog
from ensembleuq.plant.process_log.search import Finding, search_windows
from ensembleuq.plant.process_log.sensor import SensorProfile
from ensembleuq.plant.process_log.windows import (
    HeldSignal,
    Window,
    compress_window,
    make_latest_window,
)

MIN_SEARCH_ROWS = 10
MAX_SEARCH_ROWS = 800  # the latest; more would not move a window
ROWS_PER_SENSOR = 8  # with fewer results, a sensor that shows no effect costs more than it may add
MAX_BASIS_SIZE, ROWS_PER_BASIS_WINDOW = 10, 12
BASIS_REACH = 2.5  # times the span of the windows found: a weak tail escapes the search
BASIS_POWER = 1.5  # the windows widen with their age, as a response does
MAX_SHARED_WEIGHT = 0.6  # two targets whose windows overlap by more use the first


class Column(NamedTuple):
    """An input's `window`. A learned one is cross-fitted, with a window for each fold of rows.

    A time up to one of the `fold_ends` gets a window that was learned without that fold's results.
    One that was chosen to fit a result would understate its error, and so narrow every interval.
    """

    window: Window
    fold_windows: list[Window]
    fold_ends: list[float]

    def compute_means(self, signal: HeldSignal, times: NDArray, min_coverage: float) -> NDArray:
        means, folds = np.full(len(times), np.nan), np.searchsorted(self.fold_ends, times)
        for fold, window in enumerate([*self.fold_windows, self.window]):
            rows = (folds == fold) & np.isfinite(times)
            means[rows] = signal.average(times[rows], window, min_coverage)
        return means


@dataclass(frozen=True)
class WindowSearch:
    """The sensors to search. `lookback` and the declared `delays` are in steps of `step`."""

    log: ProcessLog
    profiles: dict[str, SensorProfile]
    step: float
    lookback: int
    delays: dict[str, int]

    def select_columns(
        self, times: NDArray, targets: NDArray, other_inputs: NDArray
    ) -> tuple[dict[str, Column], dict[str, float]]:
        """The columns by name, and the gain of each sensor whose history is used."""
        findings = [each for y in targets.T for each in self._search_target(times, y, other_inputs)]
        columns, gains = {}, {}
        keeps_all = not findings or len(times) >= ROWS_PER_SENSOR * len(self.profiles)
        complex_count = len({each.window.sensor for each in findings if each.further_windows})
        basis_size = min(
            MAX_BASIS_SIZE, len(times) // ROWS_PER_BASIS_WINDOW // (complex_count or 1)
        )
        for sensor in self.profiles:
            own = [finding for finding in findings if finding.window.sensor == sensor]
            useful = sorted(filter(self._is_useful, own), key=lambda finding: -finding.gain)
            if useful:
                gains[sensor] = useful[0].gain
                for index, column in enumerate(self._make_columns(useful, basis_size)):
                    columns[f"{sensor} (window {index + 1})" if index else sensor] = column
            elif own or keeps_all:
                columns[sensor] = Column(make_latest_window(sensor), [], [])
        return columns, gains

    def _search_target(self, times: NDArray, y: NDArray, other_inputs: NDArray) -> list[Finding]:
        # Specimens that share a time share their readings, and count as one result.
        rows = pd.DataFrame(np.c_[y, other_inputs], times).dropna().groupby(level=0).mean()
        rows = rows.tail(MAX_SEARCH_ROWS)
        times, y, other_inputs = rows.index.to_numpy(), rows[0].to_numpy(), rows.to_numpy()[:, 1:]
        if len(y) < MIN_SEARCH_ROWS or not np.ptp(y):
            return []
        candidates = []
        for sensor, profile in self.profiles.items():
            signal = profile.make_signal(self.log.readings[sensor], self.step)
            candidates.append(
                Candidates(sensor, signal, times, self.lookback, self.delays.get(sensor))
            )
        return search_windows(candidates, times, y, other_inputs)

    def _is_useful(self, finding: Finding) -> bool:
        is_declared = finding.window.sensor in self.delays
        has_history = finding.window.edges[-1] > 1 and finding.gain > 0
        return is_declared or has_history or bool(finding.further_windows)

    def _make_columns(self, findings: list[Finding], basis_size: int) -> list[Column]:
        """One sensor's learned windows, and a basis over its past if one window is too few."""
        columns: list[Column] = []
        for window, fold_windows, fold_ends, *_ in findings:
            if all(window.compute_overlap(other.window) < MAX_SHARED_WEIGHT for other in columns):
                columns.append(Column(window, fold_windows, fold_ends))
        if further := [window for finding in findings for window in finding.further_windows]:
            spanned = [columns[0].window, *further]
            start = min(window.edges[0] for window in spanned)
            end = max(window.edges[-1] for window in spanned)
            margin = np.ceil((BASIS_REACH - 1) * (end - start))
            start, end = max(start - margin // 4, 0), min(end + margin, self.lookback)
            columns += [
                Column(each, [], []) for each in _make_basis(window.sensor, start, end, basis_size)
            ]
        return columns


def _make_basis(sensor: str, start: float, end: float, size: int) -> Iterator[Window]:
    """Overlapping triangular windows (linear B-splines), from which any smooth response is made."""
    knots = np.unique((start + (end - start) * np.linspace(0, 1, size + 1) ** BASIS_POWER).round())
    edges = np.arange(start, end + 1)
    for peak in np.eye(len(knots))[:-1]:
        weights = np.interp(edges[:-1], knots, peak)
        yield compress_window(Window(sensor, edges, weights / weights.sum()))
