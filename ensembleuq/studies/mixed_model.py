"""A regression with a random intercept per group, and tests that allow for having few groups.

statsmodels' `MixedLM` estimates the same variances, but has no small-sample correction.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from scipy.optimize import minimize_scalar


@dataclass(frozen=True)
class MixedModel:
    """A fit by restricted maximum likelihood (REML).

    Attributes
    ----------
    inputs : DataFrame
        The training inputs.
    group_codes : array of int
        Each training row's group.
    coefficients, covariance : array
        For the standardised inputs, followed by the intercept.
    between_variance, within_variance : float
        Of the groups' offsets, and of the rows round their group's offset.
    """

    inputs: pd.DataFrame
    group_codes: NDArray
    coefficients: NDArray
    covariance: NDArray
    between_variance: float
    within_variance: float

    @classmethod
    def fit(cls, X: pd.DataFrame, y: ArrayLike, groups: ArrayLike) -> Self:
        """Fit `y` on the columns of `X`, with an offset for each label in `groups`."""
        codes = np.unique(groups, return_inverse=True)[1]
        columns = np.column_stack([_build_design(X, X), y])
        means = pd.DataFrame(columns).groupby(codes).mean().to_numpy()[codes]
        sizes, residual_df = np.bincount(codes), len(X) - X.shape[1] - 1

        def factorise(ratio: float) -> NDArray:
            """The R of a QR decomposition, after whitening at `ratio` = between / within."""
            shrinkage = 1 - (1 + ratio * sizes[codes, None]) ** -0.5
            return np.linalg.qr(columns - shrinkage * means, mode="r")

        def compute_deviance(correlation: float) -> float:
            ratio = correlation / (1 - correlation)
            logs = np.log(np.diag(factorise(ratio)) ** 2)
            return residual_df * logs[-1] + logs[:-1].sum() + np.log1p(ratio * sizes).sum()

        correlation = minimize_scalar(compute_deviance, bounds=(0, 1), options={"xatol": 1e-8}).x
        ratio = correlation / (1 - correlation)
        factor = factorise(ratio)
        inverse, within = np.linalg.inv(factor[:-1, :-1]), factor[-1, -1] ** 2 / residual_df
        coefficients, covariance = inverse @ factor[:-1, -1], within * inverse @ inverse.T
        return cls(X, codes, coefficients, covariance, ratio * within, within)

    def test_inputs(self) -> pd.DataFrame:
        """Test each input's coefficient, with and without Kenward and Roger's (1997) correction.

        Returns
        -------
        DataFrame
            A row per input. ``uncorrected p`` treats the two variances as known, and uses the
            rows' degrees of freedom. ``p`` and ``df`` are corrected.
        """
        design, covariance = _build_design(self.inputs, self.inputs), self.covariance
        row_count, column_count = design.shape
        same_group = self.group_codes[:, None] == self.group_codes
        components = np.array([same_group, np.eye(row_count)])
        variances = np.array([self.between_variance, self.within_variance])
        precision = np.linalg.inv(np.tensordot(variances, components, axes=1))
        estimator = covariance @ design.T @ precision
        projector = precision - precision @ design @ estimator

        projected = projector @ components
        variance_covariance = np.linalg.inv(np.einsum("iab,jba->ij", projected, projected) / 2)
        weighted = estimator @ components
        inflation = np.einsum("ij,ika,jka->k", variance_covariance, weighted @ projector, weighted)
        gradient = np.einsum("ika,ka->ik", weighted, estimator)
        naive_variance = np.diag(covariance)
        spread = np.einsum("ik,ij,jk->k", gradient, variance_covariance, gradient)
        corrected_df = 2 * naive_variance**2 / spread

        def compute_p(variance: NDArray, df: ArrayLike) -> NDArray:
            return stats.f.sf(self.coefficients**2 / variance, 1, df)

        tests = {
            "uncorrected p": compute_p(naive_variance, row_count - column_count),
            "p": compute_p(naive_variance + 2 * inflation, corrected_df),
            "df": corrected_df,
        }
        return pd.DataFrame(tests)[:-1].set_axis(self.inputs.columns)

    def predict_interval(self, X: pd.DataFrame) -> NDArray:
        """95% prediction intervals for rows of a new group, with groups - 1 degrees of freedom."""
        design = _build_design(X, self.inputs)
        fit_variance = np.vecdot(design @ self.covariance, design)
        sd = np.sqrt(fit_variance + self.between_variance + self.within_variance)
        half_width = stats.t.ppf(0.975, self.group_codes.max()) * sd
        return (design @ self.coefficients)[:, None] + np.outer(half_width, [-1, 1])


def _build_design(X: pd.DataFrame, training_inputs: pd.DataFrame) -> NDArray:
    reference = training_inputs.to_numpy()
    standardised = (X.to_numpy() - reference.mean(axis=0)) / reference.std(axis=0)
    return np.column_stack([standardised, np.ones(len(X))])
