"""Which rows are unlike any that were seen, so that no held-out error speaks for them."""

from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ensembleuq.copies import first_rows, number_rows
from ensembleuq.scaling import Scaling

MAX_LEVELS = 20
MIN_ROWS_PER_LEVEL = 4  # on average
MAX_RARE_COUNT = 2  # a level in so few rows, or groups, teaches a model little
# A label in so few rows, and so small a share, may respond in a way that the error scale missed.
# If its held-out errors are this much above the average, they are the least that its rows expect.
MAX_SCARCE_COUNT, MAX_SCARCE_SHARE, MIN_ERROR_RATIO = 25, 0.15, 1.3
MAX_PRODUCTS = 60
MAX_ROWS = 3000
MAX_COLUMNS = 300  # Of more inputs, as in a spectrum, leverage takes evenly spaced ones.
TAIL_ROWS = 6
MIN_TAIL_VALUES = 10  # Fewer distinct values are settings, which have no tail.
MIN_RANGE_MARGIN = 0.2  # of the training range
RANGE_FALSE_ALARM_RATE = 0.005  # the share of usual rows that may be called far outside it
MAX_DISTANCE = 1e6  # half ranges; no further, so that products stay finite
RIDGE = 1e-4
CLOSE_RELATION = 0.05  # the variance that it leaves, of standardised inputs
# The limit of leverage is a margin over the held-out rows' highest, unless a few of those are wild.
QUANTILES, MARGINS = (0.995, 0.97), (1.5, 5)


class Levels(NamedTuple):
    """The few values that an input took, each with the error that it adds if it was rare."""

    column: int
    values: np.ndarray
    added_errors: np.ndarray
    complete: tuple[float, float]  # within this span, any other value is a surprise
    tolerance: float
    min_scales: np.ndarray | None = None  # for each value, if any is scarce and errs more
    counts: np.ndarray | None = None  # of the groups that had each value

    def find(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest level, and whether it has exactly that value."""
        values = X[:, self.column]
        nearest = np.searchsorted((self.values[1:] + self.values[:-1]) / 2, values)
        return nearest, abs(values - self.values[nearest]) <= self.tolerance


class Leverage(NamedTuple):
    """Regression's test for hidden extrapolation, on the inputs and their products.

    It is high for usual values in a new combination, and is scaled so that 1 is the limit. The
    columns of `whitening` beyond its square part make a second, sharper test: the distance from
    any close linear relation among the inputs, as the Q statistic of process monitoring has it.
    """

    low: np.ndarray
    high: np.ndarray
    pairs: np.ndarray
    scaling: Scaling
    whitening: np.ndarray
    stride: int = 1  # between the inputs that are examined

    def __call__(self, X: np.ndarray) -> np.ndarray:
        X = X[:, :: self.stride]
        # Going beyond a range is judged elsewhere, so a row is clipped to it. That can break
        # a relation between inputs which the row itself keeps, so the lower value counts.
        values = self._evaluate(X.clip(self.low, self.high))
        high = values > 1
        clipped, as_given = values[high], self._evaluate(X[high])
        values[high] = np.minimum(clipped, as_given)
        return values

    def find_influential_inputs(self, X: np.ndarray) -> np.ndarray:
        """A (rows, inputs) mask of those to which each row's leverage is the most sensitive."""
        mask, X = np.zeros(X.shape, bool), X[:, :: self.stride].clip(self.low, self.high)
        gradient = self._build_terms(X) @ self.whitening @ self.whitening.T * self.scaling.gain
        unit, slopes = _scale_to_range(X, self.low, self.high), gradient[:, : X.shape[1]]
        for by_product, (first, second) in zip(gradient.T[X.shape[1] :], self.pairs, strict=True):
            slopes[:, first] += by_product * unit[:, second]
            slopes[:, second] += by_product * unit[:, first]
        sizes = abs(slopes) * self.scaling.spread[: X.shape[1]]
        second_largest = np.sort(sizes)[:, -2:][:, 0]
        mask[:, :: self.stride] = sizes >= np.minimum(sizes.max(1) / 2, second_largest)[:, None]
        return mask

    def _evaluate(self, X: np.ndarray) -> np.ndarray:
        squares = np.hsplit(np.square(self._build_terms(X) @ self.whitening), [len(self.whitening)])
        return np.maximum(*(part.sum(1) for part in squares))

    def _build_terms(self, X: np.ndarray) -> np.ndarray:
        return self.scaling.standardise(
            _append_products(_scale_to_range(X, self.low, self.high), self.pairs)
        )


class NoveltyDetector(NamedTuple):
    """Where the training rows lay. `floor` is the least plausible value of each input, and
    `blind_error` the expected error of a model that knows nothing of a row."""

    levels: list[Levels]
    floor: np.ndarray
    leverage: Leverage
    blind_error: float
    highest_leverage: float = 100.0  # beyond it, an interval widens no further
    # Rows: each input's least and greatest value, and the wider limits of its usual range.
    ranges: np.ndarray | None = None

    def detect_out_of_range(self, X: np.ndarray) -> np.ndarray:
        """A (rows, inputs) mask of the values far outside the training range."""
        if self.ranges is None:
            return np.zeros(X.shape, bool)
        return (self.ranges[2] > X) | (self.ranges[3] < X)

    def detect_novel_inputs(self, X: np.ndarray) -> dict[str, np.ndarray]:
        """For each way in which a row can be new, a (rows, inputs) mask of the inputs at fault."""
        new_value, too_small = self._detect_new_values(X), self.floor > X
        combination = np.zeros(X.shape, bool)
        rows = (self.leverage(X) > 1) & ~(new_value | too_small).any(1)
        combination[rows] = self.leverage.find_influential_inputs(X[rows])
        return {"new value": new_value, "too small": too_small, "new combination": combination}

    def inflate_scale(self, X: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """The rows' expected errors, enlarged by what the training rows cannot show."""
        for levels in self.levels:
            if levels.min_scales is not None:
                nearest, is_seen = levels.find(X)
                scale = np.maximum(scale, levels.min_scales[nearest] * is_seen)
        leverage = self.leverage(X).clip(1, self.highest_leverage)
        # Chance puts a few rows just past the limit. An accurate model must not lose all there.
        added = np.minimum(self.blind_error * np.log(leverage), scale * (leverage**2 - 1))
        is_new = (self._detect_new_values(X) | (self.floor > X)).any(1)
        variance = scale**2 + np.maximum(added, self.blind_error * is_new) ** 2
        for levels in self.levels:
            if levels.added_errors.any():
                nearest, is_seen = levels.find(X)
                variance += (levels.added_errors[nearest] * is_seen) ** 2
        return np.sqrt(variance)

    def _detect_new_values(self, X: np.ndarray) -> np.ndarray:
        is_new = np.zeros(X.shape, bool)
        for levels in self.levels:
            values, (low, high) = X[:, levels.column], levels.complete
            is_new[:, levels.column] = (low < values) & (values < high) & ~levels.find(X)[1]
        return is_new


def fit_novelty_detector(
    X: np.ndarray,
    y: np.ndarray,
    errors: np.ndarray,
    scale: np.ndarray,
    groups: np.ndarray,
    folds: np.ndarray,
) -> NoveltyDetector:
    """From the rows' held-out `errors`, their expected `scale`, and (folds, rows) masks."""
    levels = [_fit_levels(index, values, errors, scale, groups) for index, values in enumerate(X.T)]
    sample = np.s_[:: ceil(len(X) / MAX_ROWS)]
    stride = ceil(X.shape[1] / MAX_COLUMNS)
    leverage = _fit_leverage(X[sample, ::stride], folds[:, sample])._replace(stride=stride)
    blind_error = float(abs(y - y.mean()).mean())
    ranges = _compute_ranges(X, groups)
    return NoveltyDetector(
        list(filter(None, levels)), _compute_floor(X), leverage, blind_error, ranges=ranges
    )


def _compute_ranges(X: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A long tail, few rows or many inputs leave more usual values beyond the training range.

    If a tail falls off exponentially with scale s, a new value passes the extreme of n by more
    than t with a chance of exp(-t / s) / n. The outer values give s.
    """
    low, high = X.min(axis=0), X.max(axis=0)
    # An input with one or two values, such as an indicator, is judged by its levels.
    has_range = ((low < X) & (high > X)).any(axis=0)
    margins = np.tile(np.where(has_range, MIN_RANGE_MARGIN * (high - low), np.inf), (2, 1))
    for column in np.flatnonzero(has_range):
        ordered = np.unique(X[:, column] + 1j * groups).real  # a group's equal values count once
        outer_count = min(10, len(ordered) // 4)
        if outer_count > 1 and np.count_nonzero(np.diff(ordered)) >= MIN_TAIL_VALUES:
            tails = np.array([ordered[: outer_count + 1], ordered[: -outer_count - 2 : -1]])
            scales = abs(tails[:, :-1] - tails[:, -1:]).mean(axis=1)
            odds = 2 * has_range.sum() / (len(ordered) * RANGE_FALSE_ALARM_RATE)
            margins[:, column] = np.clip(scales * np.log(odds), margins[:, column], np.ptp(ordered))
    return np.array([low, high, low - margins[0], high + margins[1]])


def _compute_floor(X: np.ndarray) -> np.ndarray:
    """A slip of units can leave a value close to the range, but never close in ratio.

    An input has a floor if it keeps clear of zero, judged by its lower tail or by its size. The
    more inputs there are, the further one of them will stray by chance.
    """
    lowest, input_count = np.sort(X, axis=0)[:TAIL_ROWS], X.shape[1]
    least, tail = lowest[0], (lowest[-1] - lowest).mean(0)
    near = np.maximum(np.median(X, axis=0), 0) / 50
    clearance = np.clip((2 + np.log(input_count)) * tail, near, input_count * near)
    return np.where(least > clearance, least / 4, -np.inf)


def _fit_levels(
    column: int, values: np.ndarray, errors: np.ndarray, scale: np.ndarray, groups: np.ndarray
) -> Levels | None:
    distinct, level = np.unique(values, return_inverse=True)
    if len(distinct) > min(MAX_LEVELS, max(2, (groups.max() + 1) / MIN_ROWS_PER_LEVEL)):
        return None
    counts = np.bincount(level[first_rows(level + len(distinct) * groups)])
    is_rare = counts <= MAX_RARE_COUNT
    # Held out, a rare level's rows show its whole effect. An interval reaches twice the scale,
    # so only what exceeds that is added.
    excess = np.bincount(level, (errors / 2) ** 2 - scale**2) / np.bincount(level)
    added = is_rare * np.sqrt(excess.clip(0))
    rounding = max(1e-4 * np.ptp(distinct), 1e-9 * abs(distinct).max())
    # A count or a rounded reading thins out towards its ends, and will go on beyond them.
    ends = np.where(counts[[0, -1]] < counts.mean() / 2, distinct[[0, -1]], [-np.inf, np.inf])
    complete = tuple(ends.tolist()) if is_rare.sum() <= 1 else (0.0, 0.0)
    min_scales = _compute_min_scales(level, counts, errors) if len(distinct) == 2 else None
    return Levels(column, distinct, added, complete, float(rounding), min_scales, counts)


def _compute_min_scales(
    level: np.ndarray, counts: np.ndarray, errors: np.ndarray
) -> np.ndarray | None:
    """A scarce level's mean absolute error, enlarged as Student's t enlarges a 95% interval."""
    mean_errors = np.bincount(level, abs(errors)) / np.bincount(level)
    is_scarce = (counts > MAX_RARE_COUNT) & (
        counts <= min(MAX_SCARCE_COUNT, MAX_SCARCE_SHARE * counts.sum())
    )
    applies = is_scarce & (mean_errors > MIN_ERROR_RATIO * abs(errors).mean())
    return applies * mean_errors * stdtrit(counts, 0.975) / 1.96 if applies.any() else None


def _fit_leverage(X: np.ndarray, folds: np.ndarray) -> Leverage:
    # An input that hardly ever moved would set the limit for all the others, so it is held still.
    low, usual, high = np.quantile(X, [0, 0.5, 1], axis=0, method="lower")
    moves = (usual != X).sum(0) > 2 * MAX_RARE_COUNT
    low, high = np.where(moves, [low, high], usual)
    pairs = np.transpose(np.triu_indices(X.shape[1]))
    if len(pairs) > min(MAX_PRODUCTS, (number_rows(X).max() + 1) / 4):
        pairs = pairs[:0]
    terms = _append_products(_scale_to_range(X, low, high), pairs)
    scaling = Scaling.from_data(terms)
    terms = scaling.standardise(terms)
    linear = _fit_whitening(terms[:, : X.shape[1]], folds, CLOSE_RELATION)
    whitening = np.c_[
        _fit_whitening(terms, folds, np.inf), np.pad(linear, ((0, len(pairs)), (0, 0)))
    ]
    return Leverage(low, high, pairs, scaling, whitening)


def _fit_whitening(terms: np.ndarray, folds: np.ndarray, max_variance: float) -> np.ndarray:
    """The principal axes with less variance than that, each over the limit of its spread."""
    products = terms.T @ terms + RIDGE * len(terms) * np.eye(terms.shape[1])

    def fit_axes_without(rows: np.ndarray) -> np.ndarray:
        sums, axes = np.linalg.eigh(products - rows.T @ rows)
        return (axes / np.sqrt(sums))[:, sums < max_variance * (len(terms) - len(rows))]

    held_out = [np.square(terms[fold] @ fit_axes_without(terms[fold])).sum(1) for fold in folds]
    limit = min(np.quantile(np.concatenate(held_out), QUANTILES, method="higher") * MARGINS)
    return fit_axes_without(terms[:0]) / np.sqrt(limit + 1e-12)


def _scale_to_range(X: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return (
        Scaling((low + high) / 2, (high - low) / 2).standardise(X).clip(-MAX_DISTANCE, MAX_DISTANCE)
    )


def _append_products(X: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    first, second = pairs.T
    products = X[:, first] * X[:, second]
    return np.hstack([X, products])
