import json

import pandas as pd
import pytest

from ensembleuq.tables.metadata import ReadMetadata, get_read_metadata


@pytest.fixture
def table(load_text):
    return load_text("Title\n\na,b\n3,<1\n\n1,x\n2,2.5\n").values


def test_metadata_is_plain_json(table):
    assert json.loads(json.dumps(table.attrs)) == table.attrs
    assert get_read_metadata(table).missing_words == {"b": {"x": 1}}
    assert get_read_metadata(pd.DataFrame({"a": [1]})) == ReadMetadata()


def test_row_numbers_follow_filtered_sorted_and_extended_rows(table):
    edited = table[table["a"] != 2].sort_values("a").assign(b=0, c=1)
    assert get_read_metadata(edited).row_numbers.tolist() == [6, 4]


def test_row_numbers_are_absent_once_the_index_is_renumbered(table):
    for edited in [
        table.sort_values("a").reset_index(drop=True),
        table[1:].reset_index(),
        pd.concat([table, table], ignore_index=True),
        table.set_index("a"),
    ]:
        assert get_read_metadata(edited).row_numbers is None


def test_rows_that_differ_only_in_text_are_told_apart(load_text):
    table = load_text("x,grade\n1,B\n1,A\n").values
    assert get_read_metadata(table.sort_values("grade", ignore_index=True)).row_numbers is None
