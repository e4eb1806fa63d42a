"""The soft sensors that a plant would build by hand, refitted on a moving window of results."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.catboost_peer import CatBoostRegressor
from benchmarks.process_cases import MAX_RESULTS, TARGET, TIME, Case
from ensembleuq.ensemble.calibration import conformal_quantile

LEVEL, BATCH_SIZE = 0.9, 4
WINDOW_EDGES = [0, 1, 2, 3, 4, 6, 9, 13, 20, 30, 44, 64]  # rows back from a result
TRAINING_ROWS, CALIBRATION_ROWS = 200, 100
MODELS = ["ridge", "PLS", "CatBoost"]
PEERS = ["last result", "last four"] + [
    f"{model}, {inputs}" for model in MODELS for inputs in ("latest", "windows")
]


def count_fitted_results(case: Case) -> int:
    return 240 if len(case.lab) == MAX_RESULTS else 2 * len(case.lab) // 5


def split_batches(start: int, stop: int) -> list[np.ndarray]:
    return np.split(np.arange(start, stop), range(BATCH_SIZE, stop - start, BATCH_SIZE))


def join_windows(case: Case, edges: list[int]) -> np.ndarray:
    """Each sensor's mean between `edges`, at the log's last row before each result."""
    sensors = case.historian.drop(columns=TIME).ffill().bfill()
    means = [sensors.rolling(b - a, min_periods=1).mean().shift(a) for a, b in pairwise(edges)]
    rows = case.historian[TIME].searchsorted(case.lab[TIME], "right") - 1
    return pd.concat(means, axis=1).bfill().to_numpy()[rows]


def make_regressor(name: str, input_count: int) -> Any:
    components = [count for count in (1, 2, 4, 8) if count <= input_count]
    return {
        "ridge": make_pipeline(StandardScaler(), RidgeCV(np.logspace(-2, 4, 13))),
        "PLS": GridSearchCV(
            PLSRegression(), {"n_components": components}, scoring="neg_mean_squared_error", cv=3
        ),
        "CatBoost": CatBoostRegressor(),
    }[name]


def get_refit_interval(name: str, X: np.ndarray) -> int:
    """Results between refits. A CatBoost fit takes up to a minute, so it waits."""
    if name != "CatBoost":
        return BATCH_SIZE
    return 40 if X.size < 45_000 else TRAINING_ROWS


def predict_forward(peer: str, X: np.ndarray, y: np.ndarray, start: int) -> np.ndarray:
    """Each batch's predictions from `start` on, and the mean error of the four results before."""
    name, predictions = peer.split(",")[0], []
    for rows in split_batches(start, len(y)):
        recent = np.arange(rows[0] - BATCH_SIZE, rows[0])
        if name not in MODELS:
            level = y[recent[-1]] if name == "last result" else y[recent].mean()
            predictions += [(level, 0)] * len(rows)
            continue
        if (rows[0] - start) % get_refit_interval(name, X) == 0:
            past = np.arange(rows[0])[-TRAINING_ROWS:]
            fitted = make_regressor(name, X.shape[1]).fit(X[past], y[past]).predict(X)
        predictions += [(value, np.mean(y[recent] - fitted[recent])) for value in fitted[rows]]
    return np.array(predictions).T


def run_peer(peer: str, case: Case) -> np.ndarray:
    """Intervals from the latest forward errors, which start within the fitted results.

    The bias update adds half the mean error of the last four results, as in the drift benchmark.
    """
    y, first = case.lab[TARGET].to_numpy(), count_fitted_results(case)
    start = first - min(CALIBRATION_ROWS, first // 2) // BATCH_SIZE * BATCH_SIZE
    X = join_windows(case, WINDOW_EDGES if peer.endswith("windows") else [0, 1])
    predictions, bias = predict_forward(peer, X, y, start)
    centres = predictions + bias / 2
    errors, intervals = abs(y[start:] - centres), []
    for rows in split_batches(first - start, len(errors)):
        half_width = conformal_quantile(errors[: rows[0]][-CALIBRATION_ROWS:], LEVEL)
        intervals.append(centres[rows, None] + [-half_width, half_width])
    return np.concatenate(intervals)
