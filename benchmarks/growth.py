"""How time and memory grow with rows, inputs, members and cores."""

import multiprocessing
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks.timing import measure_ratio, measure_seconds, time_jobs
from benchmarks.training import TUNING_JOBS, TrainingJob, create_network, simulate_dataset
from ensembleuq import EnsembleRegressor, fit_networks
from ensembleuq.parallel import run_tasks, single_threaded

type Measure = tuple[str, float]


@cache
def _time_fit(kind: str, n_rows: int = 1000, n_inputs: int = 8, **options: int) -> float:
    X, y, _, _ = simulate_dataset(n_rows, n_inputs)
    member = create_network((8,)) if kind == "Bagging" else None
    return measure_seconds(partial(EnsembleRegressor(member, random_state=0, **options).fit, X, y))


def _measure_fit_growth() -> Iterator[Measure]:
    for kind in ("Default", "Bagging"):
        time_fit = partial(_time_fit, kind)
        few, many = (time_fit(300, n_estimators=count) for count in (20, 200))
        yield f"{kind}: time for 1000 rows over 100", time_fit() / time_fit(100)
        yield f"{kind}: time for 10,000 rows over 1000", time_fit(10_000) / time_fit()
        yield f"{kind}: time for 200 members over 20, 300 rows", many / few
        yield f"{kind}: time on one core over all, 1000 rows", time_fit(n_jobs=1) / time_fit()
    for n_rows, n_inputs in (90, 30), (500, 50):
        narrow, wide = (_time_fit("Default", n_rows, width) for width in (n_inputs, 10 * n_inputs))
        yield (
            f"Default: time for {10 * n_inputs} inputs over {n_inputs}, {n_rows} rows",
            wide / narrow,
        )


def _measure_core_use() -> Iterator[Measure]:
    multiply = partial(run_tasks, np.matmul, [(np.ones((500, 500)),) * 2] * 20)
    ratio = measure_ratio(partial(multiply, 1), multiply, budget=1)
    yield "Bare matrix products, for comparison: time on one core over all", ratio
    idle_seconds = _time_fit("Default")
    spin = [sys.executable, "-c", "import time\nwhile time.process_time() < 60: pass"]
    competitors = [subprocess.Popen(spin) for _ in range(os.cpu_count() or 1)]
    try:
        busy_seconds = _time_fit.__wrapped__("Default")
    finally:
        for competitor in competitors:
            competitor.kill()
            competitor.wait()
    yield "Default: time with a busy process on every core, over none", busy_seconds / idle_seconds


def _measure_peak(n_rows: int, n_inputs: int, n_new_rows: int) -> tuple[float, float]:
    """Seconds, and the peak gigabytes of this process (Linux), data and libraries included."""
    X, y, _, _ = simulate_dataset(n_rows, n_inputs)
    X_new = np.random.default_rng(1).normal(size=(n_new_rows, n_inputs))
    model = EnsembleRegressor(random_state=0)
    seconds = measure_seconds(lambda: model.fit(X, y).predict_interval(X_new), budget=0)
    status = Path("/proc/self/status").read_text()
    return seconds, int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e9


def _measure_large_tables() -> Iterator[Measure]:
    for name, sizes in [
        ("Default fit of 20,000 × 30", (20_000, 30, 10)),
        ("Default fit of 1000 × 30 and intervals for 100,000 rows", (1000, 30, 100_000)),
    ]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh_process:
            seconds, gigabytes = fresh_process.submit(_measure_peak, *sizes).result()
        yield from [(f"{name}: seconds", seconds), (f"{name}: GB", gigabytes)]


def _measure_multiply_rate_share(job: TrainingJob) -> Measure:
    """Counts only the operations of the half of J'J that a step needs, and of one Cholesky."""
    X, y, _, _ = simulate_dataset(job.n_rows, job.n_inputs)
    networks = [create_network(job.hidden, random_state=seed) for seed in range(job.n_networks)]
    ((seconds, fitted),) = time_jobs([partial(fit_networks, networks, X, y, n_jobs=1)], budget=2)
    n_weights, n_steps = len(fitted[0].weights_), sum(network.n_iter_ for network in fitted)
    n_operations = n_steps * (job.n_rows * n_weights**2 + n_weights**3 / 3)
    square = torch.rand(1000, 1000, dtype=torch.float64)
    with single_threaded():
        products = time_jobs([lambda a=a: a @ a for a in (square, square.numpy())], budget=0.5)
    peak_rate = 2e9 / min(timing.seconds for timing in products)
    return f"{job}: share of the matrix-multiply rate", n_operations / seconds / peak_rate


def growth(data_directory: Path | None, cache_directory: Path | None) -> dict[str, pd.DataFrame]:
    _time_fit("Default", 50)  # the imports
    measures = [
        *_measure_fit_growth(),
        *_measure_core_use(),
        *_measure_large_tables(),
        *map(_measure_multiply_rate_share, TUNING_JOBS),
    ]
    return {"growth": pd.DataFrame(measures, columns=["measure", "value"])}
