"""Cascade-correlation: a network that grows one frozen unit at a time."""

from collections.abc import Iterator
from itertools import islice
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import leastsq
from scipy.special import expit
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, check_scalar, validate_data
lazy from sklearn.model_selection import GroupKFold

from ensembleuq.checks import check_output, draw_seed
from ensembleuq.copies import number_copies
from ensembleuq.scaling import Scaling

_FOLDS = 5
_MAX_STALLED_UNITS = 3  # added without a lower validation error, before growth stops
_CANDIDATE_STEPS = 60
# Penalties on squared weights, in standardised units. Without the first, units turn into steps.
_CANDIDATE_DECAY = 1.0
_OUTPUT_DECAY = 0.03


class CascadeRegressor(RegressorMixin, BaseEstimator):
    """Regression by Fahlman and Lebiere's cascade-correlation.

    The network starts with no hidden units. In each round a pool of tanh candidates, each fed
    by the inputs and all earlier units, is trained to correlate with the residual. The best one
    is frozen into the network, and the output weights alone are fitted again.

    Parameters
    ----------
    max_units : int
        The most hidden units that cross-validation may choose.
    n_units : int, optional
        Grow exactly this many units instead, without validation.
    n_candidates : int
        Size of the pool.
    criterion : {"partial", "covariance"}
        What a candidate maximises. ``"covariance"`` is the original: its absolute covariance
        with the residual. ``"partial"`` is its squared partial correlation with the residual,
        given the inputs and earlier units, which gives no credit for repeating them.
    output_activation : {"identity", "logistic"}
        A logistic output keeps every prediction within `output_range`.
    output_range : (low, high), optional
        The bounds of a logistic output; by default the range of the training target.
    random_state : int, RandomState or None
        Seeds the folds and the candidates' starting weights.

    Attributes
    ----------
    n_units_ : int
    hidden_weights_ : array of shape (units, 1 + inputs + units)
        A row per unit: its bias, then its weights on the standardised inputs and earlier units.
    output_weights_ : array of shape (1 + inputs + units,)
    validation_rmse_ : array
        Cross-validated error with 0, 1, 2, ... units; empty if the size was not validated.

    Examples
    --------
    >>> X = np.linspace(-1, 1, 50)[:, None]
    >>> CascadeRegressor(random_state=0).fit(X, X[:, 0] ** 2).predict([[0.7]]).round(1)
    array([0.5])
    """

    __metadata_request__fit = {"groups": True}

    def __init__(
        self,
        max_units: int = 30,
        *,
        n_units: int | None = None,
        n_candidates: int = 8,
        criterion: str = "partial",
        output_activation: str = "identity",
        output_range: tuple[float, float] | None = None,
        random_state: Any = None,
    ) -> None:
        self.max_units = max_units
        self.n_units = n_units
        self.n_candidates = n_candidates
        self.criterion = criterion
        self.output_activation = output_activation
        self.output_range = output_range
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Choose the size by five-fold cross-validation, then grow the network on all rows.

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
            The inputs, as finite numbers.
        y : array-like
            The measured results.
        groups : array-like, optional
            A label per row. Rows that share one are held out together.
        """
        self._check_parameters()
        inputs, target = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        target = target.astype(np.float64)
        self.input_scaling_ = Scaling.from_data(inputs)
        self.target_scaling_ = Scaling.from_data(target)
        bounds = (target.min(), target.max()) if self.output_range is None else self.output_range
        self.scaled_range_ = self.target_scaling_.standardise(np.array(bounds))
        scaled = self._scale(inputs)
        standard = self.target_scaling_.standardise(target)
        # One seed for every run, so that a validated size and a given size grow the same network.
        seed = draw_seed(self.random_state)

        self.n_units_, self.validation_rmse_ = self.n_units or 0, np.empty(0)
        if self.n_units is None and (folds := validation_folds(inputs, target, groups, seed)):
            errors = self._validate(scaled, standard, folds, seed)
            self.n_units_ = int(errors.argmin())
            self.validation_rmse_ = errors * self.target_scaling_.spread
        stages = islice(self._grow(scaled, standard, seed), self.n_units_, None)
        self.hidden_weights_, self.output_weights_ = next(stages)
        return self

    def predict(self, X: ArrayLike) -> NDArray:
        """Predict the target for each row.

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
            The inputs, as finite numbers.
        """
        output, _ = self._activate(self._compute_signals(X) @ self.output_weights_)
        return self.target_scaling_.restore(output)

    def predict_gradient(self, X: ArrayLike) -> NDArray:
        """Exact derivatives of the prediction in the user's units, of shape (rows, inputs).

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
            The inputs, as finite numbers.
        """
        signals = self._compute_signals(X)
        _, slope = self._activate(signals @ self.output_weights_)
        gradient = np.outer(slope, self.output_weights_)
        first_unit = 1 + self.n_features_in_
        for column, weights in reversed(list(enumerate(self.hidden_weights_, first_unit))):
            gradient += np.outer(gradient[:, column] * (1 - signals[:, column] ** 2), weights)
        return gradient[:, 1:first_unit] * self.input_scaling_.gain * self.target_scaling_.spread

    def _check_parameters(self) -> None:
        check_scalar(self.max_units, "max_units", Integral, min_val=0)
        check_scalar(self.n_candidates, "n_candidates", Integral, min_val=1)
        if self.n_units is not None:
            check_scalar(self.n_units, "n_units", Integral, min_val=0)
        if self.criterion not in ("partial", "covariance"):
            raise ValueError(f"criterion must be 'partial' or 'covariance'; got {self.criterion!r}")
        check_output(self.output_activation, self.output_range)

    def _scale(self, X: NDArray) -> NDArray:
        return np.column_stack([np.ones(len(X)), self.input_scaling_.standardise(X)])

    def _compute_signals(self, X: ArrayLike) -> NDArray:
        check_is_fitted(self)
        inputs = validate_data(self, X, dtype=np.float64, reset=False)
        return _signals(self._scale(inputs), self.hidden_weights_)

    def _activate(self, sums: NDArray) -> tuple[NDArray, NDArray]:
        """Return the output unit's value and slope."""
        if self.output_activation == "identity":
            return sums, np.ones_like(sums)
        low, high = self.scaled_range_
        share = expit(sums)
        return low + (high - low) * share, (high - low) * share * (1 - share)

    def _validate(self, X: NDArray, y: NDArray, folds: list, seed: int) -> NDArray:
        """Grow a network per fold, all in step, and return the held-out RMSE at each size."""
        growing = [self._grow(X[train], y[train], seed) for train, _ in folds]
        errors: list[float] = []
        for stages in islice(zip(*growing, strict=True), self.max_units + 1):
            sums = np.empty(len(y))
            for (hidden, output), (_, test) in zip(stages, folds, strict=True):
                sums[test] = _signals(X[test], hidden) @ output
            errors.append(np.sqrt(np.mean((self._activate(sums)[0] - y) ** 2)))
            if len(errors) - 1 - np.argmin(errors) >= _MAX_STALLED_UNITS:
                break
        return np.array(errors)

    def _grow(self, signals: NDArray, y: NDArray, seed: int) -> Iterator[tuple[NDArray, NDArray]]:
        """Yield the hidden and output weights of the network with 0, 1, 2, ... units."""
        rng = np.random.default_rng(seed)
        hidden, output = np.empty((0, signals.shape[1])), np.zeros(signals.shape[1])
        while True:
            output = self._fit_output(signals, y, output)
            yield hidden, output
            fitted, slope = self._activate(signals @ output)
            unit = self._best_candidate(signals, y - fitted, slope, rng)
            signals = np.column_stack([signals, np.tanh(signals @ unit)])
            hidden = np.column_stack([np.vstack([hidden, unit]), np.zeros(len(hidden) + 1)])
            output = np.append(output, 0)

    def _fit_output(self, signals: NDArray, y: NDArray, start: NDArray) -> NDArray:
        if self.output_activation == "identity":
            return _ridge_inverse(signals) @ y
        penalty = np.sqrt(_OUTPUT_DECAY) * np.eye(len(start))

        def residuals(weights: NDArray) -> NDArray:
            fitted, _ = self._activate(signals @ weights)
            return np.r_[fitted - y, penalty @ weights]

        def jacobian(weights: NDArray) -> NDArray:
            _, slope = self._activate(signals @ weights)
            return np.r_[signals * slope[:, None], penalty]

        return leastsq(residuals, start, Dfun=jacobian)[0]

    def _best_candidate(
        self, signals: NDArray, residual: NDArray, slope: NDArray, rng: np.random.Generator
    ) -> NDArray:
        """Train the whole pool at once by Rprop, which needs only the gradient's sign."""
        error = residual * Scaling.from_data(residual).gain
        if self.criterion == "covariance":
            error = error * slope - np.mean(error * slope)
        else:
            known = signals * slope[:, None]
            projector = _ridge_inverse(known)
        width = signals.shape[1]
        weights = rng.normal(scale=width**-0.5, size=(self.n_candidates, width))
        steps, direction = np.full(weights.shape, 0.1), np.zeros(weights.shape)
        for _ in range(_CANDIDATE_STEPS):
            weights += steps * direction
            values = np.tanh(weights @ signals.T)
            if self.criterion == "covariance":
                covariance = values @ error
                score, ascent = np.abs(covariance), np.sign(covariance)[:, None] * error
            else:
                effect = values * slope
                novel = effect - effect @ projector.T @ known.T
                covariance = novel @ error
                gain = (covariance / (np.vecdot(novel, effect) + _OUTPUT_DECAY))[:, None]
                score = gain[:, 0] * covariance
                ascent = 2 * gain * (error - gain * novel) * slope
            signs = np.sign((ascent * (1 - values**2)) @ signals - _CANDIDATE_DECAY * weights)
            agreement = signs * direction
            # Rprop: grow the step while a sign holds; halve it and skip an update after a flip.
            steps = np.minimum(steps * (1 + np.clip(agreement, -0.5, 0.2)), 0.5)
            direction = signs * (agreement >= 0)
        best = np.argmax(score - _CANDIDATE_DECAY / 2 * np.vecdot(weights, weights))
        # A unit and its mirror image score alike; rounding must not decide between them.
        return weights[best] * np.sign(covariance[best])


def validation_folds(X: NDArray, y: NDArray, groups: ArrayLike | None, seed: int) -> list:
    """Split the rows into at most five (train, test) pairs; none if there is a single row.

    Without `groups`, copies of a row stay together, so that a bootstrap sample is not validated
    on its own training rows.
    """
    if groups is None:
        groups = number_copies(X, y)
    elif len(np.unique(groups)) < 2:
        raise ValueError("Holding out whole groups needs at least 2 groups; got 1.")
    n_folds = min(_FOLDS, len(np.unique(groups)))
    if n_folds < 2:
        return []
    return list(GroupKFold(n_folds, shuffle=True, random_state=seed).split(X, y, groups))


def _ridge_inverse(signals: NDArray) -> NDArray:
    gram = signals.T @ signals + _OUTPUT_DECAY * np.eye(signals.shape[1])
    return np.linalg.inv(gram) @ signals.T


def _signals(inputs: NDArray, hidden: NDArray) -> NDArray:
    """Return the inputs followed by the value of each hidden unit."""
    signals = np.zeros((len(inputs), hidden.shape[1]), order="F")
    signals[:, : inputs.shape[1]] = inputs
    for column, weights in enumerate(hidden, inputs.shape[1]):
        signals[:, column] = np.tanh(signals[:, :column] @ weights[:column])
    return signals
