"""Tables on which a bolder inference would release bad product, through the whole model."""

import numpy as np
import pandas as pd
import pytest

from ensembleuq import PlantModel, load, save

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("few_members")]
LIMIT = 0.43


def simulate_press(seed, row_count=150):
    resin, moisture, speed, noise = np.random.default_rng(seed).normal(size=(4, row_count))
    table = pd.DataFrame({"resin": 10 + resin, "moisture": 8 + moisture, "speed": 30 + speed})
    return table.round(2).assign(IB=(0.5 + 0.05 * resin - 0.03 * moisture + 0.02 * noise).round(3))


def get_pass_shares(model, table):
    """Of the bad rows, and of the good ones."""
    is_passed = model.predict(table).verdict == "pass"
    return is_passed[table.IB < LIMIT].mean(), is_passed[table.IB >= LIMIT].mean()


def test_a_repeated_extreme_result_is_learned():
    known, fresh = (
        table.assign(IB=table.IB.mask(table.speed > 31.3, 0))
        for table in (simulate_press(0), simulate_press(1, 1000))
    )
    model = PlantModel("IB", lower_limit=LIMIT).fit(known)
    assert (model.predict(fresh[fresh.IB == 0]).verdict == "pass").mean() < 0.1


def test_a_column_filled_in_for_low_results_does_not_release_rows_that_lack_it():
    known, fresh = simulate_press(0), simulate_press(1, 1000).assign(hold=np.nan)
    is_held = (known.IB < 0.46) & (known.index % 10 > 0)
    known["hold"] = (20.0 + known.index % 7).where(is_held)
    bad_share, good_share = get_pass_shares(PlantModel("IB", lower_limit=LIMIT).fit(known), fresh)
    assert bad_share < 0.1 < 0.6 < good_share


def test_a_saved_model_releases_nothing_while_a_sensor_is_out_or_stuck(tmp_path):
    known, fresh = simulate_press(0), simulate_press(1, 300)
    known["resin"] = known.resin.mask((known.resin > 10.3) & (known.index < 70))
    save(PlantModel("IB", lower_limit=LIMIT).fit(known), tmp_path / "model.npz")
    model = load(tmp_path / "model.npz")
    assert get_pass_shares(model, fresh)[1] > 0.4
    assert get_pass_shares(model, fresh.assign(resin=np.nan)) == (0, 0)
    assert get_pass_shares(model, fresh.assign(resin=10.63)) == (0, 0)
