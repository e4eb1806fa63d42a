from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from ensembleuq.plant.encoding import InputEncoder
from ensembleuq.plant.explainer import Explainer
from ensembleuq.plant.reporting.explanations import format_explanations


def fit_explainer(X):
    names = [str(column) for column in range(X.shape[1])]
    return Explainer.fit(X, InputEncoder(dict.fromkeys(names), {}), 0)


def test_shapley_values_are_exact_when_inputs_interact_in_pairs():
    X = np.random.default_rng(0).normal(size=(81, 4))

    def predict(X):
        return X[:, 0] * X[:, 1] + np.sin(X[:, 2]) * X[:, 0] ** 2 + 3

    expected = np.zeros(4)
    for order in permutations(range(4)):
        row = np.median(X, axis=0)[None]
        for column in order:
            before = predict(row)[0]
            row[0, column] = X[0, column]
            expected[column] += (predict(row)[0] - before) / 24
    np.testing.assert_allclose(
        fit_explainer(X).compute_shapley_values(predict, X).iloc[0], expected, atol=1e-12
    )


@pytest.mark.parametrize("n_inputs", [1, 5, 60])
def test_shapley_values_add_up(n_inputs):
    X = np.random.default_rng(0).normal(size=(51, n_inputs))

    def predict(X):
        return np.tanh(X @ np.arange(1, n_inputs + 1) / n_inputs**1.5) ** 3

    departure = predict(X) - predict(np.median(X, axis=0))
    np.testing.assert_allclose(
        fit_explainer(X).compute_shapley_values(predict, X).sum(axis=1), departure, atol=1e-12
    )


def test_inputs_that_move_together_share_their_credit():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 99))
    X = np.c_[a, b, 0.1 * noise - a]
    values = fit_explainer(X).compute_shapley_values(lambda X: 2 * X[:, 0] + X[:, 1], X)
    np.testing.assert_allclose(values, np.c_[a, b, a] - np.median(np.c_[a, b, a], axis=0))


def test_a_category_s_columns_move_as_one_and_missing_values_add_their_shifts():
    table = pd.DataFrame({"wood": ["fir", "oak", "pine", "fir"], "glue": [1.0, 2, 4, 1.5]})
    encoder = InputEncoder({"glue": {}}, {"wood": {"fir": 0.5, "oak": 0.25, "pine": 0.25}})
    X = np.c_[table.glue, table.wood == "oak", table.wood == "pine"]
    explainer = replace(Explainer.fit(X, encoder, 0), correlated_groups=[["glue"], ["wood"]])

    def predict(X):
        return X @ [1, 10, -20]

    assert explainer.compute_ice_curves(predict, X[:1], "wood").tolist() == [[1, 11, -19]]
    masks = {"wood": np.array([1, 0, 1, 0], bool), "glue": np.array([0, 1, 1, 0], bool)}
    assert explainer.compute_max_shift(predict, X, masks).tolist() == [20, 2, 30 + 3, 0]
    assert format_explanations(
        explainer, explainer.compute_shapley_values(predict, X), X, {}, error=2
    ) == [
        "0.5 lower with low glue",
        "10.0 higher with wood oak",
        "20.0 lower with wood pine; 2.5 higher with high glue",
        "near the typical prediction",
    ]


def test_the_windows_of_a_sensor_are_one_input():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(99, 3)), columns=["a", "b", "a 2"])
    X, sources = table.to_numpy(), {"a": "a", "a 2": "a"}
    explainer = Explainer.fit(X, InputEncoder(dict.fromkeys(table), {}), 0, sources)
    values = explainer.compute_shapley_values(lambda X: X @ [1, 2, 3], X)
    centred = X - np.median(X, axis=0)
    assert list(values) == ["a", "b"]
    np.testing.assert_allclose(values["a"], centred @ [1, 0, 3], atol=1e-12)
    masks = {"a 2": np.ones(99, bool)}
    texts = format_explanations(explainer, values, X, masks, error=1)
    assert "missing a" in texts[values["a"].argmax()]
    assert not any("a 2" in text for text in texts)
