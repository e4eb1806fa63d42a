"""Rows that repeat one another. A copy left among the training rows gives a held-out row away."""

from typing import Any

import numpy as np
import pandas as pd

MIN_DISTINCT_ROWS = 5  # with fewer, a fit cannot spare one


def number_rows(table: Any) -> np.ndarray:
    """Number the distinct rows from 0, in order of first appearance.

    >>> number_rows([[1, 5], [2, 5], [1, 5]])
    array([0, 1, 0])
    """
    return pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(table), index=False))[0]


def number_copies(X: Any, y: np.ndarray) -> np.ndarray:
    """One number per row, but one for all copies of a row.

    Inputs that also occur with another target are a repeated setting, whose rows stay apart.
    """
    rows, setting = np.arange(len(y)), number_rows(X)
    repeated = pd.Series(y).groupby(setting).transform("nunique").to_numpy() > 1
    units = pd.factorize(np.where(repeated, -1 - rows, setting))[0]
    return units if units.max() + 1 >= MIN_DISTINCT_ROWS else rows


def first_rows(labels: np.ndarray) -> np.ndarray:
    """A mask of the first row that has each label."""
    return ~pd.Index(labels).duplicated()
