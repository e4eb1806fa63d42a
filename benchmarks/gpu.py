"""The trainer on a CUDA device, beside the peer on that device and itself on the CPU."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks.timing import time_jobs
from benchmarks.training import (
    TUNING_JOBS,
    PeerNetwork,
    TrainingJob,
    create_network,
    simulate_dataset,
)
from ensembleuq import fit_networks, predict_networks

JOBS = [
    TrainingJob(1, (8,), 180, 7),
    *TUNING_JOBS,
    TrainingJob(2000, (8,), 500, 8),
    TrainingJob(50, (32,), 10_000, 20),
    TrainingJob(1, (64,), 50_000, 30),
]
MAX_PEER_NETWORKS = 32  # the peer fits one network at a time, so its time is scaled from these


def _compare_job(job: TrainingJob) -> dict[str, object]:
    data = simulate_dataset(job.n_rows, job.n_inputs)
    seeds, n_peers = range(job.n_networks), min(job.n_networks, MAX_PEER_NETWORKS)

    def fit_own(device: str) -> list:
        networks = [create_network(job.hidden, random_state=seed, device=device) for seed in seeds]
        return fit_networks(networks, data.X, data.y)

    def fit_peer() -> list:
        return [PeerNetwork(job.hidden, seed, "cuda").fit(*data[:2]) for seed in seeds[:n_peers]]

    # Both sides return their weights to the host, so the clock includes all the device's work.
    gpu, peer = time_jobs([partial(fit_own, "cuda"), fit_peer], budget=12)
    (cpu,) = time_jobs([partial(fit_own, "cpu")], budget=5)
    error = data.compute_error(predict_networks(gpu.result[:n_peers], data.X_test).mean(1))
    peer_error = data.compute_error(np.mean([fit.predict(data.X_test) for fit in peer.result], 0))
    peer_seconds = peer.seconds * job.n_networks / n_peers
    return {
        "work": str(job),
        "times as fast as the peer": peer_seconds / gpu.seconds,
        "times as fast as our CPU": cpu.seconds / gpu.seconds,
        "seconds": gpu.seconds,
        "peer seconds": peer_seconds,
        "CPU seconds": cpu.seconds,
        "error ratio": error / peer_error,
    }


def compare_on_gpu(data_directory: Path | None, cache: Path | None) -> dict[str, pd.DataFrame]:
    """No table without a CUDA device, so that the recorded one is kept."""
    if not torch.cuda.is_available():
        return {}
    return {"gpu": pd.DataFrame(map(_compare_job, JOBS))}
