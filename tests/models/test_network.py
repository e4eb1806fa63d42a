import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from ensembleuq import NetworkRegressor, fit_networks, predict_networks, save

SOLVERS = ["lm", "br", "ard"]


def make_wave(n_rows, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n_rows, 2))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] / 2 + rng.normal(0, noise, n_rows)


@parametrize_with_checks([NetworkRegressor()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("solver", ["br", "ard"])
@pytest.mark.parametrize("noise", [0.02, 0.3])
def test_bayesian_regularisation_recovers_the_noise_level(solver, noise):
    network = NetworkRegressor((12,), solver=solver, random_state=0).fit(*make_wave(800, noise))
    assert network.noise_sd_ == pytest.approx(noise, rel=0.08)  # three standard errors


def test_bayesian_regularisation_does_not_overfit_with_too_many_units():
    fits = {
        solver: NetworkRegressor((30,), solver=solver, random_state=0).fit(*make_wave(80, 0.2))
        for solver in ("lm", "br")
    }
    X, truth = make_wave(1000, 0, seed=1)
    assert rmse(truth, fits["br"].predict(X)) < 0.2 < rmse(truth, fits["lm"].predict(X))
    assert fits["br"].n_effective_weights_ < 30 < len(fits["br"].weights_)


def test_one_decay_per_input_switches_off_useless_inputs():
    X, y = make_wave(150)
    X = np.c_[X, np.random.default_rng(1).normal(size=(150, 5))]
    slopes = NetworkRegressor(solver="ard", random_state=0).fit(X, y).predict_gradient(X)
    assert abs(slopes[:, 2:]).mean() < 0.01 < 0.4 < abs(slopes[:, :2]).mean()


@pytest.mark.parametrize("solver", SOLVERS)
def test_degenerate_tables_give_finite_predictions(solver):
    X, y = make_wave(40)
    network = NetworkRegressor((10,), solver=solver, random_state=0)
    for inputs, target in [(X[:, [0, 0, 1]], y), (X[:5], y[:5]), (X[:1], y[:1]), (0 * X, y)]:
        assert np.isfinite(network.fit(inputs, target).predict(inputs + 1)).all()
    assert (network.fit(X, np.full(40, 0.1)).predict(X + 1) == 0.1).all()


def test_a_column_constant_in_training_has_no_effect():
    X, y = make_wave(40)
    constant = np.where(np.arange(40) % 2, 0.1 + 0.2, 0.3)
    network = NetworkRegressor(solver="lm", random_state=0).fit(np.c_[X, constant], y)
    assert (network.predict(np.c_[X, constant]) == network.predict(np.c_[X, constant + 5])).all()


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_units_do_not_change_the_fit(solver, scale, offset):
    X, y = make_wave(100)
    network = NetworkRegressor((4,), solver=solver, max_iter=20, random_state=0)
    expected = network.fit(X, y).predict(X)
    actual = network.fit(X * scale + offset, y * scale + offset).predict(X * scale + offset)
    np.testing.assert_allclose((actual - offset) / scale, expected, atol=1e-4)


def test_swapped_columns_are_refused():
    X, y = make_wave(30)
    frame = pd.DataFrame(X, columns=["a", "b"])
    (network,) = fit_networks([NetworkRegressor(max_iter=2)], frame, y)
    for method in (network.predict, network.predict_gradient):
        with pytest.raises(ValueError, match="same order"):
            method(frame[["b", "a"]])


def test_a_batch_of_mixed_networks_equals_single_fits_on_their_own_rows():
    X, y = make_wave(90)
    rng = np.random.default_rng(0)
    networks = [
        NetworkRegressor(hidden, activation, solver, max_iter=8, random_state=seed)
        for seed, hidden in enumerate([(3,), (3, 1), (3, 3), (3, 2, 1), (3, 1, 2)])
        for activation in ("tanh", "logistic")
        for solver in SOLVERS
    ]
    train = [rng.integers(90, size=rng.integers(50, 90)) for _ in networks]
    fitted = fit_networks(networks, X, y, train)
    singles = [clone(n).fit(X[rows], y[rows]) for n, rows in zip(networks, train, strict=True)]
    expected = np.column_stack([single.predict(X) for single in singles])
    np.testing.assert_allclose(predict_networks(fitted, X), expected, atol=1e-7)
    assert not hasattr(networks[0], "weights_")


def test_rows_outside_a_networks_samples_have_no_influence():
    X, y = make_wave(60)
    arguments = {"train": [np.arange(30)], "validation": [np.arange(30, 45)]}
    networks = [NetworkRegressor(solver="lm", random_state=0)]
    before = fit_networks(networks, X, y, **arguments)[0].predict(X[:45])
    X[45:], y[45:] = 1e6, -1e6
    assert (fit_networks(networks, X, y, **arguments)[0].predict(X[:45]) == before).all()


def test_a_stopping_rule_sees_the_validation_rows_and_stops_only_its_networks():
    X, y = make_wave(80)
    shapes = [(3,), (5,), (3,)]  # two batches, so that a batch's indices differ from the list's
    networks = [
        NetworkRegressor(shape, solver="lm", max_iter=6, random_state=0) for shape in shapes
    ]
    samples = [np.arange(50)] * 3, [np.arange(50, 80)] * 3
    errors, n_calls = [], np.zeros(3, int)

    def should_stop(indices, predicted, measured):
        n_calls[indices] += 1
        errors.extend(np.sqrt(np.mean((predicted - measured)[indices == 2] ** 2, axis=1)))
        return (indices == 2) & (len(errors) == 3)

    stopped = fit_networks(networks, X, y, *samples, n_jobs=1, should_stop=should_stop)
    assert n_calls.tolist() == [7, 7, 3]
    assert rmse(y[50:], stopped[2].predict(X[50:])) == pytest.approx(min(errors) * y[:50].std())
    with pytest.raises(ValueError, match="should_stop needs validation samples"):
        fit_networks(networks, X, y, should_stop=should_stop)


def test_a_saved_network_predicts_the_same_without_importing_torch(tmp_path):
    network = NetworkRegressor(max_iter=5, random_state=0).fit(*make_wave(40))
    save(network, tmp_path / "network.npz")
    code = (
        "import sys, ensembleuq; network = ensembleuq.load(sys.argv[1]);"
        "print(network.predict([[1, 2]])[0], network.predict_gradient([[1, 2]])[0, 0]);"
        "print('torch' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path / "network.npz"])
    expected = network.predict([[1, 2]])[0], network.predict_gradient([[1, 2]])[0, 0], False
    assert output.decode().split() == list(map(str, expected))


def test_weights_that_sum_to_one_are_relative():
    X, y = make_wave(60)
    network = NetworkRegressor(max_iter=15, random_state=0)
    weighted = network.fit(X, y, np.full(60, 1 / 60)).predict(X)
    np.testing.assert_allclose(weighted, network.fit(X, y).predict(X), atol=1e-7)


def test_restarts_keep_the_best_start():
    X, y = make_wave(60)
    errors = [
        rmse(
            y,
            NetworkRegressor((2,), "tanh", "lm", 4, n_restarts=n, random_state=0)
            .fit(X, y)
            .predict(X),
        )
        for n in (1, 4, 16)
    ]
    assert errors[0] >= errors[1] - 1e-12 >= errors[2] - 2e-12
    assert errors[2] < errors[0]


def test_a_logistic_output_stays_in_its_range():
    X, y = make_wave(60)
    network = NetworkRegressor(output_activation="logistic", output_range=(-3, 4), random_state=0)
    assert rmse(y, network.fit(X, y).predict(X)) < 0.12
    assert -3 <= network.predict(100 * X).min() < network.predict(100 * X).max() <= 4


def test_float32_fits_as_well():
    X, y = make_wave(300)
    assert NetworkRegressor(dtype="float32", random_state=0).fit(X, y).noise_sd_ < 0.12


def test_it_tunes_inside_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), NetworkRegressor(max_iter=20, random_state=0))
    search = GridSearchCV(pipeline, {"networkregressor__hidden": [(), (5,)]}, cv=2).fit(
        *make_wave(100)
    )
    assert search.best_params_ == {"networkregressor__hidden": (5,)}


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"hidden": (10**6, 10**6)}, "limited to 3000"),
        ({"hidden": 8}, "hidden must be a tuple"),
        ({"hidden": (0,)}, "hidden must be a tuple"),
        ({"solver": "adam"}, "solver must be br or ard or lm"),
        ({"max_iter": 0}, "max_iter must be"),
        ({"weight_decay": 0.1}, "unless 'lm'"),
        ({"output_range": (0, 1)}, "needs output_activation='logistic'"),
        ({"output_range": (0, np.inf), "output_activation": "logistic"}, "must be finite"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        NetworkRegressor(**parameters).fit(*make_wave(10))


def test_torchs_default_device_is_ignored_and_an_unusable_device_is_refused():
    X = np.random.default_rng(0).normal(size=(40, 2))
    network = NetworkRegressor((3, 7), solver="ard", max_iter=4, random_state=0)
    with torch.device("meta"):  # it holds no numbers, so any use of it would show
        actual = network.fit(X, X[:, 0] ** 2).predict(X)
    np.testing.assert_array_equal(actual, network.fit(X, X[:, 0] ** 2).predict(X))
    with pytest.raises(ValueError, match="device must be 'cpu', or 'cuda' .* not 'mps'"):
        network.set_params(device="mps").fit(X, X[:, 0])
