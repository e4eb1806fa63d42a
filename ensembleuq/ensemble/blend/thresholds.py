"""Extra inputs that switch at a threshold, with which a smooth kernel can follow a sharp step."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy from sklearn.tree import DecisionTreeRegressor


@dataclass(frozen=True)
class ThresholdConfig:
    leaf_count: int = 12
    width_rows: float = 2.0  # a switch is about as wide as the gap between neighbouring rows


CONFIG = ThresholdConfig()


class ThresholdFeatures(NamedTuple):
    """Each switch is a steep tanh of one column, so the derivatives stay exact."""

    columns: np.ndarray
    thresholds: np.ndarray
    width: float

    @classmethod
    def from_data(cls, X: np.ndarray, y: np.ndarray, max_count: int) -> ThresholdFeatures:
        """The best split of a small regression tree in each of the inputs where it gains most."""
        if not max_count:
            return cls(np.empty(0, int), np.empty(0), 1.0)
        model = DecisionTreeRegressor(
            max_leaf_nodes=CONFIG.leaf_count, min_samples_leaf=2, random_state=0
        )
        tree = model.fit(X, y.round(6)).tree_  # rounding errors must not break its ties
        error, splits = tree.impurity * tree.n_node_samples, np.flatnonzero(tree.feature >= 0)
        gain = error - error[tree.children_left] - error[tree.children_right]
        splits = splits[np.argsort(-gain[splits], kind="stable")]
        best = splits[np.sort(np.unique(tree.feature[splits], return_index=True)[1])[:max_count]]
        return cls(tree.feature[best], tree.threshold[best], CONFIG.width_rows / len(y))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """X, followed by the switches."""
        return np.hstack([X, np.tanh((X[:, self.columns] - self.thresholds) / self.width)])

    def backpropagate(self, X: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """Turn derivatives by the columns of `self(X)` into derivatives by those of X."""
        total, by_switch = np.hsplit(gradient.copy(), [X.shape[1]])
        total[:, self.columns] += by_switch * (1 - self(X)[:, X.shape[1] :] ** 2) / self.width
        return total
