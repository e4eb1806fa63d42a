"""Files of every released format give the answers that they gave when they were saved."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ensembleuq import load, save

HERE = Path(__file__).parent
MAKE = runpy.run_path(str(HERE / "make.py"))


def saved_with(suffix):
    paths = sorted(HERE.glob(f"format_*/*{suffix}"))
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}-{p.stem}")


@pytest.fixture(params=["as it is", "saved again"])
def opened(request, tmp_path):
    def open_model(path):
        model = load(path.with_suffix(".npz"))
        if request.param == "saved again":
            save(model, tmp_path / "again.npz")
            model = load(tmp_path / "again.npz")
        return model

    return open_model


@saved_with(".txt")
def test_an_estimator_gives_the_same_numbers(path, opened):
    expected = np.loadtxt(path, ndmin=2)
    np.testing.assert_allclose(
        MAKE["compute_outputs"](opened(path)), expected, rtol=1e-8, atol=1e-10
    )


@saved_with(".csv")
def test_a_plant_model_gives_the_same_verdicts(path, opened):
    text_columns = ["note", "explanation", "limiting property"]
    expected = pd.read_csv(path, dtype=dict.fromkeys(text_columns, str))
    model, expected = opened(path), expected.fillna(dict.fromkeys(text_columns, ""))
    result = MAKE["compute_verdicts"](model)[expected.columns].reset_index(drop=True)
    pd.testing.assert_frame_equal(result, expected, rtol=1e-8, check_dtype=False)
    assert "ensemble" in model.summary(lower_limit=MAKE["get_lower_limit"](model))


@pytest.mark.parametrize("directory", sorted(HERE.glob("format_*")), ids=lambda path: path.name)
def test_an_unfitted_model_keeps_its_parameters_and_can_be_fitted(directory, opened):
    ensemble, plant = opened(directory / "unfitted"), opened(directory / "unfitted_plant")
    assert (ensemble.estimator.max_units, ensemble.n_estimators) == (4, 7)
    assert len(ensemble.fit(MAKE["X"][:30], MAKE["y"][:30]).estimators_) == 7
    assert "a" in plant.fit(MAKE["LAB"][:30]).roles_.set_aside
