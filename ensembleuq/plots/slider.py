"""A figure with a slider: interactive in the built book, a still image everywhere else.

The chapter draws each frame with Matplotlib. The notebook's output is the PNG of one frame, and
its metadata holds the lines of all frames, which ``book/_static/slider.js`` draws with Plotly.
"""

import json
from collections.abc import Callable, Iterable
from io import BytesIO
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
lazy from IPython.display import display

from ensembleuq.plots.style import STYLE

METADATA_KEY = "ensembleuq_slider"
SIGNIFICANT_DIGITS = 4  # finer than a pixel, and it keeps the notebook small
PANEL_HEIGHT = 2.5  # inches
# Plotly's names for Matplotlib's line styles and markers.
DASHES = {"-": "solid", "--": "dash", ":": "dot", "-.": "dashdot", "None": None}
SYMBOLS = {"o": "circle", ".": "circle", "s": "square", "^": "triangle-up", "x": "x", "None": None}


def show_slider_figure[Value](
    draw_frame: Callable[..., str],
    values: Iterable[Value],
    *,
    label: str,
    initial: Value,
    n_panels: int = 1,
) -> None:
    """Display a figure that the book's reader can step through with a slider.

    Parameters
    ----------
    draw_frame : callable
        ``draw_frame(value, *axes)`` draws one frame with ``plot``, ``axhline`` and ``axvline``, and
        returns one sentence that states the value and its result. Titles, axis labels, limits,
        logarithmic scales and the lines' labels carry over. Set the limits, so that the axes stay
        still while the slider moves.
    values : iterable
        The slider's positions, in order.
    label : str
        The slider's label.
    initial : one of `values`
        The slider's first position, and the frame of the still image.
    n_panels : int, default 1
        The number of axes, stacked vertically so that they fit a phone.
    """
    values = list(values)
    if initial not in values:
        raise ValueError(f"initial={initial!r} is not one of values={values!r}.")
    trace_indices: dict[str, int] = {}  # a line that several frames share is stored once
    frames, image = [], BytesIO()
    for value in values:
        with plt.rc_context(STYLE):
            figure = Figure(figsize=(6.4, 0.9 + PANEL_HEIGHT * n_panels))
            axes = figure.subplots(n_panels, squeeze=False)[:, 0]
            summary = draw_frame(value, *axes)
            panels = [_describe_panel(ax, trace_indices) for ax in axes]
            frames.append({"summary": summary, "panels": panels})
            if value == initial:
                _add_legends(axes)
                figure.suptitle(summary, wrap=True, fontsize=10, fontweight="bold")
                figure.savefig(image)
    specification = {
        "label": label,
        "initial": values.index(initial),
        "traces": list(map(json.loads, trace_indices)),
        "frames": frames,
    }
    # nbval compares the text, but skips the metadata as it skips the pixels.
    display(
        {"image/png": image.getvalue(), "text/plain": frames[values.index(initial)]["summary"]},
        metadata={METADATA_KEY: json.dumps(specification, separators=(",", ":"))},
        raw=True,
    )


def _add_legends(axes: Iterable[Axes]) -> None:
    for ax in axes:
        if ax.get_legend_handles_labels()[0]:
            ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def _describe_panel(ax: Axes, trace_indices: dict[str, int]) -> dict[str, Any]:
    if unsupported := [*ax.collections, *ax.patches, *ax.images, *ax.texts]:
        raise ValueError(
            f"draw_frame drew a {type(unsupported[0]).__name__}, which a slider figure cannot "
            "show. Use plot, axhline and axvline."
        )
    xaxis = _describe_axis(ax.get_xlabel(), ax.get_xscale(), ax.get_xlim())
    yaxis = _describe_axis(ax.get_ylabel(), ax.get_yscale(), ax.get_ylim())
    traces = [json.dumps(_convert_line(line, ax)) for line in ax.lines]
    indices = [trace_indices.setdefault(trace, len(trace_indices)) for trace in traces]
    return {"title": ax.get_title(), "xaxis": xaxis, "yaxis": yaxis, "traces": indices}


def _describe_axis(label: str, scale: str, limits: tuple[float, float]) -> dict[str, Any]:
    bounds = np.log10(limits) if scale == "log" else np.array(limits)
    return {"title": {"text": label}, "type": scale, "range": _round_coordinates(bounds)}


def _convert_line(line: Line2D, ax: Axes) -> dict[str, Any]:
    """The line as a Plotly trace."""
    points = line.get_xydata()
    if line.get_transform() != ax.transData:  # axhline and axvline span the axes
        points = (line.get_transform() - ax.transData).transform(points)
    x, y = np.transpose(points)
    dash, symbol = DASHES[str(line.get_linestyle())], SYMBOLS[str(line.get_marker())]
    colour, name = to_hex(line.get_color()), str(line.get_label())
    size = line.get_markersize() * (0.7 if line.get_marker() == "." else 1.4)
    return {
        "x": _round_coordinates(x),
        "y": _round_coordinates(y),
        "mode": "+".join(mode for mode, style in [("lines", dash), ("markers", symbol)] if style),
        "line": {"color": colour, "dash": dash, "width": round(1.3 * line.get_linewidth(), 1)},
        "marker": {"color": colour, "symbol": symbol, "size": round(size, 1)},
        "opacity": line.get_alpha() or 1,
        "name": name,
        "showlegend": not name.startswith("_"),
    }


def _round_coordinates(coordinates: np.ndarray) -> list[float | None]:
    """Round relative to the coordinates' range. NaN, which breaks a line, becomes JSON's null."""
    finite = coordinates[np.isfinite(coordinates)]
    extent = (np.ptp(finite) or abs(finite[0]) or 1) if finite.size else 1
    rounded = coordinates.round(SIGNIFICANT_DIGITS - 1 - int(np.floor(np.log10(extent))))
    return [float(value) if np.isfinite(value) else None for value in rounded]
