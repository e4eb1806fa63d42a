import pandas as pd
import pytest

from ensembleuq.studies.digester import SOURCES, read_digester
from ensembleuq.studies.record import checked_copies
from ensembleuq.studies.sources import REPOSITORY, recorded

LOGS = REPOSITORY.parent / "shared" / "data" / "plant_logs"


def test_half_empty_sensors_go_and_gaps_take_the_last_reading(tmp_path):
    lines = ["Observation,Y-Kappa,Flow ,Rare", "31-22:00,20,5,", "31-23:00,21,,1", "1-00:00,22,7,"]
    path = tmp_path / "log.csv"
    path.write_text("\n".join([*lines, "1-01:00,23,8,2", "1-02:00,24,9,"]))
    expected = pd.DataFrame({"Y-Kappa": [20, 21, 22, 23, 24], "Flow": [5.0, 5, 7, 8, 9]})
    pd.testing.assert_frame_equal(read_digester(path), expected)


def test_the_record_bears_out_the_chapter():
    means = recorded("digester").groupby("method").mean()
    assert means.loc["paper's networks, BCa", "coverage"] < 0.5
    assert means.loc["same networks, conformal", "coverage"] < 0.9
    assert 0.85 < means.loc["chosen on validation, conformal", "coverage"] < 0.95
    assert means.loc["default ensemble", "coverage"] > 0.9
    assert means.loc["default ensemble", "width"] > 0.75 * means.loc["no inputs", "width"]
    assert means["RMSE"].min() > 0.75 * means.loc["no inputs", "RMSE"]


@pytest.mark.skipif(not LOGS.exists(), reason="needs the digester's log")
def test_the_recorded_baseline_is_the_mean_of_the_earlier_hours():
    with checked_copies(SOURCES, LOGS) as (path,):
        log = read_digester(path)
    assert log.dropna().shape == (301, 20)
    kappa = log["Y-Kappa"]
    errors = [kappa[start : start + 20] - kappa[:start].mean() for start in range(181, 301, 20)]
    baseline = recorded("digester").query("method == 'no inputs'")["RMSE"]
    assert list(baseline) == pytest.approx([(block**2).mean() ** 0.5 for block in errors])
