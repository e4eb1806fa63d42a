"""Raise an alarm when a model's errors have changed, at a known rate of false alarms."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri
lazy from scipy.stats import norm

from ensembleuq.ensemble.calibration import Forecast

RESULTS_PER_FALSE_ALARM = 1000  # at least, on average
# What a change might do to the normal scores: their mean and standard deviation after it.
CHANGES = {"too high": (1.5, 1.0), "too low": (-1.5, 1.0), "too scattered": (0.0, 2.0)}
KEPT_RESULTS = 300
CORRELATION_PRIOR_ROWS = 10


class ControlChart(NamedTuple):
    """The latest results, scored against what the model said before it learned from them.

    A result's *normal score* is its error's rank among the calibration's, put on a normal scale.
    While nothing changes, the scores are standard normal. The `evidence` for each kind of change
    is the Shiryaev-Roberts sum of likelihood ratios, whose mean then grows by 1 a result. So an
    alarm, raised when it reaches a limit, takes at least that many results on average.

    Attributes
    ----------
    scores : ndarray
        The latest normal scores.
    alarms : ndarray
        0 for a quiet result, or else the index of the change in `CHANGES`, from 1.
    evidence : ndarray
        The sum for each kind of change.
    """

    scores: np.ndarray = np.empty(0)
    alarms: np.ndarray = np.empty(0, int)
    evidence: np.ndarray = np.zeros(len(CHANGES))

    def extended(self, scores: np.ndarray) -> ControlChart:
        """Add new scores, in time order. All of them are kept until the next call.

        Parameters
        ----------
        scores : ndarray
            From `normal_scores`.
        """
        earlier = self.scores[-KEPT_RESULTS:]
        scores = np.r_[earlier, scores]
        innovations = _prewhiten_scores(scores, len(earlier))[len(earlier) :, None]
        ratios = np.exp(
            norm.logpdf(innovations, *np.transpose([*CHANGES.values()])) - norm.logpdf(innovations)
        )
        evidence, alarms = self.evidence, np.zeros(len(innovations), int)
        for row, ratio in enumerate(ratios):
            evidence = (1 + evidence) * ratio
            if evidence.mean() >= RESULTS_PER_FALSE_ALARM:
                alarms[row], evidence = 1 + evidence.argmax(), 0 * evidence
        return ControlChart(scores, np.r_[self.alarms[-KEPT_RESULTS:], alarms], evidence)


def normal_scores(y: np.ndarray, forecast: Forecast) -> np.ndarray:
    """Each error's rank among the calibration's, as a quantile of the standard normal law.

    Parameters
    ----------
    y : ndarray of shape (rows,)
        The measured results.
    forecast : Forecast
        What the model said of those rows before it learned from them.
    """
    errors = (y - forecast.prediction) / np.maximum(forecast.scale, 1e-100)
    return compute_rank_scores(errors, forecast.calibration.errors)


def compute_rank_scores(errors: np.ndarray, reference: np.ndarray) -> np.ndarray:
    known = np.sort(reference)
    ranks = (known.searchsorted(errors, "left") + known.searchsorted(errors, "right") + 1) / 2
    return ndtri(ranks / (len(known) + 1))


def _prewhiten_scores(scores: np.ndarray, earlier_count: int) -> np.ndarray:
    """Take from each score what the one before foretold, since a run is weaker evidence."""
    earlier = scores[:earlier_count]
    autocorrelation = earlier[1:] @ earlier[:-1] / (earlier @ earlier + CORRELATION_PRIOR_ROWS)
    autocorrelation = np.clip(autocorrelation, 0, 0.9)
    innovations = (scores - autocorrelation * np.r_[0, scores[:-1]]) / np.sqrt(
        1 - autocorrelation**2
    )
    # Once an upset has passed its autocorrelation is too high, and would inflate every score.
    return np.where(abs(innovations) < abs(scores), innovations, scores)
