"""Parameters that several functions take, checked in one place."""

from typing import Any

import numpy as np


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ValueError(f"confidence_level must lie between 0 and 1, such as 0.95, not {level}.")


def check_output(activation: str, bounds: Any) -> None:
    if activation not in ("identity", "logistic"):
        raise ValueError(f"output_activation must be 'identity' or 'logistic'; got {activation!r}")
    if bounds is None:
        return
    if activation != "logistic":
        raise ValueError("output_range needs output_activation='logistic'")
    if np.shape(bounds) != (2,) or not -np.inf < bounds[0] < bounds[1] < np.inf:
        raise ValueError(f"output_range must be finite (low, high); got {bounds}")


def draw_seed(random_state: Any) -> int:
    """Unlike scikit-learn's `check_random_state`, this leaves NumPy's global generator alone."""
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int(np.random.default_rng(random_state).integers(2**31 - 1))
    return np.random.RandomState(random_state).randint(2**31 - 1)
