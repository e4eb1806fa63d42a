import numpy as np
import pytest

from ensembleuq.ensemble import bags


def test_time_blocks_are_ten_contiguous_runs():
    assert bags.assign_time_blocks(np.arange(30)).tolist() == np.arange(10).repeat(3).tolist()
    assert bags.assign_time_blocks(np.array([0, 0, 1, 2, 2])).tolist() == [0, 0, 1, 2, 2]


def test_units_enter_and_leave_a_bag_whole():
    units, rng = np.arange(12).repeat(3), np.random.default_rng(0)
    drawn, folded = bags.draw_bootstrap_bags(units, 8, rng), bags.draw_fold_bags(units, 20, 5, rng)
    for counts in (drawn, folded):
        assert not np.ptp(counts.reshape(-1, 12, 3), axis=2).any()
    assert (drawn.sum(1) == 36).all()
    assert ((folded == 0).sum(0) == 4).all()


@pytest.mark.parametrize(
    ("groups", "message"),
    [(["a", "b"], "each of the 3 rows"), (["a", None, "b"], "row 1"), ([1, 1, 1], "at least 2")],
)
def test_bad_groups_are_named(groups, message):
    with pytest.raises(ValueError, match=message):
        bags.encode_groups(groups, 3)
