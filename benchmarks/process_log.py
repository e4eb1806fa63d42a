"""A soft sensor from two files: against hand-built ones, and against a fit told the delays."""

from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory
from scipy.stats import gmean

from benchmarks.process_cases import TARGET, TIME, Case, load_measured_cases, simulate_case
from benchmarks.process_peers import (
    LEVEL,
    PEERS,
    count_fitted_results,
    join_windows,
    run_peer,
    split_batches,
)
from ensembleuq import EnsembleRegressor, PlantModel, interval_score
from ensembleuq.metrics import covered
from ensembleuq.plant.process_log.building import build_process_log
from ensembleuq.plant.process_log.features import ProcessFeatures
from ensembleuq.plant.schema.cells import convert_dates

RESULT_COUNTS = (40, 70, 100, 240)
SEEDS = {"tuning": range(3), "held back": range(100, 108)}


def make_model() -> PlantModel:
    return PlantModel(TARGET, time=TIME, random_state=0)


def run_updates(table: pd.DataFrame, process: pd.DataFrame | None, first: int) -> np.ndarray:
    """Fit the first rows on the log up to then; predict four rows, and reveal them."""

    def cut_log(row: int) -> pd.DataFrame | None:
        return None if process is None else process[process[TIME] <= table[TIME].iloc[row]]

    model, intervals = make_model().fit(table[:first], cut_log(first - 1)), []
    for rows in split_batches(first, len(table)):
        batch, log = table.iloc[rows], cut_log(rows[-1])
        result = model.predict(batch.drop(columns=TARGET), LEVEL, process=log)
        intervals.append(result[["lower", "upper"]].to_numpy())
        model.update(batch, log)
    return np.concatenate(intervals)


def compare_with_peers(case: Case, cache: Path | None) -> dict:
    first, run_cached = count_fitted_results(case), Memory(cache, verbose=0).cache(run_peer)
    y = case.lab[TARGET].to_numpy()[first:]
    scores = {peer: interval_score(y, run_cached(peer, case), LEVEL) for peer in PEERS}
    best = min(scores, key=scores.__getitem__)
    intervals = run_updates(case.lab, case.historian, first)
    joined = case.lab.join(pd.DataFrame(join_windows(case, [0, 1])).add_prefix("sensor "))
    score = interval_score(y, intervals, LEVEL)
    return {
        "log": case.name,
        "kind": case.kind,
        "sensors": case.historian.shape[1] - 1,
        "results fitted": first,
        "results scored": len(y),
        "best peer": best,
        "score over best peer": score / scores[best],
        "score over the join": score / interval_score(y, run_updates(joined, None, first), LEVEL),
        "coverage": covered(y, intervals).mean(),
    }


def compare_with_known_delays(result_count: int, seed: int, kind: str) -> dict:
    """Fit once, as `PlantModel` does after its held-out check, and predict without updates."""
    case, fitted = simulate_case(result_count, seed, kind), slice(result_count)
    log, times = build_process_log(case.historian), convert_dates(case.lab[TIME])[0]
    y = case.lab[TARGET].to_numpy()
    features = ProcessFeatures.fit(log, times[fitted], y[fitted, None], np.empty((result_count, 0)))
    row: dict = {"kind": kind, "results fitted": result_count}
    for name, inputs in {
        "ours": pd.DataFrame(features.transform(log, times)[0]),
        "told": case.known_inputs,
        "join": pd.DataFrame(join_windows(case, [0, 1])),
    }.items():
        X = inputs.fillna(inputs[fitted].median()).to_numpy()
        model = EnsembleRegressor(random_state=0).fit(X[fitted], y[fitted], time_ordered=True)
        forecast = model.forecast(X[result_count:])
        row[name] = np.sqrt(np.mean((forecast.prediction - y[result_count:]) ** 2))
        row[f"{name} coverage"] = covered(y[result_count:], forecast.interval(LEVEL)).mean()
    return row


def summarise_logs(by_log: pd.DataFrame) -> pd.DataFrame:
    rows = [
        {
            "kind": kind,
            "logs": len(logs),
            "score over best peer": gmean(logs["score over best peer"]),
            "its worst log": logs["score over best peer"].max(),
            "score over the join": gmean(logs["score over the join"]),
            "coverage": np.average(logs["coverage"], weights=logs["results scored"]),
        }
        for kind, logs in by_log.groupby("kind", sort=False)
    ]
    return pd.DataFrame(rows)


def summarise_mills(by_mill: pd.DataFrame) -> pd.DataFrame:
    rows = [
        {
            "kind": kind,
            "results fitted": result_count,
            "mills": len(mills),
            "RMSE over told": gmean(mills["ours"] / mills["told"]),
            "its worst mill": max(mills["ours"] / mills["told"]),
            "the join's RMSE over told": gmean(mills["join"] / mills["told"]),
            "coverage": mills["ours coverage"].mean(),
            "coverage when told": mills["told coverage"].mean(),
        }
        for (kind, result_count), mills in by_mill.groupby(["kind", "results fitted"], sort=False)
    ]
    return pd.DataFrame(rows)


def against_peers(directory: Path | None, cache: Path | None) -> dict[str, pd.DataFrame]:
    if directory is None:
        return {}
    by_log = pd.DataFrame([compare_with_peers(c, cache) for c in load_measured_cases(directory)])
    return {"process_logs": by_log, "process_summary": summarise_logs(by_log)}


def against_known_delays(directory: Path | None, cache: Path | None) -> dict[str, pd.DataFrame]:
    rows = [
        compare_with_known_delays(result_count, seed, kind)
        for kind, seeds in SEEDS.items()
        for result_count in RESULT_COUNTS
        for seed in seeds
    ]
    return {"process_mills": summarise_mills(pd.DataFrame(rows))}
