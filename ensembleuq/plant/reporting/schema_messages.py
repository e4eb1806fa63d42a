"""The sentences for a schema's diagnostics, a table's columns and a row's flags."""

from collections.abc import Callable

from ensembleuq.plant.diagnostic import Diagnostic
from ensembleuq.plant.encoding import InputEncoder
from ensembleuq.plant.reporting.formatting import pluralise_noun
from ensembleuq.plant.schema import Schema
from ensembleuq.tables.text import listed


def _format_rows_used(
    used_count: int, row_count: int, unmeasured_count: int, targets: list[str], group: str | None
) -> str:
    text = f"Rows: {used_count:,} of {row_count:,} used; left out {unmeasured_count:,} with no "
    text += " or ".join(targets)
    if (other_count := row_count - used_count - unmeasured_count) > 0:
        text += f" and {other_count:,} " + (f"with no {group}" if group else "more")
    return f"{text}."


def _format_missing_inputs(counts: dict[str, int], row_count: int) -> str:
    if not counts:
        return "Missing inputs: none."
    ordered = sorted(counts.items(), key=lambda item: -item[1])
    columns = listed([f"{count:,} in {name}" for name, count in ordered], 6)
    size = f"{pluralise_noun(sum(counts.values()), 'cell')} in {pluralise_noun(row_count, 'row')}"
    return f"Missing inputs: {size}, filled with typical values ({columns})."


def _format_counts(counts: dict[str, int]) -> str:
    return listed([f"{label} ({count:,})" for label, count in counts.items()], 8)


SCHEMA_MESSAGES: dict[str, Callable[..., str]] = {
    "text": lambda text: text,
    # Why a column is set aside.
    "ignored": lambda: "ignored on request",
    "empty": lambda: "empty",
    "constant": lambda: "the same in every row that has it",
    "sparse": lambda missing_count, row_count: (
        f"missing in {missing_count:,} of {row_count:,} rows"
    ),
    "identifier": lambda: "it looks like an id, a row number or free text",
    "other_time": lambda time: f"a date or time; {time!r} orders the rows",
    "earlier_output": lambda target: "an earlier prediction's output",
    "target_copy": lambda target: f"a copy of {target}, perhaps in other units",
    "target_retest": lambda target: f"a second test of {target}",
    "target_part": lambda target: f"a part of {target}",
    "target_verdict": lambda target: f"a verdict made from {target}",
    "target_follow_up": lambda target: "filled in only for some results",
    "target_qualifier": lambda target: f"its signs mark the results of {target} beyond a bound",
    "grade_source": lambda target: "the measurement that the grade is made from",
    # What was made of the rows and cells.
    "rows_used": _format_rows_used,
    "missing_inputs": _format_missing_inputs,
    "sentinels": lambda columns, count, example, row: (
        f"{listed(columns, 20)}: {pluralise_noun(count, 'value')} taken for a code and treated as "
        f"missing, such as {example} in row {row}."
    ),
    "implausible_inputs": lambda column, count, example, row: (
        f"{column}: {pluralise_noun(count, 'value')} far from all others and treated as missing, "
        f"such as {example:g} in row {row}."
    ),
    "filled_times": lambda column, count: (
        f"{column}: {pluralise_noun(count, 'gap')} filled from the row above."
    ),
    "reader_note": lambda text: text,
    "missing_words": lambda column, counts: (
        f"{column}: words read as missing "
        f"({listed([f'{count:,} x {word!r}' for word, count in counts.items()], 10)})."
    ),
    "grades": lambda good, good_count, bad_counts: (
        f"Grades: {good} ({good_count:,}) is good. Counted as bad: {_format_counts(bad_counts)}."
    ),
    "unknown_grades": lambda column, counts: (
        f"{column}: labels that the fit never saw are not taken as results: "
        f"{_format_counts(counts)}. If one is a grade, fit again."
    ),
    "blank_may_be_zero": lambda column: (
        f"{column}: a blank is read as missing, but its rows have different results. If it is an "
        f'ingredient and a blank means that none was used, give --zero-if-blank "{column}".'
    ),
    "detected_groups": lambda count, shared: (
        f"The rows form {count:,} groups that share {listed(shared, 6)}, as the specimens of one "
        "board do. Each is held out whole."
    ),
    "too_few_detected_groups": lambda count, shared: (
        f"The rows form {count:,} groups that share {listed(shared, 6)}. They are too few to hold "
        "out, so the check speaks only for further rows of these groups."
    ),
    "serial_correlation": lambda: (
        "Each row's error resembles that of the row before, as in a log, so the rows are taken to "
        "be in time order."
    ),
}


def _format_range(name: str, low: float, high: float) -> str:
    return f"{name} far outside the training range ({low:g} to {high:g})"


def _format_changed_constant(name: str, value: float | str) -> str:
    if value == "":
        return f"{name} was nearly always blank"
    return f"{name} was always {value if isinstance(value, str) else format(value, '.12g')}"


FLAG_MESSAGES: dict[str, Callable[..., str]] = {
    "missing": "missing {}".format,
    "informative_missing": "missing {}".format,
    "minor_missing": "missing {} (allowed for)".format,
    "out_of_range": _format_range,
    "implausible": _format_range,
    "unseen_label": "unseen {}".format,
    "rare_level": lambda name, count: (
        f"rare value of {name} (seen {pluralise_noun(count, 'time')})"
    ),
    "changed_constant": _format_changed_constant,
    "sparse_value": "{} was mostly blank, and is no input".format,
    "new_value": "unseen value of {}".format,
    "too_small": "{} far smaller than any seen; check its unit".format,
    "new_combination": "new combination of {}".format,
    "stuck": "{} has stopped changing; check its sensor".format,
}


def format_schema_diagnostic(diagnostic: Diagnostic) -> str:
    return SCHEMA_MESSAGES[diagnostic.code](**diagnostic.values)


def describe_columns(schema: Schema, encoder: InputEncoder) -> dict[str, str]:
    """Say for every column how it was used, or why it was not."""
    roles = dict.fromkeys(schema.targets, "the target" if len(schema.targets) == 1 else "a target")
    roles |= dict.fromkeys(schema.numbers, "input, a number")
    for name, shares in encoder.categories.items():
        roles[name] = f"input, a category ({listed(list(shares), 6)})"
    for name in roles.keys() & schema.zero_if_blank:
        roles[name] += "; a blank means that none was used"
    roles |= dict.fromkeys(schema.time_columns, "not an input: it puts the rows in time order")
    for name, reason in schema.set_aside.items():
        is_learned = name in encoder.numbers or name in encoder.categories  # since the fit
        text = f"set aside: {format_schema_diagnostic(reason)}"
        roles[name] = roles.get(name, "input, a number") if is_learned else text
    if schema.sample_id is not None:
        roles[schema.sample_id] = "not an input: the id by which an update recognises a sample"
    if schema.group is not None:
        roles[schema.group] = "not an input: rows that share it are held out together"
    return roles
