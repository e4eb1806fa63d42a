"""Migrate a PlantModel of format 2 to format 3."""

from typing import Any

import numpy as np

from ensembleuq.serialization.migrations.format_2_schema import migrate_plant_fields
from ensembleuq.serialization.records import Record, make_record

_PARAMETERS = (
    *("target", "group", "time", "ignore", "use", "missing"),
    *("lower_limit", "upper_limit", "good", "risk", "random_state", "verbose"),
)
_COUNTED, _FLAGGED = 0, 1


def migrate_record(record: Record) -> Record:
    """Format 2 had one target and no ledger, and kept its findings as sentences."""
    if record.name != "PlantModel":
        return record
    parameters = {name: record.fields[name] for name in _PARAMETERS if name in record.fields}
    if "held_out_" not in record.fields:
        return Record(record.name, parameters)
    old = migrate_plant_fields(record.fields)
    history = old["history_"].fields if old["history_"] else {}
    ledger = _build_ledger(old, history) if history else None
    entry_count = ledger.fields["frozen_count"] if ledger else 0
    news = [_store_text(text) for text in [history.get("alarm"), *history.get("news", ())] if text]
    fitted = make_record(
        "FittedModel",
        preprocessor=make_record("Preprocessor", schema=old["schema_"], features=None, missing=[]),
        ledger=ledger,
        checkpoints=[
            make_record("Checkpoint", entry_count=entry_count, state=_build_state(old, history))
        ],
        carried_targets=[],
        remarks=list(map(_store_text, old["remarks_"])),
        news=news,
    )
    return Record(record.name, parameters | {"fitted_": fitted})


def _store_text(text: str) -> Record:
    return make_record("Diagnostic", code="text", values={"text": text})


def _build_state(old: dict[str, Any], history: dict[str, Any]) -> Record:
    ensemble, scoring, check = (old[name].fields for name in ("ensemble_", "scoring_", "held_out_"))
    result_count, centre = history.get("n_results", 0), check["predicted"]["ensemble"]
    results = _build_results(result_count, **old["results_"].fields)
    if result_count:
        _add_chart(results, history)
    evidence = make_record(
        "Evidence",
        results=results,
        calibrations=[ensemble["calibration_"]],
        bounds=[(-np.inf, np.inf)],
        products=[],
        scoring=make_record(
            "ScoringConfig",
            spread_quantile=0.8,
            **{n: scoring[n] for n in ("softness", "prior", "significance")},
        ),
    )
    spread = scoring["check_unit"] * check["scale"]
    checked = _build_results(
        0, check["measured"], centre, spread, check["groups"], 0 * check["flagged"] > 0
    )
    checked.fields["dispositions"] = np.where(check["flagged"], _FLAGGED, _COUNTED)
    note = check["commonest_note"]
    held_out = {name: value for name, value in check.items() if name != "commonest_note"}
    held_out |= {
        "commonest_flag": _store_text(note),
        "centre": centre,
        "spread_unit": scoring["check_unit"],
    }
    first_fit = make_record(
        "FirstFit",
        checks=[Record("HeldOut", held_out)],
        checked=checked,
        evidence=evidence,  # An updated file kept no earlier one.
        remarks=[],
        # The other cautions follow from the check.
        cautions=[_store_text(text) for text in old["cautions_"] if "far from the rest" in text],
        versions={},
    )
    unnamed = {name: value for name, value in ensemble.items() if name != "feature_names_in_"}
    pipeline = make_record(
        "Pipeline",
        domain=old["known_"],
        ensemble=Record("EnsembleRegressor", unnamed),
        explainer=old["explainer_"],
        allowance_level=0.9,
    )
    return make_record(
        "ModelState",
        first_fit=first_fit,
        pipelines=[pipeline],
        evidence=evidence,
        alarm_evidence=history["chart"].fields["evidence"][None] if history else np.zeros((1, 3)),
        result_count=result_count,
    )


def _build_results(
    result_count: int,
    measured: np.ndarray,
    prediction: np.ndarray,
    spread: np.ndarray,
    groups: np.ndarray,
    follows: np.ndarray,
) -> Record:
    count = len(measured)
    return make_record(
        "ScoredResults",
        measured=measured[:, None],
        imputed=measured[:, None],
        prediction=prediction[:, None],
        spread=spread[:, None],
        covered=np.full((count, 1), np.nan),
        normal_scores=np.full((count, 1), np.nan),
        alarms=np.zeros((count, 1), int),
        dispositions=np.full(count, _COUNTED),
        groups=groups,
        follows=follows,
        weights=np.ones(count),
        margins=np.full(count, np.nan),
        positions=np.arange(result_count - count, result_count),
        serials=np.zeros(count, int),
        times=np.full(count, np.nan),
        sample_ids=np.full(count, "", object),
        product_inputs={},
    )


def _add_chart(results: Record, history: dict[str, Any]) -> None:
    """Format 2 charted some rows that it did not rank, so the two line up only at their ends."""
    chart = history["chart"].fields
    columns = {
        "covered": history["inside"],
        "normal_scores": chart["scores"],
        "alarms": chart["alarms"],
    }
    for name, values in columns.items():
        count = min(len(values), len(results.fields[name]))
        results.fields[name][-count:, 0] = values[-count:]


def _build_ledger(old: dict[str, Any], history: dict[str, Any]) -> Record:
    """Decode the ensemble's rows, so that an overlapping export is recognised.

    Only the latest rows' times were kept. The others are put just before the earliest of those.
    """
    schema, encoder = old["schema_"].fields, old["encoder_"].fields
    log = old["ensemble_"].fields["tracker_"].fields["log"].fields
    count, columns = len(log["y"]), iter(log["X"].T)
    inputs = {name: next(columns) for name in encoder["numbers"]}
    for name, shares in encoder["categories"].items():
        indicators = np.column_stack([next(columns) for _ in range(max(len(shares) - 1, 1))])
        labels = np.array(list(shares), object)
        inputs[name] = np.where(
            (indicators == 1).any(1),
            labels[-indicators.shape[1] :][indicators.argmax(1)],
            labels[0],
        )
    for name, value in schema["constants"].items():
        inputs[name] = (
            np.full(count, value, object) if name in schema["labels"] else np.full(count, np.nan)
        )
    times = np.full(count, np.nan)
    if len(known := history["times"][-count:]):
        times = np.r_[known[0] - 1e-6 * np.arange(count - len(known), 0, -1), known]
    blank, zeros = np.full(count, "", object), np.zeros(count, int)
    observations = make_record(
        "Observations",
        inputs=inputs,
        targets=log["y"][:, None],
        censoring=zeros[:, None],
        times=times,
        groups=blank,
        sample_ids=blank,
        source_rows=blank,
    )
    entries = make_record(
        "Entries",
        observations=observations,
        serials=1 + np.arange(count),
        exports=zeros,
        batches=zeros,
        is_confirmed=zeros > 0,
        is_withdrawn=zeros > 0,
    )
    return make_record(
        "Ledger",
        entries=entries,
        is_dated=history["is_dated"],
        serial_count=count,
        export_count=1,
        frozen_count=count,
    )
