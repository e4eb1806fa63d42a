"""Flag the rows whose inputs are missing, or unlike any that the model has seen."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensembleuq.ensemble.novelty import NoveltyDetector
from ensembleuq.plant.association import detect_informative_blanks
from ensembleuq.plant.encoding import InputEncoder
from ensembleuq.plant.observations import Observations
from ensembleuq.plant.stuck import StuckSensorDetector
from ensembleuq.plant.values import (
    MAX_FILLED_SHARE_OF_EMPTY,
    get_changed_mask,
    get_label_indices,
    get_missing_mask,
)

MINOR_MISSING = "minor_missing"  # the one code that leaves a row its verdict
# A label is rare within all three: its groups of rows, their share, and that over the mean share.
MAX_RARE_COUNT, MAX_RARE_SHARE, MAX_RARE_RATIO = 5, 0.05, 0.25


class Flag(NamedTuple):
    """One reason for doubt, the inputs that it is about, its message's values, and a row mask."""

    code: str
    inputs: tuple[str, ...]
    values: dict[str, Any]
    rows: NDArray[np.bool_]


def get_abstention_mask(flags: Sequence[Flag], row_count: int) -> NDArray[np.bool_]:
    """Mark the rows whose flags leave them undecided."""
    return _combine_rows([flag for flag in flags if flag.code != MINOR_MISSING], row_count)


@dataclass
class TrainingDomain:
    """What the training rows showed of each column, beyond what the encoded matrix shows.

    Attributes
    ----------
    encoder : InputEncoder
        Knows the labels, and the numbers that are implausible.
    ranges : dict
        For each number, its training range and then the wider range that gets no flag here. The
        ensemble's `NoveltyDetector` judges nearer values, since it follows the updates.
    constants : dict
        The watched columns, which are no inputs, and their values; "" for a blank.
    informative_blanks : list of str
        The columns whose blanks went with other results, so that no typical value stands for one.
    stuck_detector : StuckSensorDetector
    """

    encoder: InputEncoder
    ranges: dict[str, tuple[float, float, float, float]]
    constants: dict[str, float | str]
    informative_blanks: list[str]
    stuck_detector: StuckSensorDetector

    @classmethod
    def fit(
        cls,
        observations: Observations,
        encoder: InputEncoder,
        constants: dict[str, float | str],
    ) -> TrainingDomain:
        inputs, ranges = observations.inputs, {}
        for name, seen in encoder.numbers.items():
            low, high = seen["plausible"]
            kept = inputs[name][(low <= inputs[name]) & (inputs[name] <= high)]
            span = (float(kept.min()), float(kept.max())) if len(kept) else (np.nan, np.nan)
            ranges[name] = (*span, -np.inf, np.inf) if len(kept) else span + span
        blanks = [n for y in observations.targets.T for n in detect_informative_blanks(inputs, y)]
        for name in [name for name, value in constants.items() if value == ""]:
            if np.mean(~get_missing_mask(inputs[name])) > MAX_FILLED_SHARE_OF_EMPTY:
                blanks.append(name)  # The schema watches such a column for that reason alone.
        stuck_detector = StuckSensorDetector.fit(observations, list(encoder.numbers))
        return cls(encoder, ranges, dict(constants), blanks, stuck_detector)

    def detect_flags(self, observations: Observations) -> list[Flag]:
        """Return the flags that apply to at least one row."""
        inputs = observations.inputs
        flags = [*self._flag_numbers(inputs), *self._flag_labels(inputs)]
        flags += self._flag_constants(inputs)
        for name, rows in self.stuck_detector.detect_runs(observations):
            flags.append(Flag("stuck", (name,), {}, rows))
        return [flag for flag in flags if flag.rows.any()]

    def _flag_missing(self, name: str, values: NDArray) -> Flag:
        code = "informative_missing" if name in self.informative_blanks else "missing"
        return Flag(code, (name,), {}, get_missing_mask(values))

    def _flag_numbers(self, inputs: dict[str, NDArray]) -> Iterator[Flag]:
        for name, (low, high, least, most) in self.ranges.items():
            values, span = inputs[name], {"low": low, "high": high}
            yield (missing := self._flag_missing(name, values))
            is_implausible = self.encoder.get_implausible_mask(name, values)
            yield Flag("implausible", (name,), span, is_implausible)
            is_near = (least <= values) & (values <= most)
            yield Flag("out_of_range", (name,), span, ~(is_near | is_implausible | missing.rows))

    def _flag_labels(self, inputs: dict[str, NDArray]) -> Iterator[Flag]:
        for name, shares in self.encoder.categories.items():
            indices = get_label_indices(inputs[name], shares)
            yield self._flag_missing(name, inputs[name])
            yield Flag("unseen_label", (name,), {}, indices == len(shares))

    def _flag_constants(self, inputs: dict[str, NDArray]) -> Iterator[Flag]:
        for name, value in self.constants.items():
            values = inputs[name]
            has_changed = get_changed_mask(values, value)
            if value == "" and name in self.informative_blanks:
                yield Flag("sparse_value", (name,), {}, has_changed)
            else:
                yield Flag("changed_constant", (name,), {"value": value}, has_changed)
            if value != "" and name in self.informative_blanks:
                yield self._flag_missing(name, values)


def detect_novelty_flags(
    detector: NoveltyDetector, X: NDArray, sources: Sequence[str], earlier_flags: Sequence[Flag]
) -> list[Flag]:
    """Flag what the ensemble's detector finds, where no earlier flag explains it.

    `sources` names the input behind each column of `X`. A filled gap is itself a new value.
    """
    flags = [flag for flag in earlier_flags if flag.code != MINOR_MISSING]
    earlier_count, masks = len(flags), detector.detect_novel_inputs(X)
    by_column = {"out_of_range": detector.detect_out_of_range(X)}
    by_column |= {"new_value": masks["new value"], "too_small": masks["too small"]}
    for code, mask in by_column.items():
        for column in np.flatnonzero(mask.any(axis=0)).tolist():
            name, values = sources[column], {}
            explained = [flag for flag in flags if name in flag.inputs]
            if code == "out_of_range" and detector.ranges is not None:
                values = dict(
                    zip(["low", "high"], detector.ranges[:2, column].tolist(), strict=True)
                )
            if (rows := mask[:, column] & ~_combine_rows(explained, len(X))).any():
                flags.append(Flag(code, (name,), values, rows))
    for flag in _flag_rare_labels(detector, X, sources):
        explained = [earlier for earlier in flags if flag.inputs == earlier.inputs]
        if (rows := flag.rows & ~_combine_rows(explained, len(X))).any():
            flags.append(flag._replace(rows=rows))
    mask = masks["new combination"] & ~_combine_rows(flags, len(X))[:, None]
    for pattern in np.unique(mask[mask.any(axis=1)], axis=0) if mask.any() else []:
        names = tuple(dict.fromkeys(sources[column] for column in np.flatnonzero(pattern).tolist()))
        flags.append(Flag("new_combination", names, {}, (mask == pattern).all(axis=1)))
    return flags[earlier_count:]


def _combine_rows(flags: Sequence[Flag], row_count: int) -> NDArray[np.bool_]:
    return np.any([np.zeros(row_count, bool), *(flag.rows for flag in flags)], axis=0)


def _flag_rare_labels(
    detector: NoveltyDetector, X: NDArray, sources: Sequence[str]
) -> Iterator[Flag]:
    """Each label but the commonest has a 0/1 column, whose ones the detector has counted."""
    column_counts = Counter(sources)
    for levels in detector.levels:
        if levels.counts is not None and levels.values[[0, -1]].tolist() == [0, 1]:
            name, count = sources[levels.column], int(levels.counts[-1])
            max_share = min(MAX_RARE_SHARE, MAX_RARE_RATIO / (column_counts[name] + 1))
            is_indicator = len(levels.values) <= 3  # A missing label adds a third value.
            if is_indicator and count <= min(MAX_RARE_COUNT, max_share * levels.counts.sum()):
                yield Flag("rare_level", (name,), {"count": count}, X[:, levels.column] == 1)
