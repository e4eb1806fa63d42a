"""A target that is a grade: 1 for the good label, and 0 for any other that the fit saw."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ensembleuq.plant.schema.cells import parse_number
from ensembleuq.plant.values import MAX_LABELS, get_spellings
from ensembleuq.tables.text import listed


def encode_grades(labels: NDArray, good: str, known: Sequence[str] = ()) -> NDArray[np.float64]:
    """A blank is no result. Nor is a label outside `known`, if that is given.

    Examples
    --------
    >>> labels = np.array(["1.0", "2", "", "pending"], dtype=object)
    >>> encode_grades(labels, good="1", known=["1", "2"]).tolist()
    [1.0, 0.0, nan, nan]
    """
    grades = {_get_key(label): 0.0 for label in known} | {_get_key(good): 1.0, "": np.nan}
    codes, distinct = pd.factorize(labels)
    default = np.nan if known else 0.0
    return np.array([grades.get(_get_key(label), default) for label in distinct], float)[codes]


def count_bad_grades(name: str, labels: NDArray, good: str) -> dict[str, int]:
    """Count each label that is not `good`. Raise a ValueError if `good` cannot be right."""
    grades = encode_grades(labels, good)
    counts = get_spellings(labels[grades == 0])
    if len(counts) > MAX_LABELS:
        raise ValueError(
            f"{name!r} has over {MAX_LABELS} different values, so it is no grade. "
            "For a number, give limits in place of --good."
        )
    if counts and not (grades == 1).any():
        seen = [f"{label} ({count:,})" for label, count in counts.items()]
        raise ValueError(f"No row has {name} = {good}. Its labels are {listed(seen, 8)}.")
    return counts


def _get_key(label: str) -> float | str:
    """An export may write the label 1 as 1.0."""
    value = parse_number(label)
    return value if np.isfinite(value) else label.strip().casefold()
