"""Average a sensor over stretches of its past, whatever the steps between its readings."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

PIECE_COUNT = 12  # of a stored window
TAIL_WEIGHT = 0.04  # cut from each end of a stored window, so that it needs no long history


class Readings(NamedTuple):
    """One sensor's readings, at increasing `times`. A value is NaN if its quality was bad."""

    times: NDArray[np.float64]
    values: NDArray[np.float64]


class Window(NamedTuple):
    """A weighted mean of one sensor's past: `weights[i]` lies between `edges[i]` and the next.

    Edges count the log's steps back from a row's time. The first step, from 0 to 1, is the latest
    reading; so edges of 3 and 5 give the mean of the readings three and four steps earlier.
    """

    sensor: str
    edges: NDArray[np.float64]
    weights: NDArray[np.float64]

    def compute_moments(self) -> tuple[float, float]:
        """The delay and the width, in steps, of the flat window with the same mean and variance.

        Examples
        --------
        >>> Window("glue", np.array([3.0, 5.0]), np.array([1.0])).compute_moments()
        (3.5, 2.0)
        """
        widths = np.diff(self.edges)
        centres = self.edges[:-1] + widths / 2
        mean = self.weights @ centres
        width = np.sqrt(self.weights @ (12 * (centres - mean) ** 2 + widths**2))
        return float(mean - 0.5), float(width)

    def compute_weights(self, edges: NDArray) -> NDArray[np.float64]:
        """The weight that lies between each two of other `edges`."""
        return np.diff(np.interp(edges, self.edges, np.r_[0, self.weights.cumsum()]))

    def compute_overlap(self, other: Window) -> float:
        """The weight that the two windows share, from 0 to 1."""
        edges = np.union1d(self.edges, other.edges)
        return float(np.minimum(self.compute_weights(edges), other.compute_weights(edges)).sum())


def make_latest_window(sensor: str) -> Window:
    return Window(sensor, np.array([0.0, 1.0]), np.ones(1))


def compress_window(window: Window) -> Window:
    """Cut the tails, and merge the rest into a few pieces of about equal weight."""
    levels = np.linspace(TAIL_WEIGHT, 1 - TAIL_WEIGHT, PIECE_COUNT + 1)
    edges = np.interp(levels, np.r_[0, window.weights.cumsum()], window.edges)
    edges[[0, -1]] = np.floor(edges[0]), np.ceil(edges[-1])
    edges = np.unique(edges.round())
    weights = window.compute_weights(edges)
    return Window(window.sensor, edges, weights / weights.sum())


class HeldSignal:
    """A sensor as a function of time: a reading holds until the next, or for `max_hold`."""

    def __init__(self, readings: Readings, max_hold: float, step: float) -> None:
        # A bad reading before all others stands for the time before the log begins.
        self.times = np.r_[-1e300, readings.times]
        self.levels, self.integrals = np.zeros((2, 2, len(self.times)))  # of value and presence
        self.levels[1, 1:] = is_valid = np.isfinite(readings.values)
        np.copyto(self.levels[0, 1:], readings.values, where=is_valid)
        durations = np.minimum(np.diff(self.times), max_hold)
        np.cumsum(self.levels[:, :-1] * durations, axis=1, out=self.integrals[:, 1:])
        self.max_hold, self.step = max_hold, step

    def integrate(self, times: NDArray, edges: NDArray) -> NDArray[np.float64]:
        """Integrals between neighbouring `edges`, in steps, of the value and of its presence.

        The shape is (2, times, edges - 1). No reading after a row's time enters its integrals.
        """
        instants = times[:, None] - self.step * np.maximum(np.r_[0, edges] - 1, 0)
        index = np.searchsorted(self.times, instants, "right") - 1
        age = instants - self.times[index]
        levels = self.levels[:, index]
        integrals = self.integrals[:, index] + levels * np.minimum(age, self.max_hold)
        latest = levels[..., :1] * (age[:, :1] <= self.max_hold)
        return np.diff(latest * np.minimum(edges, 1) - integrals[..., 1:] / self.step)

    def average(self, times: NDArray, window: Window, min_coverage: float) -> NDArray[np.float64]:
        """The window's mean at each time; NaN if readings cover under `min_coverage` of it."""
        density = window.weights / np.diff(window.edges)
        total, coverage = (self.integrate(times, window.edges) * density).sum(axis=-1)
        return total / np.where(coverage >= min_coverage, coverage, np.nan)
