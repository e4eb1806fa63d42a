"""The delete-one jackknife of a model's predictions."""

from math import ceil
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import check_consistent_length

from ensembleuq.ensemble.members import clone_with_seed, fit_members, predict_members
from ensembleuq.models.network import NetworkRegressor, resume_network

MAX_ROWS = 10_000
REFITS_AT_ONCE = 500  # their row lists are the only memory that grows with the square of the rows
# More steps let a refit wander to another optimum; so does the loss of one row among too few.
RESUMED_STEPS = 3
MIN_RESUMED_ROWS = 50
MIN_ROWS_PER_WEIGHT = 1.5


def jackknife_predictions(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    X_new: ArrayLike | None = None,
    n_jobs: int | None = None,
    from_scratch: bool = False,
) -> np.ndarray:
    """Predictions at `X_new` (default `X`); column i comes from the refit without row i.

    The refits are those of `jackknife_variance`. To measure held-out error, set `from_scratch`:
    a network that resumes from the full fit has seen the row.

    Parameters
    ----------
    estimator, X, y, X_new, n_jobs, from_scratch
        As for `jackknife_variance`.
    """
    check_consistent_length(X, y)
    n_rows = len(np.asarray(y))
    if not 2 <= n_rows <= MAX_ROWS:
        raise ValueError(f"The jackknife refits once per row: it takes 2 to {MAX_ROWS} rows.")
    # One seed for all refits: their differences should come from the rows, not from the starts.
    estimator = clone_with_seed(estimator, np.random.default_rng(), keep=True)
    full_fit = None if from_scratch else _fit_to_resume(estimator, X, y, n_rows)
    rows, columns = np.arange(n_rows), []
    for omitted in np.array_split(rows, ceil(n_rows / REFITS_AT_ONCE)):
        train = [np.delete(rows, row) for row in omitted]
        if full_fit is None:
            refits = fit_members([estimator] * len(train), X, y, train, n_jobs)
        else:
            refits = resume_network(full_fit, X, y, train, RESUMED_STEPS, n_jobs)
        columns.append(predict_members(refits, X if X_new is None else X_new))
    return np.hstack(columns)


def jackknife_variance(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    X_new: ArrayLike | None = None,
    n_jobs: int | None = None,
    from_scratch: bool = False,
) -> np.ndarray:
    """Delete-one variance of the prediction at each row of `X_new` (default `X`).

    If the rows are independent draws, its root estimates the prediction's standard error, which
    gives a confidence interval for the fitted curve. It leaves out the noise of a new observation:
    for a prediction interval, use `EnsembleRegressor.predict_interval`. Any regressor will do, on
    at most 10,000 rows.

    Networks trained anew end in different optima, and the formula inflates that scatter to many
    times the real variance. So the refits of a `NetworkRegressor` take three steps from its fit
    to all rows, with that fit's weight decay. They start anew with `from_scratch=True`, or if the
    network stops early or at a goal, or has fewer than 50 rows or 1.5 per effective weight.

    Parameters
    ----------
    estimator : regressor
        Copies of it are fitted.
    X, y : array-like
        The training inputs and results.
    X_new : array-like, optional
        The rows to predict.
    n_jobs : int, optional
        By default, every core. The results do not depend on it.
    from_scratch : bool
        Train every refit of a network anew.

    Examples
    --------
    The jackknife variance of a mean is the sample variance over n.

    >>> from sklearn.dummy import DummyRegressor
    >>> jackknife_variance(DummyRegressor(), np.zeros((3, 1)), [0, 3, 6], [[0]])
    array([3.])
    """
    predictions = jackknife_predictions(estimator, X, y, X_new, n_jobs, from_scratch)
    return (predictions.shape[1] - 1) * predictions.var(axis=1)


def _fit_to_resume(
    estimator: Any, X: ArrayLike, y: ArrayLike, n_rows: int
) -> NetworkRegressor | None:
    """The fit to all rows, if it is a network near an optimum that one row moves only a little."""
    if type(estimator) is not NetworkRegressor or n_rows < MIN_RESUMED_ROWS:
        return None
    if estimator.early_stopping or estimator.goal:
        return None
    network = clone(estimator).fit(X, y)
    return network if n_rows >= MIN_ROWS_PER_WEIGHT * network.n_effective_weights_ else None
