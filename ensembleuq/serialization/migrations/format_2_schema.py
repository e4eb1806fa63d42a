"""Migrate the schema records of format 2 to format 3."""

from typing import Any

from ensembleuq.serialization.records import Record, make_record


def migrate_plant_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """Replace a fitted PlantModel's `roles_`, `codes_` and `decimal_` by `schema_`, and restate its
    `encoder_` and `known_`. The other fields are returned as they are."""
    fields = dict(fields)
    old_encoder, known = fields["encoder_"].fields, fields["known_"].fields
    numbers = {name: seen | {"repeated": []} for name, seen in old_encoder["numbers"].items()}
    encoder = make_record("Encoder", numbers=numbers, categories=old_encoder["categories"])
    domain = make_record(
        "TrainingDomain",
        encoder=encoder,
        ranges=known["ranges"],
        constants=known["constants"],
        informative_blanks=[],
        stuck_detector=make_record("StuckSensorDetector", repeat_limits={}, time_step=0.0),
    )
    schema = _build_schema(fields)
    for name in ("roles_", "codes_", "decimal_"):
        fields.pop(name, None)
    return fields | {"schema_": schema, "encoder_": encoder, "known_": domain}


def _build_schema(fields: dict[str, Any]) -> Record:
    roles, constants = fields["roles_"].fields, fields["known_"].fields["constants"]
    history = fields["history_"].fields if fields.get("history_") else {}
    labels = {
        name: list(shares) for name, shares in fields["encoder_"].fields["categories"].items()
    }
    labels |= {name: [v] for name, v in constants.items() if isinstance(v, str) and v}
    measured = fields["held_out_"].fields["measured"]
    return make_record(
        "Schema",
        **{name: roles[name] for name in ("group", "time", "numbers", "categories")},
        targets=[roles["target"]],
        good=fields.get("good"),
        set_aside={
            name: make_record("Diagnostic", code="text", values={"text": text})
            for name, text in roles["set_aside"].items()
        },
        constants=constants,
        zero_if_blank=list(roles.get("unused", ())),
        labels=labels,
        sentinels=fields["codes_"],
        spans={roles["target"]: (float(measured.min()), float(measured.max()))},
        is_dated=history.get("is_dated", roles["time"] is not None),
        is_group_declared=fields["group"] is not None,
        in_row_order=roles.get("in_row_order", False),
        decimal=fields.get("decimal_"),
        date_order=history.get("date_order"),
    )
