"""A plant model's probabilities and verdicts, from the results that it has been tested against."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, log_expit, logsumexp

from ensembleuq.ensemble.calibration import Calibration, Forecast
from ensembleuq.ensemble.decision import ReleaseRule, compute_limit_scores, grade_score
from ensembleuq.plant.holdout import HeldOut, compute_one_sided_bounds
from ensembleuq.plant.products import (
    ProductConfig,
    compute_product_thresholds,
    estimate_noise_factors,
    label_products,
)
from ensembleuq.plant.results import COUNTED, ScoredResults, ScoringConfig
from ensembleuq.plant.specification import RowLimits, Specification

MAX_SCORE = 1e12  # stands for the infinite log-odds of a property without limits


class Evidence(NamedTuple):
    """What a release rule is calibrated on. `products` are the columns that name a product."""

    results: ScoredResults
    calibrations: list[Calibration]
    bounds: list[tuple[float, float]]
    products: list[str]
    scoring: ScoringConfig = ScoringConfig()
    product_config: ProductConfig = ProductConfig()

    def restore_forecast(self, index: int, prediction: NDArray, spread: NDArray) -> Forecast:
        calibration = self.calibrations[index]
        scale = spread / self.scoring.compute_unit(calibration.errors)
        return Forecast(prediction, scale, calibration, self.bounds[index])


class RowScores(NamedTuple):
    """The log-odds that each row conforms: in each property, and in all of them."""

    by_target: NDArray
    joint: NDArray
    products: NDArray
    is_specified: NDArray[np.bool_]
    forecasts: Sequence[Forecast]
    limits: RowLimits


class Release:
    """One specification, and the rule that the evidence gives for it.

    Attributes
    ----------
    specification : Specification
        The limits or the good grade, and the risk.
    rule : ReleaseRule
        Calibrated on the rows' scores for the whole specification.
    """

    def __init__(self, evidence: Evidence, specification: Specification) -> None:
        self.evidence, self.specification, self.risk = evidence, specification, specification.risk
        keys = list(specification.limits.keys)
        self.products = evidence.products if set(keys) <= set(evidence.products) else keys
        results = evidence.results
        counted = results.select(results.dispositions == COUNTED)
        products = label_products(counted.product_inputs, self.products, len(counted))
        self.noise_factors = estimate_noise_factors(
            counted.standardised_residuals, products, evidence.product_config
        )
        self.result_scores, self.breaches = self.score_results(results), self.find_breaches(results)
        self.tested_scores = combine_tested_scores(self.result_scores, results)
        self.is_ranked = (results.dispositions == COUNTED) & self.result_scores.is_specified
        if not self.is_ranked.any():
            raise ValueError("No row of the table has a line in the specification for each target.")
        ranked, breaches = results.select(self.is_ranked), self.breaches[self.is_ranked]
        self.rule = ReleaseRule.of(
            self.result_scores.joint[self.is_ranked],
            breaches.any(axis=1),
            ranked.groups,
            ranked.follows,
            evidence.scoring.prior,
            ranked.weights * compute_detection_weights(ranked.measured, breaches),
            self.tested_scores[self.is_ranked],
        )
        self._thresholds: dict[float, dict[str, float]] = {}

    @property
    def is_supported(self) -> bool:
        """Whether there are enough bad rows for the risk."""
        return self.risk is None or self.rule.supports(self.risk)

    def score_forecasts(
        self, forecasts: Sequence[Forecast], inputs: dict[str, NDArray]
    ) -> RowScores:
        row_count = len(forecasts[0].prediction)
        limits = self.specification.get_row_limits(inputs, row_count)
        products = label_products(inputs, self.products if inputs else [], row_count)
        if self.specification.good is not None:
            columns = [grade_score(forecasts[0].prediction, self.evidence.scoring.softness)]
        else:
            factors = np.ones(limits.lower.shape)
            for product, factor in self.noise_factors.items():
                factors[products == product] = factor
            columns = [
                compute_limit_scores(forecast._replace(scale=forecast.scale * factor), *ends)
                for forecast, factor, *ends in zip(
                    forecasts, factors.T, limits.lower.T, limits.upper.T, strict=True
                )
            ]
        scores, is_specified = (
            np.column_stack(columns).clip(-MAX_SCORE, MAX_SCORE),
            limits.is_specified.all(axis=1),
        )
        return RowScores(scores, combine_scores(scores), products, is_specified, forecasts, limits)

    def score_results(self, results: ScoredResults) -> RowScores:
        columns = enumerate(zip(results.prediction.T, results.spread.T, strict=True))
        forecasts = [self.evidence.restore_forecast(index, *pair) for index, pair in columns]
        return self.score_forecasts(forecasts, results.product_inputs)

    def find_breaches(self, results: ScoredResults) -> NDArray[np.bool_]:
        """Which limit each result breaks, of shape (rows, targets)."""
        limits = self.specification.get_row_limits(results.product_inputs, len(results))
        return limits.find_breaches(results.measured)

    def compute_margins(self, scores: RowScores, level: float, risk: float | None) -> NDArray:
        """How far each score lies above the threshold for a pass. Without a `risk`, by `level`."""
        if risk is None:
            rule, significance = self.rule, self.evidence.scoring.significance
            passes = rule.assures(scores.joint, level, significance)
            for index, forecast in enumerate(
                scores.forecasts if self.specification.good is None else []
            ):
                lower, upper = compute_one_sided_bounds(forecast, level).T
                passes &= (scores.limits.lower[:, index] <= lower) & (
                    upper <= scores.limits.upper[:, index]
                )
            passing = rule.scores[rule.assures(rule.scores, level, significance)]
            distances = abs(scores.joint - passing.min(initial=MAX_SCORE))
            return np.where(passes, np.maximum(distances, 1e-9), -distances)
        if not self.rule.supports(risk):
            return np.full(len(scores.joint), -np.inf)
        if risk not in self._thresholds:
            products = self.result_scores.products[self.is_ranked]
            config = self.evidence.product_config
            self._thresholds[risk] = compute_product_thresholds(self.rule, products, risk, config)
        thresholds = self._thresholds[risk]
        strictest = max(thresholds.values())
        return scores.joint - [thresholds.get(product, strictest) for product in scores.products]

    def decide_verdicts(
        self, scores: RowScores, abstains: NDArray, level: float, risk: float | None
    ) -> NDArray:
        """A row fails if it is bad at this level. One that `abstains` is undecided."""
        conditions = [
            abstains | ~scores.is_specified,
            1 - np.maximum(self.rule.probability(scores.joint), expit(scores.joint)) >= level,
            self.compute_margins(scores, level, risk) > 0,
        ]
        return np.select(conditions, ["undecided", "fail", "pass"], "undecided")

    def judge_results(self, results: ScoredResults, level: float, risk: float | None) -> NDArray:
        """The verdicts that this rule gives to rows that are already scored."""
        abstains = results.dispositions != COUNTED
        return self.decide_verdicts(self.score_results(results), abstains, level, risk)

    def find_needed_results(self) -> NDArray[np.bool_]:
        """Mark the latest bad rows of the evidence, as many as the risk needs."""
        is_needed = np.zeros(len(self.is_ranked), bool)
        if self.risk is not None:
            rule = self.rule
            masses = rule.weights[rule.bad] / np.bincount(rule.bad_groups)[rule.bad_groups]
            later_masses = np.cumsum(masses[::-1])[::-1] - masses
            is_needed[np.flatnonzero(self.is_ranked)[rule.bad]] = later_masses < ceil(1 / self.risk)
        return is_needed

    def probability(self, forecast: Forecast) -> NDArray:
        """The chance that each row conforms, for one target with one pair of limits."""
        return self.rule.probability(self.score_forecasts([forecast], {}).joint)

    def is_bad(self, measured: ArrayLike) -> NDArray[np.bool_]:
        """Whether each result breaks a limit, for one target with one pair of limits."""
        column = np.asarray(measured, dtype=float)[:, None]
        return self.specification.get_row_limits({}, len(column)).find_breaches(column)[:, 0]

    def checked(self, check: HeldOut) -> Forecast:
        """The forecast of the held-out check's rows, for one target."""
        return self.evidence.restore_forecast(0, check.centre, check.spread_unit * check.scale)


def combine_scores(scores: NDArray) -> NDArray:
    """The log-odds that every property conforms, if they fail independently.

    Examples
    --------
    >>> np.exp(combine_scores(np.array([[0.0, 0.0]]))).round(3)
    array([0.333])
    """
    if scores.shape[1] == 1:
        return scores[:, 0]
    conforming = np.cumsum(log_expit(scores), axis=1)
    first_failure = log_expit(-scores) + np.pad(conforming[:, :-1], ((0, 0), (1, 0)))
    return conforming[:, -1] - logsumexp(first_failure, axis=1)


def combine_tested_scores(scores: RowScores, results: ScoredResults) -> NDArray:
    """The log-odds that each row conforms in those properties that were measured."""
    return combine_scores(np.where(np.isnan(results.measured), MAX_SCORE, scores.by_target))


def compute_detection_weights(measured: NDArray, breaches: NDArray) -> NDArray:
    """A row that is bad only in a property tested one time in three stands for three such rows.

    The weights are scaled so that the bad rows add up to their effective sample size.
    """
    is_bad = breaches.any(axis=1)
    weights = 1 / (breaches * np.mean(~np.isnan(measured), axis=0)).max(axis=1)[is_bad]
    scaled = np.ones(len(measured))
    scaled[is_bad] = weights * weights.sum() / (weights @ weights or 1)
    return scaled
