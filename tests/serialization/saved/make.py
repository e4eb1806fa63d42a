"""Save a model of every kind with its outputs, in the directory given as the argument.

Run it once for each new format, at the commit that fixes that format. The tests that read these
files guard users' saved models: a failure calls for a migration, never for running this again.
"""

import sys
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd

from ensembleuq import (
    CascadeRegressor,
    CorrelationFilter,
    EnsembleRegressor,
    NetworkRegressor,
    PlantModel,
    TransformedInputRegressor,
    save,
)

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.gamma(3, size=(1400, 3)), columns=["a", "b", "c"])
y = np.sin(X.a) + 0.3 * X.b + rng.normal(0, 0.05 * (1 + X.c))
NEW = pd.DataFrame(
    [*rng.gamma(3, size=(8, 3)), [40, 2, 2], [-5, 30, 1], [0.01, 0.01, 0.01]], columns=X.columns
)
LAB = X[:100].assign(wood=rng.choice(["pine", "Oak", "fir"], 100), line="A", y=y[:100])
LAB.loc[LAB.wood == "Oak", "y"] += 0.5
LAB.loc[[3, 40], "b"] = np.nan
TODAY = NEW.assign(wood=["pine", "oak", "fir", "elm", None, *["pine"] * 6])
TODAY.loc[[5, 6], "c"] = np.nan, -999
HISTORIAN = X[:1000].assign(time=pd.date_range("2026-01-01", periods=1000, freq="min"))
LIMITS = pd.DataFrame(
    {"target": ["y", "y", "z"], "wood": [None, "oak", None], "lower_limit": [0.3, 0.8, 1.5]}
)


def fit_estimators():
    small, logistic = (X[:80], y[:80]), {"output_activation": "logistic", "random_state": 0}
    mixed = [NetworkRegressor((3,), max_iter=5), CascadeRegressor(n_units=1)]
    few = {"n_estimators": 5, "random_state": 0}
    specimens = np.arange(80) // 2
    boards = pd.concat([NEW[:3], X[:37]]).iloc[specimens], y[specimens] + y[80:160].values / 20
    ordered = EnsembleRegressor(**few).fit(*small, time_ordered=True)
    return {
        "network": NetworkRegressor((4, 2), skip=True, random_state=0).fit(*small),
        "logistic_network": NetworkRegressor((3,), "logistic", "lm", 9, **logistic).fit(*small),
        "cascade": CascadeRegressor(max_units=3, random_state=0).fit(*small),
        "logistic_cascade": CascadeRegressor(n_units=2, **logistic).fit(*small),
        "transforms": TransformedInputRegressor(mixed[1], random_state=0).fit(*small),
        "filter": CorrelationFilter(0.02).fit(X[:80]),
        "bagged": EnsembleRegressor(mixed, 10, random_state=0).fit(*small),
        "default": EnsembleRegressor(random_state=0).fit(*small),
        "patches": EnsembleRegressor(**few).fit(X, y),
        "groups": EnsembleRegressor(**few).fit(*small, groups=np.arange(80) // 2),
        "bounds": EnsembleRegressor(**few, bounds=(0, None)).fit(X[:80], y[:80].clip(0)),
        "skewed": EnsembleRegressor(**few).fit(
            X[:80], (X.a * X.b)[:80] * np.exp(y[80:160].values / 9)
        ),
        "subset": TransformedInputRegressor(mixed[1], select_inputs=True, random_state=0).fit(
            *small
        ),
        "time_order": ordered,
        "updated": deepcopy(ordered).update(X[80:100], y[80:100] + 1),
        "found_groups": EnsembleRegressor(**few).fit(*boards),
        "steps": EnsembleRegressor(**few).fit(X[:80], 9.0 * (X.a[:80] > 3) + y[80:160].values / 9),
        "censored": EnsembleRegressor(**few).fit(
            X[:80], y[:80].clip(0), censored=-1 * (y[:80] < 0)
        ),
    }


def fit_plant_models():
    log = LAB.assign(day=pd.date_range("2026-01-01", periods=len(LAB)))
    two = log.assign(z=log.c + y[100:200].values / 3)
    mistyped = two[85:].assign(y=two.y.mask(two.index == 95, 900))
    results = HISTORIAN[["time"]].assign(y=X.a.shift(7) / 3 + y / 20)[200::10]
    return {
        "plant_specification": PlantModel(["y", "z"], specification=LIMITS, risk=0.2)
        .fit(two[:85])
        .update(mistyped),
        "plant_process": PlantModel("y").fit(results, HISTORIAN),
        "plant": PlantModel("y").fit(LAB),
        "plant_groups": PlantModel("y", group="board").fit(LAB.assign(board=LAB.index // 2)),
        "plant_time_order": PlantModel("y").fit(log),
        "plant_risk_updated": PlantModel("y", lower_limit=0.5, risk=0.2).fit(log[:80]).update(log),
        "plant_grade": PlantModel("y", good="True", risk=0.1).fit(LAB.assign(y=LAB.y > 0.5)),
    }


def compute_outputs(model):
    """Every answer that an estimator gives for the new rows, side by side."""
    methods = ["predict", "predict_members", "predict_gradient", "transform"]
    answers = [getattr(model, name)(NEW) for name in methods if hasattr(model, name)]
    if hasattr(model, "predict_interval"):
        sides = ["both", "lower", "upper"]
        answers += [model.predict_interval(NEW, at, side) for at in (0.8, 0.95) for side in sides]
    return np.column_stack(answers)


def get_lower_limit(model):
    return None if model.good or model.specification else 0.5


def compute_verdicts(model):
    if len(model.delays_):
        return model.predict(HISTORIAN[-40::4], lower_limit=0.5, process=HISTORIAN, explain=True)
    return model.predict(TODAY, lower_limit=get_lower_limit(model), explain=True)


if __name__ == "__main__":
    directory = Path(sys.argv[1])
    for name, model in fit_estimators().items():
        save(model, directory / f"{name}.npz")
        np.savetxt(directory / f"{name}.txt", compute_outputs(model), "%.12g")
    for name, model in fit_plant_models().items():
        save(model, directory / f"{name}.npz")
        compute_verdicts(model).to_csv(directory / f"{name}.csv", index=False)
    save(EnsembleRegressor(CascadeRegressor(4), 7), directory / "unfitted.npz")
    save(PlantModel("y", ignore=["a"]), directory / "unfitted_plant.npz")
