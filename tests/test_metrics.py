import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import mean_pinball_loss

from ensembleuq import coverage, interval_score, mean_width, verdict
from ensembleuq.metrics import decision_risks


def test_coverage_counts_both_ends_and_takes_one_sided_intervals():
    intervals = [[0, 1], [0, 1], [0, 1], [0, np.inf], [-np.inf, 0]]
    assert coverage([0, 1, 1.01, 1e9, 0.1], intervals) == 3 / 5
    assert mean_width(intervals) == np.inf


def test_a_column_or_a_shuffled_index_is_read_by_position():
    intervals = [[0, 1], [2, 3]]
    assert coverage([[0.5], [2.5]], intervals) == 1
    y = pd.Series([0.3, 0.5], index=[1, 0])
    assert decision_risks(y, pd.Series(["pass", "fail"]), lower_limit=0.4)["bad passed"] == 1


@pytest.mark.parametrize("level", [0.5, 0.8, 0.95])
def test_interval_score_is_the_scaled_pinball_loss_of_its_ends(level):
    rng = np.random.default_rng(0)
    y, intervals = rng.normal(size=200), np.sort(rng.normal(size=(200, 2)))
    tail = (1 - level) / 2
    pinball = mean_pinball_loss(y, intervals[:, 0], alpha=tail) + mean_pinball_loss(
        y, intervals[:, 1], alpha=1 - tail
    )
    assert interval_score(y, intervals, level) == pytest.approx(pinball / tail)


def test_the_true_quantiles_score_best():
    y = stats.norm.ppf(np.linspace(0.0005, 0.9995, 1000))
    true = np.tile(stats.norm.interval(0.9), (1000, 1))
    rivals = [0.8 * true, 1.2 * true, true + 0.2]
    assert interval_score(y, true, 0.9) < min(interval_score(y, rival, 0.9) for rival in rivals)


@pytest.mark.parametrize(
    ("y", "intervals", "message"),
    [
        ([1], [0, 2], "shape"),
        ([], np.empty((0, 2)), "shape"),
        ([1], [[0, 2], [0, 2]], "2 values"),
        ([np.nan], [[0, 2]], "missing"),
        ([1], [[np.nan, 2]], "missing end"),
        ([1], [[2, 0]], "above its upper"),
    ],
)
def test_bad_input_is_refused(y, intervals, message):
    with pytest.raises(ValueError, match=message):
        coverage(y, intervals)


def test_a_level_in_percent_is_refused():
    with pytest.raises(ValueError, match="between 0 and 1"):
        interval_score([1], [[0, 2]], 95)


@pytest.mark.parametrize(
    ("lower", "upper", "limits", "expected"),
    [
        (1, 2, (1, None), "pass"),
        (0, 1, (1, None), "undecided"),
        (-2, -1, (0, None), "fail"),
        (1, 2, (None, 2), "pass"),
        (2, 3, (None, 2), "undecided"),
        (1, 2, (None, 0), "fail"),
        (1, 2, (1, 2), "pass"),
        (1, 3, (0, 2), "undecided"),
        (0, 3, (1, 2), "undecided"),
        (3, 4, (1, 2), "fail"),
        (2, 0, (1, None), "undecided"),
        (2, np.nan, (1, None), "undecided"),
        (np.nan, 0, (1, None), "undecided"),
    ],
)
def test_verdict(lower, upper, limits, expected):
    assert verdict([lower], [upper], *limits).tolist() == [expected]


@pytest.mark.parametrize("limits", [(None, None), (2, 1), (np.nan, None)])
def test_senseless_limits_are_refused(limits):
    with pytest.raises(ValueError, match="limit"):
        verdict([0], [1], *limits)


def test_decision_risks_with_two_limits():
    y = [0, 0, 9, 1, 2, 1.5, 1.5, 1.5]
    verdicts = ["pass", "fail", "undecided", "pass", "pass", "pass", "undecided", "fail"]
    assert decision_risks(y, verdicts, 1, 2).tolist() == pytest.approx([1 / 3, 1 / 4, 2 / 8])


def test_a_share_of_no_rows_is_missing_rather_than_zero():
    risks = decision_risks([5, 6], ["undecided", "fail"], lower_limit=1)
    assert risks.isna().tolist() == [True, True, False]


def test_an_unknown_verdict_is_refused():
    with pytest.raises(ValueError, match="one of"):
        decision_risks([5], ["PASS"], lower_limit=1)
