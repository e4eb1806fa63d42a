"""One verdict for several properties and products: each product's risk and share released."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import norm

from benchmarks.decisions import apply_best_rule
from ensembleuq import PlantModel
from ensembleuq.studies.sources import measured

RISK, FIT_ROWS, FRESH_ROWS, SEED_COUNT = 0.1, 450, 6000, 10
FIRST_SEED = 100  # Lower ones guided the design.


class Case(NamedTuple):
    """`limits` has the columns target, any product, and the limits. `chance` is the true one that
    a fresh row conforms."""

    name: str
    fitted: pd.DataFrame
    fresh: pd.DataFrame
    limits: pd.DataFrame
    product: str | None
    risk: float = RISK
    chance: np.ndarray | None = None

    def find_bad_rows(self) -> pd.Series:
        is_bad = pd.Series(False, self.fresh.index)
        for line in self.limits.to_dict("records"):
            values = self.fresh[line["target"]]
            applies = (
                self.fresh[self.product] == line[self.product] if self.product in line else True
            )
            is_bad |= applies & (
                (values < line.get("lower_limit", np.nan))
                | (values > line.get("upper_limit", np.nan))
            )
        return is_bad


def simulate_cases(seed: int) -> Iterator[Case]:
    rng, count = np.random.default_rng(seed), FIT_ROWS + FRESH_ROWS
    products = np.array([10, 16, 22, 28])
    index = rng.choice(4, count, p=[0.35, 0.3, 0.2, 0.15])
    a, b, c = rng.normal(size=(3, count))
    inputs = pd.DataFrame({"Thickness": products[index], "a": a, "b": b, "c": c})
    # Property: (side of its limit, the limits by product, the inputs' effect on its margin).
    properties = {
        "IB": ("lower_limit", np.array([4.0, 3.5, 3, 2.5]), 0.8 * a + 0.6 * np.tanh(b)),
        "MOR": ("lower_limit", np.array([13.0, 13, 11.5, 10]), 0.5 * a + 0.8 * c),
        "Swelling": ("upper_limit", np.array([16.0, 15, 15, 14]), 0.7 * b - 0.5 * c),
    }
    even, uneven = (
        (np.full(4, 1.5), np.full(4, 0.5)),
        (np.array([0.9, 1.3, 1.7, 2.1]), np.array([0.35, 0.5, 0.8, 0.5])),
    )
    designs = {
        "one property": (["IB"], *even),
        "one property, unlike products": (["IB"], *uneven),
        "one limit, unlike products": (["IB"], *uneven),
        "three properties": (list(properties), even[0] + 0.5, even[1]),
        "three, one tested a third as often": (list(properties), even[0] + 0.5, even[1]),
    }
    for name, (targets, margins, noise) in designs.items():
        table, lines, chance = inputs.copy(), [], np.ones(count)
        for target in targets:
            side, limits, effect = properties[target]
            margin = norm(margins[index] + effect, noise[index])
            chance *= margin.sf(0)
            if name.startswith("one limit"):
                limits = np.full(4, limits[0])
                lines.append({"target": target, side: limits[0]})
            else:
                lines += [
                    {"target": target, "Thickness": p, side: x}
                    for p, x in zip(products, limits, strict=True)
                ]
            sign = 1 if side == "lower_limit" else -1
            table[target] = limits[index] + sign * margin.rvs(count, random_state=rng)
        fitted = table[:FIT_ROWS].copy()
        if "a third" in name:
            fitted["MOR"] = fitted.MOR.where(fitted.index % 3 == 0)
        yield Case(
            f"simulated: {name}",
            fitted,
            table[FIT_ROWS:],
            pd.DataFrame(lines),
            "Thickness",
            RISK,
            chance[FIT_ROWS:],
        )


def list_measured_cases(seed: int, data_directory: Path | None) -> Iterator[Case]:
    """The limits are low quantiles of the whole table, since neither comes with a standard."""
    rng = np.random.default_rng(seed)
    pulp = measured("robustbase", "pulpfiber")[["X1", "X2", "X3", "X4", "Y1", "Y2", "Y3", "Y4"]]
    pulp, targets = pulp.sample(frac=1, random_state=rng), ["Y1", "Y2", "Y3", "Y4"]
    limits = pd.DataFrame(
        {"target": targets, "lower_limit": pulp[targets].quantile(0.25).to_numpy()}
    )
    yield Case("pulp fibres", pulp[:46], pulp[46:], limits, None, 0.2)
    if data_directory:
        spruce = pd.read_csv(data_directory / "wood" / "lamellae.csv")
        spruce = spruce[["Quality", "Density", "max_knot", "MOR", "MOE"]].dropna()
        spruce = spruce.sample(frac=1, random_state=rng)
        limits = spruce.groupby("Quality")[["MOR", "MOE"]].quantile(0.12).reset_index()
        limits = limits.melt("Quality", var_name="target", value_name="lower_limit")
        yield Case("spruce", spruce[:500], spruce[500:], limits, "Quality")


def run_case(case: Case) -> list[dict]:
    targets = list(case.limits.target.unique())
    model = PlantModel(targets, specification=case.limits, risk=case.risk).fit(case.fitted)
    is_released = model.predict(case.fresh.drop(columns=targets)).verdict == "pass"
    is_bad, results = case.find_bad_rows(), []
    products = case.fresh[case.product] if case.product else pd.Series("all", case.fresh.index)
    for product in sorted(products.unique()):
        rows = (products == product).to_numpy()
        best = (
            np.nan if case.chance is None else apply_best_rule(case.chance[rows], case.risk).mean()
        )
        shares = {
            "bad passed": is_released[rows & is_bad].mean(),
            "released": is_released[rows].mean(),
        }
        results.append(
            {"table": case.name, "product": product, "risk": case.risk, **shares, "best rule": best}
        )
    return results


def summarise_runs(runs: list[list[dict]]) -> pd.DataFrame:
    groups = pd.DataFrame([row for run in runs for row in run]).groupby(
        ["table", "product"], sort=False
    )
    summary = groups.mean()
    summary.insert(2, "its standard error", groups["bad passed"].sem())
    summary["over the best rule"] = summary.released / summary.pop("best rule")
    return summary.reset_index()


def measure_products(data_directory: Path | None, cache: Path | None) -> dict[str, pd.DataFrame]:
    seeds = range(FIRST_SEED, FIRST_SEED + SEED_COUNT)
    cases = [case for seed in seeds for case in simulate_cases(seed)]
    cases += [case for seed in seeds for case in list_measured_cases(seed, data_directory)]
    return {
        "specifications": summarise_runs(Parallel(-1)(delayed(run_case)(case) for case in cases))
    }
