"""Refuse an output whose name promises another kind of file."""

import os
from pathlib import Path

_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".xls", ".xlsx", ".ods", ".parquet"}


def check_model_name(path: Path) -> None:
    if path.suffix.lower() in {*_TABLE_SUFFIXES, ".html"}:
        raise ValueError(f"--out names the model, such as model.npz; {path} is not one.")


def check_report_name(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in ("", ".html", ".htm"):
        raise ValueError(
            f"The report is an HTML page, so {path} must end in .html. For a PDF, print the page "
            "from a browser."
        )
