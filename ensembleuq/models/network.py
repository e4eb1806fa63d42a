"""One small network as a scikit-learn estimator, and functions that fit and query many at once."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import copy
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

# Only training needs torch, which takes longer to import than everything else together.
lazy import torch

from ensembleuq.checks import check_output
from ensembleuq.parallel import single_threaded
from ensembleuq.scaling import Scaling
from ensembleuq.training.layers import Architecture
from ensembleuq.training.samples import Sample
lazy from ensembleuq.models.equation import Equation
lazy from ensembleuq.training.batches import BatchConfig, Job, run_jobs
lazy from ensembleuq.training.sketch import get_sketch_size
lazy from ensembleuq.training.trainer import (
    StoppingRule,
    TrainerConfig,
    TrainingResult,
    should_mix_precision,
)

MAX_WEIGHTS = 3000  # each step factors a square matrix of this side
RESUMED_DAMPING = 1e-4
PREDICTION_BLOCK_VALUES = 2**18  # the most activations held at once, so that they stay in the cache
_CHOICES = {
    "activation": ("tanh", "logistic"),
    "solver": ("br", "ard", "lm"),
    "dtype": ("float64", "float32"),
}


class NetworkRegressor(RegressorMixin, BaseEstimator):
    """A small neural network trained by Levenberg-Marquardt. It scales inputs and target itself.

    Parameters
    ----------
    hidden : tuple of int
        Units in each hidden layer. At most 3000 weights in all.
    activation : {"tanh", "logistic"}
        The activation function of every hidden unit: from -1 to 1, or from 0 to 1.
    solver : {"br", "ard", "lm"}
        "br" is Bayesian regularisation (MATLAB's ``trainbr``), which learns the weight decay from
        the data. "ard" learns one decay per input and per layer, and so switches off useless
        inputs. "lm" is plain least squares (``trainlm``).
    max_iter : int
        The most steps to take.
    output_activation : {"identity", "logistic"}
        "identity" leaves the output unbounded; "logistic" keeps it within `output_range`.
    output_range : (float, float), optional
        The ends of a logistic output; by default those of the training target.
    skip : bool
        Also connect the inputs straight to the output, so that decay leads to a line.
    weight_decay : float
        For "lm": the penalty on the sum of squared weights, in standardised units.
    goal : float
        Stop at this mean squared training error, in the target's units.
    early_stopping : bool
        Hold out `validation_fraction` of the rows, and keep the weights that fit them best.
    validation_fraction : float
        The share of the rows that `early_stopping` holds out.
    patience, validation_tolerance : int, float
        Stop after `patience` steps running whose validation error is more than
        1 + `validation_tolerance` times the best.
    n_restarts : int
        Train from this many random starts, and keep the best.
    dtype : {"float64", "float32"}
        Precision of training. float32 is faster, but results then vary between processors.
        So do those of a fit with 150 weights and 900 rows or more, whose curvature is float32.
    device : str
        Train on "cpu" or on a CUDA device, such as "cuda:0". Prediction runs on the CPU.
    random_state : int, optional
        Draws the starting weights, and the rows held out.

    Attributes
    ----------
    coefs_, intercepts_ : list of ndarray
        Each layer's weights, of shape (inputs, units), and its intercepts, as in scikit-learn's
        ``MLPRegressor``. They are in the units of `X` and `y`, so they need no scaling.
    skip_coefs_ : ndarray
        With `skip`, the weight from each input straight to the output; otherwise empty.
    output_range_ : tuple of float or None
        With a logistic output, (low, high): the prediction is low + (high - low) * logistic(z),
        where z is the sum in the last layer.
    weights_ : ndarray
        Each layer's matrix and then its biases, flat, for standardised inputs and target.
    decay_ : ndarray
        The penalty on the square of each weight.
    n_iter_ : int
        Steps that led to these weights.
    n_effective_weights_ : float
        How many weights the data determine; all of them with "lm".
    noise_sd_ : float
        The root of the sum of squared errors over rows less effective weights.

    Examples
    --------
    >>> X = np.linspace(-2, 2, 30)[:, None]
    >>> network = NetworkRegressor(random_state=0).fit(X, X[:, 0] ** 2)
    >>> network.predict([[1.5]]).round(2)
    array([2.25])
    """

    n_features_in_: int
    weights_: np.ndarray
    decay_: np.ndarray
    centre_: np.ndarray
    spread_: np.ndarray
    n_iter_: int
    n_effective_weights_: float
    noise_sd_: float

    def __init__(
        self,
        hidden: Sequence[int] = (8,),
        activation: str = "tanh",
        solver: str = "br",
        max_iter: int = 100,
        *,
        output_activation: str = "identity",
        output_range: tuple[float, float] | None = None,
        skip: bool = False,
        weight_decay: float = 0.0,
        goal: float = 0.0,
        early_stopping: bool = False,
        validation_fraction: float = 0.15,
        patience: int = 6,
        validation_tolerance: float = 0.0,
        n_restarts: int = 1,
        dtype: str = "float64",
        device: str = "cpu",
        random_state: Any = None,
    ) -> None:
        self.hidden = hidden
        self.activation = activation
        self.solver = solver
        self.max_iter = max_iter
        self.output_activation = output_activation
        self.output_range = output_range
        self.skip = skip
        self.weight_decay = weight_decay
        self.goal = goal
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.validation_tolerance = validation_tolerance
        self.n_restarts = n_restarts
        self.dtype = dtype
        self.device = device
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train the network.

        Parameters
        ----------
        X, y : array-like
            The inputs, of shape (rows, inputs), and the target.
        sample_weight : array-like, optional
            One per row. Whole numbers count as repeated rows; any others are relative.
        """
        inputs, target = validate_data(self, X, y, dtype=float, y_numeric=True)
        sample = Sample(np.arange(len(target)))
        if sample_weight is not None:
            sample = Sample.from_weights(sample_weight, len(target))
        _fit_in_place([self], inputs, target, [sample], [None])
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The prediction for each row, in the target's units.

        Parameters
        ----------
        X : array-like
            Rows with the columns that `fit` was given.
        """
        return predict_networks([self], X)[:, 0]

    def predict_gradient(self, X: ArrayLike) -> np.ndarray:
        """Exact derivatives of the prediction, of shape (rows, inputs), in the user's units.

        Parameters
        ----------
        X : array-like
            Rows with the columns that `fit` was given.
        """
        return network_gradients([self], X)[:, 0]

    def to_latex(self, digits: int | None = None) -> str:
        """The network's equation in the user's units, as an ``aligned`` block of LaTeX.

        Parameters
        ----------
        digits : int, optional
            Significant digits of each coefficient. By default the fewest, from four, with which
            rounding moves the prediction by under a thousandth of the target's scale.
        """
        if digits is not None and not (isinstance(digits, Integral) and digits >= 1):
            raise ValueError(f"digits must be a whole number from 1, not {digits!r}.")
        return self._get_equation().format_latex(getattr(self, "feature_names_in_", []), digits)

    def to_formulas(self, first_cell: str = "A2") -> dict[str, str]:
        """Spreadsheet formulas that give the prediction, each under the address of its cell.

        The first is the prediction, for the cell to the right of the inputs. If that alone would
        be too long for Excel, the hidden units follow, in cells further right.

        Parameters
        ----------
        first_cell : str
            The cell of the first input. The others follow it in the row, in the order of `fit`.
        """
        return self._get_equation().format_formulas(first_cell)

    @property
    def coefs_(self) -> list[np.ndarray]:
        return self._get_equation().get_coefficients()[0]

    @property
    def intercepts_(self) -> list[np.ndarray]:
        return self._get_equation().get_coefficients()[1]

    @property
    def skip_coefs_(self) -> np.ndarray:
        return self._get_equation().get_coefficients()[2]

    @property
    def output_range_(self) -> tuple[float, float] | None:
        check_is_fitted(self, "weights_")
        low, high = float(self.centre_[-1]), float(self.centre_[-1] + self.spread_[-1])
        return (low, high) if self.output_activation == "logistic" else None

    def _get_equation(self) -> Equation:
        check_is_fitted(self, "weights_")
        scaling = Scaling(self.centre_, self.spread_)
        return Equation.from_standardised(self._get_architecture(), self.weights_, scaling)

    def _get_architecture(self) -> Architecture:
        return Architecture(
            self.n_features_in_,
            tuple(map(int, self.hidden)),
            self.activation,
            self.output_activation,
            bool(self.skip),
        )

    def _create_jobs(self, training: Sample, validation: Sample | None, index: int) -> list[Job]:
        self._check_parameters()
        architecture = self._get_architecture()
        if architecture.n_weights > MAX_WEIGHTS:
            raise ValueError(
                f"This network has {architecture.n_weights} weights, and Levenberg-Marquardt is "
                f"limited to {MAX_WEIGHTS}. Use fewer inputs or hidden units."
            )
        rng = np.random.default_rng(self.random_state)
        starts = [architecture.draw_initial_weights(rng) for _ in range(self.n_restarts)]
        if self.early_stopping and validation is None:
            training, validation = training.split_validation(self.validation_fraction, rng)
        trainer = TrainerConfig(
            self.max_iter,
            self.solver,
            self.weight_decay,
            self.patience,
            self.validation_tolerance,
            get_sketch_size(len(training.rows), architecture.n_weights),
            should_mix_precision(len(training.rows), architecture.n_weights),
        )
        config = BatchConfig(architecture, trainer, self.dtype, str(self.device))
        bounds = None if self.output_range is None else (self.output_range[0], self.output_range[1])
        return [
            Job(config, start, training, validation, self.goal, bounds, network_index=index)
            for start in starts
        ]

    def _store_result(self, result: TrainingResult, scaling: Scaling) -> Self:
        self.weights_, self.decay_, self.n_iter_ = result.weights, result.decay, int(result.n_iter)
        self.centre_, self.spread_ = scaling
        self.n_effective_weights_ = float(result.n_effective_weights)
        self.noise_sd_ = float(np.sqrt(result.noise_variance) * scaling.spread[-1])
        return self

    def _check_parameters(self) -> None:
        def require(name: str, is_valid: bool, expected: str) -> None:
            if not is_valid:
                raise ValueError(f"{name} must be {expected}, not {getattr(self, name)!r}.")

        def is_count(value: Any) -> bool:
            return isinstance(value, Integral) and int(value) >= 1

        for name, choices in _CHOICES.items():
            require(name, getattr(self, name) in choices, " or ".join(choices))
        for name in ("max_iter", "patience", "n_restarts"):
            require(name, is_count(getattr(self, name)), "a whole number from 1")
        for name in ("weight_decay", "goal", "validation_tolerance"):
            value = getattr(self, name)
            require(name, isinstance(value, Real) and 0 <= float(value) < np.inf, "0 or more")
        sizes = np.iterable(self.hidden) and all(map(is_count, self.hidden))
        require("hidden", sizes, "a tuple of layer sizes, such as (8,)")
        require("validation_fraction", 0 < self.validation_fraction < 1, "between 0 and 1")
        require("weight_decay", self.solver == "lm" or not self.weight_decay, "0 unless 'lm'")
        # Apple's "mps" has no float64, which the trainer needs even beside float32 weights.
        kind = str(self.device).partition(":")[0]
        usable = kind == "cpu" or (kind == "cuda" and torch.cuda.is_available())
        require("device", usable, "'cpu', or 'cuda' where torch finds such a GPU")
        check_output(self.output_activation, self.output_range)


def fit_networks(
    networks: Sequence[NetworkRegressor],
    X: ArrayLike,
    y: ArrayLike,
    train: Sequence[ArrayLike] | None = None,
    validation: Sequence[ArrayLike] | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
    *,
    should_stop: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray] | None = None,
) -> list[NetworkRegressor]:
    """Fit copies of many networks, in batches of like shape: far faster than one by one.

    Parameters
    ----------
    networks : list of NetworkRegressor
        They may differ in shape and settings, and are left unchanged.
    X, y : array-like
        The inputs, of shape (rows, inputs), and the target.
    train, validation : list of arrays of row indices, optional
        Each network's training rows (by default all; repeats count), and the rows that stop it
        early. A network is scaled on its training rows alone.
    n_jobs : int, optional
        By default, every core. The results do not depend on it.
    verbose : bool
        Show a progress bar.
    should_stop : callable, optional
        A further rule for early stopping. Before each step it gets the indices in `networks` of
        some that are still training, and their standardised predictions and targets, each of
        shape (networks, validation rows). It returns True for each network that is to stop. It
        needs `validation` samples of one size.

    Examples
    --------
    >>> X = np.linspace(-2, 2, 30)[:, None]
    >>> networks = [NetworkRegressor(hidden=(units,), random_state=0) for units in (3, 5)]
    >>> halves = [np.arange(0, 30, 2), np.arange(1, 30, 2)]
    >>> predict_networks(fit_networks(networks, X, X[:, 0] ** 2, halves), [[1.0]]).round(1)
    array([[1., 1.]])
    """
    template = NetworkRegressor()
    inputs, target = validate_data(template, X, y, dtype=float, y_numeric=True)
    columns = {name: value for name, value in vars(template).items() if name.endswith("_")}
    fitted = [copy(network) for network in networks]
    for network in fitted:
        network.__dict__.pop("feature_names_in_", None)
        network.__dict__.update(columns)
    all_rows = np.arange(len(target))

    def create_samples(name: str, row_lists: Sequence[ArrayLike] | None, default: Any) -> list:
        if row_lists is None:
            return [default] * len(fitted)
        if len(row_lists) != len(fitted):
            raise ValueError(f"{name} lists {len(row_lists)} samples for {len(fitted)} networks.")
        return [Sample.from_indices(all_rows[np.asarray(rows)]) for rows in row_lists]

    training = create_samples("train", train, Sample(all_rows))
    held_out = create_samples("validation", validation, None)
    if should_stop and (validation is None or len({len(sample.rows) for sample in held_out}) > 1):
        raise ValueError("should_stop needs validation samples with equally many distinct rows.")
    _fit_in_place(fitted, inputs, target, training, held_out, n_jobs, verbose, should_stop)
    return fitted


def resume_network(
    network: NetworkRegressor,
    X: ArrayLike,
    y: ArrayLike,
    train: Sequence[np.ndarray],
    n_steps: int,
    n_jobs: int | None = None,
) -> list[NetworkRegressor]:
    """Copies of a fitted network, each trained a little further on its own distinct rows.

    They keep its scaling and weight decay, and start with the low damping of a nearby optimum.
    """
    inputs, target = validate_data(network, X, y, dtype=float, y_numeric=True, reset=False)
    decay = tuple(network.decay_)
    trainer = TrainerConfig(n_steps, "lm", decay, initial_damping_per_row=RESUMED_DAMPING)
    config = BatchConfig(network._get_architecture(), trainer, network.dtype, str(network.device))
    scaling = Scaling(network.centre_, network.spread_)
    jobs = [Job(config, network.weights_, Sample(rows), scaling=scaling) for rows in train]
    outcomes = run_jobs(jobs, inputs, target.astype(float), n_jobs)
    return [copy(network)._store_result(*outcome) for outcome in outcomes]


def predict_networks(networks: Sequence[NetworkRegressor], X: ArrayLike) -> np.ndarray:
    """Predictions of networks fitted on the same columns, of shape (rows, networks).

    Parameters
    ----------
    networks : list of NetworkRegressor
        As `fit_networks` returns them.
    X : array-like
        Rows with the columns that they were fitted on.
    """
    return _evaluate_networks(networks, X, gradient=False)[..., 0]


def network_gradients(networks: Sequence[NetworkRegressor], X: ArrayLike) -> np.ndarray:
    """As `predict_networks`, but the derivatives, of shape (rows, networks, inputs)."""
    return _evaluate_networks(networks, X, gradient=True)


def _fit_in_place(
    networks: list[NetworkRegressor],
    X: np.ndarray,
    y: np.ndarray,
    training: list[Sample],
    validation: list[Sample | None],
    n_jobs: int | None = None,
    verbose: bool = False,
    should_stop: StoppingRule | None = None,
) -> None:
    jobs = [
        job
        for index, network in enumerate(networks)
        for job in network._create_jobs(training[index], validation[index], index)
    ]
    outcomes = iter(run_jobs(jobs, X, y.astype(float), n_jobs, verbose, should_stop))
    for network in networks:
        restarts = [next(outcomes) for _ in range(network.n_restarts)]
        network._store_result(*min(restarts, key=lambda outcome: float(outcome[0].loss)))


def _evaluate_networks(
    networks: Sequence[NetworkRegressor], X: ArrayLike, gradient: bool
) -> np.ndarray:
    """Outputs or gradients in the user's units, as (rows, networks, values), by blocks of rows."""
    check_is_fitted(networks[0], "weights_")
    table = validate_data(networks[0], X, dtype=float, reset=False)
    n_rows, n_inputs = table.shape
    groups = defaultdict(list)
    for index, network in enumerate(networks):
        groups[network._get_architecture()].append(index)
    result = np.empty((len(networks), n_inputs if gradient else 1, n_rows))
    with single_threaded(), np.errstate(over="ignore", invalid="ignore"):
        for architecture, members in groups.items():
            weights, centre, spread = (
                np.array([getattr(networks[member], name) for member in members])
                for name in ("weights_", "centre_", "spread_")
            )
            gain = Scaling(centre, spread).gain[:, :-1, None]
            values_per_row = len(members) * (n_inputs + sum(architecture.hidden))
            block_rows = max(PREDICTION_BLOCK_VALUES // values_per_row, 64)
            for start in range(0, n_rows, block_rows):
                rows = slice(start, start + block_rows)
                inputs = np.ascontiguousarray(table[rows].T) - centre[:, :-1, None]
                inputs *= gain
                if gradient:
                    values = architecture.compute_input_gradient(weights, inputs)
                    values *= spread[:, -1:, None] * gain
                else:
                    values = architecture.forward(weights, inputs)[-1]
                    values = values * spread[:, -1:, None] + centre[:, -1:, None]
                result[members, :, rows] = values
    return result.transpose(2, 0, 1)
