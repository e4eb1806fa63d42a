"""Levenberg-Marquardt for a batch of networks, with optional Bayesian regularisation.

Each member minimises its weighted sum of squared errors plus the sum of decay * weight**2.
It has its own rows, damping, decay and stopping point.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ensembleuq.training.jacobian import compute_gram_matrix, compute_weight_gradient
from ensembleuq.training.kernels import (
    apply_exp2,
    compute_inverse_diagonal,
    convert_like,
    copy_array,
    factor_cholesky,
    get_namespace,
    solve_cholesky,
    to_host,
)
from ensembleuq.training.layers import Architecture, Array
from ensembleuq.training.sketch import BatchData, draw_sketches

DAMPING_RANGE = (1e-12, 1e10)
# The damping's factor depends on the gain ratio: the actual reduction over the predicted one.
GAIN_RATIO_EDGES = np.array([0, 0.25, 0.5, 0.9, 0.99])
DAMPING_FACTORS = np.array([3, 2, 1, 0.7, 0.25, 0.1])
SINGULAR_FACTOR = 1000
BACKTRACKING_RANGE = (0.15, 0.5)  # the fraction of a rejected step that is tried next
INITIAL_DECAY = 0.1
DECAY_RANGE = (1e-9, 1e9)
MAX_DECAY_CHANGE = 10
STEPS_PER_DECAY_UPDATE = 2  # updating the decay costs about as much as a step
# From this size, J'J takes most of a step's time. It only steers the step, so float32 will do.
MIXED_PRECISION_ROWS, MIXED_PRECISION_WEIGHTS = 900, 150

# From member indices, and their validation outputs and targets, a mask of the members to stop.
type StoppingRule = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class TrainerConfig:
    max_iter: int
    solver: str = "lm"
    weight_decay: float | tuple[float, ...] = 0.0  # for "lm": one for all weights, or one each
    max_validation_failures: int = 6
    validation_tolerance: float = 0.0
    sketch_size: int = 0  # rows that estimate the curvature; 0 for all
    mixed_precision: bool = False  # J'J in float32, while the damping exceeds its rounding errors
    initial_damping_per_row: float = 0.01


class TrainingResult(NamedTuple):
    """One entry per member. `loss` ranks restarts of one network: lower is better."""

    weights: np.ndarray
    decay: np.ndarray
    n_iter: np.ndarray
    n_effective_weights: np.ndarray
    noise_variance: np.ndarray
    loss: np.ndarray

    def select_member(self, member: int, indices: np.ndarray) -> TrainingResult:
        """One member's entries, with only its weights at `indices`."""
        weights, decay, *scalars = (field[member] for field in self)
        return TrainingResult(weights[indices], decay[indices], *scalars)


def should_mix_precision(n_rows: int, n_weights: int) -> bool:
    return n_rows >= MIXED_PRECISION_ROWS and n_weights >= MIXED_PRECISION_WEIGHTS


def train_networks(
    architecture: Architecture,
    weights: Array,
    data: BatchData,
    config: TrainerConfig,
    goal: np.ndarray | float = 0.0,
    validation: BatchData | None = None,
    *,
    block_bytes: int = 2**22,
    should_stop: StoppingRule | None = None,
    is_cancelled: Callable[[], bool] = lambda: False,
) -> TrainingResult:
    """Train from `weights` until each member converges, reaches its `goal` (a mean squared
    error), is stopped by its validation rows, or has taken `max_iter` steps.

    At most about `block_bytes` of the Jacobian are held at once.
    """
    state = _OptimiserState(architecture, weights, data, config, block_bytes)
    n_members, is_bayesian = len(weights), config.solver != "lm"
    goal = np.broadcast_to(goal, n_members)
    per_weight, per_member = np.full((2, *weights.shape), np.nan), np.full((3, n_members), np.inf)
    result = TrainingResult(per_weight[0], per_weight[1], np.zeros(n_members, int), *per_member)
    n_failures = np.zeros(n_members, int)
    active, converged = np.arange(n_members), np.zeros(n_members, bool)
    for iteration in range(config.max_iter + 1):
        stopped = converged | ~(state.error > goal[active] * state.total_weight)
        is_last = iteration == config.max_iter or is_cancelled()
        if validation is not None:
            output = architecture.forward(state.weights, validation.inputs, apply_exp2)[-1]
            loss = _sum_squares(validation.compute_residuals(output))
            failed = loss > result.loss[active] * (1 + config.validation_tolerance)
            n_failures[active] = (n_failures[active] + 1) * failed
            stopped |= n_failures[active] >= config.max_validation_failures
            state.record(result, active, loss <= result.loss[active], loss)
            if should_stop:
                targets = to_host(validation.targets)
                stopped |= should_stop(active, to_host(output)[:, 0], targets[:, 0])
        elif is_last or stopped.any():
            loss = state.noise_variance if is_bayesian else state.objective
            state.record(result, active, stopped | is_last, loss)
        if is_last or stopped.all():
            break
        if stopped.any():
            remaining = np.flatnonzero(~stopped)
            active = active[remaining]
            state.retain_members(remaining)
            validation = validation and validation.select_members(remaining)
        curvature, gradient = state.compute_normal_equations(iteration)
        updates_decay = is_bayesian and iteration > 0 and iteration % STEPS_PER_DECAY_UPDATE == 0
        if updates_decay:
            state.update_decay(curvature)
        converged = state.take_step(curvature, gradient) & (updates_decay or not is_bayesian)
    return result


class _OptimiserState:
    """The members still in training. Vectors of one number per member stay on the host."""

    def __init__(
        self,
        architecture: Architecture,
        weights: Array,
        data: BatchData,
        config: TrainerConfig,
        block_bytes: int,
    ) -> None:
        self.architecture, self.weights, self.data = architecture, weights, data
        self.block_bytes, self.xp = block_bytes, get_namespace(weights)
        self.activations = architecture.forward(weights, data.inputs, apply_exp2)
        self.error = _sum_squares(data.compute_residuals(self.activations[-1]))
        self.total_weight = _sum_squares(data.root_weights)
        self.damping = config.initial_damping_per_row * self.total_weight
        self.n_steps = np.zeros(len(weights), int)
        self.n_effective = to_host((weights != 0).sum(1))
        self.is_bayesian = config.solver != "lm"
        initial_decay = INITIAL_DECAY if self.is_bayesian else config.weight_decay
        self.decay = np.full(weights.shape, initial_decay, float)
        self.decay_groups = _get_decay_groups(architecture, config.solver)
        self.sketches = draw_sketches(data, config.sketch_size) if config.sketch_size else []
        self.mixed_precision = config.mixed_precision and weights.dtype != self.xp.float32
        self.tolerance = float(self.xp.finfo(weights.dtype).eps) ** 0.75

    @property
    def objective(self) -> np.ndarray:
        return self.error + np.vecdot(self.decay, to_host(self.weights) ** 2)

    @property
    def noise_variance(self) -> np.ndarray:
        return self.error / np.maximum(self.total_weight - self.n_effective, 1)

    def record(
        self, result: TrainingResult, active: np.ndarray, mask: np.ndarray, loss: np.ndarray
    ) -> None:
        """Copy the members in `mask` to `result`, where their indices are those in `active`."""
        fields = to_host(self.weights), self.decay, self.n_steps, self.n_effective
        for recorded, current in zip(result, (*fields, self.noise_variance, loss), strict=True):
            recorded[active[mask]] = current[mask]

    def retain_members(self, members: np.ndarray) -> None:
        self.data = self.data.select_members(members)
        self.activations = [self.data.inputs, *(layer[members] for layer in self.activations[1:])]
        self.sketches = [sketch.select_members(members) for sketch in self.sketches]
        names = "weights", "error", "total_weight", "damping", "n_steps", "n_effective", "decay"
        for name in names:
            setattr(self, name, getattr(self, name)[members])

    def compute_normal_equations(self, iteration: int) -> tuple[Array, np.ndarray]:
        """J'J and J'r. A sketch or float32 serves only the first, so the optimum is the same."""
        architecture, weights, activations = self.architecture, self.weights, self.activations
        residuals, scale = self.data.compute_residuals(activations[-1]), self.data.root_weights
        if not self.sketches and not self.mixed_precision:
            gram = compute_gram_matrix(
                architecture, weights, activations, scale, self.block_bytes, residuals
            )
            return copy_array(gram[:, :-1, :-1]), to_host(gram[:, -1, :-1])
        residuals *= scale
        gradient = to_host(compute_weight_gradient(architecture, weights, activations, residuals))
        if self.sketches:
            sketch = self.sketches[iteration % len(self.sketches)]
            activations, scale = sketch.gather_activations(activations), sketch.root_weights
        if self.mixed_precision:
            weights, scale, *activations = (
                self.xp.asarray(array, dtype=self.xp.float32, device=array.device)
                for array in (weights, scale, *activations)
            )
        curvature = compute_gram_matrix(architecture, weights, activations, scale, self.block_bytes)
        if self.mixed_precision and not self._ridge_exceeds_rounding(curvature):
            self.mixed_precision = False
            return self.compute_normal_equations(iteration)
        return curvature, gradient

    def _ridge_exceeds_rounding(self, curvature: Array) -> bool:
        """Whether what is added to the diagonal outweighs the errors of float32."""
        ridge = self.decay.min(1) + (0 if self.is_bayesian else self.damping)
        largest = to_host(curvature.diagonal(0, 1, 2)).max(1)
        return bool((ridge > np.finfo(np.float32).eps * largest).all())

    def update_decay(self, curvature: Array) -> None:
        """MacKay's evidence update. The decay is alpha / beta of Foresee and Hagan (1997)."""
        factor, failed = factor_cholesky(copy_array(curvature), self.decay)
        determined = (1 - self.decay * compute_inverse_diagonal(factor)).clip(0, 1)
        self.n_effective = np.where(failed, self.n_effective, determined.sum(1))
        groups = self.decay_groups
        squared_norm = to_host(self.weights) ** 2 @ groups
        proposal = self.noise_variance[:, None] * (determined @ groups) / (squared_norm + 1e-300)
        proposal = np.where(failed[:, None], np.inf, proposal @ groups.T)
        # Early errors are mostly misfit, not noise; a full update would flatten the network.
        change = (proposal / self.decay).clip(1 / MAX_DECAY_CHANGE, MAX_DECAY_CHANGE)
        self.decay = (self.decay * change).clip(*DECAY_RANGE)

    def take_step(self, curvature: Array, gradient: np.ndarray) -> np.ndarray:
        """Lower each member's objective, and return a mask of those that have converged.

        A rejected step is shortened, which is cheaper than solving again with more damping.
        """
        start, objective = to_host(self.weights), self.objective
        negative_gradient = gradient - self.decay * start
        factor, singular = factor_cholesky(curvature, self.decay + self.damping[:, None])
        step = solve_cholesky(factor, negative_gradient)
        step[singular] = 0
        self.damping[singular] *= SINGULAR_FACTOR
        negligible = self.tolerance * (objective + 1e-6 * self.total_weight)
        slope = np.vecdot(step, negative_gradient)
        predicted_reduction = slope + self.damping * np.vecdot(step, step)
        stalled = np.zeros(len(start), bool)
        pending, data = np.arange(len(start)), self.data
        self.activations = []  # the trial then reuses their memory, which is still in the cache
        while True:
            candidate = start[pending] + step
            trial = convert_like(candidate, self.weights)
            activations = self.architecture.forward(trial, data.inputs, apply_exp2)
            error = _sum_squares(data.compute_residuals(activations[-1]))
            reduction = objective[pending] - error - np.vecdot(self.decay[pending], candidate**2)
            is_flat = ~(slope > negligible[pending])
            accepted = ~is_flat & (reduction > 0)
            gain_ratio = np.full(len(pending), -1.0)
            np.divide(reduction, predicted_reduction, out=gain_ratio, where=accepted)
            factors = DAMPING_FACTORS[GAIN_RATIO_EDGES.searchsorted(gain_ratio)]
            damping = self.damping[pending] * factors
            self.damping[pending] = np.maximum(damping, DAMPING_RANGE[0])
            abandoned = ~accepted & (is_flat | (damping > DAMPING_RANGE[1]))
            if abandoned.any():  # their weights stay as they were
                stalled[pending[abandoned]] = True
                trial[abandoned] = convert_like(start[pending[abandoned]], trial)
            self._store_trial(pending, trial, activations)
            self.error[pending[accepted]] = error[accepted]
            self.n_steps[pending] += accepted
            retry = ~(accepted | abandoned)
            if not retry.any():
                return stalled & (~singular | (self.damping > DAMPING_RANGE[1]))
            # The minimum of the parabola with this initial slope and this final reduction.
            length = np.fmax(slope / (2 * slope - reduction), BACKTRACKING_RANGE[0])
            length = np.minimum(length, BACKTRACKING_RANGE[1])
            pending, step = pending[retry], (length[:, None] * step)[retry]
            slope = (length * slope)[retry]
            predicted_reduction, data = 2 * slope, self.data.select_members(pending)

    def _store_trial(self, members: np.ndarray, weights: Array, activations: list[Array]) -> None:
        """Keep a trial's forward pass for the next Jacobian. A retry overwrites a rejected one."""
        if len(members) == len(self.weights):
            self.weights, self.activations = weights, activations
            return
        self.weights[members] = weights
        for stored, layer in zip(self.activations[1:], activations[1:], strict=True):
            stored[members] = layer


def _get_decay_groups(architecture: Architecture, solver: str) -> np.ndarray:
    """A (weights, groups) indicator matrix of the weights that share one decay."""
    group = np.zeros((1, architecture.n_weights), int)
    if solver == "ard":
        matrices, _, skip = architecture.split_weights(group)
        skip[:] = 1
        for layer, matrix in enumerate(matrices[1:]):
            matrix[:] = 2 + layer
        matrices[0][:] = len(matrices) + 1 + np.arange(architecture.n_inputs)
    return np.eye(group.max() + 1)[group[0]]


def _sum_squares(values: Array) -> np.ndarray:
    """Over the rows of (members, 1, rows), in float64, and on the device."""
    xp = get_namespace(values)
    values = xp.asarray(values[:, 0], dtype=xp.float64, device=values.device)
    return to_host(xp.linalg.vecdot(values, values))
