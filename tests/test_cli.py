import csv
import io
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from ensembleuq import NetworkRegressor, PlantModel, load, read_table, save, write_report
from ensembleuq.cli import main

ROOT = Path(__file__).parents[1]
LAB, TODAY = (ROOT / "data" / "examples" / f"simulated_{name}.csv" for name in ("lab", "today"))
TURBINE = ROOT.parent / "shared" / "data" / "gas_turbine" / "gt_2011.csv"
FIT = "fit lab.csv --target IB"
pytestmark = pytest.mark.usefixtures("few_members")


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    (folder / "lab.csv").write_bytes(b"".join(LAB.read_bytes().splitlines(keepends=True)[:101]))
    shutil.copy(TODAY, folder / "today.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert main(f"{FIT} --out model.npz --report report.html".split()) == 0
    return folder


@pytest.fixture
def run(fitted, tmp_path, monkeypatch, capsys):
    shutil.copytree(fitted, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(line):
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def read_files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_fit_repeats_exactly_and_accounts_for_every_column(run):
    before = read_files()
    status, out, err = run(f"{FIT} --out model.npz --report report.html")
    assert (status, err) == (0, "")
    assert read_files() == before
    assert all(f"\n  {name} " in out for name in pd.read_csv(LAB))
    for words in ["forward in time by Pressed", "straight line", "plain mean", "'Bad Input'"]:
        assert words in out


def test_fit_passes_on_its_options_and_shows_progress_on_a_terminal(run, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    _, out, err = run(
        f"{FIT} --out m.npz --ignore Pressed --ignore Wood --seed 3 --upper-limit 0.6"
    )
    model = load("m.npz")
    assert (model.roles_.time, model.roles_.categories, model.random_state) == (None, [], 3)
    assert "for IB at most 0.6" in out
    assert "Fitting" in err


def test_a_group_with_a_letter_among_numbered_groups_is_kept(run):
    boards = [row // 2 for row in range(58)] + ["28A"] * 2
    pd.read_csv(LAB)[:60].assign(Board=boards).to_csv("boards.csv", index=False)
    out = run("fit boards.csv --target IB --out m.npz --group Board --ignore Pressed")[1]
    assert "no Board" not in out
    assert len(set(load("m.npz").held_out_.groups)) == 30


def test_predict_keeps_the_rows_and_agrees_with_the_library(run):
    status, out, err = run("predict model.npz today.csv --lower-limit 0.3 --level 0.9")
    rows = list(csv.reader(io.StringIO(out)))
    assert status == 0
    assert [row[:-7] for row in rows] == list(csv.reader(TODAY.read_text("utf-8").splitlines()))
    got = pd.read_csv(io.StringIO(out), na_filter=False).iloc[:, -7:-1]
    expected = load("model.npz").predict(read_table(TODAY), 0.9, lower_limit=0.3)
    pd.testing.assert_frame_equal(got, expected, atol=1e-4, check_dtype=False)
    assert got.verdict[8:].tolist() == ["undecided"] * 2
    assert "Verdicts:" in err
    assert {row[-1] for row in rows[1:]} == {load("model.npz").model_id}


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_python_and_the_command_agree_on_an_awkward_file(run, suffix):
    rng = np.random.default_rng(0)
    glue = rng.uniform(8, 10, 60).round(2)
    bond = (0.05 * glue + rng.normal(0, 0.01, 60)).round(3)
    dies = rng.choice(np.array([101, 102, "102A"], object), 60)
    lab = pd.DataFrame({"Board": range(1, 61), "Die": dies, "Glue": glue, "IB": bond}, dtype=object)
    lab = lab.assign(Resin="UF", IB=lab.IB.mask(bond < 0.41, "<0.41"))
    lab.loc[[3, 4, 5], "Glue"], lab.loc[40, "IB"] = ["Bad Input", -200, -200], 56
    today = pd.DataFrame({"Die": [101, 102, 101], "Glue": [9.9, -200, 9]})
    today["Resin"] = ["UF", "UF", "PF"]
    for name, table in {"l": lab, "t": today}.items():
        rows = pd.DataFrame(np.vstack([np.full((3, table.shape[1]), None), list(table), table]))
        rows.iloc[0, 0] = "Laboratory export"
        if suffix == "xlsx":
            rows.to_excel(f"{name}.xlsx", header=False, index=False, engine="openpyxl")
        else:
            text = rows.to_csv(sep=";", header=False, index=False)
            Path(f"{name}.csv").write_text(text.replace(".", ","))

    said = run(f"fit l.{suffix} --target IB --lower-limit -40 --out m.npz --report m.html")[1]
    err = run(f"predict m.npz t.{suffix} --lower-limit -40 --out out.xlsx")[2]
    table = read_table(f"l.{suffix}")
    model = PlantModel("IB", lower_limit=-40).fit(table)
    result = model.predict(read_table(f"t.{suffix}"), lower_limit=-40)
    write_report(model, table, "python.html", lower_limit=-40, source=f"l.{suffix}")

    assert said.startswith(model.summary())
    assert Path("python.html").read_text("utf-8") == Path("m.html").read_text("utf-8")
    assert err.startswith(f"CAUTION: {model.cautions_[0]}")
    assert "in row 45 (56)" in model.cautions_[0]
    assert "'Bad Input'" in said
    written = pd.read_excel("out.xlsx", engine="openpyxl", na_filter=False)
    assert written.note.tolist() == result.note.tolist()
    assert [note.partition(" (")[0] for note in result.note] == [
        "",
        "missing Glue",
        "Resin was always UF",
    ]
    assert written.verdict.tolist() == result.verdict.tolist()
    assert not model.status_  # The result of 56 has spoilt the fit.


def test_a_file_that_predict_wrote_can_be_fitted_once_it_has_results(run):
    run("predict model.npz lab.csv --lower-limit 0.35 --out judged.csv")
    run("fit judged.csv --target IB --out m.npz")
    assert load("m.npz").roles_.inputs == load("model.npz").roles_.inputs


def test_another_spelling_of_the_table_gives_the_same_workbook(run):
    run("predict model.npz today.csv --out plain.xlsx")
    table = read_table("today.csv").iloc[:, ::-1].assign(Sample="=1+1", Pressed="01/02/2025")
    table.to_csv("german.csv", sep=";", decimal=",", encoding="cp1252", index=False)
    assert run("predict model.npz german.csv --out german.xlsx")[:2] == (0, "")
    plain, german = (
        pd.read_excel(f"{name}.xlsx", engine="openpyxl").iloc[:, -4:]
        for name in ("plain", "german")
    )
    assert german.equals(plain)
    cell = openpyxl.load_workbook("german.xlsx").active["K2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


def test_one_row_is_read_with_the_fits_kinds(run):
    header, *rows = TODAY.read_text("utf-8").splitlines()
    Path("one.csv").write_text(f"{header}\n{rows[7]}\n", "utf-8")
    out = run("predict model.npz one.csv --lower-limit -5")[1]
    assert ",missing Moisture (%)" in out


def test_a_row_that_lost_a_cell_is_neither_fitted_nor_judged(run):
    for name in ("lab.csv", "today.csv"):
        lines = [line.split(",") for line in Path(name).read_text("utf-8").splitlines()]
        lines = [[*line, "7" if at else "Spare"] for at, line in enumerate(lines)]
        del lines[3][-2]
        Path(name).write_text("\n".join(map(",".join, lines)), "utf-8")
    _, out, err = run("predict model.npz today.csv --lower-limit -50")
    assert [row.split(",")[-3] for row in out.splitlines()[2:4]] == ["pass", "undecided"]
    assert "Too few cells in row 4" in err
    assert "Too few cells in row 4" in run(f"{FIT} --out m.npz --ignore Pressed")[1]
    assert load("m.npz").held_out_.measured.max() < 7


@pytest.mark.skipif(not TURBINE.exists(), reason="needs the gas turbine data")
def test_both_commands_start_with_a_real_plants_drift(run):
    hours = pd.read_csv(TURBINE)[:1500:3].drop(columns="CO")
    hours.assign(hour=pd.date_range("2011", periods=500, freq="h")).to_csv("gt.csv", index=False)
    first = run("fit gt.csv --target NOX --out gt.npz")[1].splitlines()[0]
    assert first.startswith("CAUTION: Coverage falls short")
    assert run("predict gt.npz gt.csv")[2].splitlines()[0] == first


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fit absent.csv --target IB --out model.npz", "absent.csv: No such file"),
        ("fit lab.csv --target ib --out model.npz", "lab.csv: The table has no column 'ib'"),
        ("fit lab.csv --target Wood --out model.npz", "'Wood' must hold numbers"),
        ("fit model.npz --target IB --out other.npz", "model.npz"),
        (f"{FIT} --out model.npz --group Wood", "'Wood' has 3 different values"),
        (f"{FIT} --out ./lab.csv", "would overwrite lab.csv"),
        (f"{FIT} --out today.csv", "--out names the model"),
        (f"{FIT} --out model.npz --report link.csv", "would overwrite lab.csv"),
        (f"{FIT} --out new.npz --report new.npz", "would overwrite new.npz"),
        (f"{FIT} --out model.npz --report absent/r.html", "no folder absent"),
        (f"{FIT} --out .", "it is a folder"),
        (f"{FIT} --out model.npz --seed -1", "--seed"),
        (f"{FIT} --out model.npz --lower-limit 2 --upper-limit 1", "above --upper-limit"),
        ("fit lab.csv", "--target"),
        (f"{FIT} --time A --time B --out model.npz", "--time was given twice"),
        (f"{FIT} --out model.npz --report r.pdf", "must end in .html"),
        (f"{FIT} --out model.npz --missing Glue=0", "'Glue', which is not a column"),
        ("", "required"),
        ("predict today.csv model.npz", "today.csv is not an ensembleuq model"),
        ("predict network.npz today.csv", "holds a NetworkRegressor"),
        ("predict model.npz short.csv --out lab.csv", "short.csv: The table has no column 'Wood'"),
        ("predict model.npz today.csv --out today.csv", "would overwrite today.csv"),
        ("predict model.npz today.csv --out model.npz", "would overwrite model.npz"),
        ("predict model.npz today.csv --level 95", "like 0.95"),
        ("predict model.npz today.csv --level 0.9999", "9999"),
        ("predict model.npz today.csv --lower-limit 0,35", "decimal point"),
        ("predict model.npz today.csv --lower-limit nan", "not a number"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(run, line, words):
    Path("link.csv").hardlink_to("lab.csv")
    pd.read_csv(TODAY).drop(columns="Wood").to_csv("short.csv", index=False)
    save(NetworkRegressor(), "network.npz")
    before = read_files()
    status, out, err = run(line)
    assert status in (1, 2)
    assert (out, err.count("\n")) == ("", 1)
    assert words.replace(",", "") in err.replace(",", "")
    assert read_files() == before


def test_an_interrupted_report_leaves_the_earlier_model(run, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("ensembleuq.cli.paths.write_report", interrupt)
    before = read_files()
    assert run(f"{FIT} --out model.npz --report report.html --seed 1")[0] == 130
    assert read_files() == before


@pytest.mark.parametrize(
    ("arguments", "needed", "unneeded"),
    [
        ("fit --help", "argparse", {"numpy", "pandas", "torch"}),
        (
            "predict model.npz today.csv",
            "sklearn",
            {"torch", "scipy.stats", "matplotlib", "statsmodels", "jinja2"},
        ),
    ],
)
def test_commands_import_only_what_they_need(fitted, arguments, needed, unneeded):
    command = [sys.executable, "-X", "importtime", "-m", "ensembleuq", *arguments.split()]
    log = subprocess.run(command, cwd=fitted, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert needed in imported
    assert not imported & unneeded


def test_the_model_keeps_its_limit_and_risk(run):
    out = run(f"{FIT} --lower-limit 0.42 --risk 0.2 --out m.npz")[1]
    assert "to the laboratory" in out
    _, out, err = run("predict m.npz today.csv --explain")
    assert out.partition("\n")[0].endswith(",note,verdict,probability,explanation,model_id")
    assert "for IB at least 0.42, at a risk of 20%" in err
    assert run("predict m.npz today.csv --risk 0.001")[0] == 1
    assert run(f"{FIT} --risk 0.2 --out m.npz")[0] == 2
    assert run(f"{FIT} --lower-limit 2 --upper-limit 1 --out m.npz")[0] == 2
    assert run("predict m.npz today.csv --risk 5")[0] == 2


def test_a_grade_goes_through_fit_predict_and_update(run):
    lab = pd.read_csv(LAB).dropna(subset="IB")
    lab["IB"] = np.where(lab.IB > 0.42, 1, 2)
    lab[:80].to_csv("grades.csv", index=False)
    lab[80:90].astype({"IB": float}).to_csv("later.csv", index=False)
    assert "commoner grade" in run("fit grades.csv --target IB --good 1 --out g.npz")[1]
    assert run("update g.npz later.csv --report g.html")[0] == 0
    assert load("g.npz").fitted_.state.evidence.results.measured.sum() == (lab.IB[:90] == 1).sum()
    header = run("predict g.npz today.csv")[1].partition("\n")[0]
    assert header.endswith("(°C),note,verdict,probability,model_id")
