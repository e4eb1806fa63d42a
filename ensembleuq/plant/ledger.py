"""The results that a model is a function of. An export inserts rows or replaces them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensembleuq.plant.columnar import concatenate_rows, map_columns, take_rows
from ensembleuq.plant.matching import RowComparison, find_superseded_rows, match_rows
from ensembleuq.plant.observations import Observations
from ensembleuq.plant.values import get_missing_mask

MIN_KEPT_ENTRIES = 1000
GAP_FACTOR = 3  # a pause so many times as long as any before it is suspect
YEAR_JUMP_SECONDS = 300 * 86_400


@dataclass(frozen=True)
class Entries:
    """Results in time order, or without a time in order of arrival.

    `serials` number them for messages. `exports` number the export that first held each, with 0
    for the fit. A run of equal `batches` is learned in one step: a late result joins the batch
    that it belongs to in time.
    """

    observations: Observations
    serials: NDArray[np.int_]
    exports: NDArray[np.int_]
    batches: NDArray[np.int_]
    is_confirmed: NDArray[np.bool_]
    is_withdrawn: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.serials)


class Intake(NamedTuple):
    """What a change did: `first_changed` is the index of the first entry that differs."""

    first_changed: int
    inserted: Sequence[int] = ()
    corrected: Sequence[int] = ()
    repeat_count: int = 0
    too_old_count: int = 0


class Ledger(NamedTuple):
    """The first `frozen_count` entries are still recognised, but can no longer be changed."""

    entries: Entries
    is_dated: bool
    serial_count: int
    export_count: int = 1
    frozen_count: int = 0

    @classmethod
    def from_fit(cls, rows: Observations, is_dated: bool) -> Ledger:
        return cls(_make_entries(rows, 0, 0), is_dated, len(rows))

    def merge_export(self, rows: Observations, derived: Collection[str]) -> tuple[Ledger, Intake]:
        """Insert an export's new rows, which are in time order, and apply its corrections."""
        kept = self.entries
        is_superseded = find_superseded_rows(rows, kept.observations)
        rows = take_rows(rows, ~is_superseded)
        comparison = RowComparison(kept.observations, rows, derived)
        matches = match_rows(comparison, has_forgotten=self.serial_count > len(kept))
        restated = np.flatnonzero(matches >= 0)
        is_correction = _find_corrections(comparison, matches[restated], restated)
        corrections = restated[is_correction]
        earliest = kept.observations.times[max(self.frozen_count - 1, 0)]
        is_frozen = (matches[corrections] < self.frozen_count) | (
            rows.times[corrections] < earliest
        )
        corrections, corrected = corrections[~is_frozen], matches[corrections[~is_frozen]]
        is_too_old = (matches == -1) & (rows.times < earliest)
        is_new = (matches == -1) & ~is_too_old

        inserted = _make_entries(take_rows(rows, is_new), self.serial_count, self.export_count)
        entries = _correct_entries(kept, corrected, take_rows(rows, corrections))
        is_moved = entries.observations.times != kept.observations.times
        is_moved &= ~np.isnan(kept.observations.times)
        entries = replace(entries, exports=np.where(is_moved, self.export_count, kept.exports))
        entries = concatenate_rows([entries, inserted])
        order = np.argsort(np.nan_to_num(entries.observations.times), kind="stable")
        merged = self._replace(
            entries=take_rows(entries, order),
            serial_count=self.serial_count + len(inserted),
            export_count=self.export_count + 1,
        )._assign_batches(np.r_[is_moved, np.ones(len(inserted), bool)][order])
        differs = order != np.arange(len(order))
        differs[len(kept) :] = differs[corrected] = True
        intake = Intake(
            int(np.argmax(np.r_[differs, True])),
            inserted.serials.tolist(),
            kept.serials[corrected].tolist(),
            int(is_superseded.sum() + np.sum(~is_correction) + np.sum(matches == -2)),
            int(is_too_old.sum() + is_frozen.sum()),
        )
        return (merged if differs.any() else self), intake

    def mark_entries(self, withdrawn: NDArray, confirmed: NDArray) -> tuple[Ledger, int]:
        """Withdraw and confirm entries by index. Also return the first index that changed."""
        indices = np.arange(len(self.entries))
        is_withdrawn, is_confirmed = np.isin(indices, withdrawn), np.isin(indices, confirmed)
        entries = replace(
            self.entries,
            is_withdrawn=is_withdrawn | (self.entries.is_withdrawn & ~is_confirmed),
            is_confirmed=self.entries.is_confirmed | is_confirmed,
        )
        first_changed = int(np.argmax(np.r_[is_withdrawn | is_confirmed, True]))
        return self._replace(entries=entries), first_changed

    def count_plausible_entries(self) -> int:
        """The entries before any implausible jump in time. Those after it are quarantined.

        A long pause may be a shutdown. It is implausible once a later export carries on from
        before it, or, if it is most of a year, until a later export carries on from after it.
        """
        entries = self.entries
        gaps = np.diff(entries.observations.times)
        if not (gaps > 0).any():
            return len(entries)
        longest_before = np.maximum.accumulate(np.r_[np.median(gaps[gaps > 0]), gaps[:-1]])
        is_long = gaps > GAP_FACTOR * longest_before
        is_year = self.is_dated & (gaps > max(YEAR_JUMP_SECONDS, GAP_FACTOR * longest_before[0]))
        for first in np.flatnonzero(is_long | is_year) + 1:
            later = entries.exports[first:][~entries.is_withdrawn[first:]]
            if first < self.frozen_count or entries.is_confirmed[first] or not later.all():
                continue
            is_contradicted = entries.exports[first - 1] > later.max(initial=0)
            if is_contradicted or (is_year[first - 1] and len(np.unique(later)) == 1):
                return int(first)
        return len(entries)

    def find_batch_ends(self) -> NDArray[np.intp]:
        """The number of entries up to the end of each batch that is to be learned."""
        batches = self.entries.batches[: self.count_plausible_entries()]
        return np.flatnonzero(np.diff(batches, append=-1)) + 1

    def freeze_entries(self, count: int) -> tuple[Ledger, int]:
        """Freeze the first `count` entries, and forget the surplus. Return how many that was."""
        surplus = max(min(count - 1, len(self.entries) - MIN_KEPT_ENTRIES), 0)
        entries = take_rows(self.entries, np.s_[surplus:])
        return self._replace(entries=entries, frozen_count=count - surplus), surplus

    def _assign_batches(self, is_placed: NDArray[np.bool_]) -> Ledger:
        """An entry joins a batch if it lies between two of that batch's entries."""
        entries, indices = self.entries, np.arange(len(self.entries))
        settled = np.flatnonzero(~is_placed[: self.count_plausible_entries()])
        around = np.r_[-1, entries.batches[settled], -2]
        position = np.searchsorted(settled, indices)
        before, after = around[position], around[position + 1]
        joined = np.where(before == after, before, self.export_count - 1)
        return self._replace(
            entries=replace(entries, batches=np.where(is_placed, joined, entries.batches))
        )


def _make_entries(rows: Observations, serial_count: int, export: int) -> Entries:
    exports, is_marked = np.full(len(rows), export), np.zeros(len(rows), bool)
    serials = serial_count + 1 + np.arange(len(rows))
    return Entries(rows, serials, exports, exports, is_marked, is_marked)


def _find_corrections(comparison: RowComparison, old: NDArray, new: NDArray) -> NDArray[np.bool_]:
    """Which restated rows differ by more than rounding, or fill in what was missing."""
    kept, rows = comparison.kept, comparison.new
    differs = ~comparison.compare_results(old, new) | ~comparison.compare_inputs(old, new).all(1)
    differs |= abs(kept.times[old] - rows.times[new]) > 0
    differs |= (kept.censoring[old] != rows.censoring[new]).any(
        1, where=~np.isnan(rows.targets[new])
    )
    pairs = [(column, rows.inputs[name]) for name, column in kept.inputs.items()]
    for old_column, new_column in [*pairs, *zip(kept.targets.T, rows.targets.T, strict=True)]:
        differs |= get_missing_mask(old_column[old]) & ~get_missing_mask(new_column[new])
    return differs


def _correct_entries(entries: Entries, indices: NDArray, rows: Observations) -> Entries:
    """A blank in the correction leaves the old value, so a property can arrive on its own."""
    if not len(indices):
        return entries

    def overwrite(old: NDArray, new: NDArray) -> NDArray:
        column = old.copy()
        column[indices] = np.where(get_missing_mask(new), old[indices], new)
        return column

    kept = entries.observations
    is_blank = np.isnan(rows.targets)
    rows = replace(
        rows,
        censoring=np.where(is_blank, kept.censoring[indices], rows.censoring),
    )
    is_changed = np.isin(np.arange(len(entries)), indices)
    return replace(
        entries,
        observations=map_columns(overwrite, kept, rows),
        is_confirmed=entries.is_confirmed & ~is_changed,
        is_withdrawn=entries.is_withdrawn & ~is_changed,
    )
