"""Convert a table to `Observations`: the one path for `fit`, `update` and `predict`."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ensembleuq.censoring import decode_censored_values, encode_censored_value
from ensembleuq.plant.diagnostic import Diagnostic, make_diagnostic
from ensembleuq.plant.observations import Observations
from ensembleuq.plant.schema import cells
from ensembleuq.plant.schema.definition import Schema
from ensembleuq.plant.schema.grades import encode_grades
from ensembleuq.plant.schema.leaks import parse_qualifiers
from ensembleuq.plant.schema.sentinels import get_sentinel_mask
from ensembleuq.plant.schema.times import combine_time_parts
from ensembleuq.plant.values import fold_case, get_spellings
from ensembleuq.tables.metadata import get_read_metadata

NO_DOSE_LABEL = "(none)"
_WORD_FOR_NONE = re.compile(r"|[-–—/]+|none|n/?a|not (used|added)", re.IGNORECASE)
_AMOUNT = re.compile(r"\d*[.,]?\d+")


def build_observations(
    table: Any, schema: Schema, *, with_results: bool
) -> tuple[Observations, list[Diagnostic]]:
    """Convert every row, in the table's order, and report what was read as missing or filled in.

    `with_results` requires a target, the time and any declared group. Without it they are read
    where they are present and sound.
    """
    table = cells.convert_to_pandas(table)
    reader = _TableReader(table, schema)
    required = list(schema.inputs)
    if with_results:
        required += [] if reader.columns.keys() & schema.targets else schema.targets
        required += schema.time_columns + [schema.group or ""] * schema.is_group_declared
    cells.require_columns(reader.columns, required)

    inputs = {name: reader.read_input(name) for name in [*schema.inputs, *schema.constants]}
    targets = np.full((len(table), len(schema.targets)), np.nan)
    censoring, times = np.zeros(targets.shape, int), np.full(len(table), np.nan)
    tolerated = () if with_results else (ValueError,)
    for index, name in enumerate(schema.targets):
        if name in reader.columns:
            with suppress(*tolerated):
                targets[:, index], censoring[:, index] = reader.read_results(name)
    if schema.time is not None and reader.columns.keys() >= {*schema.time_columns}:
        with suppress(*tolerated):
            times = reader.read_times()
    groups, sample_ids = reader.read_keys(schema.group), reader.read_keys(schema.sample_id)
    observations = Observations(
        inputs, targets, censoring, times, groups, sample_ids, reader.source_rows
    )
    return observations, list(reader.get_diagnostics())


def fill_blank_doses(values: NDArray, column: pd.Series, words: Collection[str] = ()) -> NDArray:
    """Put zero, or a label of its own, where the cell is empty or says "none".

    `words` are those that `read_table` turned into NaN. If one is a failure, such as ``Bad
    Input``, no NaN of the column is known to be a blank.
    """
    if not all(map(_WORD_FOR_NONE.fullmatch, words)):
        return values
    is_blank = [_WORD_FOR_NONE.fullmatch(cell) is not None for cell in cells.convert_labels(column)]
    return np.where(is_blank, NO_DOSE_LABEL if values.dtype == object else 0.0, values)


class _TableReader:
    """Reads one table's columns under a schema, and collects the diagnostics."""

    def __init__(self, table: pd.DataFrame, schema: Schema) -> None:
        self.table, self.schema = table, schema
        self.columns = cells.get_columns(table)
        if schema.time and schema.time not in self.columns and len(self.columns) > table.shape[1]:
            self.columns[schema.time] = next(iter(self.columns.values()))  # the date-time index
        self.metadata = get_read_metadata(table)
        rows = table.index if self.metadata.row_numbers is None else self.metadata.row_numbers
        self.source_rows = np.array([str(row) for row in rows.tolist()], dtype=object)
        self.sentinel_rows: dict[str, dict[str, NDArray]] = {}  # by example, then by column
        self.diagnostics: list[Diagnostic] = []

    def read_input(self, name: str) -> NDArray:
        schema, column = self.schema, self.columns.get(name)
        if column is None:
            return np.full(len(self.table), *(("", object) if name in schema.labels else (np.nan,)))
        values: NDArray
        if name in schema.labels:
            values = cells.convert_labels(column, schema.labels[name])
        elif schema.constants.get(name) == "" and column.dtype.kind not in "iuf":
            amounts = map(_AMOUNT.match, cells.convert_labels(column))
            values = np.array([cells.parse_number(match and match[0]) for match in amounts], float)
        else:
            values = cells.convert_numbers(column, schema.decimal)
        masked = self._mask_sentinels(name, values)
        if name not in schema.zero_if_blank:
            return masked
        return fill_blank_doses(masked, column, self.metadata.missing_words.get(name, ()))

    def read_results(self, name: str) -> tuple[NDArray, NDArray]:
        schema, column = self.schema, self.columns[name]
        if schema.good is not None:
            known = schema.labels.get(name, [])
            labels = self._mask_sentinels(name, cells.convert_labels(column, known))
            grades = encode_grades(labels, schema.good, known)
            if (is_unknown := np.isnan(grades) & (labels != "")).any():
                counts = get_spellings(labels[is_unknown])
                self.diagnostics.append(
                    make_diagnostic("unknown_grades", column=name, counts=counts)
                )
            return grades, np.zeros(len(grades), int)
        values = self._mask_sentinels(
            name, cells.convert_numbers(column, schema.decimal, is_target=True)
        )
        if (signs := self.columns.get(schema.qualifiers.get(name, ""))) is not None:
            values = encode_censored_value(values, parse_qualifiers(cells.convert_labels(signs)))
        return values, decode_censored_values(values)[1]

    def read_times(self) -> NDArray:
        """A missing time is that of the row above, since logs often date only a day's first row."""
        schema, name = self.schema, str(self.schema.time)
        if schema.time_parts:
            parts = schema.time_parts.items()
            times = combine_time_parts({p: cells.convert_labels(self.columns[n]) for p, n in parts})
        elif schema.is_dated:
            times = cells.convert_dates(self.columns[name], schema.date_order)[0]
        elif self.columns[name].dtype.kind == "M":
            times = np.full(len(self.table), np.nan)
        else:
            times = cells.convert_numbers(self.columns[name], schema.decimal)
            times[get_sentinel_mask(times, schema.sentinels.get(name, []))] = np.nan
        if not (missing_count := int(np.isnan(times).sum())):
            return times
        if missing_count == len(times):
            kind = "dates" if schema.is_dated else "numbers"
            raise ValueError(f"The column {name!r} must hold {kind}, as it did in the fit.")
        self.diagnostics.append(make_diagnostic("filled_times", column=name, count=missing_count))
        return pd.Series(times).ffill().bfill().to_numpy()

    def read_keys(self, name: str | None) -> NDArray[np.object_]:
        if name is None or name not in self.columns:
            return np.full(len(self.table), "", dtype=object)
        return fold_case(cells.convert_labels(self.columns[name]))

    def get_diagnostics(self) -> Iterator[Diagnostic]:
        for example, rows in self.sentinel_rows.items():  # One code often serves every column.
            yield make_diagnostic(
                "sentinels",
                columns=list(rows),
                count=sum(map(len, rows.values())),
                example=example,
                row=self.source_rows[next(iter(rows.values()))[0]],
            )
        yield from self.diagnostics
        for note in self.metadata.notes:
            yield make_diagnostic("reader_note", text=note)
        for name, counts in self.metadata.missing_words.items():
            yield make_diagnostic("missing_words", column=name, counts=dict(counts))

    def _mask_sentinels(self, name: str, values: NDArray) -> NDArray:
        codes, span = self.schema.sentinels.get(name, []), self.schema.spans.get(name)
        if not (mask := get_sentinel_mask(values, codes, span)).any():
            return values
        is_text, rows = values.dtype == object, np.flatnonzero(mask)
        example = values[rows[0]] if is_text else f"{values[rows[0]]:g}"
        self.sentinel_rows.setdefault(example, {})[name] = rows
        return np.where(mask, "" if is_text else np.nan, values)
