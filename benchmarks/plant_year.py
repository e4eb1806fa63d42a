"""A simulated year in a plant, with faultless exports and with incidents that strike at random."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from ensembleuq import PlantModel

YEAR_COUNT, RISK, AUDIT_SHARE = 20, 0.05, 0.1
FIT_ROWS, ROWS_PER_SHIFT, SHIFTS_PER_EXPORT = 300, 4, 6
EXPORT_COUNT = 3 * 365 // SHIFTS_PER_EXPORT
EXPORT_ROWS = ROWS_PER_SHIFT * SHIFTS_PER_EXPORT
# Product: (mean IB, lower limit, noise). D is first made during the year.
PRODUCTS = {
    "A": (0.5, 0.43, 0.03),
    "B": (0.58, 0.5, 0.02),
    "C": (0.46, 0.37, 0.04),
    "D": (0.66, 0.58, 0.03),
}
SPECIFICATION = pd.DataFrame(
    {
        "target": "IB",
        "Product": list(PRODUCTS),
        "lower_limit": [each[1] for each in PRODUCTS.values()],
    }
)

# From a faultless export: what arrives now, and what arrives before the next export.
type Incident = Callable[[pd.DataFrame], tuple[list, list]]


def _alter(column: str, change: Callable, rows: slice = np.s_[:]) -> Incident:
    """Some cells are wrong, and the export is sent again."""

    def strike(export: pd.DataFrame) -> tuple[list, list]:
        wrong = export.astype({column: object}) if column != "Time" else export.copy()
        wrong.loc[wrong.index[rows], column] = change(export[column].iloc[rows])
        return [wrong.infer_objects()], [export]

    return strike


def _add_foreign_sample(export: pd.DataFrame) -> tuple[list, list]:
    foreign = export[:1].assign(Sample=export.Sample.iloc[0] + "x", IB=export.IB.iloc[0] + 0.08)
    foreign["Time"] += pd.Timedelta(minutes=5)
    return [pd.concat([export, foreign])], [foreign.Sample.iloc[0]]


INCIDENTS: dict[str, Incident] = {
    "results in psi": _alter("IB", lambda x: 145 * x, np.s_[-3:]),
    "decimal point slipped": _alter("IB", lambda x: x / 10, np.s_[1:2]),
    "two results swapped": _alter("IB", lambda x: x.to_numpy()[::-1], np.s_[:2]),
    "tester down, 9999": _alter("IB", lambda x: 9999.0),
    "results pending": _alter("IB", lambda x: "pending", np.s_[1::2]),
    "input mistyped": _alter("Resin", lambda x: 10 * x, np.s_[:1]),
    "product mislabelled": _alter("Product", lambda x: "A", np.s_[:3]),
    "wrong year": _alter("Time", lambda x: x + pd.DateOffset(years=1)),
    "wrong month": _alter("Time", lambda x: x + pd.DateOffset(months=1), np.s_[-2:]),
    "sent twice, rounded": lambda export: ([export, export.round({"Resin": 1})], []),
    "rows listed twice": lambda export: ([pd.concat([export, export[:3]])], []),
    "newest first, other case": lambda e: ([e[::-1].assign(Product=e.Product.str.lower())], []),
    "halves in the wrong order": lambda e: ([e[len(e) // 2 :], e[: len(e) // 2]], []),
    "export late": lambda export: ([], [export]),
    "foreign sample, withdrawn": _add_foreign_sample,
}


def simulate_year(rng: np.random.Generator) -> pd.DataFrame:
    """The level wanders and steps, a set point moves, a sensor sticks, and a product is added."""
    count = FIT_ROWS + EXPORT_COUNT * EXPORT_ROWS
    rows = np.arange(count)
    step, set_point, stuck, launch = rng.integers(FIT_ROWS, count - 1000, 4)
    campaigns = rng.choice([*"AABC"], count // 6 + 1).repeat(6)[:count]
    is_new = (rows >= launch) & (rng.random(count // 6 + 1).repeat(6)[:count] < 0.25)
    table = pd.DataFrame(
        {
            "Sample": [f"S{row:05}" for row in rows],
            "Time": pd.Timestamp("2025-01-01") + pd.to_timedelta(8 / ROWS_PER_SHIFT * rows, "h"),
            "Product": np.where(is_new, "D", campaigns),
            "Resin": rng.normal(10, 1, count).round(2),
            "Moisture": rng.normal(8, 1, count).round(2),
            "Platen": (rng.normal(185, 0.5, count) + 15 * (rows >= set_point)).round(2),
        }
    )
    mean, _, noise = np.transpose([PRODUCTS[product] for product in table.Product])
    level = 0.01 * np.sin(rows / 400) - 0.05 * ((rows >= step) & (rows < step + 600))
    effect = 0.05 * (table.Resin - 10) - 0.03 * np.tanh(table.Moisture - 8)
    table["IB"] = (mean + level + effect + noise * rng.normal(size=count)).round(3)
    table.loc[stuck : stuck + 30, "Resin"] = table.Resin[stuck]
    return table


def run_year(seed: int, has_incidents: bool) -> pd.DataFrame:
    """The laboratory tests every row that is not released, and a tenth of the others."""
    rng = np.random.default_rng(seed)
    table = simulate_year(rng)
    is_audited = rng.random(len(table)) < AUDIT_SHARE
    struck = rng.choice(EXPORT_COUNT - 1, len(INCIDENTS), replace=False)
    incidents = dict(zip(struck, INCIDENTS.values(), strict=True)) if has_incidents else {}
    start = process_time()
    model = PlantModel("IB", specification=SPECIFICATION, risk=RISK).fit(table[:FIT_ROWS])
    fit_seconds, update_seconds, verdicts, deliveries = (
        process_time() - start,
        [],
        [],
        defaultdict(list),
    )
    for index in range(EXPORT_COUNT):
        made = table[FIT_ROWS + index * EXPORT_ROWS :][:EXPORT_ROWS]
        verdicts.append(model.predict(made.drop(columns="IB")).verdict)
        export = made[(verdicts[-1] != "pass") | is_audited[made.index]]
        now, deliveries[index + 1] = (
            incidents[index](export) if index in incidents and len(export) > 3 else ([export], [])
        )
        for delivery in [*now, *deliveries[index]]:
            start = process_time()
            model.update(withdraw=delivery) if isinstance(delivery, str) else model.update(delivery)
            update_seconds.append(process_time() - start)
    made = table[FIT_ROWS:].assign(released=pd.concat(verdicts) == "pass")
    made["bad"] = made.Product.map({name: each[1] for name, each in PRODUCTS.items()}) > made.IB
    by_product = dict(list(made.groupby("Product"))) | {"all": made}
    return pd.DataFrame(
        {
            "exports": "with incidents" if has_incidents else "faultless",
            "product": name,
            "year": seed,
            "bad passed": rows.released[rows.bad].mean(),
            "released": rows.released.mean(),
            "update over fit": np.mean(update_seconds) / fit_seconds,
        }
        for name, rows in by_product.items()
    )


def summarise_years(years: pd.DataFrame) -> pd.DataFrame:
    groups = years.drop(columns="year").groupby(["exports", "product"], sort=False)
    summary = groups.mean()
    summary.insert(1, "its standard error", groups["bad passed"].sem())
    released = years.pivot(index=["product", "year"], columns="exports", values="released")
    ratios = released.div(released["faultless"], axis=0).groupby("product")
    summary.insert(3, "over faultless", ratios.mean().unstack())
    summary.insert(4, "in its worst year", ratios.min().unstack())
    return summary.reset_index()


def simulate_years(data_directory: Path | None, cache: Path | None) -> dict[str, pd.DataFrame]:
    """Years below 100 guided the design, so these are others."""
    runs = Parallel(-1)(
        delayed(run_year)(100 + year, has_incidents)
        for year in range(YEAR_COUNT)
        for has_incidents in (False, True)
    )
    return {"plant_year": summarise_years(pd.concat(runs))}
