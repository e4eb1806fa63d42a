"""A batch of small networks: the forward pass and backpropagation, for training and prediction.

Only operators are used, so the arrays may be NumPy's or torch's, and prediction needs no torch.
Weights have shape (members, weights). Everything else has rows on its last axis, so that each
operation runs over long contiguous ranges.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from math import log
from typing import Any

import numpy as np

type Array = Any  # a NumPy array, or a torch tensor on a GPU
LOGISTIC_GAIN = -1 / log(2)  # logistic z = 1 / (1 + 2 ** (LOGISTIC_GAIN * z))


def _apply_exp2(values: np.ndarray) -> None:
    np.exp2(values, out=values)


@dataclass(frozen=True)
class Architecture:
    """A network's shape. Its flat weights hold each layer's matrix and then its biases.

    With `skip`, one last weight per input leads straight to the output.
    """

    n_inputs: int
    hidden: tuple[int, ...]
    activation: str = "tanh"
    output_activation: str = "identity"
    skip: bool = False

    @cached_property
    def layer_shapes(self) -> list[tuple[int, int]]:
        """Each layer's (inputs, units)."""
        return list(pairwise((self.n_inputs, *self.hidden, 1)))

    @cached_property
    def n_weights(self) -> int:
        return self._slices[-1].stop

    @cached_property
    def _slices(self) -> list[slice]:
        sizes = [size for n_in, n_out in self.layer_shapes for size in (n_in * n_out, n_out)]
        offsets = accumulate([0, *sizes, self.skip * self.n_inputs])
        return [slice(start, stop) for start, stop in pairwise(offsets)]

    def split_weights(self, flat: Array) -> tuple[list[Array], list[Array], Array]:
        """Views of (members, weights, ...) as matrices, biases and skip weights."""
        *parts, skip = [flat[:, part] for part in self._slices]
        n_members, _, *trailing_shape = flat.shape
        matrices = [
            part.reshape(n_members, n_out, n_in, *trailing_shape)
            for part, (n_in, n_out) in zip(parts[::2], self.layer_shapes, strict=True)
        ]
        return matrices, parts[1::2], skip

    def draw_initial_weights(self, rng: np.random.Generator) -> np.ndarray:
        """Random weights that keep each unit unsaturated on standardised inputs."""
        return rng.uniform(-1, 1, self.n_weights) * _get_initial_bounds(self)

    def forward(
        self, weights: Array, inputs: Array, apply_exp2: Callable[[Array], None] = _apply_exp2
    ) -> list[Array]:
        """Every layer's activations, from the inputs to the output of shape (members, 1, rows).

        `apply_exp2` works in place. The trainer passes torch's, which is three times as fast.
        """
        matrices, biases, skip = self.split_weights(weights)
        activations = [inputs]
        # tanh z = 2 logistic(2z) - 1. By way of exp2, with the constants folded into the weights,
        # it is two to three times as fast as either library's tanh.
        height = 2 if self.activation == "tanh" else 1
        for matrix, bias in zip(matrices[:-1], biases, strict=False):
            units = _multiply_matrices(height * LOGISTIC_GAIN * matrix, activations[-1])
            units += height * LOGISTIC_GAIN * bias[..., None]
            apply_exp2(units)
            units += 1
            units = height / units
            if self.activation == "tanh":
                units -= 1
            activations.append(units)
        output = _multiply_matrices(matrices[-1], activations[-1])
        output += biases[-1][..., None]
        if self.skip:
            output += _multiply_matrices(skip[:, None], inputs)
        if self.output_activation == "logistic":
            output *= LOGISTIC_GAIN
            apply_exp2(output)
            output = 1 / (1 + output)
        return [*activations, output]

    def backpropagate(
        self, weights: Array, activations: list[Array], delta: Array
    ) -> Iterator[tuple[int, Array]]:
        """Each layer's index, last first, and `delta` times d output / d its pre-activations."""
        matrices = self.split_weights(weights)[0]
        if self.output_activation == "logistic":
            delta = delta * activations[-1] * (1 - activations[-1])
        for layer in range(len(self.hidden), 0, -1):
            yield layer, delta
            # Minus the slope, a² - 1 or a² - a, needs one temporary array; `matrix` has the sign.
            matrix, units = -matrices[layer].mT, activations[layer]
            product = units**2
            product -= 1 if self.activation == "tanh" else units
            for factor in (matrix, delta) if delta.shape[1] == 1 else (matrix @ delta,):
                product *= factor
            delta = product
        yield 0, delta

    def compute_input_gradient(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """d output / d input, of shape (members, inputs, rows)."""
        matrices, _, skip = self.split_weights(weights)
        activations = self.forward(weights, inputs)
        deltas = dict(self.backpropagate(weights, activations, np.ones_like(activations[-1])))
        gradient = _multiply_matrices(matrices[0].mT, deltas[0])
        return gradient + skip[..., None] * deltas[len(self.hidden)] if self.skip else gradient


def _multiply_matrices(left: Array, right: Array) -> Array:
    """An outer product is quicker by broadcasting."""
    return left * right if left.shape[-1] == 1 else left @ right


@lru_cache(maxsize=256)
def _get_initial_bounds(architecture: Architecture) -> np.ndarray:
    bounds = np.zeros((1, architecture.n_weights))
    matrices, biases, _ = architecture.split_weights(bounds)
    gain = 1 if architecture.activation == "tanh" else 2
    for matrix, bias in zip(matrices, biases, strict=True):
        matrix[:] = gain * (1.5 / matrix.shape[2]) ** 0.5
        bias[:] = gain * 0.7
    biases[-1][:] = 0
    return bounds[0]


@lru_cache(maxsize=256)
def get_padded_indices(narrow: Architecture, wide: Architecture) -> np.ndarray:
    """The indices of a network's weights in a wider one whose further units are all zero."""
    matrices, biases, skip = wide.split_weights(np.arange(wide.n_weights)[None])
    parts = []
    for matrix, bias, (n_in, n_out) in zip(matrices, biases, narrow.layer_shapes, strict=True):
        parts += [matrix[0, :n_out, :n_in].ravel(), bias[0, :n_out]]
    return np.concatenate([*parts, skip[0]])
