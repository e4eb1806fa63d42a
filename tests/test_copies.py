import numpy as np

from ensembleuq.copies import number_copies


def test_copies_share_a_unit_and_repeated_settings_do_not():
    X = np.r_[np.arange(30), 3, 5, 5][:, None]
    units = number_copies(X, np.r_[np.arange(30), 3, 5, 99])
    assert units.tolist() == [*range(30), 3, 30, 31]


def test_a_table_of_few_distinct_rows_is_left_out_by_row():
    X = (np.arange(60) % 3)[:, None]
    assert number_copies(X, X[:, 0]).tolist() == list(range(60))
