"""One step of a model's history: score a batch of results, screen it, and learn from it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ensembleuq.ensemble.alarm import ControlChart, compute_rank_scores
from ensembleuq.ensemble.bags import assign_time_blocks
from ensembleuq.ensemble.calibration import Forecast
from ensembleuq.ensemble.online.refit import estimate_level_shifts
from ensembleuq.metrics import covered
from ensembleuq.plant.admission import find_implausible_results
from ensembleuq.plant.columnar import concatenate_rows, take_rows
from ensembleuq.plant.fitting import FitSettings, score_fitted_rows
from ensembleuq.plant.flags import MINOR_MISSING, Flag
from ensembleuq.plant.ledger import Entries
from ensembleuq.plant.observations import Observations
from ensembleuq.plant.pipeline import Pipeline, fit_pipeline, get_calibrations
from ensembleuq.plant.products import detect_absent_products
from ensembleuq.plant.results import (
    COUNTED,
    FLAGGED,
    INCOMPLETE,
    NOVEL,
    QUARANTINED,
    ScoredResults,
    trim_results,
)
from ensembleuq.plant.selection_bias import estimate_test_rate
from ensembleuq.plant.state import ModelState
from ensembleuq.plant.status import Assessment
from ensembleuq.plant.values import number_groups

# Any other flag means that the model has no input for the row.
DISPOSITIONS = {
    MINOR_MISSING: COUNTED,
    "sparse_value": COUNTED,  # may have been filled in for the very results that are bad
    **dict.fromkeys(["out_of_range", "new_combination", "absent_product"], FLAGGED),
    **dict.fromkeys(["missing", "informative_missing", "stuck"], INCOMPLETE),
}
MIN_NOVEL_ROWS = 12  # for a refit; fewer would leave a new product too rare to judge
REFIT_ROWS = 500
REFIT_BLOCKS = 125  # of neighbouring rows, which are held out together
PRECEDING_ROWS = 40
SCORE_LIMIT = (0.3, 1.6)  # a line in the error's size; normal errors score 1.28 a spread
RANKED_ROWS = 100  # the latest errors, among which the chart ranks a new one


def apply_batch(
    settings: FitSettings, state: ModelState, history: Entries, start: int
) -> ModelState:
    """Learn from the entries of `history` from the index `start` on. None is withdrawn."""
    kept, first_position = state.evidence.results, state.result_count
    if kept.dispositions[-1] == QUARANTINED:  # The next result may yet bear it out.
        kept, start, first_position = take_rows(kept, np.s_[:-1]), start - 1, first_position - 1
    batch = take_rows(history, np.s_[start:])
    rows = batch.observations
    preceding = take_rows(history.observations, np.s_[max(start - PRECEDING_ROWS, 0) : start])
    forecasts, flags = forecast_state(state, rows, preceding)
    scoring, names = state.evidence.scoring, kept.product_inputs
    new = replace(
        ScoredResults.from_forecasts(
            rows, batch.serials, forecasts, scoring, names, first_position
        ),
        dispositions=_classify_rows(flags, len(rows)),
        groups=kept.groups.max() + 1 + number_groups(rows.groups),
        follows=np.ones(len(rows), bool),
    )
    if settings.pipeline.schema.good is None:
        is_implausible = find_implausible_results(new, kept).any(axis=1) & ~batch.is_confirmed
        new = replace(new, dispositions=np.where(is_implausible, QUARANTINED, new.dispositions))
    assessment = Assessment(settings.pipeline.schema, state, settings.specification)
    new = _weigh_results(new, kept, assessment)
    new, alarm_evidence = _chart_results(new, kept, rows, forecasts, state)

    pipelines = list(state.pipelines)
    for index, y in enumerate(rows.targets.T):
        if len(learned := take_rows(rows, (new.dispositions <= FLAGGED) & ~np.isnan(y))):
            groups = number_groups(learned.groups) if learned.groups.any() else None
            pipelines[index] = pipelines[index].apply_update(learned, index, groups)
    is_needed = np.zeros(len(kept) + len(new), bool)
    if assessment.release:
        is_needed[: len(kept)] = assessment.release.find_needed_results()[: len(kept)]
    state = _replace_evidence(
        state, pipelines, trim_results(concatenate_rows([kept, new]), is_needed)
    )
    state = state._replace(
        alarm_evidence=alarm_evidence,
        result_count=first_position + len(new),
        novel_count=state.novel_count + int(np.sum(new.dispositions == NOVEL)),
    )
    return _refit_inputs(settings, state, history) if state.novel_count >= MIN_NOVEL_ROWS else state


def forecast_state(
    state: ModelState, rows: Observations, preceding: Observations | None
) -> tuple[list[Forecast], list[Flag]]:
    """As `forecast_targets`, with the flags that rest on the latest results."""
    forecasts, flags = forecast_targets(state.pipelines, rows, preceding)
    evidence = state.evidence
    absent = detect_absent_products(
        evidence.results, rows, evidence.products, evidence.product_config
    )
    return forecasts, flags + absent


def forecast_targets(
    pipelines: Sequence[Pipeline], rows: Observations, preceding: Observations | None
) -> tuple[list[Forecast], list[Flag]]:
    """Each target's forecast, and the flags of them all, each only once."""
    forecasts = []
    merged: dict[tuple, Flag] = {}
    for pipeline in pipelines:
        forecast, flags = pipeline.forecast_rows(rows, preceding)
        forecasts.append(forecast)
        for flag in flags:
            key = flag.code, flag.inputs, flag.values.get("label")
            merged[key] = flag._replace(rows=flag.rows | merged.get(key, flag).rows)
    for (code, inputs, _), flag in merged.items():
        if code == MINOR_MISSING and (major := merged.get(("missing", inputs, None))):
            flag.rows[major.rows] = False
    return forecasts, list(merged.values())


def _classify_rows(flags: list[Flag], row_count: int) -> NDArray:
    dispositions = np.full(row_count, COUNTED)
    for flag in flags:
        dispositions = np.maximum(dispositions, flag.rows * DISPOSITIONS.get(flag.code, NOVEL))
    return dispositions


def _weigh_results(
    new: ScoredResults, kept: ScoredResults, assessment: Assessment
) -> ScoredResults:
    """Record how each row stood to the threshold, and allow for the rows that were not tested."""
    release, first_fit = assessment.release, assessment.state.first_fit
    if release is None or not assessment.may_release:  # Nothing was released, so all are alike.
        return new
    scores, rule = release.score_results(new), (first_fit.level, release.risk)
    is_judged = (new.dispositions == COUNTED) & scores.is_specified
    margins = np.where(is_judged, release.compute_margins(scores, *rule), np.nan)
    reference = release.compute_margins(release.score_results(first_fit.evidence.results), *rule)
    rate = estimate_test_rate(np.r_[kept.margins, margins], reference)
    return replace(new, margins=margins, weights=np.where(margins <= 0, rate, 1.0))


def _chart_results(
    new: ScoredResults,
    kept: ScoredResults,
    rows: Observations,
    forecasts: list[Forecast],
    state: ModelState,
) -> tuple[ScoredResults, NDArray]:
    """Extend each target's control chart. Of a censored result the coverage is not known."""
    inside, scores, alarms = new.covered.copy(), new.normal_scores.copy(), new.alarms.copy()
    evidence = state.alarm_evidence.copy()
    earlier_residuals = kept.standardised_residuals[kept.dispositions <= FLAGGED]
    for index, forecast in enumerate(forecasts):
        y, censoring = np.nan_to_num(rows.targets[:, index]), rows.censoring[:, index]
        is_charted = (new.dispositions <= FLAGGED) & ~np.isnan(rows.targets[:, index])
        is_inside = covered(y, forecast.interval(state.first_fit.checks[index].level))
        inside[:, index] = np.where(is_charted & (censoring == 0), is_inside, np.nan)
        residuals = new.standardised_residuals[is_charted, index]
        reference = _drop_missing(earlier_residuals[:, index])[-RANKED_ROWS:]
        # After an upset the reference is lopsided, but a small error is still no sign of a change.
        limit = SCORE_LIMIT[0] + SCORE_LIMIT[1] * abs(residuals)
        scores[is_charted, index] = compute_rank_scores(residuals, reference).clip(-limit, limit)
        earlier = _drop_missing(kept.normal_scores[:, index])
        chart = ControlChart(earlier, np.zeros(len(earlier), int), evidence[index])
        chart = chart.extended(scores[is_charted, index])
        alarms[is_charted, index] = chart.alarms[len(chart.alarms) - len(residuals) :]
        evidence[index] = chart.evidence
    return replace(new, covered=inside, normal_scores=scores, alarms=alarms), evidence


def _refit_inputs(settings: FitSettings, state: ModelState, history: Entries) -> ModelState:
    """Fit new pipelines to the latest rows, so that they have inputs for the novel ones."""
    results = state.evidence.results
    is_usable = ~np.isin(history.serials, results.serials[results.dispositions > NOVEL])
    entries = take_rows(history, np.flatnonzero(is_usable)[-REFIT_ROWS:])
    rows, pipelines = entries.observations, list(state.pipelines)
    is_novel = np.isin(entries.serials, results.serials[results.dispositions == NOVEL])
    levelled = rows.targets.copy()
    for index, pipeline in enumerate(pipelines):
        # Left in, a shift of level would be blamed on the new product that came with it.
        errors = rows.targets[:, index] - pipeline.forecast_rows(rows)[0].bounded_prediction
        levelled[:, index] -= estimate_level_shifts(np.where(is_novel, np.nan, errors))
        levelled[:, index] = levelled[:, index].clip(*pipeline.ensemble.bounds_)
        own = take_rows(replace(rows, targets=levelled), ~np.isnan(errors))
        blocks = assign_time_blocks(number_groups(own.groups), REFIT_BLOCKS)
        pipelines[index] = fit_pipeline(settings.pipeline, own, index, groups=blocks)

    levelled_entries = replace(entries, observations=replace(rows, targets=levelled))
    scored = score_fitted_rows(pipelines, levelled_entries, state.evidence.scoring, [])
    flags = forecast_targets(pipelines, rows, None)[1]
    source = np.flatnonzero(is_novel & (_classify_rows(flags, len(rows)) <= FLAGGED))
    destination = pd.Index(results.serials).get_indexer(entries.serials[source])
    prediction, spread = results.prediction.copy(), results.spread.copy()
    dispositions = results.dispositions.copy()
    prediction[destination] = (scored.prediction + np.nan_to_num(rows.targets - levelled))[source]
    spread[destination], dispositions[destination] = scored.spread[source], COUNTED
    results = replace(results, prediction=prediction, spread=spread, dispositions=dispositions)
    state = _replace_evidence(state, pipelines, results)
    return state._replace(novel_count=0, refit_count=state.refit_count + 1)


def _replace_evidence(
    state: ModelState, pipelines: list[Pipeline], results: ScoredResults
) -> ModelState:
    calibrations, bounds = get_calibrations(pipelines)
    evidence = state.evidence._replace(results=results, calibrations=calibrations, bounds=bounds)
    return state._replace(pipelines=pipelines, evidence=evidence)


def _drop_missing(values: NDArray) -> NDArray:
    return values[~np.isnan(values)]
