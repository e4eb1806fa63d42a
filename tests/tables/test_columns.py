import datetime as dt
from math import nan

import numpy as np
import pandas as pd
import pytest

from ensembleuq import read_table
from ensembleuq.censoring import encode_censored_value, split_censored
from ensembleuq.tables import grid, text_column
from ensembleuq.tables.columns import convert_column


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0,45", "Bad Input", "0,52"], [0.45, nan, 0.52]),
        (["I/O Timeout", "No Data", "#N/A", "#DIV/0!", "1"], [nan, nan, nan, nan, 1]),
        (["<LOD", "n.d.", "-", "0.3"], [nan] * 3 + [0.3]),
        (["650", "broken", "660"], [650, nan, 660]),
        (["inf", "1e999", "1.5"], [nan, nan, 1.5]),
        (["0.45", "0,52"], [0.45, 0.52]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "987.5"], [1234, 987.5]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1 234,5", "1\u202f234", "1'234.5", "12,34,567.5"], [1234.5, 1234, 1234.5, 1234567.5]),
        (["−1.5", "+2", "4.5-", "- 5", "'-6"], [-1.5, 2, -4.5, -5, -6]),
        ([".5", ",25", "5.", "007.5", "1,234E+03", "1e-3"], [0.5, 0.25, 5, 7.5, 1234, 0.001]),
        (["0.1234567890123456789", "0.123"], [0.1234567890123456789, 0.123]),
        (["12.5 mm", "13mm", "14"], [12.5, 13, 14]),
        (["650 kg/m3", "1,5 kg/m3"], [650, 1.5]),
        (["0.45 ± 0.02", "0.5*", "0.6"], [0.45, nan, 0.6]),
        (["0.45", "(0.47)", "0.44"], [0.45, nan, 0.44]),
        (["8.2%", "57 %"], [0.082, 0.57]),
    ],
)
def test_numbers(load_column, cells, expected):
    np.testing.assert_array_equal(load_column(cells).values["x"], expected, strict=False)


def test_words_read_as_missing_are_counted(load_column):
    table = load_column(["0,45", "Bad Input", "", " Bad Input ", "(0,1)"])
    assert table.values.attrs["missing_words"] == {"x": {"Bad Input": 2, "(0,1)": 1}}


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "010", "100"],
        ["12345678901234567", "12345678901234568"],
        ["1", "2", "3", "Reject"],
        ["12", "16", "18", "A", "B"],
        ["1A", "2A", "12"],
        ["101", "102", "102A"] * 2,
        ["<5", "5-10", ">10", "<5"],
        ["2024-11", "2024-12", "2024-13"],
        ["50:50", "60:40"],
        ["NA", "None", "EU"],
        ["1.2.3", "1.2.4"],
        ["06:00", "14:00"],
    ],
)
def test_codes_and_names_stay_text(load_column, cells):
    assert load_column(cells).values["x"].tolist() == cells


def test_a_historian_word_is_no_category(load_column):
    table = load_column(["Pine", "Bad Input"])
    assert table.values["x"].isna().tolist() == [False, True]
    assert table.values.attrs["missing_words"] == {"x": {"Bad Input": 1}}


@pytest.mark.parametrize(
    ("cells", "with_point", "with_comma"),
    [
        (["1,234", "987"], [1234, 987], [1.234, 987]),
        (["1.234", "2.345"], [1.234, 2.345], [1234, 2345]),
        (["1,012", "0.98"], [1012, 0.98], [1.012, 0.98]),
    ],
)
def test_an_ambiguous_number_needs_the_option(load_column, cells, with_point, with_comma):
    with pytest.raises(ValueError, match=f"column 'x': '{cells[0]}' in row 2 .*--decimal"):
        load_column(cells)
    assert load_column(cells, decimal=".").values["x"].tolist() == with_point
    assert load_column(cells, decimal=",").values["x"].tolist() == with_comma


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("x,y\n1.234,5\n", {}, 1.234),
        ("x;y\n1.234;0,5\n", {}, 1234),
        ("x;y\n1,234;0,5\n", {}, 1.234),
        ("x;y\n1,234;5\n", {"usual_decimal": ","}, 1.234),
        ("x;y\n1.234;5\n", {"usual_decimal": ","}, 1234),
        ("x;y\n1,234;0,5\n", {"usual_decimal": ".", "kinds": {"x": "number"}}, 1.234),
    ],
)
def test_other_evidence_settle_an_ambiguous_number(load_text, text, options, expected):
    assert load_text(text, **options).values["x"][0] == expected


def test_an_earlier_decimal_mark_does_not_settle_a_file_of_another_locale(load_text):
    with pytest.raises(ValueError, match="--decimal"):
        load_text("x;y\n1,234;5\n", usual_decimal=".")


def test_a_decimal_comma_elsewhere_does_not_overrule_commas_between_cells(load_text):
    with pytest.raises(ValueError, match="--decimal"):
        load_text('x,y\n1.234,"0,5"\n')


def test_a_column_named_in_percent_stays_in_percent(load_text):
    assert load_text("Resin (%),y\n9.05%,1\n8.3,2\n").values["Resin (%)"].tolist() == [9.05, 8.3]


def test_a_spreadsheets_time_stamps_are_known_under_any_name(load_text):
    rows = [f"{45322 + hour / 24:.7f},{45322 + hour / 23:.7f}" for hour in (1, 2, 4)]
    table = load_text("\n".join(["Pressed,Load", *rows]))
    assert table.values["Pressed"].dt.strftime("%d %H:%M").tolist() == [
        f"31 0{h}:00" for h in "124"
    ]
    assert table.values["Load"].dtype == float


@pytest.mark.parametrize("cells", [["12 mm", "1.3 cm"], ["8.5%", "8.5"]])
def test_mixed_units_are_refused(load_column, cells):
    with pytest.raises(ValueError, match="column 'x': .*one unit"):
        load_column(cells)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-02-01", "2024-02-01"),
        ("2024/2/1 6:05", "2024-02-01 06:05"),
        ("2024-02-01T06:05:07.250Z", "2024-02-01 06:05:07.25"),
        ("2024-02-01 06:00:00+01:00", "2024-02-01 05:00"),
        ("01.02.2024 24:00", "2024-02-02"),
        ("1/13/2024 12:05:00 AM", "2024-01-13 00:05"),
        ("13/1/24 1:05 pm", "2024-01-13 13:05"),
        ("13.1.2024 6.05", "2024-01-13 06:05"),
        ("2024-02-01 06:00 CET", "2024-02-01 06:00"),
        ("02/02/2024", "2024-02-02"),
        ("01-Feb-24 06:00:00", "2024-02-01 06:00"),
        ("01FEB2024:06:00:00", "2024-02-01 06:00"),
        ("Thursday, February 1, 2024", "2024-02-01"),
        ("1. März 2024", "2024-03-01"),
        ("3 juillet 2024", "2024-07-03"),
    ],
)
def test_dates(load_column, cell, expected):
    assert load_column([cell]).values["x"][0] == pd.Timestamp(expected)


def test_one_date_settles_the_order_of_the_rest(load_column):
    table = load_column(["01/02/2024", "No Data", "01/13/2024"])
    assert table.values["x"].tolist() == [
        pd.Timestamp(x) for x in ("2024-01-02", None, "2024-01-13")
    ]
    assert table.values.attrs["missing_words"] == {"x": {"No Data": 1}}


@pytest.mark.parametrize(
    ("cells", "order", "first"),
    [
        (["01/02/2024", "03/02/2024"], "dmy", "2024-02-01"),
        (["01/02/2024", "03/02/2024"], "mdy", "2024-01-02"),
        (["24-01-15", "24-01-16"], "ymd", "2024-01-15"),
    ],
)
def test_an_ambiguous_date_needs_the_option(load_column, cells, order, first):
    with pytest.raises(ValueError, match=f"column 'x': '{cells[0]}' .*--date-order .*{order}"):
        load_column(cells)
    assert load_column(cells, date_order=order).values["x"][0] == pd.Timestamp(first)


def test_an_earlier_date_order_settles_only_what_reads_ambiguouss(load_column):
    assert load_column(["2024-04-03"]).values.attrs["date_order"] is None
    for cell, day, order in [("03/04/2024", "04-03", "dmy"), ("03/14/2024", "03-14", "mdy")]:
        values = load_column([cell], usual_date_order="dmy").values
        assert (values["x"][0], values.attrs["date_order"]) == (pd.Timestamp(f"2024-{day}"), order)


@pytest.mark.parametrize("order", [None, "dmy"])
def test_dates_in_both_orders_are_refused(load_column, order):
    with pytest.raises(ValueError, match="01/13/2024"):
        load_column(["13/01/2024", "01/13/2024"], date_order=order)


def test_dates_of_digits_run_together_may_begin_with_a_gap(load_text):
    values = load_text("Date,y\n,1\n20240131 0600,2\n").values
    assert values["Date"].tolist() == [pd.NaT, pd.Timestamp("2024-01-31 06:00")]


@pytest.mark.parametrize(("cell", "expected"), [("45322.25", "06:00"), ("20240131", "00:00")])
def test_numbers_under_the_name_date_are_dates(load_text, cell, expected):
    values = load_text(f"Date,Load\n{cell},{cell}\n").values
    assert values.iloc[0].tolist() == [pd.Timestamp(f"2024-01-31 {expected}"), float(cell)]


def test_a_unit_must_agree_with_the_heading(tmp_path):
    path = tmp_path / "lab.csv"
    path.write_text("Temp (°C),IB [N/mm²]\n200 deg C,0.5 N/mm2\n210,0.6\n", "utf-8")
    assert read_table(path).to_numpy().tolist() == [[200, 0.5], [210, 0.6]]
    path.write_text("Temp (°C),IB\n200 °F,0.5\n210,0.6\n", "utf-8")
    with pytest.raises(ValueError, match="numbers in °F stand under °C"):
        read_table(path)


@pytest.mark.parametrize("cells", [["650,5", "648.125", "652,25"], ["650.5", "648,125", "652"]])
def test_a_mistyped_decimal_mark_is_not_taken_for_thousands(load_column, cells):
    with pytest.raises(ValueError, match=f"'{cells[1]}' in row 3 .*--decimal"):
        load_column(cells)
    assert load_column(cells, decimal=cells[1][3]).values["x"].tolist()[:2] == [650.5, 648.125]


def test_an_accountants_column_is_refused(load_column):
    with pytest.raises(ValueError, match="6 numbers are in brackets"):
        load_column(["(0.5)", "0.7"] * 6)


def test_censored_results_lie_just_beyond_their_bounds(load_column):
    table = load_column(["<0.1", "> 100", "≤0,5", ">= -2", "100", "<x"]).values
    assert table.attrs["censored"] == {"x": {"<": [0.1, 0.5], ">": [-2, 100]}}
    assert table.attrs["missing_words"] == {"x": {"<x": 1}}
    beyond = encode_censored_value([0.1, 100, 0.5, -2], [-1, 1, -1, 1])
    np.testing.assert_array_equal(table["x"], [*beyond, 100, nan])
    assert split_censored(table[::-1]["x"])[1].tolist() == [0, 0, 1, -1, 1, -1]


def test_a_bound_may_have_grouped_digits_or_a_unit(load_column):
    table = load_column([">1,000", "987.5", "<5 mm"]).values
    assert table.attrs["censored"] == {"x": {"<": [5], ">": [1000]}}


@pytest.mark.parametrize("name", ["Time", "Day", "Load"])
def test_ordinary_numbers_are_not_taken_for_dates(load_text, name):
    numbers = [36000, 45000.333333, 36300.666667, 41000.333333]
    text = f"{name},y\n" + "".join(f"{number},1\n" for number in numbers)
    assert load_text(text).values[name].tolist() == numbers


@pytest.mark.parametrize(
    ("name", "cell", "expected"),
    [
        ("Campaign", "2024-01", "2024-01-01"),
        ("Time", "1706680800", "2024-01-31 06:00"),
        ("time_ms", "1706680800250", "2024-01-31 06:00:00.25"),
        ("Timestamp", "1706680800250", "2024-01-31 06:00:00.25"),
    ],
)
def test_months_and_unix_times_are_dates(load_text, name, cell, expected):
    assert load_text(f"{name},y\n{cell},1\n").values[name][0] == pd.Timestamp(expected)


def test_durations_are_numbers_in_the_unit_of_their_first_field(load_text):
    table = load_text("Press time,Cure (h),Start time\n2:30,26:15:00,06:00\n0:45,1:00:36,14:00\n")
    assert table.values.to_numpy().tolist() == [[2.5, 26.25, "06:00"], [0.75, 1.01, "14:00"]]
    with pytest.raises(ValueError, match="'59:30' in row 2 and '1:02:10' in row 3 differ in unit"):
        load_text("Press time,y\n59:30,1\n1:02:10,2\n")


def test_a_column_of_labels_is_kept_as_written_on_request(load_text):
    text = "Board,Day\n27,2024-01-13\n28A,2024-01-13\n29,2024-01-14\n"
    table = load_text(text, labels=["Board", "Day"]).values
    assert table["Board"].tolist() == ["27", "28A", "29"]
    assert table["Day"].dtype.kind == "M"
    assert table.attrs["missing_words"] == {}


def test_text_is_read_as_numbers_afterwards_by_the_same_rules():
    cells = pd.Series(["1", "broken", "0,5", None, 1.234], index=[9, 8, 7, 6, 5])
    pd.testing.assert_series_equal(
        convert_column(cells, "number").values,
        pd.Series([1, nan, 0.5, nan, 1.234], index=cells.index),
    )
    assert convert_column(cells[:0], "number").values.empty


def test_numbers_of_every_shape_equal_pythons(load_column):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=600) * 10.0 ** rng.integers(-8, 9, 600)
    forms = rng.choice(["{!r}", "{:.2f}", "{:+.5e}", "{:.0f}", " {:.4f} ", "{:,.1f}"], 600)
    cells = [form.format(number) for form, number in zip(forms, numbers.tolist(), strict=True)]
    expected = [float(cell.replace(",", "")) for cell in cells]
    assert load_column(cells).values["x"].tolist() == expected


@pytest.mark.parametrize("word", ["<LOD", "< LOQ", "BDL", "not detected"])
def test_a_result_below_detection_is_censored_at_the_least_measured_value(load_column, word):
    table = load_column([word, "0.7", "0.3", "-9999", "0.5", "0.9"]).values
    assert table.attrs["censored"] == {"x": {"<": [0.3]}}
    assert table.attrs["missing_words"] == {}
    assert split_censored(table["x"])[1].tolist() == [-1, 0, 0, 0, 0, 0]


def test_a_few_values_give_a_detection_limit_only_to_the_target(load_column):
    assert load_column(["<LOD", "50"]).values.attrs["missing_words"] == {"x": {"<LOD": 1}}
    assert load_column(["<LOD", "50"], target="x").values.attrs["censored"] == {"x": {"<": [50]}}


@pytest.mark.parametrize("options", [{}, {"decimal": "."}])
def test_a_number_with_repeated_decimal_points_is_a_counted_gap(load_column, options):
    table = load_column(["0.912345671", "1.204.518.833", "1.031"], **options).values
    np.testing.assert_array_equal(table["x"], [0.912345671, nan, 1.031])
    assert table.attrs["missing_words"] == {"x": {"1.204.518.833": 1}}


def test_powers_of_ten_are_numbers_and_footnote_marks_are_not(load_column):
    values = load_column(["10³", "2.5×10⁻²", "1,5 x 10⁴", "0.45²", "7.5"]).values["x"]
    np.testing.assert_array_equal(values, [1000, 0.025, 15000, nan, 7.5])


@pytest.mark.parametrize(
    "cells",
    [
        ["03/2024", "04/2024"],
        ["Mär 2024", "Apr 2024"],
        ["Mar-24", "Apr-24"],
        ["2024/03", "2024/04"],
        ["2024年3月", "2024年4月"],
        ["2024年3月1日", "2024年4月1日"],
    ],
)
def test_months_and_east_asian_dates(load_column, cells):
    expected = [pd.Timestamp("2024-03-01"), pd.Timestamp("2024-04-01")]
    assert load_column(cells).values["x"].tolist() == expected


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (["Set 12", "Set 13"], "label"),
        (["Marble 20", "Decor 21"], "not dates"),
        (["Jan-30", "Jan-31", "Feb-01", "Feb-02"], "no year"),
    ],
)
def test_a_rejected_column_says_why(cells, reason):
    converted = convert_column(pd.Series(cells, name="x"))
    assert converted.values.tolist() == cells
    assert reason in converted.rejections["datetime"]


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        (["31.01.2024", None], "datetime", [pd.Timestamp("2024-01-31"), pd.NaT]),
        ([dt.date(2024, 1, 31), None], "datetime", [pd.Timestamp("2024-01-31"), pd.NaT]),
        ([pd.Timestamp("2024-01-31 01:00+01:00")], "datetime", [pd.Timestamp("2024-01-31")]),
        (pd.to_timedelta([150, None], "s"), "number", [2.5, nan]),
        (pd.Categorical(["1,5", "Bad Input", None]), "number", [1.5, nan, nan]),
        (pd.array([1, None], "Int64"), "number", [1.0, nan]),
        ([1.0, np.inf], "number", [1.0, nan]),
        ([" Fir", "#N/A"], "category", ["Fir", nan]),
        ([True, False], "category", ["TRUE", "FALSE"]),
    ],
)
def test_a_dataframes_column_is_converted_as_a_files_is(cells, kind, expected):
    converted = convert_column(pd.Series(cells, name="x"))
    assert converted.kind == kind
    pd.testing.assert_series_equal(
        converted.values, pd.Series(expected, name="x"), check_dtype=False
    )


def test_a_dataframes_words_are_counted_and_its_rows_named():
    cells = pd.Series(["1.5", "No Data", "No Data", "2 mm", "3 cm"], index=[*"abcde"])
    assert convert_column(cells[:3]).missing_words == {"No Data": 2}
    with pytest.raises(ValueError, match="'2 mm' in row d and '3 cm' in row e"):
        convert_column(cells)


def test_columns_with_a_zone_are_listed(load_text):
    text = "a,b,c\n2024-01-31 06:00,2024-01-31T06:00Z,31.01.2024 06:00 +01:00\n"
    assert load_text(text).values.attrs["utc_columns"] == ["b", "c"]


@pytest.mark.parametrize(
    "last", ["", "1.234", "1,234", "0,5", "1e3", "inf", " 7 ", "<2", "No Data"]
)
@pytest.mark.parametrize("first", ["0.25", "0,25", "1.234", "7", "03.2024"])
def test_casting_a_long_column_gives_what_its_shapes_give(load_text, monkeypatch, first, last):
    def read_values():
        text = "\n".join(f"{cell};{cell};1" for cell in [first] * 201 + [last])
        try:
            table = load_text(f"x;Date;y\n{text}", usual_decimal=",").values
        except ValueError as error:
            return str(error)
        return table.to_csv(), table.attrs

    expected = read_values()
    monkeypatch.setattr(text_column, "MIN_CAST_ROWS", 202)
    monkeypatch.setattr(grid, "MIN_THREADED_ROWS", 202)
    assert read_values() == expected


@pytest.mark.parametrize("format_code", ["%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S.%f %p", "%F %T"])
@pytest.mark.parametrize("run_length", [1, 7])
def test_a_long_column_of_times_keeps_its_seconds(load_column, format_code, run_length):
    step = "907250ms" if "%f" in format_code else "907s"
    times = pd.date_range("2024-01-01", periods=2100, freq=step, unit="us").repeat(run_length)
    table = load_column([*times.strftime(format_code), "No Data"]).values
    assert table["x"].tolist() == [*times, pd.NaT]
    assert table.attrs["missing_words"] == {"x": {"No Data": 1}}


@pytest.mark.parametrize("clock", ["6:30:60", "6:30:15:20", "6:30:15.5.5", "6:30:155", "25:30:15"])
def test_an_invalid_time_of_day_is_missing(clock):
    cells = pd.Series(["31.01.2024 6:30:15,5", f"31.01.2024 {clock}"])
    times = convert_column(cells, "datetime").values
    assert times.tolist() == [pd.Timestamp("2024-01-31 06:30:15.5"), pd.NaT]


@pytest.mark.parametrize("cells", [["0.5", "1.5"], ["0,5", ""], ["7", "12"], ["a", "b"]])
def test_a_long_column_can_be_edited(load_column, monkeypatch, cells):
    monkeypatch.setattr(text_column, "MIN_CAST_ROWS", 202)
    table = load_column(cells * 101, kinds={"x": "number"}).values
    table.loc[0, "x"] = 3
    assert table["x"][0] == 3
