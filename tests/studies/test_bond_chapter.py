"""Chapter 6's own cells, on inputs that its committed outputs do not cover."""

import re

import matplotlib
import nbformat
import numpy as np
import pytest

from ensembleuq.studies.sources import REPOSITORY

CELLS = [
    cell.source
    for cell in nbformat.read(REPOSITORY / "notebooks" / "6_bca.ipynb", as_version=4).cells
    if cell.cell_type == "code"
]


def run_cells(*sources):
    namespace = {}
    with matplotlib.rc_context():
        for source in (CELLS[0], *sources):
            exec(source, namespace)
    return namespace


def test_the_data_cell_accepts_the_example_file(capsys):
    path = REPOSITORY / "data" / "examples" / "simulated_lab.csv"
    data_cell = re.sub(r"(?m)^table = .*", lambda _: f"table = read_table({str(path)!r})", CELLS[1])
    data_cell = data_cell.replace('"Internal bond"', '"IB"')
    namespace = run_cells("from ensembleuq import read_table", data_cell, CELLS[2])
    assert namespace["X"].shape == (300, 7)
    assert namespace["X"].notna().all(axis=None)
    assert namespace["TRUE_MEAN"] is None
    dropped_count = 400 - len(namespace["table"])
    assert f"{dropped_count} incomplete rows; the columns ['Sample', " in capsys.readouterr().out


@pytest.mark.parametrize(
    ("correlations", "expected"),
    [
        ([0.8, 0.71, 0.70], [False, False, True]),
        ([0.8, 0.73, 0.73, 0.73], [False] * 4),
        ([0.8, 0.7, 0.75, 0.7], [False] * 4),
        ([-0.5, -0.52, -0.52, -0.6, -0.6], [False] * 4 + [True]),
    ],
)
def test_training_stops_after_two_steps_a_tenth_below_the_best_correlation(correlations, expected):
    (source,) = [source for source in CELLS if source.startswith("class CorrelationStop")]
    stop = run_cells(source)["CorrelationStop"](5)
    measured, orthogonal = np.array([[1.0, 1, -1, -1]]), np.array([[1.0, -1, 1, -1]])
    actual = [
        stop(np.array([3]), 7 + r * measured + np.sqrt(1 - r**2) * orthogonal, 2 + measured).item()
        for r in correlations
    ]
    assert actual == expected
