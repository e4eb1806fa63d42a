"""The habits of scikit-learn's users."""

import re
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from sklearn import config_context
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info, threadpool_limits

from ensembleuq import (
    EnsembleRegressor,
    NetworkRegressor,
    TransformedInputRegressor,
    coverage,
    load,
    save,
)

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
Y = X.a + np.sin(3 * X.b)
BOARD = np.arange(60) // 2


def bagged(member=None, **options):
    return EnsembleRegressor(member or LinearRegression(), 20, random_state=0, **options)


def test_the_recipes_run_and_route_the_groups():
    page = (Path(__file__).parents[2] / "book/scikit_learn.md").read_text("utf-8")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["search"].best_estimator_.calibration_.groups.max() == 39
    assert names["bagged"].estimators_[0].feature_names_in_.tolist() == ["glue", "density", "resin"]
    assert coverage(names["y"], names["original_units"]) > 0.85


def test_a_polars_table_reaches_a_member_that_selects_by_name():
    member = make_pipeline(make_column_transformer(("passthrough", ["b"])), LinearRegression())
    expected, actual = (
        bagged(member).fit(table[:30], Y[:30]).update(table[30:], Y[30:]).predict_interval(table)
        for table in (X, pl.from_pandas(X))
    )
    np.testing.assert_allclose(actual, expected)


def test_a_transformed_target_refuses_intervals_and_says_how_to_get_them():
    model = TransformedTargetRegressor(bagged(), transformer=StandardScaler()).fit(X, Y)
    with pytest.raises(AttributeError, match="regressor_.predict_interval"):
        model.predict(X, confidence_level=0.9)


def test_each_level_of_a_list_is_that_level_alone():
    model = bagged().fit(X, Y)
    for side in ("both", "lower"):
        alone = [model.predict_interval(X, level, side) for level in (0.95, 0.8)]
        np.testing.assert_array_equal(
            model.predict_interval(X, [0.95, 0.8], side), np.dstack(alone)
        )
    for bad in ([], [[0.9]], [0.9, 90]):
        with pytest.raises(ValueError, match="confidence_level"):
            model.predict_interval(X, bad)


@pytest.mark.parametrize("routing", [False, True])
def test_groups_and_intervals_pass_through_transforms_and_a_pipeline(routing):
    with config_context(enable_metadata_routing=routing):
        model = TransformedInputRegressor(make_pipeline(StandardScaler(), bagged()), 0)
        prediction, interval = model.fit(X, Y, BOARD).predict(X, confidence_level=0.9)
    assert model.estimator_[-1].calibration_.groups.tolist() == BOARD.tolist()
    assert ((interval[:, 0] < prediction) & (prediction < interval[:, 1])).all()


def test_transforms_have_intervals_only_if_their_estimator_has():
    model = TransformedInputRegressor(bagged(), 0).fit(X, Y)
    assert (model.predict_interval(X, 0.9) == model.predict(X, confidence_level=0.9)[1]).all()
    assert not hasattr(TransformedInputRegressor(LinearRegression()), "predict_interval")


def test_a_model_that_requests_groups_can_be_saved(tmp_path):
    with config_context(enable_metadata_routing=True):
        model = bagged(NetworkRegressor(max_iter=2)).set_fit_request(groups=True).fit(X, Y)
        save(model, tmp_path / "model")
        assert load(tmp_path / "model").get_metadata_routing().fit.requests["groups"]


@pytest.mark.parametrize("backend", ["threading", "multiprocessing"])
def test_the_configuration_reaches_the_workers(backend):
    by_name = make_column_transformer(("passthrough", ["a"]), n_jobs=1)  # needs the names
    member = make_pipeline(StandardScaler(), by_name, LinearRegression())
    with config_context(transform_output="pandas"), joblib.parallel_config(backend, n_jobs=2):
        assert bagged(member).fit(X, Y).estimators_[0][-1].n_features_in_ == 1


def test_an_openmp_member_gets_one_thread(request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))

    class Boosting(HistGradientBoostingRegressor):
        def fit(self, X, y):
            self.threads_ = {pool["num_threads"] for pool in threadpool_info()}
            return super().fit(X, y)

    with threadpool_limits(2):
        for n_jobs in (1, 2):
            model = EnsembleRegressor([Boosting(max_iter=1)] * 2, n_jobs=n_jobs).fit(X, Y)
            assert [member.threads_ for member in model.estimators_] == [{1}, {1}]
