"""A process log as typed arrays, and its relation in time to a table's rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ensembleuq.plant.diagnostic import Diagnostic
from ensembleuq.plant.process_log.sensor import SensorProfile, compute_max_hold
from ensembleuq.plant.process_log.windows import Readings
from ensembleuq.plant.reporting.process_messages import make_process_error


@dataclass(frozen=True)
class ProcessLog:
    """Each sensor's `readings`, and the distinct `times` of all of them.

    Times are seconds since 1970 if `is_dated` (in UTC if `has_time_zone`), or else plain numbers.
    """

    readings: dict[str, Readings]
    times: NDArray[np.float64]
    time_column: str
    is_dated: bool
    has_time_zone: bool
    diagnostics: list[Diagnostic]

    @property
    def sensors(self) -> list[str]:
        return list(self.readings)

    @cached_property
    def profiles(self) -> dict[str, SensorProfile]:
        """Those of the sensors that vary. Each fold of the held-out check asks for them."""
        profiles = {sensor: SensorProfile.fit(each) for sensor, each in self.readings.items()}
        return {sensor: profile for sensor, profile in profiles.items() if profile}


def find_logged_rows(log: ProcessLog, times: NDArray) -> NDArray[np.bool_]:
    """Mark the `times` that lie neither outside the log nor in one of its gaps."""
    previous = np.r_[-np.inf, log.times][np.searchsorted(log.times, times, "right")]
    return times - previous <= compute_max_hold(log.times)


def check_overlap(
    log: ProcessLog, times: NDArray, has_time_zone: bool, is_dated: bool | None = None
) -> None:
    """Raise a ValueError if the table's `times` and the log's are not on one clock."""
    times = times[np.isfinite(times)]
    if not len(times):
        raise make_process_error("table_without_times")
    if is_dated is not None and is_dated != log.is_dated:
        raise make_process_error("mixed_time_types", **_name_sides(log.is_dated))
    if has_time_zone != log.has_time_zone:
        raise make_process_error("mixed_time_zones", **_name_sides(log.has_time_zone))
    start, end = log.times[[0, -1]]
    if not ((start <= times) & (times <= end + compute_max_hold(log.times))).any():
        raise make_process_error(
            "no_overlap",
            log_span=[float(start), float(end)],
            table_span=[float(times.min()), float(times.max())],
            is_dated=log.is_dated,
        )


def _name_sides(is_log_first: bool) -> dict[str, str]:
    sides = ["the process log", "the table"]
    return dict(zip(["first", "second"], sides if is_log_first else sides[::-1], strict=True))


def get_prediction_table(log: ProcessLog, time_column: str | None = None) -> pd.DataFrame:
    """One row for each time stamp of the log, under the name `time_column` or the log's own."""
    times: NDArray | pd.DatetimeIndex = log.times
    if log.is_dated:
        microseconds = np.round(log.times * 1e6).astype("datetime64[us]")
        times = pd.DatetimeIndex(microseconds, tz="UTC" if log.has_time_zone else None)
    return pd.DataFrame({time_column or log.time_column: times})
