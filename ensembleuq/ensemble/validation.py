"""Check the arguments of `EnsembleRegressor`'s methods."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    column_or_1d,
    validate_data,
)

from ensembleuq.censoring import check_sides, split_censored


def validate_inputs(model: Any, X: Any, reset: bool) -> Any:
    """A matrix for this package's models. Other members get a table as it came, and judge it."""
    kinds = model.estimator if isinstance(model.estimator, list | tuple) else [model.estimator]
    options = {"reset": reset, "ensure_min_samples": 1 + reset}
    if all(kind is None or type(kind).__module__.startswith("ensembleuq.") for kind in kinds):
        return validate_data(model, X, dtype=float, order="C", **options)
    checked = validate_data(model, X, dtype=None, ensure_all_finite=False, **options)
    return X if hasattr(X, "columns") else checked


def validate_results(
    y: ArrayLike, censored: ArrayLike | None, X: Any, to_fit: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The results as numbers, and their censoring directions."""
    y, directions = split_censored(y)
    target = column_or_1d(check_array(y, dtype=float, ensure_2d=False, input_name="y"), warn=True)
    check_consistent_length(X, target)
    return target, check_sides(directions if censored is None else censored, len(target), to_fit)


def convert_to_matrix(X: Any) -> np.ndarray | None:
    """None for a pipeline's table with text or missing values."""
    try:
        return check_array(X, dtype=float)
    except TypeError, ValueError:
        return None


def convert_like(matrix: np.ndarray, template: Any) -> Any:
    """`matrix` as the same kind of table as `template`, with its column names."""
    if not hasattr(template, "columns"):
        return matrix
    return type(template)(dict(zip(template.columns, matrix.T, strict=True)))
