"""One look for every figure and table, in Okabe and Ito's colours for colour-blind readers.

A chapter calls ``plt.rcParams.update(STYLE)`` once. Library code uses
``with plt.rc_context(STYLE):`` so that the caller's settings stay as they were.
Where two series must be told apart, vary the marker or dash as well as the colour.
"""

from collections.abc import Mapping
from html import escape
from typing import Any

import pandas as pd
from cycler import cycler
lazy from IPython.display import display

BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
VERMILION = "#D55E00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
BLACK = "#000000"
GREY = "#777777"

STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY, BLACK, GREY]),
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 11,
    "figure.constrained_layout.use": True,
    "figure.dpi": 120,
    # Opaque, so that black text stays readable on a dark page.
    "figure.facecolor": "white",
    "figure.figsize": (6.4, 3.8),
    "figure.titlesize": 11,
    "font.size": 10,
    "grid.color": "#E6E6E6",
    "image.cmap": "cividis",
    "legend.fontsize": 9,
    "legend.frameon": False,
    "lines.markersize": 5,
    "savefig.format": "png",
}


def show_table(table: pd.DataFrame, title: str, decimals: int | Mapping[Any, int] = 2) -> None:
    """Display a table in a notebook under a caption, with a dash for each missing value.

    Parameters
    ----------
    table : DataFrame
        Floats are rounded, and never to "-0.00". Integers and text stay as they are.
    title : str
        The caption, which should say where the data come from.
    decimals : int or mapping
        The decimals of every column, or of each by name. A column not named gets two.

    Examples
    --------
    >>> show_table(pd.DataFrame({"bias": [-0.001]}), "Errors (simulated)")  # doctest: +ELLIPSIS
    {'text/plain': 'Errors (simulated)...bias...0  0.00', 'text/html': ...}
    """

    def format_column(column: pd.Series) -> pd.Series:
        decimal_count = decimals.get(column.name, 2) if isinstance(decimals, Mapping) else decimals
        text = column.map(lambda x: f"{x:z.{decimal_count}f}" if isinstance(x, float) else str(x))
        return text.mask(column.isna(), "–")

    cells = table.astype(object).apply(format_column)
    caption = f"<caption>{escape(title)}</caption>\n  <thead>"
    html = cells.to_html(border=0).replace("<thead>", caption, 1)
    display({"text/plain": f"{title}\n{cells.to_string()}", "text/html": html}, raw=True)
