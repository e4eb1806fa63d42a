"""Other ways to a prediction interval, near their libraries' defaults."""

import warnings
from collections.abc import Callable
from functools import partial
from time import process_time
from typing import Any

import numpy as np
from mapie.regression import ConformalizedQuantileRegressor, CrossConformalRegressor
from scipy.stats import norm
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel
from sklearn.model_selection import KFold, train_test_split
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from xgboost import XGBRegressor

from benchmarks.catboost_peer import CatBoostRegressor, get_worker

LEVEL = 0.9


def scaled(regressor: Any) -> TransformedTargetRegressor:
    pipeline = make_pipeline(StandardScaler(), regressor)
    return TransformedTargetRegressor(pipeline, transformer=StandardScaler())


WRAPPED = {
    "forest": RandomForestRegressor(random_state=0),
    "histogram boosting": HistGradientBoostingRegressor(random_state=0),
    "XGBoost": XGBRegressor(random_state=0, n_jobs=1),
    "CatBoost": CatBoostRegressor(),
    "L-BFGS network": scaled(
        MLPRegressor(hidden_layer_sizes=(50,), solver="lbfgs", max_iter=300, random_state=0)
    ),
}


def cv_plus(regressor: Any, n_jobs: int | None = None) -> CrossConformalRegressor:
    folds = KFold(10, shuffle=True, random_state=0)
    return CrossConformalRegressor(regressor, LEVEL, method="plus", cv=folds, n_jobs=n_jobs)


def _wrapped(regressor: Any, X: np.ndarray, y: np.ndarray, X_new: np.ndarray) -> tuple:
    predicted, intervals = cv_plus(regressor).fit_conformalize(X, y).predict_interval(X_new)
    return predicted, intervals[..., 0]


def _quantile_regression(X: np.ndarray, y: np.ndarray, X_new: np.ndarray) -> tuple:
    X_fit, X_held, y_fit, y_held = train_test_split(X, y, test_size=0.3, random_state=0)
    trees = GradientBoostingRegressor(loss="quantile", random_state=0)
    model = ConformalizedQuantileRegressor(trees, LEVEL).fit(X_fit, y_fit)
    model.conformalize(X_held, y_held)
    predicted, intervals = model.predict_interval(X_new, symmetric_correction=True)
    return predicted, np.sort(intervals[..., 0])  # the two quantiles can cross


def _process(shape: Any, X: np.ndarray, y: np.ndarray, X_new: np.ndarray) -> tuple:
    lengths = np.full(X.shape[1], X.shape[1] ** 0.5)
    kernel = ConstantKernel() * shape(lengths) + WhiteKernel(0.1, (1e-8, 1e5))
    model = make_pipeline(StandardScaler(), GaussianProcessRegressor(kernel, normalize_y=True))
    predicted, sd = model.fit(X, y).predict(X_new, return_std=True)
    return predicted, predicted[:, None] + np.outer(sd, norm.interval(LEVEL))


PEERS: dict[str, Callable[..., tuple]] = {
    name: partial(_wrapped, regressor) for name, regressor in WRAPPED.items()
} | {
    "quantile regression": _quantile_regression,
    "RBF process": partial(_process, RBF),
    "Matérn process": partial(_process, partial(Matern, nu=2.5)),
}


def run_peer(
    name: str, X: np.ndarray, y: np.ndarray, X_new: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Predictions, intervals, and the processor seconds that they took on one thread."""
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        start = process_time() + get_worker().seconds
        return *PEERS[name](X, y, X_new), process_time() + get_worker().seconds - start
