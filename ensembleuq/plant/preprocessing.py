"""From a table, and any process log beside it, to `Observations`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ensembleuq.plant.columnar import take_rows
from ensembleuq.plant.diagnostic import Diagnostic, make_diagnostic
from ensembleuq.plant.encoding import InputEncoder
from ensembleuq.plant.flags import Flag
from ensembleuq.plant.matching import find_carried_results, is_carried_forward
from ensembleuq.plant.observations import Observations
from ensembleuq.plant.process_log.building import build_process_log, detect_time_zone
from ensembleuq.plant.process_log.features import ProcessFeatures
from ensembleuq.plant.process_log.log import ProcessLog, check_overlap, get_prediction_table
from ensembleuq.plant.schema import Schema, build_observations, sort_by_time
from ensembleuq.plant.schema.cells import convert_to_pandas


class ConvertedTable(NamedTuple):
    """A table, its rows in its own order, and what reading it and the process log found."""

    table: pd.DataFrame
    rows: Observations
    flags: list[Flag]
    diagnostics: list[Diagnostic]


class Preprocessor(NamedTuple):
    """How later tables are read. `missing` has the user's codes, which a process log needs too."""

    schema: Schema
    features: ProcessFeatures | None
    missing: list

    @property
    def sources(self) -> dict[str, str]:
        """The sensor behind each input that is made from the process log."""
        return self.features.sources if self.features else {}

    def convert_table(self, table: Any, process: Any, with_results: bool) -> ConvertedTable:
        """Without `process`, a model that needs a log takes the table itself for it."""
        schema, table = self.schema, convert_to_pandas(table)
        if self.features is None:
            if process is not None:
                raise ValueError("This model was fitted without a process log, and cannot use one.")
            rows, diagnostics = build_observations(table, schema, with_results=with_results)
            return ConvertedTable(table, rows, [], diagnostics)
        log = build_process_log(
            table if process is None else process,
            time=schema.time,
            ignore=schema.targets,
            missing=self.missing,
            sensors=self.features.sensors,
        )
        if process is None and not with_results and not table.columns.isin(log.sensors).any():
            table = get_prediction_table(log, schema.time)  # a log of one reading a row
        elif process is None and schema.time not in table:
            table = table.rename(columns={log.time_column: schema.time})
        rows, diagnostics = build_observations(table, schema, with_results=with_results)
        if process is not None:
            check_log_overlap(log, table, rows, schema)
        columns, flags = self.features.transform(log, rows.times)
        return ConvertedTable(table, rows.add_inputs(columns), flags, diagnostics + log.diagnostics)

    def mask_flagged_inputs(self, converted: ConvertedTable) -> Observations:
        """The rows for the ledger, which keeps no log: a sensor that it flagged is missing."""
        columns = {name: converted.rows.inputs[name].copy() for name in self.sources}
        for flag in converted.flags:
            for name in (name for name, sensor in self.sources.items() if sensor in flag.inputs):
                columns[name][flag.rows] = np.nan
        return converted.rows.add_inputs(columns)


class FeatureLearner(NamedTuple):
    """Learns the windows of a process log from some rows, and applies them to all."""

    log: ProcessLog
    schema: Schema
    delays: Mapping[str, Any] | None
    max_lookback: Any

    def fit_features(self, rows: Observations) -> ProcessFeatures:
        schema = self.schema
        encoder = InputEncoder.fit(rows, schema.numbers, schema.categories, schema.zero_if_blank)
        declared = {"delays": self.delays, "max_lookback": self.max_lookback}
        return ProcessFeatures.fit(
            self.log, rows.times, rows.targets, encoder.encode(rows), **declared
        )

    def derive_inputs(
        self, rows: Observations, train: NDArray
    ) -> tuple[Observations, dict[str, str]]:
        features = self.fit_features(take_rows(rows, train))
        return rows.add_inputs(features.transform(self.log, rows.times)[0]), features.sources


def check_log_overlap(
    log: ProcessLog, table: pd.DataFrame, rows: Observations, schema: Schema
) -> None:
    check_overlap(log, rows.times, detect_time_zone(table, str(schema.time)), schema.is_dated)


def select_results(rows: Observations, schema: Schema) -> tuple[Observations, NDArray[np.intp]]:
    """The rows that have a result and any declared group, oldest first, and their indices."""
    order = sort_by_time(rows)
    is_usable = ~np.isnan(rows.targets).all(axis=1) & (
        (rows.groups != "") | (not schema.is_group_declared)
    )
    indices = order[is_usable[order]]
    return take_rows(rows, indices), indices


def detect_carried_targets(rows: Observations, schema: Schema) -> list[str]:
    """The targets whose column repeats each result over the rows until the next test."""
    if schema.time is None or schema.good is not None:
        return []
    return [
        name
        for name, y in zip(schema.targets, rows.targets.T, strict=True)
        if is_carried_forward(y)
    ]


def drop_carried_results(
    rows: Observations, schema: Schema, carried: list[str], kept: Observations | None = None
) -> tuple[Observations, list[Diagnostic]]:
    """Count each test once, at the first row that shows it, which may be among the `kept` rows."""
    targets, diagnostics = rows.targets.copy(), []
    for index, name in enumerate(schema.targets):
        if name not in carried or not len(rows):
            continue
        earlier = kept.targets[kept.times < rows.times[0], index] if kept else np.empty(0)
        previous = np.r_[np.nan, earlier[~np.isnan(earlier)]][-1]
        is_carried = find_carried_results(targets[:, index], previous)
        targets[is_carried, index] = np.nan
        if is_carried.any():
            diagnostics.append(
                make_diagnostic("carried_results", target=name, count=int(is_carried.sum()))
            )
    return take_rows(replace(rows, targets=targets), ~np.isnan(targets).all(axis=1)), diagnostics
