import datetime as dt

import numpy as np
import pandas as pd
import pytest

from ensembleuq.tables.metadata import get_read_metadata
from ensembleuq.tables.reading import load_table, read_table
from ensembleuq.tables.writing import write_table

ROWS = [["Board", "IB"], [1, 0.45], [2, 0.52]]


def test_a_workbook_gives_the_same_table_as_its_csv(save_workbook, load_text):
    rows = [
        [],
        [None, "Lab export"],
        [None, " Board", "Taken", "Line", "IB", "Sanded", 2024],
        [None, None, None, None, "MPa"],
        [None, "007", dt.datetime(2024, 1, 2, 6, 30), 1, 1.234, True, 0],
        [None, "008", dt.date(2024, 1, 3), "B", "#N/A", False, 1],
        [None, "009", "2024-01-04 10:00", 2, "0,52", True, 0],
        [None, "Average", None, None, 0.877],
    ]
    table = load_table(save_workbook({"Lab": rows}))
    from_csv = load_text(
        "Board,Taken,Line,IB,Sanded,2024\n007,2024-01-02 06:30,1,1.234,True,0\n"
        "008,2024-01-03,B,#N/A,False,1\n009,2024-01-04 10:00,2,0.52,True,0\n"
    )
    pd.testing.assert_frame_equal(table.values, from_csv.values)
    assert (
        table.values.attrs["missing_words"]
        == from_csv.values.attrs["missing_words"]
        == {"IB": {"#N/A": 1}}
    )
    assert get_read_metadata(table.values).row_numbers.tolist() == [5, 6, 7]


def test_the_one_sheet_with_a_table_is_found(save_workbook):
    def hide_sheet(book):
        book["Old"].sheet_state = "hidden"

    notes = [["About"], ["Exported", dt.date(2024, 1, 2)]]
    path = save_workbook({"Notes": notes, "Old": ROWS[:2], "Lab": ROWS, "Empty": []}, hide_sheet)
    assert read_table(path)["IB"].tolist() == [0.45, 0.52]


def test_several_tables_need_the_option_or_known_names(save_workbook):
    path = save_workbook({"Press": [["a", "b"], [1, 2]], "Lab": ROWS})
    with pytest.raises(ValueError, match=r"lab.xlsx: .*\['Press', 'Lab'\].*--sheet"):
        read_table(path)
    with pytest.raises(ValueError, match="no sheet is named 'Mill'"):
        read_table(path, sheet="Mill")
    assert list(read_table(path, sheet="press")) == ["a", "b"]
    assert list(load_table(path, kinds={"IB": "number"}).values) == ROWS[0]


def test_merged_cells(save_workbook):
    def merge_cells(book):
        for cells in ("A1:A2", "B1:C1", "A3:A4"):
            book["Lab"].merge_cells(cells)

    rows = [["Batch", "Press"], [None, "Temp", "Load"], ["B1", 180, 20], [None, 181, 21]]
    values = read_table(save_workbook({"Lab": rows}, merge_cells))
    assert values.to_dict("list") == {"Batch": ["B1", "B1"], "Temp": [180, 181], "Load": [20, 21]}


def test_the_contents_decide_the_format(save_workbook, load_text, tmp_path):
    assert load_text(save_workbook({"Lab": ROWS}).read_bytes()).values.shape == (2, 2)
    (tmp_path / "text.xlsx").write_text("a\tb\n1\t2\n")
    assert read_table(tmp_path / "text.xlsx").shape == (1, 2)


def test_a_truncated_workbook_is_refused(save_workbook, load_text):
    data = save_workbook({"Lab": ROWS}).read_bytes()
    with pytest.raises(ValueError, match="damaged"):
        load_text(data[: len(data) // 2])


def save_formatted_column(save_workbook, name, code, values):
    def set_format(book):
        for (cell,) in book["Lab"].iter_rows(min_row=2, min_col=2):
            cell.number_format = code

    rows = [[dt.date(2024, 1, 13), value] for value in values]
    return save_workbook({"Notes": [["About"]], "Lab": [["Date", name], *rows]}, set_format)


@pytest.mark.parametrize(
    ("name", "code", "values", "shown", "expected"),
    [
        ("Fines (%)", "0.0%", [0.085, 0.07125], ["8.5%", "7.125%"], [8.5, 7.125]),
        ("Fines (%)", "0%", [0.07, "n/a"], ["7%", "n/a"], [7, np.nan]),
        ("Fines", "0.0%", [0.082, -0.57], ["8.2%", "-57%"], [0.082, -0.57]),
        ("Fines (%)", '0.0"%"', [8.5, 7], ["8.5%", "7%"], [8.5, 7]),
        ("Press time", "mm:ss", [150 / 86400, 45 / 86400], ["02:30", "00:45"], [2.5, 0.75]),
        ("Cure (h)", "[h]:mm", [26 / 24, 0.0625], ["26:00", "1:30"], [26, 1.5]),
    ],
)
def test_a_formatted_cell_reads_as_in_a_csv_file_and_is_written_back(
    save_workbook, load_text, tmp_path, name, code, values, shown, expected
):
    table = load_table(save_formatted_column(save_workbook, name, code, values))
    from_csv = load_text(f"Date,{name}\n" + "".join(f"2024-01-13,{cell}\n" for cell in shown))
    np.testing.assert_array_equal(table.values[name], expected)
    pd.testing.assert_frame_equal(table.values, from_csv.values)
    for out in (tmp_path / "out.xlsx", tmp_path / "out.csv"):
        write_table(table, pd.DataFrame(index=[0, 1]), out)
        pd.testing.assert_frame_equal(read_table(out), table.values)


@pytest.mark.parametrize(
    ("code", "expected"), [("mm:ss", 90), ("[h]:mm", 1.5), ("h:mm", "01:30:00")]
)
def test_the_format_tells_a_duration_from_a_time_of_day(save_workbook, code, expected):
    assert read_table(save_formatted_column(save_workbook, "x", code, [0.0625]))["x"][0] == expected


@pytest.mark.parametrize("code", ["h:mm", "[h]:mm:ss"])
def test_24_o_clock_is_the_next_day(save_workbook, code):
    values = read_table(save_formatted_column(save_workbook, "Time", code, [0, 0.5, 1]))
    assert values["Time"].tolist() == list(pd.date_range("2024-01-13", periods=3, freq="12h"))


def test_a_stray_cell_is_refused_but_a_stray_format_is_not(save_workbook):
    def add_stray_cell(book):
        book["Lab"]["AZ1048576"] = "x"

    def add_stray_format(book):
        book["Lab"]["AZ1048576"].number_format = "0%"

    with pytest.raises(ValueError, match="sheet 'Lab' has a stray cell .* at AZ1048576"):
        read_table(save_workbook({"Lab": ROWS}, add_stray_cell))
    assert read_table(save_workbook({"Lab": ROWS}, add_stray_format)).shape == (2, 2)
