"""Ensembles with out-of-bag prediction intervals."""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ensembleuq.ensemble.bagging import BaggingMethod
from ensembleuq.ensemble.bags import encode_groups
from ensembleuq.ensemble.blend.method import BlendMethod
from ensembleuq.ensemble.bounds import (
    censor_at_bounds,
    check_bounds,
    drop_violated_bounds,
    infer_bounds,
)
from ensembleuq.ensemble.calibration import Calibration, Forecast
from ensembleuq.ensemble.dependence import DetectedGroups
from ensembleuq.ensemble.imputation import impute_censored
from ensembleuq.ensemble.members import MemberTrainer
from ensembleuq.ensemble.method import Dependence, EnsembleFit, Method, Predictor, map_row_blocks
from ensembleuq.ensemble.online.tracker import Batch, Tracker
from ensembleuq.ensemble.reversion import ScaleReversion
from ensembleuq.ensemble.validation import (
    convert_like,
    convert_to_matrix,
    validate_inputs,
    validate_results,
)
from ensembleuq.parallel import single_threaded

IMPUTATION_COUNT = 2


class IntervalPrediction(NamedTuple):
    """What `EnsembleRegressor.predict` returns when it is given a `confidence_level`."""

    prediction: np.ndarray
    interval: np.ndarray

    @property
    def ndim(self) -> int:
        """`TransformedTargetRegressor` asks for this, so here is where to refuse it."""
        raise AttributeError(
            "predict(confidence_level=...) returns (prediction, interval), which is not an array. "
            "With a TransformedTargetRegressor, call its regressor_.predict_interval, and pass "
            "each end to its transformer_.inverse_transform."
        )


class EnsembleRegressor(RegressorMixin, BaseEstimator):
    """An ensemble whose intervals for a new observation are calibrated on left-out rows.

    With no `estimator` it is the method that the book recommends: small Bayesian networks blended
    with a Gaussian process, and intervals that widen where the errors are larger. It takes up to
    500 inputs, or a spectrum of 5000 wavelengths.

    With an `estimator` it is plain bagging: bootstrap samples, the members' mean, and
    intervals of one width. Either way the coverage is measured, not proven.

    Parameters
    ----------
    estimator : regressor or list of regressors, optional
        The members of a list take turns. A pipeline gets X as it came, with any text and gaps.
    n_estimators : int, optional
        By default 20 for the recommended method (at least 5), 50 of one regressor, and one of
        each in a list.
    n_jobs : int, optional
        By default, every core. The results do not depend on it.
    random_state : int, optional
        Draws the bags, and every member's own `random_state`.
    verbose : bool
        Show a progress bar.
    bounds : (low, high), optional
        The values that the target can take, with None for an open end. Predictions and intervals
        stay within them. By default, a floor of 0 or a ceiling of 1 or 100 is inferred if the
        results pile up against it; ``(None, None)`` prevents that.

    Attributes
    ----------
    estimators_ : list
        The fitted members.
    oob_prediction_ : ndarray
        Each training row's prediction from fits that left it out; NaN if there were none. It
        is not clipped to the bounds.
    bounds_ : (float, float)
        The declared or inferred bounds, infinite at an open end.
    time_ordered_ : bool
        Whether the rows were held out in blocks, because you said so or their errors did.
    tracker_ : Tracker or None
        The latest rows and the correction learned from them, for `update`.
    relatives_ : DetectedGroups or None
        The groups that the fit found by itself: `groups` numbers them, and `shared` lists the
        inputs on which their rows agree.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(0, 3, (200, 1))
    >>> model = EnsembleRegressor(random_state=0).fit(X, X[:, 0] ** 2 + rng.normal(0, 0.5, 200))
    >>> model.predict_interval([[2.0]], confidence_level=0.95).round()
    array([[3., 5.]])
    """

    predictor_: Predictor
    calibration_: Calibration
    relatives_: DetectedGroups | None
    reversion_: ScaleReversion | None
    tracker_: Tracker | None
    __metadata_request__fit = {"groups": True}  # as for GroupKFold: dropping them would leak
    __metadata_request__predict = {"confidence_level": True}

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
        bounds: tuple[float | None, float | None] | None = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.bounds = bounds

    @property
    def estimators_(self) -> list[Any]:
        return self.predictor_.members

    @property
    def novelty_detector_(self) -> Any:
        return getattr(self.predictor_, "novelty_detector", None)

    @single_threaded()
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        time_ordered: bool = False,
        censored: ArrayLike | None = None,
    ) -> Self:
        """Train the members, and calibrate on the rows that each left out.

        Without `groups` and `time_ordered`, the recommended method looks for both in the data.
        To declare the rows independent, give each its own group.

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
            The inputs.
        y : array-like
            The results. One beyond the instrument's range may be text, such as ``"<0.1"``.
        groups : array-like, optional
            A label per row, such as the board that a specimen came from. A group leaves the bag
            as a whole, and the intervals are for a row of a new group.
        time_ordered : bool
            The rows are in time order. They leave the bag in ten contiguous blocks, and the
            intervals are for later rows, up to about as many again.
        censored : array-like, optional
            Per row: -1 if the true result lies below `y`, 1 if above, and 0 if `y` was measured.
        """
        if y is None:
            validate_data(self, X, y)  # for scikit-learn's own error
        inputs, method = validate_inputs(self, X, reset=True), self._build_method()
        target, directions = validate_results(y, censored, inputs, to_fit=True)
        if self.bounds is None:
            bounds = infer_bounds(target, directions)
        else:
            bounds = check_bounds(self.bounds, target)
        directions = censor_at_bounds(target, directions, bounds)
        if groups is None and not time_ordered:
            dependence = method.detect_dependence(inputs, target)
        else:
            codes = None if groups is None else encode_groups(groups, len(target))
            dependence = Dependence(codes, bool(time_ordered))

        rng, results = np.random.default_rng(self.random_state), target
        for _ in range(IMPUTATION_COUNT * directions.any()):
            pilot = method.fit(inputs, results, dependence._replace(detected_groups=None), rng)
            results = impute_censored(target, directions, pilot.oob_prediction, rng)
        fit = method.fit(inputs, results, dependence, rng)
        self._store_fit(fit, dependence)
        self.calibration_, self.bounds_, self.tracker_ = fit.calibration, bounds, None
        self.reversion_ = ScaleReversion.from_fit(results, fit) if self.time_ordered_ else None
        if (matrix := convert_to_matrix(inputs)) is not None:
            codes = np.arange(len(results)) if dependence.groups is None else dependence.groups
            self.tracker_ = Tracker.from_fit(matrix, results, codes, fit, self.time_ordered_)
        return self

    @single_threaded()
    def update(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        censored: ArrayLike | None = None,
    ) -> Self:
        """Learn from newly measured rows, in time order, and return the model.

        The predictions then follow the process's latest level and slopes, and the intervals its
        latest errors. They are for about as many further rows as this call had. Now and then the
        members are trained again. After an error or an interrupt the model is as it was.

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
            Rows that the model has not had before.
        y, groups, censored : array-like
            As for `fit`.
        """
        inputs = self._validate_inputs(X)
        if self.tracker_ is None:
            raise ValueError("This model kept no numeric rows, so it cannot be updated; fit anew.")
        matrix = check_array(inputs, dtype=float, input_name="X")
        target, directions = validate_results(y, censored, inputs, to_fit=False)
        if self.bounds is None:
            bounds = drop_violated_bounds(self.bounds_, target, directions)
        else:
            bounds = check_bounds(self.bounds, target)
        codes = None if groups is None else encode_groups(groups, len(target), min_groups=1)

        def fit_rows(rows: np.ndarray, results: np.ndarray, dependence: Dependence) -> EnsembleFit:
            rng = np.random.default_rng(self.random_state)
            return self._build_method().fit(convert_like(rows, inputs), results, dependence, rng)

        uncorrected = self._forecast_uncorrected(inputs)._replace(bounds=bounds)
        batch = Batch(matrix, target, directions, codes)
        issued = self._correct_forecast(matrix, uncorrected)
        result = self.tracker_.apply_update(batch, uncorrected, issued, fit_rows)
        if result.refit:
            self._store_fit(result.refit, Dependence(time_ordered=True))
        self.tracker_, self.calibration_, self.bounds_ = result.tracker, result.calibration, bounds
        self.reversion_ = None  # the tracker's correction now follows the drift
        return self

    def predict(self, X: ArrayLike, confidence_level: ArrayLike | None = None) -> Any:
        """The ensemble's prediction for each row.

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
            The rows to predict.
        confidence_level : float or list of float, optional
            Return (prediction, interval) instead. A `Pipeline` passes this keyword on.
        """
        forecast = self.forecast(X)
        if confidence_level is None:
            return forecast.bounded_prediction
        return IntervalPrediction(forecast.bounded_prediction, forecast.interval(confidence_level))

    def predict_members(self, X: ArrayLike) -> np.ndarray:
        """Each member's prediction, of shape (rows, members). Their mean is `predict`.

        In the recommended method, the blend shifts all of a row's networks by the same amount.

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
            The rows to predict.
        """
        blocks = map_row_blocks(self._predict_members, self._validate_inputs(X), self.n_jobs)
        return np.concatenate(blocks)

    def predict_interval(
        self, X: ArrayLike, confidence_level: ArrayLike = 0.95, side: str = "both"
    ) -> np.ndarray:
        """Bounds on a new observation, of shape (rows, 2).

        Raises ValueError if there were too few rows, or groups, for the level: 19 for 95%.

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
            The rows to predict.
        confidence_level : float or list of float
            With a list, the result has shape (rows, 2, levels).
        side : {"both", "lower", "upper"}
            A one-sided bound leaves the other end infinite.
        """
        return self.forecast(X).interval(confidence_level, side)

    def forecast(self, X: ArrayLike) -> Forecast:
        """Evaluate the ensemble once, for predictions, intervals and probabilities alike.

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
            The rows to predict.
        """
        inputs = self._validate_inputs(X)
        return self._correct_forecast(inputs, self._forecast_uncorrected(inputs))

    def predict_gradient(self, X: ArrayLike) -> np.ndarray:
        """Exact derivatives of the prediction, of shape (rows, inputs), in the user's units.

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
            The rows to predict.
        """
        inputs = self._validate_inputs(X)
        blocks = map_row_blocks(self.predictor_.compute_gradient, inputs, self.n_jobs)
        gradient = np.concatenate(blocks)
        if self.tracker_:
            gradient = self.tracker_.correct_gradient(inputs, gradient)
        if np.isfinite(self.bounds_).any():
            forecast = self.forecast(X)
            gradient[forecast.prediction != forecast.bounded_prediction] = 0
        return gradient

    def _build_method(self) -> Method:
        trainer = MemberTrainer(self.n_estimators, self.n_jobs, self.verbose)
        if self.estimator is None:
            return BlendMethod(trainer, self.random_state)
        return BaggingMethod(self.estimator, trainer)

    def _store_fit(self, fit: EnsembleFit, dependence: Dependence) -> None:
        self.predictor_ = fit.predictor
        self.oob_prediction_, self.oob_scale_ = fit.oob_prediction, fit.oob_scale
        self.time_ordered_, self.relatives_ = dependence.time_ordered, dependence.detected_groups

    def _validate_inputs(self, X: ArrayLike) -> Any:
        check_is_fitted(self, "calibration_")
        return validate_inputs(self, X, reset=False)

    def _forecast_uncorrected(self, X: Any) -> Forecast:
        blocks = map_row_blocks(partial(_predict_mean_and_scale, self.predictor_), X, self.n_jobs)
        mean, scale = np.concatenate(blocks, axis=1)
        return Forecast(mean, scale, self.calibration_, self.bounds_)

    def _correct_forecast(self, X: Any, forecast: Forecast) -> Forecast:
        if self.reversion_:
            return self.reversion_.apply(forecast)
        return self.tracker_.correct_forecast(X, forecast) if self.tracker_ else forecast

    def _predict_members(self, X: Any) -> np.ndarray:
        mean, scale, member_offsets = self.predictor_.predict(X)
        forecast = self._correct_forecast(X, Forecast(mean, scale, self.calibration_, self.bounds_))
        return forecast.bounded_prediction[:, None] + member_offsets


def _predict_mean_and_scale(predictor: Predictor, X: Any) -> tuple[np.ndarray, np.ndarray]:
    """Without the members' offsets, which would take most of the memory."""
    return predictor.predict(X)[:2]
