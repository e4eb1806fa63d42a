"""The timber chapter's data: bending tests of Swiss spruce, which the repository does not carry."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from ensembleuq.studies.record import Source, chapter_results
from ensembleuq.studies.sources import recorded

SOURCES = [
    Source(
        "https://raw.githubusercontent.com/lukas1spl/Sawn-Timber-Lamellae-Analysis/"
        "1f11132158c64765b2c7ceca4bf3a524344f14ed/data/lamellae.csv",
        "bc1770f9faa89788aa4810f693c3fc51a6502946dfa52b4763f73a3aa6ad05db",
    )
]


def read_lamellae(path: str | Path) -> pd.DataFrame:
    """Read the sections, and add ``series``: the part of ``sample_name`` before its point.

    Parameters
    ----------
    path : str or Path
        ``lamellae.csv``.
    """
    table = pd.read_csv(path, dtype={"sample_name": str})  # as numbers, 1.1 would equal 1.10
    return table.assign(series=table["sample_name"].str.partition(".")[0])


class StepRunner:
    """Run the chapter's steps if the reader has the file, and else read their recorded results.

    Parameters
    ----------
    has_data : bool
        Whether the steps can run.
    """

    def __init__(self, has_data: bool) -> None:
        self.has_data = has_data
        self._tables: dict[str, pd.DataFrame] = {}

    def run_step(self, step: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        """Return the step's table, with text labels and float values by either route.

        Parameters
        ----------
        step : callable
            Returns a table of summary numbers. Its name is the table's key in the record.
        """
        table = step() if self.has_data else _read_recorded_table(step.__name__)
        table = table.astype(float).rename(index=str, columns=str)
        self._tables[step.__name__] = table.rename_axis(index=None, columns=None)
        return self._tables[step.__name__].copy()

    def to_frame(self) -> pd.DataFrame:
        """Return every table so far, with one row for each value."""
        values = {name: table.stack() for name, table in self._tables.items()}
        return pd.concat(values, names=["step", "row", "column"]).reset_index(name="value")


def _read_recorded_table(step_name: str) -> pd.DataFrame:
    values = recorded("timber").set_index(["step", "row", "column"])["value"].xs(step_name)
    rows, columns = values.index.unique("row"), values.index.unique("column")
    return values.unstack().reindex(index=rows, columns=columns)


def results(path: Path) -> dict[str, pd.DataFrame]:
    """The summary tables of the chapter's steps.

    Parameters
    ----------
    path : Path
        A checked copy of ``lamellae.csv``.
    """
    return {"timber": chapter_results("timber", f"PATH = {str(path)!r}")}
