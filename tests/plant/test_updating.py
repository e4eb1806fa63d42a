"""`PlantModel.update` and the command, on a simulated log with a result every six hours."""

import runpy
import shutil
import subprocess
import sys
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ensembleuq import PlantModel, load, read_table, save, write_report
from ensembleuq.cli import main

FIRST = 100
SAVED = Path(__file__).parents[1] / "serialization" / "saved"


@pytest.fixture(scope="module")
def whole_log():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"time": pd.date_range("2025-03-08", periods=260, freq="6h")})
    table["glue"], table["resin"] = rng.uniform(8, 10, 260), rng.choice(["UF", "MUF"], 260)
    table["IB"] = 0.05 * table.glue + 0.03 * (table.resin == "MUF") + rng.normal(0, 0.01, 260)
    return table.round({"glue": 2, "IB": 3})


@pytest.fixture
def log(whole_log):
    return whole_log.copy()


def write_export(rows, path):
    rows.to_csv(path, sep=";", decimal=",", date_format="%d/%m/%Y %H:%M", index=False)
    return str(path)


@pytest.fixture(scope="module")
def fitted(whole_log, tmp_path_factory):
    path = write_export(whole_log[:FIRST], tmp_path_factory.mktemp("fit") / "lab.csv")
    return PlantModel("IB").fit(read_table(path))


@pytest.fixture
def model(fitted):
    return deepcopy(fitted)


@pytest.fixture
def saved(fitted, tmp_path):
    save(fitted, tmp_path / "model.npz")
    return tmp_path / "model.npz"


def test_new_rows_are_scored_before_they_are_learned(model, log):
    new = log[100:120].assign(IB=log.IB + 0.015)
    said = model.predict(new)
    errors, inside = new.IB - said.prediction, new.IB.between(said.lower, said.upper).sum()
    assert model.update(new).history_.news[:2] == (
        "New results: 20.",
        f"The new results: {inside} of 20 inside their 95% intervals; RMSE "
        f"{np.sqrt(np.mean(errors**2)):#.3g}; on average {errors.mean():#.3g} above the "
        "prediction.",
    )


def test_overlapping_exports_count_each_row_once(model, log):
    apart = deepcopy(model).update(log[100:108]).update(log[108:112])
    model.update(log[90:108]).update(pd.concat([log[:112], log[110:112]])[::-1])
    assert (
        model.history_.news[0] == "New results: 4. Left out: 110 rows that the model already had."
    )
    assert model.predict(log).equals(apart.predict(log))
    assert model.update(log[:112]).predict(log).equals(apart.predict(log))


def test_a_late_result_is_learned_and_an_archive_is_not(model, log):
    model.update(log[100:104].assign(IB=log.IB.mask(log.index == 101)))
    assert model.history_.news[0] == "New results: 3. Left out: 1 row without a result."
    assert model.update(log[100:104]).history_.n_results == 4
    model.update(log[200:].assign(time=log.time - pd.Timedelta(days=365)))
    assert model.history_.n_results == 4
    assert "60 rows too old" in model.history_.news[0]


def test_a_shift_raises_an_alarm_and_a_typing_error_is_named(model, log):
    log.loc[106, "IB"] *= 100
    log.loc[120:, "IB"] -= 0.1
    assert model.update(log[100:120]).history_.alarm is None
    assert f"IB {log.IB[106]:g} in the result of 2025-04-03 12:00" in model.history_.news[-1]
    assert "too low" in model.update(log[120:124]).history_.alarm
    assert abs(np.mean(model.predict(log[124:]).prediction - log.IB[124:])) < 0.025


def test_a_setting_that_has_moved_loses_its_note_once_it_is_learned(model, log):
    log.loc[100:, ["glue", "IB"]] += [2, 0.1]
    assert (model.predict(log[220:]).note != "").mean() > 0.5
    model.update(log[100:220].assign(resin=log.resin.mask(log.index == 150, "PF")))
    assert (model.predict(log[220:]).note != "").mean() < 0.1
    assert "1 result with a new or rare value of resin" in model.history_.news[-1]


def test_censored_results_are_learned_but_not_scored(model, log):
    model.update(log[100:104].assign(IB=["<0.45", 0.45, 0.46, "n.a."]))
    assert model.history_.n_results == 3
    assert " of 2 inside" in model.history_.news[1]


def test_the_release_rule_takes_in_the_new_bad_rows(model, log):
    model.lower_limit, model.risk, new = 0.45, 0.1, log[100:140]
    passed, bad = model.predict(new).verdict == "pass", new.IB < 0.45
    n_before = model.release().rule.bad.sum()
    assert model.update(new).release().rule.bad.sum() == n_before + bad.sum()
    assert model.history_.news[2] == (
        f"The model would have passed {passed.sum()} of the new rows, "
        f"and {passed[bad].sum()} of the {bad.sum()} that were bad."
    )


def test_a_grade_follows_a_change_through_the_command(log, tmp_path, capsys):
    strength = log.pop("IB") - 0.03 * (log.index >= 60)
    log["grade"], path = np.where(strength > 0.45, "A", "B"), tmp_path / "model.npz"
    save(stale := PlantModel("grade", good="A").fit(log[:60]), path)
    assert main(["update", str(path), write_export(log[50:200], tmp_path / "log.csv")]) == 0
    assert "New results: 140. Left out: 10 rows that" in capsys.readouterr().out
    good = log.grade[200:] == "A"
    errors = [((m.predict(log[200:]).probability - good) ** 2).mean() for m in (stale, load(path))]
    assert errors[1] < errors[0] / 2


def test_predict_tells_the_coverage_and_the_age(saved, model, log, tmp_path, capsys):
    rows = log[95:120][::-1]
    result = model.predict(rows)
    inside = rows.IB.between(result.lower, result.upper)
    main(["predict", str(saved), write_export(rows, tmp_path / "rows.csv")])
    assert capsys.readouterr().err.splitlines()[:2] == [
        f"Measured results inside their intervals: {inside.sum()} of 25 ({inside.mean():.0%}). "
        "The model has learned from 5 of them, which flatters it.",
        "The model's last result is from 2025-04-01 18:00, 5 days before this table's last row.",
    ]
    main(["predict", str(saved), write_export(rows.drop(columns="time"), tmp_path / "rows.csv")])
    undated = capsys.readouterr().err.splitlines()
    assert undated[0].startswith(f"Measured results inside their intervals: {inside.sum()} of 25")
    assert undated[1] == "The model's last result is from 2025-04-01 18:00."


def test_two_updates_at_once_lose_no_rows(saved, log, tmp_path):
    paths = [write_export(log[row : row + 10], tmp_path / f"{row}.csv") for row in (100, 110)]
    commands = [[sys.executable, "-m", "ensembleuq", "update", saved, path] for path in paths]
    running = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
    assert [process.wait() for process in running] == [0, 0]
    assert load(saved).history_.n_results == 20


def test_the_command_withdraws_a_result_without_a_table(saved, log, tmp_path, capsys):
    main(["update", str(saved), write_export(log[100:104], tmp_path / "day.csv")])
    assert main(["update", str(saved), "--withdraw", "2025-04-02 06:00"]) == 0
    assert "Withdrawn: 1." in capsys.readouterr().out
    assert load(saved).history_.n_results == 3
    assert main(["update", str(saved)]) == 2


@pytest.mark.parametrize("name", ["plant", "plant_time_order", "plant_risk_updated", "plant_grade"])
def test_a_model_of_format_2_recognises_its_rows_and_learns_new_ones(name, tmp_path):
    lab = runpy.run_path(str(SAVED / "make.py"))["LAB"]
    lab = pd.concat([lab, lab[:5].assign(a=lab.a + 0.3)], ignore_index=True)
    lab["day"] = pd.date_range("2026-01-01", periods=len(lab))
    model = load(SAVED / "format_2" / f"{name}.npz")
    result_count = model.history_.n_results
    save(
        model.update(lab[70:].assign(y=lab.y > 0.5 if model.good else lab.y)),
        tmp_path / "model.npz",
    )
    model = load(tmp_path / "model.npz")
    assert model.history_.news[0] == "New results: 5. Left out: 30 rows that the model already had."
    assert model.history_.n_results == result_count + 5
    write_report(model, None, tmp_path / "report.html")


def test_the_command_reads_a_day_like_the_fitted_file(saved, model, log, tmp_path, capsys):
    day, out = write_export(log[100:104], tmp_path / "day.csv"), tmp_path / "new.npz"  # 02/04/2025
    before = saved.read_bytes()
    assert main(["update", str(saved), day, "--out", str(out)]) == 0
    assert saved.read_bytes() == before
    assert main(["update", str(saved), day, "--report", str(tmp_path / "report.html")]) == 0
    assert "Control chart" in (tmp_path / "report.html").read_text("utf-8")
    assert saved.read_bytes() == out.read_bytes()
    assert load(saved).predict(log).equals(model.update(log[100:104]).predict(log))
    assert capsys.readouterr().out.startswith("New results: 4.\nThe new results: ")
    assert main(["predict", str(saved), write_export(log[104:106], tmp_path / "next.csv")]) == 0
    said = capsys.readouterr().err
    assert "inside their intervals: " in said
    assert "from 2025-04-02 18:00, 12 hours before" in said


@pytest.mark.parametrize("column", ["IB", "glue", "time"])
def test_a_missing_column_is_one_line_and_changes_nothing(saved, log, tmp_path, capsys, column):
    before, day = (
        saved.read_bytes(),
        write_export(log[100:104].drop(columns=column), tmp_path / "d.csv"),
    )
    assert main(["update", str(saved), day]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert column in line
    assert saved.read_bytes() == before


def test_an_interrupt_changes_nothing(saved, model, log, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before, said = saved.read_bytes(), model.predict(log)
    monkeypatch.setattr("ensembleuq.plant.learning.trim_results", interrupt)  # after learning
    with pytest.raises(KeyboardInterrupt):
        model.update(log[100:104])
    assert model.predict(log).equals(said)
    assert main(["update", str(saved), write_export(log[100:104], tmp_path / "day.csv")]) == 130
    assert saved.read_bytes() == before


def test_a_model_of_format_1_says_that_it_cannot_be_updated(log, tmp_path, capsys):
    old = shutil.copy(next(SAVED.glob("format_1/plant*.npz")), tmp_path)
    assert main(["update", old, write_export(log, tmp_path / "day.csv")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "cannot be updated" in line
