import nbformat
import pytest
from nbclient.exceptions import CellExecutionError
from nbformat.v4 import new_code_cell, new_notebook

from ensembleuq.studies.execute import execute, main


@pytest.fixture
def path(tmp_path):
    cells = [
        new_code_cell("rows = 3", metadata={"tags": ["data"]}),
        new_code_cell("print(rows, flush=True)\nprint(2 * rows)"),
        new_code_cell("open('neighbour.txt').read()"),
    ]
    nbformat.write(new_notebook(cells=cells), tmp_path / "chapter.ipynb")
    return tmp_path / "chapter.ipynb"


def test_another_data_cell_runs_and_nothing_is_written(path):
    (path.parent / "neighbour.txt").touch()
    before = path.read_bytes()
    executed = execute(path, data_cell="rows = 5")
    assert [output.text for output in executed.cells[1].outputs] == ["5\n10\n"]
    assert path.read_bytes() == before


def test_a_missing_data_cell_is_named(path):
    nbformat.write(new_notebook(), path)
    with pytest.raises(ValueError, match="0 cells tagged 'data'"):
        execute(path, data_cell="rows = 5")


def test_refreshing_twice_gives_the_same_file(path, monkeypatch):
    (path.parent / "neighbour.txt").write_text("beside the notebook")
    monkeypatch.setattr("sys.argv", ["execute", str(path)])
    main()
    first = path.read_bytes()
    main()
    assert b"beside the notebook" in first
    assert path.read_bytes() == first


def test_a_notebook_that_fails_is_left_as_it_was(path, monkeypatch):
    before = path.read_bytes()
    monkeypatch.setattr("sys.argv", ["execute", str(path)])
    with pytest.raises(CellExecutionError, match="neighbour.txt"):
        main()
    assert path.read_bytes() == before
