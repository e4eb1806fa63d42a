"""Cut the input space into regions of few rows."""

from math import ceil

import numpy as np


def partition_rows(
    X: np.ndarray, inverse_scales: np.ndarray, max_rows: int
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Halve the rows along their first principal axis, and return the planes and the leaves."""
    planes, leaves = [], [np.arange(len(X))]
    while len(leaves[0]) > max_rows:
        halves = []
        for rows in leaves:
            covariance = np.atleast_2d(np.cov(X[rows] * inverse_scales, rowvar=False))
            axis = np.linalg.eigh(covariance)[1][:, -1]
            direction = inverse_scales * axis * np.sign(axis[abs(axis).argmax()])
            position = np.vecdot(X[rows], direction)
            order, middle = np.argsort(position, kind="stable"), ceil(len(rows) / 2)
            planes.append(np.r_[direction, position[order[middle - 1 : middle + 1]].mean()])
            halves += np.split(rows[order], [middle])
        leaves = halves
    return np.reshape(planes, (-1, X.shape[1] + 1)), leaves
