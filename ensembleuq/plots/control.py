"""The control chart of a model that is being updated."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from scipy.stats import norm

from ensembleuq.plots.style import BLUE, VERMILION


def plot_control_chart(
    scores: ArrayLike,
    alarms: ArrayLike,
    first: int = 1,
    ax: Axes | None = None,
    times: ArrayLike | None = None,
) -> Axes:
    """Draw errors in time order, with the band that should hold 95% of them, and any alarms.

    Parameters
    ----------
    scores : array-like of shape (rows,)
        Errors on a scale on which they are standard normal while the process is steady.
    alarms : array-like of shape (rows,)
        Not zero where an alarm was raised.
    first : int
        The number of the first result.
    ax : Axes, optional
        Where to draw; by default a new figure.
    times : array-like of shape (rows,), optional
        Dates or numbers at which to draw the results, in place of counting them.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = plot_control_chart([0.3, -1.0, 2.8, 2.8], [0, 0, 0, 1], ax=Figure().subplots())
    """
    ax = ax or plt.subplots()[1]
    scores = np.asarray(scores, dtype=float)
    positions = first + np.arange(len(scores)) if times is None else np.asarray(times)
    ax.axhspan(*norm.interval(0.95), color="0.92", zorder=0, label="usual range (95%)")
    ax.axhline(0, color="0.3", lw=1)
    ax.plot(positions, scores, ".-", color=BLUE, lw=0.5, ms=4, label="result")
    if (raised := np.flatnonzero(alarms)).size:
        ax.vlines(positions[raised], -3.5, 3.5, color=VERMILION, ls="--", lw=1.2, label="alarm")
    if positions.dtype.kind == "M":
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=times is None))
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    label = "Result, in time order" if times is None else "Time"
    ax.set(xlabel=label, ylabel="Error (standard deviations)", ylim=(-3.5, 3.5))
    return ax
