"""Simulated tables as plants keep them, put through the two commands with their defaults.

Fourteen kinds of trouble have a table from a press and one from a sintering furnace. A dryer has
seven kinds, most of which tempt an inference to release bad product. A table holds if the 95%
intervals cover 90% of the fresh rows that carry no note, at most 5% of the passed rows are bad, and
usual rows are not noted away.
"""

import io
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.tables import TUNING
from ensembleuq import PlantModel, interval_score
from ensembleuq.cli import main
from ensembleuq.studies.sources import measured

FRESH_ROW_COUNT = 1000
SEED_COUNT = 3
MIN_BOND, MAX_POROSITY, MAX_MOISTURE = 0.42, 14.0, 8.5


class Case(NamedTuple):
    kind: str
    known: pd.DataFrame
    fresh: pd.DataFrame
    is_unusual: bool = False  # The fresh rows are unlike the known ones, so notes are welcome.


def drifting(rng: np.random.Generator, shape: tuple[int, ...], memory: float) -> np.ndarray:
    """First-order autoregressive columns with a standard deviation of one."""
    shocks = rng.normal(0, np.sqrt(1 - memory**2), shape)
    shocks[0] = rng.normal(size=shape[1:])
    return lfilter([1], [1, -memory], shocks, axis=0)


def generate_press_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Four settings from 0 to 1, of which two matter, and a lower limit on the bond."""

    def simulate_bond(settings: np.ndarray, error: np.ndarray) -> pd.DataFrame:
        table = pd.DataFrame(settings.round(4), columns=[*"abcd"])
        return table.assign(y=0.4 + 0.2 * table.a + 0.08 * np.sin(5 * table.b) + error)

    def simulate_rows(n: int, noise: float = 0.03) -> pd.DataFrame:
        return simulate_bond(rng.random((n, 4)), rng.normal(0, noise, n))

    def simulate_specimens(board_count: int, each: int) -> pd.DataFrame:
        table = simulate_rows(board_count, 0.05).iloc[np.arange(board_count).repeat(each)]
        return table.assign(y=table.y + rng.normal(0, 0.015, len(table)))

    def add_density(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(density=rng.normal(650, 15, len(table)).round(1))

    def simulate_blistering(n: int) -> pd.DataFrame:
        table = simulate_rows(n, 0.02)
        return table.assign(y=table.y + np.where(rng.random(n) < 0.1, -0.28, 0.07))

    known, fresh = simulate_rows(200), simulate_rows(FRESH_ROW_COUNT)
    weaker = fresh.assign(y=fresh.y - 0.1)
    yield Case("clean", known, fresh)
    yield Case("merely sorted", known.sort_values("a"), fresh)
    yield Case(
        "specimens of one piece", simulate_specimens(20, 8), simulate_specimens(FRESH_ROW_COUNT, 1)
    )
    yield Case(
        "rows alike but for one input",
        *map(add_density, [simulate_specimens(40, 5), simulate_specimens(1000, 1)]),
    )
    walk = drifting(rng, (300 + FRESH_ROW_COUNT, 5), 0.95)
    log = simulate_bond(0.5 + 0.25 * walk[:, :4], 0.05 * walk[:, 4])
    yield Case("log without dates", log[:300], log[300:])
    noisy = simulate_rows(200, 0.08)
    typed = noisy.y.map("{:.3f}".format).where(noisy.y >= MIN_BOND, f"<{MIN_BOND}")
    yield Case(
        "results beyond the range", noisy.assign(y=typed), simulate_rows(FRESH_ROW_COUNT, 0.08)
    )
    coded = known.y.mask(rng.random(200) < 0.2, -200)
    yield Case("code for a gap", known.assign(y=coded), fresh)
    yield Case(
        "errors with two modes", simulate_blistering(200), simulate_blistering(FRESH_ROW_COUNT)
    )

    coupled = known.assign(c=(known.a + rng.normal(0, 0.02, 200)).round(4))
    parted = fresh.assign(y=fresh.y - (fresh.a - fresh.c) ** 2)
    yield Case("new combination", coupled, parted, True)
    yield Case("constant column changes", known.assign(resin="UF"), weaker.assign(resin="PF"), True)
    presses = known.assign(press=rng.choice([1, 2, 4], 200))
    yield Case("new numeric label", presses, weaker.assign(press=3), True)
    is_first = np.arange(200) == 0
    woods = np.where(is_first, "larch", rng.choice(["pine", "fir"], 200))
    one_larch = known.assign(wood=woods, y=known.y - 0.1 * is_first)
    yield Case("rare label", one_larch, weaker.assign(wood="larch"), True)
    clay = np.where(rng.random(200) < 0.15, 50, np.nan)
    filled = known.assign(clay=clay, y=known.y - 0.15 * (clay == 50))
    yield Case("blank when unused", filled, fresh.assign(clay=50, y=fresh.y - 0.15), True)
    percent, fraction = known.assign(b=2 + 18 * known.b), fresh.assign(b=0.02 + 0.18 * fresh.b)
    yield Case("wrong unit", percent, fraction, True)


def generate_furnace_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Six skewed, correlated and rounded readings, and an upper limit on the porosity."""

    def simulate_porosity(z: np.ndarray, error: np.ndarray) -> pd.DataFrame:
        table = pd.DataFrame(
            {
                "temp": (1180 + 25 * z[:, 0]).round(),
                "dwell": (45 * np.exp(0.3 * z[:, 1])).round(1),
                "load": (500 + 90 * z[:, 2]).round(),
                "grain": (40 * np.exp(0.25 * z[:, 3])).round(1),
                "damp": (3 + 0.3 * z[:, 3] + 0.4 * z[:, 4]).round(2),
                "gas": (12 + z[:, 5]).round(1),
            }
        )
        effect = -np.tanh(z[:, 0]) * (1.4 + 0.3 * z[:, 2]) - 0.7 * z[:, 1] + 0.5 * z[:, 3]
        return table.assign(y=12 + effect + 0.15 * z[:, 2] ** 2 + error)

    def simulate_rows(n: int, noise: float = 0.5) -> pd.DataFrame:
        return simulate_porosity(rng.normal(size=(n, 6)), rng.normal(0, noise, n))

    def simulate_trays(tray_count: int, min_size: int, max_size: int) -> pd.DataFrame:
        sizes = rng.integers(min_size, max_size + 1, tray_count)
        table = simulate_rows(tray_count, 0.9).iloc[
            rng.permutation(np.arange(tray_count).repeat(sizes))
        ]
        return table.assign(y=table.y + rng.normal(0, 0.25, len(table)))

    def simulate_campaigns(campaign_count: int, each: int) -> pd.DataFrame:
        z = rng.normal(size=(campaign_count, 7)).repeat(each, axis=0)
        z[:, [1, 5]] = rng.normal(size=(len(z), 2))
        return simulate_porosity(z, 0.9 * z[:, 6] + rng.normal(0, 0.25, len(z)))

    def simulate_cracking(n: int) -> pd.DataFrame:
        table = simulate_rows(n, 0.3)
        return table.assign(y=table.y + np.where(rng.random(n) < 0.08, 5, -1.5))

    known, fresh = simulate_rows(260), simulate_rows(FRESH_ROW_COUNT)
    worse = fresh.assign(y=fresh.y + 1.8)
    yield Case("clean", known, fresh)
    yield Case("merely sorted", known.sort_values("y", ascending=False), fresh)
    yield Case(
        "specimens of one piece", simulate_trays(32, 2, 9), simulate_trays(FRESH_ROW_COUNT, 1, 1)
    )
    yield Case(
        "rows alike but for one input",
        simulate_campaigns(36, 7),
        simulate_campaigns(FRESH_ROW_COUNT, 1),
    )
    walk = drifting(rng, (450 + FRESH_ROW_COUNT, 7), 0.9)
    log = simulate_porosity(walk, 0.8 * walk[:, 6] + rng.normal(0, 0.2, len(walk)))
    yield Case("log without dates", log[:450], log[450:])
    noisy = simulate_rows(260, 1.2)
    typed = noisy.y.map("{:.1f}".format).where(noisy.y <= MAX_POROSITY, f"> {MAX_POROSITY:g}")
    yield Case(
        "results beyond the range", noisy.assign(y=typed), simulate_rows(FRESH_ROW_COUNT, 1.2)
    )
    failed = rng.random((2, 260)) < [[0.07], [0.04]]
    coded = known.assign(y=known.y.mask(failed[0], 888.8), dwell=known.dwell.mask(failed[1], -7))
    yield Case("code for a gap", coded, fresh)
    yield Case("errors with two modes", simulate_cracking(260), simulate_cracking(FRESH_ROW_COUNT))

    balanced = known.assign(air=(known.gas * 10 + known.load / 10 + rng.normal(0, 1, 260)).round())
    air = rng.permutation(fresh.gas * 10 + fresh.load / 10).round()
    starved = fresh.assign(air=air, y=fresh.y + abs(air - fresh.gas * 10 - fresh.load / 10) / 8)
    yield Case("new combination", balanced, starved, True)
    yield Case("constant column changes", known.assign(belt=120), worse.assign(belt=150), True)
    dies = known.assign(die=rng.choice([11, 12, 15, 21, 22, 30], 260))
    yield Case("new numeric label", dies, worse.assign(die=17), True)
    is_trial = np.isin(np.arange(260), [40, 170])
    powders = np.where(is_trial, "sponge", rng.choice(["water", "gas", "milled"], 260))
    two_trials = known.assign(powder=powders, y=known.y + 1.8 * is_trial)
    yield Case("rare label", two_trials, worse.assign(powder="sponge"), True)
    wax = np.where(rng.random(260) < 0.3, rng.uniform(0.5, 1.5, 260).round(2), np.nan)
    waxed = known.assign(wax=wax, y=known.y + 1.8 * np.nan_to_num(wax))
    yield Case("blank when unused", waxed, worse.assign(wax=1.0), True)
    spread = known.assign(dwell=(known.dwell**2 / 45).round(1))
    yield Case("wrong unit", spread, fresh.assign(dwell=(fresh.dwell**2 / 45 / 60).round(3)), True)


def generate_dryer_cases(rng: np.random.Generator) -> Iterator[Case]:
    """A veneer dryer whose belt is slowed for thick sheets, and an upper limit on the moisture."""

    def simulate_moisture(n: int, is_matched: bool = True) -> pd.DataFrame:
        thickness, heat, wetness, fan, load = rng.normal(size=(5, n))
        thickness = 2.4 * np.exp(0.15 * thickness)
        matched = 30 / thickness
        speed = (matched if is_matched else rng.permutation(matched)) * rng.normal(1, 0.015, n)
        table = {"mm": thickness, "speed": speed, "heat": 175 + 8 * heat, "wet": 80 + 12 * wetness}
        y = 7 - 0.8 * heat + 0.6 * wetness + 8 * np.log(speed / matched) + rng.normal(0, 0.5, n)
        return pd.DataFrame(table | {"fan": 60 + 5 * fan, "load": 40 + 4 * load, "y": y}).round(2)

    def soak(table: pd.DataFrame) -> pd.DataFrame:
        """The meter shows 40 for any sheet that a weak fan left soaked."""
        return table.assign(y=table.y.mask(table.fan < 53, 40))

    def dry_as_poplar(table: pd.DataFrame, is_poplar: np.ndarray | bool) -> pd.DataFrame:
        y = table.y + is_poplar * (table.load - 40) / 3
        return table.assign(y=y.round(2), wood=np.where(is_poplar, "poplar", "beech"))

    known = simulate_moisture(220)
    yield Case("new combination", known, simulate_moisture(FRESH_ROW_COUNT, False), True)
    fresh, rows = simulate_moisture(FRESH_ROW_COUNT), np.arange(len(known))
    yield Case("repeated extreme result", soak(known), soak(fresh))
    outage = known.assign(heat=known.heat.mask((known.heat > 178) & (rows < 120)))
    yield Case("sensor outage", outage, fresh.assign(heat=np.nan), True)
    yield Case("stuck sensor", known, fresh.assign(heat=181.3), True)
    scarce = dry_as_poplar(known, rows % 25 == 3)
    yield Case("scarce product", scarce, dry_as_poplar(fresh, True), True)
    redried = known.assign(again=np.where(known.y > MAX_MOISTURE, "ja", "nein"))
    yield Case("verdict among the inputs", redried, fresh.assign(again="nein"))
    named = {"wet": "Wetness No."}
    yield Case(
        "input named as an id", *(t.round({"wet": 0}).rename(columns=named) for t in (known, fresh))
    )


PLANTS = {
    "press": (generate_press_cases, "--lower-limit", MIN_BOND),
    "furnace": (generate_furnace_cases, "--upper-limit", MAX_POROSITY),
    "dryer": (generate_dryer_cases, "--upper-limit", MAX_MOISTURE),
}


def run_commands(case: Case, *limit: str) -> pd.DataFrame:
    """What `predict` writes for the fresh rows, beside their true results."""
    with TemporaryDirectory() as directory:
        known, fresh, model, out = (
            f"{directory}/{f}" for f in ("k.csv", "f.csv", "m.npz", "o.csv")
        )
        case.known.to_csv(known, index=False, float_format="%.6g")
        case.fresh.drop(columns="y").to_csv(fresh, index=False, float_format="%.6g")
        messages = io.StringIO()
        with redirect_stdout(io.TextIOWrapper(io.BytesIO())), redirect_stderr(messages):
            status = main(["fit", known, "--target", "y", "--out", model]) or main(
                ["predict", model, fresh, *limit, "--out", out]
            )
        if status:
            raise RuntimeError(messages.getvalue())
        return pd.read_csv(out).assign(y=case.fresh.y.to_numpy())


def score_rows(rows: pd.DataFrame, is_bad: pd.Series, is_unusual: bool) -> dict[str, object]:
    """Coverage and width are of the rows without a note, where there are enough to tell."""
    noted, passed = rows.note.notna(), rows.verdict == "pass"
    unflagged = rows[~noted] if noted.mean() < 0.95 else rows[:0]
    coverage = unflagged.y.between(unflagged.lower, unflagged.upper).mean()
    width = (unflagged.upper - unflagged.lower).mean() / rows.y.std()
    bad = (passed & is_bad).sum() / max(passed.sum(), 100)
    is_usable = is_unusual or (noted.mean() <= 0.1 and width < 8)
    return {
        "coverage": coverage,
        "noted": noted.mean(),
        "passed": passed.mean(),
        "bad among passed": bad,
        "width (SD)": width,
        "holds": "yes" if is_usable and bad <= 0.05 and not coverage < 0.9 else "no",
    }


def score_plant(plant: str, kinds: tuple[str, ...] = ()) -> Iterator[dict[str, object]]:
    """One plant's results, pooled over the seeds; by default for every kind."""
    cases, option, limit = PLANTS[plant]
    for draws in zip(
        *(cases(np.random.default_rng(seed)) for seed in range(SEED_COUNT)), strict=True
    ):
        if not kinds or draws[0].kind in kinds:
            results = [run_commands(case, option, str(limit)) for case in draws]
            rows = pd.concat(results, ignore_index=True)
            is_bad = rows.y < limit if option == "--lower-limit" else rows.y > limit
            yield {"kind": draws[0].kind, "plant": plant} | score_rows(
                rows, is_bad, draws[0].is_unusual
            )


def score_clean_tables() -> Iterator[dict[str, object]]:
    """The price of caution on fresh rows like the fitted ones, of which a fifth are bad."""
    for source, (target, left_out) in TUNING.items():
        table = measured(*source.split("/")).drop(columns=left_out).dropna()
        table = table.sample(frac=1, random_state=0)
        known_count = min(200, len(table) * 2 // 3)
        fresh, limit = table[known_count:][:FRESH_ROW_COUNT], float(table[target].quantile(0.2))
        rows = PlantModel(target).fit(table[:known_count]).predict(fresh, lower_limit=limit)
        is_passed = rows.verdict == "pass"
        yield {
            "table": source,
            "rows": len(rows),
            "noted": (rows.note != "").sum(),
            "passed": is_passed.sum(),
            "bad": (is_passed & (fresh[target] < limit)).sum(),
            "score": interval_score(fresh[target], rows[["lower", "upper"]].to_numpy(), 0.95),
        }


def summarise_clean_tables(scores: pd.DataFrame) -> pd.DataFrame:
    totals, noted_shares = scores.sum(numeric_only=True), scores.noted / scores.rows
    summary = {
        "tables": len(scores),
        "fresh rows": int(totals.rows),
        "passed": totals.passed / totals.rows,
        "bad among passed": totals.bad / totals.passed,
        "noted": totals.noted / totals.rows,
        "on the worst table": noted_shares.max(),
        "tables above 2%": (noted_shares > 0.02).sum(),
    }
    return pd.DataFrame([summary])


def hard_tables(data_directory: Path | None, cache: Path | None) -> dict[str, pd.DataFrame]:
    return {
        "hard_tables": pd.DataFrame([row for plant in PLANTS for row in score_plant(plant)]),
        "notes": summarise_clean_tables(pd.DataFrame(score_clean_tables())),
    }
