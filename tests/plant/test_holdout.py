from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ensembleuq.ensemble.calibration import Calibration, Forecast
from ensembleuq.plant.holdout import Fold, HeldOut, score_folds, split_rows

ROWS = np.arange(203)


@pytest.mark.parametrize("time_ordered", [False, True])
@pytest.mark.parametrize("groups", [ROWS, ROWS // 7, ROWS % 8], ids=["rows", "batches", "sites"])
def test_no_test_row_shares_a_group_with_training_or_comes_before_it(groups, time_ordered):
    folds = split_rows(groups, time_ordered, random_state=0)
    assert len(folds) == 5
    for train, test in folds:
        assert not set(groups[train]) & set(groups[test])
        assert not time_ordered or train.max() < test.min()
    tested = np.concatenate([test for _, test in folds])
    assert sorted(tested) == list(ROWS[101:] if time_ordered else ROWS)


def test_a_large_table_is_checked_by_three_fits():
    assert [len(test) for _, test in split_rows(np.arange(300), False, 0)] == [100] * 3
    assert len(split_rows(np.arange(300) // 10, False, 0)) == 5


def score_table(X, y, train_count):
    rows = np.arange(len(y))
    train, test = rows[:train_count], rows[train_count:]
    calibration = Calibration(y[train], None, follows_skew=False)
    forecast = Forecast(np.zeros(len(test)), np.ones(len(test)), calibration)
    fold = Fold(train, test, X.to_numpy()[train], X.to_numpy()[test], forecast, [])
    return score_folds([fold], y, np.zeros(len(y)), rows)


def test_the_line_and_the_mean_have_their_textbook_intervals():
    rng = np.random.default_rng(0)
    x = rng.normal(size=31)
    y = x + rng.normal(size=31)
    check = score_table(pd.DataFrame({"x": x, "twice": 2 * x, "fixed": 0.1}), y, 30)

    x, new, y = x[:30], x[30], y[:30]
    line = stats.linregress(x, y)
    s = np.sqrt(np.sum((y - line.intercept - line.slope * x) ** 2) / 28)
    s *= np.sqrt(1 + 1 / 30 + (new - x.mean()) ** 2 / (30 * x.var()))
    expected = stats.t.interval(0.95, 28, line.intercept + line.slope * new, s)
    np.testing.assert_allclose(check.intervals["straight line"][0], expected)
    expected = stats.t.interval(0.95, 29, y.mean(), y.std(ddof=1) * np.sqrt(1 + 1 / 30))
    np.testing.assert_allclose(check.intervals["plain mean"][0], expected)


def test_a_copied_input_leaves_the_line_unchanged():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.random((1000, 4)).round(4)), rng.normal(size=1000)
    plain, copied = (score_table(table, y, 800).intervals for table in (X, X.assign(copy=X[0])))
    np.testing.assert_allclose(copied["straight line"], plain["straight line"])


def test_few_rows_lower_the_level_and_leave_a_line_of_many_inputs_without_an_interval():
    rng = np.random.default_rng(0)
    check = score_table(pd.DataFrame(rng.normal(size=(20, 16))), rng.normal(size=20), 15)
    assert check.level <= 0.9  # A 95% interval needs 19 rows.
    assert check.scores().coverage.isna().tolist() == [False, True, False]


def build_check(missed_count, row_count):
    measured = np.where(np.arange(row_count) < missed_count, 2.0, 0.0)
    ends = np.tile([-1.0, 1.0], (row_count, 1))
    return HeldOut(
        level=0.95,
        measured=measured,
        groups=np.arange(row_count),
        flagged=np.zeros(row_count, dtype=bool),
        predicted={"ensemble": np.zeros(row_count)},
        intervals={"ensemble": ends},
        bounds=ends,
        calibration={},
        commonest_flag=None,
        centre=np.zeros(row_count),
        scale=np.ones(row_count),
        censored=np.zeros(row_count),
    )


def test_a_result_beyond_its_bound_is_met_by_whatever_reaches_past_that_bound():
    check = replace(build_check(2, 4), censored=np.array([1, -1, 1, 0]))  # >2, <2, >0 and 0
    assert check.errors("ensemble").tolist() == [2, 0, 0, 0]
    assert check.scores().coverage["ensemble"] == 0.75


def test_scores_and_risks_by_hand():
    check = replace(build_check(2, 8), flagged=np.arange(8) == 0)
    expected = {"RMSE": 1, "coverage": 0.75, "width": 2, "MAE": 0.5, "R²": 1 - 1 / 0.75}
    expected["interval score"] = 2 + 2 / 0.05 / 4
    assert check.scores().loc["ensemble"].to_dict() == pytest.approx(expected)
    assert check.risks(upper_limit=1.5).tolist() == [1 / 2, 1 / 7, 1 / 8]


@pytest.mark.parametrize(
    ("missed_count", "row_count", "is_short"),
    [(3, 30, False), (20, 200, True), (5_500, 100_000, False), (0, 200, False), (20, 20, True)],
)
def test_a_shortfall_must_be_both_real_and_beyond_chance(missed_count, row_count, is_short):
    assert build_check(missed_count, row_count).covers_too_little() is is_short
