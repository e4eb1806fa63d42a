"""Time jobs side by side."""

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any, NamedTuple

MAX_ROUNDS = 20


class Comparison(NamedTuple):
    """One row of the speed table."""

    work: str
    peer: str
    seconds: float
    peer_seconds: float
    error_ratio: float = float("nan")


class Timing(NamedTuple):
    seconds: float
    result: Any


def time_jobs(
    jobs: Sequence[Callable[[], Any]], budget: float, clock: Callable[[], float] = perf_counter
) -> list[Timing]:
    """Each job's least time and last result. The jobs run in turn, so that a slow period of the
    machine affects them all, and in further rounds while one more fits in `budget` seconds."""
    timings, started = [Timing(float("inf"), None)] * len(jobs), clock()
    for n_rounds in range(1, MAX_ROUNDS + 1):
        for index, job in enumerate(jobs):
            start = clock()
            result = job()
            timings[index] = Timing(min(clock() - start, timings[index].seconds), result)
        if (clock() - started) * (n_rounds + 1) / n_rounds > budget:
            break
    return timings


def measure_seconds(job: Callable[[], Any], budget: float = 1.0) -> float:
    return time_jobs([job], budget)[0].seconds


def measure_ratio(job: Callable[[], Any], baseline: Callable[[], Any], budget: float) -> float:
    timing, baseline_timing = time_jobs([job, baseline], budget)
    return timing.seconds / baseline_timing.seconds
