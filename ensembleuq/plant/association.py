"""Test whether marked rows differ in the target by more than the inputs explain."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ensembleuq.plant.values import get_missing_mask
from ensembleuq.scaling import Scaling

MAX_COLUMNS = 100  # that adjust the comparison; those most correlated with the target
MIN_BLANK_SHARE = 0.05
# Doubt about a mostly blank column costs few notes, so less evidence is asked of it.
MIN_T_VALUE, MIN_T_VALUE_IF_SPARSE = 4.0, 2.5


def detect_informative_blanks(columns: Mapping[str, NDArray], y: NDArray) -> list[str]:
    """Find the columns whose blanks go with another result, as an unused ingredient's do."""
    is_measured = ~np.isnan(y)
    columns = {name: values[is_measured] for name, values in columns.items()}
    blanks = {name: get_missing_mask(values) for name, values in columns.items()}
    blanks = {name: m for name, m in blanks.items() if len(m) and MIN_BLANK_SHARE <= m.mean() < 1}
    if not blanks:
        return []
    masks = np.column_stack(list(blanks.values()))
    t_values = compute_partial_t_values(masks, columns, y[is_measured])
    limits = np.where(masks.mean(axis=0) > 0.5, MIN_T_VALUE_IF_SPARSE, MIN_T_VALUE)
    return [name for name, is_clear in zip(blanks, t_values > limits, strict=True) if is_clear]


def compute_partial_t_values(masks: NDArray, columns: Mapping[str, NDArray], y: NDArray) -> NDArray:
    """The absolute t statistic of each mask, given the labels and a cubic in each number."""
    numbers = [v for v in columns.values() if v.dtype != object and np.isnan(v).mean() < 0.5]
    design = np.ones((len(y), 1))
    if numbers:
        values = np.column_stack(numbers)
        values = np.where(np.isnan(values), np.nanmean(values, axis=0), values)
        z = Scaling.from_data(values).standardise(values)
        z = z[:, np.argsort(-abs((y - y.mean()) @ z))[: min(MAX_COLUMNS, len(y) // 6)]]
        design = np.hstack([design, *(z**n for n in (1, 2, 3) if 5 * n * z.shape[1] < len(y))])
    for labels in [v for v in columns.values() if v.dtype == object and (v != "").all()]:
        codes, distinct = pd.factorize(labels)
        if design.shape[1] + len(distinct) < len(y) / 3:
            design = np.hstack([design, np.eye(len(distinct))[codes, 1:]])
    tested = np.column_stack([y, masks])
    residuals = tested - design @ np.linalg.lstsq(design, tested)[0]
    sums = np.square(residuals).sum(axis=0)
    with np.errstate(all="ignore"):
        partial = residuals[:, 0] @ residuals[:, 1:] / np.sqrt(sums[0] * sums[1:])
        t_values = abs(partial) * np.sqrt((len(y) - design.shape[1] - 1) / (1 - partial**2))
    return np.where(sums[1:] > 1e-9, np.nan_to_num(t_values), 0)
