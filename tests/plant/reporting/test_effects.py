import numpy as np
import pytest

from ensembleuq.plant.encoding import InputEncoder
from ensembleuq.plant.explainer import Explainer
from ensembleuq.plant.reporting.effects import compute_effects


def get_effects(X, predict):
    names = [str(index) for index in range(X.shape[1])]
    explainer = Explainer.fit(X, InputEncoder(dict.fromkeys(names), {}), 0)
    return {effect.name: effect for effect in compute_effects(explainer, predict, X, 0.01)}


@pytest.mark.parametrize("input_count", [40, 70])
def test_an_interaction_averages_out_as_over_all_rows_in_any_order(input_count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, input_count))

    def predict(X):
        return -10 * X[:, 0] + 100 * X[:, 0] * X[:, 1] + 5 * X[:, 2] * np.tanh(X[:, 3] + 1)

    effects, shuffled = get_effects(X, predict), get_effects(rng.permutation(X), predict)
    low, high = np.quantile(X, [0.01, 0.99], axis=0, method="nearest")
    assert effects["0"].span == pytest.approx((high - low)[0] * abs(100 * X[:, 1].mean() - 10))
    expected = (high - low)[2] * 5 * np.tanh(X[:, 3] + 1).mean()
    assert effects["2"].span == pytest.approx(expected, rel=0.1)
    np.testing.assert_allclose(effects["2"].y, shuffled["2"].y)


def test_large_and_narrow_ranges_are_plain_distinct_numbers():
    X = np.c_[np.linspace(27_650, 31_650, 5), 50 + np.array([1, 4, 2, 5, 3]) / 1000]
    effects = get_effects(X, lambda X: 1000 * X[:, 1] - abs(X[:, 0] - 29_650))
    assert effects["0"].ends == ("27,650", "31,650")
    assert effects["0"].description.startswith("Highest near 29,650.")
    assert effects["1"].ends == ("50.001", "50.005")
