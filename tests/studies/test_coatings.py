import numpy as np
import pandas as pd
import pytest
import rdata

from ensembleuq.studies.coatings import SOURCES, read_coatings
from ensembleuq.studies.record import checked_copies
from ensembleuq.studies.sources import REPOSITORY, recorded

COPY = REPOSITORY.parent / "shared" / "data" / "coating"


def test_specimens_are_averaged_and_samplings_thinned(tmp_path):
    days = np.repeat([1.0, 2, 3, 4, 5], 2)
    weather = pd.DataFrame({"GROUP": "G1", "TIME": days, "UV": days, "TEMP": 20.0, "RH": 50.0})
    # Day 1 was not sampled, and day 6 has no weather.
    damage = pd.DataFrame({"GROUP": "G1", "TIME": days + 1, "DAMAGE_Y": -np.arange(10.0)})
    paths = tmp_path / "out.rda", tmp_path / "env.rda"
    # rdata cannot write the Arrow strings that pandas uses when pyarrow is installed.
    rdata.write_rda(paths[0], {"Coatingout": damage.astype({"GROUP": "string[python]"})})
    rdata.write_rda(paths[1], {"Coatingenv": weather.astype({"GROUP": "string[python]"})})

    table = read_coatings(*paths)
    assert table["ultraviolet"].tolist() == table["day"].tolist() == [1, 2, 3, 4, 5]
    np.testing.assert_equal(table["damage"].to_numpy(), [np.nan, -0.5, -2.5, -4.5, -6.5])
    assert read_coatings(*paths, n_samplings=2).dropna()["day"].tolist() == [3, 5]


@pytest.mark.skipif(not COPY.is_dir(), reason="NIST's coatings are not distributed")
def test_the_recorded_line_in_doses_is_that_of_summed_weather():
    with checked_copies(SOURCES, COPY) as paths:
        table = read_coatings(*paths)
    climate = ["ultraviolet", "temperature", "humidity"]
    table[climate] = table.groupby("group")[climate].cumsum()
    rows = table.dropna().assign(intercept=1)
    X, y = rows[["intercept", "day", *climate]], rows["damage"]
    errors = [
        X[new] @ np.linalg.lstsq(X[~new], y[~new])[0] - y[new]
        for new in (rows["group"] == group for group in rows["group"].unique())
    ]
    result = recorded("coatings_regression").set_index("method").loc["line in doses"]
    assert result["all sites"] == pytest.approx(np.sqrt(np.mean(np.hstack(errors) ** 2)), rel=1e-6)
