"""The first fit: check the method on held-out rows, then fit each target to all of its rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from tqdm import tqdm

from ensembleuq import __version__
from ensembleuq.ensemble.alarm import CHANGES
from ensembleuq.ensemble.calibration import Forecast
from ensembleuq.ensemble.decision import ReleaseRule
from ensembleuq.plant.cautions import detect_stray_results, detect_unspecified_products
from ensembleuq.plant.columnar import take_rows
from ensembleuq.plant.holdout import Fold, HeldOut, score_folds, split_rows
from ensembleuq.plant.ledger import Entries
from ensembleuq.plant.observations import Observations
from ensembleuq.plant.pipeline import Pipeline, PipelineConfig, fit_pipeline, get_calibrations
from ensembleuq.plant.products import ProductConfig, find_discrete_inputs, infer_product
from ensembleuq.plant.release import Evidence
from ensembleuq.plant.results import COUNTED, FLAGGED, ScoredResults, ScoringConfig
from ensembleuq.plant.schema import Dependence, detect_row_dependence
from ensembleuq.plant.specification import Specification
from ensembleuq.plant.state import FirstFit, ModelState

# From all the rows and the indices of those to learn from: the rows with the inputs that a process
# log gives them, and each such input's sensor.
DeriveInputs = Callable[[Observations, NDArray], tuple[Observations, dict[str, str]]]


class FitSettings(NamedTuple):
    """`product` is the declared product column, None to infer one, or False."""

    pipeline: PipelineConfig
    specification: Specification | None
    product: str | Literal[False] | None
    verbose: bool


def fit_state(
    settings: FitSettings, entries: Entries, derive_inputs: DeriveInputs | None = None
) -> ModelState:
    """Fit to entries in time order. `derive_inputs` is repeated inside each fold of the check."""
    config, rows = settings.pipeline, entries.observations
    schema, scoring = config.schema, ScoringConfig()
    measured = [np.flatnonzero(~np.isnan(y)) for y in rows.targets.T]
    found = [
        detect_row_dependence(take_rows(rows, own), schema, i) for i, own in enumerate(measured)
    ]
    is_ordered = schema.time is not None or any(each.in_row_order for each in found)
    groups = _combine_target_groups(measured, found, len(rows))
    if settings.specification is not None:
        _check_risk_is_supported(settings.specification, rows, groups, is_ordered)

    splits = [split_rows(each.groups, is_ordered, config.random_state) for each in found]
    fit_count = sum(map(len, splits)) + len(splits)
    pipelines, checks = [], []
    with tqdm(None, "Fitting", fit_count, False, unit="fit", disable=not settings.verbose) as bar:
        for index, (own, dependence) in enumerate(zip(measured, found, strict=True)):
            own_rows, units, folds = take_rows(rows, own), dependence.groups, []
            for split in splits[index]:
                folds.append(
                    _fit_fold(config, own_rows, index, units, split, is_ordered, derive_inputs)
                )
                bar.update()
            # Left to find the same groups itself, the ensemble also serves further rows of them.
            is_declared = (
                schema.group is not None
                or schema.time is not None
                or len(found) > 1
                or schema.is_sorted_by_grade
            )
            declared: dict[str, Any] = {"groups": units, "time_ordered": is_ordered}
            pipeline = fit_pipeline(config, own_rows, index, **declared if is_declared else {})
            bar.update()
            check = score_folds(
                folds, own_rows.targets[:, index], own_rows.censoring[:, index], units
            )
            check.spread_unit = scoring.compute_unit(pipeline.ensemble.calibration_.errors)
            pipelines.append(pipeline)
            checks.append(check)

    product_config = ProductConfig()
    inputs = {name: column for name, column in rows.inputs.items() if name not in config.sources}
    products = list_declared_products(settings.specification, settings.product)
    if not products and settings.product is None:
        products = infer_product(inputs, rows.targets, product_config)
    names = [*products, *find_discrete_inputs(inputs, product_config)]
    results = replace(
        score_fitted_rows(pipelines, entries, scoring, names),
        groups=groups,
        follows=np.full(len(rows), is_ordered),
    )
    tested = [
        own[np.sort(np.concatenate([test for _, test in pairs]))]
        for own, pairs in zip(measured, splits, strict=True)
    ]
    checked, is_checked = _apply_checks(results, checks, tested)
    if is_ordered:  # Forecasts from earlier rows only are truer than those from both sides.
        results = replace(results, prediction=checked.prediction, spread=checked.spread)
    evidence = Evidence(results, *get_calibrations(pipelines), products, scoring, product_config)
    remarks = list({repr(d): d for each in found for d in each.diagnostics}.values())
    cautions = [] if schema.good else detect_stray_results(rows, schema.targets)
    cautions += detect_unspecified_products(rows, settings.specification)
    first_fit = FirstFit(
        checks, checked.select(is_checked), evidence, remarks, cautions, _get_versions()
    )
    return ModelState(first_fit, pipelines, evidence, np.zeros((len(pipelines), len(CHANGES))))


def list_declared_products(
    specification: Specification | None, product: str | Literal[False] | None
) -> list[str]:
    keys = list(specification.limits.keys) if specification else []
    return [*keys, product] if product and product not in keys else keys


def score_fitted_rows(
    pipelines: Sequence[Pipeline],
    entries: Entries,
    scoring: ScoringConfig,
    product_inputs: Sequence[str],
) -> ScoredResults:
    """The out-of-bag forecasts of the rows that these pipelines were just fitted to."""
    rows, forecasts = entries.observations, []
    for pipeline, y in zip(pipelines, rows.targets.T, strict=True):
        ensemble, is_measured = pipeline.ensemble, ~np.isnan(y)
        prediction, scale = np.empty((2, len(rows)))
        prediction[is_measured], scale[is_measured] = ensemble.oob_prediction_, ensemble.oob_scale_
        if not is_measured.all():
            unmeasured = pipeline.forecast_rows(take_rows(rows, ~is_measured))[0]
            prediction[~is_measured], scale[~is_measured] = unmeasured[:2]
        forecasts.append(Forecast(prediction, scale, ensemble.calibration_, ensemble.bounds_))
    return ScoredResults.from_forecasts(
        rows, entries.serials, forecasts, scoring, product_inputs, -len(rows)
    )


def _get_versions() -> dict[str, str]:
    libraries = "numpy", "scipy", "scikit-learn", "torch"
    return {"ensembleuq": __version__} | {name: version(name) for name in libraries}


def _fit_fold(
    config: PipelineConfig,
    rows: Observations,
    index: int,
    units: NDArray,
    split: tuple[NDArray, NDArray],
    is_ordered: bool,
    derive_inputs: DeriveInputs | None,
) -> Fold:
    train, test = split
    if derive_inputs:
        rows, sources = derive_inputs(rows, train)
        config = config._replace(sources=sources)
    seen, unseen = take_rows(rows, train), take_rows(rows, test)
    pipeline = fit_pipeline(config, seen, index, groups=units[train], time_ordered=is_ordered)
    matrices = pipeline.encoder.encode(seen), pipeline.encoder.encode(unseen)
    forecast, flags = pipeline.forecast_rows(unseen)
    # A mostly blank column may be filled in only after a bad result, whose row it would hide.
    return Fold(
        train, test, *matrices, forecast, [flag for flag in flags if flag.code != "sparse_value"]
    )


def _apply_checks(
    results: ScoredResults, checks: list[HeldOut], tested: list[NDArray]
) -> tuple[ScoredResults, NDArray]:
    """The results with the checks' forecasts and flags, and a mask of the rows that have any."""
    prediction, spread = results.prediction.copy(), results.spread.copy()
    is_checked, is_flagged = np.zeros((2, len(results)), bool)
    for index, (check, rows) in enumerate(zip(checks, tested, strict=True)):
        prediction[rows, index] = check.centre
        spread[rows, index] = check.spread_unit * check.scale
        is_checked[rows] = True
        is_flagged[rows] |= check.flagged
    dispositions = np.where(is_flagged, FLAGGED, COUNTED)
    return replace(
        results, prediction=prediction, spread=spread, dispositions=dispositions
    ), is_checked


def _combine_target_groups(
    measured: list[NDArray], found: list[Dependence], row_count: int
) -> NDArray:
    """Each row's group for the most often tested target that it has."""
    groups = np.zeros(row_count, int)
    for index in np.argsort(list(map(len, measured)), kind="stable"):
        groups[measured[index]] = found[index].groups + index * row_count
    return groups


def _check_risk_is_supported(
    specification: Specification, rows: Observations, groups: NDArray, is_ordered: bool
) -> None:
    """Refuse, before any fitting, a risk for which these results hold too few bad rows."""
    limits = specification.get_row_limits(rows.inputs, len(rows))
    if specification.risk is not None:
        is_bad = limits.find_breaches(rows.targets).any(axis=1) & limits.is_specified.all(axis=1)
        ReleaseRule.of(np.zeros(len(rows)), is_bad, groups, is_ordered).threshold(
            specification.risk
        )
