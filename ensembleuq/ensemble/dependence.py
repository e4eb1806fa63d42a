"""Find rows that are not independent, when no column says so.

Such rows predict one another, so errors on rows that are held out singly are too small.
"""

from math import ceil
from typing import NamedTuple

import numpy as np
from pandas.util import hash_array
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components
lazy from scipy.spatial import KDTree
lazy from scipy.stats import rankdata

from ensembleuq.copies import first_rows, number_rows
from ensembleuq.ensemble.bags import assign_time_blocks
from ensembleuq.scaling import Scaling

MIN_GROUPS = 19  # what a 95% interval needs
MIN_ROWS = 30
MAX_PILOT_ROWS = 1000
MAX_COLUMNS = 200  # Of more inputs, as in a spectrum, evenly spaced ones are examined.
SEARCH_VALUES = 10**6  # differences looked at in the search for groups
MAX_SHARED_GAP = 0.1  # in standard deviations: between a group's rows, in an input that they share
MIN_RELATED_SHARE = 1 / 3
MIN_EXCESS_OVER_CHANCE = 3
MIN_SWEEP_SHARE = 0.4  # of steps; a factor of two levels is swept in every second one
MIN_CORRELATION, MIN_Z = 0.15, 3.1  # of errors; independent ones pass once in a thousand tables


class DetectedGroups(NamedTuple):
    """Groups of rows that agree on the `shared` inputs, such as the specimens of one board."""

    groups: np.ndarray
    shared: np.ndarray
    tolerance: np.ndarray
    settings: np.ndarray  # of each distinct row: its shared inputs over their tolerance

    @property
    def are_enough(self) -> bool:
        """Whether there are enough groups to calibrate on."""
        return bool(self.groups.max() + 1 >= MIN_GROUPS)

    def include(self, X: np.ndarray) -> np.ndarray:
        """Which of these rows belong to one of the groups."""
        points = X[:, self.shared] / self.tolerance
        return KDTree(self.settings).query(points, p=np.inf, distance_upper_bound=1)[0] < 1


def detect_dependence(
    X: np.ndarray, y: np.ndarray
) -> tuple[DetectedGroups | None, np.ndarray | None, bool]:
    """Any detected groups; their codes, if there are enough; and whether row order matters."""
    detected = detect_groups(X, y)
    groups = detected.groups if detected and detected.are_enough else None
    return detected, groups, has_serial_correlation(X, y, groups)


def detect_groups(X: np.ndarray, y: np.ndarray) -> DetectedGroups | None:
    """Groups of rows, in any order, that share inputs beyond chance and also share their errors.

    The replicates of a factorial experiment do not count: chance repeats its settings as often.
    """
    stride = ceil(X.shape[1] / MAX_COLUMNS)
    X = X[:, ::stride]
    distinct = first_rows(number_rows(np.c_[X, y]))
    if distinct.sum() < MIN_ROWS:
        return None
    scaling = Scaling.from_data(X)
    Z = scaling.standardise(X)
    scatter = np.quantile(_compute_neighbour_gaps(Z[distinct]), MIN_RELATED_SHARE, axis=0)
    # Where a group's rows differ a little, a third of them lie within a twelfth of the largest gap.
    tolerance = np.maximum(12 * scatter, 1e-6) * scaling.spread
    shared = np.flatnonzero((scatter < MAX_SHARED_GAP / 5) & (scaling.spread > 0))
    shared = shared[_select_jointly_shared(X[distinct][:, shared] // (4 * tolerance[shared]))]
    if len(shared) < 2:
        return None
    points, tolerance = X[:, shared] / tolerance[shared], tolerance[shared]
    groups = _label_clusters(points, 1)
    sizes = np.bincount(groups[distinct])
    is_found = (
        sizes[sizes > 1].sum() >= MIN_RELATED_SHARE * sizes.sum()
        and sizes.max() <= sizes.sum() / 4
        and sizes @ (sizes - 1) > MIN_EXCESS_OVER_CHANCE * _estimate_chance_pairs(points[distinct])
        and _label_clusters(points, 2).max() >= 0.75 * groups.max()  # clumps, and not a continuum
        and _have_shared_errors(X[distinct], y[distinct], groups[distinct])
    )
    settings = points[first_rows(number_rows(points))]
    return DetectedGroups(groups, stride * shared, tolerance, settings) if is_found else None


def has_serial_correlation(X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> bool:
    """Whether a row's error resembles that of the row before, as in a log or a run of campaigns.

    Only one row of each group, or of each setting, counts. The order of a sorted table does not,
    nor that of a designed experiment.
    """
    X = X[:, :: ceil(X.shape[1] / MAX_COLUMNS)]
    is_new_setting, steps = first_rows(number_rows(X)), np.diff(y)
    if (steps >= 0).all() or (steps <= 0).all() or _is_listed_design(X[is_new_setting]):
        return False
    rows = np.flatnonzero(is_new_setting if groups is None else first_rows(groups))
    X, y = X[rows[-MAX_PILOT_ROWS:]], y[rows[-MAX_PILOT_ROWS:]]
    runs = _label_sort_key_runs(np.c_[X, y])
    neighbours = np.flatnonzero(np.diff(runs) == 0)
    if len(neighbours) < MIN_ROWS:
        return False
    # In blocks, or inputs that wander slowly would let the model follow the drift.
    errors = _compute_pilot_errors(X, y, assign_time_blocks(np.arange(len(y))))
    errors -= (np.bincount(runs, errors) / np.bincount(runs))[runs]
    return _are_correlated(errors[neighbours], errors[neighbours + 1])


def _is_listed_design(X: np.ndarray) -> bool:
    """Whether one input is swept through the same levels again and again while the others rest.

    Neighbouring rows then err alike because they share their settings, not their time. A sensor
    that moves in coarse steps differs from a sweep in that it also steps back.
    """
    has_changed = np.diff(X, axis=0) != 0
    is_only_change = has_changed & (has_changed.sum(axis=1) == 1)[:, None]
    column = is_only_change.sum(axis=0).argmax()
    steps = np.flatnonzero(is_only_change[:, column])
    if len(steps) < max(1, MIN_SWEEP_SHARE * len(has_changed)):
        return False
    before, after = X[steps, column], X[steps + 1, column]
    has_reverse = np.isin(after + 1j * before, before + 1j * after)
    return bool(has_reverse.mean() < 0.1 and len(np.unique(before)) <= len(steps) / 2)


def _compute_neighbour_gaps(Z: np.ndarray) -> np.ndarray:
    """For a sample of rows, the gap in each input to the row that agrees in the most inputs."""
    sample_count = np.clip(SEARCH_VALUES // Z.size, 15, min(60, len(Z)))
    gaps = []
    for row in np.linspace(0, len(Z) - 1, sample_count).astype(int):
        to_others = abs(Z - Z[row])
        distance = np.minimum(to_others, MAX_SHARED_GAP).sum(1)
        distance[row] = np.inf
        gaps.append(to_others[distance.argmin()])
    return np.array(gaps)


def _select_jointly_shared(cells: np.ndarray) -> list[int]:
    """The columns left once those that agree only by chance, such as a specimen's age, are gone."""
    hashes = [hash_array(column) * np.uint64(2 * k + 1) for k, column in enumerate(cells.T)]
    chance = np.array([_count_equal_pairs(column) for column in hashes]) / len(cells) ** 2
    kept = list(range(len(hashes)))
    while len(kept) > 1:
        row = np.sum([hashes[k] for k in kept], axis=0)
        without = np.array([_count_equal_pairs(row - hashes[k]) for k in kept])
        disagreeing = (without * (1 + chance[kept]) / 2 - _count_equal_pairs(row)) / (
            1 - chance[kept]
        )
        if disagreeing.max() <= 0:
            break
        del kept[disagreeing.argmax()]
    return kept


def _count_equal_pairs(values: np.ndarray) -> int:
    counts = np.unique_counts(values).counts
    return int(counts @ (counts - 1))


def _label_clusters(points: np.ndarray, radius: float) -> np.ndarray:
    """Number the chains of points that lie within `radius` of a neighbour in every coordinate."""
    setting = number_rows(points)
    distinct = points[first_rows(setting)]
    count = len(distinct)
    neighbours = KDTree(distinct).query(distinct, 12, p=np.inf, distance_upper_bound=radius)[1]
    first, rank = np.nonzero(neighbours < count)
    links = coo_array((np.ones(len(first)), (first, neighbours[first, rank])), (count, count))
    return connected_components(links, directed=False)[1][setting]


def _estimate_chance_pairs(points: np.ndarray) -> float:
    """How many ordered pairs of rows would agree in every coordinate, were these unrelated."""
    pair_count = len(points) * (len(points) - 1)
    agreeing = [
        (column.searchsorted(column + 1) - column.searchsorted(column - 1) - 1).sum() / pair_count
        for column in np.sort(points.T)
    ]
    return pair_count * float(np.prod(agreeing))


def _have_shared_errors(X: np.ndarray, y: np.ndarray, groups: np.ndarray) -> bool:
    """Whether a group's rows err alike, when a quick model is fitted to the other groups."""
    rows = np.argsort(groups, kind="stable")[:MAX_PILOT_ROWS]
    if groups[rows[0]] == groups[rows[-1]]:
        return False
    errors = _compute_pilot_errors(
        X[rows], y[rows], np.unique(groups[rows], return_inverse=True)[1] % 5
    )
    pairs = np.flatnonzero(np.diff(groups[rows]) == 0)
    return _are_correlated(errors[pairs], errors[pairs + 1])


def _compute_pilot_errors(X: np.ndarray, y: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Centred ranks of the held-out errors of a ridge regression on a curve in each input."""
    wave_count = min(6, len(y) // (2 * X.shape[1]), 100 // X.shape[1])
    angles = np.pi * rankdata(X, axis=0) / (len(y) + 1)
    waves = [np.cos(k * angles) / k for k in range(1, wave_count + 1)]
    design = np.hstack([Scaling.from_data(X).standardise(X), *waves])
    errors = np.empty(len(y))
    for fold in folds == np.unique(folds)[:, None]:  # scikit-learn's checks would cost far more
        centred, target = design - design[~fold].mean(0), y - y[~fold].mean()
        rest = centred[~fold]
        line = np.linalg.solve(rest.T @ rest + np.eye(rest.shape[1]), target[~fold] @ rest)
        errors[fold] = target[fold] - centred[fold] @ line
    return rankdata(errors) - (len(y) + 1) / 2


def _label_sort_key_runs(table: np.ndarray) -> np.ndarray:
    """Number the runs of rows whose order is not explained by sorting on some of the columns."""
    steps = np.diff(table, axis=0)
    if table.shape[1] > 3 and len(steps):  # among other inputs, a counter or a clock is no key
        steps = steps[:, ~np.isclose(steps, steps[0], atol=0).all(0)]
    tied = np.ones(len(steps), bool)
    while True:
        rises, falls = (steps[tied] > 0).sum(0), (steps[tied] < 0).sum(0)
        keys = np.flatnonzero((rises > 0) != (falls > 0))
        if not len(keys):
            return np.r_[0, np.cumsum(~tied)]
        tied &= (steps[:, keys] == 0).all(1)


def _are_correlated(first: np.ndarray, second: np.ndarray) -> bool:
    least = max(MIN_CORRELATION, MIN_Z / np.sqrt(max(len(first), 1)))
    return bool(first @ second > least * np.sqrt((first @ first) * (second @ second)))
