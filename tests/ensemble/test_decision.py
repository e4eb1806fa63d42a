import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

from ensembleuq.ensemble.calibration import Calibration, Forecast
from ensembleuq.ensemble.decision import ReleaseRule, grade_score, limit_score

pytestmark = pytest.mark.filterwarnings("error")


def forecast(prediction, errors, scale=1.0):
    prediction = np.asarray(prediction, dtype=float)
    return Forecast(prediction, np.full(len(prediction), scale), Calibration(errors, None, False))


@pytest.mark.parametrize(("low", "high"), [(0, None), (None, 1), (-1, 2)])
def test_normal_errors_give_the_normal_probability(low, high):
    means, errors = np.linspace(-4, 4, 9), norm.ppf(np.arange(1, 2000) / 2000)
    law = norm(means, 2)
    expected = law.cdf(np.inf if high is None else high) - law.cdf(-np.inf if low is None else low)
    scores = limit_score(forecast(means, errors, 2), low, high)
    np.testing.assert_allclose(expit(scores), expected, atol=1e-4)


def test_scores_stay_finite_and_in_order_far_from_the_limit():
    scores = limit_score(forecast([-1e6, -50, 0, 50, 1e6], np.array([-1.0, 0, 1])), 0)
    assert np.isfinite(scores).all()
    assert (np.diff(scores) > 0).all()
    assert np.isfinite(limit_score(forecast([0, 1, 2], np.zeros(5), 0), 1, 1)).all()
    assert (np.diff(grade_score([-9, -0.1, 0, 0.5, 1, 1.1, 9])) > 0).all()
    np.testing.assert_allclose(grade_score([0.3, 0.8]), logit([0.3, 0.8]), atol=1e-3)


def test_the_share_of_bad_rows_released_is_the_rank_s():
    rng, bad = np.random.default_rng(0), np.ones(39, bool)
    risks = [norm.sf(ReleaseRule.of(rng.normal(size=39), bad).threshold(0.05)) for _ in range(200)]
    assert np.mean(risks) == pytest.approx(2 / 40, abs=3 * 0.035 / np.sqrt(200))  # Beta(2, 38)


def test_a_tie_with_the_threshold_is_not_released():
    assert not ReleaseRule.of(np.ones(30), np.ones(30, bool)).releases([1], 0.1).any()


def test_too_few_bad_rows_say_what_they_support():
    rule = ReleaseRule.of(np.arange(30), np.arange(30) < 12)
    with pytest.raises(ValueError, match=r"5% needs at least 19 .* are 12\. .* support is 7\.7%"):
        rule.threshold(0.05)
    assert rule.threshold(0.077) == 11
    assert rule.trade_off().released.to_dict() == {0.1: 18 / 30, 0.2: 19 / 30}
    with pytest.raises(ValueError, match=r"there are 0\.$"):
        ReleaseRule.of([1, 2], [False, False], time_ordered=True).threshold(0.5)


def test_a_group_or_a_run_of_bad_rows_counts_once():
    bad = np.array([1, 1, 0, 1, 0, 0, 1, 1, 1], bool)
    assert ReleaseRule.of(np.arange(9), bad).least_risk == 1 / 7
    assert ReleaseRule.of(np.arange(9), bad, list("aabbccdde")).least_risk == 1 / 5
    with pytest.raises(ValueError, match="are 6, which count as 3"):
        ReleaseRule.of(np.arange(9), bad, time_ordered=True).threshold(0.2)


def test_the_probability_is_a_logistic_regression_on_the_scores():
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 3, 5000)
    good = rng.random(5000) < expit(1 + scores / 2)
    expected = LogisticRegression(alpha=0).fit(scores[:, None], good).predict_proba(scores[:, None])
    found = ReleaseRule.of(scores, ~good).probability(scores)
    np.testing.assert_allclose(found, expected[:, 1], atol=0.003)


def test_a_score_just_above_the_level_is_assured_only_by_many_rows():
    rng = np.random.default_rng(0)
    scores = rng.normal(2, 0.5, 20_000)
    is_bad = rng.random(20_000) > expit(scores + 0.3)
    few, many = (ReleaseRule.of(scores[:count], is_bad[:count]) for count in (30, 20_000))
    assert few.assures([2.9, 3, 8], 0.95).tolist() == [False, False, True]
    assert many.assures([2.9, 3, 8], 0.95).tolist() == [False, True, True]
