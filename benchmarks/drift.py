"""Keep 90% intervals right on a log: fit its start, then predict four rows and reveal them."""

from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
import torch  # noqa: F401  Loaded here, so that no timed fit pays for it.
from joblib import Memory, Parallel, delayed
from scipy.linalg import orth
from scipy.stats import gmean
from statsmodels.regression.linear_model import OLS

from benchmarks.drift_peers import LEVEL, PEERS, first_rows, steps
from benchmarks.logs import all_logs
from benchmarks.tables import Table
from ensembleuq import EnsembleRegressor, interval_score
from ensembleuq.ensemble.alarm import ControlChart, normal_scores
from ensembleuq.metrics import covered
from ensembleuq.scaling import Scaling

WINDOW_ROWS = 100  # rows


def run_peer(name: str, log: Table) -> np.ndarray:
    return np.concatenate(list(PEERS[name](log)))


def run_ours(log: Table) -> tuple[np.ndarray, np.ndarray, int, float]:
    """Intervals without updates and with them, the alarms, and an update's cost over the fit's."""
    first, start = first_rows(log), process_time()
    model = EnsembleRegressor(n_jobs=1, random_state=0)
    model.fit(log.X[:first], log.y[:first], time_ordered=True)
    fit_seconds = process_time() - start
    static = model.predict_interval(log.X[first:], LEVEL)
    intervals, seconds, chart, alarms = [], [], ControlChart(), 0
    for rows in steps(log):
        forecast = model.forecast(log.X[rows])
        intervals.append(forecast.interval(LEVEL))
        chart = chart.extended(normal_scores(log.y[rows], forecast))
        alarms += np.count_nonzero(chart.alarms[-len(rows) :])
        start = process_time()
        model.update(log.X[rows], log.y[rows])
        seconds.append(process_time() - start)
    return static, np.concatenate(intervals), alarms, float(np.mean(seconds)) / fit_seconds


def score_without_updates(log: Table, intervals: np.ndarray) -> dict[str, float]:
    """On as many rows again as were fitted, against the textbook intervals of a line and a mean."""
    count = first_rows(log)
    y, y_new, intervals = log.y[:count], log.y[count : 2 * count], intervals[:count]
    design = np.c_[np.ones(len(log.y)), Scaling.from_data(log.X[:count]).standardise(log.X)]
    line = design @ orth(design[:count].T, rcond=1e-9)  # without redundant inputs
    baselines = [
        OLS(y, each[:count]).fit().get_prediction(each[count : 2 * count]).conf_int(True, 1 - LEVEL)
        for each in (line, design[:, :1])
    ]
    best = min(interval_score(y_new, each, LEVEL) for each in baselines)
    return {
        "score over line or mean": interval_score(y_new, intervals, LEVEL) / best,
        "coverage without updates": covered(y_new, intervals).mean(),
    }


def compare(log: Table, cache: Path | None) -> dict:
    y, peer = log.y[first_rows(log) :], Memory(cache, verbose=0).cache(run_peer)
    scores = {name: interval_score(y, peer(name, log), LEVEL) for name in PEERS}
    best = min(scores, key=scores.__getitem__)
    static, updated, alarms, cost = run_ours(log)
    inside, ours = pd.Series(covered(y, updated)), interval_score(y, updated, LEVEL)
    return {
        "log": log.name.split("/")[-1],
        "kind": log.kind,
        "rows scored": len(y),
        "inputs": log.X.shape[1],
        "best peer": best,
        "score over best peer": ours / scores[best],
        "score over not updating": ours / interval_score(y, static, LEVEL),
        "coverage": inside.mean(),
        "worst 100 rows": inside.rolling(min(WINDOW_ROWS, len(y))).mean().min(),
        "alarms": alarms,
        "update over fit": cost,
    } | score_without_updates(log, static)


def summarise(by_log: pd.DataFrame) -> pd.DataFrame:
    kinds = by_log.assign(hits=by_log.coverage * by_log["rows scored"]).groupby("kind", sort=False)
    summary = {
        "logs": kinds.size(),
        "score over best peer": kinds["score over best peer"].agg(gmean),
        "its worst log": kinds["score over best peer"].max(),
        "score over not updating": kinds["score over not updating"].agg(gmean),
        "coverage": kinds.hits.sum() / kinds["rows scored"].sum(),
        "worst 100 rows": kinds["worst 100 rows"].min(),
        "update over fit": kinds["update over fit"].agg(gmean),
    }
    return pd.DataFrame(summary).reset_index()


def summarise_without_updates(by_log: pd.DataFrame) -> pd.DataFrame:
    ratio, coverage = "score over line or mean", "coverage without updates"
    columns = {
        "logs": ("log", "size"),
        ratio: (ratio, gmean),
        "its worst log": (ratio, "max"),
        "above 1.1": (ratio, lambda values: (values > 1.1).sum()),
        "mean coverage": (coverage, "mean"),
        "least coverage": (coverage, "min"),
    }
    return by_log.groupby("kind", sort=False).agg(**columns).reset_index()


def build_tables(by_log: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {
        "updating": by_log,
        "updating_summary": summarise(by_log),
        "without_updates": summarise_without_updates(by_log),
    }


def against_peers(directory: Path | None, cache: Path | None) -> dict[str, pd.DataFrame]:
    rows = Parallel(-1)(delayed(compare)(log, cache) for log in all_logs(directory))
    return build_tables(pd.DataFrame(rows))
