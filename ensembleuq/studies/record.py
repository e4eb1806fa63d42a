"""Record a study's results on data that the repository does not carry.

``python -m ensembleuq.studies.record STUDY [COPY]`` downloads the study's files, or takes a local
copy, checks them, and rewrites its tables in ``data/recorded``. The book reads only those tables.

A study is any module of `ensembleuq.studies` with ``SOURCES``, a list of `Source`, and
``results(*paths)``, which takes a checked file for each source and returns its tables by name.
STUDY is the module's name.
"""

import argparse
import gzip
import hashlib
import importlib
import pkgutil
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from types import ModuleType
from typing import NamedTuple
from urllib.request import urlopen

import nbformat
import pandas as pd

from ensembleuq import studies
from ensembleuq.atomic import replace_atomically
from ensembleuq.studies.execute import execute
from ensembleuq.studies.sources import RECORDED, REPOSITORY

_MODULE_ALIASES = {"daisy": "reactor_daisy"}


class Source(NamedTuple):
    """A published file. For a ``.gz``, the checksum is that of the unpacked contents."""

    url: str
    sha256: str
    file_name: str = ""  # for a `url` that does not end in it

    @property
    def name(self) -> str:
        return self.file_name or self.url.rpartition("/")[2]


@contextmanager
def checked_copies(
    sources: Sequence[Source], copy: str | Path | None = None
) -> Iterator[list[Path]]:
    """Yield the paths of unpacked, temporary copies of `sources` whose checksums are right.

    Parameters
    ----------
    sources : list of Source
        The files.
    copy : str or Path, optional
        A folder that holds them under their published names, or the file itself if there is only
        one. If left out, they are downloaded.
    """
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, source.name.removesuffix(".gz")) for source in sources]
        for source, path in zip(sources, paths, strict=True):
            if copy is None:
                origin, contents = source.url, _download(source.url)
            else:
                local = Path(copy)
                if local.is_dir():
                    local /= source.name
                elif len(sources) > 1:
                    names = " and ".join(source.name for source in sources)
                    raise ValueError(f"{copy} must be the folder that holds {names}.")
                origin, contents = str(local), local.read_bytes()
            path.write_bytes(_checked(source, origin, contents))
        yield paths


def _download(url: str) -> bytes:
    try:
        with urlopen(url, timeout=60) as response:
            return response.read()
    except (OSError, HTTPException) as error:
        raise OSError(
            f"Could not fetch {url} ({error}). If you have a copy, give its path."
        ) from error


def _checked(source: Source, origin: str, contents: bytes) -> bytes:
    if origin.endswith(".gz"):
        try:
            contents = gzip.decompress(contents)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise ValueError(f"{origin} is not a complete gzip file: {error}") from error
    found = hashlib.sha256(contents).hexdigest()
    if found != source.sha256:
        raise ValueError(
            f"{origin} is not the published {source.name}: its SHA256 is {found}, "
            f"not {source.sha256}."
        )
    return contents


def chapter_results(chapter: str, data_cell: str) -> pd.DataFrame:
    """Run a chapter on other data as far as its cell tagged ``results``, and return that table.

    Parameters
    ----------
    chapter : str
        The notebook's name, such as ``"4_reactor"``.
    data_cell : str
        Code to run in place of the cell tagged ``data``.
    """
    notebook = nbformat.read(REPOSITORY / "notebooks" / f"{chapter}.ipynb", as_version=4)
    tagged = ["results" in cell.metadata.get("tags", []) for cell in notebook.cells]
    # The later cells read the table that this run is about to replace.
    notebook.cells[tagged.index(True) + 1 :] = [
        nbformat.v4.new_code_cell("results.to_csv('results.csv', index=False)")
    ]
    with tempfile.TemporaryDirectory() as folder:
        nbformat.write(notebook, Path(folder, "chapter.ipynb"))
        execute(Path(folder, "chapter.ipynb"), data_cell)
        return pd.read_csv(Path(folder, "results.csv"))


def import_study(name: str) -> ModuleType:
    """Import the study called `name`, or raise a `ValueError` that lists the studies."""
    module_names = [module.name for module in pkgutil.iter_modules(studies.__path__)]

    def import_if_study(name: str) -> ModuleType | None:
        module = importlib.import_module(f"{studies.__name__}.{name}")
        return module if hasattr(module, "SOURCES") else None

    name = _MODULE_ALIASES.get(name, name)
    if name in module_names and (study := import_if_study(name)):
        return study
    choices = ", ".join(filter(import_if_study, module_names))
    raise ValueError(f"There is no study {name!r}. Choose from {choices}.")


def main(arguments: list[str] | None = None) -> None:
    """Record the study named on the command line."""
    parser = argparse.ArgumentParser(description="Record a study's results on outside data.")
    parser.add_argument("study", help="a module of ensembleuq.studies, such as coatings")
    parser.add_argument("copy", nargs="?", help="the file or its folder; downloaded if left out")
    options = parser.parse_args(arguments)
    try:
        study = import_study(options.study)
        with checked_copies(study.SOURCES, options.copy) as paths:
            tables = study.results(*paths)
    except (OSError, ValueError) as error:
        parser.exit(1, f"error: {error}\n")
    for name, table in tables.items():
        with replace_atomically(RECORDED / f"{name}.csv") as draft:
            table.to_csv(draft, index=False, float_format="%.7g", lineterminator="\n")
        print(f"Wrote {RECORDED / name}.csv")


if __name__ == "__main__":
    main()
