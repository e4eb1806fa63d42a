"""Simulated mills whose delays are known. No real board is in them.

``python -m ensembleuq.studies.mill`` writes the example files of a process log to
``data/examples``.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy from scipy.signal import lfilter

from ensembleuq.studies.examples import EXAMPLES

START = pd.Timestamp("2025-03-03 06:00")


class Sensor(NamedTuple):
    """A sensor of the example mill. Times are in minutes, and `effect` is in N/mm² per SD."""

    mean: float
    deviation: float
    decimals: int
    time_constant: float
    delay: int
    window: int
    effect: float


# All invented. Resin is blended long before the press, and a bin mixes a half hour's worth.
EXAMPLE_SENSORS = {
    "Dryer temp": Sensor(128.0, 4.0, 1, 40, 95, 21, -0.025),
    "Resin flow": Sensor(42.0, 1.5, 1, 15, 45, 11, 0.045),
    "Mat moisture": Sensor(10.5, 0.6, 1, 10, 20, 1, -0.03),
    "Press temp": Sensor(205.0, 3.0, 0, 30, 5, 5, 0.025),
    "Hall humidity": Sensor(55.0, 8.0, 0, 300, 0, 1, 0.0),
}
EXAMPLE_MEAN, EXAMPLE_NOISE = 0.46, 0.02


def simulate_signal(length: int, time_constant: float, rng: np.random.Generator) -> NDArray:
    """A first-order autoregression with unit variance."""
    memory = np.exp(-1 / time_constant)
    shocks = rng.normal(size=length)
    shocks[1:] *= np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], shocks)


def average_window(signal: NDArray, delay: int, window: int) -> NDArray:
    """The mean of an odd number of samples, centred `delay` samples back.

    Examples
    --------
    >>> average_window(np.arange(6.0), delay=2, window=3)
    array([nan, nan, nan,  1.,  2.,  3.])
    """
    return pd.Series(signal).rolling(window).mean().shift(delay - window // 2).to_numpy()


def simulate_mill(
    days: float = 10, result_interval: int = 60, random_state: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a historian's readings, one a minute, and a laboratory's internal bond.

    A board is cut about every `result_interval` minutes, from the fourth hour on.

    Examples
    --------
    >>> historian, lab = simulate_mill(days=1)
    >>> historian.shape, lab.shape
    ((1440, 6), (21, 2))
    """
    rng, length = np.random.default_rng(random_state), round(days * 1440)
    historian = pd.DataFrame({"Time": pd.date_range(START, periods=length, freq="min")})
    bond = EXAMPLE_MEAN + EXAMPLE_NOISE * rng.normal(size=length)
    for name, sensor in EXAMPLE_SENSORS.items():
        signal = simulate_signal(length, sensor.time_constant, rng)
        historian[name] = (sensor.mean + sensor.deviation * signal).round(sensor.decimals)
        bond += sensor.effect * average_window(signal, sensor.delay, sensor.window)
    rows = np.arange(180, length - 20, result_interval)
    rows += rng.integers(0, 20, len(rows))
    lab = pd.DataFrame({"Time": historian["Time"].to_numpy()[rows], "IB": bond[rows].round(3)})
    return historian, lab


def simulate_exports() -> dict[str, pd.DataFrame]:
    """Five days to fit on, and the next shift with the three hours before it."""
    historian, lab = simulate_mill(days=5 + 1 / 3)
    split = START + pd.Timedelta(days=5)
    return {
        "mill_historian": historian[historian["Time"] < split],
        "mill_lab": lab[lab["Time"] < split],
        "mill_historian_today": historian[historian["Time"] >= split - pd.Timedelta(hours=3)],
        "mill_lab_new": lab[lab["Time"] >= split],
    }


if __name__ == "__main__":
    for name, export in simulate_exports().items():
        path = EXAMPLES / f"simulated_{name}.csv"
        export.to_csv(path, index=False, date_format="%Y-%m-%d %H:%M", lineterminator="\n")
