"""Select and join the rows of dataclasses whose fields are arrays, dicts of arrays, or the like."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray


def take_rows[Table](table: Table, rows: NDArray | slice) -> Table:
    return map_columns(lambda column: column[rows], table)


def concatenate_rows[Table](tables: Sequence[Table]) -> Table:
    return map_columns(lambda *columns: np.concatenate(columns), *tables)


def map_columns(function: Callable[..., NDArray], *tables: Any) -> Any:
    """Build a table of the first one's type, from `function` of each set of matching columns."""
    first = tables[0]
    if isinstance(first, np.ndarray):
        return function(*tables)
    if isinstance(first, dict):
        return {name: map_columns(function, *(table[name] for table in tables)) for name in first}
    names = [field.name for field in fields(first)]
    return type(first)(*(map_columns(function, *(getattr(t, n) for t in tables)) for n in names))
