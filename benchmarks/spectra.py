"""Spectra too wide to fit uncompressed, beside partial least squares (PLS)."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import KFold, RepeatedKFold

from benchmarks.peers import LEVEL
from ensembleuq import EnsembleRegressor
from ensembleuq.metrics import covered

MAX_COMPONENTS = 20
FOLDS = KFold(5, shuffle=True, random_state=1)
# On 54 rows, one shuffle can move the ratio of the errors by a tenth.
OUTER_FOLDS = RepeatedKFold(n_splits=5, n_repeats=5, random_state=1)


def predict_pls_path(X: np.ndarray, y: np.ndarray, X_new: np.ndarray, scale: bool) -> np.ndarray:
    """A column of predictions for each number of components, from one fit."""
    model = PLSRegression(MAX_COMPONENTS, scale=scale).fit(X, (y - y.mean()) / y.std(ddof=1))
    return y.mean() + y.std(ddof=1) * np.cumsum(model.transform(X_new) * model.y_loadings_, axis=1)


def predict_pls(X: np.ndarray, y: np.ndarray, X_new: np.ndarray) -> np.ndarray:
    """Cross-validation chooses the number of components, and whether to standardise."""

    def predict_all(rows: np.ndarray | slice, new: np.ndarray) -> np.ndarray:
        return np.hstack(
            [predict_pls_path(X[rows], y[rows], new, scale) for scale in (False, True)]
        )

    squares = sum(
        np.square(predict_all(train, X[test]) - y[test, None]).sum(0)
        for train, test in FOLDS.split(X)
    )
    return predict_all(np.s_[:], X_new)[:, np.argmin(squares)]


def simulate_mixtures(wavelength_count: int, compound_count: int, noise: float) -> tuple:
    rng = np.random.default_rng(wavelength_count)
    position, amounts = np.linspace(0, 1, wavelength_count), rng.uniform(size=(100, compound_count))
    centres, widths = rng.uniform(size=(2, compound_count, 3, 1))
    pure = np.exp(-(((position - centres) / (0.02 + 0.08 * widths)) ** 2)).sum(1)
    baseline = rng.normal(0, 0.3, (100, 2)) @ [np.ones(wavelength_count), position]
    return rng.normal(amounts @ pure + baseline, noise), rng.normal(amounts[:, 0], 0.02)


def list_spectra(directory: Path | None) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    if directory:
        table = pd.read_csv(directory / "wood" / "sawdust.csv")
        for wood in ("Spruce", "Pine", "Birch"):
            X, y = table.filter(regex=r"^w\d").to_numpy(), table[wood].to_numpy(float)
            yield f"sawdust, {wood.lower()}", X, y
    yield "simulated, 12 compounds", *simulate_mixtures(900, 12, 0.01)
    yield "simulated, noisy", *simulate_mixtures(5000, 6, 0.2)


def _score_fold(X: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Per test row: our squared error, that of PLS, and whether our interval covers it."""
    model = EnsembleRegressor(n_jobs=1, random_state=0).fit(X[train], y[train])
    ours, intervals = model.predict(X[test], LEVEL)
    theirs = predict_pls(X[train], y[train], X[test])
    return np.c_[(ours - y[test]) ** 2, (theirs - y[test]) ** 2, covered(y[test], intervals)]


def compare_with_pls(directory: Path | None, cache: Path | None) -> dict[str, pd.DataFrame]:
    rows = []
    for name, X, y in list_spectra(directory):
        folds = [_score_fold(X, y, *split) for split in OUTER_FOLDS.split(X)]
        squares, peer_squares, coverage = np.concatenate(folds).mean(0)
        rows.append((name, *X.shape, np.sqrt(squares), np.sqrt(squares / peer_squares), coverage))
    columns = ["spectra", "rows", "wavelengths", "RMSE", "over PLS's", "coverage"]
    return {"spectra": pd.DataFrame(rows, columns=columns)}
