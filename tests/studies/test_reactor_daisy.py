import numpy as np
import pandas as pd
import pytest

from ensembleuq.studies.comparison import judge_count
from ensembleuq.studies.reactor import integrate
from ensembleuq.studies.reactor_daisy import N_SEEDS, SOURCES, read_daisy, results
from ensembleuq.studies.record import checked_copies
from ensembleuq.studies.sources import REPOSITORY, recorded

DAISY = REPOSITORY.parent / "shared" / "data" / "daisy_cstr" / "cstr.dat.gz"
needs_daisy = pytest.mark.skipif(not DAISY.exists(), reason="the DaISy file is not present")


def test_the_file_is_read_in_daisys_layout(tmp_path):
    file = tmp_path / "cstr.dat"
    file.write_bytes(b"   1.0e-01\t   1.0e+02\t   2.0e-01\t   4.0e+02\t\n 0.2\t 99\t 0.3\t 401\t\n")
    assert read_daisy(file)[["flow", "concentration"]].values.tolist() == [[100, 0.2], [99, 0.3]]


def read_scores(study, measure):
    rows = recorded("reactor_daisy")
    return rows[rows["study"] == study].pivot(index="seed", columns="model", values=measure)


def test_the_record_supports_the_chapters_replication():
    error_sd = read_scores("all rows", "SD")
    boosted = error_sd["boosted"]
    assert len(error_sd) == N_SEEDS
    assert (boosted < error_sd[["round 1", "straight line"]].min(axis=1)).all()
    assert (boosted > error_sd["single, 50 its."]).all()
    assert judge_count(error_sd["bagged, 10 its."] < error_sd["single, 10 its."]) is None


def test_the_record_supports_the_chapters_extension():
    rmse = read_scores("held out", "one step")
    line, single = rmse["straight line"], rmse["single, 50 its."]
    assert judge_count(rmse["boosted"] < line) is False
    assert judge_count(rmse["bagged, 10 its."] < line) is None
    assert (rmse["bagged, 50 its."] < line).all()
    assert judge_count(rmse["bagged, 50 its."] < single) is None
    assert (rmse["boosted, 50 its."] > single).all()
    assert 25 < single.median() / rmse["two lags: single, 50 its."].median() < 40


@pytest.mark.parametrize("measure", ["one step", "free run"])
@pytest.mark.parametrize("name", ["{}, 10 its.", "{}, 50 its.", "two lags: {}, 50 its."])
def test_baggings_worst_seed_beats_the_single_networks(measure, name):
    worst = read_scores("held out", measure).max()
    assert worst[name.format("bagged")] < worst[name.format("single")]


@needs_daisy
def test_the_model_follows_daisy():
    daisy = read_daisy(DAISY)
    error = integrate(daisy["flow"])["concentration"] - daisy["concentration"]
    assert daisy["concentration"].std() == pytest.approx(0.0136, abs=5e-5)
    assert np.sqrt(np.mean(error**2)) == pytest.approx(2.6e-4, abs=5e-6)


@needs_daisy
def test_the_first_recorded_seed_is_what_the_chapter_computes():
    with checked_copies(SOURCES, DAISY) as paths:
        fresh = results(*paths, n_seeds=1)["reactor_daisy"]
    kept = recorded("reactor_daisy").query("seed == 0").reset_index(drop=True)
    pd.testing.assert_frame_equal(fresh, kept, rtol=1e-4, atol=1e-9)
