"""Sort many fits into batches, standardise each one's rows, and pass them to the trainer."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from math import ceil
from typing import NamedTuple

import numpy as np
import torch

from ensembleuq.parallel import Cancellation, run_tasks
from ensembleuq.scaling import Scaling
from ensembleuq.training.kernels import to_device
from ensembleuq.training.layers import Architecture, Array, get_padded_indices
from ensembleuq.training.samples import Sample
from ensembleuq.training.sketch import BatchData
from ensembleuq.training.trainer import StoppingRule, TrainerConfig, TrainingResult, train_networks


class DeviceLimits(NamedTuple):
    batch_values: int  # about the size of a batch's Jacobian and curvature matrices together
    block_bytes: int  # the most of the Jacobian that is held at once
    min_parallel_values: float  # below this, a second thread costs more than it saves


DEVICE_LIMITS = {
    "cpu": DeviceLimits(2**20, 2**22, 2**17),  # a batch stays in the cache
    # Large enough to outweigh the kernel launches, within about 3 GB. Estimated, not measured.
    "cuda": DeviceLimits(2**26, 2**28, np.inf),
}
# A GPU takes one batch at a time: its memory use must not grow with the number of CPU threads.
_gpu_lock = threading.Lock()


@dataclass(frozen=True)
class BatchConfig:
    """What the members of one batch have in common."""

    architecture: Architecture
    trainer: TrainerConfig
    dtype: str
    device: str

    @property
    def limits(self) -> DeviceLimits:
        return DEVICE_LIMITS[self.device.partition(":")[0]]


class Job(NamedTuple):
    config: BatchConfig
    initial_weights: np.ndarray
    training: Sample
    validation: Sample | None = None
    goal: float = 0.0
    output_range: tuple[float, float] | None = None
    scaling: Scaling | None = None  # by default, that of the training rows
    network_index: int = 0  # what a stopping rule is told; restarts share it


def run_jobs(
    jobs: Sequence[Job],
    X: np.ndarray,
    y: np.ndarray,
    n_jobs: int | None,
    verbose: bool = False,
    should_stop: StoppingRule | None = None,
) -> list[tuple[TrainingResult, Scaling]]:
    """Train every job. The batches do not depend on `n_jobs`, so neither do the results."""
    columns = np.ascontiguousarray(np.vstack([X.T, y]))
    batches = _plan_batches(jobs)
    with Cancellation() as is_cancelled:
        tasks = [
            ([jobs[i] for i in batch], columns, is_cancelled, should_stop) for batch in batches
        ]
        outcomes = run_tasks(_train_batch, tasks, n_jobs, "Training" if verbose else None)
    by_job = {
        job: outcome
        for batch, batch_outcomes in zip(batches, outcomes, strict=True)
        for job, outcome in zip(batch, batch_outcomes, strict=True)
    }
    return [by_job[job] for job in range(len(jobs))]


def _plan_batches(jobs: Sequence[Job]) -> list[np.ndarray]:
    """The job indices of each batch, largest batch first."""
    groups = defaultdict(list)
    for index, job in enumerate(jobs):
        groups[_get_batch_key(job)].append(index)
    batches = []
    for members in groups.values():
        config = jobs[members[0]].config
        n_weights = config.architecture.n_weights
        size = sum(n_weights * (len(jobs[i].training.rows) + n_weights) for i in members)
        n_batches = ceil(size / config.limits.batch_values)
        if len(groups) == 1 and size > config.limits.min_parallel_values:
            n_batches += n_batches % 2
        parts = np.array_split(members, min(n_batches, len(members)))
        batches += [(size / len(parts), part) for part in parts]
    return [part for _, part in sorted(batches, key=lambda batch: -batch[0])]


def _get_batch_key(job: Job) -> tuple:
    """A tanh unit with zero weights has zero derivatives and stays at zero, so networks whose
    later layers differ a little can be padded to one shape and share a batch."""
    config, architecture = job.config, job.config.architecture
    widths = architecture.hidden
    if architecture.activation == "tanh":
        widths = (*widths[:1], *(ceil(width / 4) for width in widths[1:]))
    kind = (architecture.activation, architecture.output_activation, architecture.skip, widths)
    return kind, config.trainer, config.dtype, config.device, job.validation is None


def _train_batch(
    jobs: list[Job],
    columns: np.ndarray,
    is_cancelled: Cancellation,
    should_stop: StoppingRule | None,
) -> list[tuple[TrainingResult, Scaling]]:
    config = jobs[0].config
    widths = zip(*(job.config.architecture.hidden for job in jobs), strict=True)
    architecture = replace(config.architecture, hidden=tuple(map(max, widths)))
    padded_indices = [get_padded_indices(job.config.architecture, architecture) for job in jobs]
    initial_weights = np.zeros((len(jobs), architecture.n_weights))
    for padded, indices, job in zip(initial_weights, padded_indices, jobs, strict=True):
        padded[indices] = job.initial_weights

    table, row_weights = _gather_samples(columns, [job.training for job in jobs])
    scaling = Scaling.weighted(table, row_weights)
    for member, job in enumerate(jobs):
        if job.scaling:
            scaling.centre[member], scaling.spread[member] = job.scaling
        elif architecture.output_activation == "logistic":
            low, high = job.output_range or (table[member, -1].min(), table[member, -1].max())
            scaling.centre[member, -1], scaling.spread[member, -1] = low, high - low

    def convert(values: np.ndarray) -> Array:
        return to_device(values, config.dtype, config.device)

    def standardise(table: np.ndarray, row_weights: np.ndarray) -> BatchData:
        table -= scaling.centre[..., None]
        table *= scaling.gain[..., None]
        return BatchData(*map(convert, (table[:, :-1], table[:, -1:], np.sqrt(row_weights))))

    validation = [job.validation for job in jobs if job.validation]
    network_indices = np.array([job.network_index for job in jobs])
    lock = _gpu_lock if config.device.startswith("cuda") else nullcontext()
    with lock, torch.inference_mode(), np.errstate(all="ignore"):  # an overflowing step is rejected
        result = train_networks(
            architecture,
            convert(initial_weights),
            standardise(table, row_weights),
            config.trainer,
            np.array([job.goal for job in jobs]) * scaling.gain[:, -1] ** 2,
            standardise(*_gather_samples(columns, validation)) if validation else None,
            block_bytes=config.limits.block_bytes,
            should_stop=should_stop
            and (lambda members, *values: should_stop(network_indices[members], *values)),
            is_cancelled=is_cancelled,
        )
    return [
        (result.select_member(member, indices), Scaling(*(part[member] for part in scaling)))
        for member, indices in enumerate(padded_indices)
    ]


def _gather_samples(columns: np.ndarray, samples: list[Sample]) -> tuple[np.ndarray, np.ndarray]:
    """Each member's (columns, rows), padded with zero-weight copies of its first row."""
    shape = (len(samples), max(len(sample.rows) for sample in samples))
    index, weights = np.empty(shape, int), np.zeros(shape)
    for member, (rows, row_weights) in enumerate(samples):
        index[member] = rows[0]
        index[member, : len(rows)] = rows
        weights[member, : len(rows)] = 1 if row_weights is None else row_weights
    return np.ascontiguousarray(columns.take(index, axis=1).swapaxes(0, 1)), weights[:, None]
