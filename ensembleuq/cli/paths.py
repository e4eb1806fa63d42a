"""The files that a command is given."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

lazy import pandas as pd
lazy from filelock import SoftFileLock, Timeout

from ensembleuq.cli.console import attribute_errors
lazy from ensembleuq.atomic import replace_atomically
lazy from ensembleuq.plant.limit_table import build_limit_table
lazy from ensembleuq.plant.model import PlantModel
lazy from ensembleuq.plant.process_log.building import read_process_files
lazy from ensembleuq.plant.reporting.page import write_report
lazy from ensembleuq.plant.specification import LimitTable
lazy from ensembleuq.serialization.archive import load, save
lazy from ensembleuq.tables.reading import read_table

LOCK_TIMEOUT = 300  # seconds; longer than a fit of a large table


def check_paths(inputs: list[Path | None], outputs: list[Path | None]) -> None:
    """Refuse, before any work, an output that would destroy an input or cannot be written."""
    taken = list(filter(None, inputs))
    for path in taken:
        path.stat()
    for path in filter(None, outputs):
        for other in taken:
            if _is_same_file(path, other):
                raise ValueError(f"Writing {path} would overwrite {other}; choose another name.")
        if path.is_dir():
            raise ValueError(f"Cannot write {path}: it is a folder.")
        if not path.parent.is_dir():
            raise ValueError(f"Cannot write {path}: there is no folder {path.parent}.")
        taken.append(path)


def load_plant_model(path: Path) -> PlantModel:
    model = load(path)
    if not isinstance(model, PlantModel) or not hasattr(model, "fitted_"):
        raise ValueError(
            f"{path} holds a {type(model).__name__}; this command needs a fitted PlantModel, "
            "which `ensembleuq fit` writes."
        )
    return model


def read_specification(path: Path | None, options: dict[str, Any]) -> LimitTable | None:
    """A short file of limits seldom settles its own decimal mark, so `options` can."""
    if path is None:
        return None
    table = read_table(path, **{name: value for name, value in options.items() if name != "sheet"})
    with attribute_errors(path):
        return build_limit_table(table)


def read_process(
    paths: list[Path], table: Path, options: dict[str, Any]
) -> list[pd.DataFrame] | None:
    """`--sheet` names the table's sheet, so it applies only to a log that is the same file."""
    return [
        read_process_files([path], **options | ({} if path.samefile(table) else {"sheet": None}))[0]
        for path in paths
    ] or None


@contextmanager
def lock_model(path: Path) -> Iterator[None]:
    """Keep other commands from writing this model. A marker file also works on a network share."""
    marker = path.resolve().with_name(f".{path.resolve().name}.lock")
    try:
        with SoftFileLock(marker, timeout=LOCK_TIMEOUT):
            yield
    except Timeout:
        raise ValueError(
            f"Another command has been writing {path} for over {LOCK_TIMEOUT} seconds. If none is "
            f"running, delete {marker}."
        ) from None


def write_outputs(
    model: PlantModel,
    out: Path,
    report: Path | None,
    table: pd.DataFrame | None = None,
    source: str = "",
) -> str:
    """Write the model and any report, and say so. A failed report leaves the old model too."""
    with replace_atomically(out) as draft:
        save(model, draft)
        if report:
            write_report(model, table, report, source=source)
    return f"Wrote {out}" + (f" and {report}" if report else "")


def _is_same_file(path: Path, other: Path) -> bool:
    if path.exists() and other.exists():
        return path.samefile(other)
    return os.path.realpath(path) == os.path.realpath(other)
