import numpy as np
import pandas as pd
import pytest
from scipy.stats import zscore

from ensembleuq import CorrelationFilter
from ensembleuq.studies.sources import printed
from ensembleuq.studies.veneer import simulate_mill


@pytest.fixture(scope="module", params=range(4))
def mill(request):
    return simulate_mill(request.param)


@pytest.fixture(scope="module")
def readings(mill):
    return mill.records.drop(columns="quality")


@pytest.fixture(scope="module")
def cleaned(readings):
    return readings.mask(np.abs(zscore(readings, nan_policy="omit")) > 4).ffill().dropna()


def test_size_labels_names_and_interval_are_the_papers(mill, readings):
    assert mill.records["quality"].value_counts().to_dict() == {0: 9520, 1: 4170}
    assert list(readings) == printed("veneer_table6_variables")["abbreviation"].tolist()
    assert readings.shape == (13_690, 49)
    example_times = pd.to_datetime(printed("veneer_table7_example")["timestamp"])
    assert list(readings.index[:3]) == list(example_times)
    assert set(readings.index.diff()[1:]) == {pd.Timedelta(minutes=5)}


def test_the_papers_example_records_are_ordinary_here(cleaned):
    example = printed("veneer_table7_example").drop(columns="timestamp").to_numpy()
    sensors = cleaned[["Mt", "MT", "Rs1", "Ka1", "Fr1", "MT1", "Ho1", "Lg1", "Nt1"]]
    assert (example > sensors.quantile(0.01).to_numpy()).all()
    assert (example < sensors.quantile(0.99).to_numpy()).all()


def test_the_filter_drops_the_papers_twelve_once_spikes_are_gone(cleaned):
    dropped = cleaned.columns[~CorrelationFilter(0.85).fit(cleaned).get_support()]
    theirs = printed("veneer_text_eliminated").query("stage == 'correlation'")["abbreviation"]
    assert sorted(dropped) == sorted(theirs)


def test_readings_drift_and_have_gaps_and_spikes(readings, cleaned):
    assert readings.isna().to_numpy().mean() == pytest.approx(0.01, rel=0.15)
    spikes = np.abs(zscore(readings, nan_policy="omit")) > 6
    assert np.mean(spikes) == pytest.approx(0.001, rel=0.15)
    assert cleaned.apply(pd.Series.autocorr, lag=12).min() > 0.5
    assert (cleaned.drop(columns=["Ka1", "Ka2", "Ho1", "Ho2"]) > 0).all(axis=None)


def test_chance_high_is_the_true_probability():
    mill = simulate_mill(0, unmeasured_hours=0.001)
    fifths = pd.qcut(mill.chance_high, 5)
    observed = mill.records["quality"].groupby(fifths, observed=True).mean()
    # Three binomial standard errors of 2738 records.
    expected = mill.chance_high.groupby(fifths, observed=True).mean()
    np.testing.assert_allclose(observed, expected, atol=0.03)


def test_the_causes_alone_explain_chance_high(mill, cleaned):
    causes = zscore(cleaned[mill.causes].to_numpy())
    terms = np.column_stack([np.ones(len(causes)), causes, causes**2])
    chance = mill.chance_high[cleaned.index]
    assert np.corrcoef(terms @ np.linalg.lstsq(terms, chance)[0], chance)[0, 1] > 0.95


@pytest.mark.parametrize(("hours", "low", "high"), [(8, 0.15, 0.4), (0.001, -0.03, 0.03)])
def test_the_unmeasured_state_links_neighbouring_labels(hours, low, high):
    mill = simulate_mill(0, unmeasured_hours=hours)
    assert low < (mill.records["quality"] - mill.chance_high).autocorr() < high


def test_the_seed_decides_everything():
    pd.testing.assert_frame_equal(simulate_mill(1).records, simulate_mill(1).records)
    assert not simulate_mill(1).records.equals(simulate_mill(2).records)
