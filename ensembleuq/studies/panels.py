"""A simulated stand-in for the 300 particleboard panels of García Fernández et al. (2025).

The paper prints each variable's mean, SD and range (its Table 2), and no rows. Here each variable
follows the beta law with that mean and SD, bounded by that range; a sample seldom reaches the
bounds. The rest is our choice: the inputs are independent, `_process_effect` is invented, and
the share of the bond's variance that they explain is calibrated.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial.hermite_e import hermegauss
from scipy import stats

from ensembleuq.studies.sources import printed

TARGET = "Internal bond"
TRUE_MEAN = "True mean bond"

# At this share, the networks that the paper's procedure keeps have about the test R² of its
# Table 3. To match its R² on all rows they need about 0.72, which chapter 6 uses.
SIGNAL_SHARE = 0.59

# The least bond (N/mm²) of a P2 board up to each thickness (mm), as makers quote it from EN 312.
LIMIT_BY_THICKNESS = {13: 0.40, 20: 0.35, 25: 0.30, 32: 0.25, np.inf: 0.20}


def simulate_panels(
    n_panels: int = 300, random_state: int | None = None, signal_share: float = SIGNAL_SHARE
) -> pd.DataFrame:
    """Simulate panels in the units of the paper's Table 2.

    Parameters
    ----------
    n_panels : int
        How many rows to draw.
    random_state : int, optional
        The seed.
    signal_share : float
        The share of the bond's variance that the inputs explain: the best R² of any model.

    Returns
    -------
    DataFrame
        The seven inputs, the tested bond (`TARGET`), and the mean bond of all panels made at the
        same settings (`TRUE_MEAN`), which no real plant knows.

    Examples
    --------
    >>> simulate_panels(random_state=0).shape
    (300, 9)
    """
    rng = np.random.default_rng(random_state)
    statistics = printed("bca_ib_table2_production").set_index("variable")
    laws = {name: _beta_law(row) for name, row in statistics.iterrows()}
    bond = laws.pop(TARGET)
    panels = pd.DataFrame({name: law.rvs(n_panels, random_state=rng) for name, law in laws.items()})

    signal = np.sqrt(signal_share) * _process_effect(panels, laws)
    noise_sd = np.sqrt(1 - signal_share)
    # Signal plus noise is nearly standard normal, so its percentile carries over to the bond's law.
    panels[TARGET] = bond.ppf(stats.norm.cdf(signal + rng.normal(0, noise_sd, n_panels)))
    nodes, weights = hermegauss(7)
    bonds = bond.ppf(stats.norm.cdf(signal[:, None] + noise_sd * nodes))
    panels[TRUE_MEAN] = np.average(bonds, axis=1, weights=weights)
    return panels


def simulate_limits(n_panels: int = 300, random_state: int | None = None) -> np.ndarray:
    """Draw a thickness for each panel as in the paper's Table 1, and return its least bond.

    The paper does not say how thickness goes with the process or the bond, so here it does not.

    Parameters
    ----------
    n_panels : int
        How many limits to draw.
    random_state : int, optional
        The seed. The draws are independent of those of `simulate_panels` with the same seed.
    """
    rng = np.random.default_rng(random_state).spawn(1)[0]
    law = _beta_law(printed("bca_ib_table1_boards").set_index("property").iloc[0])
    classes = np.searchsorted(list(LIMIT_BY_THICKNESS), law.rvs(n_panels, random_state=rng))
    return np.array(list(LIMIT_BY_THICKNESS.values()))[classes]


def read_network_scores() -> pd.DataFrame:
    """Read the paper's Table 3, with a row for each network and (part, measure) columns.

    Examples
    --------
    >>> read_network_scores().loc[1, "test"].to_dict()
    {'R²': 0.57, 'R': 0.75, 'p': 0.72}
    """
    table = printed("bca_ib_table3_networks").rename(columns={"r2": "R²", "r": "R", "p_value": "p"})
    parts = table.pop("phase").str.lower().replace("testing", "test")
    by_part = table.set_index("network")[["R²", "R", "p"]].groupby(parts.to_numpy(), sort=False)
    return pd.concat(dict(list(by_part)), axis=1)


def count_weights(input_count: int, hidden: Sequence[int]) -> int:
    """Count the weights and biases of a network with one output, which the paper limits.

    Parameters
    ----------
    input_count : int
        The number of inputs.
    hidden : sequence of int
        Units in each hidden layer.

    Examples
    --------
    >>> count_weights(1, [2])
    7
    """
    return int(np.dot(np.add([input_count, *hidden], 1), [*hidden, 1]))


def _beta_law(row: pd.Series) -> Any:
    low, high = sorted([row["min"], row["max"]])  # The paper swaps the moisture's bounds.
    mean, variance = (row["mean"] - low) / (high - low), (row["sd"] / (high - low)) ** 2
    size = mean * (1 - mean) / variance - 1
    return stats.beta(mean * size, (1 - mean) * size, loc=low, scale=high - low)


def _process_effect(panels: pd.DataFrame, laws: dict[str, Any]) -> np.ndarray:
    """More resin, more heat and a slower line help; moisture has a best value. Mean 0, SD 1."""
    z = {name: (panels[name].to_numpy() - law.mean()) / law.std() for name, law in laws.items()}
    kurtosis = laws["Mat moisture content"].stats("k")
    # The terms are uncorrelated and have unit variance, so their weights add in squares.
    weights, terms = zip(
        (3.0, z["Resin percentage"]),
        (-3.0, z["Mat velocity"]),
        (2.0, z["Press temperature"]),
        (1.0, z["Particle temperature"]),
        (-1.0, z["Resin temperature"]),
        (-1.0, z["Additive percentage"]),
        (1.5, z["Press temperature"] * z["Mat velocity"]),
        (-1.5, (z["Mat moisture content"] ** 2 - 1) / np.sqrt(kurtosis + 2)),
        strict=True,
    )
    return np.dot(weights, terms) / np.linalg.norm(weights)
