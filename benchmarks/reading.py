"""`read_table` beside ``pandas.read_csv`` on large, clean, simulated files."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import pandas as pd

from benchmarks.timing import time_jobs
from ensembleuq import read_table

BUDGET = 2  # seconds for each file
DAY_FIRST = "%d.%m.%Y %H:%M"


def write_clean_files(directory: Path) -> Iterator[tuple[str, Path, dict[str, str]]]:
    """Yield each file's description, its path, and the options that ``read_csv`` needs."""
    rng = np.random.default_rng(0)

    def make_numbers(row_count: int, column_count: int) -> pd.DataFrame:
        return pd.DataFrame(rng.normal(50, 20, (row_count, column_count))).add_prefix("x")

    def make_times(row_count: int) -> pd.DatetimeIndex:
        return pd.date_range("2025-01-01", periods=row_count, freq="min", name="Time")

    log = make_numbers(105_120, 50).round(3).set_axis(make_times(105_120))
    readings = log.iloc[:20_000].rename_axis(columns="Tag").stack().to_frame("Value")
    lab = make_numbers(500_000, 5).round(2).set_axis(make_times(500_000))
    lab.insert(0, "Sample", [f"S-{number}" for number in range(len(lab))])
    lab.insert(1, "Wood", rng.choice(["pine", "spruce", "fir"], len(lab)))
    european = {"sep": ";", "decimal": ","}
    for name, table, options in [
        ("numbers of 17 digits", make_numbers(60_000, 50), {}),
        ("a log with ISO times", log, {}),
        ("a log with decimal commas and day-first times", log, european),
        ("one row per reading", readings, {}),
        ("times, ids, labels and numbers", lab, {}),
    ]:
        path, date_format = directory / "table.csv", DAY_FIRST if options else None
        table.reset_index().to_csv(path, index=False, date_format=date_format, **options)
        yield name, path, options


def compare_with_read_csv() -> pd.DataFrame:
    """Return the ratios of processor time, with ``read_csv`` leaving and parsing the times."""
    rows = []
    with TemporaryDirectory() as directory:
        for name, path, options in write_clean_files(Path(directory)):
            jobs = [partial(read_table, path), partial(pd.read_csv, path, **options)]
            if "Time" in pd.read_csv(path, nrows=0, **options):
                date_format = DAY_FIRST if options else "ISO8601"
                jobs.append(partial(jobs[1], parse_dates=["Time"], date_format=date_format))
            seconds = [timing.seconds for timing in time_jobs(jobs, BUDGET, process_time)]
            megabytes = path.stat().st_size / 1e6
            rows.append((name, megabytes, seconds[0], *(seconds[0] / seconds[i] for i in (1, -1))))
    names = ["file", "megabytes", "seconds", "over read_csv", "over read_csv with parse_dates"]
    return pd.DataFrame(rows, columns=names)
