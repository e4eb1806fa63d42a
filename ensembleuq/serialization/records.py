"""Convert between objects and records, by the table of stored names.

A file never holds a Python name. Renaming or moving a class or an attribute changes its entry in
the table, and no file. A number that prediction uses belongs in a record, never in a constant.
"""

import pkgutil
import tomllib
import warnings
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np


class Record(NamedTuple):
    """An object as a file has it: its stored name, and its values by their stored names."""

    name: str
    fields: dict[str, Any]


class RecordType(NamedTuple):
    """An entry of the table. `parameters` and `fitted` map stored names to attribute names."""

    class_path: str
    parameters: dict[str, str]
    fitted: dict[str, str]


def make_record(name: str, /, **fields: Any) -> Record:
    return Record(name, fields)


@cache
def load_record_types() -> dict[str, RecordType]:
    table = files("ensembleuq.serialization") / "names.toml"
    entries = tomllib.loads(table.read_text("utf-8"))

    def map_names(entry: dict, kind: str) -> dict[str, str]:
        return {name: entry.get("renamed", {}).get(name, name) for name in entry.get(kind, [])}

    return {
        name: RecordType(
            f"ensembleuq.{entry['class']}",
            map_names(entry, "parameters"),
            map_names(entry, "fitted"),
        )
        for name, entry in entries.items()
    }


def to_record(value: Any) -> Record | None:
    """The record of one object, whose fields are still objects. None if its class has no entry."""
    name = _index_by_class_path().get(f"{type(value).__module__}:{type(value).__qualname__}")
    if name is None:
        return None
    _, parameters, fitted = load_record_types()[name]
    present = parameters | {key: own for key, own in fitted.items() if hasattr(value, own)}
    return Record(name, {key: getattr(value, own) for key, own in present.items()})


def map_records(root: Record, function: Callable[[Record], Any]) -> Any:
    """Apply `function` to every record, innermost first, and only once to a shared record."""
    results: dict[int, Any] = {}

    def visit(node: Any) -> Any:
        match node:
            case Record(name, fields):
                if id(node) not in results:
                    results[id(node)] = function(Record(name, visit(fields)))
                return results[id(node)]
            case list() | tuple():
                return type(node)(map(visit, node))
            case dict():
                return {key: visit(item) for key, item in node.items()}
        return node

    return visit(root)


def restore_model(root: Record) -> Any:
    """Build the model and use it once, so that an inconsistent file fails here and not later."""
    model = map_records(root, _construct_object)
    if root.fields.keys() & load_record_types()[root.name].fitted.keys():
        with warnings.catch_warnings(action="ignore"):  # The probe has no column names.
            _probe_model(model)
    return model


@cache
def _index_by_class_path() -> dict[str, str]:
    return {entry.class_path: name for name, entry in load_record_types().items()}


def _construct_object(record: Record) -> Any:
    class_path, parameters, fitted = load_record_types()[record.name]
    arguments = {parameters[key]: item for key, item in record.fields.items() if key not in fitted}
    instance = pkgutil.resolve_name(class_path)(**arguments)
    for key in record.fields.keys() & fitted.keys():
        setattr(instance, fitted[key], record.fields[key])
    return instance


def _probe_model(model: Any) -> None:
    if hasattr(model, "check_state"):
        model.check_state()
    elif hasattr(model, "n_features_in_"):
        row = np.zeros((1, model.n_features_in_))
        (model.predict if hasattr(model, "predict") else model.transform)(row)
