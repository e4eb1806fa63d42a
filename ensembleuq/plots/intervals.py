"""Plots of predictions and their intervals."""

from collections.abc import Mapping
from itertools import cycle

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from ensembleuq.metrics import covered


def plot_fit(
    y: ArrayLike, predicted: ArrayLike, intervals: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """Draw measured against predicted values, marking those outside their interval.

    Parameters
    ----------
    y, predicted : array-like of shape (rows,)
        Measured values (vertical axis) and predictions (horizontal axis).
    intervals : array-like of shape (rows, 2), optional
        Finite ends, each pair drawn as a vertical bar at its prediction.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = plot_fit([1, 4], [1, 2], [[0, 2], [1, 3]], ax=Figure().subplots())
    >>> _ = ax.set(xlabel="Predicted strength (MPa)", ylabel="Measured strength (MPa)")
    """
    ax = ax or plt.subplots()[1]
    y, predicted = np.asarray(y, dtype=float), np.asarray(predicted, dtype=float)
    if intervals is None:
        ax.scatter(predicted, y, s=12, color="C0", linewidths=0)
    else:
        inside = covered(y, intervals)
        lower, upper = np.transpose(np.asarray(intervals, dtype=float))
        ax.vlines(predicted, lower, upper, color="0.75", lw=1, zorder=1, label="interval")
        ax.scatter(predicted[inside], y[inside], s=12, color="C0", linewidths=0, label="inside")
        outside = predicted[~inside], y[~inside]
        ax.scatter(*outside, s=14, color="C1", marker="x", linewidths=1, label="outside")
        ax.legend(loc="upper left")
    centre = float(predicted.mean())
    ax.axline((centre, centre), slope=1, color="0.3", ls="--", lw=1)
    ax.set(xlabel="Predicted", ylabel="Measured")
    return ax


def plot_calibration(
    levels: ArrayLike, coverages: Mapping[str, ArrayLike], ax: Axes | None = None
) -> Axes:
    """Draw the coverage that intervals reached against the level that they promised.

    A curve below the dashed diagonal belongs to intervals that are too narrow.

    Parameters
    ----------
    levels : array-like of shape (levels,)
        Confidence levels between 0 and 1.
    coverages : mapping of str to array-like of shape (levels,)
        For each method's label, its coverage at each level.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = plot_calibration([0.5, 0.9], {"ensemble": [0.52, 0.91]}, ax=Figure().subplots())
    """
    ax = ax or plt.subplots()[1]
    ax.axline((1, 1), slope=1, color="0.3", ls="--", lw=1, label="as promised")
    for (label, reached), marker in zip(coverages.items(), cycle("os^Dv<>")):
        ax.plot(levels, reached, marker=marker, markersize=4, label=label)
    ax.set(xlabel="Stated level", ylabel="Measured values covered")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(xmax=1, decimals=0))
    ax.legend()
    return ax
