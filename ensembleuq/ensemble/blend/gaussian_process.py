"""A Gaussian process with honest held-out predictions, in time that grows with the rows.

Its cost is cubic, so a large table is halved until each region of the input space is small.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from math import ceil
from typing import NamedTuple

import numpy as np

from ensembleuq.copies import first_rows, number_rows
from ensembleuq.ensemble.bags import assign_folds
from ensembleuq.ensemble.blend.hyperparameters import KernelFit, KernelPrior, fit_hyperparameters
from ensembleuq.ensemble.blend.partition import partition_rows
from ensembleuq.ensemble.blend.posterior import Posterior, ProcessPrediction, fit_posterior
from ensembleuq.parallel import run_tasks

BLOCK_VALUES = 2**18  # covariances held at once in a prediction; it changes no result


@dataclass(frozen=True)
class ProcessConfig:
    max_expert_rows: int = 1300
    max_tuning_rows: int = 500
    max_tuning_steps: int = 20
    # An expert's rows lie close together, and show detail that a sample of the table cannot.
    max_expert_tuning_steps: int = 5
    min_expert_tuning_rows: int = 100

    def get_fold_count(self, row_count: int, prior: KernelPrior) -> int:
        """On a small table every row counts in the tuning, and one component is quick to tune."""
        if row_count < 200:
            return 6 if len(prior.shapes) == 1 else 4
        return 3 if row_count < 800 else 2


CONFIG = ProcessConfig()


class LocalExpert(NamedTuple):
    """The training rows of one region, and the mean of a posterior for each fold's kernel."""

    X: np.ndarray
    posteriors: list[Posterior]

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.mean([posterior.predict(X, self.X) for posterior in self.posteriors], axis=0)

    def compute_gradient(self, X: np.ndarray) -> np.ndarray:
        return np.mean([each.compute_gradient(X, self.X) for each in self.posteriors], axis=0)


class GaussianProcess(NamedTuple):
    """`planes` is a binary tree, stored level by level: a direction and, last, a threshold."""

    planes: np.ndarray
    experts: list[LocalExpert]

    def predict(self, X: np.ndarray) -> ProcessPrediction:
        result = np.empty((len(ProcessPrediction._fields), len(X)))
        for expert, rows in self._route_rows(X):
            result[:, rows] = expert.predict(X[rows])
        return ProcessPrediction(*result)

    def compute_gradient(self, X: np.ndarray) -> np.ndarray:
        result = np.empty(X.shape)
        for expert, rows in self._route_rows(X):
            result[rows] = expert.compute_gradient(X[rows])
        return result

    def _route_rows(self, X: np.ndarray) -> Iterator[tuple[LocalExpert, np.ndarray]]:
        node = np.zeros(len(X), int)
        while node[0] < len(self.planes):
            plane = self.planes[node]
            node = 2 * node + 1 + (np.vecdot(X, plane[:, :-1]) > plane[:, -1])
        for leaf in np.unique(node):
            rows, expert = np.flatnonzero(node == leaf), self.experts[leaf - len(self.planes)]
            for block in np.array_split(rows, ceil(len(rows) * len(expert.X) / BLOCK_VALUES)):
                yield expert, block


def fit_gaussian_process(
    X: np.ndarray,
    y: np.ndarray,
    prior: KernelPrior,
    units: np.ndarray,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> tuple[GaussianProcess, ProcessPrediction]:
    """The process, and its prediction of each row without that row's unit.

    Each fold of rows is predicted with kernel parameters tuned on other folds.
    """
    folds = assign_folds(units, CONFIG.get_fold_count(len(y), prior), rng)
    # Duplicates of a row would suggest that there is no noise.
    is_distinct = first_rows(number_rows(np.c_[X, y]))

    def sample_tuning_rows(rows: np.ndarray, fold: np.ndarray) -> tuple:
        sample = rng.permutation(rows[is_distinct[rows] & ~fold[rows]])[: CONFIG.max_tuning_rows]
        return X[sample], y[sample], prior

    all_rows = np.arange(len(y))
    tasks = [(*sample_tuning_rows(all_rows, fold), CONFIG.max_tuning_steps) for fold in folds]
    kernel_fits = run_tasks(fit_hyperparameters, tasks, n_jobs)
    log_scales = [np.log(fit.kernel.inverse_length_scales[-1, : X.shape[1]]) for fit in kernel_fits]
    planes, leaves = partition_rows(X, np.exp(np.mean(log_scales, axis=0)), CONFIG.max_expert_rows)
    tasks = [
        (kernel_fit, sample_tuning_rows(rows, fold) if len(leaves) > 1 else None)
        + (X[rows], y[rows], units[rows], fold[rows])
        for rows in leaves
        for kernel_fit, fold in zip(kernel_fits, folds, strict=True)
    ]
    results = iter(run_tasks(_fit_local_posterior, tasks, n_jobs))
    experts, held_out = [], np.empty((len(ProcessPrediction._fields), len(y)))
    for rows in leaves:
        posteriors, predictions = zip(*islice(results, len(folds)), strict=True)
        for fold, prediction in zip(folds, predictions, strict=True):
            held_out[:, rows[fold[rows]]] = prediction
        experts.append(LocalExpert(X[rows], list(posteriors)))
    return GaussianProcess(planes, experts), ProcessPrediction(*held_out)


def _fit_local_posterior(
    kernel_fit: KernelFit,
    tuning: tuple[np.ndarray, np.ndarray, KernelPrior] | None,
    *rows: np.ndarray,
) -> tuple[Posterior, ProcessPrediction]:
    if tuning and len(tuning[1]) >= CONFIG.min_expert_tuning_rows:
        kernel_fit = fit_hyperparameters(*tuning, CONFIG.max_expert_tuning_steps, kernel_fit)
    return fit_posterior(kernel_fit, *rows)
