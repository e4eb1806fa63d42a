"""Judge a model on rows that none of its fitted steps has seen."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit
lazy from sklearn.model_selection import GroupKFold

from ensembleuq.ensemble.calibration import Forecast
from ensembleuq.metrics import covered, decision_risks, interval_score, verdict
from ensembleuq.plant.diagnostic import Diagnostic, make_diagnostic
from ensembleuq.plant.flags import MINOR_MISSING, Flag, get_abstention_mask
from ensembleuq.scaling import Scaling

FOLD_COUNT = 5
# From this size a fit loses little by sparing a third of the rows, and three fits check it.
MANY_ROWS, MANY_GROUPS = 300, 100
LEVELS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
ENSEMBLE, LINE, MEAN = "ensemble", "straight line", "plain mean"


def split_rows(
    groups: NDArray, time_ordered: bool, random_state: int | None
) -> list[tuple[NDArray, NDArray]]:
    """Return (training, test) row numbers that never share a group.

    Rows in time order are tested in blocks over their later half, each block after training on
    earlier rows only. Groups that run side by side, such as sites, would leave little to train
    on; they take turns to have their whole later half tested.

    Examples
    --------
    >>> train, test = split_rows(np.arange(20), time_ordered=True, random_state=0)[1]
    >>> int(train.max()), test.tolist()
    (11, [12, 13])
    """
    rows = np.arange(len(groups))
    fold_count = (
        3 if len(rows) >= MANY_ROWS and len(np.unique(groups)) >= MANY_GROUPS else FOLD_COUNT
    )
    if not time_ordered:
        return list(
            GroupKFold(fold_count, shuffle=True, random_state=random_state).split(
                rows, None, groups
            )
        )
    earlier, later = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    blocks = np.array_split(later, fold_count)
    folds = [(np.flatnonzero(~np.isin(groups[: b[0]], groups[b])), b) for b in blocks]
    if any(len(train) < test[0] / 2 for train, test in folds):
        turn = groups % fold_count
        folds = [(earlier[turn[earlier] != k], later[turn[later] == k]) for k in range(fold_count)]
    return [(train, test) for train, test in folds if len(train) and len(test)]


def compute_one_sided_bounds(forecast: Forecast, level: float) -> NDArray:
    """Return the lower and the upper one-sided bound, from which verdicts are made."""
    return np.c_[forecast.interval(level, "lower")[:, 0], forecast.interval(level, "upper")[:, 1]]


@dataclass
class Fold:
    """One fit's encoded rows, and its forecast and flags for the `test` rows."""

    train: NDArray
    test: NDArray
    X_train: NDArray
    X_test: NDArray
    forecast: Forecast
    flags: list[Flag]


@dataclass
class HeldOut:
    """What the ensemble, a straight line and the plain mean made of the held-out rows.

    Attributes
    ----------
    level : float
        That of `intervals` and `bounds`: 0.95, or less if the rows or groups were too few.
    measured, groups, flagged : ndarray of shape (rows,)
        The target, a number for each row's group, and whether a note left it undecided.
    predicted, intervals : dict of ndarray
        For each of the three methods, its predictions and two-sided intervals.
    bounds : ndarray of shape (rows, 2)
        The ensemble's one-sided bounds.
    calibration : dict
        The ensemble's coverage at each level up to `level`.
    commonest_flag : Diagnostic or None
        The flag that most flagged rows carried.
    scale : ndarray of shape (rows,)
        The size of error that the ensemble expected of each row.
    censored : ndarray of shape (rows,)
        -1 or 1 where the result is only known to lie below or above `measured`, and otherwise 0.
        There a prediction or an interval counts as right if it reaches past that bound.
    centre : ndarray of shape (rows,)
        The ensemble's prediction before it is clipped to the target's bounds.
    spread_unit : float
        The factor from `scale` to the error that four rows in five stay within.
    """

    level: float
    measured: NDArray
    groups: NDArray
    flagged: NDArray
    predicted: dict[str, NDArray]
    intervals: dict[str, NDArray]
    bounds: NDArray
    calibration: dict[float, float]
    commonest_flag: Diagnostic | None
    scale: NDArray
    censored: NDArray
    centre: NDArray
    spread_unit: float = 1.0

    def scores(self) -> pd.DataFrame:
        """Each method's RMSE, coverage, mean width, MAE, R² and interval score."""
        scores = {}
        for method, intervals in self.intervals.items():
            has_interval = not np.isnan(intervals).any()
            errors, nearest = self.errors(method), self._resolve_censoring(intervals)
            score = interval_score(nearest, intervals, self.level) if has_interval else np.nan
            scores[method] = {
                "RMSE": np.sqrt(np.mean(errors**2)),
                "coverage": self.holds(intervals).mean() if has_interval else np.nan,
                "width": np.diff(intervals).mean(),
                "MAE": abs(errors).mean(),
                "R²": 1 - np.mean(errors**2) / (self.measured.var() or np.nan),
                "interval score": score,
            }
        return pd.DataFrame(scores).T

    def verdicts(self, lower_limit: float | None, upper_limit: float | None) -> NDArray:
        """The verdict that each held-out row's one-sided bounds give at `level`.

        Parameters
        ----------
        lower_limit, upper_limit : float or None
            The specification.
        """
        lower, upper = self.bounds.T
        return np.where(self.flagged, "undecided", verdict(lower, upper, lower_limit, upper_limit))

    def risks(
        self, lower_limit: float | None = None, upper_limit: float | None = None
    ) -> pd.Series:
        """The shares of bad rows passed, of passed rows that are bad, and of rows undecided.

        Parameters
        ----------
        lower_limit, upper_limit : float, optional
            The specification, as for `verdicts`.
        """
        verdicts = self.verdicts(lower_limit, upper_limit)
        return decision_risks(self.measured, verdicts, lower_limit, upper_limit)

    def covers_too_little(self, significance: float = 0.05) -> bool:
        """Whether coverage is below the level by over a point, and by more than chance.

        Parameters
        ----------
        significance : float
            How often a sound model may be accused.
        """
        excess = self.level - self.holds(self.intervals[ENSEMBLE])
        return bool(excess.mean() > 0.01 and self._is_clearly_positive(excess, significance))

    def beats(self, method: str, other: str, margin: float = 0.02) -> bool:
        """Whether one method's RMSE is below another's by a margin, and by more than chance.

        Parameters
        ----------
        method, other : {"ensemble", "straight line", "plain mean"}
            The two to compare.
        margin : float
            A share of the other's RMSE.
        """
        errors, others = np.abs(self.errors(method)), np.abs(self.errors(other))
        smaller = np.linalg.norm(errors) < (1 - margin) * np.linalg.norm(others)
        return bool(smaller and self._is_clearly_positive(others - errors))

    def has_worse_intervals(self, other: str, ratio: float) -> bool:
        """Whether the ensemble's intervals are wider than another method's, and score worse.

        Parameters
        ----------
        other : {"straight line", "plain mean"}
            The method to compare with.
        ratio : float
            By how much both the mean width and the interval score must exceed the other's.
        """
        scores = self.scores()[["width", "interval score"]]
        return bool((scores.loc[ENSEMBLE] > ratio * scores.loc[other]).all())

    def is_biased(self) -> bool:
        """Whether one shift of the ensemble's predictions would remove much of its error."""
        errors = self.errors(ENSEMBLE)
        is_large = np.median(errors) ** 2 > 0.25 * np.mean(errors**2)
        return bool(is_large and self._is_clearly_positive(errors * np.sign(errors.mean())))

    def errors(self, method: str) -> NDArray:
        """Measured less predicted.

        Parameters
        ----------
        method : {"ensemble", "straight line", "plain mean"}
            Whose predictions to take.
        """
        errors = self.measured - self.predicted[method]
        return np.where(self.censored * errors < 0, 0, errors)

    def holds(self, intervals: NDArray) -> NDArray:
        """Whether each row's interval holds its result.

        Parameters
        ----------
        intervals : ndarray of shape (rows, 2)
            Lower and upper ends.
        """
        return covered(self._resolve_censoring(intervals), intervals)

    def _resolve_censoring(self, intervals: NDArray) -> NDArray:
        """The results, with a censored one moved as near to its interval as its bound allows."""
        nearest = self.measured.clip(*intervals.T)
        return np.where(self.censored * (nearest - self.measured) > 0, nearest, self.measured)

    def _is_clearly_positive(self, values: NDArray, significance: float = 0.05) -> bool:
        # A one-sided test. Rows of one group rise and fall together, so they count once.
        totals = pd.Series(values).groupby(self.groups).sum()
        return totals.mean() > ndtri(1 - significance) * totals.sem()


def score_folds(folds: list[Fold], y: NDArray, censored: NDArray, groups: NDArray) -> HeldOut:
    """Pool the folds' test rows in order, at the highest level that every fold can support."""
    order = np.argsort(np.concatenate([fold.test for fold in folds]))

    def pool_folds(parts: Iterable[NDArray]) -> NDArray:
        return np.concatenate(list(parts))[order]

    by_level = {}
    for level in LEVELS:
        try:
            by_level[level] = pool_folds(fold.forecast.interval(level) for fold in folds)
        except ValueError:  # Too few rows or groups for this level.
            if not by_level:
                raise
            break
    level, tested = max(by_level), pool_folds(fold.test for fold in folds)
    predicted = {ENSEMBLE: pool_folds(fold.forecast.bounded_prediction for fold in folds)}
    intervals = {ENSEMBLE: by_level[level]}
    for method, columns in [(LINE, slice(None)), (MEAN, slice(0))]:
        baseline = pool_folds(
            _predict_least_squares(fold, y[fold.train], columns, level) for fold in folds
        )
        predicted[method], intervals[method] = baseline[:, 0], baseline[:, 1:]
    check = HeldOut(
        level=level,
        measured=y[tested],
        groups=groups[tested],
        flagged=pool_folds(get_abstention_mask(fold.flags, len(fold.test)) for fold in folds),
        predicted=predicted,
        intervals=intervals,
        bounds=pool_folds(compute_one_sided_bounds(fold.forecast, level) for fold in folds),
        calibration={},
        commonest_flag=_find_commonest_flag([flag for fold in folds for flag in fold.flags]),
        scale=pool_folds(fold.forecast.scale for fold in folds),
        censored=censored[tested],
        centre=pool_folds(fold.forecast.prediction for fold in folds),
    )
    check.calibration = {at: float(check.holds(ends).mean()) for at, ends in by_level.items()}
    return check


def _find_commonest_flag(flags: list[Flag]) -> Diagnostic | None:
    flags = [flag for flag in flags if flag.code != MINOR_MISSING]
    counts: Counter[tuple] = Counter()
    for flag in flags:
        counts[flag.code, *flag.inputs] += int(flag.rows.sum())
    if not flags:
        return None
    code, inputs, values, _ = max(flags, key=lambda flag: counts[flag.code, *flag.inputs])
    return make_diagnostic("flag", flag_code=code, inputs=list(inputs), values=values)


def _predict_least_squares(fold: Fold, y: NDArray, columns: slice, level: float) -> NDArray:
    """Predict the test rows by a regression on some columns, with its textbook interval."""
    train, test = (X[:, columns] for X in (fold.X_train, fold.X_test))
    scaling = Scaling.from_data(train)
    design, new = (np.c_[np.ones(len(X)), scaling.standardise(X)] for X in (train, test))
    left, sizes, right = np.linalg.svd(design, full_matrices=False)
    rank = np.sum(sizes > 1e-9 * sizes[0])  # A redundant input changes nothing.
    basis, weights = left[:, :rank], new @ right[:rank].T / sizes[:rank]
    predicted, freedom = weights @ (basis.T @ y), len(y) - rank
    variance = np.sum((y - basis @ (basis.T @ y)) ** 2) / freedom if freedom else np.nan
    deviation = np.sqrt(variance * (1 + np.sum(weights**2, axis=1)))
    half_width = stdtrit(freedom, (1 + level) / 2) * deviation
    return np.c_[predicted, predicted - half_width, predicted + half_width]
