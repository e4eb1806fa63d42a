"""Run notebooks so that the same results give the same file.

``python -m ensembleuq.studies.execute notebooks/5_pores.ipynb`` refreshes the outputs in
place. A notebook that fails is left as it was.
"""

import argparse
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from ensembleuq.atomic import replace_atomically

KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def execute(path: str | Path, data_cell: str | None = None) -> nbformat.NotebookNode:
    """Run a notebook in its own folder and return it with fresh outputs. Nothing is written.

    Parameters
    ----------
    path : str or Path
        The notebook.
    data_cell : str, optional
        Code to run in place of the one cell tagged ``data``, to try another table or seed.
    """
    notebook = nbformat.read(path, as_version=4)
    if data_cell is not None:
        tagged = [cell for cell in notebook.cells if "data" in cell.metadata.get("tags", [])]
        if len(tagged) != 1:
            raise ValueError(f"{path} has {len(tagged)} cells tagged 'data'; it needs one")
        tagged[0].source = data_cell
    notebook.metadata.kernelspec = KERNEL
    NotebookClient(notebook, record_timing=False, coalesce_streams=True).execute(
        cwd=str(Path(path).parent)
    )
    notebook.metadata.language_info.pop("version", None)
    return notebook


def main() -> None:
    """Refresh the notebooks named on the command line, in the order given."""
    parser = argparse.ArgumentParser(description="Refresh notebooks' outputs in place.")
    parser.add_argument("notebooks", nargs="+", type=Path)
    for path in parser.parse_args().notebooks:
        print(f"Executing {path}", flush=True)
        notebook = execute(path)
        with replace_atomically(path) as temporary:
            nbformat.write(notebook, temporary)


if __name__ == "__main__":
    main()
