"""What the first fit finds wrong with its table and on its held-out rows."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ensembleuq.plant.diagnostic import Diagnostic, make_diagnostic
from ensembleuq.plant.holdout import ENSEMBLE, LEVELS, LINE, MEAN, HeldOut
from ensembleuq.plant.observations import Observations
from ensembleuq.plant.products import label_products
from ensembleuq.plant.schema import Schema
from ensembleuq.plant.specification import Specification
from ensembleuq.plant.values import MIN_READINGS, compute_plausible_range

MIN_GRADE_DRIFT = 0.1  # in probability: a rare grade's absence alone leaves a steady small error
# Of the interval score to a simple method's. Where the process is linear, the line should win.
MAX_SCORE_RATIOS = {MEAN: 1.1, LINE: 1.3}


def detect_stray_results(rows: Observations, targets: list[str]) -> list[Diagnostic]:
    """Results far from the rest. They are kept, since one may be the failure that matters most."""
    cautions = []
    for index, target in enumerate(targets):
        is_exact = ~np.isnan(rows.targets[:, index]) & (rows.censoring[:, index] == 0)
        values, names = rows.targets[is_exact, index], rows.source_rows[is_exact]
        low, high = compute_plausible_range(values)
        stray = np.flatnonzero((values < low) | (values > high))
        if repeated := _detect_repeated_outlier(values, target):
            cautions.append(repeated)
        elif len(stray):
            example = {"row": names[stray[0]], "value": float(values[stray[0]])}
            cautions.append(
                make_diagnostic("stray_result", target=target, count=len(stray), **example)
            )
    return cautions


def detect_unspecified_products(
    rows: Observations, specification: Specification | None
) -> list[Diagnostic]:
    if specification is None:
        return []
    keys = list(specification.limits.keys)
    is_lacking = ~specification.get_row_limits(rows.inputs, len(rows)).is_specified
    products = label_products(rows.inputs, keys, len(rows), fold_case=False)
    labels = sorted(set(products[is_lacking.any(axis=1)]) - {"", "nan"})
    targets = np.array(specification.targets)[is_lacking.any(axis=0)].tolist()
    return [make_diagnostic("unspecified_products", keys=keys, labels=labels, targets=targets)][
        : len(labels)
    ]


def detect_check_cautions(
    check: HeldOut, schema: Schema, target: str, has_stray_result: bool
) -> Iterator[Diagnostic]:
    """The gravest come first. A grade has no intervals to be cautious of."""
    is_grade, shift = schema.good is not None, float(check.errors(ENSEMBLE).mean())
    is_drifting = (
        schema.is_ordered and check.is_biased() and abs(shift) >= MIN_GRADE_DRIFT * is_grade
    )
    scores = check.scores()
    if not is_grade and check.covers_too_little():
        yield make_diagnostic(
            "coverage_short",
            target=target,
            level=check.level,
            coverage=float(scores.coverage[ENSEMBLE]),
            is_ordered=schema.is_ordered,
            shift=shift if is_drifting else None,
        )
    elif is_drifting:
        yield make_diagnostic("drift", target=target, shift=shift)
    # A stray result or a drift spoils every method's errors, whatever the inputs are worth.
    if not has_stray_result and not is_drifting:
        yield from _compare_with_baselines(check, target, is_grade)
    if not is_grade and check.level < max(LEVELS):
        is_grouped = schema.group is not None or len(np.unique(check.groups)) < len(check.groups)
        yield make_diagnostic(
            "too_few_rows",
            target=target,
            level=check.level,
            is_grouped=is_grouped,
            inferred_group=None if schema.is_group_declared else schema.group,
        )
    if check.flagged.mean() > 0.5:
        share = float(check.flagged.mean())
        yield make_diagnostic(
            "mostly_flagged", target=target, share=share, flag=check.commonest_flag
        )


def _compare_with_baselines(check: HeldOut, target: str, is_grade: bool) -> Iterator[Diagnostic]:
    scores = check.scores()
    rmse, interval_scores = scores.RMSE.to_dict(), scores["interval score"]
    rivals = (
        name for name, most in MAX_SCORE_RATIOS.items() if check.has_worse_intervals(name, most)
    )
    if check.beats(LINE, ENSEMBLE, margin=0.1) and check.beats(LINE, MEAN):
        yield make_diagnostic("line_better", target=target, own=rmse[ENSEMBLE], line=rmse[LINE])
    elif not check.beats(ENSEMBLE, MEAN):
        yield make_diagnostic("weak_inputs", target=target, own=rmse[ENSEMBLE], mean=rmse[MEAN])
    elif not is_grade and (rival := next(rivals, None)):
        own, other = interval_scores[[ENSEMBLE, rival]].tolist()
        yield make_diagnostic("wide_intervals", target=target, rival=rival, own=own, other=other)


def _detect_repeated_outlier(values: NDArray, target: str) -> Diagnostic | None:
    """A result of 0 may be a board that was not tested, or one that fell apart."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= MIN_READINGS:
        return None
    for end, nearest in ((0, 1), (-1, -2)):
        is_other = values != distinct[end]
        others = values[is_other]
        low, high = np.quantile(others, [0.05, 0.95])
        span = high - low
        if counts[end] >= 3 and abs(distinct[end] - distinct[nearest]) > span / 2:
            value, count = float(distinct[end]), int(counts[end])
            return make_diagnostic("repeated_outlier", target=target, value=value, count=count)
    return None
