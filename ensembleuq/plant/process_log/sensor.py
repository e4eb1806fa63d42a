"""What the training log shows of one sensor: its valid values, and how often they change."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensembleuq.plant.process_log.windows import HeldSignal, Readings
from ensembleuq.plant.schema.sentinels import detect_sentinels
from ensembleuq.plant.values import compute_plausible_range

SAMPLE_SIZE = 5000  # readings that set a sensor's range
HOLD_FACTOR = 3  # times a long step (the 95th percentile): a longer silence is a gap in the log
MIN_COUNTER_CHANGES = 20
STUCK_FACTOR = 10  # times a long run of one value (the 99th percentile)


class SensorProfile(NamedTuple):
    """Limits for reading any later log of the sensor. Durations are in the log's unit of time.

    A value unchanged for `max_constant` is stuck, unless it is one of the `resting_values`, which
    lasted as long in training: a closed valve, or a full scale.
    A counter, such as a row number or a totaliser, only moves one way, so every later value would
    lie outside its training range.
    """

    step: float
    centre: float
    decimals: int
    plausible_range: tuple[float, float]
    sentinels: NDArray[np.float64]
    max_hold: float
    max_constant: float
    resting_values: NDArray[np.float64]
    is_counter: bool

    @classmethod
    def fit(cls, readings: Readings) -> SensorProfile | None:
        """Return None for a sensor that never changes."""
        values = readings.values[np.isfinite(readings.values)]
        sample = values[:: len(values) // SAMPLE_SIZE + 1]
        if not len(values) or values.min() == values.max():
            return None
        sentinels = np.array(detect_sentinels({"": sample}).get("", []), float)
        sample = sample[~np.isin(sample, sentinels)]
        low, high = compute_plausible_range(sample)
        sample = sample[(low <= sample) & (sample <= high)]
        starts, run_values = find_runs(readings)
        durations = np.diff(starts, append=readings.times[-1])
        differences = np.diff(values)
        changes = np.count_nonzero(differences > 0), np.count_nonzero(differences < 0)
        max_hold = compute_max_hold(readings.times)
        max_constant = max(STUCK_FACTOR * np.quantile(durations, 0.99), STUCK_FACTOR * max_hold)
        return cls(
            step=float(np.median(np.diff(readings.times))),
            centre=float(np.median(sample)),
            decimals=6 - int(np.floor(np.log10(sample.std() or 1))),
            plausible_range=(float(low), float(high)),
            sentinels=sentinels,
            max_hold=float(max_hold),
            max_constant=float(max_constant),
            resting_values=np.unique(run_values[durations > max_constant]),
            is_counter=bool(min(changes) <= 1 and max(changes) >= MIN_COUNTER_CHANGES),
        )

    def make_signal(self, readings: Readings, step: float) -> HeldSignal:
        """The valid readings, less `centre`, which keeps the digits of a year's running sum."""
        values, (low, high) = readings.values, self.plausible_range
        is_valid = (low <= values) & (values <= high) & ~np.isin(values, self.sentinels)
        centred = np.where(is_valid, values - self.centre, np.nan)
        return HeldSignal(Readings(readings.times, centred), self.max_hold, step)

    def detect_stuck(self, readings: Readings, times: NDArray) -> NDArray[np.bool_]:
        """Mark the `times` at which the value has been unchanged for longer than `max_constant`."""
        starts, run_values = find_runs(readings)
        can_stick = np.isfinite(run_values) & ~np.isin(run_values, self.resting_values)
        run_index = np.searchsorted(starts, times, "right")
        return times - np.r_[np.inf, np.where(can_stick, starts, np.inf)][run_index] > (
            self.max_constant
        )


def compute_max_hold(times: NDArray) -> float:
    """The longest silence between readings that is no gap in the log."""
    steps = np.diff(times)
    return HOLD_FACTOR * float(np.quantile(steps, 0.95, method="lower")) if len(steps) else 0.0


def find_runs(readings: Readings) -> tuple[NDArray, NDArray]:
    """The start time and the value of each run of equal readings."""
    is_start = np.diff(readings.values, prepend=np.nan) != 0
    return readings.times[is_start], readings.values[is_start]
