"""Products with the Jacobian J of a batch of networks: J'J and J'r."""

from math import ceil

from ensembleuq.training.kernels import allocate_like, multiply_into, multiply_transposed
from ensembleuq.training.layers import Architecture, Array

MIN_BLOCK_ROWS = 256  # below this, the matrix product loses more than the cache gains


def fill_jacobian(
    architecture: Architecture, weights: Array, activations: list[Array], scale: Array, out: Array
) -> None:
    """Write `scale` times d output / d weight into `out`, of shape (members, weights, rows)."""
    matrices, biases, skip = architecture.split_weights(out)
    for layer, delta in architecture.backpropagate(weights, activations, scale):
        biases[layer][:] = delta
        multiply_into(delta[:, :, None], activations[layer][:, None], matrices[layer])
    if architecture.skip:
        multiply_into(biases[-1], activations[0], skip)


def compute_weight_gradient(
    architecture: Architecture, weights: Array, activations: list[Array], scale: Array
) -> Array:
    """The sum over the rows of `scale` times d output / d weight, without forming the Jacobian."""
    gradient = allocate_like(weights, *weights.shape)
    matrices, biases, skip = architecture.split_weights(gradient)
    for layer, delta in architecture.backpropagate(weights, activations, scale):
        biases[layer][:] = delta.sum(2)
        matrices[layer][:] = multiply_transposed(delta, activations[layer])
        if architecture.skip and layer == len(architecture.hidden):
            skip[:] = (delta @ activations[0].mT)[:, 0]
    return gradient


def compute_gram_matrix(
    architecture: Architecture,
    weights: Array,
    activations: list[Array],
    scale: Array,
    block_bytes: int,
    residuals: Array | None = None,
) -> Array:
    """J'J, summed over blocks of rows. Any `residuals` are a last column of J, and so give J'r."""
    (n_members, n_weights), n_rows = weights.shape, scale.shape[2]
    n_columns = n_weights + (residuals is not None)
    max_rows = max(block_bytes // (n_members * n_columns * weights.itemsize), MIN_BLOCK_ROWS)
    block_rows = ceil(n_rows / ceil(n_rows / max_rows))
    buffer, total = allocate_like(weights, n_members, n_columns, block_rows), None
    for start in range(0, n_rows, block_rows):
        rows, block = slice(start, start + block_rows), buffer[..., : n_rows - start]
        layers = [layer[..., rows] for layer in activations]
        fill_jacobian(architecture, weights, layers, scale[..., rows], block[:, :n_weights])
        if residuals is not None:
            block[:, n_weights:] = residuals[..., rows]
        if total is None:
            total = block @ block.mT  # NumPy computes only half of a symmetric product
        else:
            total += block @ block.mT
    return total
