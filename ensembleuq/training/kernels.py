"""The trainer's heavy operations, each by its fastest library call.

On a CPU the trainer holds NumPy arrays, whose small operations cost a fraction of torch's, and
these kernels let torch work on the same memory. On a GPU it holds tensors.
"""

from types import ModuleType

import numpy as np
import torch

from ensembleuq.training.layers import Array

# Up to this many matrix-vector products are quicker than one matrix product, which repacks.
MAX_MATVEC_ROWS = 4


def get_namespace(array: Array) -> ModuleType:
    return np if isinstance(array, np.ndarray) else torch


def as_tensor(array: Array) -> torch.Tensor:
    """A tensor that shares the memory of `array`."""
    return torch.from_numpy(array) if isinstance(array, np.ndarray) else array


def to_device(values: np.ndarray, dtype: str, device: str) -> Array:
    values = np.ascontiguousarray(values, dtype)
    return values if device.startswith("cpu") else torch.as_tensor(values, device=device)


def to_host(array: Array) -> np.ndarray:
    """`array` in NumPy's float64, copied only if it must be."""
    return np.asarray(array if isinstance(array, np.ndarray) else array.cpu().numpy(), float)


def convert_like(values: Array, template: Array) -> Array:
    return get_namespace(template).asarray(values, dtype=template.dtype, device=template.device)


def allocate_like(template: Array, *shape: int) -> Array:
    return get_namespace(template).empty(shape, dtype=template.dtype, device=template.device)


def copy_array(array: Array) -> Array:
    return array.copy() if isinstance(array, np.ndarray) else array.clone()


def apply_exp2(values: Array) -> None:
    as_tensor(values).exp2_()


def multiply_into(left: Array, right: Array, out: Array) -> None:
    torch.mul(as_tensor(left), as_tensor(right), out=as_tensor(out))


def multiply_transposed(left: Array, right: Array) -> Array:
    """left @ right', for matrices with long rows."""
    if isinstance(left, np.ndarray) and right.shape[1] <= MAX_MATVEC_ROWS:
        return np.matvec(left[:, None], right).mT
    return left @ right.mT


def gather_rows(values: Array, indices: torch.Tensor) -> Array:
    """From (members, columns, rows), each member's rows at its `indices` (members, 1, n)."""
    result = allocate_like(values, *values.shape[:2], indices.shape[2])
    torch.gather(as_tensor(values), 2, indices.expand(result.shape), out=as_tensor(result))
    return result


def factor_cholesky(symmetric: Array, diagonal: np.ndarray) -> tuple[torch.Tensor, np.ndarray]:
    """The lower factor of `symmetric` plus a diagonal, in place, and a mask of the failures."""
    index = np.arange(diagonal.shape[1])
    symmetric[:, index, index] += convert_like(diagonal, symmetric)
    # Transposed, the matrices are already laid out as LAPACK expects them.
    factor = as_tensor(symmetric.mT)
    info = factor.new_empty(len(diagonal), dtype=torch.int32)
    torch.linalg.cholesky_ex(factor, out=(factor, info))
    return factor, to_host(info) != 0


def solve_cholesky(factor: torch.Tensor, right: np.ndarray) -> np.ndarray:
    """The vector x for which factor @ factor' @ x = right."""
    column = convert_like(right[..., None], factor)
    half = torch.linalg.solve_triangular(factor, column, upper=False)
    return to_host(torch.linalg.solve_triangular(factor.mT, half, upper=True))[..., 0]


def compute_inverse_diagonal(factor: torch.Tensor) -> np.ndarray:
    """The diagonal of the inverse of factor @ factor'."""
    identity = torch.eye(factor.shape[1], dtype=factor.dtype, device=factor.device)
    return to_host(torch.linalg.solve_triangular(factor, identity, upper=False).square_().sum(1))
