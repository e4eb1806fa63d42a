from copy import copy

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from ensembleuq import load, save
from ensembleuq.plant import PlantModel, results

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("few_members")]
LIMIT, NOISE = -0.3, 0.3


def simulate_boards(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(-1, 1, (n_rows, 2)), columns=["glue", "fan"])
    table["shift"] = rng.choice(["day", "night"], n_rows)
    return table.assign(y=table.glue + rng.normal(0, NOISE, n_rows))


def assign_grades(table):
    return table.assign(y=np.select([table.y >= LIMIT, table.y > -1], ["A", "B"], "scrap"))


FRESH = simulate_boards(3000, seed=1)
CHANCE = norm.sf(LIMIT, FRESH.glue, NOISE)


@pytest.fixture(scope="module")
def model():
    return PlantModel("y", lower_limit=LIMIT, risk=0.1).fit(simulate_boards(300))


@pytest.fixture(scope="module")
def grade():
    return PlantModel("y", good="a", risk=0.1).fit(assign_grades(simulate_boards(300)))


@pytest.mark.parametrize("kind", ["model", "grade"])
def test_the_risk_holds_and_the_probability_is_the_true_one(kind, request, tmp_path):
    fitted = request.getfixturevalue(kind)
    save(fitted, tmp_path / "model.npz")
    result = load(tmp_path / "model.npz").predict(FRESH)
    assert result.equals(fitted.predict(FRESH))
    # The threshold of about 100 bad rows has a true risk of 0.1, give or take 0.03.
    assert (result.verdict[FRESH.y < LIMIT] == "pass").mean() == pytest.approx(0.1, abs=0.07)
    assert abs(result.probability - CHANCE).mean() < 0.06
    assert (result.probability[result.verdict == "fail"] < 0.1).all()


def test_predict_overrides_what_the_model_keeps(model):
    def count_passed(**given):
        return (model.predict(FRESH[:500], **given).verdict == "pass").sum()

    assert (
        count_passed(risk=0.02)
        < count_passed()
        == count_passed(lower_limit=LIMIT)
        > count_passed(lower_limit=0)
    )
    assert count_passed(upper_limit=0.5) < count_passed()
    with pytest.raises(ValueError, match=r"0\.1% needs at least 999 held-out bad rows"):
        count_passed(risk=0.001)


def test_a_grade_has_no_interval_and_is_checked_against_the_commoner_grade(grade):
    assert list(grade.predict(FRESH[:3])) == ["note", "verdict", "probability"]
    is_good, summary = simulate_boards(300).y >= LIMIT, grade.summary()
    assert any(f"{is_good.mean():.1%}" in x and "commoner" in x for x in summary.splitlines())
    assert "Counted as bad: B (" in summary
    assert "interval" not in summary


def test_without_a_risk_a_grade_s_pass_is_as_sure_as_the_level(grade):
    unbound = copy(grade)
    unbound.risk = None
    passed = unbound.predict(FRESH).verdict == "pass"
    assert passed.mean() > 0.2
    assert (FRESH.y[passed] < LIMIT).mean() <= 0.05


@pytest.mark.parametrize(
    ("given", "table", "message"),
    [
        ({"risk": 0.05}, simulate_boards(30), "needs a limit or a good grade"),
        ({"risk": 5, "lower_limit": 0}, simulate_boards(30), "between 0 and 1"),
        ({"risk": 0.01, "lower_limit": 0}, simulate_boards(30), "needs at least 99"),
        ({"good": "A", "lower_limit": 0}, assign_grades(simulate_boards(30)), "takes no limits"),
        ({"good": "OK"}, assign_grades(simulate_boards(30)), "No row has y = OK. Its labels are A"),
        ({"good": "1"}, simulate_boards(40), "so it is no grade"),
        ({}, assign_grades(simulate_boards(30)), "--good"),
    ],
)
def test_a_specification_that_cannot_work_is_refused(given, table, message):
    with pytest.raises(ValueError, match=message):
        PlantModel("y", **given).fit(table)


@pytest.mark.parametrize(("kind", "column"), [("model", "prediction"), ("grade", "probability")])
def test_the_parts_add_up(kind, column, request):
    fitted, rows = request.getfixturevalue(kind), FRESH[:20].set_axis(range(20, 0, -1))
    rows.loc[3, "shift"] = rows.loc[4, "glue"] = None
    parts, result = fitted.explain(rows), fitted.predict(rows, explain=True)
    pd.testing.assert_series_equal(
        parts.sum(axis=1) + parts.attrs["typical"], result[column], check_names=False
    )
    assert "lower with low glue" in result.explanation[rows.glue.idxmin()]


@pytest.mark.parametrize("sensor", ["fan", "shift"])
def test_a_dead_minor_sensor_widens_a_little_and_blocks_nothing(model, sensor):
    rows = FRESH[:300]
    sound, dead = model.predict(rows), model.predict(rows.assign(**{sensor: np.nan}))
    assert (dead.note == f"missing {sensor} (allowed for)").mean() > 0.95
    assert (dead.verdict == "pass").sum() > 0.9 * (sound.verdict == "pass").sum()
    assert 1 < (dead.upper - dead.lower).mean() / (sound.upper - sound.lower).mean() < 1.3


def test_a_dead_major_sensor_decides_nothing(model):
    dead = model.predict(FRESH[:50].assign(glue=np.nan), lower_limit=-0.9)
    assert set(zip(dead.note, dead.verdict, strict=True)) == {("missing glue", "undecided")}


def test_results_stay_bounded_and_keep_the_bad_rows_that_the_risk_needs(model, monkeypatch):
    monkeypatch.setattr(results, "MAX_RECENT_ROWS", 20)
    monkeypatch.setattr(results, "MAX_OLDER_ROWS", 20)
    later = copy(model).update(FRESH[FRESH.y >= LIMIT][:50])
    assert len(later.fitted_.state.evidence.results) == 50
    assert later.release().rule.bad_count == 10


def test_a_pass_at_95_percent_is_sure_although_the_inputs_say_little():
    is_bad = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.normal(size=(2100, 5)), columns=[*"abcde"])
        table["y"] = 10 + (0.3, 0.8)[seed % 2] * table.a + rng.normal(size=len(table))
        verdicts = PlantModel("y", lower_limit=8.7).fit(table[:100]).predict(table[100:]).verdict
        is_bad += list(table.y[100:][verdicts == "pass"] < 8.7)
    assert len(is_bad) > 100
    assert np.mean(is_bad) <= 0.05
