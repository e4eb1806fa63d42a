"""Gather the claims that the chapters computed from their notebooks' outputs."""

import os
from pathlib import Path

import nbformat
import pandas as pd

from ensembleuq.studies.claims import FIELDS, MIME_TYPE
from ensembleuq.studies.sources import REPOSITORY

CHAPTERS_VARIABLE = "ENSEMBLEUQ_CHAPTERS"


def read_claims(folder: str | Path | None = None) -> pd.DataFrame:
    """Read the table of claims from every chapter and appendix in a directory.

    Parameters
    ----------
    folder : str or Path, optional
        By default the one that the book's build names in ``ENSEMBLEUQ_CHAPTERS``, so that the
        built scorecard shows that build's results, or else the repository's ``notebooks``.

    Returns
    -------
    DataFrame
        The columns of `Claims.table`, with ``chapter`` (the file's name) and ``paper``.
    """
    folder = Path(folder or os.environ.get(CHAPTERS_VARIABLE, REPOSITORY / "notebooks"))
    chapters = sorted(folder.glob("[1-9]*.ipynb"))
    if not chapters:
        raise FileNotFoundError(f"No numbered notebook in {folder.resolve()}")
    appendices = sorted(folder.glob("appendix_*.ipynb"))
    claims = pd.concat(map(read_notebook_claims, chapters + appendices), ignore_index=True)
    repeated = claims["id"][claims["id"].duplicated()]
    if len(repeated):
        raise ValueError(f"More than one chapter judges {', '.join(repeated)}")
    return claims


def read_notebook_claims(chapter: Path) -> pd.DataFrame:
    """Read the one table of claims that a chapter or an appendix shows."""
    shown = [
        output.data[MIME_TYPE]
        for cell in nbformat.read(chapter, as_version=4).cells
        for output in cell.get("outputs", [])
        if MIME_TYPE in output.get("data", {})
    ]
    if len(shown) != 1:
        raise ValueError(f"{chapter.name} must show one table of claims, and shows {len(shown)}")
    return pd.DataFrame(shown[0].rows, columns=FIELDS).assign(
        chapter=chapter.name, paper=shown[0].paper
    )
