import csv
import datetime as dt
import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ensembleuq import read_table
from ensembleuq.tables import limits
from ensembleuq.tables.metadata import get_read_metadata

PROPERTY_SETTINGS = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)

HEAD = "Board,Taken,Species,Temp (°C),IB\n"
ROWS = [
    "007,2024-01-13 06:00,Föhre,181.5,0.45\n",
    "008,2024-01-13 14:30,Fir,1179.25,0.52\n",
    "009,2024-01-14 22:00,Fir,-3,\n",
    "010,2024-01-15 06:00,Föhre,180,0.6\n",
]
BODY = "".join(ROWS)
CLEAN = HEAD + BODY
EXPECTED = pd.DataFrame(
    {
        "Board": ["007", "008", "009", "010"],
        "Taken": np.array([row.split(",")[1] for row in ROWS], dtype="datetime64[us]"),
        "Species": ["Föhre", "Fir", "Fir", "Föhre"],
        "Temp (°C)": [181.5, 1179.25, -3, 180],
        "IB": [0.45, 0.52, np.nan, 0.6],
    }
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
VARIANTS = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "commas and quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "all quoted, with spaces": re.sub(r"[^,\n]+", r' "\g<0>" ', CLEAN),
    "sep line": "sep=;\r\n" + GERMAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows-1252": GERMAN.encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "dos end of file": CLEAN + "\x1a",
    "no last line end": CLEAN.rstrip(),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators under the header": HEAD + BODY.replace("\n", ",\n"),
    "empty first column": "".join("," + line for line in [HEAD, *ROWS]),
    "title": "Lab export, line 2; week 3\n\n" + CLEAN,
    "padded title": "Lab export;;;;\n;;;;\n" + GERMAN,
    "preamble": "Plant:,Mill 2\nExported:,2024-02-01\nRows,4\n" + CLEAN,
    "wide preamble": "Plant:,Mill,Line:,Two,Export\n" + CLEAN,
    "comments": "# export\n" + HEAD + ROWS[0] + "# press restarted\n" + "".join(ROWS[1:]),
    "commented header": "# " + CLEAN,
    "group names": "Sample,,,Results,\n" + CLEAN,
    "names in two rows": "Board,Taken,Species,Results,\n,,,Temp (°C),IB\n" + BODY,
    "name on two lines": CLEAN.replace("Temp (°C)", '"Temp\n(°C) "'),
    "units": HEAD + ",,-,°C,N/mm²\n" + BODY,
    "descriptions and units": HEAD + "Id,Time,Wood,Press heat,Bond\n,,,[°C],[MPa]\n" + BODY,
    "dashes for units": HEAD + ",,,-,-\n" + BODY,
    "logger": "TOA5,Mill,CR1000,1234,Std.27,CPU:a,56,Table1,A,B,C\n"
    + HEAD
    + "TS,,,Deg C,MPa\n"
    + BODY,
    "limits above": "Limits,,,170,0.35\n" + CLEAN,
    "column numbers above": "1,2,3,4,5\n" + CLEAN,
    "group names repeated": "Sample,Sample,Sample,Lab,Lab\n" + CLEAN,
    "closing lines": CLEAN
    + "Average IB,,,,0.52\n* retested, see log\nPrinted,,2024-02-01,JK\nEND\n",
    "summary table": CLEAN + "\nStatistic,,,Temp,IB\nMean,,,384,0.5\n",
    "full-width digits": CLEAN.replace("181.5", "１８１．５"),
    "limits": HEAD + "LSL,,,170,0.35\nUSL,,,190,\n" + BODY,
    "ruled": HEAD + "-----,-----,---,---,--\n" + BODY + "\n(4 rows affected)\n",
    "blank rows": HEAD + "\n" + ROWS[0] + ",,,,\n \n" + "".join(ROWS[1:]) + "\n,,,,\n\xa0\n",
    "header repeated": HEAD + "".join(ROWS[:2]) + "\n" + HEAD + "".join(ROWS[2:]),
    "totals": HEAD + "".join(ROWS[:2]) + "Subtotal,,,9,1\n" + "".join(ROWS[2:]) + "Total,,,9,1\n",
    "statistics": CLEAN + "\nMean,,,384.4,0.52\nStd. dev.,,,536,0.08\n,,Max,1179.25,0.6\nn,,,4,3\n",
    "unlabelled sums": CLEAN + ",,,1537.75,1.57\n",
    "unlabelled means": CLEAN + ",,,384.4,0.523\n",
    "footer": CLEAN + "Exported by the lab\nPrinted:,2024-02-01\n\nConfidential\n",
    "protected codes": re.sub(r"(?m)^(\d+)", r'="\1"', CLEAN),
    "thousands": GERMAN.replace("1179", "1.179"),
    "day first": re.sub(r"2024-01-(\d\d)", r"\1/01/2024", CLEAN),
    "historian": re.sub(r"2024-01-(\d\d) (\S{5})", r"\1-Jan-24 \2:00", CLEAN),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_variant_gives_the_clean_table(load_text, variant):
    pd.testing.assert_frame_equal(load_text(VARIANTS[variant]).values, EXPECTED, check_exact=True)


@pytest.mark.parametrize("remark", ["", ",", ",wet"])
@pytest.mark.parametrize("lost", range(5))
def test_a_row_that_lost_a_cell_is_read_as_missing(load_text, lost, remark):
    cells = ROWS[1].split(",")
    short = ",".join(cells[:lost] + cells[lost + 1 :]).rstrip()
    lines = [*CLEAN.splitlines(), short]
    ends = [",Remark" * bool(remark), *[remark] * 5]
    table = load_text("\n".join(line + end for line, end in zip(lines, ends, strict=True)))
    assert table.values.iloc[4].isna().all()
    pd.testing.assert_frame_equal(table.values.iloc[:4, :5], EXPECTED, check_exact=True)
    assert table.values.attrs["missing_words"] == {}
    assert table.values.attrs["notes"][-1].startswith("Too few cells in row 6:")
    assert [cells.tolist()[4] for cells in table.cells.values()][:4] == short.split(",")


def test_a_short_row_is_found_in_the_middle_of_a_long_file(load_text):
    rows = "A,0.5,7\n" * 600
    table = load_text(f'id,a,b\n{rows}"B,C",0.5,7\nD,7\n{rows}')
    assert table.values.index[table.values["a"].isna()].tolist() == [601]


def test_a_lone_short_row_is_not_trusted(load_text):
    assert load_text("a,b,c\n1,3\n").values.isna().all(axis=None)


@pytest.mark.parametrize("remark", ["", ",wet"])
def test_a_last_column_of_remarks_may_be_left_off(load_text, remark):
    table = load_text(f"a,b,Remark\n1,2\n3,4{remark}\n5,6\n")
    assert table.values[["a", "b"]].to_dict("list") == {"a": [1, 3, 5], "b": [2, 4, 6]}
    assert table.values.attrs["notes"] == []


@pytest.mark.parametrize("names", [["Press", "Mat", "Lab"], ["Temp", "Moisture", "IB"]])
def test_the_target_chooses_between_two_rows_of_names(load_text, names):
    table = load_text("Press,Mat,Lab\nTemp,Moisture,IB\n1,2,3\n4,5,6\n", target=names[-1])
    assert table.values.equals(pd.DataFrame([[1.0, 2, 3], [4, 5, 6]], columns=names, dtype=float))


def test_what_was_left_out_is_reported_by_row(load_text):
    table = load_text("Title\n\n" + HEAD + ",,,°C,MPa\n" + BODY + "Total,,,9,1\n")
    assert get_read_metadata(table.values).row_numbers.tolist() == [5, 6, 7, 8]
    assert [note.split(":")[0] for note in table.values.attrs["notes"]] == [
        f"Left out row {n}" for n in (1, 4, 9)
    ]
    assert load_text(CLEAN).values.attrs["notes"] == []


@pytest.mark.parametrize("name", ["°C", "µm", "N/mm²", "Stärke", "é", "€/m³", "Größe (µm) ±2°"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_tiny_files_are_decoded(load_text, name, encoding):
    assert list(load_text(f"{name};b\n1;2\n".encode(encoding)).values) == [name, "b"]


def test_an_accent_far_down_a_file_is_decoded(load_text):
    table = load_text(("a,b\n" + "Fir,1\n" * 5000 + "Föhre,2\n").encode("cp1252"))
    assert table.values["a"].iloc[-1] == "Föhre"


def test_the_encoding_can_be_given(load_text):
    assert list(load_text("Вес;b\n1;2".encode("cp1251"), encoding="cp1251").values) == ["Вес", "b"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("IB\n0,45\n0,52\n", {"IB": [0.45, 0.52]}),
        ("a,b\n1,2\n", {"a": [1], "b": [2]}),
        ("Load (kN)\n1 234\n987\n2 345\n", {"Load (kN)": [1234, 987, 2345]}),
        (f"a|b\n{1.5:<60}|1\n", {"a": [1.5], "b": [1]}),
        ("Temp, C;IB, MPa\n1,5;2,5\n", {"Temp, C": [1.5], "IB, MPa": [2.5]}),
        ("a,b\n1,x;y\n2,z;w\n", {"a": [1, 2], "b": ["x;y", "z;w"]}),
        ("a,b\nx,y\n\nz,w\n", {"a": ["x", "z"], "b": ["y", "w"]}),
        ("Plant,Mill\nRows,2\n\na,b\n1,2\n3,4\n", {"a": [1, 3], "b": [2, 4]}),
        ("400,410,IB\n0.1,0.2,0.3\n", {"400": [0.1], "410": [0.2], "IB": [0.3]}),
        (",a\n0,5\n1,6\n", {"column 1": [0, 1], "a": [5, 6]}),
        ("T,T,y\n1,2,3\n", {"T": [1], "T (2)": [2], "y": [3]}),
        ('a,b\n1,"wet,\nsoft"\n2,3/4"\n', {"a": [1, 2], "b": ["wet, soft", '3/4"']}),
        ("g,y\n" + "Average,1\nGood,2\n" * 2, {"g": ["Average", "Good"] * 2, "y": [1, 2] * 2}),
        ("g,y\n" + "Total,1\nFree,2\n" * 2, {"g": ["Total", "Free"] * 2, "y": [1, 2] * 2}),
        ("s,y\n" + "1,5\n2,6\nN,7\n" * 2, {"s": ["1", "2", "N"] * 2, "y": [5, 6, 7] * 2}),
        ("s,y\n" + "1,5\n2,6\nMax,7\n" * 2, {"s": ["1", "2", "Max"] * 2, "y": [5, 6, 7] * 2}),
        ("Exported,2024-01-02\nid,y\nA,1\n", {"id": ["A"], "y": [1]}),
        ("id,y\nA,1\nB,broken\nC,2.5\n", {"id": ["A", "B", "C"], "y": [1, None, 2.5]}),
        ("id,a,b\nS1,1,2\nS2,,\n", {"id": ["S1", "S2"], "a": [1, None], "b": [2, None]}),
        ("id,a\nS 1,1\nS 2,\n", {"id": ["S 1", "S 2"], "a": [1, None]}),
        ("a,b\nBad Input,No Data\n1,2\n", {"a": [None, 1], "b": [None, 2]}),
    ],
)
def test_small_tables(load_text, text, expected):
    pd.testing.assert_frame_equal(load_text(text).values, pd.DataFrame(expected), check_dtype=False)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        (" \n\t\n", {}, "empty"),
        ("a,b\n", {}, "no rows under the column names in row 1"),
        ("1.5,2.5\n3.5,4.5\n", {}, "no row of column names"),
        ("S1,1.5,2.5\nS2,broken,4.5\nS3,1.5,2\n", {}, "no row of column names"),
        ("a,b\n0,45,1\n0,52,2\n", {}, "row 2 has 3 cells where the table has 2"),
        ("a,b,c\n1,2,3\n1,234,5,\n4,5,6\n", {}, "row 3 has 4 cells"),
        ('a,b\n1,"x\n2,y\n3,z\n', {}, "row 2 opens a quotation mark"),
        ('a,b\n1,"\n2,"\n', {}, "row 2 opens a quotation mark"),
        ("id,a,b\nA,1,2\nB,3,4\nid,b,a\nC,5,6\n", {}, "a second table begins in row 4"),
        ('"a,b,c"\n"1,2.5,3"\n', {}, "one column"),
        ("T,T\n1,2\n", {"kinds": {"T": "number"}}, "two columns are named 'T'"),
        ("T,y,y\n1,2,3\n", {"target": "y"}, "two columns are named 'y'"),
        ("<html><table></table></html>", {}, "HTML"),
        ("Press temp IB\n180 0.4\n190 0.5\n", {}, "row 2 has 2 cells where the table has 3"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", {}, "not a CSV"),
        (b"PK\x03\x04 cut short", {}, "damaged"),
        ("a,b\n1,2\n".encode("utf-16-le"), {}, "--encoding"),
        (b"\xb0C,b\n1,2\n", {"encoding": "utf-8"}, "--encoding utf-8"),
        ("a,b\n1,2\n", {"encoding": "klingon"}, "--encoding klingon"),
    ],
)
def test_bad_files_get_one_line_that_names_the_file(load_text, content, options, message):
    with pytest.raises(ValueError, match=rf"\A\S*lab\.csv: [^\n]*{message}[^\n]*\Z"):
        load_text(content, **options)


def test_the_limits_allow_a_year_of_minutes_by_100_sensors():
    limits.check_table_size(525_600, 101)
    limits.check_table_size(525_600 * 100, 3)


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="limit of 2 GB"):
        read_table(tmp_path / "big.csv")


@pytest.mark.parametrize(
    "text", ["a,b\n" + "1,2\n" * 60_000, "a," * 20_000 + "\n1"], ids=["long", "wide"]
)
def test_too_many_cells_are_refused(load_text, monkeypatch, text):
    monkeypatch.setattr(limits, "MAX_CELLS", 100_000)
    with pytest.raises(ValueError, match="past the limit"):
        load_text(text)


def test_columns_are_read_as_an_earlier_table_had_them(load_text):
    kinds = {"Line": "category", "IB": "number", "Absent": "number"}
    table = load_text("When;Line;IB;Load\n01/02/2024;1;broken;1.234\n", kinds=kinds)
    assert table.values.iloc[0, [0, 1, 3]].tolist() == ["01/02/2024", "1", "1.234"]
    assert table.values["IB"].isna().all()
    assert table.values.attrs["missing_words"] == {"IB": {"broken": 1}}


def test_a_category_that_looks_like_a_statistic_is_kept_if_it_is_needed(load_text):
    table = load_text("Speed,y\nMin,1\nMid,2\nMax,3\n", kinds={"Speed": "category"})
    assert table.values["Speed"].tolist() == ["Min", "Mid", "Max"]


def test_an_ignored_column_cannot_stop_the_read(load_text):
    assert load_text("When,y\n01/02/2024,1\n", ignore=["When"]).values["When"][0] == "01/02/2024"


def test_days_and_times_of_day_are_joined(load_text):
    values = load_text("Date;Time;y\n13.01.2024;06:30;1\n").values
    assert values["Date"][0] == values["Time"][0] == pd.Timestamp("2024-01-13 06:30")


_number = st.floats(-1e9, 1e9).map(lambda x: round(x, 2) + 0.0)
_record = st.tuples(
    st.datetimes(dt.datetime(1990, 1, 1), dt.datetime(2060, 1, 1)),
    st.sampled_from(["Föhre", 'Fir 3/4"', "a,b", "c;d", "µ|x"]),
    _number,
    _number | st.sampled_from(["", "Bad Input", "#N/A", "I/O Timeout"]),
)


@PROPERTY_SETTINGS
@given(
    records=st.lists(_record, min_size=1, max_size=8),
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from([(".", ""), (",", ""), (".", ","), (",", "."), (",", "\xa0")]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16"]),
    dates=st.sampled_from(["%Y-%m-%dT%H:%M:%S", "%d.%m.%Y %H:%M:%S", "%b %d, %Y %I:%M:%S %p"]),
    above=st.sampled_from([[], [["Lab export"], []], [["Plant:", "Mill"], ["Rows", "12"]]]),
    units=st.sampled_from([[], [["", "", "°C", "N/mm²"]]]),
    below=st.sampled_from([[], [[], ["End of report"]], [["Total", "", "1", "2"]]]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_table_survives_any_way_of_saving_it(
    load_text, records, separator, marks, encoding, dates, above, units, below, quoting
):
    def format_number(x):
        return x if isinstance(x, str) else f"{x:,.2f}".translate({46: marks[0], 44: marks[1]})

    rows = [
        [time.strftime(dates), wood, format_number(a), format_number(b)]
        for time, wood, a, b in records
    ]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows([*above, ["When", "Wood", "T °C", "IB"], *units, *rows, *below])
    values = load_text(text.getvalue().encode(encoding)).values
    times, woods, first, second = zip(*records, strict=True)
    assert values["When"].tolist() == [time.replace(microsecond=0) for time in times]
    assert values["Wood"].tolist() == list(woods)
    assert values["T °C"].tolist() == list(first)
    np.testing.assert_array_equal(
        values["IB"], [np.nan if isinstance(x, str) else x for x in second]
    )


_pieces = st.sampled_from(
    [*",,,;;\t\n\n\n\r\"' .-+=%#:/()e01239²٣aé\xa0\1", "Total", "1,234", "1/2/24", "12:30", "Time"]
)


@settings(PROPERTY_SETTINGS, max_examples=150)
@given(st.binary(max_size=40) | st.lists(_pieces, max_size=30).map(lambda x: "a,b\n" + "".join(x)))
def test_any_bytes_give_a_table_or_one_line(load_text, content):
    try:
        table = load_text(content)
    except ValueError as error:
        message = str(error)
    else:
        assert table.values.shape == (
            len(get_read_metadata(table.values).row_numbers),
            len(table.cells),
        )
        return
    assert re.fullmatch(r"\S*lab\.csv: .*(row|file|column|CSV|--encoding).*", message)


@pytest.mark.parametrize(
    "labels",
    [
        ["Min", "Mid", "Max"],
        ["Max", "Mid", "Min"] * 3,
        ["1", "2", "Max"],
        ["End trim", "S2", "S3", "Source B"],
        ["**S1**", "S2", "S3", "**S4**"],
        ["Good", "Poor", "Fair", "Average"],
        ["Free", "Bound", "Soluble", "Total"],
        ["Target", "A", "B", "Total loss"],
        ["A:", "B:", "C:"],
    ],
)
def test_a_records_name_does_not_get_it_left_out(load_text, labels):
    rows = [f"{label},{180 + 7 * n},{0.41 + n**2 / 50:.2f}" for n, label in enumerate(labels)]
    values = load_text("\n".join(["Name,Temp,IB", *rows])).values
    assert values["Name"].tolist() == labels
    assert values.attrs["notes"] == []


@pytest.mark.parametrize(
    "closing",
    [
        "Total,560,1.5",
        "Total,560,",
        "Mean IB,,0.5",
        "Average:,186.7,0.50\nSD,5.8,0.1\nCV,3.1,20\nMin,180,0.4\nMax,190,0.6\nn,3,3",
        "LSL,170,0.3\nTarget,185,0.55\nUSL,200,0.9",
        "Rows exported,3,",
        "Checked by the lab,,",
        "Printed,2024-02-01,\nEND",
        ",,\nConfidential,,",
    ],
)
def test_rows_that_sum_up_or_hold_no_measurement_are_left_out(load_text, closing):
    names = ["A", "B", "C"] if "Max" in closing else ["Min", "Mid", "Max"]
    text = "Name,Temp,IB\n{},180,0.4\n{},190,0.6\n{},190,0.5\n".format(*names)
    assert load_text(text + closing).values["Name"].tolist() == names


def test_subtotals_are_known_by_their_own_rows(load_text):
    text = "Lot,x\nA,1\nA,2\nA Total,3\nMean,1.5\nB,5\nB,8\nB Total,13\nMean,6.5\nGrand Total,16\n"
    assert load_text(text).values["x"].tolist() == [1, 2, 5, 8]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Load Speed\n300 450\n310 460\n", ["Load", "Speed"]),
        ("Press log\n\n  Load   Speed \r\n  3.0e+002  4.5e+002 \r\n  310 460", ["Load", "Speed"]),
        ("  3.0e+002  4.5e+002\n  3.1e+002  4.6e+002\n", ["column 1", "column 2"]),
        ("<T> mean,<5 mm\n300,450\n310,460\n", ["<T> mean", "<5 mm"]),
    ],
)
def test_spaces_part_columns_and_names_may_have_angles(load_text, text, names):
    assert load_text(text).values.to_dict("list") == {names[0]: [300, 310], names[1]: [450, 460]}


def test_a_stray_byte_after_a_byte_order_mark_is_refused(load_text):
    with pytest.raises(ValueError, match="not UTF-8.*--encoding"):
        load_text("a,b\n≤0.5,x".encode("utf-8-sig") + b"\xb0\n")


@pytest.mark.parametrize("header", ["y,Top,,Bottom,\n,T,P,T,P", ",Top,,Bottom,\ny,T,P,T,P"])
def test_repeated_names_take_the_group_above_them(load_text, header):
    values = load_text(f"{header}\n1,2,3,4,5\n{header}\n6,7,8,9,10\n").values
    assert list(values) == ["y", "Top T", "Top P", "Bottom T", "Bottom P"]
    assert values["Bottom T"].tolist() == [4, 9]


def test_wavelengths_with_decimals_are_names(load_text):
    names = [f"{400 + n / 2:.1f}" for n in range(30)]
    values = load_text(",".join([*names, "y"]) + "\n" + "0.5," * 30 + "1\n").values
    assert list(values) == [*names, "y"]
