"""The report's table of effect curves: how the prediction follows each input."""

from math import floor, log10
from typing import NamedTuple

import numpy as np

from ensembleuq.diagnostics import vif
from ensembleuq.plant.explainer import Explainer, Predictor
from ensembleuq.plant.reporting.formatting import format_number
from ensembleuq.scaling import Scaling
from ensembleuq.tables.text import listed

MAX_CURVES = 12
MAX_SCREENED = 40  # inputs; of a wider table, those that are strongest on `SCREENING_ROWS` rows
SCREENING_ROWS = 2
BACKGROUND_ROWS = 40  # over which a curve is averaged
MAX_SETTINGS = 20  # a column with more distinct values is continuous
MIN_PROMINENCE = 0.15  # of a curve's span: a peak must stand this far above both ends
HIGH_VIF = 5


class Effect(NamedTuple):
    """`x` and `y` place the curve's points between 0 and 1, on one `y` scale for all inputs."""

    name: str
    span: float
    x: np.ndarray
    y: np.ndarray
    ends: tuple[str, str] | None  # a number's lowest and highest value; None for a category
    description: str


def compute_effects(
    explainer: Explainer, predict: Predictor, X: np.ndarray, min_span: float
) -> list[Effect]:
    """Partial dependence on the strongest inputs. A span under `min_span` is "little effect"."""

    def compute_curves(names: list[str], row_count: int, max_count: int) -> dict[str, np.ndarray]:
        rows = select_background(X, row_count)
        curves = {name: explainer.compute_ice_curves(predict, rows, name).mean(0) for name in names}
        return dict(sorted(curves.items(), key=lambda item: -np.ptp(item[1]))[:max_count])

    names = list(explainer.inputs)
    if len(names) > MAX_SCREENED:
        names = list(compute_curves(names, SCREENING_ROWS, MAX_SCREENED))
    curves = compute_curves(names, BACKGROUND_ROWS, MAX_CURVES)
    height = max(map(np.ptp, curves.values())) or 1.0
    inflation = _compute_inflation(explainer, X)
    effects = []
    for name, curve in curves.items():
        values = np.array(explainer.inputs[name].values)
        if values.dtype.kind in "OU":
            order = np.argsort(-curve)
            curve, x = curve[order], (np.arange(len(curve)) + 0.5) / len(curve)
            ends, description = None, _describe_ranking(values[order].tolist(), curve)
        else:
            x, labels = (values - values[0]) / (np.ptp(values) or 1), _format_grid(values)
            ends, description = (labels[0], labels[-1]), _describe_shape(labels, curve)
        description = description if np.ptp(curve) >= min_span else "Little effect."
        description += _describe_collinearity(explainer, name, inflation.get(name, 0))
        y = 0.5 + (curve - curve.min() - np.ptp(curve) / 2) / height
        effects.append(Effect(name, float(np.ptp(curve)), x, y, ends, description))
    return effects


def select_background(X: np.ndarray, row_count: int) -> np.ndarray:
    """Rows that stand for all of `X`, whatever its order.

    Each next row is the one that best restores the table's means and variances (herding). The
    continuous columns are then shifted to its means, which makes a product of two inputs exact.
    """
    if len(X) <= row_count:
        return X
    X = X[np.lexsort(X.T)]
    scores = Scaling.from_data(X).standardise(X)
    moments = np.c_[scores, (scores**2 - (scores**2).mean(axis=0)) / 3]
    norms, excess, indices = np.vecdot(moments, moments), np.zeros(moments.shape[1]), []
    for _ in range(row_count):
        indices.append(index := np.argmin(norms + 2 * moments @ excess))
        excess += moments[index]
        norms[index] = np.inf
    is_continuous = [len(np.unique(column)) > MAX_SETTINGS for column in X.T]
    return X[indices] + (X.mean(axis=0) - X[indices].mean(axis=0)) * is_continuous


def _compute_inflation(explainer: Explainer, X: np.ndarray) -> dict[str, float]:
    """The variance inflation factor of each number. A sensor's other windows are left out."""
    grids = explainer.inputs.values()
    extra = [i for grid in grids if not isinstance(grid.values[0], str) for i in grid.columns[1:]]
    kept = np.setdiff1d(np.arange(X.shape[1]), extra)
    factors = dict(zip(kept, vif(X[:, kept]).to_numpy(), strict=True))
    return {
        name: factors[grid.columns[0]]
        for name, grid in explainer.inputs.items()
        if len(np.intersect1d(grid.columns, kept)) == 1
    }


def _format_grid(values: np.ndarray) -> list[str]:
    """Plain numbers, to three digits of their range."""
    decimals = max(2 - floor(log10(np.ptp(values) or 1)), 0)
    texts = [f"{value:z,.{decimals}f}" for value in values]
    return [text.rstrip("0").rstrip(".") for text in texts] if decimals else texts


def _describe_shape(labels: list[str], curve: np.ndarray) -> str:
    """Word a curve.

    >>> _describe_shape(["1", "2", "3"], np.array([0.0, 5, 1]))
    'Highest near 2.'
    """
    extrema = [
        f"{word} near {labels[np.argmax(sign * curve)]}"
        for word, sign in [("highest", 1), ("lowest", -1)]
        if max(sign * curve) - max(sign * curve[[0, -1]]) > MIN_PROMINENCE * np.ptp(curve)
    ]
    trend = "rises" if curve[-1] > curve[0] else "falls"
    return f"{', '.join(extrema) or trend}.".capitalize()


def _describe_ranking(labels: list[str], curve: np.ndarray) -> str:
    steps = zip(labels[1:], curve[0] - curve[1:], strict=True)
    lower = listed([f"{format_number(step, 2)} lower for {label}" for label, step in steps], 5)
    return f"Highest for {labels[0]}; {lower}."


def _describe_collinearity(explainer: Explainer, name: str, inflation: float) -> str:
    group = next(names for names in explainer.correlated_groups if name in names)
    if others := [other for other in group if other != name]:
        return f" Moves with {listed(others, 3)}; their effects cannot be told apart."
    if inflation > HIGH_VIF:
        factor = format_number(inflation)
        return f" Moves with other inputs (VIF {factor}); their effects cannot be told apart."
    return ""
