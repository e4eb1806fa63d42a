"""The Gaussian process's covariance: components from smooth to rough, a line, and noise."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np

from ensembleuq.ensemble.blend.linalg import compute_cholesky


@dataclass(frozen=True)
class KernelConfig:
    softening: float = 1e-4  # added to squared distances, so that a rough component has a slope
    min_noise: float = 5e-7
    jitter: float = 1e-11  # more noise, as a share of the variance, so that Cholesky cannot fail


CONFIG = KernelConfig()

# The covariance k at scaled distances r and, only if asked for, its decline -k'(r) / r.
type Component = tuple[np.ndarray, Callable[[], np.ndarray]]


def _evaluate_rbf(squared: np.ndarray, log_variance: float) -> Component:
    squared *= -0.5
    squared += log_variance
    covariance = np.exp(squared, out=squared)
    return covariance, lambda: covariance


def _evaluate_matern(squared: np.ndarray, log_variance: float) -> Component:
    distance = np.sqrt(squared, out=squared)
    decay = np.exp(log_variance - distance)
    distance += 1
    return np.multiply(distance, decay, out=distance), lambda: decay


def _evaluate_exponential(squared: np.ndarray, log_variance: float) -> Component:
    distance = np.sqrt(squared, out=squared)
    decay = np.exp(log_variance - distance)
    return decay, lambda: np.divide(decay, distance, out=distance)


SHAPES = {
    "squared exponential": _evaluate_rbf,
    "Matern 3/2": _evaluate_matern,
    "exponential": _evaluate_exponential,
}


class Kernel(NamedTuple):
    """`inverse_length_scales` has a row for each component, and `shapes` names the components.

    `variances` belong to the components, the line and the noise.
    """

    inverse_length_scales: np.ndarray
    variances: np.ndarray
    shapes: tuple[str, ...]
    softening: float

    @classmethod
    def from_log_parameters(cls, log_parameters: np.ndarray, shapes: tuple[str, ...]) -> Kernel:
        parameters = np.exp(log_parameters)
        inverse_scales, variances = parameters[: -len(shapes) - 2], parameters[-len(shapes) - 2 :]
        variances[-1] += CONFIG.min_noise + CONFIG.jitter * variances.sum()
        return cls(inverse_scales.reshape(len(shapes), -1), variances, shapes, CONFIG.softening)

    @property
    def noise_variance(self) -> float:
        return self.variances[-1]

    def evaluate_components(self, A: np.ndarray, B: np.ndarray) -> Iterator[Component]:
        for index, scales in enumerate(self.inverse_length_scales):
            squared = _compute_squared_distances(A * scales, B * scales, self.softening)
            yield SHAPES[self.shapes[index]](squared, np.log(self.variances[index]))

    def evaluate_stationary(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        """The sum of the components, between the rows of A and of B."""
        return reduce(iadd, (covariance for covariance, _ in self.evaluate_components(A, B)))

    def compute_stationary_slope(
        self, A: np.ndarray, B: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """The derivative of `evaluate_stationary(A, B) @ weights` by each row of A."""
        slope, components = np.zeros(A.shape), self.evaluate_components(A, B)
        for scales, (_, get_decline) in zip(self.inverse_length_scales, components, strict=True):
            weighted = get_decline() * weights
            slope += scales**2 * (weighted @ B - weighted.sum(1, keepdims=True) * A)
        return slope

    def compute_linear_features(self, X: np.ndarray) -> np.ndarray:
        """Features whose inner products are the line's covariance."""
        features = np.ones((len(X), X.shape[1] + 1))
        features[:, :-1] = X / np.sqrt(X.shape[1])
        return np.sqrt(self.variances[-2]) * features

    def factorise_covariance(self, stationary: np.ndarray, linear: np.ndarray) -> np.ndarray:
        """The Cholesky factor of some rows' whole covariance, given their `linear` features."""
        covariance = linear @ np.ascontiguousarray(linear.T)  # faster than the symmetric product
        covariance += stationary
        covariance.flat[:: len(linear) + 1] += self.noise_variance
        return compute_cholesky(covariance)

    def compute_prior_variance(self, X: np.ndarray) -> np.ndarray:
        stationary = self.evaluate_stationary(X[:1], X[:1])[0, 0]
        return stationary + (self.compute_linear_features(X) ** 2).sum(1) + self.noise_variance


def _compute_squared_distances(A: np.ndarray, B: np.ndarray, softening: float) -> np.ndarray:
    left, right = np.ones((len(A), A.shape[1] + 2)), np.ones((B.shape[1] + 2, len(B)))
    left[:, 2:], left[:, 0] = A, np.vecdot(A, A) + softening
    right[2:], right[1] = -2 * B.T, np.vecdot(B, B)
    return left @ right
