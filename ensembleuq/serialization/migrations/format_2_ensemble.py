"""Migrate the ensemble records of format 2 to format 3."""

from math import inf
from typing import Any

from ensembleuq.serialization.records import Record, make_record


def migrate_record(record: Record) -> Record:
    """Format 2 kept a predictor's parts on the ensemble itself, and knew no bounds."""
    if record.name != "EnsembleRegressor":
        return record
    values = record.fields | {"bounds": None}
    if "calibration_" in values:
        values |= {"predictor_": _extract_predictor(values), "bounds_": (-inf, inf)}
    for key in ("estimators_", "blend_", "support_", "for_relatives_"):
        values.pop(key, None)
    return Record(record.name, values)


def _extract_predictor(values: dict[str, Any]) -> Record:
    members = values["estimators_"]
    if values["blend_"] is None:
        return make_record("BaggedPredictor", members=members)
    blend = make_record("Blend", members=members, **values["blend_"].fields)
    predictor = make_record("BlendPredictor", blend=blend, novelty_detector=values["support_"])
    if (by_row := values["for_relatives_"]) is None:
        return predictor
    return make_record(
        "GroupRouter",
        groups=values["relatives_"],
        new_group_predictor=predictor,
        new_group_calibration=values["calibration_"],
        known_group_predictor=by_row.fields["predictor_"],
        known_group_calibration=by_row.fields["calibration_"],
    )
