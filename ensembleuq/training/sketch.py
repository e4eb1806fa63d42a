"""The data of a batch of networks, and small weighted samples that approximate it."""

from typing import NamedTuple

import numpy as np
import torch

from ensembleuq.training.kernels import as_tensor, convert_like, gather_rows
from ensembleuq.training.layers import Array

SKETCH_ROWS_PER_WEIGHT = 40
MIN_SKETCH_ROWS = 1000
MIN_SKETCH_SAVING = 3  # a sketch has costs of its own
N_SAMPLES = 5
GOLDEN_RATIO = (1 + 5**0.5) / 2


class BatchData(NamedTuple):
    """Each member's rows, along the last axis. Padding has weight zero."""

    inputs: Array
    targets: Array
    root_weights: Array

    def select_members(self, members: np.ndarray) -> BatchData:
        return BatchData(*(part[members] for part in self))

    def compute_residuals(self, output: Array) -> Array:
        residuals = self.targets - output
        residuals *= self.root_weights
        return residuals


def get_sketch_size(n_rows: int, n_weights: int) -> int:
    """How many rows estimate a network's curvature well enough; 0 if all should be used."""
    size = max(SKETCH_ROWS_PER_WEIGHT * n_weights, MIN_SKETCH_ROWS)
    return size if n_rows >= MIN_SKETCH_SAVING * size else 0


class Sketch(NamedTuple):
    """An importance sample of each member's rows, whose weighted sums estimate the full sums."""

    indices: torch.Tensor
    inputs: Array
    root_weights: Array

    def select_members(self, members: np.ndarray) -> Sketch:
        return Sketch(*(part[members] for part in self))

    def gather_activations(self, activations: list[Array]) -> list[Array]:
        return [self.inputs, *(gather_rows(layer, self.indices) for layer in activations[1:])]


def draw_sketches(data: BatchData, size: int) -> list[Sketch]:
    """Sketches to use in turn. Outlying rows are oversampled, or a rare category would be lost."""
    importance = 1 + as_tensor((data.inputs**2).mean(1)[:, None])
    edges = (importance * as_tensor(data.root_weights**2)).cumsum(2, dtype=torch.float64)
    spacing = edges[..., -1:] / size
    # One row from each stratum, at offsets that no period in the table can follow.
    draws = torch.arange(N_SAMPLES * size, dtype=edges.dtype, device=edges.device)
    offsets = draws % size + (draws + 1) * GOLDEN_RATIO % 1
    root_weights = convert_like((spacing / importance).sqrt(), data.inputs)
    return [
        Sketch(indices, gather_rows(data.inputs, indices), gather_rows(root_weights, indices))
        for indices in torch.searchsorted(edges, offsets * spacing).split(size, 2)
    ]
