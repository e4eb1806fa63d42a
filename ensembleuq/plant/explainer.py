"""What each input does to a model's predictions: in one row, in general, and when it is missing.

All of it comes from asking the model about altered rows, so it describes the model and no cause.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
lazy from scipy.cluster.hierarchy import fcluster, linkage
lazy from scipy.spatial.distance import squareform

from ensembleuq.plant.encoding import InputEncoder
from ensembleuq.scaling import Scaling

type Predictor = Callable[[np.ndarray], np.ndarray]  # from encoded rows
type MissingMasks = Mapping[str, np.ndarray]  # for each column that has any, the rows that lack it

QUANTILES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
MIN_GROUP_CORRELATION = 0.8  # between any two inputs that share their credit
MAX_PLAYERS = 40  # of a wider table, the weakest inputs share one Shapley value
BLOCK_SIZE = 2**21  # values of the altered rows that are predicted at once


class InputGrid(NamedTuple):
    """An input's encoded columns, and values that span its training rows, as typed and encoded."""

    columns: np.ndarray
    values: list[Any]
    encoded: np.ndarray


@dataclass(frozen=True)
class Explainer:
    """A typical encoded row, the inputs by name, and the groups of inputs that are correlated.

    A row's missing values are minor if together they could move its prediction by less than
    `minor_reach`. `sources` names the sensor of each column that is a window of a process log;
    all windows of a sensor are one input.
    """

    typical: np.ndarray
    inputs: dict[str, InputGrid]
    correlated_groups: list[list[str]]
    minor_reach: float
    sources: dict[str, str] = field(default_factory=dict)

    @classmethod
    def fit(
        cls,
        X: np.ndarray,
        encoder: InputEncoder,
        minor_reach: float,
        sources: Mapping[str, str] | None = None,
    ) -> Explainer:
        """From the encoded training rows. The typical one has medians and the commonest labels."""
        sources, numeric_columns, inputs = dict(sources or {}), defaultdict(list), {}
        for index, name in enumerate(encoder.numbers):
            numeric_columns[sources.get(name, name)].append(index)
        for name, indices in numeric_columns.items():
            values = np.unique(X[:, indices[0]])
            if len(values) > len(QUANTILES):
                values = np.unique(np.quantile(X[:, indices[0]], QUANTILES, method="nearest"))
            # A sensor held at a value has that mean in every window.
            held = values[:, None].clip(X[:, indices].min(axis=0), X[:, indices].max(axis=0))
            inputs[name] = InputGrid(np.array(indices), values.tolist(), held)
        for name, shares in encoder.categories.items():
            columns = np.flatnonzero(np.array(encoder.sources) == name)
            indicators = np.eye(len(shares))[:, -len(columns) :]
            inputs[name] = InputGrid(columns, list(shares), indicators)
        typical = np.quantile(X, 0.5, axis=0, method="lower")
        return cls(typical, inputs, _group_correlated_inputs(X, inputs), minor_reach, sources)

    def compute_shapley_values(self, predict: Predictor, X: np.ndarray) -> pd.DataFrame:
        """Split each row's prediction, less the typical row's, among the inputs.

        The inputs go from typical to the row's own, one at a time, and each is credited with the
        step that it makes. An order averaged with its reverse is exact if inputs interact only in
        pairs; a narrow table can afford further orders.
        """
        players = self._list_players(predict)
        player_of = np.zeros(X.shape[1], int)
        for player, names in enumerate(players):
            for name in names:
                player_of[self.inputs[name].columns] = player
        rng, count = np.random.default_rng(0), len(players)
        orders = [rng.permutation(count) for _ in range(1 if count < 3 else max(24 // count, 1))]
        credit = np.zeros((len(X), count))
        for order in [*orders, *(count - 1 - order for order in orders)]:
            has_moved = order[player_of] < np.arange(count + 1)[:, None]
            steps = np.diff(_predict_altered(predict, X, has_moved, self.typical))
            credit += steps[:, order] / (2 * len(orders))
        shares = {
            name: credit[:, player] / len(names)
            for player, names in enumerate(players)
            for name in names
        }
        return pd.DataFrame(shares)[list(self.inputs)]

    def compute_ice_curves(self, predict: Predictor, X: np.ndarray, name: str) -> np.ndarray:
        """Predict each row with one input set to each of its values: shape (rows, values).

        These are individual conditional expectation (ICE) curves.
        """
        grid = self.inputs[name]
        settings = np.zeros((len(grid.values), X.shape[1]))
        settings[:, grid.columns] = grid.encoded
        is_kept = ~np.isin(np.arange(X.shape[1]), grid.columns)
        return _predict_altered(predict, X, is_kept, settings)

    def impute_missing(self, novelty: Predictor, X: np.ndarray, masks: MissingMasks) -> np.ndarray:
        """Use for each missing value the most typical one that leaves `novelty` well under 1."""
        X = X.copy()
        for name, rows in self.merge_masks(masks).items():
            columns, _, encoded = self.inputs[name]
            order = np.argsort(abs(encoded - self.typical[columns]).sum(axis=1), kind="stable")
            scores = np.maximum(self.compute_ice_curves(novelty, X[rows], name), 0.5)
            best = scores[:, order].argmin(axis=1)
            cells, chosen = np.ix_(rows, columns), order[best]
            X[cells] = encoded[chosen]
        return X

    def compute_max_shift(
        self, predict: Predictor, X: np.ndarray, masks: MissingMasks
    ) -> np.ndarray:
        """The most that each row's missing inputs could move its prediction, added up."""
        total = np.zeros(len(X))
        for name, rows in self.merge_masks(masks).items():
            shifts = self.compute_ice_curves(predict, X[rows], name) - predict(X[rows])[:, None]
            total[rows] += abs(shifts).max(axis=1)
        return total

    def merge_masks(self, masks: MissingMasks) -> dict[str, np.ndarray]:
        """The masks by input: a sensor is missing where any of its windows is."""
        merged: dict[str, np.ndarray] = {}
        for column, rows in masks.items():
            name = self.sources.get(column, column)
            merged[name] = merged.get(name, False) | rows
        return merged

    def _list_players(self, predict: Predictor) -> list[list[str]]:
        if len(self.correlated_groups) <= MAX_PLAYERS:
            return self.correlated_groups

        def compute_span(names: list[str]) -> float:
            row = self.typical[None]
            return sum(np.ptp(self.compute_ice_curves(predict, row, name)) for name in names)

        ranked = sorted(self.correlated_groups, key=compute_span, reverse=True)
        return [*ranked[:MAX_PLAYERS], [name for names in ranked[MAX_PLAYERS:] for name in names]]


def _group_correlated_inputs(X: np.ndarray, inputs: dict[str, InputGrid]) -> list[list[str]]:
    names, scores = list(inputs), Scaling.from_data(X).standardise(X)
    if len(names) == 1:
        return [names]
    correlation = abs(scores.T @ scores / len(X))
    for _ in range(2):  # two inputs are as close as the closest of their encoded columns
        correlation = np.array([correlation[grid.columns].max(0) for grid in inputs.values()]).T
    tree = linkage(squareform((1 - correlation).clip(0), checks=False), "complete")
    labels = fcluster(tree, 1 - MIN_GROUP_CORRELATION, "distance")
    return [[names[i] for i in np.flatnonzero(labels == label)] for label in pd.unique(labels)]


def _predict_altered(
    predict: Predictor, X: np.ndarray, is_kept: np.ndarray, others: np.ndarray
) -> np.ndarray:
    """Predict versions of each row, which keep some columns and take the rest from `others`."""
    version_count, column_count = np.broadcast_shapes(is_kept.shape, others.shape)
    size = max(BLOCK_SIZE // (version_count * column_count), 1)
    blocks = (np.where(is_kept, X[i : i + size, None], others) for i in range(0, len(X), size))
    predicted = [predict(block.reshape(-1, column_count)) for block in blocks]
    return np.concatenate(predicted).reshape(len(X), version_count)
