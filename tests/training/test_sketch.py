import numpy as np

from ensembleuq import NetworkRegressor
from ensembleuq.training.sketch import BatchData, draw_sketches, get_sketch_size


def test_a_sketch_keeps_the_products_of_rare_periodic_and_weighted_columns():
    rng = np.random.default_rng(0)
    index = np.arange(12_000)
    X = np.array([rng.normal(size=12_000), index == 77, index % 12 == 0], float)
    X = (X - X.mean(1, keepdims=True)) / X.std(1, keepdims=True)
    weights = (index < 11_000) * (1.0 + index % 2)
    sketches = draw_sketches(BatchData(X[None], X[None, :1], weights[None, None] ** 0.5), 1000)
    assert len(sketches) == 5
    for sketch in sketches:
        estimate = sketch.inputs[0] * sketch.root_weights[0] ** 2 @ sketch.inputs[0].T
        np.testing.assert_allclose(estimate, X * weights @ X.T, atol=0.12 * weights.sum())


def test_a_line_through_a_tall_table_with_a_rare_category_is_least_squares():
    rng = np.random.default_rng(1)
    X = np.c_[rng.normal(size=(20_000, 2)), np.arange(20_000) < 3]
    y = X @ [1, -2, 5] + rng.normal(size=20_000)
    assert get_sketch_size(len(y), 4)
    design = np.c_[X, np.ones(len(y))]
    line = NetworkRegressor((), solver="lm", max_iter=20, random_state=0).fit(X, y)
    np.testing.assert_allclose(line.predict(X), design @ np.linalg.lstsq(design, y)[0], atol=1e-3)
