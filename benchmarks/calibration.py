"""Does the default ensemble cover as stated: on small tables, uneven noise, groups and shifts?"""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.tables import Table, all_tables
from ensembleuq import EnsembleRegressor, coverage, mean_width

LEVELS = (0.8, 0.9, 0.95)
SIDES = ("both", "lower", "upper")
REPEATS = {50: 3, 100: 2, 300: 1}  # per table


def _fit(X: np.ndarray, y: np.ndarray, **options: object) -> EnsembleRegressor:
    return EnsembleRegressor(n_jobs=1, random_state=0).fit(X, y, **options)


def _coverages(table: Table, row_count: int, seed: list[int]) -> list[tuple]:
    train, test = np.split(
        np.random.default_rng(seed).permutation(len(table.y))[:1300], [row_count]
    )
    model, X, y = _fit(table.X[train], table.y[train]), table.X[test], table.y[test]
    return [
        (row_count, f"{level:g}", side, coverage(y, model.predict_interval(X, level, side)))
        for level, side in product(LEVELS, SIDES)
    ]


def over_splits(directory: Path | None, cache: Path | None) -> dict[str, pd.DataFrame]:
    runs = Parallel(-1)(
        delayed(_coverages)(table, row_count, [number, row_count, repeat])
        for number, table in enumerate(all_tables(directory))
        for row_count, repeats in REPEATS.items()
        for repeat in range(repeats * (len(table.y) >= row_count + 50))
    )
    found = pd.DataFrame(
        [row for run in runs for row in run], columns=["rows", "level", "side", "coverage"]
    )
    found = found.groupby(["rows", "level", "side"])["coverage"]
    summary = found.mean().unstack()
    summary["standard error"] = found.sem().unstack().max(axis=1)
    summary["fits"] = found.size().unstack().both
    return {"coverage": summary.reset_index()}


def _surface(X: np.ndarray) -> np.ndarray:
    return np.sin(2 * X[:, 0]) + X[:, 1] / 2


def _uneven_noise(pattern: str, row_count: int, seed: int) -> tuple:
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (row_count + 3000, 5))
    sd = (
        0.1
        + 0.4 * {"rises with an input": (X[:, 2] + 2) / 4, "U-shaped": abs(X[:, 2]) / 2}[pattern]
    )
    y = rng.normal(_surface(X), sd)
    intervals = _fit(X[:row_count], y[:row_count]).predict_interval(X[row_count:], 0.9)
    quiet, *_, noisy = np.split(np.argsort(sd[row_count:]), 5)
    covered = [coverage(y[row_count:][rows], intervals[rows]) for rows in (noisy, quiet)]
    return pattern, row_count, *covered, mean_width(intervals[quiet]) / mean_width(intervals[noisy])


def _group_effects(group_count: int, seed: int) -> tuple:
    rng = np.random.default_rng(seed)
    group = np.arange(group_count + 500).repeat(5)
    X = rng.uniform(-2, 2, (group_count + 500, 3))[group] + rng.normal(0, 0.01, (len(group), 3))
    y = _surface(X) + rng.normal(size=group_count + 500)[group] + rng.normal(0, 0.1, len(group))
    old = group < group_count
    choices = np.arange(old.sum()), None, group[old]
    models = [_fit(X[old], y[old], groups=groups) for groups in choices]
    return group_count, *(
        coverage(y[~old], model.predict_interval(X[~old], 0.9)) for model in models
    )


def _forward(frame: pd.DataFrame, row_count: int, start: int) -> tuple:
    X, y = frame.iloc[:, :9].to_numpy(), frame["NOX"].to_numpy()
    past, future = np.s_[start - row_count : start], np.s_[start : start + 500]
    choices = {"groups": range(row_count)}, {"time_ordered": True}
    models = [_fit(X[past], y[past], **options) for options in choices]
    found = [coverage(y[future], model.predict_interval(X[future], 0.9)) for model in models]
    return row_count, *found


def split_beyond_range(table: Table, direction: int) -> tuple[np.ndarray, np.ndarray]:
    """Sort by the input that matters most: train within the first 70%, and test on the rest."""
    graded = [column for column in table.X.T if len(np.unique(column)) > 8] or list(table.X.T)
    column = direction * max(graded, key=lambda column: abs(np.corrcoef(column, table.y)[0, 1]))
    is_beyond = column > np.quantile(column, 0.7)
    train = np.random.default_rng(0).permutation(np.flatnonzero(~is_beyond))[:200]
    return train, np.flatnonzero(is_beyond)


def _beyond_the_range(table: Table, direction: int) -> tuple:
    train, test = split_beyond_range(table, direction)
    if not len(test):
        return table.kind, np.nan
    intervals = _fit(table.X[train], table.y[train]).predict_interval(table.X[test], 0.9)
    return table.kind, coverage(table.y[test], intervals)


def hard_cases(directory: Path | None, cache: Path | None) -> dict[str, pd.DataFrame]:
    def study(function: object, cases: object, columns: list[str]) -> pd.DataFrame:
        return pd.DataFrame(
            Parallel(-1)(delayed(function)(*case) for case in cases), columns=columns
        )

    cases = product(["rises with an input", "U-shaped"], (100, 300, 1000), range(10))
    columns = ["noise", "rows", "noisiest fifth", "quietest fifth", "width, quietest over noisiest"]
    noise = study(_uneven_noise, cases, columns).groupby(columns[:2]).mean()
    columns = ["groups", "each row on its own", "groups found by the fit", "with groups="]
    groups = study(_group_effects, product((20, 60), range(40)), columns).groupby("groups")
    groups = groups.mean().assign(**{"its standard error": groups[columns[-1]].sem()})
    beyond = study(
        _beyond_the_range, product(all_tables(directory), (1, -1)), ["tables", "coverage"]
    )
    beyond = beyond.groupby("tables").coverage.agg(**{"mean coverage": "mean", "worst case": "min"})
    results = {"uneven_noise": noise, "groups": groups, "extrapolation": beyond}
    if directory:
        years = [pd.read_csv(path) for path in sorted((directory / "gas_turbine").glob("*.csv"))]
        frame = pd.concat([year.rename(columns=str.strip) for year in years])
        cases = product([frame], (500, 3000), range(3000, len(frame) - 500, 2500))
        columns = ["rows", "each row on its own", "time_ordered=True"]
        drift = study(_forward, cases, columns).groupby("rows")
        results["drift"] = drift.mean().assign(**{"its worst stretch": drift[columns[-1]].min()})
    return {name: table.reset_index() for name, table in results.items()}
