"""Convert a specification's table to its lines of limits."""

from typing import Any

import numpy as np

from ensembleuq.plant.schema import cells
from ensembleuq.plant.specification import LimitTable
from ensembleuq.tables.metadata import get_read_metadata

LIMIT_COLUMNS = {"lower_limit": -np.inf, "upper_limit": np.inf}
_WORDS_FOR_NO_LIMIT = {"", "-", "–", "—", "n/a", "na", "none", "inf", "-inf"}


def build_limit_table(table: Any) -> LimitTable:
    """From the columns target, lower_limit and upper_limit. Any other column is a key."""
    table = cells.convert_to_pandas(table)
    columns = dict(cells.get_columns(table))
    own = {_normalise_name(name): name for name in columns}
    if "target" not in own or not own.keys() & LIMIT_COLUMNS.keys():
        raise ValueError(
            "A specification needs the column target, and lower_limit or upper_limit; "
            f"this one has {', '.join(columns)}."
        )
    targets, limits = cells.convert_labels(columns.pop(own["target"])), []
    for name, absent in LIMIT_COLUMNS.items():
        values = np.full(len(table), np.nan)
        if name in own:
            column = columns.pop(own[name])
            values = cells.convert_numbers(column)
            words = [*get_read_metadata(table).missing_words.get(own[name], ())]
            words += cells.convert_labels(column)[np.isnan(values)].tolist()
            # A limit that is mistyped must not be taken for none.
            if unreadable := [word for word in words if word.casefold() not in _WORDS_FOR_NO_LIMIT]:
                raise ValueError(f"The specification's {name} {unreadable[0]!r} is not a number.")
        # A limit typed as ">=0.35" is read as a censored number, a hair past its bound.
        limits.append(np.where(np.isnan(values), absent, [float(f"{x:.9g}") for x in values]))
    keys = {name: cells.convert_labels(column) for name, column in columns.items()}
    keys = {name: labels for name, labels in keys.items() if labels.any()}
    result = LimitTable(targets, limits[0], limits[1], keys)
    if (targets == "").any():
        raise ValueError(f"Line {np.argmax(targets == '') + 1} of the specification has no target.")
    if (is_crossed := result.lower > result.upper).any():
        line = int(is_crossed.argmax())
        raise ValueError(
            f"The limits on {result.describe_line(line)} are crossed: lower_limit "
            f"{result.lower[line]:g} is above upper_limit {result.upper[line]:g}."
        )
    return result


def _normalise_name(name: str) -> str:
    return "_".join(name.casefold().replace("-", " ").split())
