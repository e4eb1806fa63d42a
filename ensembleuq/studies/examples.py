"""Simulated laboratory exports for trying the commands. No real board is in them.

``python -m ensembleuq.studies.examples`` writes them to ``data/examples``.
"""

import numpy as np
import pandas as pd

from ensembleuq.studies.panels import TARGET, simulate_panels
from ensembleuq.studies.sources import REPOSITORY

EXAMPLES = REPOSITORY / "data" / "examples"

# Each column's name in the export, and the decimals that an instrument would show.
_EXPORTED = {
    "Particle temperature": ("Particle temp (°C)", 1),
    "Resin temperature": ("Resin temp (°C)", 1),
    "Mat moisture content": ("Moisture (%)", 1),
    "Resin percentage": ("Resin (%)", 2),
    "Additive percentage": ("Additive (%)", 2),
    "Mat velocity": ("Speed (mm/s)", 0),
    "Press temperature": ("Press temp (°C)", 1),
    TARGET: ("IB", 2),
}
# Invented: the bond of each wood, relative to the stand-in's. It also makes some boards fail.
_WOODS = {"pine": 0.95, "spruce": 0.9, "recycled": 0.75}


def simulate_exports(random_state: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return 400 tested boards and 10 untested ones, as text, with the flaws of a real export.

    Examples
    --------
    >>> lab, today = simulate_exports()
    >>> lab.shape, today.shape
    ((400, 12), (10, 11))
    """
    n_lab, n_rows = 400, 410
    rng = np.random.default_rng(random_state)
    panels = simulate_panels(n_rows, random_state=int(rng.integers(2**32)))
    woods = rng.choice(list(_WOODS), n_rows)
    panels[TARGET] *= [_WOODS[wood] for wood in woods]
    table = pd.DataFrame(
        {
            "Sample": [f"SIM-{number:04}" for number in range(1, n_rows + 1)],
            "Pressed": pd.date_range("2025-01-06 06:00", periods=n_rows, freq="8h").strftime(
                "%Y-%m-%d %H:%M"
            ),
            "Line": "L1",
            "Wood": woods,
        }
        | {name: panels[old].map(f"{{:.{n}f}}".format) for old, (name, n) in _EXPORTED.items()}
    )
    lab, today = table[:n_lab].copy(), table[n_lab:].drop(columns="IB").reset_index(drop=True)
    for name, word, count in [
        ("IB", "", 4),
        ("Moisture (%)", "Bad Input", 5),
        ("Resin temp (°C)", "", 3),
    ]:
        lab.loc[rng.choice(n_lab, count, replace=False), name] = word
    poor_settings = {"Wood": "recycled", "Resin (%)": "8.30", "Speed (mm/s)": "690"}
    today.loc[1, list(poor_settings)] = list(poor_settings.values())
    today.loc[7, "Moisture (%)"] = "Bad Input"
    today.loc[8, "Wood"] = "poplar"
    today.loc[9, "Speed (mm/s)"] = "1150"
    return lab, today


if __name__ == "__main__":
    EXAMPLES.mkdir(exist_ok=True)
    for name, export in zip(["lab", "today"], simulate_exports(), strict=True):
        export.to_csv(EXAMPLES / f"simulated_{name}.csv", index=False, lineterminator="\n")
