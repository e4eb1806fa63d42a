"""The recommended ensemble, with no options, on rows that are not clean and independent."""

import numpy as np
import pytest

from ensembleuq import EnsembleRegressor, coverage, load, mean_width, save


def fit(X, y, **options):
    return EnsembleRegressor(n_estimators=10, random_state=0).fit(X, y, **options)


@pytest.fixture(scope="module")
def boards():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(540, 3))
    level = X[:, 0] + rng.normal(0, 0.3, 540)

    def specimens(board):
        return X[board], level[board] + rng.normal(0, 0.05, len(board))

    known = specimens(np.arange(40).repeat(5))
    return known, fit(*known), specimens(np.arange(40).repeat(20)), specimens(np.arange(40, 540))


def test_new_boards_are_covered_and_known_ones_do_not_pay(boards):
    known, model, (X_again, y_again), (X_new, y_new) = boards
    by_row = fit(*known, groups=range(200))
    assert model.relatives_.groups.tolist() == np.arange(40).repeat(5).tolist()
    assert coverage(y_new, model.predict_interval(X_new)) > 0.95 - 2 * 0.035  # 40 groups
    again = model.predict_interval(X_again, 0.9)
    assert coverage(y_again, again) > 0.85
    assert mean_width(again) == pytest.approx(mean_width(by_row.predict_interval(X_again, 0.9)))


def test_a_rows_answer_depends_on_neither_its_company_nor_a_save(boards, tmp_path):
    _, model, (X_again, _), (X_new, _) = boards
    X = np.r_[X_again[:1], X_new[:1], [[9, 9, -9]]]
    save(model, tmp_path / "model")
    for method in ("predict_interval", "predict_gradient", "predict_members"):
        alone = [getattr(model, method)([row])[0] for row in X]
        np.testing.assert_allclose(getattr(load(tmp_path / "model"), method)(X), alone, atol=1e-9)


@pytest.mark.parametrize(("failing", "least", "most"), [(0.1, 0, 0.005), (0.02, 0.6, 1)])
def test_failures_that_no_input_shows_block_a_pass_only_if_they_are_common(failing, least, most):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(1200, 3))
    y = (
        0.5
        + 0.2 * X[:, 0]
        + rng.normal(0, 0.02, 1200)
        - 0.35 * (np.arange(1200) % round(1 / failing) == 0)
    )
    passed = fit(X[:200], y[:200]).predict_interval(X[200:], side="lower")[:, 0] >= 0.42
    assert least <= passed.mean() <= most
