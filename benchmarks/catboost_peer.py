"""CatBoost as scikit-learn estimators, run in a worker process of another Python.

CatBoost has no build for this project's Python, so it lives in `.venv-catboost`, or in the
environment that the variable `CATBOOST_ENVIRONMENT` names.
"""

import os
import pickle
import subprocess
import threading
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

WORKER_SCRIPT = Path(__file__).with_name("catboost_worker.py")
DEFAULT_ENVIRONMENT = Path(__file__).parents[1] / ".venv-catboost"


class Worker:
    """One process, which exits when its input closes. `seconds` is its processor time so far."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.lock = threading.Lock()
        self.process: Any = None

    def send_request(self, *request: Any) -> Any:
        with self.lock:
            self.process = self.process or _start_process()
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()
            error, result, seconds = pickle.load(self.process.stdout)
            self.seconds += seconds
        if error:
            raise RuntimeError(f"CatBoost failed: {error}")
        return result


@cache
def get_worker() -> Worker:
    return Worker()


def _start_process() -> subprocess.Popen:
    python = Path(os.environ.get("CATBOOST_ENVIRONMENT", DEFAULT_ENVIRONMENT), "bin", "python")
    if not python.exists():
        raise FileNotFoundError(
            f"{python} does not exist. Run `make .venv-catboost`, or set CATBOOST_ENVIRONMENT."
        )
    command = [python, "-I", WORKER_SCRIPT]  # isolated, so that this directory shadows no module
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


class _CatBoost(BaseEstimator):
    """CatBoost's defaults, on one thread. The fitted model is kept here, as bytes."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        arrays = np.asarray(X, float), np.asarray(y)
        self.model_ = get_worker().send_request("fit", type(self).__name__, *arrays)
        self.n_features_in_ = arrays[0].shape[1]
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        return get_worker().send_request("predict", self.model_, np.asarray(X, float))


class CatBoostRegressor(RegressorMixin, _CatBoost):
    pass


class CatBoostClassifier(ClassifierMixin, _CatBoost):
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        return super().fit(X, codes)

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        return get_worker().send_request("predict_proba", self.model_, np.asarray(X, float))
