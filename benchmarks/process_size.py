"""The command's time and memory on a simulated year of minutes by 100 sensors."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.csv import write_csv

from ensembleuq import load
from ensembleuq.studies.mill import START, average_window, simulate_signal

ROW_COUNT, SENSOR_COUNT, RESULT_COUNT = 525_600, 100, 3000
DELAYS = {f"S{10 * index}": 15 * index for index in range(1, 9)}  # minutes


def write_exports(directory: Path) -> None:
    rng = np.random.default_rng(0)
    times = pd.date_range(START, periods=ROW_COUNT, freq="min", unit="s")
    rows = np.sort(rng.choice(np.arange(600, ROW_COUNT), RESULT_COUNT, replace=False))
    columns, y = {"Time": times}, rng.normal(size=RESULT_COUNT)
    for name in (f"S{index}" for index in range(SENSOR_COUNT)):
        signal = simulate_signal(ROW_COUNT, 30, rng)
        columns[name] = (50 + 5 * signal).round(2)
        if name in DELAYS:
            y += average_window(signal, DELAYS[name], 11)[rows]
    write_csv(pa.table(columns), directory / "historian.csv")
    pd.DataFrame({"Time": times[rows], "IB": y.round(3)}).to_csv(directory / "lab.csv", index=False)


def measure_size(directory: Path | None, cache: Path | None) -> dict[str, pd.DataFrame]:
    with TemporaryDirectory() as name:
        write_exports(work := Path(name))
        command = [sys.executable, "-m", "ensembleuq", "fit", work / "lab.csv", "--target", "IB"]
        command += ["--process", work / "historian.csv", "--out", work / "model.npz"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            usage = os.wait4(process.pid, 0)[2]
        delays = load(work / "model.npz").delays_["delay"] / pd.Timedelta(minutes=1)
        row = {
            "CSV (MB)": (work / "historian.csv").stat().st_size / 1e6,
            "processor seconds": usage.ru_utime + usage.ru_stime,
            "peak memory (GB)": usage.ru_maxrss / 1e6,
            "worst delay error (min)": delays.sub(pd.Series(DELAYS), fill_value=0).abs().max(),
        }
    return {"process_size": pd.DataFrame([row])}
