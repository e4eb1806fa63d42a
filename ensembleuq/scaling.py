"""Standardise columns, safely for constant ones and for those that lie far from zero."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Scaling(NamedTuple):
    """standardised = (value - centre) / spread. A constant column has spread zero, and becomes 0.

    >>> Scaling.from_data([[1, 7], [3, 7]]).standardise(np.array([4, 9]))
    array([2., 0.])
    """

    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def from_data(cls, values: ArrayLike) -> Scaling:
        """The mean and standard deviation of a vector, or of each column of a table."""
        columns = np.asarray(values, dtype=float).T
        return cls.weighted(columns, np.ones(columns.shape[-1]))

    @classmethod
    def weighted(cls, columns: np.ndarray, weights: np.ndarray) -> Scaling:
        """From an array of (..., columns, rows) and weights of (..., 1, rows)."""
        shares = weights / weights.sum(-1, keepdims=True)
        # Differences from the first row are exact, however far the column lies from zero.
        offsets = columns - columns[..., :1]
        mean = np.vecdot(offsets, shares)
        offsets -= mean[..., None]
        centre, spread = columns[..., 0] + mean, np.sqrt(np.vecdot(offsets**2, shares))
        return cls(centre, spread * (spread > 4 * np.spacing(abs(centre))))

    @property
    def gain(self) -> np.ndarray:
        return np.divide(1, self.spread, out=np.zeros_like(self.spread), where=self.spread > 0)

    def standardise(self, values: Any) -> Any:
        return (values - self.centre) * self.gain

    def restore(self, standardised: np.ndarray) -> np.ndarray:
        return self.centre + self.spread * standardised
