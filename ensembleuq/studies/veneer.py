"""A simulated plywood mill that stands in for the veneer paper's unpublished records."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import signal, stats

from ensembleuq.studies.sources import printed

N_RECORDS = 13_690
N_HIGH = 4_170
SHIFT = 96  # five-minute records in eight hours

# (level, standard deviation). The paper's Table 7 gives the first nine levels; the rest is ours.
_SCALES = {
    "Maceration time": (17.9, 1.5),
    "Maceration temperature": (79.0, 2.0),
    "Rotation speed": (320.0, 15.0),
    "Knife angle": (-0.2, 0.4),
    "Feed rate": (250.0, 12.0),
    "Mantle temperature": (48.0, 3.0),
    "Horizontal opening of the lathe": (-0.45, 0.1),
    "Log diameter": (53.0, 4.0),
    "Nominal thickness of veneer": (2.55, 0.1),
    "Linear meters veneer produced": (600.0, 80.0),
    "Drying temperature": (175.0, 6.0),
    "Moisture veneer": (8.0, 1.2),
    "Vapor pressure": (14.0, 1.0),
    "Dryer speed": (0.1, 0.01),
    "Steam inlet temperature": (200.0, 4.0),
    "Steam inlet pressure": (16.0, 1.0),
    "Vent opening": (45.0, 8.0),
}
_SET_POINTS = ("Rs", "Fr", "Ho", "Nt")  # these do not move in Table 7
_ZONED = ("DT", "MV", "VP")  # the last digit is the zone: 1 inlet, 2 middle, 3 outlet

# The nine sensors that quality depends on.
_MORE_IS_BETTER = ["MT", "MT1", "Lg1"]
_LESS_IS_BETTER = ["Fr2", "MV152", "MV182", "MV242"]
_MIDDLE_IS_BEST = ["Ka1", "DT152"]


@dataclass(frozen=True)
class Mill:
    """Simulated records, with the truth that a real mill never reveals.

    Attributes
    ----------
    records : DataFrame
        The 49 sensors and `quality` (1 high, 0 low), indexed by time.
    chance_high : Series
        The chance of high quality given the error-free sensors: the best forecast that
        can be made for a period whose labels have not been seen.
    causes : list of str
        The sensors that quality depends on.
    """

    records: pd.DataFrame
    chance_high: pd.Series
    causes: list[str]


def simulate_mill(seed: int, unmeasured_hours: float = 8.0) -> Mill:
    """Simulate 13,690 five-minute records, 4170 of them of high quality.

    Quality is the top of a score with three parts of equal variance: an effect of nine
    sensors, a state that no sensor measures (such as the batch of logs), and noise.

    Parameters
    ----------
    seed : int
        Fixes every random draw.
    unmeasured_hours : float, default=8.0
        Time constant of the unmeasured state. Far below five minutes it is plain noise.

    Examples
    --------
    >>> records = simulate_mill(seed=0).records
    >>> records.shape, int(records["quality"].sum())
    ((13690, 50), 4170)
    """
    rng = np.random.default_rng(seed)
    variables = printed("veneer_table6_variables").set_index("abbreviation")["variable"]
    sensors = _simulate_sensors(rng, variables.index)

    effect = stats.zscore(
        sensors[_MORE_IS_BETTER].sum(axis=1)
        - sensors[_LESS_IS_BETTER].sum(axis=1)
        - (sensors[_MIDDLE_IS_BEST] ** 2).sum(axis=1) / np.sqrt(2)
    )
    score = effect + _simulate_drift(rng, 12 * unmeasured_hours) + rng.normal(size=N_RECORDS)
    cut = np.sort(score)[-N_HIGH]

    level, spread = np.transpose([_SCALES[name] for name in variables])
    records = (level + spread * _add_faults(rng, sensors)).round(3)
    records["quality"] = (score >= cut).astype(int)
    records.index = pd.date_range("2024-04-09 17:10", periods=N_RECORDS, freq="5min", name="time")
    chance_high = pd.Series(stats.norm.sf(cut, effect, np.sqrt(2)), index=records.index)
    return Mill(records, chance_high, _MORE_IS_BETTER + _LESS_IS_BETTER + _MIDDLE_IS_BEST)


def compute_scores(counts: pd.DataFrame) -> pd.DataFrame:
    """Accuracy, precision, recall and F1 for each row of the columns TN, FP, FN and TP.

    Examples
    --------
    >>> compute_scores(pd.DataFrame([{"TN": 6, "FP": 1, "FN": 2, "TP": 1}])).round(2)
       accuracy  precision  recall   F1
    0       0.7        0.5    0.33  0.4
    """
    TN, FP, FN, TP = (counts[name] for name in ["TN", "FP", "FN", "TP"])
    return pd.DataFrame(
        {
            "accuracy": (TP + TN) / (TP + TN + FP + FN),
            "precision": TP / (TP + FP),
            "recall": TP / (TP + FN),
            "F1": 2 * TP / (2 * TP + FP + FN),
        }
    )


def _simulate_drift(rng: np.random.Generator, time_constant: float) -> NDArray[np.float64]:
    """A stationary first-order autoregression of unit variance; time is counted in records."""
    memory = np.exp(-1 / time_constant)
    shocks = rng.normal(size=N_RECORDS)
    shocks[1:] *= np.sqrt(1 - memory**2)
    return signal.lfilter([1], [1, -memory], shocks)


def _simulate_sensors(rng: np.random.Generator, names: pd.Index) -> pd.DataFrame:
    """Error-free readings, in standard deviations from each sensor's level."""
    sensors = {}
    for name in names:
        if name.startswith(_SET_POINTS):
            changes = np.cumsum(rng.random(N_RECORDS) < 1 / SHIFT)
            sensors[name] = rng.normal(size=changes[-1] + 1)[changes]
        else:
            parts = (
                _simulate_drift(rng, SHIFT),
                _simulate_drift(rng, 9 * SHIFT),
                rng.normal(size=N_RECORDS),
            )
            sensors[name] = np.sqrt([0.6, 0.2, 0.2]) @ parts

    redundant = set(
        printed("veneer_text_eliminated").query("stage == 'correlation'")["abbreviation"]
    )
    for name in names:
        if name.startswith(_ZONED) and not name.endswith("2"):
            r = 0.95 if name in redundant else 0.6
            sensors[name] = r * sensors[name[:-1] + "2"] + np.sqrt(1 - r**2) * sensors[name]
    return pd.DataFrame(sensors)


def _add_faults(rng: np.random.Generator, sensors: pd.DataFrame) -> pd.DataFrame:
    """Turn 0.1% of the readings into spikes, and lose 1% in half-hour gaps."""
    spikes = rng.choice([0, -12, 12], p=[0.999, 0.0005, 0.0005], size=sensors.shape)
    gap_starts = pd.DataFrame(rng.random(sensors.shape) < 0.01 / 6, columns=sensors.columns)
    return (sensors + spikes).mask(gap_starts.rolling(6).sum() > 0)
