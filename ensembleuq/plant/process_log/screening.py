"""Find the columns of a process log that are no sensors, since they come with the result."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray
lazy from scipy.stats import binom

from ensembleuq.plant.process_log.log import ProcessLog
from ensembleuq.plant.process_log.sensor import find_runs
from ensembleuq.plant.schema.leaks import detect_leaks

MIN_COINCIDENCE = 0.5  # Below 1, since a fold of the held-out check lacks some of the results.
SIGNIFICANCE = 1e-6
MIN_ROWS = 10


def detect_laboratory_columns(
    log: ProcessLog, sensors: Collection[str], times: NDArray, targets: NDArray
) -> list[str]:
    """The `sensors` that are written when a result is, or that are made from a target."""
    distinct = np.unique(times)
    logged = _select_between(log.times, distinct)
    chance = np.isin(logged, distinct).mean() if len(logged) else 0
    found, latest = set(), {}
    for sensor in sensors:
        readings = log.readings[sensor]
        values = np.r_[np.nan, readings.values]
        latest[sensor] = values[np.searchsorted(readings.times, times, "right")]
        # A result that is carried forward changes at most tests, unlike a set point.
        for events, min_count in [(readings.times, 0), (find_runs(readings)[0], len(distinct) / 2)]:
            events = _select_between(events, distinct)
            if MIN_COINCIDENCE * len(events) < len(distinct):
                count = np.isin(events, distinct).sum()
                is_frequent = count > max(MIN_COINCIDENCE * len(events), min_count)
                if is_frequent and binom.sf(count - 1, len(events), chance) < SIGNIFICANCE:
                    found.add(sensor)
    for y in targets.T:
        if (is_measured := np.isfinite(y)).sum() >= MIN_ROWS:
            columns = {sensor: values[is_measured] for sensor, values in latest.items()}
            found.update(detect_leaks(columns, y[is_measured], ""))
    return [sensor for sensor in sensors if sensor in found]


def _select_between(events: NDArray, times: NDArray) -> NDArray:
    return events[np.searchsorted(events, times[0]) : np.searchsorted(events, times[-1], "right")]
