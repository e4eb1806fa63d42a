"""Releasing rows at a risk of 5%: bad rows passed, share released, and the Brier score."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed
from scipy.special import expit
from scipy.stats import norm
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.catboost_peer import CatBoostClassifier, CatBoostRegressor
from benchmarks.tables import MAX_TEST_ROWS, all_tables
from ensembleuq import PlantModel
from ensembleuq.ensemble.calibration import Calibration, Forecast
from ensembleuq.ensemble.decision import ReleaseRule, grade_score, limit_score
from ensembleuq.studies.sources import measured

RISK, ROWS, SIMULATED_SEEDS, SPLITS = 0.05, 300, 6, 3
OURS, BEST, LOGISTIC = "ensembleuq", "true best rule", "logistic regression"
# The limits of a number, as quantiles of its training rows.
SPECIFICATIONS = [(0.15, None), (None, 0.85), (0.3, None), (None, 0.7), (0.1, 0.9)]
NUMBERS = {
    "tuning": [
        *("concrete", "Boston", "quakes", "biomass", "Sacramento", "College", "babies"),
        *("Wage", "HousePrices", "SaratogaHouses", "Pines", "gapminder", "power", "wine"),
    ],
    "held back": ["Labour", "GrinnellHouses", "Clothing"],
}
# package/item: (target, the label taken as good, columns left out)
GRADES = {
    "tuning": {
        "modeldata/two_class_dat": ("Class", "Class1", []),
        "modeldata/credit_data": ("Status", "good", []),
        "modeldata/mlc_churn": ("churn", "no", ["state"]),
        "MASS/biopsy": ("class", "benign", ["ID"]),
        "DAAG/spam7": ("yesno", "n", []),
    },
    "held back": {
        "modeldata/attrition": ("Attrition", "No", []),
        "ISLR/OJ": ("Purchase", "CH", []),
        "AER/HMDA": ("deny", "no", []),
        "AER/SwissLabor": ("participation", "no", []),
        "carData/Mroz": ("lfp", "yes", []),
    },
}
Limits = tuple[float | None, float | None]
GRADE: Limits = (0.5, None)  # of 1 for good and 0 for bad


class Case(NamedTuple):
    """The first ROWS rows are fitted. `truth` gives the others' true chance of conforming."""

    tables: str
    name: str
    X: np.ndarray
    y: np.ndarray
    is_grade: bool
    truth: Callable[[Limits], np.ndarray] | None = None

    def specifications(self) -> list[Limits]:
        def limit(share: float | None) -> float | None:
            return share and float(np.quantile(self.y[:ROWS], share, method="nearest"))

        return [GRADE] if self.is_grade else [(limit(a), limit(b)) for a, b in SPECIFICATIONS]

    def is_bad(self, limits: Limits) -> np.ndarray:
        return self.y != self.y.clip(*limits)


def measured_cases(folder: Path | None) -> Iterator[Case]:
    def splits(tables: str, name: str, X: np.ndarray, y: np.ndarray, grade: bool) -> Iterator[Case]:
        for seed in range(SPLITS):
            rows = np.random.default_rng(seed).permutation(len(y))[: ROWS + MAX_TEST_ROWS]
            yield Case(tables, name, X[rows], y[rows], grade)

    for table in all_tables(folder):
        for tables, names in NUMBERS.items():
            if table.name in names:
                yield from splits(tables, table.name, table.X, table.y, False)
    for tables, sources in GRADES.items():
        for source, (target, good, left_out) in sources.items():
            frame = measured(*source.split("/")).drop(columns=left_out).dropna()
            X = pd.get_dummies(frame.drop(columns=target), drop_first=True).to_numpy(float)
            y = (frame[target] == good).to_numpy(float)
            yield from splits(tables, source.split("/")[1], X, y, True)


def simulated_cases(seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(ROWS + MAX_TEST_ROWS, 6))
    a, b, c = X.T[:3]
    line, curved = a + 0.7 * b - 0.4 * c, a + 0.8 * np.sin(2 * b) + 0.4 * a * c
    laws = {
        "straight line": norm(line, 0.7),
        "curved": norm(curved, 0.5),
        "uneven noise": norm(line, 0.5 * np.exp(0.5 * b)),
    }
    for name, law in laws.items():

        def truth(limits: Limits, law=law) -> np.ndarray:
            low, high = np.array([-np.inf, np.inf]).clip(*limits)
            return (law.cdf(high) - law.cdf(low))[ROWS:]

        yield Case("simulated", name, X, law.rvs(len(X), random_state=rng), False, truth)
    for name, chance in {
        "straight line": expit(2 + 2.5 * line),
        "curved": expit(2 + 3 * curved),
    }.items():
        y = (rng.random(len(X)) < chance).astype(float)
        yield Case("simulated", name, X, y, True, lambda _, chance=chance: chance[ROWS:])


def peer_predictions(name: str, X: np.ndarray, y: np.ndarray, is_grade: bool) -> np.ndarray:
    """Held-out predictions of the rows that have a `y`, then predictions of the other rows."""
    fitted, new = X[: len(y)], X[len(y) :]
    if name == "forest":
        kind = RandomForestClassifier if is_grade else RandomForestRegressor
        model = kind(300, oob_score=True, random_state=0).fit(fitted, y)
        held_out = model.oob_decision_function_ if is_grade else model.oob_prediction_
    else:
        kind = CatBoostClassifier if is_grade else CatBoostRegressor
        model = kind()
        method = "predict_proba" if is_grade else "predict"
        held_out = cross_val_predict(model, fitted, y, cv=KFold(5), method=method)
        model.fit(fitted, y)
    if is_grade:
        return np.r_[held_out, model.predict_proba(new)][:, 1]
    return np.r_[held_out, model.predict(new)]


def _peer(case: Case, predicted: np.ndarray, limits: Limits) -> tuple[np.ndarray, np.ndarray]:
    errors = Calibration((case.y - predicted)[:ROWS], None, False)
    forecast = Forecast(predicted, np.ones(len(predicted)), errors)
    scores = grade_score(predicted) if case.is_grade else limit_score(forecast, *limits)
    rule = ReleaseRule.of(scores[:ROWS], case.is_bad(limits)[:ROWS])
    return rule.releases(scores[ROWS:], RISK), rule.probability(scores[ROWS:])


def apply_best_rule(chance: np.ndarray, risk: float = RISK) -> np.ndarray:
    """Release the safest rows until their expected bad ones are the share `risk` of all."""
    order = np.argsort(-chance)
    return (np.cumsum(1 - chance[order]) <= risk * np.sum(1 - chance))[np.argsort(order)]


def _one_case(case: Case, cache: Path | None) -> list[dict]:
    predict = Memory(cache, verbose=0).cache(peer_predictions)
    names = ["forest"] if case.truth else ["forest", "CatBoost"]
    peers = {name: predict(name, case.X, case.y[:ROWS], case.is_grade) for name in names}
    table = pd.DataFrame(case.X).add_prefix("x").assign(y=case.y)
    model = PlantModel("y", good="1" if case.is_grade else None).fit(table[:ROWS])
    results = []
    for limits in case.specifications():
        bad = case.is_bad(limits)
        if bad[:ROWS].sum() < 1 / RISK:  # ties at the limit left too few bad rows
            continue
        given = () if case.is_grade else limits
        # Where the model finds too few separate cases for the risk, it releases nothing.
        risk = RISK if model.release(*given).rule.supports(RISK) else None
        ours = model.predict(table[ROWS:], 0.95, *given, risk=risk)
        released = (ours.verdict == "pass").to_numpy() & bool(risk)
        runs = {OURS: (released, ours.probability.to_numpy())}
        runs |= {name: _peer(case, predicted, limits) for name, predicted in peers.items()}
        logistic = make_pipeline(StandardScaler(), LogisticRegression())
        chance = logistic.fit(case.X[:ROWS], ~bad[:ROWS]).predict_proba(case.X[ROWS:])[:, 1]
        runs[LOGISTIC] = np.full(len(chance), np.nan), chance
        if case.truth:
            runs[BEST] = apply_best_rule(case.truth(limits)), case.truth(limits)
        results += [
            {
                "tables": case.tables,
                "target": "grade" if case.is_grade else "number",
                "table": case.name,
                "method": method,
                "bad passed": released[bad[ROWS:]].mean(),
                "released": released.mean(),
                "Brier": np.mean((probability - ~bad[ROWS:]) ** 2),
            }
            for method, (released, probability) in runs.items()
        ]
    return results


def against_peers(folder: Path | None, cache: Path | None) -> dict[str, pd.DataFrame]:
    cases = [case for seed in range(SIMULATED_SEEDS) for case in simulated_cases(seed)]
    cases += measured_cases(folder)
    runs = Parallel(-1)(delayed(_one_case)(case, cache) for case in cases)
    return summarise(runs)


def summarise(runs: list[list[dict]]) -> dict[str, pd.DataFrame]:
    """A fit's limits share its rows, so the standard error is taken over fits."""
    keys = ["tables", "target", "table", "method"]
    fits = pd.concat(pd.DataFrame(run).groupby(keys, sort=False).mean() for run in runs)
    by_kind = fits.groupby(["tables", "target", "method"], sort=False)
    summary = by_kind.mean()
    summary.insert(1, "its standard error", by_kind["bad passed"].sem())
    return {
        "decisions": summary.assign(fits=by_kind.size()).reset_index(),
        "decisions_full": fits.groupby(keys, sort=False).mean().reset_index(),
    }
