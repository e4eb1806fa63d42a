"""Decide the role of each column of a table."""

from collections import Counter
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ensembleuq.plant.association import detect_informative_blanks
from ensembleuq.plant.diagnostic import Diagnostic, make_diagnostic
from ensembleuq.plant.schema import cells
from ensembleuq.plant.schema.conversion import fill_blank_doses
from ensembleuq.plant.schema.definition import Schema, SchemaSettings
from ensembleuq.plant.schema.grades import count_bad_grades, encode_grades
from ensembleuq.plant.schema.identifiers import (
    MIN_UNNAMED_GROUPS,
    has_id_name,
    is_identifier,
    is_sample_key,
)
from ensembleuq.plant.schema.leaks import detect_leaks, is_censored_by, is_qualifier
from ensembleuq.plant.schema.sentinels import (
    assign_declared_codes,
    detect_sentinels,
    get_sentinel_mask,
)
from ensembleuq.plant.schema.times import combine_time_parts, detect_time_parts
from ensembleuq.plant.values import (
    MAX_FILLED_SHARE_OF_EMPTY,
    fold_case,
    get_missing_mask,
    get_spellings,
)
from ensembleuq.tables.metadata import get_read_metadata

MIN_ROWS = 20
MAX_LABELS_ON_REQUEST = 200
MAX_TESTED_ROWS = 2000

type Arrays = dict[str, NDArray]


def infer_schema(table: Any, settings: SchemaSettings) -> Schema:
    """Give every column a role.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> table = pd.DataFrame({"n": range(20), "glue": rng.random(20), "IB": rng.random(20)})
    >>> schema = infer_schema(table, SchemaSettings(["IB"]))
    >>> schema.inputs, schema.set_aside["n"].code
    (['glue'], 'identifier')
    """
    table = cells.convert_to_pandas(table)
    columns = cells.get_columns(table)
    _check_settings(columns, settings)
    metadata = get_read_metadata(table)
    schema = Schema(
        list(settings.targets),
        settings.good,
        settings.group,
        sample_id=settings.sample_id,
        zero_if_blank=list(settings.zero_if_blank),
        is_group_declared=settings.group is not None,
        decimal=metadata.decimal,
        date_order=metadata.date_order,
    )
    arrays, dates = _convert_columns(columns, schema, settings)
    results = {name: _get_results(name, arrays.pop(name), schema) for name in schema.targets}
    is_measured = np.asarray(~np.isnan(np.column_stack(list(results.values()))).all(axis=1))
    _choose_time(arrays, dates, is_measured, schema, settings)

    reserved = {schema.group, schema.sample_id, *schema.time_columns}
    candidates = {name: values for name, values in arrays.items() if name not in reserved}
    schema.set_aside = {name: make_diagnostic("ignored") for name in settings.ignore}
    for name in [name for name in dates if name not in reserved]:
        reason = _classify_uninformative(dates[name][is_measured])
        schema.set_aside[name] = reason or make_diagnostic("other_time", time=schema.time)
    schema.set_aside |= _find_qualifiers(candidates, results, list(columns), schema)
    schema.set_aside |= _find_leaks(candidates, results, schema, settings)
    for name, reason in schema.set_aside.items():
        # It could also be an ingredient with a strong effect, so a new row that has it is noted.
        if reason.code == "target_follow_up" and get_missing_mask(arrays[name]).mean() > 0.5:
            schema.constants[name] = ""
            if arrays[name].dtype == object:
                schema.labels[name] = []
    candidates = {name: v for name, v in candidates.items() if name not in schema.set_aside}
    _assign_inputs(candidates, results, is_measured, schema, settings)
    _assign_identifiers(candidates, is_measured, schema)

    if not schema.inputs and not settings.has_process_log:
        reasons = [f" {n!r}: {d.code.replace('_', ' ')}." for n, d in schema.set_aside.items()]
        raise ValueError(
            f"No column is left to predict {schema.target!r} from (see --use)."
            + "".join(reasons[:5])
        )
    used = {*schema.targets, *schema.time_columns, *schema.inputs, *schema.constants}
    schema.sentinels = {name: codes for name, codes in schema.sentinels.items() if name in used}
    schema.spans = {name: span for name, span in schema.spans.items() if name in used}
    schema.set_aside = {
        name: schema.set_aside[name] for name in columns if name in schema.set_aside
    }
    return schema


def _check_settings(columns: dict[str, pd.Series], settings: SchemaSettings) -> None:
    inputs = {*settings.use, *settings.zero_if_blank} - {*settings.targets}
    keys = {settings.group, settings.time, settings.sample_id} - {None}
    named = sorted(map(str, [*settings.targets, *keys, *{*settings.ignore}, *inputs]))
    cells.require_columns(columns, named)
    repeated = [name for name, count in Counter(named).items() if count > 1]
    if repeated := repeated or [n for n in settings.targets if n in settings.zero_if_blank]:
        raise ValueError(f"Column {repeated[0]!r} was given two roles; it can have only one.")


def _convert_columns(
    columns: dict[str, pd.Series], schema: Schema, settings: SchemaSettings
) -> tuple[Arrays, Arrays]:
    """Return the numbers and labels without their sentinels, and the dates."""
    declared = assign_declared_codes(settings.missing, columns)
    arrays, dates, readings = {}, {}, {}
    for name, column in columns.items():
        if name in settings.ignore:
            continue
        if name in schema.targets:
            arrays[name] = _convert_target(name, column, declared[name], schema)
        elif (kind := cells.infer_kind(column, schema.decimal, schema.date_order)) == "datetime":
            dates[name], date_order = cells.convert_dates(column, schema.date_order)
            schema.date_order = schema.date_order or date_order
            continue
        elif kind == "number":
            arrays[name] = cells.convert_numbers(column, schema.decimal)
        else:
            arrays[name] = cells.convert_labels(column)
        if arrays[name].dtype != object:
            readings[name] = arrays[name][~get_sentinel_mask(arrays[name], declared[name])]

    detected = detect_sentinels(readings, conventional_only=settings.use)
    for name, values in arrays.items():
        if codes := declared[name] + detected.get(name, []):
            schema.sentinels[name] = codes
        is_sentinel = get_sentinel_mask(values, codes)
        if name in schema.zero_if_blank:
            values = fill_blank_doses(values, columns[name])
        arrays[name] = np.where(is_sentinel, "" if values.dtype == object else np.nan, values)
        if name in readings and len(filled := arrays[name][~np.isnan(arrays[name])]):
            schema.spans[name] = float(filled.min()), float(filled.max())
    return arrays, dates


def _convert_target(name: str, column: pd.Series, codes: list, schema: Schema) -> NDArray:
    if schema.good is not None:
        return cells.convert_labels(column)
    values = cells.convert_numbers(column, schema.decimal, is_target=True)
    if column.dtype.kind not in "iufm":
        labels = cells.convert_labels(column)
        is_word = np.isnan(values) & (labels != "") & ~get_sentinel_mask(labels, codes)
        if is_word.sum() > np.isfinite(values).sum():
            raise ValueError(
                f"The target {name!r} must hold numbers, not values like {labels[is_word][0]!r}. "
                "If it is a grade, name the label that conforms with --good."
            )
    return values


def _get_results(name: str, values: NDArray, schema: Schema) -> NDArray:
    if schema.good is not None:
        bad_counts = count_bad_grades(name, values, schema.good)
        schema.labels[name] = list(get_spellings(values))
        codes = pd.factorize(fold_case(values[values != ""]))[0]
        schema.is_sorted_by_grade |= bool(np.all(np.diff(codes) >= 0))
        values = encode_grades(values, schema.good)
        counts = {"good_count": int(np.nansum(values)), "bad_counts": bad_counts}
        schema.diagnostics.append(make_diagnostic("grades", good=schema.good, **counts))
    measured = values[~np.isnan(values)]
    if len(measured) < MIN_ROWS:
        raise ValueError(
            f"{name!r} has a value in {len(measured)} rows; a fit needs at least {MIN_ROWS}."
        )
    if not np.ptp(measured):
        raise ValueError(f"The target {name!r} is the same in every row: nothing to predict.")
    return values


def _choose_time(
    arrays: Arrays, dates: Arrays, is_measured: NDArray, schema: Schema, settings: SchemaSettings
) -> None:
    if (time := settings.time) is not None:
        values = (arrays | dates)[time]
        if values.dtype == object:
            raise ValueError(f"The time column {time!r} holds text, not dates or numbers.")
        if _classify_uninformative(values[is_measured]):
            raise ValueError(
                f"The time column {time!r} has one value or none, so it orders nothing."
            )
    elif settings.group in dates:
        time = settings.group
    else:
        usable = [name for name in dates if not _classify_uninformative(dates[name][is_measured])]
        # A mostly empty one, such as the day of a retest, is the last choice.
        time = min(usable, key=lambda n: np.isnan(dates[n][is_measured]).mean() > 0.5, default=None)
    schema.time, schema.is_dated = time, time in dates
    if time is None:
        declared = {*settings.use, *settings.zero_if_blank, settings.sample_id}
        if parts := detect_time_parts({n: v for n, v in arrays.items() if n not in declared}):
            seconds = combine_time_parts({part: arrays[name] for part, name in parts.items()})
            if np.isnan(seconds).mean() < 0.5 and not _classify_uninformative(seconds[is_measured]):
                schema.time, schema.time_parts, schema.is_dated = (
                    "-".join(parts.values()),
                    parts,
                    True,
                )
    if schema.time is None and settings.has_process_log:
        raise ValueError(
            "With a process log, the table needs a time column that says when each sample was "
            "taken. Name it with --time."
        )


def _find_qualifiers(
    candidates: Arrays, results: Arrays, names: list[str], schema: Schema
) -> dict[str, Diagnostic]:
    """Columns of < and > signs that belong to a target. Those of an input stay inputs."""
    found = {}
    for name in [name for name, values in candidates.items() if is_qualifier(values)]:
        distances = {target: names.index(target) - names.index(name) for target in results}
        for target in sorted(results, key=lambda target: abs(distances[target] - 0.25)):
            is_adjacent = abs(distances[target]) == 1
            is_free = schema.good is None and target not in schema.qualifiers
            if is_free and is_censored_by(candidates[name], results[target], is_adjacent):
                schema.qualifiers[target] = name
                found[name] = make_diagnostic("target_qualifier", target=target)
                break
    return found


def _find_leaks(
    candidates: Arrays, results: Arrays, schema: Schema, settings: SchemaSettings
) -> dict[str, Diagnostic]:
    leaks = {}
    for target, y in results.items():
        rows = _sample_measured_rows(y)
        sample = {name: v[rows] for name, v in candidates.items() if name not in schema.set_aside}
        subject = target if len(results) > 1 else "the target"
        for name, code in detect_leaks(sample, y[rows], target).items():
            if name not in settings.use:
                leaks[name] = make_diagnostic(code, target=subject)
    return leaks


def _assign_inputs(
    candidates: Arrays,
    results: Arrays,
    is_measured: NDArray,
    schema: Schema,
    settings: SchemaSettings,
) -> None:
    informative_blanks = set()
    for y in results.values():
        rows = _sample_measured_rows(y)
        sample = {name: values[rows] for name, values in candidates.items()}
        informative_blanks.update(detect_informative_blanks(sample, y[rows]))
    for name, all_values in candidates.items():
        values, is_text = all_values[is_measured], all_values.dtype == object
        is_declared = name in settings.use or name in schema.zero_if_blank
        missing_count = int(get_missing_mask(values).sum())
        is_empty = len(values) - missing_count <= MAX_FILLED_SHARE_OF_EMPTY * len(values)
        labels = list(get_spellings(values)) if is_text else []
        reason: Diagnostic | None
        if len(values) / 2 < missing_count < len(values) and not is_declared:
            reason = make_diagnostic("sparse", missing_count=missing_count, row_count=len(values))
            if is_empty or name in informative_blanks:
                schema.constants[name] = ""
        elif reason := _classify_uninformative(values):
            is_constant = reason.code == "constant"
            value = (labels[0] if is_text else float(np.nanmax(values))) if is_constant else ""
            schema.constants[name] = value
        elif not is_declared and is_identifier(name, all_values, results[schema.target]):
            reason = make_diagnostic("identifier")
        elif len(labels) > MAX_LABELS_ON_REQUEST:
            raise ValueError(f"{name!r} has over {MAX_LABELS_ON_REQUEST} labels, too many to use.")
        else:
            (schema.categories if is_text else schema.numbers).append(name)
        if reason:
            schema.set_aside[name] = reason
        is_read = not reason or name in schema.constants
        # In an empty column an amount may be a new ingredient, but a word is likely a remark.
        if is_read and is_text and (is_declared or not is_empty):
            schema.labels[name] = labels[:MAX_LABELS_ON_REQUEST]
        could_be_dose = is_text or np.nanmin(values, initial=np.inf) > 0
        if is_read and name in informative_blanks and could_be_dose and not is_declared:
            schema.diagnostics.append(make_diagnostic("blank_may_be_zero", column=name))


def _assign_identifiers(candidates: Arrays, is_measured: NDArray, schema: Schema) -> None:
    """The group is the id that rows most often share, as the specimens of one board do."""
    identifiers = [name for name, reason in schema.set_aside.items() if reason.code == "identifier"]
    repeat_counts = {}
    for name in sorted(identifiers, key=lambda name: not has_id_name(name)):
        values = candidates[name][is_measured]
        if schema.sample_id is None and is_sample_key(name, values):
            schema.sample_id = name
        values = values[~get_missing_mask(values)]
        keys = fold_case(values) if values.dtype == object else values
        counts = np.bincount(pd.factorize(keys)[0], minlength=1)
        if schema.time is None:  # "ok" among remarks ties no rows together
            is_group = has_id_name(name) or counts.max() <= is_measured.sum() / 5
        else:  # A check forward in time already meets each new batch of a few long ones.
            is_group = has_id_name(name) and len(counts) >= MIN_UNNAMED_GROUPS
        if is_group and counts.max() > 1:
            repeat_counts[name] = len(values) - len(counts)
    if schema.group is None and repeat_counts:
        schema.group = max(repeat_counts, key=repeat_counts.__getitem__)
        del schema.set_aside[schema.group]


def _classify_uninformative(values: NDArray) -> Diagnostic | None:
    filled = values[~get_missing_mask(values)]
    if not len(filled):
        return make_diagnostic("empty")
    filled = fold_case(filled) if values.dtype == object else filled
    return make_diagnostic("constant") if (filled == filled[0]).all() else None


def _sample_measured_rows(y: NDArray) -> NDArray:
    rows = np.flatnonzero(~np.isnan(y))
    return rows[:: ceil(len(rows) / MAX_TESTED_ROWS)]
