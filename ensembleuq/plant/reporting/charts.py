"""The report's charts, as SVG. None holds the user's text, which the browser sets far better."""

from base64 import b64encode
from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ensembleuq.plant.holdout import ENSEMBLE, HeldOut
from ensembleuq.plant.status import Assessment
from ensembleuq.plots.control import plot_control_chart
from ensembleuq.plots.diagnostics import plot_qq, plot_residuals
from ensembleuq.plots.intervals import plot_calibration, plot_fit
from ensembleuq.plots.style import STYLE

MAX_POINTS = 1000
MAX_CONTROL_POINTS = 300
# Fixed margins spare two of a figure's three drawings. The salt makes the file repeat exactly.
_SETTINGS: dict[Any, Any] = STYLE | {
    "axes.formatter.limits": (-3, 6),
    "axes.formatter.useoffset": False,
    "figure.constrained_layout.use": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "report",
    "text.usetex": False,
}


def render_chart(plot: Callable[..., Axes], *data: object, **labels: str) -> str:
    """Draw with a function of `ensembleuq.plots`, and return the image in base64."""
    with rc_context(_SETTINGS):
        figure, image = Figure(figsize=(4.8, 3.2)), BytesIO()
        plot(*data, ax=figure.add_axes((0.17, 0.15, 0.78, 0.75))).set(**labels)
        figure.savefig(image, format="svg", metadata={"Date": None})
    return b64encode(image.getvalue()).decode()


def render_control_chart(assessment: Assessment, index: int) -> str | None:
    """One target's latest normal scores, by date if there is one. None before any update."""
    results, schema = assessment.results, assessment.schema
    rows = np.flatnonzero(~np.isnan(results.normal_scores[:, index]))[-MAX_CONTROL_POINTS:]
    if not len(rows):
        return None
    times = results.times[rows].astype("datetime64[s]") if schema.is_dated else results.times[rows]
    is_timed = schema.time is not None and not np.isnan(results.times[rows]).any()
    plot = partial(plot_control_chart, times=times if is_timed else None)
    first = int(results.positions[rows[0]]) + 1
    return render_chart(
        plot, results.normal_scores[rows, index], results.alarms[rows, index], first
    )


def render_error_charts(check: HeldOut, is_ordered: bool) -> dict[str, str]:
    """The charts of a number's held-out errors, by name."""
    row_count = len(check.measured)
    shown = np.linspace(0, row_count - 1, min(row_count, MAX_POINTS)).round().astype(int)
    predicted, errors = check.predicted[ENSEMBLE][shown], check.errors(ENSEMBLE)[shown]
    coverages = {ENSEMBLE: list(check.calibration.values())}
    error = {"ylabel": "Measured − predicted"}
    charts = {
        "fit": render_chart(
            plot_fit, check.measured[shown], predicted, check.intervals[ENSEMBLE][shown]
        ),
        "calibration": render_chart(plot_calibration, list(check.calibration), coverages),
        "residuals": render_chart(plot_residuals, predicted, errors, xlabel="Predicted", **error),
        "qq": render_chart(plot_qq, errors, **error),
    }
    if is_ordered:
        order = "Held-out rows, from earliest to latest"
        charts["time"] = render_chart(plot_residuals, shown + 1, errors, xlabel=order, **error)
    return charts
