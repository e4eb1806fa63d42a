"""The default ensemble beside its peers: error, coverage, width and interval score."""

from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
import torch  # noqa: F401  Loaded here, so that no timed fit pays for it.
from joblib import Memory, Parallel, delayed
from scipy.stats import gmean
from sklearn.metrics import root_mean_squared_error

from benchmarks.peers import LEVEL, PEERS, run_peer
from benchmarks.tables import (
    Table,
    all_tables,
    peers_home_ground,
    smooth_functions,
    spectra,
    splits,
    uci_table,
)
from ensembleuq import EnsembleRegressor, coverage, interval_score, mean_width

OURS = "ensembleuq"
# Test RMSE: deep ensembles and the best of four methods. benchmarks/README.md has the sources.
PUBLISHED = {
    "concrete": (6.03, 4.15),
    "energy": (2.09, 0.42),
    "wine": (0.64, 0.61),
    "power": (4.11, 3.19),
    "kin8nm": (0.09, 0.08),
}


def run_ours(X: np.ndarray, y: np.ndarray, X_new: np.ndarray) -> tuple:
    start = process_time()
    model = EnsembleRegressor(n_jobs=1, random_state=0).fit(X, y)
    return *model.predict(X_new, confidence_level=LEVEL), process_time() - start


def _score_split(
    table: Table, train: np.ndarray, test: np.ndarray, cache: Path | None
) -> list[dict]:
    data, peer = (
        (table.X[train], table.y[train], table.X[test]),
        Memory(cache, verbose=0).cache(run_peer),
    )
    runs = {OURS: run_ours(*data)} | {name: peer(name, *data) for name in PEERS}
    return score_runs(table, train, table.y[test], runs)


def score_runs(table: Table, train: np.ndarray, y: np.ndarray, runs: dict) -> list[dict]:
    return [
        {
            "tables": table.kind,
            "table": table.name,
            "method": method,
            "rows": len(train),
            "RMSE": root_mean_squared_error(y, predicted),
            "coverage": coverage(y, intervals),
            "width": mean_width(intervals),
            "score": interval_score(y, intervals, LEVEL),
            "seconds": seconds,
        }
        for method, (predicted, intervals, seconds) in runs.items()
    ]


def against_peers(directory: Path | None, cache: Path | None) -> dict[str, pd.DataFrame]:
    tables = all_tables(directory) + spectra() + smooth_functions() + peers_home_ground()
    runs = Parallel(-1)(
        delayed(_score_split)(table, *split, cache) for table in tables for split in splits(table)
    )
    return summarise_scores(pd.DataFrame([row for run in runs for row in run]))


def summarise_scores(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Every method's means in each case, and ours over the best peer's."""
    case = ["tables", "table", "rows"]
    full = scores.groupby([*case, "method"], sort=False).mean()
    ours, peers = full.xs(OURS, level="method"), full.drop(OURS, level="method")
    best = peers.loc[peers.groupby(case, sort=False).score.idxmin()].reset_index("method")
    ratios = pd.DataFrame(
        {
            "best peer": best.method,
            "score ratio": ours.score / best.score,
            "RMSE ratio": ours.RMSE / peers.groupby(case).RMSE.min(),
            "coverage": ours.coverage,
        },
        index=ours.index,
    ).reset_index()
    summary = pd.concat([ratios, ratios.assign(tables="all")]).groupby("tables", sort=False)
    summary = summary.agg(
        **{
            "cases": ("table", "size"),
            "score ratio": ("score ratio", gmean),
            "worst": ("score ratio", "max"),
            "above 1": ("score ratio", lambda ratio: (ratio > 1).sum()),
            "above 1.1": ("score ratio", lambda ratio: (ratio > 1.1).sum()),
            "RMSE ratio": ("RMSE ratio", gmean),
            "coverage": ("coverage", "mean"),
        }
    )
    return {
        "intervals_summary": summary.reset_index(),
        "intervals_ratios": ratios.sort_values("score ratio", ascending=False),
        "intervals_full": full.reset_index().drop(columns="tables"),
    }


def _standard_split_error(table: Table, order: np.ndarray) -> float:
    train, test = np.split(order, [round(0.9 * len(order))])
    model = EnsembleRegressor(n_jobs=1, random_state=0).fit(table.X[train], table.y[train])
    return root_mean_squared_error(table.y[test], model.predict(table.X[test]))


def against_published(directory: Path | None, cache: Path | None) -> dict[str, pd.DataFrame]:
    """The literature's 20 splits, with duplicate rows left in as it leaves them."""
    if directory is None:
        return {}
    rows = []
    for name, published in PUBLISHED.items():
        table, state = uci_table(directory, name), np.random.RandomState(1)
        orders = [state.choice(len(table.y), len(table.y), replace=False) for _ in range(20)]
        errors = Parallel(-1)(delayed(_standard_split_error)(table, order) for order in orders)
        rows.append((name, np.mean(errors), pd.Series(errors).sem(), *published))
    columns = ["table", "our RMSE", "standard error", "deep ensembles", "best published"]
    return {"published": pd.DataFrame(rows, columns=columns)}
