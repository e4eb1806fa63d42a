"""What anyone who uses the predictions must know today, the gravest first."""

from collections.abc import Iterator

from ensembleuq.plant.cautions import detect_check_cautions
from ensembleuq.plant.diagnostic import Diagnostic
from ensembleuq.plant.fitted import FittedModel
from ensembleuq.plant.holdout import ENSEMBLE, MEAN
from ensembleuq.plant.results import MAX_RECENT_ROWS
from ensembleuq.plant.status import Assessment
from ensembleuq.plant.updating import describe_implausible_times, describe_quarantine

CHECK_EXPIRY = 100  # results, after which they say more than the first fit's check
TABLE_EXPIRY = 500  # results, after which the members no longer see the first fit's rows
QUARANTINE_EXPIRY = 300  # results, within which one can surely still be corrected


def list_cautions(fitted: FittedModel, assessment: Assessment) -> list[Diagnostic]:
    """The first fit's cautions stand until results answer them, and the results add their own."""
    state = fitted.state
    had_skill = any(check.beats(ENSEMBLE, MEAN) for check in state.first_fit.checks)
    cautions = [  # A failure at the first fit has a caution of its own.
        blocker
        for blocker in assessment.blockers
        if blocker.values.get("since", True) and (had_skill or blocker.code != "no_skill")
    ]
    is_revisable = assessment.results.positions >= state.result_count - QUARANTINE_EXPIRY
    cautions += filter(None, [describe_quarantine(assessment, is_revisable)])
    cautions += filter(None, [fitted.ledger and describe_implausible_times(fitted.ledger)])
    cautions += [
        caution
        for caution in state.first_fit.cautions
        if state.result_count < TABLE_EXPIRY or caution.code == "unspecified_products"
    ]
    return [*cautions, *_list_check_cautions(assessment)]


def _list_check_cautions(assessment: Assessment) -> Iterator[Diagnostic]:
    schema, state = assessment.schema, assessment.state
    stray = [each for each in state.first_fit.cautions if each.code != "unspecified_products"]
    for index, (target, check) in enumerate(
        zip(schema.targets, state.first_fit.checks, strict=True)
    ):
        has_stray_result = any(each.values.get("target", target) == target for each in stray)
        for caution in detect_check_cautions(check, schema, target, has_stray_result):
            if caution.code in ("coverage_short", "drift"):
                if schema.good is not None and assessment.release:
                    monitor = assessment.monitor_outcomes(assessment.release, True)[0]
                else:
                    monitor = assessment.monitor_coverage(index, True)[0]
                is_standing = not monitor.has_recovered and state.result_count <= MAX_RECENT_ROWS
            elif caution.code == "weak_inputs":
                is_standing = not assessment.has_skill(index)
            else:
                is_standing = state.result_count < CHECK_EXPIRY
            if is_standing:
                yield caution
