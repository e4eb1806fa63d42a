"""Find the kernel's most probable parameters, given some rows and a prior."""

from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from ensembleuq.ensemble.blend.kernel import SHAPES, Kernel
from ensembleuq.ensemble.blend.linalg import compute_cholesky, invert_cholesky, solve_cholesky
from ensembleuq.ensemble.blend.partition import partition_rows
from ensembleuq.ensemble.blend.thresholds import ThresholdFeatures


@dataclass(frozen=True)
class OptimiserConfig:
    log_range: tuple[float, float] = (-16, 11)
    detail_rows: int = 250  # from this many, the rows can tell fine detail from noise
    max_block_rows: int = 250  # the likelihood of more rows is a product over regions
    initial_damping: float = 0.1
    max_step: float = 2.0
    tolerance: float = 0.008  # a gain in log probability per row that is not worth another step


CONFIG = OptimiserConfig()


class KernelPrior(NamedTuple):
    """A kind of kernel, and normal priors on its logarithms, for standardised data."""

    shapes: tuple[str, ...]
    log_inverse_scales: tuple[float, ...]
    log_inverse_scale_sds: tuple[float, ...]  # its own, shared by a component, shared by an input
    log_variances: tuple[float, ...]
    log_variance_sd: float
    threshold_count: int = 0


RBF = ("squared exponential",)
GENERAL = KernelPrior(tuple(SHAPES), (-1.5, -0.3, 0.5), (1.2, 0.5, 0.8), (0, -2, -3, -1.5, -2.5), 3)
WIDE = KernelPrior(("Matern 3/2",), (-0.5,), (1.4, 0.7, 0), (0, -1.5, -2.5), 3)
SMOOTH = KernelPrior(RBF, (-1.5,), (2.5, 1.5, 0), (7, -3, -4), 6)
STEPPED = KernelPrior(RBF, (-0.5,), (1.8, 1, 0), (1, -2, -4), 4, threshold_count=5)


class Objective(NamedTuple):
    """A negative log probability up to a constant, its gradient, and about its curvature."""

    value: float
    gradient: np.ndarray
    information: np.ndarray


class KernelFit(NamedTuple):
    """A kernel on `thresholds(X)`, and Laplace's approximation of the log evidence."""

    thresholds: ThresholdFeatures
    kernel: Kernel
    log_parameters: np.ndarray
    log_evidence: float


def fit_hyperparameters(
    X: np.ndarray, y: np.ndarray, prior: KernelPrior, max_steps: int, start: KernelFit | None = None
) -> KernelFit:
    """Damped Newton steps on the logarithms of the parameters."""
    thresholds = (
        start.thresholds if start else ThresholdFeatures.from_data(X, y, prior.threshold_count)
    )
    X = thresholds(X)
    mean, precision, log_det_precision = build_normal_prior(prior, X.shape[1])
    blocks = partition_rows(X, np.ones(X.shape[1]), CONFIG.max_block_rows)[1]

    def evaluate_posterior(point: np.ndarray) -> Objective:
        terms = [evaluate_likelihood(point, prior.shapes, X[rows], y[rows]) for rows in blocks]
        value, gradient, information = map(sum, zip(*terms, strict=True))
        prior_gradient = precision @ (point - mean)
        value += prior_gradient @ (point - mean) / 2
        return Objective(value, gradient + prior_gradient, information + precision)

    point = start.log_parameters if start else mean + _compute_initial_offsets(prior, *X.shape)
    objective, damping = evaluate_posterior(point), CONFIG.initial_damping
    for _ in range(max_steps):
        # The information is too low where the slope is steep, so such a parameter is damped more.
        diagonal = np.diag(damping + abs(objective.gradient) / CONFIG.max_step)
        step = -solve_cholesky(
            compute_cholesky(objective.information + diagonal), objective.gradient
        )
        if -step @ objective.gradient / 2 < CONFIG.tolerance * len(y):
            break
        candidate = (point + step.clip(-CONFIG.max_step, CONFIG.max_step)).clip(*CONFIG.log_range)
        trial = evaluate_posterior(candidate)
        if trial.value < objective.value:
            point, objective, damping = candidate, trial, damping / 2
        else:
            damping = max(4 * damping, CONFIG.initial_damping)
    log_det = 2 * np.log(compute_cholesky(objective.information.copy()).diagonal()).sum()
    log_evidence = -objective.value - (log_det - log_det_precision) / 2
    kernel = Kernel.from_log_parameters(point, prior.shapes)
    return KernelFit(thresholds, kernel, point, log_evidence)


def _compute_initial_offsets(prior: KernelPrior, row_count: int, input_count: int) -> np.ndarray:
    """From the prior's mean. A search that once takes fine detail for noise seldom finds it again,
    so it starts with short length scales and, if the rows can show detail, with little noise."""
    inverse_scales, variances = np.full(len(prior.shapes), 0.7), np.zeros(len(prior.log_variances))
    if row_count >= CONFIG.detail_rows and "exponential" in prior.shapes:
        inverse_scales[prior.shapes.index("exponential")], variances[-1] = 2, -4.5
    return np.r_[inverse_scales.repeat(input_count), variances]


def evaluate_likelihood(
    log_parameters: np.ndarray, shapes: tuple[str, ...], X: np.ndarray, y: np.ndarray
) -> Objective:
    """The gradient is Eq. 5.9 of Rasmussen and Williams (2006). The curvature is the "average
    information" of Gilmour, Thompson and Cullis (1995), which needs no further matrix products."""
    kernel = Kernel.from_log_parameters(log_parameters, shapes)
    components = list(kernel.evaluate_components(X, X))
    linear = kernel.compute_linear_features(X)
    factor = kernel.factorise_covariance(reduce(np.add, (each[0] for each in components)), linear)
    inverse, weights = invert_cholesky(factor), solve_cholesky(factor, y)
    value = y @ weights / 2 + np.log(factor.diagonal()).sum()
    noise, squares, input_count = np.exp(log_parameters[-1]), X**2, X.shape[1]
    moments = np.column_stack([X, squares, np.ones(len(X))]) * weights[:, None]
    # Of the covariance's derivative D by each parameter: D @ weights, and trace(inverse @ D).
    by_scale, by_variance = [], []
    for scales, component in zip(kernel.inverse_length_scales, components, strict=True):
        covariance, get_decline = component
        by_variance.append((covariance @ weights, np.vdot(inverse, covariance)))
        decline = get_decline()  # may be `covariance` itself, so that is read first
        sums = decline @ moments
        product = 2 * X * sums[:, :input_count] - sums[:, input_count:-1] - squares * sums[:, -1:]
        decline *= inverse
        trace = 2 * ((X * (decline @ X)).sum(0) - decline.sum(1) @ squares)
        by_scale.append((scales**2 * product, scales**2 * trace))
    by_variance.append((linear @ (weights @ linear), np.vdot(linear, inverse @ linear)))
    by_variance.append((noise * weights, noise * np.trace(inverse)))
    products = np.column_stack([product for product, _ in by_scale + by_variance])
    traces = np.hstack([trace for _, trace in by_scale + by_variance])
    information = products.T @ (inverse @ products) / 2
    return Objective(value, (traces - weights @ products) / 2, information)


@lru_cache(maxsize=8)
def build_normal_prior(
    prior: KernelPrior, input_count: int
) -> tuple[np.ndarray, np.ndarray, float]:
    """The mean, the inverse covariance and its log determinant.

    Length scales that move together need fewer rows to learn.
    """
    component, column = np.divmod(np.arange(len(prior.shapes) * input_count), input_count)
    ties = [np.eye(len(column)), component[:, None] == component, column[:, None] == column]
    of_scales = sum(sd**2 * tie for sd, tie in zip(prior.log_inverse_scale_sds, ties, strict=True))
    of_variances = prior.log_variance_sd**2 * np.eye(len(prior.log_variances))
    scales = np.repeat(prior.log_inverse_scales, input_count) - np.log(input_count) / 2
    factor = compute_cholesky(block_diag(of_scales, of_variances))
    log_det = -2 * np.log(factor.diagonal()).sum()
    return np.r_[scales, prior.log_variances], invert_cholesky(factor), log_det
