"""Admission, the status and the risk, as results arrive. All data are simulated."""

from copy import copy

import numpy as np
import pandas as pd
import pytest

from ensembleuq import PlantModel, write_report
from ensembleuq.plant.monitoring import run_monitor
from ensembleuq.plant.selection_bias import estimate_test_rate

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("few_members")]
LIMIT = 0.43


@pytest.fixture(scope="module")
def fitted(simulate_press):
    return PlantModel("IB", lower_limit=LIMIT, risk=0.1).fit(simulate_press(0, 200))


@pytest.fixture
def model(fitted):
    return copy(fitted)


@pytest.fixture(scope="module")
def fresh(simulate_press):
    return simulate_press(1, 1500, 5000)


def measure_release(model, rows):
    is_passed = model.predict(rows).verdict == "pass"
    return is_passed.mean(), is_passed[rows.IB < LIMIT].mean()


def assert_outputs_agree(model, fresh, may_release, tmp_path):
    status = model.status_
    assert bool(status) is status.may_release is may_release
    assert model.summary().splitlines()[-1] == status.advice
    assert (measure_release(model, fresh[:100])[0] > 0) == may_release
    write_report(model, None, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert f'class="conclusion{"" if may_release else " stopped"}"><strong>{status.advice}' in page
    assert model.model_id in page
    assert model.model_id in model.summary()


def test_results_in_the_wrong_unit_are_named_and_change_nothing(model, fresh, simulate_press):
    day = simulate_press(0, 10, 200)
    expected = copy(model).update(day[:7]).predict(fresh[:50])
    model.update(day.assign(IB=day.IB * np.r_[[1] * 7, [145] * 3]))
    assert (
        f"IB {145 * day.IB[207]:g} in the result of 2025-01-18 06:00 (#208)"
        in model.history_.news[-1]
    )
    assert model.status_.may_release
    pd.testing.assert_frame_equal(model.predict(fresh[:50]), expected)


@pytest.mark.parametrize("remedy", ["correct", "withdraw", "wait"])
def test_a_quarantined_bad_result_stops_releases(model, fresh, simulate_press, remedy, tmp_path):
    day = simulate_press(0, 10, 200)
    model.update(day.assign(IB=day.IB.mask(day.index == 205, day.IB / 10)))
    assert "A quarantined result breaks a limit" in model.status_.reasons[0]
    assert not model.predict(fresh[:20]).attrs["may_release"]
    if remedy == "correct":
        assert_outputs_agree(model, fresh, False, tmp_path)
    arguments = {"correct": {"table": day}, "withdraw": {"withdraw": "quarantined"}}
    model.update(**arguments.get(remedy, {"table": simulate_press(0, 20, 210)}))
    assert model.status_.may_release
    assert bool(model.cautions_) == (remedy == "wait")


def test_a_confirmed_result_is_ranked_as_a_bad_row(model, simulate_press):
    day = simulate_press(0, 10, 200).assign(IB=lambda t: t.IB.mask(t.index == 205, 0.05))
    bad_count = model.update(day).release().rule.bad.sum()
    assert model.update(confirm=day.time[205]).release().rule.bad.sum() == bad_count + 1


def test_a_large_step_is_learned_from_its_second_result(model, simulate_press):
    rows = simulate_press(0, 2, 200).assign(IB=lambda t: t.IB + 0.28)
    assert "Quarantined" in model.update(rows[:1]).history_.news[-1]
    assert not any("Quarantined" in text for text in model.update(rows[1:]).cautions_)
    assert model.history_.n_results == 2


def test_a_result_that_wanders_far_step_by_step_is_admitted(model, simulate_press):
    rows = simulate_press(0, 8, 200).assign(IB=np.linspace(0.45, 0.02, 8))
    assert not any("Quarantined" in text for text in model.update(rows).history_.news)


def test_the_status_worsens_with_a_step_and_recovers(model, fresh, simulate_press, tmp_path):
    rows = simulate_press(0, 90, 200).assign(IB=lambda t: t.IB - 0.1)
    assert "IB is too low" in model.update(rows[:10]).history_.alarm
    assert "not yet caught up" in model.history_.alarm
    assert_outputs_agree(model, fresh, False, tmp_path)
    first_verdicts = model.summary().partition("Verdicts on those")[2].partition("Since")[0]
    for start in range(10, 90, 10):
        model.update(rows[start : start + 10])
    assert_outputs_agree(model, fresh, True, tmp_path)
    assert "The model had caught up by the result of 2025-01" in model.summary()
    assert first_verdicts in model.summary()


def test_a_caution_about_drift_stays_until_results_answer_it(simulate_press):
    rows = simulate_press(0, 480)
    rows["IB"] += np.clip(rows.index - 100, 0, 80) * 0.004
    model = PlantModel("IB").fit(rows[:180]).update(rows[180:181])
    assert "drifts" in model.cautions_[0]
    assert not model.status_
    for start in range(181, 480, 15):
        model.update(rows[start : start + 15])
    assert model.status_
    assert model.cautions_ == []
    assert not model.fitted_.state.evidence.results.alarms[-200:].any()


@pytest.mark.parametrize("change", ["product", "constant", "set point"])
def test_a_lasting_change_is_learned_and_leaves_the_other_rows_alone(simulate_press, change):
    def simulate(row_count, start, is_new):
        table = simulate_press(2, row_count, start, noise=0.02)
        if change == "set point":
            table["x"] = np.random.default_rng(start).normal(200 if is_new else 185, 0.5, row_count)
        else:
            table["x"] = (
                "C" if is_new else np.where((table.index % 2 > 0) & (change == "product"), "B", "A")
            )
        return table.assign(IB=table.IB + 0.15 * is_new)

    model, usual, new = (
        PlantModel("IB").fit(simulate(100, 0, False)),
        simulate(300, 900, False),
        simulate(300, 900, True),
    )
    before = model.predict(usual)
    assert (
        "Kept but not yet learned: 8 results"
        in model.update(simulate(8, 100, True)).history_.news[-1]
    )
    pd.testing.assert_frame_equal(model.predict(usual), before)
    model.update(simulate(22, 108, True))
    for rows in (usual, new):
        result = model.predict(rows)
        assert (result.note == "").mean() > 0.85
        assert rows.IB.between(result.lower, result.upper).mean() > 0.85
        assert abs(np.mean(result.prediction - rows.IB)) < 0.02


def test_an_input_that_trends_far_from_the_first_fit_stays_plausible():
    rng, x = np.random.default_rng(0), np.exp(np.arange(150) / 40)
    table = pd.DataFrame({"time": np.arange(150), "x": x, "y": x + rng.normal(0, 0.1, 150)})
    model = PlantModel("y", time="time", use="x").fit(table[:40])
    for start in range(40, 150, 10):
        model.update(table[start : start + 10])
    assert model.fitted_.state.refit_count == model.fitted_.state.novel_count == 0


def test_a_product_that_returns_after_a_long_absence_has_a_note_at_first(simulate_press):
    table = simulate_press(0, 280)
    table["Product"] = np.where(
        (table.index % 2 > 0) & ~table.index.isin(range(100, 260)), "B", "A"
    )
    model = PlantModel("IB").fit(table[:100]).update(table[100:260])
    notes = model.predict(table[260:262]).note.tolist()
    assert notes == ["", "this Product has had too few results lately"]
    assert model.update(table[260:276]).predict(table[277:278]).note.tolist() == [""]


@pytest.mark.parametrize("audit_share", [0, 0.1])
def test_the_risk_holds_when_released_rows_are_seldom_tested(
    model, fresh, simulate_press, audit_share
):
    rng = np.random.default_rng(0)
    for start in range(200, 1400, 200):
        made = simulate_press(0, 200, start)
        model.update(
            made[(model.predict(made).verdict != "pass") | (rng.random(200) < audit_share)]
        )
    released, risk = measure_release(model, fresh)
    assert released > 0.45
    assert risk < 0.16


@pytest.mark.parametrize(("rate", "shift"), [(1, 0), (0.3, 0), (0.1, 0.3), (0, 0)])
def test_the_test_rate_is_estimated_from_the_results_alone(rate, shift):
    rng = np.random.default_rng(0)
    made = rng.normal(shift, 1, (200, 400))
    tested = [rows[(rows < 0) | (rng.random(400) < rate)] for rows in made]
    estimates = [estimate_test_rate(rows, rng.normal(size=300)) for rows in tested]
    assert np.mean(estimates) == pytest.approx(rate, rel=0.25)


def test_a_sound_model_fails_the_monitor_less_than_once_in_a_thousand_results():
    events = np.random.default_rng(0).random((200, 1000)) < 0.05
    states = [run_monitor(row, 0.05, starts_failed=False) for row in events]
    assert np.mean([state.is_failing or state.has_recovered for state in states]) < 0.2
