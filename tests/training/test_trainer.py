import numpy as np
import pytest
import torch
from scipy.optimize import least_squares
from sklearn.linear_model import BayesianRidge

from ensembleuq import NetworkRegressor
from ensembleuq.training.layers import Architecture
from ensembleuq.training.sketch import BatchData
from ensembleuq.training.trainer import TrainerConfig, train_networks

ARCHITECTURE = Architecture(2, (2,))
TRUE_WEIGHTS = np.array([1.2, -0.5, 0.4, 1.1, 0.3, -0.6, 1.0, -0.8, 0.2])


def compute_output(weights, X):
    return np.tanh(X @ weights[:4].reshape(2, 2).T + weights[4:6]) @ weights[6:8] + weights[8]


def make_batch(X, y, members=1, weights=None):
    roots = np.ones(len(y)) if weights is None else np.sqrt(weights)
    return BatchData(*(np.stack([a] * members) for a in (X.T, y[None], roots[None])))


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    return (
        X,
        compute_output(TRUE_WEIGHTS, X) + rng.normal(0, 0.1, 600),
        TRUE_WEIGHTS + rng.normal(0, 0.3, (3, 9)),
    )


@pytest.mark.parametrize("sketch_size", [0, 150])
@pytest.mark.parametrize("decay", [0.0, 0.5])
def test_fit_agrees_with_scipy_from_the_same_start(problem, decay, sketch_size):
    X, y, starts = problem
    counts = np.arange(600) % 3.0
    rows = make_batch(X, y, 3, counts)
    config = TrainerConfig(200, weight_decay=decay, sketch_size=sketch_size)
    result = train_networks(ARCHITECTURE, starts, rows, config)
    for start, actual, loss in zip(starts, result.weights, result.loss, strict=True):
        reference = least_squares(
            lambda w: np.r_[np.sqrt(counts) * (compute_output(w, X) - y), np.sqrt(decay) * w],
            start,
            method="lm",
            xtol=1e-14,
            ftol=1e-14,
        )
        np.testing.assert_allclose(actual, reference.x, atol=1e-5)
        assert loss == pytest.approx(2 * reference.cost, rel=1e-10)
    assert (result.n_iter < 200).all()


def test_bayesian_regularisation_of_a_line_is_bayesian_ridge():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(40, 6))
    y = X @ rng.normal(0, 0.5, 6) + rng.normal(size=40)
    start = np.ones((1, 7))
    result = train_networks(Architecture(6, ()), start, make_batch(X, y), TrainerConfig(200, "br"))
    no_prior = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    ridge = BayesianRidge(fit_intercept=False, tol=1e-12, **no_prior).fit(np.c_[X, np.ones(40)], y)
    np.testing.assert_allclose(result.weights[0], ridge.coef_, atol=1e-5)
    assert result.noise_variance[0] == pytest.approx(1 / ridge.alpha_, rel=1e-4)


def test_row_blocks_do_not_change_the_fit(problem):
    X, y, starts = problem
    arguments = ARCHITECTURE, starts, make_batch(X[:599], y[:599], 3), TrainerConfig(6, "br")
    whole = train_networks(*arguments)
    blocked = train_networks(*arguments, block_bytes=1)
    np.testing.assert_allclose(blocked.weights, whole.weights, rtol=1e-9)


@pytest.mark.parametrize("solver", ["lm", "br", "ard"])
@pytest.mark.parametrize("factor", [1e200, np.nan])
def test_a_member_that_diverges_leaves_the_others_alone(problem, solver, factor):
    X, y, starts = problem
    rows, config = make_batch(X, y, 3), TrainerConfig(10, solver)
    expected = train_networks(ARCHITECTURE, starts, rows, config)
    starts[1] *= factor
    with np.errstate(all="ignore"):
        result = train_networks(ARCHITECTURE, starts, rows, config)
    np.testing.assert_allclose(result.weights[::2], expected.weights[::2], rtol=1e-9)


def test_each_member_stops_at_the_first_step_that_meets_its_goal(problem):
    X, y, starts = problem
    goals = np.array([0.05, 0.012, 0.0])
    result = train_networks(ARCHITECTURE, starts, make_batch(X, y, 3), TrainerConfig(50), goals)
    for member in range(2):
        start, steps = starts[member][None], result.n_iter[member]
        earlier = train_networks(
            ARCHITECTURE, start, make_batch(X, y), TrainerConfig(steps - 1)
        ).weights[0]
        errors = [
            np.mean((compute_output(w, X) - y) ** 2) for w in (result.weights[member], earlier)
        ]
        assert errors[0] <= goals[member] < errors[1]
    assert result.n_iter[2] > result.n_iter[:2].max()


@pytest.mark.parametrize(("max_failures", "tolerance"), [(1, 0.0), (6, 0.0), (2, 0.1)])
def test_early_stopping_follows_the_validation_curve(problem, max_failures, tolerance):
    X, y, _ = problem
    shape = Architecture(2, (8,))
    start = shape.draw_initial_weights(np.random.default_rng(2))[None]
    rows, held_out = make_batch(X[:20], y[:20]), make_batch(X[20:], y[20:])
    errors, failures = [], 0
    while failures < max_failures and len(errors) <= 30:
        weights = train_networks(shape, start, rows, TrainerConfig(len(errors))).weights
        errors.append(((shape.forward(weights, held_out.inputs)[-1] - held_out.targets) ** 2).sum())
        failures = failures + 1 if errors[-1] > min(errors) * (1 + tolerance) else 0
    config = TrainerConfig(30, max_validation_failures=max_failures, validation_tolerance=tolerance)
    result = train_networks(shape, start, rows, config, validation=held_out)
    assert result.n_iter[0] == np.argmin(errors) < len(errors) - 1
    assert result.loss[0] == pytest.approx(min(errors))


@pytest.mark.parametrize(
    "config",
    [
        TrainerConfig(30, "lm"),
        TrainerConfig(8, "ard", sketch_size=150),
        TrainerConfig(8, "br", mixed_precision=True),
    ],
)
def test_tensors_take_the_same_steps_as_arrays(problem, config):
    """The code path of a GPU, without one."""
    X, y, starts = problem
    data, goals = make_batch(X, y, 3), np.array([0.012, 0, 0])
    expected = train_networks(ARCHITECTURE, starts, data, config, goals, data)
    tensors = BatchData(*map(torch.from_numpy, data))
    actual = train_networks(ARCHITECTURE, torch.from_numpy(starts), tensors, config, goals, tensors)
    np.testing.assert_allclose(actual.weights, expected.weights, atol=1e-5)


def test_cancelling_stops_at_the_next_step(problem):
    X, y, starts = problem
    answers = iter([False, False, True])
    rows = make_batch(X, y, 3)
    result = train_networks(
        ARCHITECTURE, starts, rows, TrainerConfig(50), is_cancelled=lambda: next(answers)
    )
    assert result.n_iter.tolist() == [2, 2, 2]


@pytest.mark.parametrize("solver", ["lm", "br"])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_float32_curvature_ends_as_low_as_float64_even_without_noise(monkeypatch, solver, noise):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    y = np.tanh(X @ [1, -0.5]) + rng.normal(0, noise, 200)
    network = NetworkRegressor((2,), solver=solver, max_iter=60, random_state=0)
    plain = network.fit(X, y).noise_sd_
    monkeypatch.setattr("ensembleuq.models.network.should_mix_precision", lambda *size: True)
    mixed = network.fit(X, y).noise_sd_
    assert mixed != plain
    assert mixed == pytest.approx(plain, rel=1e-3, abs=1e-6)
