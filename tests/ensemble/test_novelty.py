import numpy as np
import pytest
from statsmodels.api import OLS

from ensembleuq.ensemble.bags import assign_folds
from ensembleuq.ensemble.novelty import fit_novelty_detector


def fit_detector(X, errors=None, scale=0.0):
    rows = np.arange(len(X))
    folds = assign_folds(rows, 5, np.random.default_rng(0))
    errors = np.zeros(len(X)) if errors is None else errors
    return fit_novelty_detector(X, X[:, 0], errors, np.full(len(X), scale), rows, folds)


def draw_uniform(seed=0, row_count=200):
    return np.random.default_rng(seed).uniform(size=(row_count, 4))


def get_reasons(detector, row):
    masks = detector.detect_novel_inputs(np.array([row], float))
    return {why: np.flatnonzero(mask).tolist() for why, mask in masks.items() if mask.any()}


def test_leverage_is_proportional_to_that_of_a_quadratic_regression():
    X = draw_uniform()
    design = np.column_stack(
        [X[:, 0] * 0 + 1, X, *(X[:, i] * X[:, j] for i, j in zip(*np.triu_indices(4), strict=True))]
    )
    expected = OLS(X[:, 0], design).fit().get_influence().hat_matrix_diag - 1 / len(X)
    ratio = fit_detector(X).leverage(X) / expected
    np.testing.assert_allclose(ratio, ratio.mean(), rtol=1e-3)


@pytest.mark.parametrize(
    ("tie", "row", "inputs"),
    [
        (lambda X: X[:, 0], [0.3, 0.5, 0.7, 0.5], [0, 2]),
        (lambda X: 2 - X[:, 0] - X[:, 1], [0.3, 0.4, 0.7, 0.5], [0, 1, 2]),
        (lambda X: 4 * X[:, 1] * (1 - X[:, 1]), [0.5, 0.3, 0.2, 0.5], [1, 2]),
    ],
    ids=["moving together", "a fixed sum", "a curve"],
)
def test_a_new_combination_names_its_inputs(tie, row, inputs):
    X = draw_uniform()
    X[:, 2] = tie(X) + np.random.default_rng(1).normal(0, 0.02, 200)
    detector = fit_detector(X)
    assert get_reasons(detector, row) == {"new combination": inputs}
    assert detector.inflate_scale(np.array([row]), np.array([0.01])) > X[:, 0].std() / 2


@pytest.mark.parametrize(
    ("column", "value", "why"),
    [
        (np.full(200, 5.0), 5.5, "new value"),
        (np.resize([1, 2, 4], 200), 3, "new value"),
        (np.resize([1, 2, 3], 200), 4, "new value"),
        (2 + 18 * draw_uniform(1)[:, 0], 0.15, "too small"),
    ],
)
def test_a_value_unlike_any_seen_is_named(column, value, why):
    detector = fit_detector(np.c_[draw_uniform(), column])
    assert get_reasons(detector, [0.5] * 4 + [value]) == {why: [4]}
    assert get_reasons(detector, [0.5] * 4 + [column[1]]) == {}


@pytest.mark.parametrize(("error", "expected"), [(1.0, 0.5), (0.6, 0.4)])
def test_a_rare_label_adds_the_held_out_error_that_its_scale_does_not_explain(error, expected):
    X, errors = np.c_[draw_uniform(), np.arange(200) < 2], np.r_[error, -error, np.full(198, 0.1)]
    scale = fit_detector(X, errors, 0.4).inflate_scale(X[[0, 9]], np.array([0.4, 0.4]))
    np.testing.assert_allclose(scale, [expected, 0.4])


@pytest.mark.parametrize("draw", ["uniform", "normal", "lognormal", "poisson"])
def test_fresh_rows_of_a_clean_table_are_seldom_unusual(draw):
    shares = []
    for seed in range(5):
        X = getattr(np.random.default_rng(seed), draw)(size=(1100, 6)).astype(float)
        shares.append(
            np.any(
                [*fit_detector(X[:100]).detect_novel_inputs(X[100:]).values()], axis=(0, 2)
            ).mean()
        )
    assert np.mean(shares) < 0.02


def test_fresh_spectra_with_more_channels_than_rows_are_seldom_unusual():
    rng = np.random.default_rng(0)
    X = 2.5 + rng.normal(size=(1070, 6)) @ rng.normal(0, 0.4, (6, 120))
    X += rng.normal(0, 0.01, X.shape)
    assert (
        np.any([*fit_detector(X[:70]).detect_novel_inputs(X[70:]).values()], axis=(0, 2)).mean()
        < 0.02
    )


def test_a_row_just_past_the_limit_keeps_most_of_an_accurate_models_precision():
    X = draw_uniform()
    X[:, 2] = X[:, 0] + np.random.default_rng(1).normal(0, 0.02, 200)
    detector, rows = fit_detector(X), np.full((100, 4), 0.5)
    rows[:, 2] += np.linspace(0, 0.3, 100)
    first = rows[detector.leverage(rows) > 1][:1]
    assert 1e-4 < detector.inflate_scale(first, np.array([1e-4])) < 2e-4


def test_a_small_breach_of_a_close_relation_is_seen_among_many_skewed_inputs():
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 0.3, (260, 7))
    X[:, 0] = X[:, 1] + X[:, 2] + rng.normal(0, 0.03, 260)
    detector = fit_detector(X)
    assert get_reasons(detector, [2.05, *[1] * 6]) == {}
    assert get_reasons(detector, [2.15, *[1] * 6]) == {"new combination": [0, 1, 2]}


def test_a_scarce_label_expects_at_least_its_own_held_out_error():
    X, errors = (
        np.c_[draw_uniform(), np.arange(200) < 10],
        np.r_[np.full(10, 0.6), np.full(190, 0.1)],
    )
    scale = fit_detector(X, errors).inflate_scale(X[[0, 1, 50]], np.array([0.1, 0.9, 0.1]))
    np.testing.assert_allclose(scale, [0.6 * 2.228 / 1.96, 0.9, 0.1], rtol=1e-3)


def test_a_spectrum_with_a_new_shape_is_found_among_thousands_of_channels():
    rng, channels = np.random.default_rng(0), np.linspace(0, 1, 2000)
    X = rng.normal(size=(81, 2)) @ [channels, 1 - channels] + rng.normal(0, 0.01, (81, 2000))
    detector = fit_detector(X[:80])
    assert get_reasons(detector, X[80]) == {}
    at_fault = get_reasons(detector, X[80] + 0.2 * (abs(channels - 0.5) < 0.05))["new combination"]
    assert 900 <= min(at_fault) <= max(at_fault) <= 1100
