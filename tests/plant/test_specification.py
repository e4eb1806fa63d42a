"""Several properties, and limits by product. All data are simulated."""

from copy import copy

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm

from ensembleuq import PlantModel, load, save, write_report
from ensembleuq.cli import main
from ensembleuq.plant.release import combine_scores, compute_detection_weights

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("few_members")]
IB_LIMITS = {10: 0.40, 16: 0.35, 22: 0.30}
LIMITS = pd.DataFrame(
    {
        "target": ["IB", "IB", "IB", "Swelling"],
        "Thickness": [*IB_LIMITS, None],
        "lower_limit": [*IB_LIMITS.values(), None],
        "upper_limit": [None, None, None, 15],
    }
)


def simulate_boards(row_count, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"Thickness": rng.choice(list(IB_LIMITS), row_count)})
    table["Resin"], table["Wax"] = rng.normal(size=(2, row_count)).round(3)
    margin, swelling = 0.06 + 0.04 * table.Resin, 13.4 - table.Wax
    table["IB"] = table.Thickness.map(IB_LIMITS) + margin + rng.normal(0, 0.02, row_count)
    table["Swelling"] = swelling + rng.normal(0, 0.5, row_count)
    return table, norm.sf(0, margin, 0.02) * norm.cdf(15, swelling, 0.5)


LAB, (FRESH, CHANCE) = simulate_boards(360, 0)[0], simulate_boards(6000, 1)
IS_WEAK, IS_SWOLLEN = FRESH.Thickness.map(IB_LIMITS) > FRESH.IB, FRESH.Swelling > 15


@pytest.fixture(scope="module")
def model():
    lab = LAB.assign(Swelling=LAB.Swelling.where(LAB.index % 2 == 0))
    return PlantModel(["IB", "Swelling"], specification=LIMITS, risk=0.1).fit(lab)


def test_one_verdict_and_probability_cover_every_property(model, tmp_path):
    save(model, tmp_path / "model.npz")
    result = load(tmp_path / "model.npz").predict(FRESH)
    assert result.equals(model.predict(FRESH.drop(columns=["IB", "Swelling"])))
    assert list(result)[:4] == ["IB prediction", "IB lower", "IB upper", "Swelling prediction"]
    assert list(result)[6:] == ["note", "verdict", "probability", "limiting property"]
    assert abs(result.probability - CHANCE).mean() < 0.04
    is_passed = result.verdict == "pass"
    assert is_passed.mean() > 0.5
    assert is_passed[IS_WEAK | IS_SWOLLEN].groupby(FRESH.Thickness).mean().max() < 0.17
    failed = result["limiting property"][result.verdict == "fail"]
    assert ((failed == "IB") == IS_WEAK[failed.index]).mean() > 0.85
    assert set(result["limiting property"][is_passed]) == {""}


def test_the_risk_holds_for_a_product_that_is_judged_against_its_own_limit():
    model = PlantModel("IB", lower_limit=0.35, risk=0.1, ignore="Swelling").fit(LAB)
    for thickness, rows in FRESH.groupby("Thickness"):
        is_passed = model.predict(rows, lower_limit=IB_LIMITS[thickness]).verdict == "pass"
        assert is_passed[IS_WEAK].mean() < 0.2
        assert is_passed.mean() > 0.4


def test_a_product_that_the_specification_lacks_is_undecided(model):
    result = model.predict(FRESH[:200], specification=LIMITS[1:])
    lacking = result[FRESH.Thickness[:200] == 10]
    assert set(lacking.verdict) == {"undecided"}
    assert lacking.note.str.endswith("the specification lacks limits for this Thickness").all()
    assert lacking.probability.isna().all()
    assert (result.verdict == "pass").any()


def test_a_property_that_arrives_later_completes_its_row(model):
    rows, model = FRESH[:8], copy(model)
    expected = copy(model).update(rows)
    model.update(rows.assign(Swelling=np.nan)).update(rows.drop(columns="IB"))
    assert model.history_.news[0] == "New results: 0. Corrected: 8."
    assert model.predict(FRESH[:20]).equals(expected.predict(FRESH[:20]))


def test_the_report_gives_each_product_its_share_and_risk(model, tmp_path):
    write_report(model, LAB, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(f"<th><bdi>{thickness}</bdi></th>" in page for thickness in IB_LIMITS)
    assert "realised risk" in page
    assert "prediction of Swelling follow" in page


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        (LIMITS.assign(upper_limit=0.32), "limits on IB for Thickness 10 are crossed"),
        (
            LIMITS.assign(lower_limit=145 * LIMITS.lower_limit),
            "limit 58 on IB for Thickness 10 seems",
        ),
        (LIMITS.assign(upper_limit=LIMITS.upper_limit / 100), "limit 0.15 on Swelling seems"),
        (LIMITS.assign(lower_limit=LIMITS.lower_limit / 1000), "another unit"),
        (LIMITS.assign(lower_limit=[0.4, "0.3S", 0.3, None]), "'0.3S' is not a number"),
        (
            LIMITS.assign(Thickness=[10, 10, 22, None]),
            "two different lines for IB for Thickness 10",
        ),
        (LIMITS.assign(Thickness=["6-13", 16, 22, None]), "'6-13' under 'Thickness'"),
        (LIMITS.replace("Swelling", "MOR"), "limits for 'MOR', which is not a target"),
        (LIMITS[:3], "no line for the target 'Swelling'"),
        (LIMITS.rename(columns={"Thickness": "Product"}), "no column 'Product'"),
        (LIMITS.drop(columns="target"), "needs the column target"),
    ],
)
def test_a_faulty_specification_is_refused_by_name(limits, message):
    with pytest.raises(ValueError, match=message):
        PlantModel(["IB", "Swelling"], specification=limits).fit(LAB)


def test_the_commands_take_a_specification_as_a_spreadsheet_saves_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    options = {"sep": ";", "decimal": ",", "index": False}
    LAB[:90].to_csv("lab.csv", **options)
    FRESH[:10].to_csv("new.csv", **options)
    LIMITS[1:].rename(columns={"lower_limit": "Lower limit"}).to_csv("limits.csv", **options)
    command = "fit lab.csv --target IB --target Swelling --specification limits.csv --out m.npz"
    assert main(command.split()) == 0
    assert "no line of IB for Thickness 10" in capsys.readouterr().out
    assert main(["update", "m.npz", "new.csv"]) == 0
    assert "The new results, Swelling: " in capsys.readouterr().out
    assert main(["predict", "m.npz", "new.csv"]) == 0
    assert capsys.readouterr().out.partition("\n")[0].strip().endswith("limiting property;model_id")


def test_combined_scores_multiply_the_probabilities():
    scores = np.random.default_rng(0).normal(0, 4, (50, 3))
    np.testing.assert_allclose(expit(combine_scores(scores)), expit(scores).prod(axis=1))
    assert combine_scores(np.array([[800.0, 900]])) == pytest.approx(800)


def test_a_row_that_fails_only_a_rarely_tested_property_counts_for_more():
    measured = np.array([[1, 1], [1, np.nan], [1, np.nan], [1, np.nan]])
    breaches = np.array([[0, 1], [1, 0], [0, 0], [0, 0]], bool)
    # Weights of 4 and 1 have the effective sample size 25 / 17.
    np.testing.assert_allclose(
        compute_detection_weights(measured, breaches), [20 / 17, 5 / 17, 1, 1]
    )
