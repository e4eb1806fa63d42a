"""The order of a table's rows, their dependence, and the account of those that a fit used."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from ensembleuq.copies import number_copies
from ensembleuq.ensemble.dependence import detect_groups, has_serial_correlation
from ensembleuq.plant.diagnostic import Diagnostic, make_diagnostic
from ensembleuq.plant.encoding import InputEncoder
from ensembleuq.plant.observations import Observations
from ensembleuq.plant.schema.definition import Schema
from ensembleuq.plant.values import get_missing_mask, number_groups

MIN_NAMED_GROUPS = 5  # one for each fold of the check


class Dependence(NamedTuple):
    """A number for each row's group, whether undated rows follow one another, and the reasons."""

    groups: NDArray
    in_row_order: bool
    diagnostics: list[Diagnostic]


def sort_by_time(observations: Observations) -> NDArray[np.intp]:
    """Return the rows' indices, oldest first. Ties keep their order, reversed if the file's is."""
    rows, steps = np.arange(len(observations)), np.diff(observations.times)
    if (steps <= 0).all() and steps.any():
        return rows[::-1]
    return np.argsort(observations.times, kind="stable")


def detect_row_dependence(
    observations: Observations, schema: Schema, target_index: int = 0
) -> Dependence:
    """Find the rows to hold out together. Every row must have a result for this target."""
    named = (
        None if schema.group is None else _number_named_groups(observations.groups, schema.group)
    )
    if schema.time is not None:  # Blocks of time already keep neighbouring rows together.
        return Dependence(np.arange(len(observations)) if named is None else named, False, [])
    encoder = InputEncoder.fit(
        observations, schema.numbers, schema.categories, schema.zero_if_blank
    )
    X, y = encoder.encode(observations), observations.targets[:, target_index]
    groups = number_copies(X, y) if named is None else named
    if named is not None and not schema.is_group_declared:
        groups = _merge_groups(named, number_copies(X, y))

    diagnostics, is_grouped = [], named is not None
    detected = None if schema.is_group_declared else detect_groups(X, y)
    if detected and (merged := _merge_groups(groups, detected.groups)).max() < groups.max():
        sources = encoder.sources
        shared = list(dict.fromkeys(sources[column] for column in detected.shared))
        code = "detected_groups" if detected.are_enough else "too_few_detected_groups"
        diagnostics.append(make_diagnostic(code, count=int(merged.max()) + 1, shared=shared))
        if detected.are_enough:
            groups, is_grouped = merged, True
    in_row_order = not schema.is_sorted_by_grade and has_serial_correlation(
        X, y, groups if is_grouped else None
    )
    if in_row_order:
        diagnostics.append(make_diagnostic("serial_correlation"))
    return Dependence(groups, in_row_order, diagnostics)


def describe_fit_rows(
    observations: Observations, used: Observations, schema: Schema, encoder: InputEncoder
) -> list[Diagnostic]:
    """Count the rows of the whole table that were `used`, and the inputs missing from those."""
    unmeasured_count = int(np.isnan(observations.targets).all(axis=1).sum())
    rows = make_diagnostic(
        "rows_used",
        used_count=len(used),
        row_count=len(observations),
        unmeasured_count=unmeasured_count,
        targets=list(schema.targets),
        group=schema.group if schema.is_group_declared else None,
    )
    masks = {name: get_missing_mask(used.inputs[name]) for name in schema.inputs}
    counts = {name: int(mask.sum()) for name, mask in masks.items() if mask.any()}
    row_count = int(np.any(list(masks.values()), axis=0).sum())
    diagnostics = [rows, make_diagnostic("missing_inputs", counts=counts, row_count=row_count)]
    for name in [name for name in schema.numbers if name in encoder.numbers]:
        values = used.inputs[name]
        if len(replaced := np.flatnonzero(encoder.get_implausible_mask(name, values))):
            example = {"example": float(values[replaced[0]]), "row": used.source_rows[replaced[0]]}
            diagnostics.append(
                make_diagnostic("implausible_inputs", column=name, count=len(replaced), **example)
            )
    return diagnostics + schema.diagnostics


def _number_named_groups(labels: NDArray, name: str) -> NDArray:
    distinct = set(labels) - {""}
    if len(distinct) < MIN_NAMED_GROUPS:
        raise ValueError(
            f"The group column {name!r} has {len(distinct)} different values; holding out whole "
            f"groups needs at least {MIN_NAMED_GROUPS}, and 19 for a 95% interval."
        )
    return number_groups(labels)


def _merge_groups(first: NDArray, second: NDArray) -> NDArray:
    """The smallest groups that split no group of either kind."""
    row_count = len(first)
    links = coo_array((np.ones(row_count), (first, row_count + second)), (2 * row_count,) * 2)
    return pd.factorize(connected_components(links, directed=False)[1][first])[0]
