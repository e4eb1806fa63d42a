"""Hold the risk within each product, although each has few bad rows of its own."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtrc, fdtrc

from ensembleuq.ensemble.calibration import conformal_quantile
from ensembleuq.ensemble.decision import ReleaseRule
from ensembleuq.plant.flags import Flag
from ensembleuq.plant.observations import Observations
from ensembleuq.plant.results import FLAGGED, ScoredResults
from ensembleuq.plant.values import get_missing_mask

_PRODUCT_NAME = re.compile(r"produ[ck]t|article|artikel|recipe|grade|thickness|\bsku\b", re.I)


class ProductConfig(NamedTuple):
    """The settings behind the products' thresholds. They are saved with the model."""

    max_products: int = 30
    min_rows: int = 10  # rarer products share one threshold
    min_explained_variance: float = 0.1  # of a target, for a column to be taken for the product
    # No table can show the risk of a product that almost never fails; it is held to this rate.
    min_bad_rate: float = 0.002
    significance: float = 0.15  # lax, since a needless guard costs only a few tests
    noise_prior_rows: int = 15
    max_residual: float = 4.0  # in spreads
    recent_rows: int = 160  # those that the online correction is fitted to
    min_recent_rows: int = 6  # of a product among them, unless it was always rare


def find_discrete_inputs(inputs: dict[str, NDArray], config: ProductConfig) -> list[str]:
    """The inputs that could name a product: labels, and numbers with few values."""
    return [
        name
        for name, column in inputs.items()
        if column.dtype == object or len(np.unique(column)) <= config.max_products
    ]


def infer_product(
    inputs: dict[str, NDArray], measured: NDArray, config: ProductConfig
) -> list[str]:
    """The discrete input that is named as a product, or else text that explains a target."""
    merits = {}
    for name in find_discrete_inputs(inputs, config):
        column = inputs[name]
        codes, levels = pd.factorize(pd.Series(column).mask(get_missing_mask(column)))
        is_named = bool(_PRODUCT_NAME.search(name))
        if not (is_named or column.dtype == object) or not 2 <= len(levels) <= len(column) / (
            1.5 * config.min_rows
        ):
            continue
        explained = max(_compute_explained_variance(codes + 1, y) for y in measured.T)
        merits[name] = explained + is_named
    best = max(merits, key=merits.__getitem__, default=None)
    return [best] if best and merits[best] >= config.min_explained_variance else []


def label_products(
    inputs: dict[str, NDArray], names: list[str], row_count: int, fold_case: bool = True
) -> NDArray:
    """Each row's values of the product columns, as one label."""
    labels = np.full(row_count, "", object)
    for index, name in enumerate(names):
        values = inputs[name]
        texts = [v if isinstance(v, str) else f"{v:g}" for v in values.tolist()]
        texts = [text.casefold() for text in texts] if fold_case else texts
        labels = labels + (", " if index else "") + np.array(texts, object)
    return labels


def estimate_noise_factors(
    residuals: NDArray, products: NDArray, config: ProductConfig
) -> dict[str, NDArray]:
    """How much larger each product's standardised residuals are than all, for each target.

    Every result shows this, where only the bad ones show a product's risk.
    """
    sizes = pd.DataFrame(abs(residuals).clip(max=config.max_residual))
    groups = (sizes / sizes.mean()).groupby(products)
    if groups.ngroups < 2:
        return {}
    factors = (groups.sum() + config.noise_prior_rows) / (groups.count() + config.noise_prior_rows)
    return dict(zip(factors.index, factors.to_numpy(), strict=True))


def detect_absent_products(
    results: ScoredResults, rows: Observations, names: list[str], config: ProductConfig
) -> list[Flag]:
    """Flag the products that the latest results lack.

    Updates fit the size of the errors to those results, so it says nothing of such a product.
    """
    learned = results.select(results.dispositions <= FLAGGED)
    if not names or np.sum(learned.positions >= 0) < config.recent_rows:
        return []
    labels = pd.Series(label_products(learned.product_inputs, names, len(learned)))
    expected = config.recent_rows * labels.value_counts(normalize=True)
    counts = labels.tail(config.recent_rows).value_counts().reindex(expected.index, fill_value=0)
    absent = expected.index[counts < np.minimum(expected / 4, config.min_recent_rows)]
    mask = np.isin(label_products(rows.inputs, names, len(rows)), absent)
    return [Flag("absent_product", tuple(names), {}, mask)] if mask.any() else []


def compute_product_thresholds(
    rule: ReleaseRule, products: NDArray, risk: float, config: ProductConfig
) -> dict[str, float]:
    """The score above which a row of each product passes.

    The probabilities of all of a product's rows say what share of its bad rows to expect above
    each score. That share puts every product on one scale, on which all the bad rows are ranked
    together. A product whose own bad rows contradict the outcome gets a threshold from those.
    """
    codes, labels = pd.factorize(products)
    is_rare = np.bincount(codes) < config.min_rows
    strata = np.where(is_rare, -1, np.arange(len(labels)))
    members = {stratum: strata[codes] == stratum for stratum in np.unique(strata)}
    if len(members) == 1:
        return dict.fromkeys(labels, rule.threshold(risk))

    masses, shares = rule.weights * (1 - rule.probability(rule.scores)), np.empty(len(codes))
    orders = {}
    for stratum, rows in members.items():
        order = orders[stratum] = np.flatnonzero(rows)[
            np.argsort(-rule.scores[rows], kind="stable")
        ]
        total = max(masses[order].sum(), config.min_bad_rate * rule.weights[order].sum(), 1e-100)
        shares[order] = (np.cumsum(masses[order]) - masses[order] / 2) / total
    share = -conformal_quantile(
        -shares[rule.bad], 1 - risk, rule.bad_groups, rule.weights[rule.bad]
    )
    thresholds = {}
    for stratum, order in orders.items():
        pooled = float(np.interp(share, shares[order], rule.scores[order]))
        thresholds[stratum] = _guard_threshold(rule, members[stratum], pooled, risk, config)
    return {label: thresholds[stratum] for label, stratum in zip(labels, strata, strict=True)}


def _guard_threshold(
    rule: ReleaseRule, rows: NDArray, threshold: float, risk: float, config: ProductConfig
) -> float:
    own = rule._replace(
        bad=rule.bad & rows,
        bad_scores=rule.bad_scores[rows[rule.bad]],
        bad_groups=rule.bad_groups[rows[rule.bad]],
    )
    passed_count = len(np.unique(own.bad_groups[own.bad_scores > threshold]))
    count = max(round(own.bad_count), passed_count)
    if not passed_count or bdtrc(passed_count - 1, count, risk) > config.significance:
        return threshold
    return max(threshold, own.threshold(risk) if own.supports(risk) else own.bad_scores.max())


def _compute_explained_variance(codes: NDArray, y: NDArray) -> float:
    """The share of the variance between the levels; 0 unless an F test at 1% bears it out."""
    codes, y = codes[~np.isnan(y)], y[~np.isnan(y)]
    means = np.bincount(codes, y)[codes] / np.bincount(codes)[codes]
    share, between = means.var() / (y.var() or 1), len(np.unique(codes)) - 1
    if not between or len(y) <= between + 1:
        return 0.0
    within = len(y) - between - 1
    statistic = share / between / (max(1 - share, 1e-12) / within)
    return float(share) if fdtrc(between, within, statistic) < 0.01 else 0.0
