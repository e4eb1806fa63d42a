"""Run the benchmarks and print their tables: ``python -m benchmarks --help``."""

import argparse
import os
import warnings
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from benchmarks import (
    ablation,
    calibration,
    decisions,
    dependent_decisions,
    drift,
    features,
    gpu,
    growth,
    hard_tables,
    intervals,
    plant_year,
    process_log,
    process_size,
    specifications,
    spectra,
    speed,
)

PARTS = {
    "speed": speed.against_peers,
    "timings": features.time_features,
    "growth": growth.growth,
    "gpu": gpu.compare_on_gpu,
    "intervals": intervals.against_peers,
    "published": intervals.against_published,
    "spectra": spectra.compare_with_pls,
    "ablation": ablation.ablate_mechanisms,
    "coverage": calibration.over_splits,
    "hard-cases": calibration.hard_cases,
    "hard-tables": hard_tables.hard_tables,
    "drift": drift.against_peers,
    "process-logs": process_log.against_peers,
    "process-mills": process_log.against_known_delays,
    "process-size": process_size.measure_size,
    "decisions": decisions.against_peers,
    "dependent-decisions": dependent_decisions.dependent_rows,
    "specifications": specifications.measure_products,
    "plant-year": plant_year.simulate_years,
}
RECORDED = Path(__file__).parents[1] / "data" / "recorded"


def format_figure(value: float) -> str:
    digits = max(3, len(str(int(abs(value)))))
    return np.format_float_positional(value, digits, fractional=False, trim="-")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--data", type=Path, help="a folder laid out as in benchmarks/README.md")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' intervals")
    parser.add_argument("--record", action="store_true", help="rewrite the book's tables")
    options = parser.parse_args()
    if options.record and options.data is None:
        parser.error("--record needs --data, or it would rewrite the tables with fewer cases")
    # A peer warns at each fit that reaches its iteration limit, here and in its workers.
    warnings.simplefilter("ignore", ConvergenceWarning)
    os.environ["PYTHONWARNINGS"] = "ignore"
    for part in options.only:
        for name, table in PARTS[part](options.data, options.cache).items():
            print(
                f"\n{name}\n{table.to_string(index=False, float_format=format_figure)}", flush=True
            )
            if options.record:
                table.to_csv(
                    RECORDED / f"bench_{name}.csv", index=False, float_format=format_figure
                )
