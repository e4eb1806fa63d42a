"""An evolutionary search for the best inputs and transforms."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import differential_evolution
from sklearn import get_config
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from ensembleuq.checks import draw_seed
from ensembleuq.models.cascade import validation_folds
from ensembleuq.models.genetic import evolve_subset
from ensembleuq.scaling import Scaling

# Each transform and its derivative, of an input whose training range is mapped to 0..1.
TRANSFORMS: dict[str, tuple[Callable, Callable]] = {
    "linear": (lambda u: u, np.ones_like),
    "square": (np.square, lambda u: 2 * u),
    "tanh": (lambda u: np.tanh(2 * u), lambda u: 2 - 2 * np.tanh(2 * u) ** 2),
}
_MAX_INPUTS = 30  # the population and the number of generations both grow with the inputs


class TransformedInputRegressor(RegressorMixin, BaseEstimator):
    """Fit a regressor on inputs that are each left straight, squared or passed through tanh.

    Each input's training range is first mapped to 0..1, where u² bends upward and tanh(2u)
    levels off. The choice has one gene per input, and is bred by SciPy's differential evolution
    (mutation, crossover and selection in a population). Its fitness is the cross-validated
    error of a linear regression on the transformed inputs. At most 30 inputs are accepted.

    Parameters
    ----------
    estimator : regressor
        A copy is fitted on the transformed inputs.
    random_state : int, RandomState or None
        Seeds the folds and the search.
    select_inputs : bool
        If true, a genetic algorithm picks any subset of all transforms of all inputs, with the
        same fitness. It can then drop an input, or use it more than once. Neither search is
        exhaustive, so another seed may find another choice.

    Attributes
    ----------
    transforms_ : list of str
        ``"linear"``, ``"square"`` or ``"tanh"`` for each input. With `select_inputs`, each input
        has a list of them instead, which is empty if the input was dropped.
    validation_rmse_ : float
        The winner's fitness. Having been minimised, it flatters the error on new rows.
    n_tried_ : int
        How many different choices the search scored.
    estimator_ : regressor

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> X = np.random.default_rng(0).uniform(size=(100, 3))
    >>> y = X[:, 0] ** 2 - X[:, 1] + np.tanh(2 * X[:, 2])
    >>> TransformedInputRegressor(LinearRegression(), random_state=0).fit(X, y).transforms_
    ['square', 'linear', 'tanh']
    >>> y = X[:, 0] - X[:, 0] ** 2 + X[:, 1]
    >>> model = TransformedInputRegressor(LinearRegression(), 0, select_inputs=True)
    >>> model.fit(X, y).transforms_
    [['linear', 'square'], ['linear'], []]
    """

    __metadata_request__fit = {"groups": True}
    __metadata_request__predict = {"confidence_level": True}

    def __init__(
        self, estimator: Any, random_state: Any = None, *, select_inputs: bool = False
    ) -> None:
        self.estimator = estimator
        self.random_state = random_state
        self.select_inputs = select_inputs

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Search for the transforms, then fit the estimator.

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
            The inputs, as finite numbers.
        y : array-like
            The measured results.
        groups : array-like, optional
            A label per row. Rows that share one are held out together,
            by the search and by an estimator that takes `groups`.
        """
        inputs, target = validate_data(
            self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2
        )
        if inputs.shape[1] > _MAX_INPUTS:
            raise ValueError(
                f"The search takes at most {_MAX_INPUTS} inputs; got {inputs.shape[1]}. "
                "Select the inputs first."
            )
        self.scaling_ = Scaling(inputs.min(axis=0), np.ptp(inputs, axis=0))
        unit = self.scaling_.standardise(inputs)
        seed = draw_seed(self.random_state)
        folds = validation_folds(inputs, target, groups, seed)
        self.transforms_, self.validation_rmse_, self.n_tried_ = _search_transforms(
            unit, target, folds, seed, self.select_inputs
        )
        keywords = [] if groups is None else _find_group_keywords(self.estimator)
        self.estimator_ = clone(self.estimator).fit(
            _apply_transforms(self.transforms_, unit), target, **dict.fromkeys(keywords, groups)
        )
        return self

    def transform_inputs(self, X: ArrayLike) -> NDArray:
        """The columns that the estimator receives, in the order of `transforms_`.

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
            The inputs, as finite numbers.
        """
        unit = self._to_unit_range(X)
        return _apply_transforms(self.transforms_, unit)

    def predict(self, X: ArrayLike, **options: Any) -> Any:
        """Predict the target for each row.

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
            The inputs, as finite numbers.
        **options
            Passed to the estimator's `predict`, such as `confidence_level`.
        """
        inputs = self.transform_inputs(X)
        return self.estimator_.predict(inputs, **options)

    @available_if(lambda self: hasattr(self.estimator, "predict_interval"))
    def predict_interval(
        self, X: ArrayLike, confidence_level: ArrayLike = 0.95, side: str = "both"
    ) -> NDArray:
        """The estimator's intervals.

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
            The inputs, as finite numbers.
        confidence_level, side
            As for `EnsembleRegressor.predict_interval`.
        """
        inputs = self.transform_inputs(X)
        return self.estimator_.predict_interval(inputs, confidence_level, side)

    @available_if(lambda self: hasattr(self.estimator, "predict_gradient"))
    def predict_gradient(self, X: ArrayLike) -> NDArray:
        """Exact derivatives with respect to the original inputs, of shape (rows, inputs).

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
            The inputs, as finite numbers.
        """
        unit = self._to_unit_range(X)
        outer = self.estimator_.predict_gradient(_apply_transforms(self.transforms_, unit))
        by_term = outer * _apply_transforms(self.transforms_, unit, derivative=True)
        input_indices = [index for index, _ in _list_terms(self.transforms_)]
        return by_term @ np.eye(unit.shape[1])[input_indices] * self.scaling_.gain

    def _to_unit_range(self, X: ArrayLike) -> NDArray:
        check_is_fitted(self)
        return self.scaling_.standardise(validate_data(self, X, dtype=np.float64, reset=False))


def _find_group_keywords(estimator: Any) -> list[str]:
    """The keywords under which an estimator's `fit` takes groups, in any step of a pipeline."""
    if not isinstance(estimator, Pipeline):
        return ["groups"] if has_fit_parameter(estimator, "groups") else []
    steps = [(name, step) for name, step in estimator.steps if hasattr(step, "fit")]
    names = [f"{name}__{key}" for name, step in steps for key in _find_group_keywords(step)]
    return ["groups"] if names and get_config()["enable_metadata_routing"] else names


def _list_terms(transforms: Sequence[str | list[str]]) -> list[tuple[int, str]]:
    """The input index and the transform of each column that the estimator receives."""
    return [
        (index, name)
        for index, names in enumerate(transforms)
        for name in ([names] if isinstance(names, str) else names)
    ]


def _apply_transforms(
    transforms: Sequence[str | list[str]], unit: NDArray, derivative: bool = False
) -> NDArray:
    terms = _list_terms(transforms)
    return np.column_stack([TRANSFORMS[name][derivative](unit[:, index]) for index, name in terms])


def _search_transforms(
    unit: NDArray, y: NDArray, folds: list, seed: int, select_inputs: bool
) -> tuple[list, float, int]:
    """Return the fittest transforms, their cross-validated RMSE and the number of choices tried."""
    row_count, input_count = unit.shape
    names = list(TRANSFORMS)
    candidates = _apply_transforms([names] * input_count, unit)
    columns = np.column_stack([candidates, np.ones(row_count), y - y.mean()])
    # Sums of products are all that a regression needs, so scoring costs the same for any rows.
    held_out = np.array([columns[test].T @ columns[test] for _, test in folds])
    training = held_out.sum(axis=0) - held_out + 1e-9 * np.eye(columns.shape[1])

    @cache
    def compute_rmse(candidate_indices: tuple[int, ...]) -> float:
        used = np.array([*candidate_indices, -2, -1])
        train, test = training[:, used[:, None], used], held_out[:, used[:, None], used]
        weights = np.full((len(folds), len(used)), -1.0)
        weights[:, :-1] = np.linalg.solve(train[:, :-1, :-1], train[:, :-1, -1:])[..., 0]
        return np.sqrt(max(np.einsum("fi,fij,fj->", weights, test, weights), 0) / row_count)

    spread = y.std() or 1

    def compute_loss(candidate_indices: NDArray) -> float:
        # Equally good choices must tie exactly, or rounding error would steer the search.
        return round(float(compute_rmse(tuple(candidate_indices.tolist())) / spread), 5)

    transforms: list
    if select_inputs:
        mask = evolve_subset(
            lambda mask: compute_loss(mask.nonzero()[0]), candidates.shape[1], seed
        )
        transforms = [list(compress(names, genes)) for genes in mask.reshape(input_count, -1)]
        best = mask.nonzero()[0]
    else:
        offsets = len(names) * np.arange(input_count)
        genes = differential_evolution(
            lambda population: [compute_loss(offsets + row) for row in population.T.astype(int)],
            bounds=[(0, len(names) - 1)] * input_count,
            integrality=True,
            strategy="rand1bin",
            popsize=10,
            maxiter=10 * input_count,
            tol=0,
            polish=False,
            vectorized=True,
            updating="deferred",
            rng=seed,
        ).x.astype(int)
        transforms, best = [names[gene] for gene in genes], offsets + genes
    return transforms, compute_rmse(tuple(best.tolist())), compute_rmse.cache_info().currsize
