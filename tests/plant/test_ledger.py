"""The model is a function of its ledger, whatever the order and the faults of the exports."""

from copy import copy

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from ensembleuq import PlantModel, load, save
from ensembleuq.plant import ledger, replay
from ensembleuq.plant.matching import RowComparison

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("few_members")]
FIRST, BATCH = 80, 6


@pytest.fixture(scope="module")
def log(simulate_press):
    return simulate_press(0, 400)


@pytest.fixture(scope="module")
def fitted(log):
    return PlantModel("IB", lower_limit=0.45, risk=0.2).fit(log[:FIRST])


@pytest.fixture
def model(fitted):
    return copy(fitted)


def apply_exports(model, *exports):
    model = copy(model)
    for export in exports:
        model.update(export)
    return model


def assert_same_model(first, second, log):
    assert first.model_id == second.model_id
    assert first.status_.may_release == second.status_.may_release
    pd.testing.assert_frame_equal(first.predict(log[-30:]), second.predict(log[-30:]))


def test_any_sequence_of_faults_and_remedies_ends_in_the_faultless_model(fitted, log, tmp_path):
    batches = [log[FIRST + BATCH * index :][:BATCH] for index in range(3)]
    expected = apply_exports(fitted, *batches)
    indices, inner_rows = st.integers(0, 2), st.integers(1, BATCH - 2)

    class Exports(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.model, self.times = copy(fitted), set()

        def send(self, export):
            self.model.update(export)
            self.times |= set(export.time)

        @rule(index=indices, is_reversed=st.booleans())
        def send_batch(self, index, is_reversed):
            self.send(batches[index][:: -1 if is_reversed else 1])

        @rule(index=indices, row=inner_rows)
        def omit_result(self, index, row):
            self.send(batches[index].drop(batches[index].index[row]))

        @rule(index=indices, row=inner_rows, factor=st.sampled_from([0.1, 1.05, 145]))
        def mistype_result(self, index, row, factor):
            self.send(
                batches[index].assign(
                    IB=lambda t: t.IB * np.where(np.arange(BATCH) == row, factor, 1)
                )
            )

        @rule(index=indices, row=inner_rows)
        def send_and_withdraw_foreign_sample(self, index, row):
            foreign = batches[index][row : row + 1].assign(resin=9.0 + row, IB=0.4)
            foreign["time"] += pd.Timedelta(minutes=1)
            self.send(pd.concat([batches[index], foreign]))
            self.model.update(withdraw=foreign.time.iloc[0])

        @rule()
        def save_and_load(self):
            save(self.model, tmp_path / "model.npz")
            self.model = load(tmp_path / "model.npz")

        def teardown(self):
            entries = self.model.fitted_.ledger.entries
            assert len(entries) == FIRST + len(self.times)
            assert (np.diff(entries.observations.times) > 0).all()
            assert_same_model(apply_exports(self.model, *batches), expected, log)

    options = settings(
        derandomize=True, max_examples=12, stateful_step_count=6, deadline=None, database=None
    )
    run_state_machine_as_test(Exports, settings=options)


@pytest.mark.parametrize("columns", [["time"], ["sample"], ["time", "sample"], []], ids=str)
def test_a_result_is_recognised_and_corrected_under_every_kind_of_key(columns, log):
    table = log.assign(sample=[f"S{row}" for row in log.index])[
        [*columns, "resin", "moisture", "IB"]
    ]
    model = PlantModel("IB").fit(table[:40])
    expected = apply_exports(model, table[40:50])
    model.update(table[40:50].assign(IB=table.IB.mask(table.index == 44, 0.55)))
    model.update(table[30:50].round({"resin": 2}).drop(44))
    assert model.history_.news == ("New results: 0. Left out: 19 rows that the model already had.",)
    assert model.update(table[44:45]).history_.news[0] == "New results: 0. Corrected: 1."
    assert_same_model(model, expected, table)


def test_results_that_share_a_day_are_told_apart_by_their_inputs(log):
    table = log.assign(time=log.time.dt.floor("D"))
    model = PlantModel("IB").fit(table[:42])
    assert model.update(table[42:45]).history_.news[0] == "New results: 3."
    assert model.update(table[43:48]).history_.n_results == 6


def test_rows_that_agree_by_chance_are_not_taken_for_repeats():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"dose": rng.integers(1, 5, 140)})
    table["IB"] = table.dose + rng.integers(0, 3, 140)
    model = PlantModel("IB").fit(table[:100])
    assert model.update(table[100:120]).history_.n_results == 20
    assert model.update(table[110:140]).history_.n_results == 40


def test_matching_compares_each_row_with_few_others(log, monkeypatch):
    table = log.drop(columns="time")
    model, sizes = PlantModel("IB").fit(table[:200]), []
    compare = RowComparison.compare_inputs
    monkeypatch.setattr(
        RowComparison, "compare_inputs", lambda *a: sizes.append(np.size(a[1])) or compare(*a)
    )
    assert model.update(table[100:300]).history_.n_results == 100
    assert sum(sizes) < 3 * 200


def test_a_correction_to_the_first_fit_gives_the_fit_of_the_right_table(fitted, log):
    wrong = log[:FIRST].assign(IB=log.IB.mask(log.index == 50, 0.6)).drop(70)
    model = PlantModel("IB", lower_limit=0.45, risk=0.2).fit(wrong).update(log[FIRST:90])
    assert_same_model(model.update(log[:FIRST]), apply_exports(fitted, log[FIRST:90]), log)
    with pytest.raises(ValueError, match="Check its unit"):
        model.update(log[:FIRST].assign(IB=145 * log.IB))


@pytest.mark.parametrize("offset", [pd.DateOffset(years=1), pd.DateOffset(months=1)], ids=str)
def test_a_wrong_date_is_quarantined_until_it_is_corrected(model, log, offset):
    expected = apply_exports(model, log[80:90], log[90:100])
    model.update(log[80:90].assign(time=log.time + offset)).update(log[90:100])
    assert model.history_.n_results == 10
    assert "implausible time, and not learned: 10 results" in model.cautions_[0]
    assert_same_model(model.update(log[80:90]), expected, log)
    assert model.cautions_ == []


def test_a_shutdown_is_no_wrong_date(model, log):
    later = log.assign(time=log.time + pd.DateOffset(months=3))
    assert apply_exports(model, later[80:90]).history_.n_results == 10
    later = log.assign(time=log.time + pd.DateOffset(years=1))
    assert model.update(later[80:90]).history_.n_results == 0
    assert copy(model).update(confirm="#81").history_.n_results == 10
    assert model.update(later[90:100]).history_.n_results == 20


def test_a_withdrawn_result_stays_out_of_overlapping_exports(model, log):
    expected = apply_exports(model, log[80:90].drop(84))
    model.update(log[80:90]).update(withdraw="#85").update(log[80:90])
    assert_same_model(model, expected, log)
    with pytest.raises(ValueError, match="has no result 'S1'"):
        model.update(withdraw="S1")


def test_a_value_carried_forward_counts_once(log):
    table = log.assign(IB=log.IB.where(log.index % 5 == 0).ffill())
    model = PlantModel("IB").fit(table[:202])
    assert len(model.fitted_.ledger.entries) == 41
    assert model.update(table[202:222]).history_.n_results == 4


def test_a_slow_signal_on_a_coarse_scale_is_not_taken_for_carried_values(log):
    table = log.assign(IB=np.round(8 * np.sin(log.index / 30)))[:200]
    assert len(PlantModel("IB").fit(table).fitted_.ledger.entries) == 200


def test_the_ledger_is_bounded_and_an_old_result_can_no_longer_change(model, log, monkeypatch):
    monkeypatch.setattr(ledger, "MIN_KEPT_ENTRIES", 100)
    monkeypatch.setattr(replay, "MIN_REVISABLE_ENTRIES", 30)
    monkeypatch.setattr(replay, "CHECKPOINT_SPACING", 30)
    for end in range(100, 300, 20):
        model.update(log[:end])
    assert model.history_.n_results == 200
    assert len(model.fitted_.ledger.entries) == 100
    assert len(model.fitted_.checkpoints) <= 4
    model.update(log[185:280].assign(IB=log.IB + 0.001 * np.isin(log.index, [190, 270])))
    assert (
        "Corrected: 1. Left out: 93 rows that the model already had; 1 row too old"
        in model.history_.news[0]
    )
