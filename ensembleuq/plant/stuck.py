"""Detect a stuck sensor: a reading that repeats for longer than the training rows make likely."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensembleuq.plant.observations import Observations
from ensembleuq.plant.values import MIN_READINGS

MAX_REPEAT_SHARE = 0.5  # An input that repeats more often is a setting.
FALSE_ALARM_RATE = 1e-6  # for a row, over all inputs; low, since a sensor's repeats come in spells
MIN_REPEATS = 4
MAX_TURN_SHARE_IF_SORTED = 0.25  # Independent readings change direction in two steps of three.


class StuckSensorDetector(NamedTuple):
    """For each sensor, the repeats in a row that mark it as stuck; and the usual time step.

    The `zero_bounded` sensors, such as a rain gauge, may rest at zero for any time.
    """

    repeat_limits: dict[str, int]
    time_step: float
    zero_bounded: tuple[str, ...] = ()

    @classmethod
    def fit(cls, observations: Observations, names: Sequence[str]) -> StuckSensorDetector:
        sensors = [n for n in names if len(np.unique(observations.inputs[n])) > MIN_READINGS]
        if not sensors:
            return cls({}, 0.0)
        zero_bounded = tuple(n for n in sensors if np.nanmin(observations.inputs[n]) == 0)
        _, values, is_informative = _get_steps(observations, sensors, zero_bounded)
        limits = {}
        for name, column in zip(sensors, values.T, strict=True):
            is_repeat = column[1:] == column[:-1]
            share = (np.sum(is_repeat & is_informative) + 1) / (is_informative.sum() + 2)
            if share < MAX_REPEAT_SHARE:
                by_chance = np.log(FALSE_ALARM_RATE / len(sensors)) / np.log(share)
                # The longest run of the training rows may itself be a stuck spell.
                second_longest = np.sort(_count_repeats(is_repeat, is_informative)[1])[-2]
                limits[name] = int(max(MIN_REPEATS, np.ceil(by_chance), 3 * second_longest))
        steps = np.diff(np.sort(observations.times))
        time_step = float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0
        return cls(limits, time_step, zero_bounded)

    def detect_runs(self, observations: Observations) -> Iterator[tuple[str, NDArray[np.bool_]]]:
        """Yield each stuck input, with a mask of the rows in which it is stuck."""
        if len(observations) <= MIN_REPEATS or not self.repeat_limits:
            return
        order, values, is_informative = _get_steps(
            observations, list(self.repeat_limits), self.zero_bounded
        )
        times, repeats = observations.times[order], values[1:] == values[:-1]
        for index in np.flatnonzero(repeats.sum(axis=0) >= MIN_REPEATS):
            name, limit = list(self.repeat_limits.items())[index]
            runs, counts = _count_repeats(repeats[:, index], is_informative)
            if np.isnan(times).any():
                counts = counts * (not _is_sorted(values[:, index]))
            elif self.time_step:  # Rows that come faster than in training repeat more often.
                durations = np.bincount(runs[1:], np.diff(times) * repeats[:, index])
                counts = np.minimum(counts, np.round(durations / self.time_step))
            yield name, (counts >= limit)[runs][np.argsort(order)]


def _get_steps(
    observations: Observations, names: list[str], zero_bounded: tuple[str, ...]
) -> tuple[NDArray, NDArray, NDArray]:
    """The time order, the readings in it, and the steps at which a sensor should have moved.

    Those are the steps to another group in which time advances or most other sensors move, unlike
    the steps of a what-if table that varies one input.
    """
    order = np.argsort(observations.times, kind="stable")
    values = np.column_stack([observations.inputs[name][order] for name in names])
    groups = observations.groups[order]
    moved_counts = (abs(np.diff(values, axis=0)) > 0).sum(axis=1)
    has_moved = (np.diff(observations.times[order]) > 0) | (moved_counts >= max(2, len(names) / 2))
    values[(values == 0) & np.isin(names, zero_bounded)] = np.nan
    return order, values, has_moved & ((groups[1:] != groups[:-1]) | (groups[1:] == ""))


def _count_repeats(is_repeat: NDArray, is_informative: NDArray) -> tuple[NDArray, NDArray]:
    """Each row's run of equal values, and each run's number of informative repeats."""
    runs = np.r_[0, np.cumsum(~is_repeat)]
    return runs, np.bincount(runs[1:], is_repeat & is_informative)


def _is_sorted(values: NDArray) -> bool:
    directions = np.sign(np.diff(values[~np.isnan(values)]))
    turns = np.diff(directions[directions != 0]) != 0
    return len(turns) > 2 and turns.mean() < MAX_TURN_SHARE_IF_SORTED
