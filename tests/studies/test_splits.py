import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

from ensembleuq.studies.sources import REPOSITORY
from ensembleuq.studies.splits import three_splits

GAS_TURBINE = REPOSITORY.parent / "shared" / "data" / "gas_turbine"


@pytest.mark.parametrize("n_rows", [20, 101, 13_690])
def test_every_row_is_in_one_part_and_parts_keep_time_order(n_rows):
    for train, test in three_splits(n_rows, seed=n_rows).values():
        assert sorted([*train, *test]) == list(range(n_rows))
        assert (np.diff(train) > 0).all()
        assert (np.diff(test) > 0).all()
        assert len(test) == pytest.approx(0.3 * n_rows, abs=3)


def test_only_shuffling_puts_training_rows_beside_most_test_rows():
    splits = three_splits(13_690, seed=0)
    beside = {
        name: np.isin(test, [train - 1, train + 1]).sum() for name, (train, test) in splits.items()
    }
    assert beside["shuffled"] / 4107 == pytest.approx(1 - 0.3**2, abs=0.02)
    assert beside["blocks"] <= 12
    assert beside["forward"] == 1
    assert splits["forward"][1].tolist() == list(range(9583, 13_690))


@pytest.mark.skipif(not GAS_TURBINE.is_dir(), reason="the gas turbine data are not distributed")
def test_shuffling_flatters_a_forest_on_a_measured_gas_turbine():
    years = [pd.read_csv(GAS_TURBINE / f"gt_{year}.csv").to_numpy() for year in (2011, 2012)]
    records = np.vstack(years)[:13_690]
    X, high = records[:, :9], records[:, -1] > np.quantile(records[:, -1], 0.695)
    splits = three_splits(len(X), seed=0)

    def accuracy(train, test):
        forest = RandomForestClassifier(50, random_state=0).fit(X[train], high[train])
        return forest.score(X[test], high[test])

    always_low = 1 - high[splits["forward"][1]].mean()
    assert accuracy(*splits["shuffled"]) == pytest.approx(0.94, abs=0.015)
    assert accuracy(*splits["forward"]) == pytest.approx(0.88, abs=0.015)
    assert always_low == pytest.approx(0.91, abs=0.005)
