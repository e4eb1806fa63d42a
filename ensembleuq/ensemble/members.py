"""Fit and query a list of regressors of any kind: our networks in batches, others one by one."""

from collections.abc import Sequence
from copy import copy
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from ensembleuq.ensemble.method import map_row_blocks, take_rows
from ensembleuq.models.network import (
    NetworkRegressor,
    fit_networks,
    network_gradients,
    predict_networks,
)
from ensembleuq.parallel import run_tasks


class MemberFit(NamedTuple):
    """Fitted members, and their (rows, members) predictions, masked where a row was in the bag."""

    members: list[Any]
    out_of_bag: np.ma.MaskedArray


class MemberTrainer(NamedTuple):
    """The parameters that every method shares. `member_count` is the user's `n_estimators`."""

    member_count: int | None
    n_jobs: int | None
    verbose: bool

    def build_members(
        self, kinds: Sequence[Any], default_count: int, min_count: int, rng: np.random.Generator
    ) -> list[Any]:
        """Seeded copies of `kinds`, in turn."""
        count = default_count if self.member_count is None else self.member_count
        if not kinds:
            raise ValueError("The list of estimators is empty.")
        if not isinstance(count, Integral) or count < min_count:
            raise ValueError(
                f"n_estimators must be a whole number from {min_count}, not {count!r}."
            )
        return [clone_with_seed(kinds[index % len(kinds)], rng) for index in range(count)]

    def fit(self, members: list[Any], X: Any, y: np.ndarray, counts: np.ndarray) -> MemberFit:
        """`counts` says how often each member draws each row."""
        train = [np.arange(len(y)).repeat(count) for count in counts]
        fitted = fit_members(members, X, y, train, self.n_jobs, self.verbose)
        blocks = map_row_blocks(partial(predict_finite_members, fitted), X, self.n_jobs)
        return MemberFit(fitted, np.ma.array(np.concatenate(blocks), mask=counts.T > 0))


def clone_with_seed(estimator: Any, rng: np.random.Generator, keep: bool = False) -> Any:
    """A copy with every `random_state` in it drawn from `rng`; with `keep`, only unset ones."""
    if type(estimator) is NetworkRegressor and not keep:  # cloning would take as long as training
        network = copy(estimator)
        network.random_state = int(rng.integers(2**31))
        return network
    seeds = {
        name: int(rng.integers(2**31))
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and not (keep and isinstance(value, int | np.integer))
    }
    return clone(estimator).set_params(**seeds)


def fit_members(
    estimators: Sequence[Any],
    X: ArrayLike,
    y: ArrayLike,
    train: Sequence[np.ndarray],
    n_jobs: int | None = None,
    verbose: bool = False,
) -> list[Any]:
    """Fitted copies of `estimators`, each on its own rows."""
    networks, others = _split_by_kind(estimators)
    fitted: dict[int, Any] = {}
    if networks:
        batch, rows = [estimators[i] for i in networks], [train[i] for i in networks]
        batch = fit_networks(batch, X, y, rows, n_jobs=n_jobs, verbose=verbose)
        fitted.update(zip(networks, batch, strict=True))
    if others:
        tasks = [(estimators[i], X, y, train[i]) for i in others]
        singles = run_tasks(_fit_member, tasks, n_jobs, "Training" if verbose else None)
        fitted.update(zip(others, singles, strict=True))
    return [fitted[i] for i in range(len(estimators))]


def predict_members(fitted: Sequence[Any], X: ArrayLike) -> np.ndarray:
    """Predictions of shape (rows, members)."""
    if _split_by_kind(fitted)[1]:
        return np.column_stack([member.predict(X) for member in fitted])
    return predict_networks(fitted, X)


def predict_finite_members(fitted: Sequence[Any], X: ArrayLike) -> np.ndarray:
    """As `predict_members`, with a member that has diverged replaced by the others' mean."""
    values = predict_members(fitted, X)
    if np.isfinite(values).all():
        return values
    finite = np.ma.masked_invalid(values)
    return np.where(finite.mask, finite.mean(axis=1).filled(np.nan)[:, None], values)


def compute_mean_gradient(fitted: Sequence[Any], X: ArrayLike) -> np.ndarray:
    """The derivatives of the members' mean, of shape (rows, inputs), less any that diverged."""
    for member in fitted:
        if not hasattr(member, "predict_gradient"):
            raise TypeError(f"{type(member).__name__} has no exact derivatives.")
    if _split_by_kind(fitted)[1]:
        slopes = np.stack([member.predict_gradient(X) for member in fitted], axis=1)
    else:
        slopes = network_gradients(fitted, X)
    return np.ma.masked_invalid(slopes).mean(axis=1).filled(np.nan)


def _split_by_kind(estimators: Sequence[Any]) -> tuple[list[int], list[int]]:
    # Not isinstance: a subclass may have its own fit.
    is_network = np.array([type(estimator) is NetworkRegressor for estimator in estimators])
    return is_network.nonzero()[0].tolist(), (~is_network).nonzero()[0].tolist()


def _fit_member(estimator: Any, X: ArrayLike, y: ArrayLike, rows: np.ndarray) -> Any:
    return clone(estimator).fit(take_rows(X, rows), take_rows(y, rows))
