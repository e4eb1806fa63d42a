from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from ensembleuq.plant import PlantModel

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("few_members")]


def boards(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.uniform(-2, 2, n_rows), "wood": rng.choice(["a", "b"], n_rows)})
    return table.assign(y=table.x**2 + (table.wood == "b") + rng.normal(0, 0.2, n_rows))


def dated(table):
    return table.assign(when=pd.date_range("2024", periods=len(table), freq="h"))


@pytest.fixture(scope="module")
def model():
    table = boards(150)
    table.loc[:2, "y"] = np.nan
    table.loc[[1, 5, 6], "x"] = np.nan
    table.loc[6, "wood"] = " "
    return PlantModel("y").fit(table)


def test_the_held_out_check_foretells_fresh_rows(model):
    fresh = boards(3000, seed=1)
    result = model.predict(fresh)
    assert np.sqrt(np.mean((result.prediction - fresh.y) ** 2)) < 0.25
    assert fresh.y.between(result.lower, result.upper).mean() > 0.9
    scores = model.held_out_.scores()
    assert 0.17 < scores.RMSE["ensemble"] < 0.4 < 1 < scores.RMSE["straight line"]
    assert model.cautions_ == []


def test_gaps_are_counted(model):
    assert model.remarks_ == [
        "Rows: 147 of 150 used; left out 3 with no y.",
        "Missing inputs: 3 cells in 2 rows, filled with typical values (2 in x, 1 in wood).",
    ]


def test_columns_are_matched_by_name_and_the_index_is_kept(model):
    new = boards(4, seed=2).set_axis([9, 3, 3, 1])
    result = model.predict(new[["wood", "x"]].assign(other="?"))
    assert result.equals(model.predict(new))
    assert result.index.tolist() == [9, 3, 3, 1]
    assert list(result) == ["prediction", "lower", "upper", "note"]
    with pytest.raises(ValueError, match="no column 'x'. Is it 'X'"):
        model.predict(new.rename(columns={"x": "X"}))


def test_predicting_before_fitting_is_refused():
    with pytest.raises(ValueError, match="call fit first"):
        PlantModel("y").predict(boards(1))


def test_a_flagged_row_is_never_judged(model):
    new = pd.DataFrame({"x": [0, np.nan, 4, 1e300, 0, 0], "wood": [*"aaaac", None]})
    assert model.predict(new, lower_limit=-1e6).verdict.tolist() == ["pass"] + ["undecided"] * 5
    assert model.predict(new, lower_limit=1e6).verdict.tolist() == ["fail"] + ["undecided"] * 5
    assert np.isfinite(model.predict(new)[["prediction", "lower", "upper"]]).all(axis=None)


def test_a_pass_needs_the_one_sided_bound_to_clear_the_limit(model):
    new = boards(1, seed=3)
    bound = model.predict(new, 0.8).lower[0]  # about the one-sided 90% bound
    verdicts = [model.predict(new, 0.9, bound + step).verdict[0] for step in (-0.2, 0.05)]
    assert verdicts == ["pass", "undecided"]


def test_no_fitted_step_sees_later_rows():
    table = dated(boards(60))
    table.loc[[31, 33], "x"] = np.nan
    changed = table.copy()
    changed.loc[36:, ["x", "y"]] += 3
    changed.loc[30:, "y"] += 1
    changed.loc[50:, "wood"] = "c"
    first, second = (PlantModel("y").fit(t).held_out_.predicted for t in (table, changed))
    for method in first:  # The first block is rows 30 to 35.
        np.testing.assert_array_equal(first[method][:6], second[method][:6])
        assert not np.allclose(first[method][6:], second[method][6:])


def test_drift_is_the_first_caution_whatever_the_order_of_the_file():
    table = dated(boards(200))
    table["y"] += np.maximum(np.arange(200) - 100, 0) ** 2 / 1000
    model = PlantModel("y").fit(table.sample(frac=1, random_state=0))
    np.testing.assert_array_equal(model.held_out_.measured, table.y[100:])
    assert model.summary().startswith("CAUTION: Coverage falls short")


def test_a_log_that_runs_backwards_has_text_dates_or_dates_only_a_days_first_row():
    table = boards(40).assign(day=pd.date_range("2024", periods=10).repeat(4))
    model = PlantModel("y").fit(table)
    sparse = table.assign(day=table.day.where(table.index % 4 == 0))
    as_text, as_dates = (table.assign(day=d) for d in (table.day.astype(str), table.day.dt.date))
    assert PlantModel("y").fit(as_text).roles_.time == "day"
    for log in (table[::-1], sparse, as_text[::-1], as_dates[::-1]):
        assert model.training_rows(log).index.tolist() == list(range(40))


def test_a_line_that_extrapolates_better_is_reported():
    rng = np.random.default_rng(0)
    x = np.exp(np.linspace(0, 6, 60))
    table = dated(pd.DataFrame({"x": x, "y": x + rng.normal(0, 0.01, 60)}))
    model = PlantModel("y", use=["x"]).fit(table)
    assert any("A straight line did better" in caution for caution in model.cautions_)


def test_noise_is_called_noise():
    table = boards(100).assign(y=np.random.default_rng(5).normal(size=100))
    assert "The inputs predict nothing" in PlantModel("y").fit(table).cautions_[0]


@pytest.mark.parametrize("columns", [["board", "x", "z", "y"], ["x", "z", "y"]])
def test_specimens_of_one_board_do_not_vouch_for_each_other(columns):
    rng = np.random.default_rng(0)
    each_board = pd.DataFrame(rng.normal(size=(30, 3)), columns=["x", "z", "y"])
    table = each_board.rename_axis("board").reset_index().loc[np.repeat(range(30), 4), columns]
    model = PlantModel("y").fit(table.assign(y=table.y + rng.normal(0, 0.01, 120)))
    assert len(set(model.held_out_.groups)) == 30
    assert model.held_out_.scores().RMSE["ensemble"] > 0.9 * table.y.std()


def test_a_few_batches_are_held_out_whole_and_a_row_without_one_is_kept():
    table = boards(60).assign(Batch=[None, *(f"B{i // 5}" for i in range(1, 60))])
    model = PlantModel("y").fit(table)
    assert np.bincount(model.held_out_.groups).tolist() == [1, 4, *[5] * 11]
    assert any("too few groups" in text and "Batch, --ignore" in text for text in model.cautions_)
    with pytest.raises(ValueError, match="at least 19 groups"):
        model.predict(table)


def test_one_repeated_id_does_not_part_rows_with_the_same_inputs():
    table = boards(30).loc[np.repeat(range(30), 2)].assign(id=[f"S{i % 59}" for i in range(60)])
    assert PlantModel("y").fit(table).held_out_.groups.tolist() == [*np.repeat(range(29), 2), 0, 0]


def test_a_loggers_code_gives_the_same_model_as_an_empty_cell():
    rng = np.random.default_rng(0)
    table = boards(40).assign(speed=rng.integers(185, 755, 40), mm=rng.choice([12, 16, 19], 40))
    coded, empty = table.copy(), table.astype({"speed": float, "mm": float})
    for row, (name, code) in enumerate({"y": -200, "speed": -999, "mm": 32767}.items()):
        coded.loc[[row, row + 9], name], empty.loc[[row, row + 9], name] = code, np.nan
    model = PlantModel("y").fit(coded)
    assert model.predict(table).equals(PlantModel("y").fit(empty).predict(table))
    assert model.predict(coded).note[1:3].str.startswith("missing").all()
    assert "left out 2 with no y" in model.remarks_[0]
    assert {remark.split(":")[0] for remark in model.remarks_[2:]} == {"y", "speed", "mm"}


def test_a_result_of_zero_is_kept_until_the_user_calls_it_missing():
    table = boards(60).assign(y=lambda t: (t.y + 9).mask(t.index < 4, 0), z=[0, 1] * 30)
    model = PlantModel("y").fit(table)
    assert len(model.cautions_) == 1
    assert "y is 0 in 4 rows" in model.cautions_[0]
    assert "--missing 0" in model.cautions_[0]
    model = PlantModel("y", missing=["y=0"]).fit(table)
    assert model.remarks_[:2] == [
        "Rows: 56 of 60 used; left out 4 with no y.",
        "Missing inputs: none.",
    ]


def test_results_beyond_the_range_are_kept_as_bad_rows():
    table = boards(60)
    model = PlantModel("y").fit(table.assign(y=table.y.astype(object).mask(table.y > 3, ">3")))
    np.testing.assert_array_equal(model.held_out_.censored, table.y > 3)
    assert f"Bad rows passed: 0 of {sum(table.y > 3)} " in model.summary(upper_limit=3)


def test_a_steady_drift_is_not_blamed_on_the_inputs():
    table = dated(boards(100)).assign(y=lambda t: t.y + 0.15 * t.index)
    (caution,) = PlantModel("y").fit(table).cautions_
    assert "The process drifts" in caution
    assert "above their predictions" in caution


def test_a_log_without_dates_is_checked_in_the_order_of_its_rows():
    table = boards(80).assign(y=lambda t: t.y + np.sin(t.index / 5))
    model = PlantModel("y").fit(table)
    np.testing.assert_array_equal(model.held_out_.measured, table.y[40:])
    assert "in the order of the rows" in model.summary()


def test_rows_unlike_those_seen_get_a_note_that_names_the_inputs():
    rng = np.random.default_rng(0)
    table = boards(120).assign(press=rng.choice([1, 2, 4], 120), resin="UF", clay=np.nan)
    table["z"], table["mm"] = table.x + rng.normal(0, 0.05, 120), rng.uniform(2, 20, 120)
    table.loc[::5, "clay"] = 50
    table["y"] -= 2 * table.clay.notna()
    usual = {"x": 1, "z": 1, "wood": "a", "press": 2, "resin": "UF", "mm": 9, "clay": np.nan}
    changes = [{}, {"clay": 50}, {"z": -1}, {"press": 3}, {"resin": "PF"}, {"mm": 0.09}]
    model = PlantModel("y", zero_if_blank="clay").fit(table)
    result = model.predict(pd.DataFrame([usual | new for new in changes]))
    assert result.note.tolist() == [
        "",
        "",
        "new combination of x, z",
        "unseen value of press",
        "resin was always UF",
        "mm far smaller than any seen; check its unit",
    ]
    np.testing.assert_allclose(result.prediction[:2], [1, -1], atol=0.4)


def test_one_evaluation_gives_the_prediction_the_interval_and_the_verdict(model, monkeypatch):
    forecast = Mock(wraps=model.ensemble_.forecast)
    monkeypatch.setattr(model.ensemble_, "forecast", forecast)
    model.predict(boards(3), lower_limit=0, upper_limit=9)
    assert forecast.call_count == 1


def test_rows_without_a_group_are_left_out_and_too_few_groups_are_refused():
    table = boards(63).assign(site=[*range(30), *range(30), None, None, None])
    assert "3 with no site" in PlantModel("y", group="site").fit(table).remarks_[0]
    with pytest.raises(ValueError, match="'wood' has 2 different values"):
        PlantModel("y", group="wood").fit(table)


def test_slips_and_columns_that_block_every_verdict_are_pointed_out():
    table = dated(boards(60)).assign(week=[f"W{i // 6}" for i in range(60)])
    table.loc[3, "y"] = 560
    table.loc[4, "x"] = -9999
    text = PlantModel("y").fit(table).summary()
    assert "y is far from the rest in row 3 (560)" in text
    assert "predict nothing" not in text
    assert "x: 1 value taken for a code and treated as missing, such as -9999 in row 4" in text
    assert "100% of the held-out rows could not be judged, most often for: unseen week" in text


def test_pandas_own_types_give_the_same_fit_and_the_table_is_unchanged():
    table = boards(30)
    table.loc[3, "x"] = np.nan
    typed = table.convert_dtypes().astype({"wood": "category"})
    before = typed.copy()
    expected = PlantModel("y").fit(table).predict(table, 0.8)
    assert PlantModel("y").fit(typed).predict(typed, 0.8).equals(expected)
    assert typed.equals(before)
