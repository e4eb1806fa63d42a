"""LAPACK's Cholesky routines, called directly: SciPy's checks cost as much on a small table."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri, dpotrs


def compute_cholesky(symmetric: np.ndarray) -> np.ndarray:
    """The lower Cholesky factor. It overwrites `symmetric`."""
    factor, status = dpotrf(symmetric.T, lower=True, overwrite_a=True)
    if status:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    return factor


def solve_cholesky(factor: np.ndarray, right_side: np.ndarray) -> np.ndarray:
    return dpotrs(factor, right_side, lower=True)[0] if len(factor) else right_side


def invert_cholesky(factor: np.ndarray) -> np.ndarray:
    """The inverse of the matrix whose lower Cholesky factor this is."""
    triangle = dpotri(factor, lower=True)[0] if len(factor) else factor
    inverse = np.add(triangle, triangle.T, order="C")
    inverse.flat[:: len(factor) + 1] /= 2
    return inverse
