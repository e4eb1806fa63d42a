"""The soft-sensor benchmark's cases: every sensor row of a log, and a few results."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from ensembleuq.studies.mill import START, average_window, simulate_signal

TIME, TARGET = "Time", "Result"
MAX_RESULTS = 520
WARM_UP = 64  # rows before the first result, which fill the peers' longest window


class Case(NamedTuple):
    """`known_inputs` are a simulated mill's sensors, each averaged over its true window."""

    name: str
    kind: str
    historian: pd.DataFrame
    lab: pd.DataFrame
    known_inputs: pd.DataFrame | None = None


def thin_results(name: str, kind: str, sensors: pd.DataFrame, y: pd.Series, step: int) -> Case:
    rows = np.flatnonzero(y.notna())
    rows = rows[rows >= WARM_UP][::step][:MAX_RESULTS]
    historian = sensors.rename(columns=str).assign(**{TIME: np.arange(len(sensors), dtype=float)})
    lab = pd.DataFrame({TIME: rows.astype(float), TARGET: y.to_numpy()[rows]})
    return Case(name, kind, historian, lab)


def load_measured_cases(directory: Path) -> list[Case]:
    """Those of kind "tuning" guided the design."""
    logs = directory / "plant_logs"
    column = pd.DataFrame(np.loadtxt(logs / "debutanizer.txt"))
    reactor = pd.DataFrame(np.loadtxt(directory / "daisy_cstr" / "cstr.dat.gz"))
    air = pd.read_csv(logs / "AirQualityUCI.csv", na_values=[-200])
    air_sensors = air.filter(regex="^(PT08.*|T|RH|AH)$")
    flotation = pd.read_csv(logs / "flotation.csv").select_dtypes("number")
    turbine = pd.read_csv(min((directory / "gas_turbine").glob("*.csv"))).rename(columns=str.strip)
    historian, lab = (
        pd.read_csv(directory / "refinery" / name, index_col=0, parse_dates=["DateTime"])
        for name in ("raw_X3.csv", "raw_Y3.csv")
    )
    turbine = pd.read_csv(min((directory / "gas_turbine").glob("*.csv"))).rename(columns=str.strip)
    historian, lab = (
        historian.rename(columns={"DateTime": TIME}),
        lab.set_axis([TARGET, TIME], axis=1),
    )
    lab = lab[lab[TIME].between(historian[TIME].iloc[WARM_UP], historian[TIME].max())]
    return [
        thin_results("debutanizer", "tuning", column.iloc[:, :7], column[7], 4),
        thin_results("reactor", "tuning", reactor[[1]], reactor[2], 12),
        thin_results(
            "air quality", "tuning", air_sensors, air["NO2(GT)"].where(air["T"].notna()), 11
        ),
        thin_results("flotation", "tuning", flotation.iloc[:, :-2], flotation.iloc[:, -1], 6),
        Case("refinery", "tuning", historian, lab.reset_index(drop=True)),
        thin_results("gas turbine", "held back", turbine.iloc[:, :9], turbine["NOX"], 8),
    ]


def simulate_case(result_count: int, seed: int, kind: str, test_count: int = 300) -> Case:
    """A random mill of 6 to 20 correlated sensors, read each minute, of which 2 to 5 matter.

    Each of those has a dead time of up to two hours, and then no mixing, a flat window or a
    first-order lag. Its effect is a line, a saturation or an optimum. Half the mills drift.
    """
    rng = np.random.default_rng([result_count, seed])
    interval = rng.choice([60, 120, 240])
    rows = 600 + interval * np.arange(result_count + test_count)
    rows += rng.integers(0, interval // 2, len(rows))
    length, sensor_count, active_count = rows[-1] + 1, rng.integers(6, 21), rng.integers(2, 6)
    common = simulate_signal(length, 200, rng)
    historian, known, y = {}, {}, np.zeros(len(rows))
    for index in range(sensor_count):
        loading = rng.uniform(-0.6, 0.6)
        own = simulate_signal(length, np.exp(rng.uniform(np.log(8), np.log(120))), rng)
        signal = loading * common + np.sqrt(1 - loading**2) * own
        historian[f"S{index}"] = reading = signal + 0.1 * rng.normal(size=length)
        if index < active_count:
            dead_time, half_width = rng.integers(0, 121), rng.integers(2, 21)
            mixing = rng.choice(["none", "flat", "lag"])
            signal, reading = (
                _mix(each, mixing, dead_time, half_width) for each in (signal, reading)
            )
            x = signal[rows] / signal[rows].std()
            shapes = [x, x, 1.4 * np.tanh(1.5 * x), 0.55 * (x - 0.6) ** 2]
            y += rng.choice([-1, 1]) * rng.uniform(0.5, 1) * shapes[rng.integers(len(shapes))]
        known[f"S{index}"] = reading[rows]
    noise = rng.uniform(0.3, 0.6) * y.std()
    y += noise * rng.normal(size=len(y))
    y += noise * rng.choice([0, 0.7]) * simulate_signal(len(y), 15, rng)
    times = pd.date_range(START, periods=length, freq="min")
    return Case(
        f"{result_count} results, seed {seed}",
        kind,
        pd.DataFrame({TIME: times} | historian),
        pd.DataFrame({TIME: times[rows], TARGET: y}),
        pd.DataFrame(known),
    )


def _mix(signal: np.ndarray, mixing: str, dead_time: int, half_width: int) -> np.ndarray:
    if mixing == "flat":
        return average_window(signal, dead_time + half_width, 2 * half_width + 1)
    memory = np.exp(-1 / half_width) if mixing == "lag" else 0
    return average_window(lfilter([1 - memory], [1, -memory], signal), dead_time, 1)
