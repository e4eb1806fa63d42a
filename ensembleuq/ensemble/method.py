"""What `EnsembleRegressor` asks of a method, whether plain bagging or the recommended blend."""

from collections.abc import Callable
from math import ceil
from typing import Any, NamedTuple, Protocol

import numpy as np
from sklearn.utils import _safe_indexing, gen_batches

from ensembleuq.copies import first_rows, number_copies
from ensembleuq.ensemble.bags import assign_time_blocks
from ensembleuq.ensemble.calibration import Calibration
from ensembleuq.ensemble.dependence import DetectedGroups
from ensembleuq.parallel import run_tasks

BLOCK_ROWS = 4096  # predicted at once; it changes no result
# Rare failures that no input shows can pass for uneven noise, but hardly for noise this uneven.
MAX_CHANCE_SCALE_RATIO = 6.0  # of the scale's 90th percentile to its 10th


class Dependence(NamedTuple):
    """How the rows depend on one another. `detected_groups` is what the data showed unasked."""

    groups: np.ndarray | None = None
    time_ordered: bool = False
    detected_groups: DetectedGroups | None = None


class SamplingUnits(NamedTuple):
    """Rows with one number in `clusters` count once: a group, or the duplicates of a row.

    Rows with one number in `held_out` leave a bag together: a cluster, or a block of time.
    """

    clusters: np.ndarray
    held_out: np.ndarray
    groups: np.ndarray | None

    @classmethod
    def from_data(cls, X: Any, y: np.ndarray, dependence: Dependence) -> SamplingUnits:
        groups = dependence.groups
        if groups is not None and groups.max() + 1 == len(y):
            groups = None
        clusters = number_copies(X, y) if groups is None else groups
        held_out = assign_time_blocks(clusters) if dependence.time_ordered else clusters
        return cls(clusters, held_out, groups)

    def calibrate(self, errors: np.ndarray, scale: np.ndarray | None = None) -> Calibration:
        """From held-out `errors`. Given their expected `scale`, it also follows their skew."""
        is_usable = np.isfinite(errors)
        if self.groups is None:  # a duplicate of a row is no further evidence
            is_usable &= first_rows(self.clusters)
        groups = None if self.groups is None else self.groups[is_usable]
        if scale is None:
            return Calibration(errors[is_usable], groups, follows_skew=False)
        low, high = np.quantile(scale, [0.1, 0.9])
        doubted_scale = scale[is_usable] if high <= MAX_CHANCE_SCALE_RATIO * low else None
        return Calibration((errors / scale)[is_usable], groups, True, doubted_scale)


class Prediction(NamedTuple):
    """Per row: the prediction, the expected size of its error, and each member's departure."""

    mean: np.ndarray
    scale: np.ndarray
    member_offsets: np.ndarray


class Predictor(Protocol):
    """A fitted model, before any online correction."""

    @property
    def members(self) -> list[Any]: ...

    def predict(self, X: Any) -> Prediction: ...

    def compute_gradient(self, X: Any) -> np.ndarray: ...


class EnsembleFit(NamedTuple):
    """A predictor, with what it gave for each training row when that row was held out."""

    predictor: Predictor
    oob_prediction: np.ndarray
    oob_scale: np.ndarray
    calibration: Calibration


class Method(Protocol):
    def detect_dependence(self, X: Any, y: np.ndarray) -> Dependence:
        """For rows of which the caller declared nothing."""

    def fit(
        self, X: Any, y: np.ndarray, dependence: Dependence, rng: np.random.Generator
    ) -> EnsembleFit: ...


def map_row_blocks[T](function: Callable[[Any], T], X: Any, n_jobs: int | None) -> list[T]:
    """`function` of each block of rows, in parallel and in bounded memory."""
    size = ceil(len(X) / ceil(len(X) / BLOCK_ROWS))
    return run_tasks(
        function, [(take_rows(X, rows),) for rows in gen_batches(len(X), size)], n_jobs
    )


def take_rows(table: Any, rows: np.ndarray | slice) -> Any:
    """A pandas or polars table stays one, and keeps its column names."""
    return _safe_indexing(table, rows) if hasattr(table, "columns") else np.asarray(table)[rows]
