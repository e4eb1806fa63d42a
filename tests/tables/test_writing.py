import csv
import datetime as dt
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from ensembleuq.tables.reading import load_table
from ensembleuq.tables.writing import write_table

ADDED = pd.DataFrame({"lower": [-0.25, -np.inf], "note": ["=flagged", None]})
FORMULAS = ["=1+1", "+1+1", "-1+A1", "@SUM(A1)", "\t=1", "{=1+1}", "http://example.org"]


def format_output(table, added=ADDED):
    stream = io.StringIO()
    write_table(table, added, stream)
    return stream.getvalue()


def load_sheet_cells(path):
    return list(openpyxl.load_workbook(path).active.iter_rows())


def test_cells_are_intact_beside_the_added_columns(load_text):
    table = load_text("Title\nid,x,note\n007,-1.50,-\n008,Bad Input,a\n")
    assert format_output(table) == (
        "id,x,note (input),lower,note\n007,-1.50,-,-0.25,'=flagged\n008,Bad Input,a,,\n"
    )


def test_semicolons_and_decimal_commas_are_kept(load_text):
    assert (
        format_output(load_text("id;x\nA;-0,5\nB;1\n")).splitlines()[1] == "A;-0,5;-0,25;'=flagged"
    )


def test_floats_are_written_as_python_writes_them(load_text):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=2000) * 10.0 ** rng.integers(-9, 20, 2000)
    numbers = [*numbers.tolist(), *numbers.round(2).tolist(), -0.0, 1e-4, 1e9, 5e-324]
    output = format_output(load_text("x\n" + "1\n" * len(numbers)), pd.DataFrame({"y": numbers}))
    assert output.splitlines()[1:] == [f"1,{number!r}".removesuffix(".0") for number in numbers]


def test_only_the_floats_of_a_mixed_column_get_the_decimal_comma(load_text):
    table = load_text("id;x\nA;0,5\nB;1\nC;2\nD;3\n")
    output = format_output(table, pd.DataFrame({"y": [-1.5, "v1.5", "-x", True]}))
    assert output.splitlines()[1:] == ["A;0,5;-1,5", "B;1;v1.5", "C;2;'-x", "D;3;TRUE"]


@pytest.mark.parametrize("text", FORMULAS)
def test_text_stays_text(load_text, tmp_path, text):
    table = load_text(f"x,{text}\n1,{text}\n2,a\n")
    header, row, _ = csv.reader(io.StringIO(format_output(table)))
    assert not any(cell.strip().startswith(tuple("=+-@")) for cell in (header[1], row[1]))
    write_table(table, ADDED, tmp_path / "out.xlsx")
    for cells, expected in zip(
        load_sheet_cells(tmp_path / "out.xlsx"), [text.strip(), text], strict=False
    ):
        assert (cells[1].value, cells[1].data_type, cells[1].hyperlink) == (expected, "s", None)


def test_signed_numbers_are_not_protected(load_column):
    cells = ["-1", "+2.5", "-1 234,5", "-1e-3", "-.5", "-8%", "--"]
    table = load_column(cells, ignore=["x"])
    rows = csv.reader(io.StringIO(format_output(table, pd.DataFrame(index=range(len(cells))))))
    assert [row[1] for row in rows] == ["x", *cells]


def test_a_workbook_gets_numbers_as_numbers_and_codes_as_text(load_text, tmp_path):
    table = load_text("id;x;y\n007;-0,5;1\n008;Bad Input;2\n", kinds={"y": "number"})
    write_table(table, ADDED, tmp_path / "out.xlsx")
    rows = [[cell.value for cell in row] for row in load_sheet_cells(tmp_path / "out.xlsx")]
    assert rows[1:] == [["007", -0.5, 1, -0.25, "=flagged"], ["008", "Bad Input", 2, None, None]]


def test_a_workbooks_own_cells_come_back(save_workbook, tmp_path):
    rows = [[dt.datetime(2024, 1, 2, 6, 30), 7, True], [dt.datetime(2024, 1, 3, 1), "n/a", False]]
    table = load_table(save_workbook({"Lab": [["a", "b", "c"], *rows]}))
    write_table(table, ADDED, tmp_path / "out.xlsx")
    assert [
        [cell.value for cell in row[:3]] for row in load_sheet_cells(tmp_path / "out.xlsx")[1:]
    ] == rows
    assert format_output(table).splitlines()[1].startswith("2024-01-02 06:30:00,7,TRUE,")


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.XLSX"])
def test_what_is_written_reads_back_the_same(load_text, tmp_path, name):
    table = load_text('=id;T °C;When;Remark\n007;1.234,5;13.01.2024;=1+1\n008;<0,1;;"a;""b""\rc"\n')
    write_table(table, ADDED, tmp_path / name)
    back = load_table(tmp_path / name).values
    pd.testing.assert_frame_equal(back.iloc[:, :4], table.values)
    assert back["lower"][0] == -0.25


@pytest.mark.parametrize(("name", "message"), [("out.xlsx", "row 2 of 'b'"), ("out.xls", ".xlsx")])
def test_a_refused_write_leaves_the_earlier_file(load_text, tmp_path, name, message):
    table = load_text(f"a,b\n1,{'x' * 40_000}\n2,y\n")
    (tmp_path / name).write_text("earlier")
    with pytest.raises(ValueError, match=message):
        write_table(table, ADDED, tmp_path / name)
    assert (tmp_path / name).read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"lab.csv", name}
