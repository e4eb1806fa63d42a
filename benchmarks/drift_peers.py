"""Other ways to keep an interval right on a log. Each yields the intervals for one step."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

import numpy as np
from mapie.regression import TimeSeriesRegressor
from mapie.subsample import BlockBootstrap
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.tables import Table
from ensembleuq.ensemble.calibration import conformal_quantile

LEVEL, STEP = 0.9, 4
RIDGE = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-2, 3, 6)))
FOREST = RandomForestRegressor(random_state=0)
ACI_GAMMA = 0.01


def first_rows(log: Table) -> int:
    return 300 if len(log.y) >= 600 else 2 * len(log.y) // 5


def steps(log: Table, start: int | None = None) -> list[np.ndarray]:
    rows = np.arange(first_rows(log) if start is None else start, len(log.y))
    return np.split(rows, range(STEP, len(rows), STEP))


class ByRowNumber(RegressorMixin, BaseEstimator):
    """Predicts the whole log once and looks rows up: MAPIE's answers, a hundred times sooner."""

    def __init__(self, regressor: Any, X: np.ndarray) -> None:
        self.regressor, self.X = regressor, X

    def fit(self, rows: np.ndarray, y: np.ndarray) -> Self:
        self.table_ = clone(self.regressor).fit(self.X[rows[:, 0]], y).predict(self.X)
        return self

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self.table_[rows[:, 0]]


def mapie(method: str, regressor: Any, log: Table) -> Iterator[np.ndarray]:
    """As in MAPIE's time-series tutorial. An infinite end is cut to the largest error seen."""
    blocks = BlockBootstrap(n_resamplings=10, n_blocks=10, overlapping=False, random_state=0)
    model = TimeSeriesRegressor(ByRowNumber(regressor, log.X), method, blocks)
    first = np.arange(first_rows(log))
    with warnings.catch_warnings(action="ignore"):
        model.fit(first[:, None], log.y[first])
        for rows in steps(log):
            X, y = rows[:, None], log.y[rows]
            centre, ends = model.predict(X, True, LEVEL, allow_infinite_bounds=True)
            errors = model.conformity_scores_
            widest = centre[:, None] + [np.nanmin(errors), np.nanmax(errors)]
            yield np.where(np.isfinite(ends[..., 0]), ends[..., 0], widest)
            if method == "aci":
                model.adapt_conformal_inference(X, y, ACI_GAMMA, ensemble=True)
            model.update(X, y, ensemble=True)


def last_four(log: Table, rows: np.ndarray) -> np.ndarray:
    return np.full(len(rows), log.y[rows[0] - 4 : rows[0]].mean())


def moving_ridge(log: Table, rows: np.ndarray) -> np.ndarray:
    past = np.arange(rows[0])[-200:]
    fitted = clone(RIDGE).fit(log.X[past], log.y[past]).predict(log.X[np.r_[past[-4:], rows]])
    return fitted[4:] + np.mean(log.y[past[-4:]] - fitted[:4]) / 2


def with_recent_errors(predict: Callable, log: Table) -> Iterator[np.ndarray]:
    """The quantile of the last 100 forward errors, which start within the fitted rows."""
    first, errors = first_rows(log), []
    for rows in steps(log, first - min(100, first // 2) // STEP * STEP):
        centre = predict(log, rows)
        if rows[0] >= first:
            half_width = conformal_quantile(np.abs(errors[-100:]), LEVEL)
            yield centre[:, None] + [-half_width, half_width]
        errors.extend(log.y[rows] - centre)


PEERS = {
    "ACI, forest": partial(mapie, "aci", FOREST),
    "ACI, ridge": partial(mapie, "aci", RIDGE),
    "EnbPI": partial(mapie, "enbpi", FOREST),
    "last four": partial(with_recent_errors, last_four),
    "moving ridge": partial(with_recent_errors, moving_ridge),
}
