import numpy as np
import pandas as pd
import polars as pl
import pytest

from ensembleuq import read_table
from ensembleuq.plant.columnar import take_rows
from ensembleuq.plant.encoding import InputEncoder
from ensembleuq.plant.reporting.schema_messages import format_schema_diagnostic
from ensembleuq.plant.schema import (
    SchemaSettings,
    build_observations,
    describe_fit_rows,
    detect_row_dependence,
    infer_schema,
    sort_by_time,
)

pytestmark = pytest.mark.filterwarnings("error")
N = 60
RNG = np.random.default_rng(0)
BASE = pd.DataFrame({"x": RNG.normal(10, 1, N).round(2), "y": RNG.normal(3, 0.5, N).round(2)})
DAYS = pd.date_range("2023-12-01", periods=N)
SECONDS = 1701388800 + 86400 * np.arange(N)
MONDAYS = pd.date_range("2023-12-04", periods=N, freq="7D")


def convert(table, later=None, with_results=True, **settings):
    """Return the observations and messages of `later`, or else of the table itself."""
    schema = infer_schema(table, SchemaSettings(["y"], **settings))
    later = table if later is None else later
    observations, diagnostics = build_observations(later, schema, with_results=with_results)
    return observations, " ".join(map(format_schema_diagnostic, diagnostics))


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (BASE.assign(t=DAYS), SECONDS),
        (BASE.assign(t=DAYS.tz_localize("Europe/Vienna")), SECONDS - 3600),
        (BASE.assign(t=DAYS.date), SECONDS),
        (BASE.assign(t=DAYS.to_period("D")), SECONDS),
        (BASE.assign(t=DAYS.strftime("%d.%m.%Y")), SECONDS),
        (BASE.assign(t=DAYS.strftime("%Y-%m-%dT%H:%M")), SECONDS),
        (BASE.set_index(DAYS), SECONDS),
        (BASE.set_index([np.arange(N) % 2, DAYS.rename("taken")]), SECONDS),
        (BASE.assign(Year=DAYS.year, Month=DAYS.month, Day=DAYS.day, Hour=6), SECONDS + 6 * 3600),
        (BASE.assign(Jahr=DAYS.year, Monat=DAYS.strftime("%b"), Tag=DAYS.day), SECONDS),
        (
            BASE.assign(**MONDAYS.isocalendar()[["year", "week"]].reset_index(drop=True)),
            SECONDS[3] + 7 * 86400 * np.arange(N),
        ),
        (pl.DataFrame(BASE.assign(t=DAYS).to_dict("list")), SECONDS),
    ],
)
def test_a_time_is_read_in_any_form_and_is_no_input(table, expected):
    observations, _ = convert(table)
    np.testing.assert_array_equal(observations.times, expected)
    assert list(observations.inputs) == ["x"]


def test_a_later_file_is_read_with_the_schemas_options(tmp_path):
    table = BASE.assign(Year=DAYS.year, Month=DAYS.month, Day=DAYS.day, die=["07", "7A"] * 30)
    table["Sample"] = 5000 + np.arange(N)
    schema = infer_schema(table, SchemaSettings(["y"]))
    table[:1].to_csv(tmp_path / "new.csv", index=False)
    later = read_table(tmp_path / "new.csv", **schema.get_reader_options(with_results=True))
    observations, _ = build_observations(later, schema, with_results=True)
    assert observations.inputs["die"].tolist() == ["07"]
    assert (*observations.times, *observations.sample_ids) == (SECONDS[0], "5000")
    assert observations.source_rows.tolist() == ["2"]


def test_a_time_is_required_only_with_results():
    table = BASE.assign(t=DAYS)
    for later in (BASE, BASE.assign(t="soon")):
        assert np.isnan(convert(table, later, with_results=False)[0].times).all()
        with pytest.raises(ValueError, match="'t'"):
            convert(table, later)


def test_a_newest_first_file_is_reversed_and_a_missing_time_is_that_of_the_row_above():
    table = BASE.assign(t=DAYS[::-1].where(np.arange(N) % 2 == 0))
    observations, text = convert(table)
    assert sort_by_time(observations).tolist() == list(range(N))[::-1]
    assert text == "t: 30 gaps filled from the row above."
    assert sort_by_time(convert(BASE)[0]).tolist() == list(range(N))


def test_an_export_of_nothing_but_conventional_codes_has_no_result():
    observations, text = convert(BASE, BASE[:3].assign(y=9999.0, x=[-99, 10, 100]))
    assert np.isnan(observations.targets).all()
    np.testing.assert_array_equal(observations.inputs["x"], [np.nan, 10, 100])
    assert "y: 3 values taken for a code" in text


def test_scrapped_lots_are_results():
    table = BASE.assign(y=BASE.y.mask(BASE.x > 11, 100))
    np.testing.assert_array_equal(convert(table)[0].targets[:, 0], table.y)


def test_declared_codes_match_numbers_and_words():
    table = BASE.assign(b=RNG.normal(size=N), c=["p", "q"] * 30)
    later = pd.DataFrame({"x": [0, -1.5, 2], "b": [0, -1.5, 2], "c": ["Unknown", "-1.5", "0"]})
    inputs = convert(table, later, False, missing=["-1,5", -1.5, "unknown", "b=0"])[0].inputs
    np.testing.assert_array_equal([inputs["x"], inputs["b"]], [[0, np.nan, 2], [np.nan, np.nan, 2]])
    assert inputs["c"].tolist() == ["", "", "0"]


@pytest.mark.parametrize(("word", "expected"), [("-", 0), ("Bad Input", np.nan)])
def test_a_failed_reading_is_not_taken_for_a_dose_of_zero(word, expected, tmp_path):
    table = BASE.assign(clay=[50, np.nan, 40] * 20)
    typed = BASE[:3].assign(clay=[word, "-999", "50"])
    typed.to_csv(tmp_path / "new.csv", index=False)
    for later in (typed, read_table(tmp_path / "new.csv")):
        clay = convert(table, later, zero_if_blank=["clay"])[0].inputs["clay"]
        np.testing.assert_array_equal(clay, [expected, np.nan, 50])


@pytest.mark.parametrize("names", [["x", "Sign", "y"], ["Sign", "x", "y"], ["x", "y", "Sign"]])
def test_a_column_of_signs_censors_its_rows(names):
    limit = np.where(np.arange(N) < 30, 2.6, 2.8)
    table = BASE.assign(Sign=np.where(BASE.y < limit, "<", "="), y=np.maximum(BASE.y, limit))
    observations, _ = convert(table[names])
    assert list(observations.inputs) == ["x"]
    np.testing.assert_array_equal(observations.censoring[:, 0], -1 * (BASE.y < limit))


def test_the_signs_of_an_input_do_not_censor_the_target():
    table = BASE.assign(Sign=np.where(BASE.x < 9.3, "<", ""))
    assert not convert(table[["x", "Sign", "y"]])[0].censoring.any()


def test_results_typed_with_a_bound_are_censored():
    observations, _ = convert(BASE.assign(y=["<2", ">4,5", *BASE.y[2:]]))
    assert observations.censoring[:3, 0].tolist() == [-1, 1, 0]
    np.testing.assert_allclose(observations.targets[:2, 0], [2, 4.5])


def test_an_unknown_grade_is_no_result_and_is_named():
    table = BASE.assign(y=RNG.choice(["OK", "NOK"], N))
    observations, text = convert(
        table, BASE[:4].assign(y=["ok ", "nok", "pending", None]), good="OK"
    )
    np.testing.assert_array_equal(observations.targets[:, 0], [1, 0, np.nan, np.nan])
    assert "pending (1)" in text


def test_labels_that_a_later_table_gives_as_numbers_keep_their_spelling():
    table = BASE.assign(die=["101", "102A", "1.50"] * 20)
    later = BASE[:2].assign(die=[101.0, 1.5])
    assert convert(table, later)[0].inputs["die"].tolist() == ["101", "1.50"]


def test_the_account_of_a_fit_counts_rows_and_missing_inputs():
    table = BASE.assign(x=[np.nan, 1000, *BASE.x[2:]], y=[*BASE.y[:-2], np.nan, np.nan])
    schema = infer_schema(table, SchemaSettings(["y"]))
    observations, _ = build_observations(table, schema, with_results=True)
    used = take_rows(observations, slice(-2))
    diagnostics = describe_fit_rows(observations, used, schema, InputEncoder.fit(used, ["x"], []))
    assert list(map(format_schema_diagnostic, diagnostics)) == [
        "Rows: 58 of 60 used; left out 2 with no y.",
        "Missing inputs: 1 cell in 1 row, filled with typical values (1 in x).",
        "x: 1 value far from all others and treated as missing, such as 1000 in row 1.",
    ]


def test_a_log_is_in_row_order_but_not_once_it_is_filed_by_grade():
    rng = np.random.default_rng(1)
    score = rng.normal(size=12).repeat(20) + rng.normal(0, 0.3, 240)
    grades = pd.qcut(score, 4, labels=["scrap", "second", "prime", "over"])
    log = pd.DataFrame({"x": rng.normal(size=240), "y": grades})
    for table, expected in [(log, True), (log.sort_values("y", kind="stable"), False)]:
        schema = infer_schema(table, SchemaSettings(["y"], good="prime"))
        observations, _ = build_observations(table, schema, with_results=True)
        assert detect_row_dependence(observations, schema).in_row_order == expected
