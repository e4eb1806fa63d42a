"""Standardise columns, shorten their long tails, and soft-clip values beyond the training range."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import boxcox1p

from ensembleuq.scaling import Scaling


@dataclass(frozen=True)
class TransformConfig:
    powers: tuple[float, ...] = (0, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 1.75, 2)
    min_likelihood_gain: float = 2.0  # in log-likelihood, before a column is transformed at all
    min_distinct_values: int = 5
    linear_margin: float = 2.0  # standard deviations beyond the range that stay unclipped


CONFIG = TransformConfig()


class YeoJohnsonTransform(NamedTuple):
    """Unlike scikit-learn's, it also gives its slope. `low` and `high` are standard scores."""

    input_scaling: Scaling
    low: np.ndarray
    high: np.ndarray
    power: np.ndarray
    output_scaling: Scaling

    @classmethod
    def from_data(cls, X: np.ndarray) -> YeoJohnsonTransform:
        input_scaling = Scaling.from_data(X)
        Z = input_scaling.standardise(X)
        power = np.array([_select_power(column) for column in Z.T], float)
        return cls(
            input_scaling, Z.min(0), Z.max(0), power, Scaling.from_data(_apply_power(Z, power))
        )

    def to_linear(self) -> YeoJohnsonTransform:
        """With every power 1, and clipping that begins only well beyond the training range."""
        ones, margin = np.ones_like(self.power), CONFIG.linear_margin
        return YeoJohnsonTransform(
            self.input_scaling, self.low - margin, self.high + margin, ones, Scaling(0 * ones, ones)
        )

    def __call__(self, X: np.ndarray) -> np.ndarray:
        Z = self.input_scaling.standardise(self.soft_clip(X))
        return self.output_scaling.standardise(_apply_power(Z, self.power))

    def compute_slope(self, X: np.ndarray) -> np.ndarray:
        Z = self.input_scaling.standardise(self.soft_clip(X))
        gain = self.input_scaling.gain * self.output_scaling.gain
        return self.compute_clip_slope(X) * gain * _compute_power_slope(Z, self.power)

    def soft_clip(self, X: np.ndarray) -> np.ndarray:
        """X in its own units, compressed where it lies beyond the training range."""
        inside, excess = self.split_at_range(X)
        return np.where(excess != 0, self.input_scaling.restore(inside + np.arcsinh(excess)), X)

    def compute_clip_slope(self, X: np.ndarray) -> np.ndarray:
        return 1 / np.hypot(1, self.split_at_range(X)[1])

    def split_at_range(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Standard scores, as the part within the training range and the part beyond it."""
        Z = self.input_scaling.standardise(X)
        inside = Z.clip(self.low, self.high)
        return inside, Z - inside


def _apply_power(Z: np.ndarray, power: np.ndarray) -> np.ndarray:
    return np.sign(Z) * boxcox1p(abs(Z), np.where(Z < 0, 2 - power, power))


def _compute_power_slope(Z: np.ndarray, power: np.ndarray) -> np.ndarray:
    return (1 + abs(Z)) ** (np.sign(Z) * (power - 1))


def _select_power(column: np.ndarray) -> float:
    if len(np.unique(column)) < CONFIG.min_distinct_values:
        return 1.0
    powers = np.array(CONFIG.powers, float)
    log_jacobian = (powers - 1) * (np.sign(column) @ np.log1p(abs(column)))
    variances = _apply_power(column, powers[:, None]).var(1)
    likelihood = log_jacobian - len(column) / 2 * np.log(variances)
    return powers[np.argmax(likelihood + CONFIG.min_likelihood_gain * (powers == 1))]
