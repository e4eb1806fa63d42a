import numpy as np
import pandas as pd

from ensembleuq import load
from ensembleuq.cli import main
from ensembleuq.studies.mill import simulate_mill

FORMAT = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M:%S", "index": False}


def write_exports(directory):
    """A long log of changes only, in two files, with bad readings and a day that it lacks."""
    historian, lab = simulate_mill(days=6)
    readings = historian.melt("Time", var_name="TagName", value_name="Value")
    readings = readings[readings["Value"].diff() != 0].rename(columns={"Time": "TimeStamp"})
    is_bad = np.random.default_rng(0).random(len(readings)) < 0.01
    readings["Quality"] = np.where(is_bad, "Bad", "Good")
    readings.loc[is_bad, "Value"] = 0.0
    days = readings["TimeStamp"].dt.day
    readings[days < 5].to_csv(directory / "first.csv", **FORMAT)
    readings[days > 5].to_parquet(directory / "second.parquet")
    lab["Product"] = np.where(np.random.default_rng(1).random(len(lab)) < 0.5, "P2", "P5")
    lab["IB"] += 0.2 * (lab["Product"] == "P5")
    lab.to_csv(directory / "lab.csv", **FORMAT)
    return lab


def test_a_historian_s_exports_go_through_fit_and_predict(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    lab = write_exports(tmp_path)
    logs = "--process first.csv --process second.parquet"
    options = "--target IB --max-lookback 2h --out model.npz --report report.html"
    assert not main(f"fit lab.csv {logs} {options}".split())
    is_unlogged = lab["Time"].dt.day == 5
    assert f"Left out {is_unlogged.sum()} results outside the times" in capsys.readouterr().out
    assert "Resin flow: delay 4" in (tmp_path / "report.html").read_text("utf-8").replace(
        "<bdi>", ""
    ).replace("</bdi>", "")
    delays = load("model.npz").delays_["delay"] / pd.Timedelta(minutes=1)
    np.testing.assert_allclose(delays[["Resin flow", "Mat moisture"]], [45, 20], atol=2)

    assert not main(f"predict model.npz lab.csv {logs} --out out.csv".split())
    result = pd.read_csv("out.csv", sep=";", decimal=",")
    assert result["note"][is_unlogged].str.contains("too little history").all()
    assert (result["prediction"] - lab["IB"])[result["note"].isna()].std() < 0.025
    assert result["note"][~is_unlogged].isna().mean() > 0.85
