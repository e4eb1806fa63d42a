import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from ensembleuq import CascadeRegressor, EnsembleRegressor, NetworkRegressor, coverage, load, save
from ensembleuq.ensemble.bounds import infer_bounds

NORMAL = np.random.default_rng(0).normal(size=200)


def build_lines(bounds=None):
    return EnsembleRegressor(LinearRegression(), 10, n_jobs=1, random_state=0, bounds=bounds)


def simulate_counts(row_count, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 2))
    return X, np.maximum(0, 2 * X[:, 0] - 1 + rng.normal(size=row_count))


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (np.exp(NORMAL), (0, np.inf)),
        (NORMAL.clip(0), (0, np.inf)),
        (100 - np.exp(NORMAL), (-np.inf, 100)),
        (1 / (1 + np.exp(4 * NORMAL)), (0, 1)),
        (NORMAL - NORMAL.min() + 0.01, (-np.inf, np.inf)),  # positive, but it thins out
        (np.r_[np.exp(NORMAL), -0.1], (-np.inf, np.inf)),
        (NORMAL.clip(0) + 5, (-np.inf, np.inf)),  # may be a detection limit
        (1.0 * (NORMAL > 0), (-np.inf, np.inf)),  # a grade
    ],
)
def test_only_a_natural_limit_with_a_pile_is_inferred(y, expected):
    assert infer_bounds(y, np.zeros(len(y))) == expected


def test_results_censored_at_a_limit_show_that_it_is_no_bound():
    assert infer_bounds(NORMAL.clip(0), -1 * (NORMAL < 0)) == (-np.inf, np.inf)


def test_every_output_respects_declared_bounds():
    X = np.linspace(0, 1, 60)[:, None]
    y = (3 + 4 * X[:, 0] + NORMAL[:60] / 4).clip(2.01, 7.99)
    model, far = build_lines((2, 8)).fit(X, y), [[-5], [5]]
    assert model.predict(far).tolist() == [2, 8]
    assert model.predict_members(far).mean(1) == pytest.approx([2, 8])
    assert model.predict_interval(far).tolist() == [[2, 2], [8, 8]]
    assert model.predict_interval(far, side="lower").tolist() == [[2, np.inf], [8, np.inf]]


def test_the_gradient_is_zero_where_the_prediction_is_clipped():
    X = np.linspace(0, 1, 30)[:, None]
    model = EnsembleRegressor(CascadeRegressor(n_units=0), 2, bounds=(-1, 3)).fit(X, 2 * X[:, 0])
    assert model.predict_gradient([[-5], [0.5], [5]])[:, 0] == pytest.approx([0, 2, 0], abs=0.05)


def test_a_saved_model_keeps_its_bounds(tmp_path):
    model = EnsembleRegressor(NetworkRegressor(max_iter=2), 2, bounds=(None, 9))
    save(model.fit(NORMAL[:30, None], NORMAL[:30]), tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert (loaded.bounds, loaded.bounds_) == ((None, 9), (-np.inf, 9))


def test_a_mostly_zero_target_can_be_shown_to_be_zero_also_after_updates():
    (X, y), (X_new, y_new) = simulate_counts(400, 0), simulate_counts(3000, 1)
    model = build_lines().fit(X[:200], y[:200])
    for start in range(200, 400, 50):
        is_passed = model.predict_interval(X_new, side="upper")[:, 1] <= 0
        assert is_passed[2 * X_new[:, 0] - 1 < -2.5].mean() > 0.95
        assert np.mean(y_new[is_passed] > 0) < 0.05
        assert coverage(y_new, model.predict_interval(X_new)) > 0.93
        model.update(X[start : start + 50], y[start : start + 50])


def test_a_result_beyond_a_bound_opens_an_inferred_one_and_is_refused_by_a_declared_one():
    X, y = simulate_counts(100, 0)
    assert build_lines().fit(X, y).update(X[:1], [-1]).bounds_ == (-np.inf, np.inf)
    assert build_lines((None, None)).fit(X, y).bounds_ == (-np.inf, np.inf)
    with pytest.raises(ValueError, match=r"outside bounds=\(0, inf\), such as -1"):
        build_lines((0, None)).fit(X, y).update(X[:1], [-1])


@pytest.mark.parametrize("bounds", [0, (1, 0), (0,), ("low", 1), (np.nan, 1)])
def test_malformed_bounds_are_refused(bounds):
    with pytest.raises(ValueError, match="bounds must be"):
        build_lines(bounds).fit(*simulate_counts(20, 0))
