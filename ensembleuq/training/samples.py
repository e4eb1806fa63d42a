"""Which rows of a table a network trains on, and with what weights."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array


class Sample(NamedTuple):
    """Distinct row indices, and their weights unless all are one."""

    rows: np.ndarray
    weights: np.ndarray | None = None

    @classmethod
    def from_indices(cls, rows: np.ndarray) -> Sample:
        """A repeated index becomes one row, weighted by its count."""
        counts = np.bincount(rows)
        distinct = counts.nonzero()[0]
        if not len(distinct):
            raise ValueError("A network was given no rows.")
        return cls(distinct, counts[distinct] if len(distinct) < len(rows) else None)

    @classmethod
    def from_weights(cls, sample_weight: ArrayLike, n_rows: int) -> Sample:
        """Whole numbers count as repeated rows; any others are relative."""
        weights = check_array(
            sample_weight, dtype=float, ensure_2d=False, input_name="sample_weight"
        )
        if weights.shape != (n_rows,) or weights.min() < 0 or not weights.any():
            raise ValueError(
                "sample_weight needs one weight per row, none negative and not all zero."
            )
        rows = weights.nonzero()[0]
        weights = weights[rows]
        return cls(rows, weights / weights.mean() if (weights % 1).any() else weights)

    def split_validation(self, fraction: float, rng: np.random.Generator) -> list[Sample]:
        """A training sample, and a validation sample with a random `fraction` of the rows."""
        n_validation = int(np.ceil(fraction * len(self.rows)))
        if n_validation >= len(self.rows):
            raise ValueError(
                f"Early stopping leaves no training row out of {n_validation} sample(s)."
            )
        return [
            Sample(self.rows[part], None if self.weights is None else self.weights[part])
            for part in np.split(rng.permutation(len(self.rows)), [-n_validation])
        ]
