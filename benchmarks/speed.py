"""Training, resampling and the default ensemble, each beside the fastest peer that we know."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import bootstrap, gmean
from threadpoolctl import threadpool_limits

from benchmarks import training
from benchmarks.peers import LEVEL, WRAPPED, cv_plus
from benchmarks.timing import Comparison, measure_seconds, time_jobs
from benchmarks.training import create_lbfgs_network, create_network, simulate_dataset
from ensembleuq import (
    EnsembleRegressor,
    bootstrap_interval,
)
from ensembleuq.jackknife import jackknife_predictions

DEFAULT_SIZES = (110, 10), (240, 7), (450, 12), (950, 6), (2000, 9)


def compare_resampling() -> Iterator[Comparison]:
    X, y, X_test, y_test = simulate_dataset(200, 7)
    network = create_network((8,), solver="br")
    peer_fits = [
        delayed(create_lbfgs_network((8,)).fit)(np.delete(X, row, 0), np.delete(y, row))
        for row in range(len(y))
    ]
    (peer,) = time_jobs([lambda: Parallel(-1)(peer_fits)], budget=0)
    peer_predicted = np.column_stack([fit.predict(X_test) for fit in peer.result])
    predicted = jackknife_predictions(network, X, y, X_test)
    error, peer_error = (np.linalg.norm(p - y_test[:, None]) for p in (predicted, peer_predicted))
    yield Comparison(
        "Jackknife of a network (8,), 200 × 7",
        "L-BFGS fits on every core",
        measure_seconds(lambda: jackknife_predictions(network, X, y)),
        peer.seconds,
        error / peer_error,
    )
    values = np.random.default_rng(0).gamma(2, size=(300, 20))
    jobs = [
        lambda: bootstrap_interval(values),
        lambda: bootstrap((values,), np.mean, n_resamples=5000, axis=-1),
    ]
    seconds = [timing.seconds for timing in time_jobs(jobs, budget=1)]
    yield Comparison("BCa of 300 × 20 values, 5000 resamples", "scipy.stats.bootstrap", *seconds)


def _compare_default_fit(n_rows: int, n_inputs: int) -> Comparison:
    """Processor seconds on one thread, beside the quicker of MAPIE's two quick members."""
    data = simulate_dataset(n_rows, n_inputs)

    def fit_peer(name: str) -> object:
        return cv_plus(WRAPPED[name]).fit_conformalize(data.X, data.y)

    names = "XGBoost", "histogram boosting"
    fit = partial(EnsembleRegressor(n_jobs=1, random_state=0).fit, data.X, data.y)
    with threadpool_limits(1):
        own, *peers = time_jobs([fit, *(partial(fit_peer, n) for n in names)], 6, process_time)
    peer, name = min(zip(peers, names, strict=True), key=lambda pair: pair[0].seconds)
    error, peer_error = (data.compute_error(t.result.predict(data.X_test)) for t in (own, peer))
    work = f"Default fit, {n_rows} × {n_inputs}, processor time"
    return Comparison(work, f"MAPIE CV+, {name}", own.seconds, peer.seconds, error / peer_error)


def compare_default_ensemble() -> Iterator[Comparison]:
    X, y, _, _ = simulate_dataset(1000, 8)
    model = EnsembleRegressor(random_state=0).fit(X, y)
    peer = cv_plus(WRAPPED["XGBoost"], n_jobs=-1).fit_conformalize(X, y)
    fits = [_compare_default_fit(*size) for size in DEFAULT_SIZES]
    yield from fits
    means = gmean([(fit.seconds, fit.peer_seconds, fit.error_ratio) for fit in fits])
    yield Comparison("Default fit, geometric mean of those", "MAPIE CV+", *means)
    X_new = np.random.default_rng(1).normal(size=(25_000, 8))
    jobs = [lambda: model.predict_interval(X_new, LEVEL), lambda: peer.predict_interval(X_new)]
    seconds = [timing.seconds for timing in time_jobs(jobs, budget=0)]
    yield Comparison("Intervals for 25,000 rows of a 1000-row fit", "MAPIE CV+, XGBoost", *seconds)


def against_peers(data_directory: Path | None, cache: Path | None) -> dict[str, pd.DataFrame]:
    table = pd.DataFrame(
        [
            *training.compare_at_equal_steps(),
            *training.compare_bagging(),
            *training.compare_single_fits(),
            *compare_resampling(),
            *compare_default_ensemble(),
        ]
    )
    table.insert(2, "times as fast", table.peer_seconds / table.seconds)
    return {"speed": table.rename(columns=lambda name: name.replace("_", " "))}
