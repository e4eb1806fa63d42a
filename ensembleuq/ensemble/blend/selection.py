"""Choose how the Gaussian process sees the inputs, and its kind of kernel, by the evidence."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ensembleuq.copies import first_rows, number_rows
from ensembleuq.ensemble.blend.hyperparameters import (
    GENERAL,
    SMOOTH,
    STEPPED,
    WIDE,
    KernelPrior,
    fit_hyperparameters,
)
from ensembleuq.ensemble.blend.transform import YeoJohnsonTransform
from ensembleuq.parallel import run_tasks
from ensembleuq.scaling import Scaling


@dataclass(frozen=True)
class SelectionConfig:
    trial_rows: int = 120
    trial_steps: int = 10
    # The lead in log evidence that another model needs over the general one. With outliers,
    # evidence alone favours untransformed inputs; and a threshold is chosen from many.
    min_margin: float = 3.0
    smooth_margin: float = 6.0
    stepped_margin: float = 25.0
    wide_inputs: int = 80  # with more, three length scales an input cost much and add nothing
    component_count: int = 15
    min_explained: float = 0.95  # by the components, as a share of the inputs' variance


CONFIG = SelectionConfig()


class InputProjection(NamedTuple):
    """The transformed inputs, projected on the columns of `axes`."""

    transform: YeoJohnsonTransform
    axes: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return self.transform(X) @ self.axes

    def backpropagate(self, X: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """Turn derivatives by the projection's columns into derivatives by the inputs."""
        return gradient @ self.axes.T * self.transform.compute_slope(X)


class Candidate(NamedTuple):
    projection: InputProjection
    prior: KernelPrior
    margin: float


class KernelChoice(NamedTuple):
    """The best candidate, with its log evidence less its margin."""

    transform: YeoJohnsonTransform
    projection: InputProjection
    prior: KernelPrior
    score: float


def sample_trial_rows(X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    distinct = np.flatnonzero(first_rows(number_rows(np.c_[X, y])))
    return rng.permutation(distinct)[: CONFIG.trial_rows]


def select_kernel(
    X: np.ndarray, y: np.ndarray, rows: np.ndarray, n_jobs: int | None
) -> KernelChoice:
    """The projection and the kind of kernel with the most evidence on the sample `rows`."""
    transform, y = YeoJohnsonTransform.from_data(X), Scaling.from_data(y[:, None]).standardise(y)
    candidates = _list_candidates(transform, X)
    tasks = [
        (each.projection(X[rows]), y[rows], each.prior, CONFIG.trial_steps) for each in candidates
    ]
    trials = run_tasks(fit_hyperparameters, tasks, n_jobs)
    scores = [fit.log_evidence - each.margin for fit, each in zip(trials, candidates, strict=True)]
    best = np.argmax(scores)
    projection, prior, _ = candidates[best]
    return KernelChoice(transform, projection, prior, scores[best])


def _list_candidates(transform: YeoJohnsonTransform, X: np.ndarray) -> list[Candidate]:
    """A power helps with skewed inputs, but spoils a simple formula and a spectrum's detail."""
    linear, identity = transform.to_linear(), np.eye(X.shape[1])
    transformed = InputProjection(transform, identity)
    smooth_margin = CONFIG.smooth_margin if (transform.power != 1).any() else CONFIG.min_margin
    candidates = [
        Candidate(transformed, WIDE if X.shape[1] > CONFIG.wide_inputs else GENERAL, 0.0),
        Candidate(InputProjection(linear, identity), SMOOTH, smooth_margin),
        Candidate(transformed, STEPPED, CONFIG.stepped_margin),
    ]
    if min(X.shape) > CONFIG.component_count:
        candidates += [
            Candidate(InputProjection(linear, axes), SMOOTH, CONFIG.smooth_margin)
            for axes in _find_principal_axes(linear(X))
        ]
    return candidates


def _find_principal_axes(Z: np.ndarray) -> list[np.ndarray]:
    """Axes that give the leading components unit variance, if those nearly describe the table."""
    variances, axes = np.linalg.eigh(Z.T @ Z / len(Z))
    leading = np.flatnonzero(variances > 1e-10 * variances[-1])[-CONFIG.component_count :]
    if variances[leading].sum() <= CONFIG.min_explained * variances.sum():
        return []
    return [axes[:, leading] / np.sqrt(variances[leading])]
