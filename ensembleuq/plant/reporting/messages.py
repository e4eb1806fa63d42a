"""The sentence for each diagnostic, and the notes for a row's flags."""

from collections.abc import Callable, Sequence
from math import isnan
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ensembleuq.ensemble.alarm import RESULTS_PER_FALSE_ALARM
from ensembleuq.plant.diagnostic import Diagnostic
from ensembleuq.plant.flags import Flag
from ensembleuq.plant.reporting.formatting import format_number, format_percent, pluralise_noun
from ensembleuq.plant.reporting.process_messages import PROCESS_FLAG_MESSAGES, PROCESS_MESSAGES
from ensembleuq.plant.reporting.schema_messages import FLAG_MESSAGES, SCHEMA_MESSAGES
from ensembleuq.tables.text import listed

type Row = dict[str, Any]  # from `identify_row`

_UPDATE = "Keep the model up to date with `ensembleuq update`."
_UNTIL = "No row passes until later results show that the model is right again."


def format_diagnostic(diagnostic: Diagnostic) -> str:
    return MESSAGES[diagnostic.code](**diagnostic.values)


def format_diagnostics(diagnostics: Sequence[Diagnostic]) -> list[str]:
    return [format_diagnostic(diagnostic) for diagnostic in diagnostics]


def format_flags(flags: Sequence[Flag], row_count: int) -> NDArray[np.object_]:
    """Join each row's notes; ``""`` where it has none."""
    texts = np.full(row_count, "", dtype=object)
    for flag in flags:
        texts[flag.rows & (texts != "")] += "; "
        texts[flag.rows] += _format_note(flag.code, flag.inputs, flag.values)
    return texts


def _format_note(flag_code: str, inputs: Sequence[str], values: dict[str, Any]) -> str:
    return NOTES[flag_code](listed(list(inputs), 4), **values)


def format_time(time: float, is_dated: bool) -> str:
    if not is_dated:
        return f"{time:.12g}"
    return f"{pd.Timestamp(round(time), unit='s'):%Y-%m-%d %H:%M}".removesuffix(" 00:00")


def _format_row(row: Row) -> str:
    """Such as ``sample A17 of 2026-01-31 14:00 (#412)``."""
    name = f"sample {row['sample_id'].upper()}" if row["sample_id"] else "the result"
    if not isnan(row["time"]):
        name += f" {'of' if row['is_dated'] else 'at'} {format_time(row['time'], row['is_dated'])}"
    return f"{name} (#{row['serial']})"


def _format_since(since: Row | None) -> str:
    return f"since {_format_row(since)}" if since else "in the first fit's check"


def _format_offset(shift: float) -> str:
    return f"{format_number(abs(shift))} {'above' if shift > 0 else 'below'}"


def _format_drift(target: str, shift: float) -> str:
    return (
        f"The process drifts: later results of {target} lay {_format_offset(shift)} their "
        f"predictions on average, and no input shows why. {_UPDATE}"
    )


def _format_coverage_short(
    target: str, level: float, coverage: float, is_ordered: bool, shift: float | None
) -> str:
    cause = "Intervals and verdicts are less sure than they state."
    if is_ordered:
        cause = (
            _format_drift(target, shift)
            if shift
            else f"They differ from the earlier ones. {_UPDATE}"
        )
    return (
        f"Coverage falls short: the {level:.0%} intervals of {target} held only {coverage:.1%} of "
        f"the {'later' if is_ordered else 'held-out'} rows. {cause}"
    )


def _format_weak_inputs(target: str, own: float, mean: float) -> str:
    return (
        f"The inputs {'may ' * (own < 0.95 * mean)}predict nothing: the ensemble is not clearly "
        f"better than always answering the mean of {target} (held-out RMSE {format_number(own)} "
        f"against {format_number(mean)})."
    )


def _format_too_few_rows(
    target: str, level: float, is_grouped: bool, inferred_group: str | None
) -> str:
    text = (
        f"There are too few {'groups' if is_grouped else 'rows'} to check 95% intervals of "
        f"{target}. The highest level that could be checked is --level {level:g}."
    )
    if inferred_group is not None:
        text += f" If new rows will have these same values of {inferred_group}, --ignore it."
    return text


def _format_intake(
    new_count: int,
    corrected_count: int,
    repeat_count: int,
    too_old_count: int,
    unmeasured_count: int,
) -> str:
    left_out = {
        "that the model already had": repeat_count,
        "too old to add or correct (fit again to include them)": too_old_count,
        "without a result": unmeasured_count,
    }
    reasons = "; ".join(f"{pluralise_noun(n, 'row')} {why}" for why, n in left_out.items() if n)
    corrected = f" Corrected: {corrected_count:,}." if corrected_count else ""
    return f"New results: {new_count:,}.{corrected}" + (f" Left out: {reasons}." if reasons else "")


def _format_performance(
    target: str | None,
    latest_count: int | None,
    level: float,
    covered_count: int,
    count: int,
    rmse: float,
    bias: float,
) -> str:
    subject = "The new results" if latest_count is None else f"The last {latest_count:,}"
    return (
        f"{subject}{f', {target}' if target else ''}: {covered_count:,} of {count:,} inside their "
        f"{level:.0%} intervals; RMSE {format_number(rmse)}; on average {_format_offset(bias)} "
        "the prediction."
    )


def _format_alarm(target: str, change: str, row: Row, caught_up: Row | None) -> str:
    state = f"had caught up by {_format_row(caught_up)}" if caught_up else "has not yet caught up"
    return (
        f"ALARM at {_format_row(row)}: {target} is {change} for its predictions. The model "
        f"{state}. Look for a cause in the process or the laboratory; a steady process raises at "
        f"most one alarm in {RESULTS_PER_FALSE_ALARM:,} results, on average."
    )


def _format_quarantined_results(rows: list[Row]) -> str:
    named = listed([f"{row['target']} {row['value']:g} in {_format_row(row)}" for row in rows], 5)
    return (
        f"Quarantined as implausible, and not learned: {named}. Export the right value, or give "
        f"update --confirm or --withdraw with the number, such as '#{rows[0]['serial']}'."
    )


def _format_quarantined_times(count: int, serial: int, times: list[float], is_dated: bool) -> str:
    before, after = (format_time(time, is_dated) for time in times)
    return (
        f"Quarantined for an implausible time, and not learned: {pluralise_noun(count, 'result')} "
        f"from {after} on, when the one before is from {before}. Export the right times or, if "
        f"these are right, give update --confirm '#{serial}'."
    )


def _format_table_coverage(
    target: str | None, covered_count: int, count: int, learned_count: int
) -> str:
    text = f"Measured results {f'of {target} ' if target else ''}inside their intervals: "
    text += f"{covered_count:,} of {count:,} ({covered_count / count:.0%})."
    learned = f" The model has learned from {learned_count:,} of them, which flatters it."
    return text + (learned if learned_count else "")


def _format_model_age(time: float, age: float, is_dated: bool) -> str:
    hours, span = round(age / 3600), f"{age:g}"
    if is_dated:
        span = (
            pluralise_noun(hours, "hour")
            if hours < 48
            else pluralise_noun(round(hours / 24), "day")
        )
    text = (
        f"The model's last result is {'from' if is_dated else 'at'} {format_time(time, is_dated)}"
    )
    return text + (f", {span} before this table's last row." if age > 0 else ".")


NOTES: dict[str, Callable[..., str]] = {
    **FLAG_MESSAGES,
    **PROCESS_FLAG_MESSAGES,
    "unspecified": "the specification lacks limits for this {}".format,
    "absent_product": "this {} has had too few results lately".format,
}
MESSAGES: dict[str, Callable[..., str]] = {
    **SCHEMA_MESSAGES,
    **PROCESS_MESSAGES,
    "flag": _format_note,
    "carried_results": lambda target, count: (
        f"{target}: {pluralise_noun(count, 'row')} only repeated the result before, as when a "
        "value is carried forward until the next test. Each test counts once."
    ),
    # Cautions of the first fit.
    "stray_result": lambda target, count, row, value: (
        f"{target} is far from the rest in row {row} ({value:g})"
        + (f" and in {pluralise_noun(count - 1, 'other row')}" if count > 1 else "")
        + ". A slip there spoils the fit: correct it or empty the cell, and fit again."
    ),
    "repeated_outlier": lambda target, value, count: (
        f"{target} is {value:g} in {count:,} rows, far from the rest, and is taken as a result. If "
        f"it means 'not tested', give --missing {value:g}, or --missing \"{target}={value:g}\" to "
        "leave the other columns alone."
    ),
    "unspecified_products": lambda keys, labels, targets: (
        f"The specification has no line of {listed(targets, 5)} for {', '.join(keys)} "
        f"{listed(labels, 6)}, so those rows are always undecided. Add the lines and fit again; "
        "leave both limits blank where there is no requirement."
    ),
    "coverage_short": _format_coverage_short,
    "drift": _format_drift,
    "line_better": lambda target, own, line: (
        f"A straight line did better than the ensemble on held-out rows of {target}: RMSE "
        f"{format_number(line)} against {format_number(own)}."
    ),
    "weak_inputs": _format_weak_inputs,
    "wide_intervals": lambda target, rival, own, other: (
        f"The intervals of {target} are wider than they need be: their interval score is "
        f"{format_number(own)}, and the {rival}'s is {format_number(other)}. Updates narrow them."
    ),
    "too_few_rows": _format_too_few_rows,
    "mostly_flagged": lambda target, share, flag: (
        f"{share:.0%} of the held-out rows could not be judged, most often for: "
        f"{format_diagnostic(flag)}. If that column is no setting of the process, --ignore it."
    ),
    # Reasons to release nothing.
    "no_skill": lambda: "The predictions are not clearly better than always answering the mean.",
    "coverage_failed": lambda target, since: (
        f"Too many results of {target} lay outside their intervals, {_format_since(since)}. "
        + _UNTIL
    ),
    "too_many_bad": lambda since: (
        f"More rows were bad than the model expected, {_format_since(since)}. {_UNTIL}"
    ),
    "unsettled_alarm": _format_alarm,
    "unsupported_risk": lambda risk: (
        f"The kept results hold too few bad rows for a risk of {format_percent(risk)}."
    ),
    "adverse_quarantine": lambda row: (
        f"A quarantined result breaks a limit: {_format_row(row)}. No row passes until it is "
        "corrected, confirmed or withdrawn, or enough later results have been ordinary."
    ),
    "no_admitted_results": lambda count: (
        f"The last {count} results were all quarantined, so nothing shows how the process runs now."
    ),
    # An update.
    "intake": _format_intake,
    "marked": lambda withdrawn_count, confirmed_count: (
        f"Withdrawn: {withdrawn_count:,}. Confirmed: {confirmed_count:,}."
    ),
    "performance": _format_performance,
    "would_have_passed": lambda passed_count, bad_passed_count, bad_count: (
        f"The model would have passed {passed_count:,} of the new rows, and {bad_passed_count:,} "
        f"of the {bad_count:,} that were bad."
    ),
    "alarm": _format_alarm,
    "inputs_refitted": lambda: (
        "The model was fitted again to its latest results, to learn a new product or setting."
    ),
    "novel_results": lambda count, inputs: (
        f"Kept but not yet learned: {pluralise_noun(count, 'result')} with a new or rare value of "
        f"{listed(inputs, 5)}. The model fits itself again once it has a dozen such results."
    ),
    "incomplete_results": lambda count, inputs: (
        f"Not learned: {pluralise_noun(count, 'result')} with a missing or stuck input"
        + (f" ({listed(inputs, 5)})." if inputs else ".")
    ),
    "quarantined_results": _format_quarantined_results,
    "quarantined_times": _format_quarantined_times,
    # A prediction.
    "table_coverage": _format_table_coverage,
    "model_age": _format_model_age,
}
