"""The trainer beside torch-levenberg-marquardt and scikit-learn's L-BFGS network, in float64."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
import torch_levenberg_marquardt as tlm
from joblib import Parallel, cpu_count, delayed
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import AdaBoostRegressor, BaggingRegressor
from sklearn.metrics import root_mean_squared_error
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler

from benchmarks.timing import Comparison, measure_seconds, time_jobs
from ensembleuq import EnsembleRegressor, NetworkRegressor, fit_networks, predict_networks


class TrainingJob(NamedTuple):
    n_networks: int
    hidden: tuple[int, ...]
    n_rows: int
    n_inputs: int

    def __str__(self) -> str:
        networks = f"{self.n_networks} networks" if self.n_networks > 1 else "One network"
        return f"{networks} {self.hidden}, {self.n_rows} × {self.n_inputs}"


class Dataset(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray

    def compute_error(self, predicted: np.ndarray) -> float:
        return root_mean_squared_error(self.y_test, predicted)


N_STEPS = 30
PEER = "torch-levenberg-marquardt"
TUNING_JOBS = [
    TrainingJob(250, (8, 2), 180, 7),
    TrainingJob(10, (5,), 7499, 3),
    TrainingJob(32, (16,), 1000, 8),
]
HELD_BACK_JOBS = [TrainingJob(8, (7,), 15_000, 2), TrainingJob(12, (18,), 1300, 10)]
MAX_BAGGED_NETWORKS = 50  # the peer's search for its best step count is slow
MAX_ERROR_RATIO = 1.02
STEP_COUNTS = (4, 6, 8, 12, 20, 30, 50)
LBFGS_STEP_COUNTS = (30, 50, 80, 120, 200)
SOLVERS = ("lm", "br", "ard")


def simulate_dataset(n_rows: int, n_inputs: int) -> Dataset:
    """A smooth standardised surface with noise, and 4000 test rows."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows + 4000, n_inputs))
    y = np.sin(1.5 * X[:, 0]) + 0.5 * X[:, 1] * X[:, 2 % n_inputs]
    y += X @ rng.normal(0, 0.3, n_inputs)
    y = StandardScaler().fit_transform((y + rng.normal(0, 0.3, len(y)))[:, None])[:, 0]
    return Dataset(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])


class PeerNetwork(RegressorMixin, BaseEstimator):
    """torch-levenberg-marquardt's bare training step, with its fastest solver."""

    def __init__(
        self, hidden: tuple[int, ...] = (8,), random_state: int = 0, device: str = "cpu"
    ) -> None:
        self.hidden, self.random_state, self.device = hidden, random_state, device

    def fit(self, X: np.ndarray, y: np.ndarray) -> PeerNetwork:
        torch.manual_seed(self.random_state)
        layers: list[torch.nn.Module] = []
        for n_in, n_out in pairwise((X.shape[1], *self.hidden, 1)):
            layers += [torch.nn.Linear(n_in, n_out, dtype=torch.float64), torch.nn.Tanh()]
        model = torch.nn.Sequential(*layers[:-1]).to(self.device)
        module = tlm.training.LevenbergMarquardtModule(model, solve_method="cholesky")
        inputs, targets = (torch.tensor(part, device=self.device) for part in (X, y[:, None]))
        for _ in range(N_STEPS):
            if module.training_step(inputs, targets)[2]:
                break
        self.model_ = model.cpu()
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model_(torch.tensor(X)).detach().numpy()[:, 0]


def create_lbfgs_network(hidden: tuple[int, ...], max_iter: int = 200) -> MLPRegressor:
    return MLPRegressor(
        hidden_layer_sizes=hidden,
        activation="tanh",
        solver="lbfgs",
        max_iter=max_iter,
        random_state=0,
    )


def create_network(
    hidden: tuple[int, ...], max_iter: int = N_STEPS, **options: Any
) -> NetworkRegressor:
    return NetworkRegressor(
        hidden, **{"solver": "lm", "random_state": 0} | options, max_iter=max_iter
    )


def _compare_batch(work: str, shapes: list, train: list, data: Dataset) -> Comparison:
    """The peer gets a warm process on every core, which suits it better than threads."""
    networks = [create_network(shape, random_state=seed) for seed, shape in enumerate(shapes)]
    peer_fits = [
        delayed(PeerNetwork(shape, seed).fit)(data.X[rows], data.y[rows])
        for seed, (shape, rows) in enumerate(zip(shapes, train, strict=True))
    ]
    Parallel(-1)(peer_fits[: 2 * cpu_count()])  # the workers start and import, untimed
    jobs = [partial(fit_networks, networks, data.X, data.y, train), lambda: Parallel(-1)(peer_fits)]
    own, peer = time_jobs(jobs, budget=7)
    error = data.compute_error(predict_networks(own.result, data.X_test).mean(1))
    peer_error = data.compute_error(np.mean([fit.predict(data.X_test) for fit in peer.result], 0))
    return Comparison(work, PEER, own.seconds, peer.seconds, error / peer_error)


def compare_at_equal_steps() -> Iterator[Comparison]:
    create_network((2,), 1).fit(*simulate_dataset(20, 3)[:2])  # our imports, untimed
    for job in TUNING_JOBS + HELD_BACK_JOBS:
        yield _compare_batch(
            f"{job} (held back)" if job in HELD_BACK_JOBS else str(job),
            [job.hidden] * job.n_networks,
            [np.arange(job.n_rows)] * job.n_networks,
            simulate_dataset(job.n_rows, job.n_inputs),
        )
    rng = np.random.default_rng(0)
    later_layers = [rng.integers(1, 4, rng.integers(1, 3)).tolist() for _ in range(100)]
    shapes = [(int(rng.integers(4, 9)), *widths) for widths in later_layers]
    train = [rng.permutation(300)[:180] for _ in shapes]
    work = "100 mixed shapes, each on its own split"
    yield _compare_batch(work, shapes, train, simulate_dataset(300, 7))


def _compare_at_equal_error(
    work: str, peer: str, models_by_solver: list[list], peers: list, data: Dataset
) -> Comparison:
    """Each side's quickest model that comes within 2% of the peer's least test error."""

    def run_trial(model: Any) -> tuple[float, float, Any]:
        seconds = measure_seconds(partial(model.fit, data.X, data.y), budget=0)
        return data.compute_error(model.predict(data.X_test)), seconds, model

    peer_trials, trials = [run_trial(model) for model in peers], []
    least_error = min(trial[0] for trial in peer_trials)
    for models in models_by_solver:
        for model in models:  # in rising order of steps
            trials.append(run_trial(model))
            if trials[-1][0] <= MAX_ERROR_RATIO * least_error:
                break
    # If none is accurate enough, this takes the most accurate.
    (error, _, model), (_, _, peer_model) = (
        min(side, key=lambda trial: (max(trial[0], MAX_ERROR_RATIO * least_error), trial[1]))
        for side in (trials, peer_trials)
    )
    fits = [partial(chosen.fit, data.X, data.y) for chosen in (model, peer_model)]
    timing, peer_timing = time_jobs(fits, budget=2)
    return Comparison(work, peer, timing.seconds, peer_timing.seconds, error / least_error)


def _create_candidates(hidden: tuple[int, ...], wrap: Any) -> list[list]:
    return [
        [wrap(create_network(hidden, steps, solver=solver)) for steps in STEP_COUNTS]
        for solver in SOLVERS
    ]


def compare_bagging() -> Iterator[Comparison]:
    for job in TUNING_JOBS:
        job = job._replace(n_networks=min(job.n_networks, MAX_BAGGED_NETWORKS))
        options = {"n_estimators": job.n_networks, "random_state": 0}
        yield _compare_at_equal_error(
            f"{job}, bagged, to the same error",
            "bagged L-BFGS",
            _create_candidates(job.hidden, partial(EnsembleRegressor, **options)),
            [
                BaggingRegressor(create_lbfgs_network(job.hidden, steps), n_jobs=-1, **options)
                for steps in LBFGS_STEP_COUNTS
            ],
            simulate_dataset(job.n_rows, job.n_inputs),
        )


def compare_single_fits() -> Iterator[Comparison]:
    boost = partial(AdaBoostRegressor, n_estimators=10, random_state=0)
    for work, wrap, hidden, size in [
        ("One network (8,), 180 × 7", lambda network: network, (8,), (180, 7)),
        ("One network (16,), 1000 × 8", lambda network: network, (16,), (1000, 8)),
        ("10 boosting rounds (5,), 7499 × 3", boost, (5,), (7499, 3)),
    ]:
        lbfgs = [create_lbfgs_network(hidden, steps) for steps in LBFGS_STEP_COUNTS[::2]]
        yield _compare_at_equal_error(
            f"{work}, to the same error",
            "the faster of the two",
            _create_candidates(hidden, wrap),
            [wrap(network) for network in (PeerNetwork(hidden), *lbfgs)],
            simulate_dataset(*size),
        )
