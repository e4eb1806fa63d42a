"""Sequential tests on a model's latest results: has it failed, and has it recovered?"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

ODDS_RATIO = 8  # a failing model's events have this many times the odds that it states
FAILURE_LIMIT = 7.0  # in log-likelihood: a sound model gets there less than once in 1000 results
RECOVERY_LIMIT = 2.0  # so that one lucky result does not end a failure
SETTLED_ROWS = 8
MAX_SETTLED_MEAN, MAX_SETTLED_SIZE = 0.7, 1.6  # two standard errors of that many normal scores


class MonitorState(NamedTuple):
    """`failed_at` is the index at which a standing failure began; -1 if it preceded the rows."""

    is_failing: bool
    failed_at: int
    has_recovered: bool


def run_monitor(events: NDArray, chances: NDArray | float, starts_failed: bool) -> MonitorState:
    """A risk-adjusted CUSUM (Steiner et al. 2000) of events that had these stated chances.

    The sum is capped, so the time to recover does not grow with the length of a failure. It is
    conditional on the chances, so it holds however the laboratory chose the rows.

    Examples
    --------
    >>> run_monitor(np.array([0, 0, 1, 1, 1, 1, 0]), 0.05, starts_failed=False)
    MonitorState(is_failing=True, failed_at=5, has_recovered=False)
    """
    steps = events * np.log(ODDS_RATIO) - np.log1p((ODDS_RATIO - 1) * np.asarray(chances))
    total, state = FAILURE_LIMIT * starts_failed, MonitorState(starts_failed, -1, False)
    for index, step in enumerate(steps.tolist()):
        total = min(max(total + step, 0), FAILURE_LIMIT)
        if state.is_failing and total <= RECOVERY_LIMIT:
            state = MonitorState(False, -1, True)
        elif not state.is_failing and total == FAILURE_LIMIT:
            state = state._replace(is_failing=True, failed_at=index)
    return state


def find_catch_up(scores: NDArray) -> int | None:
    """The index of the first normal score that ends a run of ordinary ones."""
    if len(scores) < SETTLED_ROWS:
        return None
    runs = np.lib.stride_tricks.sliding_window_view(scores, SETTLED_ROWS)
    sizes = np.sqrt(np.mean(runs**2, axis=1))
    is_settled = (abs(runs.mean(axis=1)) < MAX_SETTLED_MEAN) & (sizes < MAX_SETTLED_SIZE)
    return int(is_settled.argmax()) + SETTLED_ROWS - 1 if is_settled.any() else None
