"""Each feature's time through Python and through the command, on a small and a large table."""

import compileall
import subprocess
import sys
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import ensembleuq
from benchmarks.reading import compare_with_read_csv
from benchmarks.timing import measure_ratio, measure_seconds
from benchmarks.training import simulate_dataset
from ensembleuq import (
    CascadeRegressor,
    EnsembleRegressor,
    PlantModel,
    sensitivity,
    write_report,
)


class Size(NamedTuple):
    n_rows: int
    n_inputs: int
    n_predicted: int
    n_updated: int
    n_sensors: int
    n_log_rows: int


SMALL, LARGE = Size(400, 7, 10, 4, 8, 10_000), Size(1000, 12, 20_000, 200, 30, 105_120)
TARGETS = ["IB", "MOR", "MOE"]
SPECIFICATION = pd.DataFrame({"target": TARGETS, "lower_limit": -1.0})
REPEAT_BUDGET = 1.0  # seconds; a longer job runs once

type Row = tuple[str, str, float, float]


def _run_python(directory: Path, *arguments: str) -> None:
    command = [sys.executable, *arguments]
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(f"{' '.join(arguments)} failed: {process.stderr}")


def _create_command(directory: Path, arguments: str) -> Callable[[], None]:
    return partial(_run_python, directory, "-m", "ensembleuq", *arguments.split())


def _simulate_lab(n_rows: int, n_inputs: int) -> pd.DataFrame:
    """Three targets, which depend on the inputs in different ways."""
    X, y, _, _ = simulate_dataset(n_rows, n_inputs)
    noise = np.random.default_rng(1).normal(0, 0.3, (2, n_rows))
    targets = y, np.tanh(X[:, 1]) + X[:, 3] / 2 + noise[0], X[:, 4] * X[:, 5] / 2 + noise[1]
    return pd.DataFrame(X).add_prefix("x").assign(**dict(zip(TARGETS, targets, strict=True)))


def _simulate_process(size: Size, n_results: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A log of one-minute readings, and results that follow two sensors with delays."""
    rng = np.random.default_rng(0)
    white = pd.DataFrame(rng.normal(size=(size.n_log_rows, size.n_sensors))).add_prefix("s")
    log = (8 * white.ewm(span=60).mean()).round(3)
    result = log["s0"].shift(20) + np.tanh(log["s1"].shift(45)) + rng.normal(0, 0.3, len(log))
    log.insert(0, "Time", pd.date_range("2025-01-01", periods=len(log), freq="min"))
    rows = np.linspace(500, len(log) - 1, n_results).astype(int)
    return log, pd.DataFrame({"Time": log["Time"], "IB": result.round(3)}).iloc[rows]


def _time_features(size: Size, directory: Path) -> Iterator[Row]:
    """Python gets tables in memory. The command is a whole process, which reads and writes."""
    table = _simulate_lab(size.n_rows + size.n_predicted + size.n_updated, size.n_inputs).round(3)
    three, later = table.iloc[: size.n_rows], table.drop(columns=TARGETS[1:]).iloc[size.n_rows :]
    lab, results = three.drop(columns=TARGETS[1:]), later.iloc[: size.n_updated]
    today = later.iloc[size.n_updated :].drop(columns="IB")
    log, sampled = _simulate_process(size, size.n_rows // 2)
    files = {"lab": lab, "three": three, "results": results, "today": today, "log": log}
    files |= {"sampled": sampled, "specification": SPECIFICATION}
    for name, frame in files.items():
        frame.to_csv(directory / f"{name}.csv", index=False)

    def time_both(work: str, shape: str, job: Callable[[], Any], arguments: str) -> Row:
        command = _create_command(directory, arguments)
        return work, shape, *(measure_seconds(call, REPEAT_BUDGET) for call in (job, command))

    model, shape = PlantModel("IB", lower_limit=-1.0), f"{size.n_rows} × {size.n_inputs}"
    yield time_both(
        "Fit, with its check and a report",
        shape,
        lambda: write_report(model.fit(lab), lab, directory / "report.html"),
        "fit lab.csv --target IB --lower-limit=-1 --out one.npz --report report.html",
    )
    yield time_both(
        "Predict",
        f"{size.n_predicted:,} rows",
        lambda: model.predict(today),
        "predict one.npz today.csv",
    )
    yield time_both(
        "Update",
        f"{size.n_updated} results",
        lambda: deepcopy(model).update(results),
        "update one.npz results.csv --out updated.npz",
    )
    yield time_both(
        "Fit three properties, with a specification",
        shape,
        lambda: PlantModel(TARGETS, specification=SPECIFICATION).fit(three),
        "fit three.csv --target IB --target MOR --target MOE --out three.npz "
        "--specification specification.csv",
    )
    sensor = PlantModel("IB", time="Time")
    shape = f"{len(sampled)} results, log of {size.n_log_rows:,} × {size.n_sensors}"
    yield time_both(
        "Fit to a process log",
        shape,
        lambda: sensor.fit(sampled, process=log),
        "fit sampled.csv --target IB --time Time --process log.csv --out sensor.npz",
    )
    yield time_both(
        "Predict from a process log",
        shape,
        lambda: sensor.predict(sampled[["Time"]], process=log),
        "predict sensor.npz sampled.csv --process log.csv",
    )


def _time_python_only() -> Iterator[Row]:
    for n_rows in 300, 2000:
        X, y, _, _ = simulate_dataset(n_rows, 8)
        for work, job in [
            ("Fit a cascade", partial(CascadeRegressor(random_state=0).fit, X, y)),
            ("Sensitivity", partial(sensitivity, EnsembleRegressor(random_state=0).fit(X, y), X)),
        ]:
            yield work, f"{n_rows} × 8", measure_seconds(job, REPEAT_BUDGET), np.nan


def _measure_ratios(small: Path) -> Iterator[tuple[str, float, float]]:
    """Each ratio with our target for it, from the files that `_time_features` left."""
    predict = _create_command(small, "predict one.npz today.csv")
    imports = partial(_run_python, small, "-c", "import pandas, sklearn.base")
    work = "`ensembleuq predict`, ten rows, over `import pandas, sklearn.base`"
    yield work, measure_ratio(predict, imports, budget=6), 1.5

    table = pd.read_csv(small / "three.csv")
    fit_three = partial(PlantModel(TARGETS, specification=SPECIFICATION).fit, table)
    models = [PlantModel(target, lower_limit=-1.0) for target in TARGETS]

    def fit_singly() -> None:
        for model in models:
            model.fit(table.drop(columns=[name for name in TARGETS if name != model.target]))

    ratio = len(TARGETS) * measure_ratio(fit_three, fit_singly, budget=6)
    yield "Fit of three properties over the mean fit of one, 400 × 7", ratio, 3


def time_features(data_directory: Path | None, cache: Path | None) -> dict[str, pd.DataFrame]:
    # An installed package has its bytecode, and a checkout may not.
    compileall.compile_dir(Path(ensembleuq.__file__).parent, quiet=1)
    with TemporaryDirectory() as small, TemporaryDirectory() as large:
        python_only = list(_time_python_only())  # first, since it also completes the imports
        by_size = [
            list(_time_features(*pair)) for pair in [(SMALL, Path(small)), (LARGE, Path(large))]
        ]
        rows = [row for pair in zip(*by_size, strict=True) for row in pair]
        help_seconds = measure_seconds(_create_command(Path(small), "--help"))
        rows += [
            *sorted(python_only, key=lambda row: row[0]),
            ("`--help`", "", np.nan, help_seconds),
        ]
        ratios = list(_measure_ratios(Path(small)))
    return {
        "timings": pd.DataFrame(rows, columns=["work", "size", "Python, s", "command, s"]),
        "timing_ratios": pd.DataFrame(ratios, columns=["work", "ratio", "our target"]),
        "reading": compare_with_read_csv(),
    }
