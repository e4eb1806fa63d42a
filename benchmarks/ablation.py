"""What each mechanism that alters an interval's width is worth: the score without it, over with.

The networks and kernel parameters of a fit are memoised, so one fit serves most of the ablations.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

import joblib
import numpy as np
import pandas as pd
from sklearn.metrics import mean_pinball_loss

from benchmarks.calibration import split_beyond_range
from benchmarks.drift_peers import LEVEL, first_rows, steps
from benchmarks.logs import all_logs
from benchmarks.tables import Table, all_tables, splits
from ensembleuq import EnsembleRegressor, interval_score
from ensembleuq.ensemble import members, regressor, reversion
from ensembleuq.ensemble.blend import gaussian_process, model, posterior, power, scale, selection
from ensembleuq.ensemble.calibration import UNBOUNDED, Calibration
from ensembleuq.ensemble.novelty import NoveltyDetector
from ensembleuq.ensemble.online import correction, tracker
from ensembleuq.ensemble.online.stacking import StackingConfig

MAX_TEST_ROWS = 500
MAX_UPDATES = 40
BASELINE = "none"


def configure(module: ModuleType, **changes: Any) -> Any:
    return patch.object(module, "CONFIG", replace(module.CONFIG, **changes))


FIT_MECHANISMS = {
    "square root of the target": configure(power, min_evidence_gain=np.inf),
    "bounds": patch.object(regressor, "infer_bounds", lambda *_: UNBOUNDED),
    "scale: curves in the inputs": configure(scale, curve_penalty=1e12),
    "scale: prediction, disagreement, remoteness": configure(scale, covariate_penalty=1e12),
    "scale: the process's variance": configure(posterior, max_variance_rows=0),
    "beyond the training range": configure(model, extrapolation_gain=0.0),
    "novel rows": patch.object(NoveltyDetector, "inflate_scale", lambda _, X, scale: scale),
    "skew": patch.object(Calibration, "_estimate_skew", lambda _: (1.0, 1.0)),
    "second mode": patch.object(Calibration, "get_min_margin", lambda *_: -np.inf),
    "reversion in a log": configure(reversion, weight_per_autocorrelation=0.0),
}
UPDATE_MECHANISMS = {
    "update: varying scale": configure(correction, scale_stacking=StackingConfig(0, 1e12, 1)),
    "update: quantile tracker": configure(tracker, learning_rate=0.0),
}


def memoise(module: ModuleType, name: str) -> Any:
    function, results = getattr(module, name), {}

    def call_once(*arguments: Any) -> Any:
        if (key := joblib.hash(arguments)) not in results:
            results[key] = function(*arguments)
        return results[key]

    return patch.object(module, name, call_once)


def ablate(score: Callable[[], dict[str, float]], mechanisms: dict[str, Any]) -> pd.DataFrame:
    """Each of `score`'s values without each mechanism, over that with all of them."""
    with ExitStack() as stack:
        stack.enter_context(memoise(members, "fit_members"))
        for module in (selection, gaussian_process):
            stack.enter_context(memoise(module, "fit_hyperparameters"))
        scores = {BASELINE: score()}
        for name, removal in mechanisms.items():
            with removal:
                scores[name] = score()
    table = pd.DataFrame(scores).T
    return table.drop(BASELINE) / table.loc[BASELINE]


def _fit(table: Table, rows: np.ndarray, **options: Any) -> EnsembleRegressor:
    return EnsembleRegressor(n_jobs=1, random_state=0).fit(table.X[rows], table.y[rows], **options)


def _score_split(
    column: str, table: Table, train: np.ndarray, test: np.ndarray, **options: Any
) -> dict[str, float]:
    test = test[:MAX_TEST_ROWS]
    forecast, y = _fit(table, train, **options).forecast(table.X[test]), table.y[test]
    scores = {column: interval_score(y, forecast.interval(LEVEL), LEVEL)}
    if column == "tables":
        lower = mean_pinball_loss(y, forecast.interval(0.95, "lower")[:, 0], alpha=0.05)
        upper = mean_pinball_loss(y, forecast.interval(0.95, "upper")[:, 1], alpha=0.95)
        scores["tables, one-sided"] = lower + upper
    return scores


def _score_updates(log: Table) -> dict[str, float]:
    fitted, batches = _fit(log, np.arange(first_rows(log)), time_ordered=True), steps(log)
    scores = []
    for rows in batches[:MAX_UPDATES]:
        intervals = fitted.predict_interval(log.X[rows], LEVEL)
        scores.append(interval_score(log.y[rows], intervals, LEVEL))
        fitted.update(log.X[rows], log.y[rows])
    return {"logs, with updates": float(np.mean(scores))}


def list_cases(tables: list[Table], logs: list[Table]) -> Iterator[tuple[Callable, dict]]:
    for index, table in enumerate(tables):
        yield partial(_score_split, "tables", table, *next(splits(table))), FIT_MECHANISMS
        train, test = split_beyond_range(table, (-1) ** (index // 3))
        if index % 3 == 0 and len(test):
            yield (
                partial(_score_split, "beyond the range", table, train[:100], test),
                FIT_MECHANISMS,
            )
    for log in logs:
        past, future = np.split(np.arange(len(log.y))[: 2 * first_rows(log)], 2)
        yield partial(_score_split, "logs", log, past, future, time_ordered=True), FIT_MECHANISMS
        yield partial(_score_updates, log), UPDATE_MECHANISMS


def ablate_mechanisms(directory: Path | None, cache: Path | None) -> dict[str, pd.DataFrame]:
    tables = [table for table in all_tables(directory) if table.kind == "tuning"]
    logs = [log for log in all_logs(directory) if log.kind in ("plant", "tuning")]
    ratios = pd.concat([ablate(*case) for case in list_cases(tables, logs)])
    summary = ratios.groupby(level=0, sort=False).agg(lambda ratio: np.exp(np.log(ratio).mean()))
    return {"ablation": summary.rename_axis("without").reset_index()}
