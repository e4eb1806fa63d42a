"""Forecasts, flags and verdicts for a table's rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensembleuq.ensemble.calibration import Forecast
from ensembleuq.metrics import covered
from ensembleuq.plant.columnar import take_rows
from ensembleuq.plant.diagnostic import Diagnostic, make_diagnostic
from ensembleuq.plant.explainer import Predictor
from ensembleuq.plant.fitted import FittedModel
from ensembleuq.plant.flags import Flag, get_abstention_mask
from ensembleuq.plant.learning import PRECEDING_ROWS, forecast_state
from ensembleuq.plant.matching import RowComparison, match_rows
from ensembleuq.plant.observations import Observations
from ensembleuq.plant.preprocessing import ConvertedTable
from ensembleuq.plant.release import Release
from ensembleuq.plant.status import Assessment


class Verdicts(NamedTuple):
    """`limiting` is the index of the target that holds a row back, or -1."""

    verdicts: NDArray
    probability: NDArray
    limiting: NDArray
    unspecified: Flag


def forecast_table(
    fitted: FittedModel, converted: ConvertedTable
) -> tuple[list[Forecast], list[Flag]]:
    rows, preceding = converted.rows, None
    if fitted.ledger and len(rows):
        kept = fitted.ledger.entries.observations
        preceding = take_rows(kept, np.flatnonzero(kept.times < rows.times.min())[-PRECEDING_ROWS:])
    forecasts, flags = forecast_state(fitted.state, rows, preceding)
    sources = fitted.preprocessor.sources
    # Notes name a sensor, not its windows. The log's own flags give the better reason.
    by_sensor: dict[tuple, Flag] = {}
    for flag in flags:
        inputs = tuple(dict.fromkeys(sources.get(name, name) for name in flag.inputs))
        explained = [other for other in converted.flags if set(other.inputs) & set(inputs)]
        mask = flag.rows & ~get_abstention_mask(explained, len(rows))
        key = flag.code, inputs, flag.values.get("label")
        earlier = by_sensor.get(key, flag._replace(inputs=inputs, rows=mask))
        by_sensor[key] = earlier._replace(rows=earlier.rows | mask)
    return forecasts, [*converted.flags, *by_sensor.values()]


def decide_rows(
    assessment: Assessment,
    release: Release,
    rows: Observations,
    forecasts: list[Forecast],
    flags: list[Flag],
    level: float,
) -> Verdicts:
    """While the status says to release nothing, a row that would pass is undecided."""
    scores = release.score_forecasts(forecasts, rows.inputs)
    verdicts = release.decide_verdicts(
        scores, get_abstention_mask(flags, len(rows)), level, release.risk
    )
    is_suspended = (verdicts == "pass") & (not assessment.may_release)
    is_held_back = scores.is_specified & (release.compute_margins(scores, level, release.risk) <= 0)
    keys = tuple(release.specification.limits.keys)
    return Verdicts(
        np.where(is_suspended, "undecided", verdicts),
        np.where(scores.is_specified, release.rule.probability(scores.joint), np.nan),
        np.where(is_held_back | (verdicts == "fail"), scores.by_target.argmin(axis=1), -1),
        Flag("unspecified", keys, {}, ~scores.is_specified),
    )


def build_predictor(fitted: FittedModel, release: Release | None, index: int) -> Predictor:
    """A function from encoded rows to one target's predictions or, for a grade, probabilities."""
    pipeline = fitted.state.pipelines[index]
    if release is None or fitted.schema.good is None:
        return pipeline.predict_encoded
    return lambda X: release.probability(pipeline.forecast_encoded(X))


def check_predictions(
    fitted: FittedModel, rows: Observations, forecasts: list[Forecast], level: float
) -> Iterator[Diagnostic]:
    """How many of the table's own results were covered, and how old the model's last one is."""
    schema, ledger = fitted.schema, fitted.ledger
    for index, forecast in enumerate(forecasts if schema.good is None else []):
        y = rows.targets[:, index]
        if not (is_exact := ~np.isnan(y) & (rows.censoring[:, index] == 0)).any():
            continue
        learned_count = 0
        if ledger:
            comparison = RowComparison(
                ledger.entries.observations, take_rows(rows, is_exact), fitted.preprocessor.sources
            )
            learned_count = int(np.sum(match_rows(comparison, has_forgotten=False) >= 0))
        yield make_diagnostic(
            "table_coverage",
            target=schema.targets[index] if len(forecasts) > 1 else None,
            covered_count=int(covered(y[is_exact], forecast.interval(level)[is_exact]).sum()),
            count=int(is_exact.sum()),
            learned_count=learned_count,
        )
    if ledger and schema.time is not None:
        last = float(ledger.entries.observations.times[fitted.checkpoints[-1].entry_count - 1])
        age = float(np.fmax.reduce(rows.times, initial=last) - last)
        yield make_diagnostic("model_age", time=last, age=age, is_dated=schema.is_dated)
