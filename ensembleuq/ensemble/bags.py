"""Which rows each member sees. Rows leave a bag in units: alone, or as a group or time block."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

TIME_BLOCK_COUNT = 10


def encode_groups(groups: ArrayLike, row_count: int, min_groups: int = 2) -> np.ndarray:
    """Number the groups from 0, in order of first appearance."""
    labels = np.asarray(groups, dtype=object)
    if labels.shape != (row_count,):
        raise ValueError(f"groups needs one label for each of the {row_count} rows.")
    codes = pd.factorize(labels)[0]
    if codes.min() < 0:
        raise ValueError(f"groups has no label in row {codes.argmin()}.")
    if codes.max() + 1 < min_groups:
        raise ValueError("groups needs at least 2 groups, so that one can be left out.")
    return codes


def assign_time_blocks(order: np.ndarray, block_count: int = TIME_BLOCK_COUNT) -> np.ndarray:
    """Cut rows or groups, numbered in time order, into contiguous blocks."""
    count = order.max() + 1
    return order * min(block_count, count) // count


def assign_folds(units: np.ndarray, fold_count: int, rng: np.random.Generator) -> np.ndarray:
    """A (folds, rows) mask that puts each unit in one fold; no more folds than units."""
    unit_count = units.max() + 1
    fold_count = min(fold_count, unit_count)
    return rng.permutation(unit_count)[units] % fold_count == np.arange(fold_count)[:, None]


def draw_bootstrap_bags(
    units: np.ndarray, member_count: int, rng: np.random.Generator
) -> np.ndarray:
    """How often each member draws each row, as (members, rows)."""
    unit_count = units.max() + 1
    draws = rng.integers(unit_count, size=(member_count, unit_count))
    return np.array([np.bincount(draw, minlength=unit_count)[units] for draw in draws])


def draw_fold_bags(
    units: np.ndarray, member_count: int, fold_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Bags without repeats: each omits one fold, and the folds are drawn again when used up."""
    left_out: list[np.ndarray] = []
    while len(left_out) < member_count:
        left_out.extend(assign_folds(units, fold_count, rng))
    return 1 - np.array(left_out[:member_count])
