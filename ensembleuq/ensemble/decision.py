"""Release rows at a chosen risk, and give each the probability that it conforms.

Both come from one score a row, the log-odds that it conforms, and from how that score fared on
held-out rows. `limit_score` makes it from a number's forecast, and `grade_score` from a grade's.
"""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit, logit, ndtri
lazy from scipy.optimize import minimize

from ensembleuq.ensemble.calibration import Forecast, conformal_quantile
from ensembleuq.metrics import limits_as_numbers

RISKS = (0.01, 0.02, 0.05, 0.1, 0.2)
PLATT_PRIOR = (1.0, 0.3)  # standard deviations of the intercept round 0 and the slope round 1
SOFTNESS = 0.03
SIGNIFICANCE = 0.2  # a stricter bound passes almost nothing from a hundred rows, and is no safer


def limit_score(
    forecast: Forecast, lower_limit: float | None = None, upper_limit: float | None = None
) -> np.ndarray:
    """The log-odds that each row lies within the limits, if it errs as the held-out rows did.

    Parameters
    ----------
    forecast : Forecast
        From `EnsembleRegressor.forecast`.
    lower_limit, upper_limit : float, optional
        The specification; give one or both.
    """
    return compute_limit_scores(forecast, *limits_as_numbers(lower_limit, upper_limit))


def compute_limit_scores(
    forecast: Forecast, lower: np.ndarray | float, upper: np.ndarray | float
) -> np.ndarray:
    """As `limit_score`, with limits that may differ by row. An absent limit is infinite."""
    errors = np.sort(forecast.calibration.errors)
    ranks = logit(np.arange(1, len(errors) + 1) / (len(errors) + 1))
    tail = max(errors.std() * np.sqrt(3) / np.pi, 1e-12)  # as a logistic law of that spread

    def compute_odds_below(limit: ArrayLike) -> np.ndarray:
        error = (np.asarray(limit) - forecast.prediction) / np.maximum(forecast.scale, 1e-100)
        return np.interp(error, errors, ranks) + (error - error.clip(*errors[[0, -1]])) / tail

    # No result can break a limit at or beyond the target's own bounds.
    low = compute_odds_below(np.where(np.less_equal(lower, forecast.bounds[0]), -np.inf, lower))
    high = compute_odds_below(np.where(np.less_equal(forecast.bounds[1], upper), np.inf, upper))
    within = log_expit(high) + log_expit(-low) + np.log(np.maximum(-np.expm1(low - high), 1e-12))
    return within - np.logaddexp(log_expit(low), log_expit(-high))


def grade_score(predicted: ArrayLike, softness: float = SOFTNESS) -> np.ndarray:
    """The log-odds of a predicted share, kept finite and in order at 0, at 1 and beyond them.

    Parameters
    ----------
    predicted : array-like of shape (rows,)
        A classifier's probability of the good grade, or a regression on 1 for good and 0 for bad.
    softness : float
        Within about this distance of 0 and 1, the log-odds go over into a straight line.

    Examples
    --------
    >>> grade_score([0.2, 0.5, 1.0, 1.1]).round(1)
    array([-1.4,  0. ,  3.9,  7. ])
    """
    share = np.asarray(predicted, dtype=float)
    good, bad = (np.logaddexp(0, np.maximum(x / softness, -700)) for x in (share, 1 - share))
    return np.log(good) - np.log(bad)


class ReleaseRule(NamedTuple):
    """Which rows to release, and how likely each is to conform. Make one with `of`.

    Attributes
    ----------
    scores : ndarray of shape (rows,)
        The held-out rows' scores.
    bad : ndarray of shape (rows,)
        Whether each proved not to conform.
    weights : ndarray of shape (rows,)
        How much each counts in the ranking.
    bad_scores : ndarray
        The bad rows' scores.
    bad_groups : ndarray
        A number shared by the bad rows that count as one.
    intercept : float
        Of the line that turns a score into calibrated log-odds.
    slope : float
        Of that line.
    covariance : ndarray of shape (2, 2)
        The uncertainty of the intercept and the slope.

    Examples
    --------
    Of 19 held-out bad rows the best scored 1.8. A new bad row beats them all one time in twenty.

    >>> scores = np.r_[np.arange(19) / 10, 1, 2, 3, 4, 5, 6]
    >>> rule = ReleaseRule.of(scores, bad=np.arange(25) < 19)
    >>> rule.threshold(risk=0.05), rule.releases([1.7, 2.5], risk=0.05).tolist()
    (1.8, [False, True])
    """

    scores: np.ndarray
    bad: np.ndarray
    weights: np.ndarray
    bad_scores: np.ndarray
    bad_groups: np.ndarray
    intercept: float
    slope: float
    covariance: np.ndarray

    @classmethod
    def of(
        cls,
        scores: ArrayLike,
        bad: ArrayLike,
        groups: ArrayLike | None = None,
        time_ordered: ArrayLike = False,
        prior: tuple[float, float] = PLATT_PRIOR,
        weights: ArrayLike = 1.0,
        tested_scores: ArrayLike | None = None,
    ) -> ReleaseRule:
        """Calibrate on rows that the model behind the scores was not fitted to.

        Parameters
        ----------
        scores : array-like of shape (rows,)
            Higher for a row that is likelier to conform. The threshold uses only their order;
            `probability` expects rough log-odds, as from `limit_score` or `grade_score`.
        bad : array-like of bool
            Whether each row proved not to conform.
        groups : array-like, optional
            A label per row. The bad rows of one group count as one.
        time_ordered : bool or array-like of bool
            Each row follows the one before in time. An unbroken run of bad rows is then one upset,
            and counts as one.
        prior : (float, float)
            How far the intercept and slope that correct the log-odds are expected to lie from 0
            and 1. With few bad rows, this keeps the correction small.
        weights : float or array-like
            Below 1 for rows of a kind that is tested more often than others.
        tested_scores : array-like, optional
            The scores for only those properties that were tested, if some rows lack some.
        """
        scores, bad = np.asarray(scores, dtype=float), np.asarray(bad)
        labels = np.arange(bad.size) if groups is None else np.asarray(groups)
        if bad.dtype != bool or not scores.shape == bad.shape == labels.shape == (bad.size,):
            raise ValueError("Give one score, one True or False, and at most one group for a row.")
        if not np.isfinite(scores).all():
            raise ValueError("The scores have missing or infinite values; leave those rows out.")
        units = pd.factorize(labels[bad], use_na_sentinel=False)[0]
        runs = np.cumsum(~(bad & np.asarray(time_ordered, dtype=bool)))[bad]
        first_runs = runs[np.unique(units, return_index=True)[1]]  # a group joins its first run
        units = pd.factorize(first_runs[units])[0]
        tested = scores if tested_scores is None else np.asarray(tested_scores, dtype=float)
        line = _fit_platt_scaling(tested, ~bad, prior)
        return cls(scores, bad, np.ones(len(bad)) * weights, scores[bad], units, *line)

    @property
    def bad_count(self) -> float:
        """The held-out bad rows by their weights, with a group or a run counted once."""
        sizes = np.bincount(self.bad_groups)[self.bad_groups]
        return round(float(np.sum(self.weights[self.bad] / sizes)), 9)

    @property
    def least_risk(self) -> float:
        """The smallest risk that the held-out bad rows support: one in their number plus one."""
        return 1 / (self.bad_count + 1)

    def probability(self, scores: ArrayLike) -> np.ndarray:
        """The chance that a row with each of these scores conforms.

        Parameters
        ----------
        scores : array-like
            Of new rows.
        """
        return expit(self.intercept + self.slope * np.asarray(scores, dtype=float))

    def threshold(self, risk: float) -> float:
        """The score that at most the share `risk` of new bad rows is expected to exceed.

        Parameters
        ----------
        risk : float
            The share of bad rows that may pass, such as 0.05.
        """
        check_risk(risk)
        if not self.supports(risk):
            raise ValueError(self.shortage(risk))
        return conformal_quantile(
            self.bad_scores, 1 - risk, self.bad_groups, self.weights[self.bad]
        )

    def supports(self, risk: float) -> bool:
        """Whether there are enough held-out bad rows for this `risk`.

        Parameters
        ----------
        risk : float
            The share of bad rows that may pass, such as 0.05.
        """
        return risk >= self.least_risk * (1 - 1e-10)

    def shortage(self, risk: float) -> str:
        """Say how many bad rows this `risk` needs, and what risk those at hand support.

        Parameters
        ----------
        risk : float
            The share of bad rows that may pass, such as 0.05.
        """
        count, row_count = int(self.bad_count), len(self.bad_scores)
        least = f"{ceil(1e3 / (count + 1)) / 10:g}%"
        return (
            f"A risk of {100 * risk:g}% needs at least {ceil(1 / risk - 1 - 1e-9):,} held-out "
            f"bad rows, and there {'is' if row_count == 1 else 'are'} {row_count:,}"
            + (
                f", which count as {count:,} since a group or a run counts once"
                if count < row_count
                else ""
            )
            + (f". The least risk that they support is {least}." if count else ".")
        )

    def releases(self, scores: ArrayLike, risk: float) -> np.ndarray:
        """Whether a row with each of these `scores` may be released at this `risk`.

        Parameters
        ----------
        scores : array-like
            Of new rows.
        risk : float
            The share of bad rows that may pass, such as 0.05.
        """
        return np.asarray(scores, dtype=float) > self.threshold(risk)

    def assures(
        self, scores: ArrayLike, level: float, significance: float = SIGNIFICANCE
    ) -> np.ndarray:
        """Whether each row conforms with this probability, and the held-out rows bear that out.

        Where the inputs say little, the highest scores are high by chance. So the chance of being
        bad is also taken at its upper confidence bound. That must be at most 1 - level, for the
        row itself or on average over the held-out rows that score as high.

        Parameters
        ----------
        scores : array-like
            Of new rows.
        level : float
            The probability asked for, such as 0.95.
        significance : float
            One less the level of that confidence bound.
        """
        scores, order = np.asarray(scores, dtype=float), np.argsort(-self.scores, kind="stable")
        weights, bound = self.weights[order], self._bound_bad_chance(self.scores, significance)
        expected, observed = (np.cumsum(weights * values[order]) for values in (bound, self.bad))
        is_safe = np.maximum(expected, observed) < (1 - level) * np.cumsum(weights)
        cutoff = self.scores[order][is_safe].min(initial=np.inf)
        is_assured = (scores >= cutoff) | (
            self._bound_bad_chance(scores, significance) <= 1 - level
        )
        # Calibration on few bad rows may raise a probability by chance, so the score counts too.
        return (np.minimum(self.probability(scores), expit(scores)) >= level) & is_assured

    def _bound_bad_chance(self, scores: np.ndarray, significance: float) -> np.ndarray:
        design = _build_design(scores)
        deviation = np.sqrt(np.vecdot(design @ self.covariance, design))
        return expit(-ndtri(significance) * deviation - design @ [self.intercept, self.slope])

    def trade_off(self, risks: Sequence[float] = RISKS) -> pd.DataFrame:
        """The shares of held-out rows released and sent on, at those `risks` that are supported.

        Parameters
        ----------
        risks : sequence of float
            Shares of bad rows that may pass.
        """
        risks = [risk for risk in risks if self.supports(risk)]
        released = np.array([self.releases(self.scores, risk).mean() for risk in risks])
        shares = {"released": released, "to the laboratory": 1 - released}
        return pd.DataFrame(shares, pd.Index(risks, name="risk"))


def check_risk(risk: float) -> None:
    if not 0 < risk < 1:
        raise ValueError(f"risk must lie between 0 and 1, such as 0.05, not {risk}.")


def _build_design(scores: np.ndarray) -> np.ndarray:
    return np.c_[np.ones(len(scores)), scores.clip(-50, 50)]


def _fit_platt_scaling(
    scores: np.ndarray, good: np.ndarray, prior: tuple[float, float]
) -> tuple[float, float, np.ndarray]:
    """A logistic regression on the scores, drawn towards leaving them as they are."""
    design = _build_design(scores)
    identity, precision = np.array([0.0, 1.0]), np.array(prior) ** -2.0

    def compute_loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        odds, prior_gradient = design @ line, precision * (line - identity)
        likelihood = log_expit(np.where(good, odds, -odds)).sum()
        loss = prior_gradient @ (line - identity) / 2 - likelihood
        return loss, prior_gradient + (expit(odds) - good) @ design

    line = minimize(compute_loss, identity, jac=True, bounds=[(None, None), (0, None)], tol=1e-12).x
    chance = expit(design @ line)
    information = design.T * (chance * (1 - chance)) @ design + np.diag(precision)
    return float(line[0]), float(line[1]), np.linalg.inv(information)
