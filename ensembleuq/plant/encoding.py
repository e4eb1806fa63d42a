"""Encode numbers, categories and missing values as a finite matrix."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ensembleuq.plant.observations import Observations
from ensembleuq.plant.values import (
    MIN_READINGS,
    compute_plausible_range,
    get_label_indices,
    get_spellings,
)


@dataclass
class InputEncoder:
    """How each input is encoded, as learned from the training rows.

    A missing or implausible number becomes the median. A category becomes a 0/1 column for each
    label but the commonest; a missing or unseen label becomes the labels' shares.

    Attributes
    ----------
    numbers : dict
        For each number, its ``median``, its ``plausible`` range, and the ``repeated`` values
        beyond that range, which are readings too.
    categories : dict
        For each category, each label's share of the rows, the commonest first.
    """

    numbers: dict[str, dict]
    categories: dict[str, dict[str, float]]

    @classmethod
    def fit(
        cls,
        observations: Observations,
        numbers: Sequence[str],
        categories: Sequence[str],
        zero_if_blank: Collection[str] = (),
    ) -> InputEncoder:
        """In the columns `zero_if_blank` a zero is a dose, however far from the others."""
        inputs = observations.inputs
        return cls(
            {name: _describe_numbers(inputs[name], name in zero_if_blank) for name in numbers},
            {name: _compute_shares(inputs[name]) for name in categories},
        )

    @property
    def sources(self) -> list[str]:
        """The input that each column of the matrix comes from."""
        return [*self.numbers, *(name for name, _ in self._get_indicators())]

    @property
    def column_names(self) -> list[str]:
        return [*self.numbers, *(f"{name} = {label}" for name, label in self._get_indicators())]

    def encode(self, observations: Observations) -> NDArray[np.float64]:
        """Return the matrix that the ensemble takes."""
        columns = []
        for name, seen in self.numbers.items():
            values = observations.inputs[name]
            is_replaced = np.isnan(values) | self.get_implausible_mask(name, values)
            columns.append(np.where(is_replaced, seen["median"], values))
        for name, shares in self.categories.items():
            indices = get_label_indices(observations.inputs[name], shares)
            for label in _get_encoded_labels(shares):
                indicator = [*(other == label for other in shares), shares[label], shares[label]]
                columns.append(np.array(indicator, dtype=float)[indices])
        return np.column_stack(columns) if columns else np.empty((len(observations), 0))

    def extend_ranges(self, X: NDArray) -> InputEncoder:
        """An encoder to which values like those of these encoded rows are plausible too."""
        numbers = {}
        for (name, seen), column in zip(self.numbers.items(), X.T, strict=False):
            low, high = seen["plausible"]
            if len(np.unique(column)) > MIN_READINGS:
                new_low, new_high = compute_plausible_range(column)
                low, high = min(low, new_low), max(high, new_high)
            numbers[name] = seen | {"plausible": (low, high)}
        return InputEncoder(numbers, self.categories)

    def get_implausible_mask(self, name: str, values: NDArray) -> NDArray[np.bool_]:
        """Mark the values of a numeric input that are present, but replaced by the median."""
        seen = self.numbers[name]
        mask = (values < seen["plausible"][0]) | (values > seen["plausible"][1])
        return mask & ~np.isin(values, seen["repeated"]) if seen["repeated"] else mask

    def _get_indicators(self) -> list[tuple[str, str]]:
        return [(n, label) for n, s in self.categories.items() for label in _get_encoded_labels(s)]


def _get_encoded_labels(shares: dict[str, float]) -> list[str]:
    return list(shares)[1:] or list(shares)


def _describe_numbers(values: NDArray, is_zero_a_dose: bool) -> dict:
    values = values[~np.isnan(values)]
    low, high = compute_plausible_range(values)
    if is_zero_a_dose or np.sum(values == 0) > len(values) / 2:
        low = min(low, 0.0)
    is_plausible = (low <= values) & (values <= high)
    far_values, counts = np.unique_counts(values[~is_plausible])
    kept = np.sort(values[is_plausible])
    median = float(kept[(len(kept) - 1) // 2]) if len(kept) else 0.0  # a value that was seen
    return {"median": median, "plausible": (low, high), "repeated": far_values[counts > 1].tolist()}


def _compute_shares(labels: NDArray) -> dict[str, float]:
    counts = get_spellings(labels)
    return {label: count / sum(counts.values()) for label, count in counts.items()}
