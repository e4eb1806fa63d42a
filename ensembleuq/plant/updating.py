"""Put an export, withdrawals and confirmations in the ledger, and account for what followed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ensembleuq.plant.columnar import take_rows
from ensembleuq.plant.diagnostic import Diagnostic, make_diagnostic
from ensembleuq.plant.fitted import FittedModel, ModelSettings
from ensembleuq.plant.flags import get_abstention_mask
from ensembleuq.plant.learning import forecast_targets
from ensembleuq.plant.ledger import Intake, Ledger
from ensembleuq.plant.preprocessing import (
    detect_carried_targets,
    drop_carried_results,
    select_results,
)
from ensembleuq.plant.replay import replay_ledger
from ensembleuq.plant.results import INCOMPLETE, NOVEL, QUARANTINED
from ensembleuq.plant.status import Assessment

LATEST_RESULTS = 100


def update_model(
    fitted: FittedModel,
    settings: ModelSettings,
    table: Any,
    process: Any,
    withdraw: Sequence[Any],
    confirm: Sequence[Any],
) -> FittedModel:
    """Return a model that is a function of the changed ledger. `fitted` is left as it is."""
    ledger, schema, preprocessor = get_ledger(fitted), fitted.schema, fitted.preprocessor
    intake, news = Intake(len(ledger.entries)), []
    diagnostics: list[Diagnostic] = []
    if table is not None:
        converted = preprocessor.convert_table(table, process, with_results=True)
        rows = select_results(preprocessor.mask_flagged_inputs(converted), schema)[0]
        unmeasured_count = len(converted.rows) - len(rows)
        carried = [*fitted.carried_targets, *detect_carried_targets(rows, schema)]
        rows, diagnostics = drop_carried_results(rows, schema, carried, ledger.entries.observations)
        diagnostics += converted.diagnostics
        if len(rows):
            ledger, intake = ledger.merge_export(rows, preprocessor.sources)
        news.append(
            make_diagnostic(
                "intake",
                new_count=len(intake.inserted),
                corrected_count=len(intake.corrected),
                repeat_count=intake.repeat_count,
                too_old_count=intake.too_old_count,
                unmeasured_count=unmeasured_count,
            )
        )
    withdrawn, confirmed = (_find_entries(fitted, ledger, keys) for keys in (withdraw, confirm))
    changed = [*intake.inserted, *intake.corrected, *ledger.entries.serials[confirmed]]
    if len(withdrawn) or len(confirmed):
        counts = {"withdrawn_count": len(withdrawn), "confirmed_count": len(confirmed)}
        news.append(make_diagnostic("marked", **counts))
    ledger, first_marked = ledger.mark_entries(withdrawn, confirmed)

    first_changed = min(intake.first_changed, first_marked)
    fit_settings = settings.get_fit_settings(preprocessor)
    ledger, checkpoints = replay_ledger(fit_settings, ledger, fitted.checkpoints, first_changed)
    updated = fitted._replace(ledger=ledger, checkpoints=checkpoints)
    assessment = Assessment(schema, updated.state, settings.specification)
    is_changed = np.isin(assessment.results.serials, changed) & assessment.is_recent
    news += _score_changes(assessment, is_changed)
    if updated.state.refit_count > fitted.state.refit_count:
        news.append(make_diagnostic("inputs_refitted"))
    news += _describe_exclusions(updated, assessment, is_changed)
    news += filter(None, [describe_implausible_times(ledger)])
    return updated._replace(news=news + diagnostics)


def get_ledger(fitted: FittedModel) -> Ledger:
    if fitted.ledger is None:
        raise ValueError(
            "This model is of an older format that kept no results, so it cannot be updated; "
            "fit it again."
        )
    return fitted.ledger


def describe_performance(
    assessment: Assessment, rows: NDArray, is_new: bool
) -> Iterator[Diagnostic]:
    """Coverage and error of the results at these indices, against their forecasts beforehand."""
    results, state = assessment.results, assessment.state
    for index, target in enumerate(assessment.schema.targets if not assessment.schema.good else []):
        if len(scored := rows[~np.isnan(results.covered[rows, index])]):
            predicted = results.prediction[scored, index].clip(*state.evidence.bounds[index])
            errors = results.measured[scored, index] - predicted
            yield make_diagnostic(
                "performance",
                target=target if len(assessment.schema.targets) > 1 else None,
                latest_count=None if is_new else len(rows),
                level=state.first_fit.checks[index].level,
                covered_count=int(results.covered[scored, index].sum()),
                count=len(scored),
                rmse=float(np.sqrt(np.mean(errors**2))),
                bias=float(errors.mean()),
            )


def describe_latest_performance(assessment: Assessment) -> Iterator[Diagnostic]:
    return describe_performance(
        assessment, np.flatnonzero(assessment.is_recent)[-LATEST_RESULTS:], False
    )


def describe_quarantine(assessment: Assessment, rows: NDArray[np.bool_]) -> Diagnostic | None:
    results = assessment.results
    indices = np.flatnonzero(rows & (results.dispositions == QUARANTINED))
    worst = np.nanargmax(abs(results.standardised_residuals[indices]), axis=1)
    named = [
        assessment.identify_row(row)
        | {"target": assessment.schema.targets[index], "value": float(results.measured[row, index])}
        for row, index in zip(indices, worst, strict=True)
    ]
    return make_diagnostic("quarantined_results", rows=named) if named else None


def describe_implausible_times(ledger: Ledger) -> Diagnostic | None:
    entries, first = ledger.entries, ledger.count_plausible_entries()
    if not len(later := first + np.flatnonzero(~entries.is_withdrawn[first:])):
        return None
    return make_diagnostic(
        "quarantined_times",
        count=len(later),
        serial=int(entries.serials[first]),
        times=entries.observations.times[[first - 1, int(later[0])]].tolist(),
        is_dated=ledger.is_dated,
    )


def _score_changes(assessment: Assessment, is_changed: NDArray) -> Iterator[Diagnostic]:
    if not is_changed.any():
        return
    results, release = assessment.results, assessment.release
    yield from describe_performance(assessment, np.flatnonzero(is_changed), True)
    if is_changed.sum() < min(assessment.is_recent.sum(), LATEST_RESULTS):
        yield from describe_latest_performance(assessment)
    if release is not None:
        rows = is_changed & (results.dispositions != QUARANTINED)
        is_passed, is_bad = results.margins[rows] > 0, release.breaches[rows].any(axis=1)
        counts = is_passed.sum(), (is_passed & is_bad).sum(), is_bad.sum()
        names = "passed_count", "bad_passed_count", "bad_count"
        yield make_diagnostic(
            "would_have_passed", **dict(zip(names, map(int, counts), strict=True))
        )
    changed_serials = results.serials[is_changed]
    yield from (
        each for each in assessment.list_alarms() if each.values["row"]["serial"] in changed_serials
    )


def _describe_exclusions(
    fitted: FittedModel, assessment: Assessment, is_changed: NDArray
) -> Iterator[Diagnostic]:
    results, entries = assessment.results, get_ledger(fitted).entries
    for disposition, code in {NOVEL: "novel_results", INCOMPLETE: "incomplete_results"}.items():
        serials = results.serials[is_changed & (results.dispositions == disposition)]
        if len(rows := take_rows(entries.observations, np.isin(entries.serials, serials))):
            flags = forecast_targets(fitted.state.pipelines, rows, None)[1]
            blocking = [flag for flag in flags if get_abstention_mask([flag], len(rows)).any()]
            inputs = list(dict.fromkeys(name for flag in blocking for name in flag.inputs))
            yield make_diagnostic(code, count=len(rows), inputs=inputs)
    yield from filter(None, [describe_quarantine(assessment, is_changed)])


def _find_entries(fitted: FittedModel, ledger: Ledger, keys: Sequence[Any]) -> NDArray[np.intp]:
    """Each key is a sample id, a time, a number such as ``#12``, or ``quarantined``."""
    entries, found = ledger.entries, np.zeros(len(ledger.entries), bool)
    rows, results = entries.observations, fitted.state.evidence.results
    for key in (str(key).strip() for key in keys):
        matches = rows.sample_ids == key.casefold()
        if key == "quarantined":
            matches = np.isin(entries.serials, results.serials[results.dispositions == QUARANTINED])
            matches[ledger.count_plausible_entries() :] = True
        elif not matches.any() and key.startswith("#"):
            matches = np.array([f"#{serial}" == key for serial in entries.serials])
        elif not matches.any():
            with suppress(ValueError):
                time = (
                    pd.to_datetime(key, format="ISO8601").timestamp()
                    if ledger.is_dated
                    else float(key)
                )
                matches = rows.times == time
        if key != "quarantined" and matches.sum() != 1:
            serials = ", ".join(f"#{serial}" for serial in entries.serials[matches][:8])
            raise ValueError(
                f"{key!r} names several results; choose among {serials}."
                if matches.any()
                else f"The model has no result {key!r}. Give a sample id, a time such as "
                "2026-01-31T14:00, or the number with # that a message gave."
            )
        if key != "quarantined" and matches[: ledger.frozen_count].any():
            raise ValueError(f"The result {key!r} is too old to change; fit again without it.")
        found |= matches
    return np.flatnonzero(found[ledger.frozen_count :]) + ledger.frozen_count
