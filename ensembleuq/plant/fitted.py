"""Everything that a fitted plant model holds, and the fit that makes it."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from ensembleuq.plant.columnar import take_rows
from ensembleuq.plant.diagnostic import Diagnostic, make_diagnostic
from ensembleuq.plant.fitting import FitSettings, fit_state, list_declared_products
from ensembleuq.plant.ledger import Ledger
from ensembleuq.plant.pipeline import PipelineConfig
from ensembleuq.plant.preprocessing import (
    FeatureLearner,
    Preprocessor,
    check_log_overlap,
    detect_carried_targets,
    drop_carried_results,
    select_results,
)
from ensembleuq.plant.process_log.building import build_process_log
from ensembleuq.plant.process_log.log import find_logged_rows
from ensembleuq.plant.results import QUARANTINED
from ensembleuq.plant.schema import (
    Schema,
    SchemaSettings,
    build_observations,
    describe_fit_rows,
    infer_schema,
)
from ensembleuq.plant.schema.cells import convert_to_pandas, get_columns, require_columns
from ensembleuq.plant.specification import Specification
from ensembleuq.plant.state import Checkpoint, ModelState


class ModelSettings(NamedTuple):
    """The parameters of a `PlantModel`, by the stage that needs them."""

    columns: SchemaSettings
    specification: Specification | None
    has_limit_table: bool
    product: str | Literal[False] | None
    bounds: Sequence[tuple[float, float] | None]
    delays: Mapping[str, Any] | None
    max_lookback: Any
    random_state: int | None
    verbose: bool

    def get_fit_settings(self, preprocessor: Preprocessor) -> FitSettings:
        config = PipelineConfig(
            preprocessor.schema, preprocessor.sources, self.random_state, self.bounds
        )
        return FitSettings(config, self.specification, self.product, self.verbose)


class FittedModel(NamedTuple):
    """The last of the `checkpoints` is the state now. A model without a `ledger` cannot be updated.

    `carried_targets` are exported with each result repeated until the next. `remarks` account for
    the fitted table, and `news` for the last update.
    """

    preprocessor: Preprocessor
    ledger: Ledger | None
    checkpoints: list[Checkpoint]
    carried_targets: list[str]
    remarks: list[Diagnostic]
    news: Sequence[Diagnostic] = ()

    @property
    def schema(self) -> Schema:
        return self.preprocessor.schema

    @property
    def state(self) -> ModelState:
        return self.checkpoints[-1].state

    def compute_id(self, settings: ModelSettings) -> str:
        """A digest of the settings and of what was learned, which rounding errors leave alone."""
        state, digest = self.state, hashlib.sha256()
        results = state.evidence.results
        errors = np.nanmean(
            abs(results.imputed - results.prediction)[results.dispositions != QUARANTINED]
        )
        version = state.first_fit.versions.get("ensembleuq")
        named = [*state.pipelines[0].encoder.column_names, self.schema.targets, version]
        digest.update(repr([named, settings.random_state, f"{errors:.3g}"]).encode())
        arrays = [results.measured, results.times, results.positions, results.dispositions]
        if specification := settings.specification:
            limits = specification.limits
            labels = [list(column) for column in (limits.targets, *limits.keys.values())]
            digest.update(repr([labels, specification.good, specification.risk]).encode())
            arrays += [limits.lower, limits.upper]
        if self.ledger:
            entries, count = self.ledger.entries, self.checkpoints[-1].entry_count
            learned = take_rows(entries.observations, np.flatnonzero(~entries.is_withdrawn[:count]))
            arrays += [learned.inputs[name] for name in self.schema.numbers]
            digest.update(
                repr([list(learned.inputs[name]) for name in self.schema.categories]).encode()
            )
        for array in arrays:
            digest.update(np.nan_to_num(array).astype("<f8").tobytes())
        return digest.hexdigest()[:10]


def fit_model(settings: ModelSettings, table: Any, process: Any) -> FittedModel:
    table, columns, log = convert_to_pandas(table), settings.columns, None
    products = list_declared_products(settings.specification, settings.product)
    require_columns(get_columns(table), products)
    if ignored := set(products) & set(columns.ignore):
        raise ValueError(f"{min(ignored)!r} says which product a row is, so it cannot be ignored.")
    if process is not None:
        not_sensors = [*columns.targets, *columns.ignore, *products]
        not_sensors += filter(None, [columns.group, columns.sample_id])
        log = build_process_log(
            process, time=columns.time, ignore=not_sensors, missing=columns.missing
        )
        ignore = [name for name in dict.fromkeys([*columns.ignore, *log.sensors]) if name in table]
        unknown = [
            name for name in columns.ignore if name not in table and not _has_column(process, name)
        ]
        columns = replace(columns, ignore=ignore + unknown, has_process_log=True)
    schema = infer_schema(
        table, replace(columns, use=list(dict.fromkeys([*columns.use, *products])))
    )
    every_row, diagnostics = build_observations(table, schema, with_results=True)
    rows = select_results(every_row, schema)[0]
    carried = detect_carried_targets(rows, schema)
    rows, carried_diagnostics = drop_carried_results(rows, schema, carried)
    if settings.specification and settings.has_limit_table:
        settings.specification.check_units(rows.targets)

    learner, features = None, None
    if log is not None:
        check_log_overlap(log, table, rows, schema)
        if not (is_logged := find_logged_rows(log, rows.times)).all():
            rows = take_rows(rows, is_logged)
            diagnostics.append(
                make_diagnostic("process_unlogged_results", count=int(np.sum(~is_logged)))
            )
        learner = FeatureLearner(log, schema, settings.delays, settings.max_lookback)
        features = learner.fit_features(rows)
        rows = rows.add_inputs(features.transform(log, rows.times)[0])
        diagnostics += [*log.diagnostics, *features.diagnostics]
    preprocessor = Preprocessor(schema, features, list(columns.missing))
    ledger = Ledger.from_fit(rows, schema.is_dated)
    derive_inputs = learner.derive_inputs if learner else None
    state = fit_state(settings.get_fit_settings(preprocessor), ledger.entries, derive_inputs)
    schema.in_row_order = schema.time is None and bool(state.evidence.results.follows.any())
    remarks = describe_fit_rows(every_row, rows, schema, state.pipelines[0].encoder)
    remarks += [*carried_diagnostics, *state.first_fit.remarks, *diagnostics]
    return FittedModel(preprocessor, ledger, [Checkpoint(len(rows), state)], carried, remarks)


def _has_column(process: Any, name: str) -> bool:
    """Whether a log has a column of this name or, with one reading a row, such a tag."""
    tables = map(convert_to_pandas, process if isinstance(process, list | tuple) else [process])
    return any(
        name in table
        or table.select_dtypes(exclude=["number", "datetime", "datetimetz"]).eq(name).any(axis=None)
        for table in tables
    )
