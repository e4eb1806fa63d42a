from functools import partial

import numpy as np
import pytest
import torch

from ensembleuq.training.jacobian import compute_weight_gradient, fill_jacobian
from ensembleuq.training.layers import Architecture, get_padded_indices

SHAPES = [
    Architecture(3, (4,)),
    Architecture(2, (5, 3, 2), skip=True),
    Architecture(1, (2,), "logistic", "logistic"),
    Architecture(3, (3, 1), "logistic", "logistic", skip=True),
    Architecture(4, ()),
]


def evaluate_reference(shape, weights, inputs):
    """One network, read off the documented layout of the weights."""
    units, offset = inputs, 0
    sizes = [shape.n_inputs, *shape.hidden, 1]
    for layer, (n_in, n_out) in enumerate(zip(sizes, sizes[1:], strict=False)):
        matrix = weights[offset : offset + n_in * n_out].reshape(n_out, n_in)
        offset += n_in * n_out
        units = matrix @ units + weights[offset : offset + n_out, None]
        offset += n_out
        if layer < len(shape.hidden):
            units = torch.tanh(units) if shape.activation == "tanh" else torch.sigmoid(units)
    if shape.skip:
        units = units + weights[offset:] @ inputs
    return (torch.sigmoid(units) if shape.output_activation == "logistic" else units)[0]


def draw_normal(*size):
    return np.random.default_rng(size).normal(size=size)


@pytest.mark.parametrize("shape", SHAPES)
def test_outputs_and_derivatives_agree_with_autograd(shape):
    weights, inputs = draw_normal(3, shape.n_weights), draw_normal(3, shape.n_inputs, 7)
    activations, scale = shape.forward(weights, inputs), draw_normal(3, 1, 7)
    jacobian = np.empty((3, shape.n_weights, 7))
    fill_jacobian(shape, weights, activations, scale, out=jacobian)
    gradient = shape.compute_input_gradient(weights, inputs)
    assert_close = partial(np.testing.assert_allclose, rtol=1e-12, atol=1e-13)
    assert_close(compute_weight_gradient(shape, weights, activations, scale), jacobian.sum(2))
    for member in range(3):
        point = torch.from_numpy(weights[member]), torch.from_numpy(inputs[member])
        network = partial(evaluate_reference, shape)
        by_weight, by_input = torch.autograd.functional.jacobian(network, point)
        assert_close(activations[-1][member, 0], network(*point).numpy())
        assert_close(jacobian[member], by_weight.numpy().T * scale[member])
        assert_close(gradient[member], by_input.numpy().sum(0))


def test_a_padded_network_is_the_same_function():
    narrow, wide = Architecture(2, (3, 1, 2), skip=True), Architecture(2, (3, 4, 3), skip=True)
    weights, inputs = draw_normal(1, narrow.n_weights), draw_normal(1, 2, 5)
    padded = np.zeros((1, wide.n_weights))
    padded[:, get_padded_indices(narrow, wide)] = weights
    expected = narrow.forward(weights, inputs)[-1]
    np.testing.assert_allclose(wide.forward(padded, inputs)[-1], expected)
