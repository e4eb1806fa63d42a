"""The stirred-tank reactor behind DaISy data set 98-002, and a simulated log of it."""

import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.integrate import odeint

STEP = 0.1  # minutes between samples
START = (0.1, 438.54)  # concentration (mol/l) and temperature (K)
# DaISy's own range, in l/min. A little more coolant, held for long, puts the reaction out.
FLOW_RANGE = (89.8, 111.1)


def _rates(state: NDArray, _minute: float, flow: float) -> tuple[float, float]:
    concentration, temperature = state
    reaction = concentration * math.exp(-1e4 / temperature)
    cooling = 0.01 * flow * (1 - math.exp(-700 / flow))
    return (
        1 - concentration - 7.2e10 * reaction,
        (1 + cooling) * (350 - temperature) + 1.44e13 * reaction,
    )


def integrate(flow: ArrayLike) -> pd.DataFrame:
    """Log the reactor's response to a sequence of coolant flows.

    Parameters
    ----------
    flow : array-like of shape (samples,)
        Coolant flow in l/min. Each value is held until the next sample.

    Returns
    -------
    DataFrame
        DaISy's columns: ``minute``, ``flow``, ``concentration`` (mol/l), ``temperature`` (K).

    Examples
    --------
    More coolant slows the reaction, so less of the feed is used up.

    >>> integrate([108.0] * 3)["concentration"].round(4).tolist()
    [0.1, 0.1009, 0.1031]
    """
    flow = np.asarray(flow, dtype=float)
    if flow.ndim != 1 or flow.size == 0 or not np.all(np.isfinite(flow) & (flow > 0)):
        raise ValueError("flow must be a non-empty sequence of positive, finite numbers.")
    minute = STEP * np.arange(1, len(flow) + 1)
    states = np.empty((len(flow), 2))
    states[0] = START
    # The solver restarts wherever the flow jumps, so that it never steps across a jump.
    starts = [0, *np.flatnonzero(np.diff(flow)) + 1]
    for first, last in zip(starts, [*starts[1:], len(flow) - 1], strict=True):
        held = slice(first, last + 1)
        states[held] = odeint(
            _rates, states[first], minute[held], args=(flow[first],), rtol=1e-10, atol=1e-12
        )
    return pd.DataFrame(
        {"minute": minute, "flow": flow, "concentration": states[:, 0], "temperature": states[:, 1]}
    )


def simulate(n_samples: int = 7500, random_state: int | None = None) -> pd.DataFrame:
    """Log the reactor under a random coolant flow that resembles DaISy's.

    The flow is 100 l/min, plus a step with SD 4 drawn every 100 samples, plus one with SD 1
    drawn every 10, clipped to DaISy's range. No measurement noise is added.

    Parameters
    ----------
    n_samples : int
        Rows in the log.
    random_state : int, optional
        Seed of the flow.

    Returns
    -------
    DataFrame
        As from `integrate`.

    Examples
    --------
    >>> simulate(200, random_state=0).shape
    (200, 4)
    """
    slow, fast = np.random.default_rng(random_state).normal(size=(2, n_samples))
    sample = np.arange(n_samples)
    return integrate(np.clip(100 + 4 * slow[sample // 100] + fast[sample // 10], *FLOW_RANGE))
