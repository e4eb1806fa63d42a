"""Plots that check a fitted model: residuals, normality, collinearity and sensitivity."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from numpy.typing import ArrayLike
from scipy.stats import norm

_MAX_BARS = 20
_USUAL_VIF_LIMIT = 5


def plot_residuals(fitted: ArrayLike, residuals: ArrayLike, ax: Axes | None = None) -> Axes:
    """Draw residuals against fitted values. A bend shows curvature, and a funnel uneven noise.

    Parameters
    ----------
    fitted, residuals : array of shape (rows,)
        The horizontal and the vertical position of each point.
    ax : Axes, optional
        Where to draw; a new figure by default.

    Returns
    -------
    Axes
    """
    ax = ax or plt.subplots()[1]
    ax.axhline(0, color="0.4", linewidth=1)
    ax.plot(np.asarray(fitted), np.asarray(residuals), "o", markersize=4, alpha=0.7)
    ax.set(xlabel="Fitted value", ylabel="Residual")
    return ax


def plot_qq(residuals: ArrayLike, ax: Axes | None = None) -> Axes:
    """Draw sorted residuals against normal quantiles, with the line through the quartiles.

    Parameters
    ----------
    residuals : array of shape (rows,)
        Missing values are left out.
    ax : Axes, optional
        Where to draw; a new figure by default.

    Returns
    -------
    Axes
    """
    ax = ax or plt.subplots()[1]
    values = np.asarray(residuals, dtype=float)
    values = np.sort(values[~np.isnan(values)])
    normal = norm.ppf((np.arange(len(values)) + 0.5) / len(values))
    quartiles = [0.25, 0.75]
    first, third = zip(norm.ppf(quartiles), np.quantile(values, quartiles), strict=True)
    ax.axline(first, third, color="0.4", linewidth=1)
    ax.plot(normal, values, "o", markersize=4, alpha=0.7)
    ax.set(xlabel="Normal quantile", ylabel="Residual")
    return ax


def plot_vif(series: pd.Series, ax: Axes | None = None) -> Axes:
    """Draw the 20 largest variance inflation factors on a log scale, with the usual limit of 5.

    Parameters
    ----------
    series : Series
        The result of `ensembleuq.vif`. An infinite factor fills the axis and is labelled ∞.
    ax : Axes, optional
        Where to draw; a new figure by default.

    Returns
    -------
    Axes
    """
    ax = ax or plt.subplots()[1]
    shown = series.nlargest(_MAX_BARS)
    edge = 1.5 * max([10, *shown[np.isfinite(shown)]])
    _draw_bars(ax, shown.clip(upper=edge), shown > _USUAL_VIF_LIMIT, len(series))
    ax.bar_label(
        ax.containers[-1],  # type: ignore[arg-type]
        [f"{factor:,.1f}" if np.isfinite(factor) else "∞" for factor in shown],
        padding=3,
        bbox={"facecolor": "white", "linewidth": 0, "pad": 1},
    )
    ax.axvline(_USUAL_VIF_LIMIT, color="0.4", linewidth=1, linestyle="--", zorder=0.9)
    ax.set(xscale="log", xlim=(0.9, edge))
    ax.set_xlabel(f"Variance inflation factor, logarithmic scale (dashed: {_USUAL_VIF_LIMIT})")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.tick_params(axis="x", which="minor", labelbottom=False)
    return ax


def plot_sensitivity(frame: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw the 20 most important inputs, marked by the direction of their mean effect.

    Parameters
    ----------
    frame : DataFrame
        The result of `ensembleuq.sensitivity`.
    ax : Axes, optional
        Where to draw; a new figure by default.

    Returns
    -------
    Axes
    """
    ax = ax or plt.subplots()[1]
    shown = frame.nlargest(_MAX_BARS, "importance")
    _draw_bars(ax, shown["importance"], shown["mean"] < 0, len(frame))
    raises, lowers = (Patch(**_bar_style(marked)) for marked in (False, True))
    ax.legend([raises, lowers], ["raises it", "lowers it"], title="On average", loc="lower right")
    ax.set_xlabel("Change in the prediction per SD of the input")
    return ax


def _bar_style(marked: bool) -> dict:
    return {"facecolor": "C1" if marked else "C0", "hatch": "//" * marked, "edgecolor": "white"}


def _draw_bars(ax: Axes, lengths: pd.Series, marked: pd.Series, n_inputs: int) -> None:
    positions = np.arange(len(lengths))
    for bar, is_marked in zip(ax.barh(positions, lengths), marked, strict=True):
        bar.set(**_bar_style(is_marked))
    # Column names are the user's text: a pair of dollar signs must not start a formula.
    ax.set_yticks(positions, [str(name) for name in lengths.index], parse_math=False)
    ax.yaxis.set_inverted(True)
    ax.grid(False, axis="y")
    if n_inputs > len(lengths):
        ax.set_ylabel(f"Largest {len(lengths)} of {n_inputs} inputs")
