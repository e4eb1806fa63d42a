"""The flat windows among which the search chooses, and how likely each is beforehand."""

import numpy as np
from numpy.typing import NDArray

from ensembleuq.plant.process_log.windows import HeldSignal, Window, compress_window

DELAY_RATIO = 1.03  # between neighbouring delays, where that is more than a step
WIDTH_RATIO = 2.0  # the posterior mean fills in the widths between
LATEST_PRIOR = 0.2  # that the latest reading alone is the right window
PRIOR_KNEE = 10  # steps; the prior is flat in the delay below it, and in its logarithm above
MAX_SCORE = 4.0  # standard deviations, so that no shutdown or mistyped result picks a window


class Candidates:
    """One sensor's windows, their log prior, and its running sums at each training row.

    `lookback` and a declared `delay` are in steps. The first window is the latest reading.
    """

    def __init__(
        self, sensor: str, signal: HeldSignal, times: NDArray, lookback: int, delay: int | None
    ) -> None:
        self.sensor, self.is_declared = sensor, delay is not None
        count = int(np.log(lookback) / np.log(DELAY_RATIO)) + 2
        edges = np.unique(np.r_[0, np.geomspace(1, lookback, count).round()])
        windows = _list_windows(edges) if delay is None else _list_centred_windows(edges, delay)
        self.edges, self.starts, self.ends, prior = windows
        self.log_prior = np.log(prior + 1e-300)
        total, coverage = signal.integrate(times, self.edges)
        # Where readings lack, the row's own mean stands in for them.
        row_means = total.sum(axis=1) / np.maximum(coverage.sum(axis=1), 1e-6)
        total += row_means[:, None] * (np.diff(self.edges) - coverage)
        sums = np.r_[np.zeros((1, len(times))), (total - total.mean(axis=0)).T.cumsum(axis=0)]
        self.sums = (sums / (sums.std() or 1)).astype(np.float32)

    def compute_scores(self) -> NDArray[np.float32]:
        """The standardised mean of each window at each row: shape (windows, rows)."""
        return winsorise(self.sums[self.ends] - self.sums[self.starts])

    def make_window(self, posterior: NDArray) -> Window:
        """The mean of the windows, weighted by `posterior`."""
        size, density = (
            len(self.edges),
            posterior / (self.edges[self.ends] - self.edges[self.starts]),
        )
        jumps = np.bincount(self.starts, density, size) - np.bincount(self.ends, density, size)
        weights = (jumps.cumsum()[:-1] * np.diff(self.edges)).clip(0)
        return compress_window(Window(self.sensor, self.edges, weights / weights.sum()))


def winsorise(values: NDArray) -> NDArray:
    """Standard scores along the last axis, limited to `MAX_SCORE`."""
    for _ in range(2):  # The first pass shrinks what inflated the standard deviation.
        values = values - values.mean(axis=-1, keepdims=True)
        values /= np.sqrt(np.vecdot(values, values) / values.shape[-1])[..., None] + 1e-12
        values.clip(-MAX_SCORE, MAX_SCORE, out=values)
    return values


def _list_windows(edges: NDArray) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """The edges, each window's first and last edge as indices, and its prior."""
    widths = WIDTH_RATIO ** np.arange(np.log(edges[-1]) / np.log(WIDTH_RATIO) + 1)
    ends = np.searchsorted(edges, edges[:-1, None] + widths.round()).clip(max=len(edges) - 1)
    starts, ends = np.unique(
        np.c_[np.arange(len(ends)).repeat(len(widths)), ends.ravel()], axis=0
    ).T
    prior = np.diff(edges)[starts] / (edges[starts] + PRIOR_KNEE) / np.bincount(starts)[starts]
    prior *= (1 - LATEST_PRIOR) / prior.sum()
    prior[0] += LATEST_PRIOR
    return edges, starts, ends, prior


def _list_centred_windows(edges: NDArray, delay: int) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """As `_list_windows`, for those that lie evenly about `delay`."""
    half_widths = edges[(edges <= delay) & (delay + edges < edges[-1])]
    bounds = np.c_[[0, 1], [delay - half_widths, delay + 1 + half_widths]]
    edges = np.unique(bounds)
    prior = np.r_[0, np.diff(half_widths, prepend=-1) / (1 + half_widths)]
    starts, ends = np.searchsorted(edges, bounds)
    return edges, starts, ends, prior / prior.sum()
