"""The table that `predict` returns, and the sentences that go with it."""

from typing import Any

import numpy as np
import pandas as pd

from ensembleuq.metrics import VERDICTS
from ensembleuq.plant.fitted import FittedModel
from ensembleuq.plant.holdout import ENSEMBLE
from ensembleuq.plant.observations import Observations
from ensembleuq.plant.prediction import (
    build_predictor,
    check_predictions,
    decide_rows,
    forecast_table,
)
from ensembleuq.plant.preprocessing import ConvertedTable
from ensembleuq.plant.release import Release
from ensembleuq.plant.reporting.conclusion import describe_status
from ensembleuq.plant.reporting.decisions import format_basis, format_specification
from ensembleuq.plant.reporting.explanations import format_explanations
from ensembleuq.plant.reporting.messages import format_diagnostics, format_flags
from ensembleuq.plant.standing_cautions import list_cautions
from ensembleuq.plant.status import Assessment


class Predictions:
    """One evaluation of a model on a table's rows: the `result`, and the messages about it."""

    def __init__(
        self,
        fitted: FittedModel,
        assessment: Assessment,
        converted: ConvertedTable,
        level: float,
        explain: bool,
    ) -> None:
        self.fitted, self.assessment, self.converted, self.level = (
            fitted,
            assessment,
            converted,
            level,
        )
        targets, rows, release = fitted.schema.targets, converted.rows, assessment.release
        self.forecasts, flags = forecast_table(fitted, converted)
        columns: dict[str, Any] = {}
        for index, forecast in enumerate(self.forecasts if fitted.schema.good is None else []):
            values = forecast.bounded_prediction, *forecast.interval(level).T
            for name, column in zip(("prediction", "lower", "upper"), values, strict=True):
                columns[name_column(targets, index, name)] = column
        decided = release and decide_rows(assessment, release, rows, self.forecasts, flags, level)
        columns["note"] = format_flags(
            [*flags, *([decided.unspecified] if decided else [])], len(rows)
        )
        if decided:
            columns |= {"verdict": decided.verdicts, "probability": decided.probability}
            if len(targets) > 1:
                columns["limiting property"] = np.array([*targets, ""], object)[decided.limiting]
        for index in range(len(targets) * explain):
            columns[name_column(targets, index, "explanation")] = _explain_rows(
                fitted, release, rows, index
            )
        self.result = pd.DataFrame(columns, index=converted.table.index)

    def describe_inputs(self) -> list[str]:
        """The cautions, and what the table showed."""
        cautions = list_cautions(self.fitted, self.assessment)
        checks = check_predictions(self.fitted, self.converted.rows, self.forecasts, self.level)
        lines = [f"CAUTION: {caution}" for caution in format_diagnostics(cautions)]
        if not (status := describe_status(self.assessment, cautions)):
            lines.append(status.advice)
        return lines + format_diagnostics([*self.converted.diagnostics, *checks])

    def describe_result(self) -> list[str]:
        result, release = self.result, self.assessment.release
        lines = [
            f"Rows predicted: {len(result):,}, of which {(result.note != '').sum():,} with a note."
        ]
        if release is not None:
            counts = (f"{(result.verdict == word).sum():,} {word}" for word in VERDICTS)
            rule = format_specification(release.specification)
            lines += [
                f"Verdicts: {', '.join(counts)}.",
                f"They are for {rule}, {format_basis(release, self.level)}.",
            ]
        return lines


def name_column(targets: list[str], index: int, name: str) -> str:
    return f"{targets[index]} {name}" if len(targets) > 1 else name


def _explain_rows(
    fitted: FittedModel, release: Release | None, rows: Observations, index: int
) -> list[str]:
    pipeline, check = fitted.state.pipelines[index], fitted.state.first_fit.checks[index]
    X, flags, _ = pipeline.encode_rows(rows)
    missing: dict[str, Any] = {}
    for flag in (flag for flag in flags if flag.code.endswith("missing")):
        missing[flag.inputs[0]] = missing.get(flag.inputs[0], False) | flag.rows
    values = pipeline.explainer.compute_shapley_values(build_predictor(fitted, release, index), X)
    return format_explanations(
        pipeline.explainer, values, X, missing, check.scores().RMSE[ENSEMBLE]
    )
