"""One self-contained HTML page about a fitted `PlantModel`."""

import os
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from sklearn.metrics import brier_score_loss

from ensembleuq.atomic import replace_atomically
from ensembleuq.file_names import check_report_name
from ensembleuq.plant.fitted import FittedModel
from ensembleuq.plant.holdout import ENSEMBLE
from ensembleuq.plant.model import PlantModel
from ensembleuq.plant.prediction import build_predictor
from ensembleuq.plant.preprocessing import select_results
from ensembleuq.plant.release import Release, combine_tested_scores
from ensembleuq.plant.reporting import charts, conclusion, decisions, summary
from ensembleuq.plant.reporting.effects import compute_effects
from ensembleuq.plant.reporting.formatting import format_number, format_percent
from ensembleuq.plant.reporting.messages import format_diagnostics
from ensembleuq.plant.standing_cautions import list_cautions
from ensembleuq.plant.state import FirstFit
from ensembleuq.plant.status import Assessment
from ensembleuq.plots.decisions import plot_reliability, plot_trade_off

MIN_EFFECT = 0.5  # of the typical error: an input that does less has little effect


def write_report(
    model: PlantModel,
    table: pd.DataFrame | None,
    path: str | os.PathLike[str],
    lower_limit: float | None = None,
    upper_limit: float | None = None,
    source: str = "",
) -> None:
    """Write a conclusion about the model, and its evidence, as one HTML file that needs no network.

    Parameters
    ----------
    model : PlantModel
        A fitted model.
    table : DataFrame or None
        The table that it was fitted to. None takes the rows that the model keeps for updates.
    path : str or path
        The file to write.
    lower_limit, upper_limit : float, optional
        In place of the model's own. With a limit, the report shows how many rows can be released.
    source : str, optional
        Where the table came from, shown under the title.
    """
    check_report_name(path)
    assessment, fitted = model.assess_evidence(lower_limit, upper_limit), model.fitted_
    state, cautions = fitted.state, list_cautions(fitted, assessment)
    columns, targets = summary.describe_roles(fitted), fitted.schema.targets
    first_release, recent_products = assessment.get_first_release(), None
    if state.result_count and assessment.release and lower_limit is upper_limit is None:
        recent_products = decisions.tabulate_recent_products(assessment, assessment.release)

    templates = Environment(
        loader=PackageLoader("ensembleuq.plant.reporting", "."),
        autoescape=True,
        undefined=StrictUndefined,
    )
    labels = [label for shares in model.encoder_.categories.values() for label in shares]
    templates.filters |= {
        "number": format_number,
        "isolated": _build_isolation_filter([*columns, *labels]),
    }
    page = templates.get_template("page.html").render(
        model=model,
        title=", ".join(targets),
        source=source,
        status=conclusion.describe_status(assessment, cautions),
        evidence=conclusion.describe_evidence(assessment),
        cautions=format_diagnostics(cautions),
        result_count=state.result_count,
        alarms=format_diagnostics(list(assessment.list_alarms())[::-1]),
        recent_products=recent_products,
        audit=assessment.release and decisions.describe_audit(assessment.release),
        properties=[
            _describe_target(fitted, assessment, table, index) for index in range(len(targets))
        ],
        releasing=first_release and _describe_releasing(state.first_fit, first_release),
        columns=columns,
        versions=state.first_fit.versions,
        max_points=charts.MAX_POINTS,
    )
    with replace_atomically(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _describe_target(
    fitted: FittedModel, assessment: Assessment, table: pd.DataFrame | None, index: int
) -> dict[str, Any]:
    schema, pipeline = fitted.schema, fitted.state.pipelines[index]
    check = fitted.state.first_fit.checks[index]
    images = charts.render_error_charts(check, schema.is_ordered) if schema.good is None else {}
    if control := charts.render_control_chart(assessment, index):
        images["control"] = control
    predict, min_span = (
        build_predictor(fitted, assessment.release, index),
        MIN_EFFECT * check.scores().RMSE[ENSEMBLE],
    )
    return {
        "name": schema.targets[index],
        "level": format_percent(check.level),
        "design": summary.describe_design(schema, check),
        "scores": summary.tabulate_scores(check, assessment.get_first_release()),
        "effects": compute_effects(
            pipeline.explainer, predict, _encode_rows(fitted, table, index), min_span
        ),
        "input_count": len(pipeline.explainer.inputs),
        "member_count": len(pipeline.ensemble.estimators_),
        "checked_count": len(check.measured),
        "charts": images,
    }


def _encode_rows(fitted: FittedModel, table: pd.DataFrame | None, index: int) -> np.ndarray:
    pipeline = fitted.state.pipelines[index]
    if table is not None and fitted.preprocessor.features is None:
        rows = fitted.preprocessor.convert_table(table, None, with_results=True).rows
        return pipeline.encoder.encode(select_results(rows, fitted.schema)[0])
    if pipeline.ensemble.tracker_ is None:
        raise ValueError("This model kept no rows, so its report needs the table.")
    return pipeline.ensemble.tracker_.log.X


def _describe_releasing(first_fit: FirstFit, release: Release) -> dict[str, Any]:
    checked, shares = first_fit.checked, decisions.compute_trade_off(first_fit, release)
    scores = release.score_results(checked)
    conforms = ~release.find_breaches(checked).any(axis=1)[scores.is_specified]
    chance = release.rule.probability(combine_tested_scores(scores, checked))[scores.is_specified]
    images = {"reliability": charts.render_chart(plot_reliability, conforms, chance)}
    if not shares.empty:
        images["trade_off"] = charts.render_chart(plot_trade_off, shares)
    return {
        "charts": images,
        "specification": decisions.format_specification(release.specification),
        "basis": decisions.format_basis(release, first_fit.level),
        "verdicts": decisions.describe_verdicts(first_fit, release),
        "products": decisions.tabulate_first_products(first_fit, release)
        if release.products
        else None,
        "trade_off": decisions.format_trade_off(shares),
        "unsupported": decisions.describe_unsupported_risks(first_fit, release),
        "brier": [brier_score_loss(conforms, chance, pos_label=True), conforms.var()],
    }


def _build_isolation_filter(names: Iterable[str]) -> Callable[[str], Markup]:
    """A filter that keeps a name written from right to left from reordering the words round it."""
    foreign = sorted((name for name in names if not name.isascii()), key=len, reverse=True)
    pattern = re.compile(f"({'|'.join(map(re.escape, foreign)) or '(?!)'})")

    def isolate_names(text: str) -> Markup:
        pieces = enumerate(pattern.split(text))
        return Markup().join(Markup("<bdi>%s</bdi>") % p if i % 2 else p for i, p in pieces)

    return isolate_names
