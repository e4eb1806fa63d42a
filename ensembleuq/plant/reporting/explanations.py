"""Word each row's largest Shapley values."""

from math import floor, log10

import numpy as np
import pandas as pd

from ensembleuq.plant.explainer import Explainer, MissingMasks
from ensembleuq.tables.text import listed

MAX_TERMS = 3  # of an explanation, and inputs named in each


def format_explanations(
    explainer: Explainer,
    shapley_values: pd.DataFrame,
    X: np.ndarray,
    masks: MissingMasks,
    error: float,
) -> list[str]:
    """Each row's largest values, to two digits of the typical `error`, and never as causes."""
    groups, masks = explainer.correlated_groups, explainer.merge_masks(masks)
    totals = np.column_stack([shapley_values[names].sum(axis=1) for names in groups])
    decimals = max(1 - floor(log10(error or 1)), 0)
    states = {
        name: np.where(
            masks.get(name, False), f"missing {name}", _describe_input(explainer, name, X)
        )
        for name in explainer.inputs
    }
    texts = []
    for row, sizes in enumerate(abs(totals)):
        terms = [
            f"{sizes[i]:.{decimals}f} {'higher' if totals[row, i] > 0 else 'lower'} with "
            + listed([states[name][row] for name in groups[i]], MAX_TERMS)
            for i in np.argsort(-sizes)[:MAX_TERMS]
            if sizes[i] > max(sizes.max(), error) / 10
        ]
        texts.append("; ".join(terms) or "near the typical prediction")
    return texts


def _describe_input(explainer: Explainer, name: str, X: np.ndarray) -> np.ndarray:
    """Describe one input in every row: "high glue" or "resin UF". A sensor's main window counts."""
    columns, values, encoded = explainer.inputs[name]
    if isinstance(values[0], str):
        states = np.full(len(X), f"unseen {name}", dtype=object)
        for label, code in zip(values, encoded, strict=True):
            states[(X[:, columns] == code).all(axis=1)] = f"{name} {label}"
        return states
    column = int(columns[0])
    departures = X[:, column] - explainer.typical[column]
    side = np.sign(departures).astype(int)
    return np.array([f"{word} {name}" for word in ("usual", "high", "low")], object)[side]
