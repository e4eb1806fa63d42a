"""Put a fitted model into words, for the terminal and the report alike."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ensembleuq.plant.fitted import FittedModel
from ensembleuq.plant.holdout import HeldOut
from ensembleuq.plant.release import Release
from ensembleuq.plant.reporting import decisions
from ensembleuq.plant.reporting.conclusion import describe_status
from ensembleuq.plant.reporting.formatting import format_number, pluralise_noun
from ensembleuq.plant.reporting.messages import format_diagnostic, format_diagnostics
from ensembleuq.plant.reporting.schema_messages import describe_columns
from ensembleuq.plant.schema import Schema
from ensembleuq.plant.standing_cautions import list_cautions
from ensembleuq.plant.status import Assessment
from ensembleuq.plant.updating import describe_latest_performance

MAX_ALARMS = 3  # the latest; the report has them all


class History(NamedTuple):
    """What the last update had to say.

    Attributes
    ----------
    news : tuple of str
        What became of its rows, and how the model did on them.
    alarm : str or None
        Its first alarm, if it raised any.
    n_results : int
        The number of results since the first fit.
    """

    news: tuple[str, ...]
    alarm: str | None
    n_results: int


def describe_history(fitted: FittedModel) -> History:
    news = tuple(format_diagnostic(each) for each in fitted.news if each.code != "alarm")
    alarms = (format_diagnostic(each) for each in fitted.news if each.code == "alarm")
    return History(news, next(alarms, None), fitted.state.result_count)


def describe_roles(fitted: FittedModel) -> dict[str, str]:
    roles = describe_columns(fitted.schema, fitted.state.pipelines[0].encoder)
    sensors = fitted.preprocessor.sources.values()
    return roles | dict.fromkeys(sensors, "input, a sensor of the process log")


def describe_design(schema: Schema, check: HeldOut) -> str:
    """Say how the rows were held out."""
    if schema.is_ordered:
        how = f"forward in time by {schema.time}" if schema.time else "in the order of the rows"
        how += ": each predicted from earlier rows only"
        how += f", and never from its own {schema.group}" if schema.group else ""
    elif schema.group is not None:
        how = f"by {schema.group}: each predicted by a fit that saw none of its group"
    else:
        how = "each predicted by a fit that did not see it"
        how += (
            " or the rest of its group" if len(np.unique(check.groups)) < len(check.groups) else ""
        )
    return f"{len(check.groups):,} held-out rows, {how}"


def tabulate_scores(check: HeldOut, release: Release | None) -> pd.DataFrame:
    """The held-out scores as text, with only the digits that mean something."""
    if release is not None and release.specification.good is not None:
        formats = {"grade right": "{:.1%}".format, "Brier score": format_number}
        return decisions.compute_grade_scores(check, release).transform(formats)
    scores = check.scores()
    return pd.DataFrame(
        {
            "RMSE": scores.RMSE.map(format_number),
            "MAE": scores.MAE.map(format_number),
            "R²": scores["R²"].map("{:z.2f}".format),
            f"{check.level:.0%} interval holds": scores.coverage.map("{:.1%}".format),
            "mean width": scores.width.map(format_number),
            "interval score": scores["interval score"].map(format_number),
        }
    ).replace(["nan", "nan%"], "-")


def format_summary(fitted: FittedModel, assessment: Assessment, model_id: str) -> str:
    """The cautions come first, and the advice last."""
    schema, state, roles = fitted.schema, fitted.state, describe_roles(fitted)
    first_fit, release = state.first_fit, assessment.get_first_release()
    cautions, width = list_cautions(fitted, assessment), min(max(map(len, roles)), 32)
    sections = [
        [f"CAUTION: {caution}" for caution in format_diagnostics(cautions)],
        ["Columns", *(f"  {name:<{width}}  {role}" for name, role in roles.items())],
        format_diagnostics(fitted.remarks),
    ]
    label = "At the first fit: " if state.result_count else ""
    for target, check in zip(schema.targets, first_fit.checks, strict=True):
        subject = f"{target}: " if len(schema.targets) > 1 else ""
        title = f"{label}{subject}Checked on {describe_design(schema, check)}"
        sections.append(_indent(title, *_render_table(tabulate_scores(check, release))))
    if release is not None:
        rule = decisions.format_specification(release.specification)
        basis = decisions.format_basis(release, first_fit.level)
        products = decisions.tabulate_first_products(first_fit, release)
        shares = decisions.format_trade_off(decisions.compute_trade_off(first_fit, release))
        sections += [
            _indent(
                f"{label}Verdicts on those rows, for {rule} {basis}",
                *decisions.describe_verdicts(first_fit, release),
                *(_render_table(products) if release.products else []),
            ),
            _indent(
                f"{label}What each risk would cost (the risk is the share of bad rows that pass)",
                *_render_table(shares.T),
                decisions.describe_unsupported_risks(first_fit, release),
            ),
        ]
    if state.result_count:
        latest = [
            *describe_latest_performance(assessment),
            *[*assessment.list_alarms()][-MAX_ALARMS:],
        ]
        title = f"Since the fit: {pluralise_noun(state.result_count, 'result')}"
        sections.append(_indent(title, *format_diagnostics(latest)))
    audit = (
        [decisions.describe_audit(assessment.release)]
        if assessment.release and assessment.may_release
        else []
    )
    sections.append([*audit, f"Model id: {model_id}", describe_status(assessment, cautions).advice])
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _render_table(table: pd.DataFrame) -> list[str]:
    if table.empty:
        return []
    if table.index.name:  # pandas would give the name a line of its own.
        table = table.rename_axis(index=None, columns=table.index.name)
    return table.to_string().splitlines()


def _indent(title: str, *lines: str) -> list[str]:
    return [title, *(f"  {line}" for line in lines if line)]
