"""A table's rows as typed arrays. `fit`, `update` and `predict` see a table in no other form."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Observations:
    """One entry of each array is one row.

    Attributes
    ----------
    inputs : dict
        Each column that the model looks at: floats with NaN for a missing value, or labels
        (an object array of str) with "" for one.
    targets : ndarray of shape (rows, targets)
        NaN where there is no result. A grade is 1 if it is the good one, and otherwise 0.
    censoring : ndarray of shape (rows, targets)
        -1 or 1 where the result lies below or above its value in `targets`, and otherwise 0.
    times : ndarray
        Seconds since 1970 if the time column holds dates, or else its numbers. NaN without one.
    groups, sample_ids : ndarray of str
        Case-folded labels; "" where the row, or the table, has none.
    source_rows : ndarray of str
        What a message calls the row: its number in the file, or else its index label.
    """

    inputs: dict[str, NDArray]
    targets: NDArray[np.float64]
    censoring: NDArray[np.int_]
    times: NDArray[np.float64]
    groups: NDArray[np.object_]
    sample_ids: NDArray[np.object_]
    source_rows: NDArray[np.object_]

    def __len__(self) -> int:
        return len(self.times)

    def add_inputs(self, columns: dict[str, NDArray]) -> Observations:
        return replace(self, inputs=self.inputs | columns)
