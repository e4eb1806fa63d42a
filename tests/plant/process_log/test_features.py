from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ensembleuq.plant.process_log.building import build_process_log
from ensembleuq.plant.process_log.features import ProcessFeatures
from ensembleuq.plant.schema.cells import convert_dates
from ensembleuq.studies.mill import EXAMPLE_SENSORS, simulate_mill, simulate_signal

MINUTE = pd.Timedelta(minutes=1)
HISTORIAN, LAB = simulate_mill(days=8)
TIMES = convert_dates(LAB["Time"])[0]


def fit_features(historian=HISTORIAN, y=LAB["IB"], times=TIMES, other_inputs=None, **options):
    targets = np.asarray(y).reshape(len(times), -1)
    other_inputs = np.empty((len(times), 0)) if other_inputs is None else other_inputs
    return ProcessFeatures.fit(
        build_process_log(historian), times, targets, other_inputs, **options
    )


def transform(features, historian, times=TIMES):
    columns, flags = features.transform(build_process_log(historian), times)
    return pd.DataFrame(columns), {(flag.code, *flag.inputs): flag.rows for flag in flags}


@pytest.fixture(scope="module")
def features():
    return fit_features()


@pytest.mark.parametrize("name", ["Dryer temp", "Resin flow", "Mat moisture", "Press temp"])
def test_the_true_delays_are_found(features, name):
    delay = features.get_delays().loc[name, "delay"] / MINUTE
    assert delay == pytest.approx(EXAMPLE_SENSORS[name].delay, abs=4)


@pytest.mark.parametrize("row", [3, 60, 150])
def test_no_later_reading_reaches_a_row(features, row):
    is_later = HISTORIAN["Time"] > LAB["Time"][row]
    altered = HISTORIAN.copy()
    altered.loc[is_later, list(EXAMPLE_SENSORS)] = 100.0
    expected, _ = transform(features, HISTORIAN, TIMES[: row + 1])
    for historian in (altered, HISTORIAN[~is_later]):
        actual, flags = transform(features, historian, TIMES[: row + 1])
        pd.testing.assert_frame_equal(actual, expected, check_exact=True)
        assert not flags


def test_a_sensor_without_an_effect_keeps_its_latest_reading_alone(features):
    expected = pd.merge_asof(LAB, HISTORIAN, on="Time")["Hall humidity"]
    np.testing.assert_array_equal(transform(features, HISTORIAN)[0]["Hall humidity"], expected)
    assert features.get_delays().loc["Hall humidity"].tolist() == [0 * MINUTE, MINUTE]


def test_a_drifting_target_alone_seldom_gets_a_delay():
    rng = np.random.default_rng(0)
    fits = [fit_features(y=simulate_signal(len(LAB), 20, rng)) for _ in range(4)]
    assert sum((fit.get_delays()["delay"] > 0 * MINUTE).sum() for fit in fits) <= 1


def test_each_target_gets_its_own_window_and_an_optimum_is_found():
    moisture = HISTORIAN.set_index("Time")["Mat moisture"] - 10.5
    optimum = moisture.shift(70)[LAB["Time"]].to_numpy() ** 2
    optimum += 0.1 * np.random.default_rng(0).normal(size=len(LAB))
    optimum[::3] = np.nan
    features = fit_features(y=np.c_[LAB["IB"], optimum])
    names = [name for name, sensor in features.sources.items() if sensor == "Mat moisture"]
    delays = sorted(features.columns[name].window.compute_moments()[0] for name in names)
    assert delays == pytest.approx([20, 70], abs=1)


def test_a_response_with_two_lobes_is_spanned_by_several_windows():
    smooth = HISTORIAN.set_index("Time")["Resin flow"].rolling(15).mean()
    y = (smooth.shift(5) - smooth.shift(40))[LAB["Time"]].to_numpy()
    noise = 0.1 * np.random.default_rng(0).normal(size=len(y))
    X = transform(fit_features(y=y + noise), HISTORIAN)[0].filter(like="Resin").assign(one=1)
    assert np.std(y - X @ np.linalg.lstsq(X, y)[0]) < 0.2 * y.std()


def test_a_large_effect_of_the_table_s_own_input_hides_no_delay():
    product = np.random.default_rng(0).integers(2, size=(len(LAB), 1)).astype(float)
    features = fit_features(y=LAB["IB"] + 5 * product[:, 0], other_inputs=product)
    assert features.get_delays().loc["Mat moisture", "delay"] == 20 * MINUTE


def test_a_result_does_not_choose_its_own_window():
    """Under a window that is picked to fit them, noise would correlate with the input."""
    rng, times, correlations = np.random.default_rng(0), TIMES[:30], []
    historian = HISTORIAN[["Time"]].assign(Noise=rng.normal(size=len(HISTORIAN)))[:3000]
    for y in rng.normal(size=(12, 30)):
        features = fit_features(historian, y, times, delays={"Noise": "60min"})
        column = features.columns["Noise"]._replace(fold_windows=[], fold_ends=[])
        pooled = replace(features, columns={"Noise": column})
        inputs = [transform(each, historian, times)[0]["Noise"] for each in (features, pooled)]
        correlations.append([np.corrcoef(x, y)[0, 1] ** 2 for x in inputs])
    cross_fitted, in_sample = np.mean(correlations, axis=0)
    assert cross_fitted < in_sample


def test_a_declared_delay_and_lookback_are_obeyed():
    features = fit_features(delays={"Hall humidity": "25min"}, max_lookback=pd.Timedelta("1h"))
    assert features.get_delays().loc["Hall humidity", "delay"] == 25 * MINUTE
    recent = HISTORIAN[HISTORIAN["Time"] >= LAB["Time"][50] - 60 * MINUTE]
    expected = transform(features, HISTORIAN, TIMES[50:])[0]
    pd.testing.assert_frame_equal(transform(features, recent, TIMES[50:])[0], expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"delays": {"Glue": "5min"}}, "declared for Glue"),
        ({"delays": {"Resin flow": 20}}, "with its unit"),
        ({"max_lookback": "20"}, "with its unit"),
        ({"max_lookback": "soon"}, "with its unit"),
        ({"max_lookback": "-1h"}, "not negative"),
        ({"delays": {"Resin flow": "2h"}, "max_lookback": "1h"}, "longer than"),
    ],
)
def test_an_impossible_declaration_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fit_features(**options)


def test_too_little_history_is_flagged_at_the_start_after_a_gap_and_past_the_end(features):
    end = convert_dates(HISTORIAN["Time"])[0][-1]
    historian = HISTORIAN.iloc[np.r_[-900:-600, -300:0]]
    times = end + 60 * np.array([-870, -650, -270, 0, 600, np.nan])
    inputs, flags = transform(features, historian, times)
    assert inputs.isna().any(axis=1).tolist() == [True, False, True, False, True, True]
    assert flags["short_history", "Dryer temp", "Resin flow"].nonzero()[0].tolist() == [0, 2]
    assert flags["short_history", *features.sensors[:4]].nonzero()[0].tolist() == [4, 5]


def test_a_stuck_sensor_is_flagged_but_not_a_value_that_rested_in_training(features):
    frozen = HISTORIAN.copy()
    is_frozen = frozen["Time"].between(LAB["Time"][100], LAB["Time"][105])
    frozen.loc[is_frozen, "Resin flow"] = 42.05
    flags = transform(features, frozen)[1]
    assert flags["stuck", "Resin flow"].nonzero()[0].tolist() == [101, 102, 103, 104, 105]
    assert not transform(fit_features(frozen), frozen)[1]


def test_an_error_code_does_not_enter_a_mean(features):
    coded = HISTORIAN.copy()
    coded.loc[::30, "Dryer temp"] = -9999.0
    actual, expected = (transform(features, each)[0]["Dryer temp"] for each in (coded, HISTORIAN))
    np.testing.assert_allclose(actual, expected, atol=0.3)


def test_columns_that_come_with_the_result_are_no_sensors():
    other = np.random.default_rng(0).normal(size=len(LAB))
    lab = LAB.assign(MOR=other, Swelling=other[::-1], psi=145 * LAB["IB"]).drop(columns="IB")
    lab.loc[::2, "MOR"] = np.nan
    sheet = HISTORIAN.merge(lab, how="left")
    sheet["Swelling"] = sheet["Swelling"].ffill()
    sheet["psi"] = sheet["psi"].interpolate()
    features = fit_features(sheet)
    assert features.sensors == list(EXAMPLE_SENSORS)
    assert ("process_laboratory_columns", {"sensors": ["MOR", "Swelling", "psi"]}) in (
        features.diagnostics
    )


def test_a_set_point_that_changes_when_a_board_is_cut_is_a_sensor():
    speed = np.searchsorted(LAB["Time"][::12], HISTORIAN["Time"], "right") % 3
    assert "Speed" in fit_features(HISTORIAN.assign(Speed=speed)).sensors


def test_a_row_number_and_a_totaliser_are_no_sensors():
    counters = {"Row": np.arange(len(HISTORIAN)), "Total": HISTORIAN["Resin flow"].cumsum()}
    assert fit_features(HISTORIAN.assign(**counters)).sensors == list(EXAMPLE_SENSORS)


def test_specimens_of_one_time_count_as_one_result(features):
    specimens = LAB["IB"].to_numpy()[:, None] + [-0.01, 0, 0.01]
    repeated = fit_features(y=specimens.ravel(), times=TIMES.repeat(3))
    pd.testing.assert_frame_equal(repeated.get_delays(), features.get_delays())


def test_a_target_that_is_tested_only_lately_gets_its_windows():
    moisture = HISTORIAN.set_index("Time")["Mat moisture"].shift(70)[LAB["Time"]].to_numpy()
    lately = np.where(np.arange(len(LAB)) >= len(LAB) - 25, moisture, np.nan)
    features = fit_features(y=np.c_[np.ones(len(LAB)), lately])
    assert features.get_delays().loc["Mat moisture", "delay"] == 70 * MINUTE
