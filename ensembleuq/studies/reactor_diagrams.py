"""Schematic diagrams of bagging and boosting, on one layout so that their difference shows."""

from collections.abc import Sequence
from itertools import pairwise

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.text import Text

from ensembleuq.plots.style import BLACK, BLUE, GREY, VERMILION

_MEMBER_Y = (3.0, 1.7, 0.4)
_SOURCE_X, _SAMPLE_X, _NETWORK_X, _OUTPUT_X = 0.85, 3.7, 6.45, 9.0


def draw_bagging(ax: Axes | None = None) -> Axes:
    """Draw independent bootstrap samples, one network for each, and their mean.

    Parameters
    ----------
    ax : Axes, optional
        Where to draw; by default a new figure.
    """
    ax, source, samples = _draw_ensemble(ax, ["ABBDEF", "AACDDE", "BCCCEF"], "Mean")
    for sample in samples:
        _draw_arrow(ax, source, sample)
    ax.set_title("Bagging: every sample is drawn with equal probabilities")
    return ax


def draw_boosting(ax: Axes | None = None) -> Axes:
    """Draw samples that depend on the previous network's errors, and the weighted median.

    Parameters
    ----------
    ax : Axes, optional
        Where to draw; by default a new figure.
    """
    ax, source, samples = _draw_ensemble(ax, ["ABBDEF", "ACEEEF", "CCCDEE"], "Weighted\nmedian")
    _draw_arrow(ax, source, samples[0])
    for (upper_y, lower_y), row in zip(pairwise(_MEMBER_Y), ["E", "C"], strict=True):
        arrow = {"arrowstyle": "-|>", "color": VERMILION, "linestyle": "--"}
        start, end = (_NETWORK_X, upper_y - 0.25), (_SAMPLE_X, lower_y + 0.25)
        ax.annotate("", end, start, arrowprops=arrow)
        label = f"{row} was missed"
        label_y = (upper_y + lower_y) / 2
        ax.text(_NETWORK_X - 0.65, label_y - 0.07, label, color=VERMILION, va="center", size=9)
    ax.set_title("Boosting: each network's errors set the next probabilities")
    return ax


def _draw_ensemble(
    ax: Axes | None, sampled_rows: Sequence[str], aggregation: str
) -> tuple[Axes, Text, list[Text]]:
    ax = ax or plt.subplots(figsize=(6.4, 2.7))[1]
    ax.set(xlim=(0, 10), ylim=(0, 3.8))
    ax.set_axis_off()
    source = _draw_box(ax, _SOURCE_X, _MEMBER_Y[1], "Rows\nA to F", GREY)
    output = _draw_box(ax, _OUTPUT_X, _MEMBER_Y[1], aggregation, BLACK)
    samples = []
    for number, (y, rows) in enumerate(zip(_MEMBER_Y, sampled_rows, strict=True), 1):
        samples.append(_draw_box(ax, _SAMPLE_X, y, " ".join(rows), GREY))
        network = _draw_box(ax, _NETWORK_X, y, f"Network {number}", BLUE)
        _draw_arrow(ax, samples[-1], network)
        _draw_arrow(ax, network, output)
    for x, heading in {_SAMPLE_X: "Sample", _NETWORK_X: "Train", _OUTPUT_X: "Predict"}.items():
        ax.text(x, 3.5, heading, color=GREY, ha="center")
    return ax, source, samples


def _draw_box(ax: Axes, x: float, y: float, label: str, colour: str) -> Text:
    box = {"boxstyle": "round,pad=0.45", "facecolor": "white", "edgecolor": colour}
    return ax.text(x, y, label, ha="center", va="center", bbox=box)


def _draw_arrow(ax: Axes, start: Text, end: Text) -> None:
    arrow = {"arrowstyle": "-|>", "color": GREY, "shrinkA": 6, "shrinkB": 6}
    ax.annotate("", (0, 0.5), (1, 0.5), xycoords=end, textcoords=start, arrowprops=arrow)
