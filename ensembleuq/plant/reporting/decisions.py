"""What releasing rows by a model's verdicts did, and what each risk would cost."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy from sklearn.metrics import brier_score_loss

from ensembleuq.ensemble.decision import RISKS
from ensembleuq.plant.holdout import ENSEMBLE, LINE, MEAN, HeldOut
from ensembleuq.plant.products import label_products
from ensembleuq.plant.release import Release
from ensembleuq.plant.reporting.formatting import format_percent, format_share
from ensembleuq.plant.results import FLAGGED, ScoredResults
from ensembleuq.plant.selection_bias import recommend_audit_share
from ensembleuq.plant.specification import Specification
from ensembleuq.plant.state import FirstFit
from ensembleuq.plant.status import Assessment

USUAL_RISK = 0.05
COMMONER_GRADE = "commoner grade"


def format_specification(specification: Specification) -> str:
    """Word what conforms, such as "IB at least 0.35"."""
    table = specification.limits
    if specification.good is not None:
        return f"{table.targets[0]} = {specification.good}"
    if table.keys:
        return f"the limits on {', '.join(specification.targets)} by {' and '.join(table.keys)}"
    rules = []
    for target, lower, upper in zip(table.targets, table.lower, table.upper, strict=True):
        limits = {"at least": lower, "at most": upper}
        if words := [f"{how} {x:.12g}" for how, x in limits.items() if np.isfinite(x)]:
            rules.append(f"{target} {' and '.join(words)}")
    return ", ".join(rules)


def format_basis(release: Release, level: float) -> str:
    """Word what it takes to pass."""
    if release.risk is None:
        return f"at the {format_percent(level)} level"
    each = f" within each {' and '.join(release.products)}" if release.products else ""
    return f"at a risk of {format_percent(release.risk)}{each}"


def describe_verdicts(first_fit: FirstFit, release: Release) -> list[str]:
    """Say how the verdicts of the check's rows compare with their measurements."""
    verdicts = release.judge_results(first_fit.checked, first_fit.level, release.risk)
    is_bad, is_passed = release.find_breaches(first_fit.checked).any(axis=1), verdicts == "pass"
    if_none_bad = "no held-out row was bad, so this is unknown"
    return [
        f"Bad rows passed: {format_share(is_passed[is_bad], if_none_bad)}",
        f"Passed rows that were bad: {format_share(is_bad[is_passed], 'no row passed')}",
        f"Rows left undecided: {format_share(verdicts == 'undecided', '')}",
    ]


def compute_released_share(first_fit: FirstFit, release: Release, risk: float) -> float:
    return float(np.mean(release.judge_results(first_fit.checked, first_fit.level, risk) == "pass"))


def compute_trade_off(first_fit: FirstFit, release: Release) -> pd.DataFrame:
    """As `ReleaseRule.trade_off`, on the check's rows. One with a note is never released."""
    risks = sorted(filter(release.rule.supports, {*RISKS, release.risk or USUAL_RISK}))
    released = np.array([compute_released_share(first_fit, release, risk) for risk in risks])
    return pd.DataFrame({"released": released, "to the laboratory": 1 - released}, risks)


def format_trade_off(shares: pd.DataFrame) -> pd.DataFrame:
    return shares.map("{:.0%}".format).rename(index=format_percent).rename_axis("risk")


def describe_unsupported_risks(first_fit: FirstFit, release: Release) -> str:
    """Why the trade-off lacks its smallest risks; empty if it has them all."""
    if not (lacking := [risk for risk in RISKS if not release.rule.supports(risk)]):
        return ""
    text = release.rule.shortage(max(lacking))
    if release.find_breaches(first_fit.checked).any(axis=1).sum() < release.rule.bad.sum():
        text += " The threshold ranks the whole table's bad rows; the check tests its later half."
    return text


def describe_audit(release: Release) -> str:
    rule, risk = release.rule, release.risk or USUAL_RISK
    share = recommend_audit_share(float(np.average(rule.bad, weights=rule.weights)), risk)
    return (
        f"Keep testing {format_percent(share)} of the released rows, chosen at random, and give "
        "their results to update: only they can show what the model lets through."
    )


def tabulate_first_products(first_fit: FirstFit, release: Release) -> pd.DataFrame:
    """Each product's share released and realised risk, on the check's rows."""
    verdicts = release.judge_results(first_fit.checked, first_fit.level, release.risk)
    return _tabulate_products(first_fit.checked, release, verdicts == "pass")


def tabulate_recent_products(assessment: Assessment, release: Release) -> pd.DataFrame:
    """The same for the results since the fit, by the verdicts that they had at the time."""
    rows = assessment.results.select(
        assessment.is_recent & (assessment.results.dispositions <= FLAGGED)
    )
    return _tabulate_products(rows, release, rows.margins > 0)


def compute_grade_scores(check: HeldOut, release: Release) -> pd.DataFrame:
    """How often the likelier grade was the true one, and the mean squared error of its chance."""
    chances = {
        ENSEMBLE: release.probability(release.checked(check)),
        LINE: check.predicted[LINE].clip(0, 1),
        COMMONER_GRADE: check.predicted[MEAN].clip(0, 1),
    }
    is_good = ~release.is_bad(check.measured)
    scores = {
        method: [
            np.mean((chance > 0.5) == is_good),
            brier_score_loss(is_good, chance, pos_label=True),
        ]
        for method, chance in chances.items()
    }
    return pd.DataFrame(scores, ["grade right", "Brier score"]).T


def _tabulate_products(
    results: ScoredResults, release: Release, is_passed: NDArray
) -> pd.DataFrame:
    """The shares use the rows' weights, which allow for released rows being tested less often."""
    labels = label_products(results.product_inputs, release.products, len(results), fold_case=False)
    is_bad, rows = release.find_breaches(results).any(axis=1), {}
    for label in sorted(set(labels), key=lambda text: (len(text) * text[:1].isdigit(), text)):
        own = labels == label
        released, risk = (
            f"{np.average(is_passed[mask], weights=weights):.0%}"
            if (weights := results.weights[mask]).any()
            else "-"
            for mask in (own, own & is_bad)
        )
        bad_passed = f"{np.sum(own & is_bad & is_passed):,} of {np.sum(own & is_bad):,}"
        rows[label or ("(blank)" if release.products else "all")] = [
            f"{own.sum():,}",
            released,
            bad_passed,
            risk,
        ]
    table = pd.DataFrame(rows, ["results", "released", "bad rows passed", "realised risk"]).T
    return table.rename_axis(", ".join(release.products) or None)
