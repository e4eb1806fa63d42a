"""Say whether to use a model today, and why."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from ensembleuq.plant.diagnostic import Diagnostic
from ensembleuq.plant.holdout import ENSEMBLE, MEAN, HeldOut
from ensembleuq.plant.release import Release
from ensembleuq.plant.reporting.decisions import (
    COMMONER_GRADE,
    USUAL_RISK,
    compute_grade_scores,
    compute_released_share,
    format_specification,
)
from ensembleuq.plant.reporting.formatting import format_number, format_percent
from ensembleuq.plant.reporting.messages import format_diagnostics
from ensembleuq.plant.status import Assessment
from ensembleuq.plant.updating import describe_latest_performance
from ensembleuq.tables.text import listed


@dataclass(frozen=True)
class Status:
    """Whether a model may release rows now. It is true or false as `may_release` is.

    Attributes
    ----------
    may_release : bool
        If false, `predict` passes no row.
    advice : str
        The sentence with which the summary ends and the report opens.
    reasons : list of str
        Why releases have stopped; empty if they have not.
    """

    may_release: bool
    advice: str
    reasons: list[str]

    def __bool__(self) -> bool:
        return self.may_release

    def __str__(self) -> str:
        return " ".join([self.advice, *self.reasons])


def describe_status(assessment: Assessment, cautions: Sequence[Diagnostic]) -> Status:
    blockers, targets = assessment.blockers, listed(assessment.schema.targets, 6)
    if any(blocker.code == "no_skill" for blocker in blockers):
        advice = "Do not use this model as it stands."
    elif blockers:
        advice = "Use this model as a rough guide only, and release nothing by it."
    elif any(each.code == "wide_intervals" and each.values["rival"] == MEAN for each in cautions):
        advice = (
            f"Use this model's predictions of {targets}, but its intervals are too wide to help."
        )
    else:
        care = ", but mind the cautions" if cautions else ""
        advice = f"Use this model to predict {targets} for rows like those in the table{care}."
    return Status(assessment.may_release, advice, format_diagnostics(blockers))


def describe_evidence(assessment: Assessment) -> list[str]:
    """The figures behind the advice: of the latest results if there are any, or of the check."""
    if latest := list(describe_latest_performance(assessment)):
        return format_diagnostics(latest)
    first_fit, release = assessment.state.first_fit, assessment.get_first_release()
    if assessment.state.result_count:
        return []
    if release and assessment.schema.good is not None:
        sentences = [_describe_grade_accuracy(first_fit.checks[0], release)]
    else:
        checks = zip(first_fit.checks, assessment.schema.targets, strict=True)
        sentences = [_describe_accuracy(check, target) for check, target in checks]
    if release and assessment.may_release:
        sentences.append(_describe_yield(assessment, release))
    return sentences


def _describe_accuracy(check: HeldOut, target: str) -> str:
    scores, level = check.scores(), format_percent(check.level)
    coverage = scores.coverage[ENSEMBLE]
    judgement = (
        "as they should" if coverage >= check.level else f"which is within chance of {level}"
    )
    return (
        f"Its typical error in {target} on held-out rows was "
        f"{format_number(scores.RMSE[ENSEMBLE])}, against {format_number(scores.RMSE[MEAN])} for "
        f"always answering the mean. Its {level} intervals held {coverage:.1%} of those rows, "
        f"{'which is too few' if check.covers_too_little() else judgement}."
    )


def _describe_grade_accuracy(check: HeldOut, release: Release) -> str:
    right, brier = compute_grade_scores(check, release).T.to_dict("index").values()
    return (
        f"It named the right grade for {right[ENSEMBLE]:.1%} of held-out rows, against "
        f"{right[COMMONER_GRADE]:.1%} for always giving the commoner grade. The Brier score, the "
        f"error of its probabilities, was {format_number(brier[ENSEMBLE])} against "
        f"{format_number(brier[COMMONER_GRADE])}."
    )


def _describe_yield(assessment: Assessment, release: Release) -> str:
    risk, rule = release.risk or USUAL_RISK, format_specification(release.specification)
    if not release.rule.supports(risk):
        return (
            f"Too few rows failed to meet {rule} to tell how many such rows would pass: "
            f"a risk of {format_percent(risk)} needs {ceil(1 / risk) - 1} separate cases."
        )
    released = compute_released_share(assessment.state.first_fit, release, risk)
    return (
        f"For {rule}, {'it releases' if release.risk else f'--risk {risk} would release'} about "
        f"{released:.0%} of the rows without a test, and at most {format_percent(risk)} of the "
        "bad ones."
    )
