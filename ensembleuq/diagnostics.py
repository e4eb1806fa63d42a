"""Checks on a linear regression: collinearity, analysis of variance and residuals."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array, check_X_y
lazy from statsmodels.regression.linear_model import OLS

# A combination of unit-length columns that is shorter than this is rounding error.
_NEGLIGIBLE = 1e-7


def vif(X: ArrayLike) -> pd.Series:
    """Variance inflation factor of each column: 1 / (1 - R²) on the others and an intercept.

    Parameters
    ----------
    X : DataFrame or array of shape (rows, inputs)
        Finite numbers.

    Returns
    -------
    Series
        One factor per column: 1 for a column unrelated to the rest, and infinite for one that
        is constant or an exact combination of others. Above 5 to 10, the data can hardly tell
        that column's effect from its neighbours'.

    Examples
    --------
    >>> vif(pd.DataFrame({"a": [1, 2, 3, 4], "twice a": [2, 4, 6, 8], "c": [1, 0, 0, 1]}))
    a          inf
    twice a    inf
    c          1.0
    Name: VIF, dtype: float64
    """
    columns = _unit_columns(check_array(X, dtype=float, input_name="X"))
    # One decomposition serves every column, where the definition needs a regression for each.
    _, lengths, directions = np.linalg.svd(np.linalg.qr(columns, mode="r"))
    rank = np.count_nonzero(lengths > _NEGLIGIBLE)
    factors = np.sum((directions[:rank] / lengths[:rank, None]) ** 2, axis=0)
    factors[np.linalg.norm(directions[rank:], axis=0) > 10 * _NEGLIGIBLE] = np.inf
    return pd.Series(factors, index=getattr(X, "columns", None), name="VIF")


def anova(X: ArrayLike, y: ArrayLike) -> pd.DataFrame:
    """Type II analysis of variance of a regression of `y` on the columns of `X`.

    Each input is tested by what the fit loses when that input alone is left out, so the order
    of the columns does not matter. The p-values assume independent rows.

    Parameters
    ----------
    X : DataFrame or array of shape (rows, inputs)
        Finite numbers. An intercept is added.
    y : array of shape (rows,)
        The target.

    Returns
    -------
    DataFrame
        Columns ``sum_sq``, ``df``, ``F`` and ``p``; a row per input, then one for the residual.

    Examples
    --------
    >>> X = pd.DataFrame({"Temp (°C)": [0, 0, 1, 1], "C": [0, 1, 0, 1]})
    >>> anova(X, [0, 1, 4, 7]).round(2)
               sum_sq  df     F     p
    Temp (°C)    25.0   1  25.0  0.13
    C             4.0   1   4.0  0.30
    Residual      1.0   1   NaN   NaN
    """
    fit = _least_squares(X, y)
    # For a term with one degree of freedom, F is the square of its coefficient's t.
    ratios = fit.tvalues[1:] ** 2
    return pd.DataFrame(
        {
            "sum_sq": [*ratios * fit.mse_resid, fit.ssr],
            "df": [1] * len(ratios) + [int(fit.df_resid)],
            "F": [*ratios, np.nan],
            "p": [*fit.pvalues[1:], np.nan],
        },
        index=[*getattr(X, "columns", range(len(ratios))), "Residual"],
    )


def standardised_residuals(X: ArrayLike, y: ArrayLike) -> pd.Series:
    """Residuals of a regression of `y` on `X`, each divided by its own standard error.

    These are the internally studentised residuals, e / (s √(1 - leverage)).

    Parameters
    ----------
    X : DataFrame or array of shape (rows, inputs)
        Finite numbers. An intercept is added.
    y : array of shape (rows,)
        The target.

    Returns
    -------
    Series
        One value per row; NaN for a row that the fit must pass through whatever its target.

    Examples
    --------
    >>> standardised_residuals([[0], [0], [1], [1]], [1, 3, 4, 6]).round(2).tolist()
    [-1.0, 1.0, -1.0, 1.0]
    """
    fit = _least_squares(X, y)
    freedom = 1 - fit.get_influence().hat_matrix_diag
    freedom[freedom < _NEGLIGIBLE] = np.nan
    return pd.Series(
        fit.resid / np.sqrt(fit.mse_resid * freedom),
        index=X.index if isinstance(X, pd.DataFrame) else None,
        name="standardised residual",
    )


def _least_squares(X: ArrayLike, y: ArrayLike) -> Any:
    inputs, target = check_X_y(X, y, dtype=float, y_numeric=True)
    n_rows, n_inputs = inputs.shape
    if n_rows < n_inputs + 2:
        raise ValueError(
            f"A regression on {n_inputs} inputs needs at least {n_inputs + 2} rows to estimate "
            f"its error; got {n_rows}."
        )
    if np.all(target == target[0]):
        raise ValueError("The target is constant, so there is no variation to explain.")
    factors = vif(X)
    if redundant := factors.index[np.isinf(factors)].tolist():
        raise ValueError(
            f"Columns {redundant} are constant or exact combinations of one another, so their "
            "effects cannot be told apart. Drop the redundant ones."
        )
    design = np.column_stack([np.ones(n_rows), _unit_columns(inputs)])
    return OLS(target.astype(float) - target[0], design).fit()


def _unit_columns(X: NDArray) -> NDArray:
    # Subtracting a row first makes a constant column exactly zero, which its mean may not.
    shifted = X - X[0]
    centred = shifted - shifted.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    return centred / np.where(lengths > 0, lengths, 1)
