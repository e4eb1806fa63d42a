"""What conforms: limits by property and product, or a good grade, and the risk that is accepted."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensembleuq.ensemble.decision import check_risk
from ensembleuq.metrics import limits_as_numbers
from ensembleuq.plant.values import get_missing_mask

# A limit so many times beyond the median result, and half as many beyond all, is in another unit.
UNIT_FACTOR = 8


@dataclass(frozen=True)
class LimitTable:
    """The lines of a specification. An absent limit is infinite, and a blank key matches any row.

    `keys` holds labels, which match a numeric column by value.
    """

    targets: NDArray[np.object_]
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    keys: dict[str, NDArray[np.object_]] = field(default_factory=dict)

    def match_line(self, line: int, inputs: dict[str, NDArray], row_count: int) -> NDArray:
        """Mark the rows that have this line's value in each of its keys."""
        matches = np.ones(row_count, bool)
        for name, labels in self.keys.items():
            if labels[line]:
                matches &= _match_label(inputs[name], labels[line], name)
        return matches

    def describe_line(self, line: int) -> str:
        keys = [f"{name} {labels[line]}" for name, labels in self.keys.items() if labels[line]]
        return self.targets[line] + (f" for {', '.join(keys)}" if keys else "")


class RowLimits(NamedTuple):
    """Arrays of shape (rows, targets). Where no line applies, the limits are infinite."""

    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    is_specified: NDArray[np.bool_]

    def find_breaches(self, measured: NDArray) -> NDArray[np.bool_]:
        """A value equal to a limit conforms, and an unmeasured one breaks nothing."""
        return (measured < self.lower) | (self.upper < measured)


class Specification(NamedTuple):
    """A grade's result is 1 if it is the `good` one and otherwise 0, so its limit is a half."""

    targets: list[str]
    limits: LimitTable
    good: str | None
    risk: float | None

    def get_row_limits(self, inputs: dict[str, NDArray], row_count: int) -> RowLimits:
        """A line with more keys filled in overrides one with fewer."""
        shape, table = (row_count, len(self.targets)), self.limits
        if absent := table.keys.keys() - inputs.keys():
            raise ValueError(
                f"The specification's key {min(absent)!r} is no product column of the model; "
                "give the specification to fit."
            )
        lower, upper, ranks = np.full(shape, -np.inf), np.full(shape, np.inf), np.full(shape, -1)
        key_counts = np.zeros(len(table.targets), int)
        for labels in table.keys.values():
            key_counts += labels != ""
        for line in np.argsort(key_counts, kind="stable").tolist():
            rows = table.match_line(line, inputs, row_count)
            cells = rows, self.targets.index(table.targets[line])
            differs = (lower[cells] != table.lower[line]) | (upper[cells] != table.upper[line])
            if (differs & (ranks[cells] == key_counts[line])).any():
                raise ValueError(
                    f"The specification has two different lines for {table.describe_line(line)}."
                )
            lower[cells], upper[cells] = table.lower[line], table.upper[line]
            ranks[cells] = key_counts[line]
        # A row without its key may belong to a product with stricter limits of its own.
        has_keys = ~np.any([get_missing_mask(inputs[name]) for name in table.keys], axis=0)
        return RowLimits(lower, upper, (ranks >= 0) & np.reshape(has_keys, (-1, 1)))

    def check_units(self, measured: NDArray) -> None:
        """Refuse a limit that cannot be in the unit of these results."""
        table = self.limits
        for line, target in enumerate(table.targets):
            results = measured[:, self.targets.index(target)]
            results = results[~np.isnan(results)]
            if not len(results) or results.min() <= 0:
                continue
            low, middle, high = np.quantile(results, [0, 0.5, 1])
            least = min(middle / UNIT_FACTOR, 2 * low / UNIT_FACTOR)
            most = max(middle * UNIT_FACTOR, high * UNIT_FACTOR / 2)
            for limit in (table.lower[line], table.upper[line]):
                if 0 < limit < least or most < limit < np.inf:
                    raise ValueError(
                        f"The limit {limit:g} on {table.describe_line(line)} seems to be in "
                        f"another unit: the results run from {low:g} to {high:g}. Convert it, or "
                        "leave it blank if no result can come near it."
                    )


def build_specification(
    targets: list[str],
    lower_limit: float | None,
    upper_limit: float | None,
    table: LimitTable | None,
    good: str | None,
    risk: float | None,
) -> Specification | None:
    """Check the settings against one another. None if nothing says which rows are bad."""
    has_limit = lower_limit is not None or upper_limit is not None
    if risk is not None:
        check_risk(risk)
    if good is not None and (has_limit or table is not None):
        raise ValueError("A grade takes no limits: the good label says what conforms.")
    if has_limit and table is not None:
        raise ValueError("Give either a specification or lower_limit and upper_limit, not both.")
    if (has_limit or good is not None) and len(targets) > 1:
        raise ValueError("Several targets need a specification, with the limits of each.")
    if has_limit or good is not None:
        lower, upper = limits_as_numbers(lower_limit, upper_limit) if has_limit else (0.5, np.inf)
        table = LimitTable(np.array(targets, object), np.array([lower]), np.array([upper]))
    if table is None:
        if risk is not None:
            raise ValueError("A risk needs a limit or a good grade, to say which rows are bad.")
        return None
    if unknown := set(table.targets) - set(targets):
        raise ValueError(
            f"The specification has limits for {min(unknown)!r}, which is not a target. "
            "Add it as one, or delete its lines."
        )
    if unlimited := set(targets) - set(table.targets):
        raise ValueError(
            f"The specification has no line for the target {min(unlimited)!r}. "
            "If it has no limit, add a line with both limits blank."
        )
    return Specification(targets, table, good, risk)


def _match_label(column: NDArray, label: str, name: str) -> NDArray[np.bool_]:
    if column.dtype == object:
        spellings = {each: _normalise_label(each) for each in set(column)}
        return np.isin(column, [k for k, v in spellings.items() if v == _normalise_label(label)])
    if isinstance(value := _normalise_label(label), str):
        raise ValueError(
            f"The specification has {label!r} under {name!r}, which holds numbers in the data. "
            "Give each value a line of its own."
        )
    return np.isclose(column, value, rtol=1e-9, atol=0)


def _normalise_label(label: str) -> str | float:
    try:
        return float(label.replace(",", "."))
    except ValueError:
        return label.casefold()
