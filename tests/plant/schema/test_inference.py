import numpy as np
import pandas as pd
import pytest

from ensembleuq.plant.reporting.schema_messages import format_schema_diagnostic
from ensembleuq.plant.schema import SchemaSettings, infer_schema

pytestmark = pytest.mark.filterwarnings("error")
N = 120
RNG = np.random.default_rng(0)
BASE = pd.DataFrame({"x": RNG.normal(size=N), "y": RNG.normal(size=N)})
ROW = np.arange(N)
DAYS = pd.date_range("2023-11-01", periods=N)


def infer(table, targets=("y",), **settings):
    return infer_schema(table, SchemaSettings(list(targets), **settings))


def infer_with_column(name, values, **settings):
    return infer(BASE.assign(**{name: values}), **settings)


@pytest.mark.parametrize(
    ("name", "values", "is_key"),
    [
        ("c", ROW, False),
        ("Sample ID", ROW + 1, False),
        ("Unnamed: 0", ROW + 700, False),
        ("c", ROW[::-1] + 5000.0, True),
        ("c", RNG.permutation(N), False),
        ("c", 900 + np.cumsum(RNG.integers(1, 50, N)), True),
        ("c", np.where(ROW == 7, np.nan, ROW), False),
        ("c", [f"B-{i}" for i in RNG.permutation(N)], True),
        ("c", [f"{'B' * int(i > 90)}{i // 9}.{i % 9}" for i in ROW], True),
        ("c", [f"seen by the operator of shift {i}" for i in ROW], False),
        ("c", [f"{i // 10:02}:{i % 10:02}" for i in ROW], False),
        ("Sample ID", RNG.choice(10**6, N, replace=False), True),
    ],
)
def test_identifiers_are_no_inputs_and_only_lasting_ones_are_keys(name, values, is_key):
    schema = infer_with_column(name, values)
    assert (schema.inputs, schema.set_aside[name].code) == (["x"], "identifier")
    assert schema.sample_id == (name if is_key else None)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("speed", RNG.integers(185, 755, N)),
        ("pressure", RNG.choice(np.arange(99_000, 104_000), N, replace=False)),
        ("thickness", np.repeat([12, 16, 19, 22], 30)),
        ("sorted", np.sort(RNG.normal(size=N))),
        ("sorted degrees", np.sort(RNG.normal(190, 8, N).round())),
        ("Press no.", ROW % 3),
        ("Kappa No.", RNG.normal(30, 4, N).round()),
        ("Sieve No", RNG.integers(1, 21, N)),
        ("Reynolds No", (50_000 + 9000 * (BASE.y + BASE.x)).round()),
        ("NO", RNG.random(N)),
        ("Year", 2020 + ROW % 4),
        ("cure", pd.to_timedelta(RNG.uniform(5, 9, N), "min")),
        ("typed", ["Bad Input", *(f"{i % 20},5" for i in ROW[1:])]),
    ],
)
def test_measurements_that_resemble_identifiers_are_inputs(name, values):
    assert infer_with_column(name, values).numbers == ["x", name]


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (np.nan, "empty"),
        (3.0, "the same in every row"),
        (["UF", "uf "] * 60, "the same in every row"),
        (BASE.x.where(ROW < 50) ** 2, "missing in 70 of 120 rows"),
        (BASE.y * 1000, "a copy of the target"),
        (np.where(BASE.y > -1, "OK", "NOK"), "a verdict made from the target"),
    ],
)
def test_a_column_is_set_aside_with_its_reason(values, reason):
    assert format_schema_diagnostic(infer_with_column("c", values).set_aside["c"]).startswith(
        reason
    )


@pytest.mark.parametrize("share", [0.15, 0.7])
@pytest.mark.parametrize("dose", [50, BASE.x.abs() + 1, "wax"])
def test_a_blank_is_zero_only_if_declared_and_the_data_suggest_declaring_it(dose, share):
    is_used = np.random.default_rng(1).random(N) < share
    table = BASE.assign(c=pd.Series(dose, BASE.index).where(is_used))
    assert infer(table).diagnostics == []
    table["y"] += 1.5 * is_used
    schema = infer(table)
    assert schema.zero_if_blank == []
    assert "c" in [*schema.inputs, *schema.constants]
    assert '--zero-if-blank "c"' in format_schema_diagnostic(*schema.diagnostics)
    declared = infer(table, zero_if_blank=["c"])
    assert (declared.inputs, declared.diagnostics) == (["x", "c"], [])


def test_a_column_filled_for_low_results_is_no_input_but_is_watched():
    schema = infer_with_column("Hold (h)", np.where(BASE.y < -1, RNG.uniform(20, 60, N), np.nan))
    assert (schema.inputs, schema.constants) == (["x"], {"Hold (h)": ""})


def test_one_part_of_the_target_can_be_kept_without_the_other():
    table = BASE.assign(before=BASE.x**2, after=BASE.x**2 - BASE.y)
    assert infer(table).inputs == ["x"]
    assert infer(table, use=["before"]).inputs == ["x", "before"]


def test_no_target_is_an_input_and_each_has_its_leaks():
    second = pd.Series(RNG.normal(size=N)).where(ROW % 3 == 0)
    schema = infer(BASE.assign(z=second, psi=(second * 145).fillna(0)), targets=["y", "z"])
    assert schema.inputs == ["x"]
    assert format_schema_diagnostic(schema.set_aside["psi"]).startswith("a copy of z")


def test_constant_and_empty_columns_are_watched():
    schema = infer(BASE.assign(resin="UF", belt=120, clay=np.nan))
    assert schema.constants == {"resin": "UF", "belt": 120, "clay": ""}


@pytest.mark.parametrize("values", [["OK", "NOK"] * 60, ROW % 2 == 0, (ROW % 12).astype(str)])
def test_labels_that_the_target_does_not_decide_are_categories(values):
    assert infer_with_column("c", values).categories == ["c"]


def test_a_declaration_overrides_each_inference():
    assert infer_with_column("c", ROW, use=["c"]).numbers == ["x", "c"]
    assert infer_with_column("c", ROW, time="c").time == "c"
    assert infer_with_column("c", ROW, sample_id="c").sample_id == "c"
    assert infer_with_column("c", DAYS, ignore=["c"]).time is None
    assert infer(BASE.assign(Year=DAYS.year, Month=DAYS.month), use=["Month"]).time is None


def test_the_first_date_orders_the_rows_and_no_date_is_an_input():
    schema = infer(BASE.assign(printed=DAYS[0], pressed=DAYS, tested=DAYS))
    assert (schema.time, schema.inputs) == ("pressed", ["x"])
    assert infer(BASE.assign(retested=DAYS.where(ROW % 30 == 0), pressed=DAYS)).time == "pressed"
    assert infer_with_column("day", DAYS, group="day").time == "day"


@pytest.mark.parametrize(
    "boards",
    [
        ROW // 3,
        [f"B{i}" for i in ROW % 40],
        [None, *ROW[1:] // 3],
        np.delete(np.arange(1, 42), 17).repeat(3),
    ],
)
def test_an_id_that_specimens_share_becomes_the_group(boards):
    schema = infer(BASE.assign(specimen=ROW, c=boards))
    assert (schema.group, list(schema.set_aside)) == ("c", ["specimen"])


def test_an_id_with_few_values_is_the_group_if_its_values_were_allocated():
    batches = [f"B{i}" for i in ROW // 10]
    assert infer_with_column("Batch", batches).group == "Batch"
    assert infer_with_column("Batch", batches, ignore=["Batch"]).group is None
    assert infer_with_column("Die no.", RNG.choice(batches, N)).categories == ["Die no."]


def test_boards_are_grouped_in_time_order_too_and_a_common_remark_never():
    assert infer(BASE.assign(tested=DAYS, Board=ROW % 40, Batch=ROW // 10)).group == "Board"
    assert infer_with_column("c", [f"note {i}" if i % 3 == 0 else "ok" for i in ROW]).group is None


def test_a_process_log_needs_a_time_but_no_input():
    assert infer(BASE[["y"]].assign(taken=DAYS), has_process_log=True).inputs == []
    with pytest.raises(ValueError, match="needs a time column"):
        infer(BASE, has_process_log=True)


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (BASE, {"targets": ["Y"]}, "no column 'Y'. Is it 'y'"),
        (BASE, {"ignore": ["glue"]}, "no column 'glue'. It has 'x', 'y'"),
        (BASE, {"group": "y"}, "'y' was given two roles"),
        (BASE, {"zero_if_blank": ["y"]}, "'y' was given two roles"),
        (BASE, {"ignore": ["x"]}, "No column is left.*'x': ignored"),
        (BASE, {"missing": ["d=0"]}, "'d', which is not a column"),
        (BASE[:19], {}, "in 19 rows; a fit needs at least 20"),
        (BASE.assign(y="high"), {}, "must hold numbers, not values like 'high'"),
        (BASE.assign(y=["A", "B"] * 60), {"good": "C"}, r"No row has y = C.* A \(60\)"),
        (BASE, {"good": "1"}, "so it is no grade"),
        (BASE.assign(y=1.0), {}, "the same in every row"),
        (BASE.assign(t="monday"), {"time": "t"}, "'t' holds text"),
        (BASE.assign(t=1), {"time": "t"}, "orders nothing"),
        (BASE.assign(t=["01/02/2024", "03/02/2024"] * 60), {}, "two ways.*pandas.to_datetime"),
        (BASE.set_axis(["y", "y"], axis=1), {}, "Two columns are named 'y'"),
        (pd.concat([BASE] * 2).assign(c=[f"k{i}" for i in range(240)]), {"use": ["c"]}, "200 lab"),
    ],
)
def test_refusals_name_the_cause(table, settings, message):
    with pytest.raises(ValueError, match=message):
        infer(table, **settings)
