"""Drop inputs that repeat what another input already says."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

# Correlations that differ only by rounding error must tie, or the choice depends on the processor.
_DECIMALS = 10


class CorrelationFilter(SelectorMixin, BaseEstimator):
    """Keep one column from each set of strongly correlated columns.

    Two columns are partners when their absolute Pearson correlation exceeds `threshold`.
    Columns are visited in order of their summed absolute correlation with their partners,
    the leftmost first on a tie, and each is kept unless a partner has been kept already.
    So no two kept columns are partners, every dropped column has a kept partner, and of three
    sensors along a dryer the middle one stays.

    Parameters
    ----------
    threshold : float, default=0.85
        The largest absolute correlation allowed between two kept columns, from 0 to 1.

    Attributes
    ----------
    correlation_ : ndarray of shape (n_features, n_features)
        Pearson correlations. A constant column has 0 with every other column, and is kept.
    representative_ : ndarray of shape (n_features,)
        For each column, the index of its closest kept partner, or its own index if it is kept.

    Notes
    -----
    The filter never looks at the target, and it sees only pairs: use `vif` to find a column
    that is a combination of several others. Fill gaps and remove spikes first, since a few
    wild readings can hide a strong correlation.

    Examples
    --------
    >>> import pandas as pd
    >>> dryer = pd.DataFrame({
    ...     "inlet": [150, 153, 154, 159, 159],
    ...     "middle": [160, 162, 164, 167, 169],
    ...     "outlet": [170, 171, 175, 176, 180],
    ...     "speed": [5, 3, 6, 3, 5],
    ... })
    >>> CorrelationFilter().fit(dryer).get_feature_names_out().tolist()
    ['middle', 'speed']
    """

    def __init__(self, threshold: float = 0.85) -> None:
        self.threshold = threshold

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Choose the columns to keep.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Finite numbers, in at least three rows: any two points lie on a line.
        y : ignored
            Accepted so that the filter works in a `Pipeline`.
        """
        if not 0 <= self.threshold <= 1:
            raise ValueError(f"threshold must be between 0 and 1, got {self.threshold!r}.")
        values = validate_data(self, X, dtype=np.float64, ensure_min_samples=3)
        self.correlation_ = _correlation(values)

        strength = np.abs(self.correlation_).round(_DECIMALS)
        strength[strength <= self.threshold] = 0
        np.fill_diagonal(strength, 0)
        kept = np.zeros(len(strength), dtype=bool)
        for column in np.argsort(-strength.sum(axis=1).round(_DECIMALS), kind="stable"):
            kept[column] = not strength[column, kept].any()
        self.representative_ = np.where(kept, np.arange(len(kept)), (strength * kept).argmax(1))
        return self

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.representative_ == np.arange(self.n_features_in_)


def _correlation(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Pearson correlations, with 0 in place of a constant column's undefined ones."""
    # Tested on the range: a constant such as 0.1 has a variance of rounding error, not of zero.
    varies = np.ptp(values, axis=0) > 0
    correlation = np.eye(len(varies))
    correlation[np.ix_(varies, varies)] = np.corrcoef(values[:, varies], rowvar=False)
    return correlation
