import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from ensembleuq import EnsembleRegressor
from ensembleuq.censoring import encode_censored_value, split_censored
from ensembleuq.ensemble.imputation import impute_censored


def test_draws_restore_the_line_and_the_noise_of_the_true_results():
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    true = 1 + 2 * x + rng.normal(size=4000)
    bounds = true.clip(0, 3)
    sides = np.sign(true - bounds).astype(int)
    y = impute_censored(bounds, sides, 0.4 * x, rng)
    assert (np.sign(y - bounds) == sides).all()
    np.testing.assert_allclose(np.polyfit(x, y, 1), [2, 1], atol=0.06)
    assert np.std(y - 1 - 2 * x) == pytest.approx(1, abs=0.05)


def test_censored_results_pass_no_more_bad_rows_than_true_ones():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(3200, 3))
    y = 90 + 20 * X[:, 0] - 8 * np.sin(4 * X[:, 1]) + rng.normal(0, 4, 3200)
    typed = [">100" if value > 100 else value for value in y[:200]]

    def bad_passed(results):
        model = EnsembleRegressor(n_estimators=5, random_state=0).fit(X[:200], results)
        return (model.predict_interval(X[200:], side="upper")[y[200:] > 100, 1] <= 100).mean()

    assert bad_passed(typed) == pytest.approx(bad_passed(y[:200]), abs=0.03)


def test_text_sides_and_a_read_table_give_the_same_fit():
    x = np.linspace(0, 1, 40)[:, None]
    y = x[:, 0] + np.random.default_rng(0).normal(0, 0.1, 40)
    below = y < 0.3
    read = pd.DataFrame({"y": np.where(below, encode_censored_value(0.3, -1), y)})
    assert split_censored(read.sort_values("y").y)[1].tolist() == sorted(-1 * below)
    model = EnsembleRegressor(LinearRegression(), 10, random_state=0)
    expected = model.fit(x, y.clip(0.3), censored=-1 * below).predict(x)
    for results in (read.y, np.where(below, "< 0.3", y.astype(str))):
        np.testing.assert_allclose(model.fit(x, results).predict(x), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("censored", "message"),
    [([True] * 20, "-1, 0 or 1"), ([0, 1], "each of the 20"), ([1] * 17 + [0] * 3, "Only 3 of 20")],
)
def test_bad_censoring_is_refused(censored, message):
    with pytest.raises(ValueError, match=message):
        EnsembleRegressor().fit(np.eye(20), range(20), censored=censored)
