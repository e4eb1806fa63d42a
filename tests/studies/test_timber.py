"""The timber chapter shows the same tables from its record as from the file."""

import numpy as np
import pandas as pd

from ensembleuq.studies import sources, timber


def test_sample_names_stay_text_and_give_the_series(tmp_path):
    path = tmp_path / "lamellae.csv"
    path.write_text('sample_name,MOR\n"1.1",50\n"1.10",60\n"12.3",70\n')
    table = timber.read_lamellae(path)
    assert table["sample_name"].tolist() == ["1.1", "1.10", "12.3"]
    assert table["series"].tolist() == ["1", "1", "12"]


def test_a_recorded_table_equals_the_computed_one(tmp_path, monkeypatch):
    def score_models():
        return pd.DataFrame({"width": [2, 1], "RMSE": [0.5, np.nan]}, ["line", "ensemble"])

    def count_by_limit():
        return pd.DataFrame({"count": [3, 4]}, [10, 5])

    live = timber.StepRunner(has_data=True)
    computed = [live.run_step(score_models), live.run_step(count_by_limit)]
    live.to_frame().to_csv(tmp_path / "timber.csv", index=False)
    monkeypatch.setattr(sources, "RECORDED", tmp_path)

    for step, expected in zip([score_models, count_by_limit], computed, strict=True):

        def fail():
            raise AssertionError("The step ran without data.")

        fail.__name__ = step.__name__
        pd.testing.assert_frame_equal(timber.StepRunner(has_data=False).run_step(fail), expected)
    assert computed[1].index.tolist() == ["10", "5"]
