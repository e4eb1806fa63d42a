import numpy as np
import pandas as pd
import polars as pl
import pytest

from ensembleuq.plant.process_log.building import build_process_log, read_process_files
from ensembleuq.plant.process_log.log import check_overlap, get_prediction_table

TIMES = pd.date_range("2025-03-14 06:00", periods=6, freq="min")
SECONDS = 1_741_932_000 + 60 * np.arange(6.0)
WIDE = pd.DataFrame({"Time": TIMES, "T": 20.5 + np.arange(6), "Flow": 7.25 - np.arange(6)})
LONG = WIDE.melt("Time", var_name="TagName", value_name="Value")


def assert_same_readings(log):
    assert sorted(log.sensors) == ["Flow", "T"]
    for sensor, readings in log.readings.items():
        np.testing.assert_array_equal(readings, [SECONDS, WIDE[sensor]])


@pytest.mark.parametrize(
    "process",
    [
        WIDE,
        WIDE[::-1],
        WIDE.set_index("Time"),
        WIDE.set_index("Time").rename_axis(None),
        WIDE.astype(str),
        WIDE.assign(Day=TIMES.normalize()).iloc[:, ::-1],
        WIDE.assign(Product="P2"),
        pl.from_pandas(WIDE),
        [WIDE[3:], WIDE[:4]],
        [WIDE[["Time", "T"]], WIDE[["Time", "Flow"]].rename(columns={"Time": "Stamp"})],
        LONG.sample(frac=1, random_state=0),
        LONG.set_index(["Time", "TagName"]),
        LONG.assign(Quality="Good", Unit="kg"),
        LONG.assign(Quality=192),
        LONG.assign(Status=0),
        LONG.astype({"TagName": "category"}),
    ],
)
def test_every_layout_gives_the_same_readings(process):
    assert_same_readings(build_process_log(process))


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (WIDE, {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M:%S"}),
        (LONG, {"date_format": "%d-%b-%y %H:%M:%S", "encoding": "utf-16", "sep": "\t"}),
        (LONG, {"date_format": "%m/%d/%Y %I:%M:%S %p"}),
    ],
)
def test_a_historian_s_file_gives_the_same_readings(table, options, tmp_path):
    table.to_csv(tmp_path / "log.csv", index=False, **options)
    assert_same_readings(build_process_log(read_process_files([tmp_path / "log.csv"])))


def test_a_parquet_file_gives_the_same_readings(tmp_path):
    LONG.to_parquet(tmp_path / "log.parquet")
    assert_same_readings(build_process_log(read_process_files([tmp_path / "log.parquet"])))


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("Quality", "Good", "Bad - Comm Failure"),
        ("Status", "OK", "Uncertain"),
        ("Quality", 192, 24),
        ("StatusCode", 0, 2**31),
        ("IsGood", True, False),
        ("Questionable", False, True),
    ],
)
def test_a_reading_of_bad_quality_is_no_value(name, good, bad):
    table = LONG.assign(**{name: [good, bad, *[good] * 10]})
    values = build_process_log(table).readings["T"].values
    np.testing.assert_array_equal(values, [20.5, np.nan, 22.5, 23.5, 24.5, 25.5])


def test_a_wide_table_s_quality_columns_mask_their_sensors():
    table = WIDE.assign(**{"T Quality": [192, 0, 192, 192, 192, 192], "Flow_status": "Good"})
    log = build_process_log(table)
    assert log.sensors == ["T", "Flow"]
    assert np.nansum(log.readings["T"].values) == WIDE["T"].sum() - 21.5


def test_failure_words_and_declared_codes_are_no_values():
    table = WIDE.assign(T=["20.5", "I/O Timeout", "Bad Input", "23.5", "-1", "25.5"])
    values = build_process_log(table, missing=["T=-1", "IB=0"]).readings["T"].values
    assert values[~np.isnan(values)].tolist() == [20.5, 23.5, 25.5]


def test_of_a_repeated_time_the_first_reading_stays_and_is_reported():
    log = build_process_log(pd.concat([WIDE, WIDE[2:4].assign(T=0.0)]))
    assert_same_readings(log)
    assert log.diagnostics == [("process_repeated_times", {"count": 2})]


def test_an_ignored_tag_is_no_sensor_and_a_needed_one_is_required():
    assert build_process_log(LONG, ignore=["T"]).sensors == ["Flow"]
    with pytest.raises(ValueError, match="lacks Speed"):
        build_process_log(LONG, sensors=["Flow", "Speed"])


def test_a_sensor_named_t_is_not_taken_for_the_time():
    with pytest.raises(ValueError, match="no time column"):
        build_process_log(WIDE.drop(columns="Time"))


def test_time_zones_are_converted_and_never_mixed_with_none(tmp_path):
    zoned = WIDE.assign(Time=TIMES.tz_localize("UTC").tz_convert("Europe/Zurich"))
    zoned.to_csv(tmp_path / "log.csv", index=False)
    for process in (zoned, zoned.astype(str), read_process_files([tmp_path / "log.csv"])):
        assert_same_readings(log := build_process_log(process))
        with pytest.raises(
            ValueError, match="process log have a time zone, and those of the table"
        ):
            check_overlap(log, SECONDS, has_time_zone=False)
    assert (get_prediction_table(log)["Time"] == zoned["Time"]).all()
    with pytest.raises(ValueError, match="process log 2 have a time zone"):
        build_process_log([WIDE, zoned])


def test_files_that_do_not_overlap_are_refused_with_both_periods():
    with pytest.raises(
        ValueError, match=r"from 2025-03-14 06:00 .* from 2025-03-15 06:00 .* overlap"
    ):
        check_overlap(build_process_log(WIDE), SECONDS + 86_400, has_time_zone=False)
