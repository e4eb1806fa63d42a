import numpy as np
import pandas as pd
import pytest

from ensembleuq import PlantModel, load, read_table, save
from ensembleuq.studies.examples import EXAMPLES
from ensembleuq.studies.mill import EXAMPLE_NOISE, EXAMPLE_SENSORS, simulate_exports, simulate_mill

EXPORTS = simulate_exports()
HISTORIAN, LAB = EXPORTS["mill_historian"], EXPORTS["mill_lab"]


@pytest.fixture(scope="module")
def model():
    return PlantModel("IB", random_state=0).fit(LAB, process=HISTORIAN)


@pytest.mark.parametrize("name", EXPORTS)
def test_the_example_files_are_the_simulation(name):
    table = read_table(EXAMPLES / f"simulated_{name}.csv")
    pd.testing.assert_frame_equal(table, EXPORTS[name].reset_index(drop=True), check_dtype=False)


def test_another_week_is_predicted_nearly_to_the_noise_and_covered(model):
    historian, lab = simulate_mill(days=14, random_state=1)
    shift = pd.Timedelta(days=7)
    historian, lab = (table.assign(Time=table["Time"] + shift) for table in (historian, lab))
    result = model.predict(lab, confidence_level=0.9, process=historian)
    assert np.sqrt(np.mean((result["prediction"] - lab["IB"]) ** 2)) < 1.25 * EXAMPLE_NOISE
    assert lab["IB"].between(result["lower"], result["upper"]).mean() == pytest.approx(
        0.9, abs=0.07
    )


def test_a_saved_model_predicts_a_raw_export_in_either_layout(model, tmp_path):
    save(model, tmp_path / "model.npz")
    today = EXPORTS["mill_historian_today"]
    wide = model.predict(today)
    long = load(tmp_path / "model.npz").predict(today.melt("Time", var_name="Tag"))
    np.testing.assert_array_equal(wide["prediction"], long["prediction"])
    assert "too little history" in wide["note"].iloc[0]
    assert (wide["note"].iloc[180:] == "").mean() > 0.9


def test_the_summary_and_the_explanations_name_the_sensors(model):
    assert "Mat moisture: delay 20 min, window 1 min;" in model.summary()
    assert list(model.explain(LAB[-3:], process=HISTORIAN)) == list(EXAMPLE_SENSORS)


def test_one_sheet_given_twice_is_the_same_as_two_files(model):
    sheet = HISTORIAN.merge(LAB, how="left")
    other = PlantModel("IB", random_state=0).fit(sheet, process=sheet)
    pd.testing.assert_frame_equal(other.delays_, model.delays_)
    predictions = [
        each.predict(LAB[-9:], process=HISTORIAN)["prediction"] for each in (other, model)
    ]
    np.testing.assert_allclose(*predictions)
