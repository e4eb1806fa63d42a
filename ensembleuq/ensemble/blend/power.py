"""Fit the square root of a positive target, on the logarithms of its skewed positive inputs.

Where effects multiply and errors grow with the result, that is the simpler relation to learn.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.stats import skew

from ensembleuq.ensemble.method import Prediction, Predictor


@dataclass(frozen=True)
class PowerConfig:
    # The logarithm of the target did worse on real tables: it magnifies the largest errors.
    min_variation: float = 0.1  # standard deviation over mean; below it, the root is nearly a line
    min_distinct_values: int = 5
    min_evidence_gain: float = 1.0


CONFIG = PowerConfig()


class LogTransform(NamedTuple):
    """arcsinh(x / unit) of some columns: a logarithm that is also defined at zero and below."""

    columns: np.ndarray
    units: np.ndarray

    @classmethod
    def from_data(cls, X: np.ndarray) -> LogTransform:
        """For each column that is never negative, if that makes it less skewed."""
        columns = np.flatnonzero([is_positive_quantity(column) for column in X.T])
        values = X[:, columns]
        units = np.array([each.min() / 2 or np.quantile(each[each > 0], 0.25) for each in values.T])
        if len(columns):
            is_better = abs(skew(np.arcsinh(values / units))) < abs(skew(values))
            columns, units = columns[is_better], units[is_better]
        return cls(columns, units)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        result = X.copy()
        result[:, self.columns] = np.arcsinh(X[:, self.columns] / self.units)
        return result

    def compute_slope(self, X: np.ndarray) -> np.ndarray:
        slope = np.ones(X.shape)
        slope[:, self.columns] = 1 / np.hypot(X[:, self.columns], self.units)
        return slope


class SquareRootPredictor(NamedTuple):
    """`inner` predicts the target's square root from `log_transform(X)`."""

    log_transform: LogTransform
    inner: Predictor

    @property
    def members(self) -> list[Any]:
        return self.inner.members

    def predict(self, X: np.ndarray) -> Prediction:
        root, scale, offsets = self.inner.predict(self.log_transform(X))
        return Prediction(*square_prediction(root, scale), 2 * abs(root)[:, None] * offsets)

    def compute_gradient(self, X: np.ndarray) -> np.ndarray:
        inputs = self.log_transform(X)
        outer = 2 * abs(self.inner.predict(inputs).mean)[:, None]
        return outer * self.inner.compute_gradient(inputs) * self.log_transform.compute_slope(X)


def square_prediction(root: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The prediction and its expected error in the target's unit, by the delta method.

    >>> square_prediction(np.array([3.0, 0.0]), np.array([0.5, 0.5]))
    (array([9., 0.]), array([3. , 0.5]))
    """
    return root * abs(root), 2 * np.maximum(abs(root), scale) * scale


def compute_log_jacobian(y: np.ndarray) -> np.ndarray:
    """Per row, what makes the evidence for standardised roots comparable with that for `y`."""
    root = np.sqrt(y)
    return np.log(y.std() / root.std() / (2 * np.maximum(root, root[root > 0].min())))


def is_positive_quantity(values: np.ndarray) -> bool:
    """Whether `values` are never negative, take many values, and vary much in ratio."""
    return bool(
        values.min() >= 0
        and values.std() > CONFIG.min_variation * values.mean()
        and len(np.unique(values)) >= CONFIG.min_distinct_values
    )
