from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from ensembleuq import CascadeRegressor, EnsembleRegressor, load, save
from ensembleuq.transforms import TransformedInputRegressor

BY_HAND = {"linear": lambda u: u, "square": lambda u: u * u, "tanh": lambda u: np.tanh(2 * u)}


def search(X, y, groups=None, seed=0):
    return TransformedInputRegressor(LinearRegression(), random_state=seed).fit(X, y, groups)


def transformed(X, names):
    unit = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    return np.column_stack([BY_HAND[name](unit[:, j]) for j, name in enumerate(names)])


def planted(n_rows, n_inputs, noise, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(n_rows, n_inputs)) + rng.uniform(size=(n_rows, 1))
    names = rng.choice(list(BY_HAND), n_inputs).tolist()
    return X, transformed(X, names).sum(axis=1) + rng.normal(0, noise, n_rows), names


@parametrize_with_checks(
    [TransformedInputRegressor(LinearRegression(), select_inputs=flag) for flag in (False, True)]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(8))
def test_agrees_with_exhaustive_search(seed):
    X, y, _ = planted(40, 5, noise=0.5, seed=seed)
    site = np.arange(40) % 4

    def held_out_rmse(names):
        design, errors = np.column_stack([np.ones(40), transformed(X, names)]), []
        for test in np.arange(4)[:, None] == site:
            errors.append(y[test] - design[test] @ np.linalg.lstsq(design[~test], y[~test])[0])
        return np.sqrt(np.mean(np.square(errors)))

    best = min(product(BY_HAND, repeat=5), key=held_out_rmse)
    model = search(X, y, site, seed)
    assert tuple(model.transforms_) == best
    assert model.validation_rmse_ == pytest.approx(held_out_rmse(best))


def test_finds_a_planted_choice_while_trying_few_of_them():
    X, y, names = planted(300, 12, noise=0.01)
    model = search(X, y)
    assert model.transforms_ == names
    assert model.n_tried_ < 0.02 * 3**12
    assert model.score(X, y) > 0.999


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_units_change_nothing(scale, offset):
    X, y, _ = planted(50, 4, noise=0.3)
    moved = search(X * scale + offset, y * scale + offset).predict(X * scale + offset)
    assert_allclose((moved - offset) / scale, search(X, y).predict(X), atol=1e-4)


@pytest.mark.filterwarnings("error")
def test_degenerate_tables_give_finite_predictions():
    X, y, _ = planted(30, 2, noise=0.1)
    wide = np.column_stack([X, X[:, 0], np.ones(30)])
    assert search(wide, y).score(wide, y) > 0.9
    assert np.isfinite(search(wide[:2], y[:2]).predict(wide)).all()
    assert_allclose(search(wide, np.full(30, 0.1)).predict(wide), 0.1)


def test_groups_reach_the_estimator():
    X, y, _ = planted(30, 2, noise=0.1)
    site, cascade = np.arange(30) % 3, CascadeRegressor(1, random_state=0)
    model = TransformedInputRegressor(cascade, random_state=0).fit(X, y, site)
    cascade.fit(transformed(X, model.transforms_), y, site)
    assert_allclose(model.estimator_.validation_rmse_, cascade.validation_rmse_)


@pytest.mark.parametrize("method", ["predict", "predict_gradient"])
def test_swapped_columns_are_refused(method):
    X, y, _ = planted(20, 2, noise=0.1)
    table = pd.DataFrame(X, columns=["a", "b"])
    model = TransformedInputRegressor(CascadeRegressor(n_units=0)).fit(table, y)
    with pytest.raises(ValueError, match="same order"):
        getattr(model, method)(table[["b", "a"]])


def test_too_many_inputs_are_refused():
    with pytest.raises(ValueError, match="at most 30 inputs; got 31"):
        search(np.eye(31), np.arange(31))


def select_subset(X, y, groups=None, seed=0, estimator=None):
    model = TransformedInputRegressor(estimator or LinearRegression(), seed, select_inputs=True)
    return model.fit(X, y, groups)


@pytest.mark.parametrize("seed", range(4))
def test_genetic_algorithm_agrees_with_exhaustive_search(seed):
    X, y, _ = planted(40, 3, noise=0.3, seed=seed)
    site = np.arange(40) % 4
    candidates = transformed(X.repeat(3, axis=1), list(BY_HAND) * 3)

    def compute_rmse(mask):
        design = np.column_stack([np.ones(40), candidates[:, list(mask)]])
        errors = [
            y[test] - design[test] @ np.linalg.lstsq(design[~test], y[~test])[0]
            for test in np.arange(4)[:, None] == site
        ]
        return np.sqrt(np.mean(np.square(errors)))

    best = min(filter(any, product([False, True], repeat=9)), key=compute_rmse)
    model = select_subset(X, y, site, seed)
    assert_allclose(model.transform_inputs(X), candidates[:, list(best)])
    assert model.validation_rmse_ == pytest.approx(compute_rmse(best), rel=1e-5)


def test_subset_drops_inputs_repeats_one_and_survives_saving(tmp_path):
    X = np.random.default_rng(0).uniform(size=(200, 10))
    y = transformed(X[:, [1, 1, 7]], ["linear", "square", "tanh"]) @ [2, -2, 1]
    model = select_subset(X, y, estimator=CascadeRegressor(n_units=2, random_state=0))
    expected = [{1: ["linear", "square"], 7: ["tanh"]}.get(index, []) for index in range(10)]
    assert model.transforms_ == expected
    assert model.n_tried_ < 10_000  # of 2**30 subsets
    slopes = [(model.predict(X + h) - model.predict(X - h)) / 2e-6 for h in 1e-6 * np.eye(10)]
    assert_allclose(model.predict_gradient(X), np.transpose(slopes), atol=1e-6)

    save(model, tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert loaded.select_inputs
    assert_allclose(loaded.predict(X), model.predict(X), rtol=0)


@pytest.mark.parametrize("routing", [False, True])
def test_confidence_level_passes_through_an_outer_pipeline(routing):
    X, y, _ = planted(60, 2, noise=0.1)
    with config_context(enable_metadata_routing=routing):
        ensemble = EnsembleRegressor(LinearRegression(), 20, random_state=0)
        pipeline = make_pipeline(StandardScaler(), TransformedInputRegressor(ensemble, 0))
        _, interval = pipeline.fit(X, y).predict(X, confidence_level=0.8)
    assert_allclose(interval, pipeline[-1].predict_interval(pipeline[0].transform(X), 0.8))
