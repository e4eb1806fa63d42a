import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from ensembleuq.ensemble.novelty import fit_novelty_detector
from ensembleuq.plant.encoding import InputEncoder
from ensembleuq.plant.flags import TrainingDomain, detect_novelty_flags
from ensembleuq.plant.reporting.messages import format_flags
from ensembleuq.plant.schema import SchemaSettings, build_observations, infer_schema

pytestmark = pytest.mark.filterwarnings("error")


class FittedStages:
    """Every stage from a table to its notes, without an ensemble."""

    def __init__(self, table):
        self.schema = schema = infer_schema(table, SchemaSettings(["y"]))
        observations, rows = self.convert(table), np.arange(len(table))
        self.encoder = InputEncoder.fit(observations, schema.numbers, schema.categories)
        self.domain = TrainingDomain.fit(observations, self.encoder, schema.constants)
        X, folds = self.encoder.encode(observations), rows % 5 == np.arange(5)[:, None]
        zeros = np.zeros(len(rows))
        self.detector = fit_novelty_detector(X, table.y.to_numpy(), zeros, zeros, rows, folds)

    def convert(self, table):
        return build_observations(table, self.schema, with_results=False)[0]

    def encode(self, table):
        return self.encoder.encode(self.convert(table))

    def detect_flags(self, table):
        flags = self.domain.detect_flags(self.convert(table))
        X, sources = self.encode(table), self.encoder.sources
        return flags + detect_novelty_flags(self.detector, X, sources, flags)

    def get_notes(self, table):
        return format_flags(self.detect_flags(table), len(table))


def simulate_log(seed, row_count=200, memory=0.0, step="2h"):
    rng = np.random.default_rng(seed)
    values = lfilter(
        [np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=(row_count, 4)), axis=0
    )
    table = pd.DataFrame(10 + values, columns=[*"abcy"]).round(1)
    return table.assign(t=pd.date_range("2026", periods=row_count, freq=step))


SEEN = pd.DataFrame({"x": np.linspace(0, 10, 100), "y": np.random.default_rng(0).normal(size=100)})
SEEN = SEEN.assign(
    wood=["pine", "oak", "Oak "] * 32 + ["larch"] * 4, resin="UF", belt=120, clay=None
)
STAGES, LOG_STAGES = FittedStages(SEEN), FittedStages(simulate_log(0))


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        ({"wood": " PINE", "resin": "uf", "belt": 120}, ""),
        ({"x": 11.9, "resin": None, "belt": None}, ""),
        ({"x": 12.1}, "x far outside the training range (0 to 10)"),
        ({"x": -2.1}, "x far outside the training range (0 to 10)"),
        ({"x": 500}, "x far outside the training range (0 to 10)"),
        ({"x": np.inf}, "missing x"),
        ({"x": 9999}, "missing x"),
        ({"x": "Bad Input", "wood": " "}, "missing x; missing wood"),
        ({"clay": 50.0}, "clay was nearly always blank"),
        ({"clay": "50 kg"}, "clay was nearly always blank"),
        ({"clay": "0,0"}, ""),
        ({"clay": "ask the lab"}, ""),
        ({"wood": "elm"}, "unseen wood"),
        ({"wood": "larch"}, "rare value of wood (seen 4 times)"),
        ({"resin": "PF", "belt": 150}, "resin was always UF; belt was always 120"),
    ],
)
def test_notes_name_the_input_and_the_cause(cells, note):
    assert STAGES.get_notes(pd.DataFrame([{"x": 5, "wood": "oak"} | cells])).tolist() == [note]


def test_missing_values_become_the_median_and_the_labels_shares():
    new = pd.DataFrame({"x": [np.nan, 3, 2500], "wood": ["pine", None, "elm"]})
    assert STAGES.encoder.column_names == ["x", "wood = pine", "wood = larch"]
    assert STAGES.encoder.sources == ["x", "wood", "wood"]
    expected = [[SEEN.x[49], 1, 0], [3, 0.32, 0.04], [SEEN.x[49], 0.32, 0.04]]
    np.testing.assert_allclose(STAGES.encode(new), expected)


@pytest.mark.parametrize(
    "values",
    [
        np.repeat(10.0 ** np.arange(-3, 4), 4),
        [0] * 200 + [5, 900],
        [0] * 50 + [*np.linspace(49, 51, 30)],
        [*np.random.default_rng(0).poisson(15, 300), 480, 480],
    ],
)
def test_skewed_settings_and_repeated_far_readings_are_kept(values):
    table = pd.DataFrame({"x": values, "y": np.random.default_rng(0).normal(size=len(values))})
    assert FittedStages(table).encode(table)[:, 0].tolist() == list(values)


CELLS = st.none() | st.floats() | st.text("ab<-. ", max_size=4) | st.sampled_from(["oak", 3.0])


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=4))
def test_any_row_encodes_to_finite_numbers_whatever_its_neighbours(rows):
    table = pd.DataFrame(rows, columns=["x", "wood"], dtype=object)
    X = STAGES.encode(table)
    assert np.isfinite(X).all()
    np.testing.assert_array_equal(X[:1], STAGES.encode(table[:1]))


@pytest.mark.parametrize("law", ["uniform", "normal", "exponential"])
def test_few_usual_rows_of_a_wide_table_are_out_of_range(law):
    draw = getattr(np.random.default_rng(0), law)
    seen, new = (pd.DataFrame(draw(size=(n, 31))).rename(columns={0: "y"}) for n in (100, 5000))
    flags = FittedStages(seen).detect_flags(new)
    assert sum(flag.rows.sum() for flag in flags if flag.code == "out_of_range") < 100


@pytest.mark.parametrize(
    ("dose", "share", "effect", "expected"),
    [
        (np.linspace(40, 60, 200), 0.7, 0, ["missing"]),
        (np.linspace(40, 60, 200), 0.7, 1.5, ["informative_missing"]),
        (50, 0.7, 0, []),
        (50, 0.7, 1.5, ["informative_missing"]),
        (50, 0.2, 0, []),
        (50, 0.2, 1.5, ["sparse_value"]),
    ],
)
def test_a_blank_that_went_with_other_results_is_never_ignored(dose, share, effect, expected):
    table, is_used = simulate_log(0), np.random.default_rng(1).random(200) < share
    table = table.assign(wax=np.where(is_used, dose, np.nan), y=table.y + effect * is_used)
    flags = FittedStages(table).detect_flags(table[:2].assign(wax=[np.nan, 50]))
    assert [flag.code for flag in flags] == expected


def get_stuck_mask(stages, table):
    return np.array(["stopped changing" in note for note in stages.get_notes(table)])


@pytest.mark.parametrize("columns", ["abct", "abc"])
@pytest.mark.parametrize("step", [1, -1])
def test_a_stuck_sensor_is_noted_for_as_long_as_it_is_stuck(columns, step):
    new, is_stuck = simulate_log(1, 60), np.isin(np.arange(60), range(20, 32))
    new = new.assign(a=new.a.mask(is_stuck, 10.55))[[*columns]]
    np.testing.assert_array_equal(get_stuck_mask(LOG_STAGES, new[::step]), is_stuck[::step])


def test_a_frozen_historian_is_noted():
    assert get_stuck_mask(LOG_STAGES, simulate_log(1, 12).assign(a=10, b=10, c=10)).all()


@pytest.mark.parametrize(
    "new",
    [
        pd.DataFrame({"a": np.linspace(9, 11, 30), "b": 10, "c": 10}),
        simulate_log(1, 1000).drop(columns="t").sort_values("a"),
        simulate_log(1, 1000, memory=0.999, step="1min"),
        simulate_log(1, 20).loc[np.arange(20).repeat(8)],
    ],
    ids=["what-if", "sorted", "faster rows", "specimens"],
)
def test_other_repeats_are_not_taken_for_a_stuck_sensor(new):
    assert not get_stuck_mask(LOG_STAGES, new).any()


def test_a_slow_rounded_sensor_is_seldom_called_stuck():
    stages = FittedStages(simulate_log(0, memory=0.99))
    assert stages.domain.stuck_detector.repeat_limits
    assert get_stuck_mask(stages, simulate_log(1, 5000, memory=0.99)).mean() < 0.002


def test_a_reading_may_rest_at_its_floor_of_zero():
    seen, dry = simulate_log(0), simulate_log(1, 40).assign(a=0)
    stages = FittedStages(seen.assign(a=(seen.a - 9).clip(0)))
    assert not get_stuck_mask(stages, dry).any()
    assert get_stuck_mask(stages, dry.assign(a=1.2)).all()


@pytest.mark.parametrize(
    ("kept_count", "note"), [(2, "rare value of wood (seen 2 times)"), (0, "unseen value of wood")]
)
def test_a_label_that_has_left_the_refitted_rows_is_noted_when_it_returns(kept_count, note):
    table = simulate_log(0).assign(wood=["ash"] * 50 + ["oak"] * 150)
    stages, rows = FittedStages(table), np.arange(50 - kept_count, 200)
    assert stages.get_notes(table[:1]).tolist() == [""]
    X, y, folds = stages.encode(table)[rows], table.y.to_numpy()[rows], rows % 5 == np.c_[:5]
    stages.detector = fit_novelty_detector(X, y, 0 * y, 0 * y, rows, folds)
    assert stages.get_notes(table[:1]).tolist() == [note]
