import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def simulate_press():
    """One result every two hours. IB below 0.43 is bad."""

    def simulate(seed, row_count, start=0, noise=0.03):
        rng = np.random.default_rng([seed, start])
        hours = pd.to_timedelta(2 * (start + np.arange(row_count)), "h")
        table = pd.DataFrame({"time": pd.Timestamp("2025-01-01") + hours})
        table["resin"] = rng.normal(10, 1, row_count).round(4)
        table["moisture"] = rng.normal(8, 1, row_count).round(4)
        mean = 0.5 + 0.05 * (table.resin - 10) - 0.03 * (table.moisture - 8)
        table["IB"] = (mean + rng.normal(0, noise, row_count)).round(3)
        return table.set_axis(start + np.arange(row_count))

    return simulate
