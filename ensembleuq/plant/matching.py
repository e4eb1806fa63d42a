"""Recognise the rows of an export that the ledger already has, and results that only repeat."""

from collections import defaultdict
from collections.abc import Collection
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ensembleuq.copies import first_rows, number_rows
from ensembleuq.plant.observations import Observations
from ensembleuq.plant.values import get_missing_mask

MAX_DUPLICATE_SHARE = 0.02  # a key that repeats more often does not identify a row
MAX_ROUNDING = 0.1  # of an input's standard deviation
MIN_CERTAIN_RUN = 4  # rows that repeat in the same order are no coincidence
MIN_CARRIED_RUNS = 10
MAX_SCANNED_COLUMNS = 20


class SortedColumn:
    """Finds by bisection the kept rows that agree with a new one in their most varied column."""

    def __init__(self, kept: NDArray, new: NDArray, tolerance: NDArray) -> None:
        column = int(
            np.argmax([len(np.unique(values)) for values in kept.T[-MAX_SCANNED_COLUMNS:]])
        )
        column -= min(kept.shape[1], MAX_SCANNED_COLUMNS)
        self.order = np.argsort(kept[:, column])
        values, self.new = kept[self.order, column], new[:, column]
        margin = tolerance[column] + 2e-6 * abs(self.new)
        self.starts = values.searchsorted(self.new - margin, "left")
        self.ends = values.searchsorted(self.new + margin, "right")
        self.missing = self.order[np.isnan(values)]

    def find_rows(self, row: int) -> NDArray[np.intp]:
        if np.isnan(self.new[row]):
            return np.arange(len(self.order))
        return np.sort(np.r_[self.order[self.starts[row] : self.ends[row]], self.missing])


class RowComparison:
    """Compare an export's rows with the kept ones, allowing for either's rounding.

    A missing value agrees with anything. The `derived` inputs, made from a process log, do not
    count: they vary with how far back the log was exported.
    """

    def __init__(self, kept: Observations, new: Observations, derived: Collection[str]) -> None:
        self.kept, self.new = kept, new
        names = [name for name in kept.inputs if name not in derived]
        columns = [_number_labels(np.r_[kept.inputs[name], new.inputs[name]]) for name in names]
        inputs = np.reshape(columns, (len(names), len(kept) + len(new))).T
        self.kept_inputs, self.new_inputs = inputs[: len(kept)], inputs[len(kept) :]
        rounding = np.maximum(*map(_estimate_rounding, (self.kept_inputs, self.new_inputs)))
        deviation = np.ma.masked_invalid(self.kept_inputs).std(axis=0).filled(0)
        self.tolerance = np.minimum(rounding, MAX_ROUNDING * deviation)

    @cached_property
    def by_input(self) -> SortedColumn:
        return SortedColumn(self.kept_inputs, self.new_inputs, self.tolerance)

    @cached_property
    def by_any_value(self) -> SortedColumn:
        kept, new = (
            np.c_[self.kept_inputs, self.kept.targets],
            np.c_[self.new_inputs, self.new.targets],
        )
        return SortedColumn(kept, new, np.r_[self.tolerance, np.zeros(self.kept.targets.shape[1])])

    def find_equal_rows(self, row: int, needs_same_result: bool) -> NDArray[np.intp]:
        """The kept rows with this new row's inputs, unless each has a sample id of its own."""
        if needs_same_result:
            rows = self.by_any_value.find_rows(row)
            rows = rows[self.compare_results(rows, row)]
        else:
            rows = (
                self.by_input.find_rows(row) if len(self.tolerance) else np.arange(len(self.kept))
            )
        rows = rows[self.compare_inputs(rows, row).all(axis=1)]
        return rows[(self.kept.sample_ids[rows] == "") | (self.new.sample_ids[row] == "")]

    def compare_inputs(self, kept: NDArray | int, new: NDArray | int) -> NDArray[np.bool_]:
        """Whether each input agrees, along the last axis."""
        old_values, new_values = self.kept_inputs[kept], self.new_inputs[new]
        return ~(abs(old_values - new_values) > self.tolerance + 1e-6 * abs(old_values))

    def compare_results(self, kept: NDArray | int, new: NDArray | int) -> NDArray[np.bool_]:
        old_values, new_values = self.kept.targets[kept], self.new.targets[new]
        # Seven digits, since a workbook and a text export round differently.
        return ~(abs(old_values - new_values) > 1e-7 * abs(old_values)).any(axis=-1)


def match_rows(comparison: RowComparison, has_forgotten: bool) -> NDArray[np.intp]:
    """For each new row, the kept row that it restates; -1 if none, and -2 if a forgotten one.

    A row's key is its sample id, or else its time and group. Where that key is shared, as when
    only days are recorded or there is no time, the inputs and then the results tell rows apart.
    """
    kept, new = comparison.kept, comparison.new
    matches = _match_sample_ids(comparison)
    is_timed = not np.isnan(kept.times).any()
    kept_cells, new_cells = _group_by_cell(kept), _group_by_cell(new)
    identity = np.c_[_number_labels(kept.groups), kept.times, comparison.kept_inputs]
    are_inputs_unique = _compute_duplicate_share(identity) <= MAX_DUPLICATE_SHARE
    are_times_unique = is_timed and _compute_duplicate_share(identity[:, :2]) <= MAX_DUPLICATE_SHARE
    if (
        not is_timed
        and _compute_duplicate_share(np.c_[identity, kept.targets]) > MAX_DUPLICATE_SHARE
    ):
        has_no_id = new.sample_ids == ""
        return np.where(has_no_id, _match_overlap(comparison), matches)

    is_free = ~np.isin(np.arange(len(kept)), matches)
    is_complete = ~np.isnan(comparison.new_inputs).any(axis=1)

    def claim_first(row: int, candidates: NDArray) -> None:
        if len(free := candidates[is_free[candidates]]):
            matches[row], is_free[free[0]] = free[0], False

    for (time, group), new_rows in new_cells.items():
        if not (old_rows := kept_cells.get((time, group))):
            continue
        may_correct = are_inputs_unique or (is_timed and len(new_rows) >= len(old_rows))
        for needs_same_result in (True, False)[: 1 + may_correct]:
            # Without a time, nothing ties a row that has blanks to a kept one but its result.
            for row in new_rows:
                if matches[row] < 0 and (needs_same_result or is_timed or is_complete[row]):
                    rows = comparison.find_equal_rows(row, needs_same_result)
                    is_in_cell = (np.nan_to_num(kept.times[rows]) == time) & (
                        kept.groups[rows] == group
                    )
                    claim_first(row, rows[is_in_cell])
        row, has_both_ids = (
            new_rows[0],
            kept.sample_ids[old_rows[0]] and new.sample_ids[new_rows[0]],
        )
        if (
            are_times_unique
            and len(old_rows) == len(new_rows) == 1
            and matches[row] < 0
            and not has_both_ids
        ):
            claim_first(row, np.array(old_rows))
    # Where no two kept rows share their inputs, one with the same result too has a new time.
    if is_timed and not _find_duplicates(comparison.kept_inputs).any():
        for row in np.flatnonzero((matches < 0) & is_complete).tolist():
            rows = comparison.find_equal_rows(row, needs_same_result=True)
            claim_first(row, rows[~np.isnan(comparison.kept_inputs[rows]).any(axis=1)])
    if has_forgotten and not is_timed and (matches == 0).any():
        earlier = np.arange(len(new)) < np.argmax(matches == 0)
        matches[earlier & (matches < 0)] = -2
    return matches


def find_superseded_rows(rows: Observations, kept: Observations) -> NDArray[np.bool_]:
    """Mark the rows that the same export lists again further on, if kept rows never repeat."""

    def build_identity(table: Observations) -> NDArray:
        columns = [table.groups, table.sample_ids, table.times, *table.inputs.values()]
        return np.column_stack([*map(_number_labels, columns), table.targets])

    if _compute_duplicate_share(build_identity(kept)) > MAX_DUPLICATE_SHARE:
        return np.zeros(len(rows), bool)
    return _find_duplicates(build_identity(rows)[::-1])[::-1]


def is_carried_forward(results: NDArray) -> bool:
    """Whether a column in time order repeats each result until the next test.

    A slow signal on a coarse scale repeats too, but then moves by one step of that scale. A
    common value, such as zero, repeats by chance.
    """
    results = results[~np.isnan(results)]
    values, counts = np.unique(results, return_counts=True)
    if len(values) < MIN_CARRIED_RUNS:
        return False
    steps, chance = abs(np.diff(results)), np.sum((counts / len(results)) ** 2)
    is_jumping = np.median(steps[steps > 0]) > 1.5 * np.diff(values).min()
    return bool(np.mean(steps == 0) > max(0.4, 3 * chance) and is_jumping)


def find_carried_results(results: NDArray, previous: float) -> NDArray[np.bool_]:
    """Mark each result that equals the one before it, which for the first is `previous`."""
    is_measured = ~np.isnan(results)
    is_carried = np.zeros(len(results), bool)
    is_carried[is_measured] = np.diff(results[is_measured], prepend=previous) == 0
    return is_carried


def _match_sample_ids(comparison: RowComparison) -> NDArray[np.intp]:
    """A laboratory may use an id again, so the time or most of the inputs must agree too."""
    kept, new = comparison.kept, comparison.new
    candidates = defaultdict(list)
    for index, sample_id in enumerate(kept.sample_ids):
        if sample_id:
            candidates[sample_id].append(index)
    matches = np.full(len(new), -1)
    for row, sample_id in enumerate(new.sample_ids):
        for index in candidates[sample_id][::-1]:
            agreeing = comparison.compare_inputs(index, row)
            is_alike = (
                agreeing.mean() > 0.5 if len(agreeing) else comparison.compare_results(index, row)
            )
            if is_alike or kept.times[index] == new.times[row]:
                matches[row] = index
                candidates[sample_id].remove(index)
                break
    return matches


def _match_overlap(comparison: RowComparison) -> NDArray[np.intp]:
    """Where rows often agree by chance, only a run at the export's start is a repeat."""
    kept_count, matches = len(comparison.kept), np.full(len(comparison.new), -1)
    for start in np.flatnonzero(comparison.compare_results(np.arange(kept_count), 0)).tolist():
        old_rows = np.arange(start, min(kept_count, start + len(matches)))
        new_rows = old_rows - start
        if (
            (len(old_rows) >= MIN_CERTAIN_RUN or old_rows[-1] == kept_count - 1)
            and comparison.compare_results(old_rows, new_rows).all()
            and comparison.compare_inputs(old_rows, new_rows).all()
        ):
            matches[new_rows] = old_rows
            break
    return matches


def _group_by_cell(rows: Observations) -> dict[tuple[float, str], list[int]]:
    cells = defaultdict(list)
    for index, cell in enumerate(zip(np.nan_to_num(rows.times).tolist(), rows.groups, strict=True)):
        cells[cell].append(index)
    return cells


def _number_labels(column: NDArray) -> NDArray[np.float64]:
    if column.dtype != object:
        return column
    codes: dict[str, int] = {}
    numbers = [codes.setdefault(label.casefold(), len(codes)) for label in column]
    return np.where(get_missing_mask(column), np.nan, numbers)


def _estimate_rounding(values: NDArray) -> NDArray:
    """Half a unit in the last decimal place that each column shows."""
    rounding, sample = np.zeros(values.shape[1]), values[-50:]
    for decimals in range(6, -1, -1):
        is_rounded = ~(abs(sample - sample.round(decimals)) > 1e-12 * abs(sample)).any(axis=0)
        rounding[is_rounded] = 0.5001 * 10.0**-decimals
    return rounding


def _find_duplicates(rows: NDArray) -> NDArray[np.bool_]:
    """Mark the rows that equal an earlier one bit for bit, with every NaN alike."""
    return ~first_rows(number_rows(np.nan_to_num(rows, nan=np.inf).view(np.uint64)))


def _compute_duplicate_share(rows: NDArray) -> float:
    return float(_find_duplicates(rows).mean()) if len(rows) else 0.0
