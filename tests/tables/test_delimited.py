"""Arrow splits regular blocks, and must give the cells that the csv module gives."""

import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ensembleuq.tables import delimited

CELLS = [
    "1.5",
    "",
    "x",
    " y",
    "é",
    '"a,b"',
    '"a""b"',
    '"a\nb"',
    ' "a,b"',
    '3/4"',
    '"',
    '"a" ',
    "1,2",
]


def split_with_block_size(data, size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "FIRST_BLOCK_SIZE", size)
        patch.setattr(delimited, "BLOCK_SIZE", size)
        patch.setattr(delimited, "ENCODING_SAMPLE_SIZE", size)
        try:
            grid = delimited.read_delimited(io.BytesIO(data), None)
        except ValueError as error:
            return str(error)
    widths = grid.widths[grid.get_filled_mask().any(axis=1)]
    return [column.texts.tolist() for column in grid.columns], widths.tolist()


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(
    rows=st.lists(
        st.lists(st.sampled_from(CELLS), min_size=2, max_size=2) | st.just([]), max_size=8
    ),
    terminator=st.sampled_from(["\n", "\r\n", "\r"]),
    has_last_terminator=st.booleans(),
    size=st.sampled_from([8, 12, 24]),
)
def test_the_block_size_changes_nothing(rows, terminator, has_last_terminator, size):
    lines = ["sep=,", "a,b", "1,2", *map(",".join, rows), *[""] * has_last_terminator]
    data = terminator.join(lines).encode()
    assert split_with_block_size(data, size) == split_with_block_size(data, 1000)


@pytest.mark.parametrize("text", ["1,2\n3,4", '"1","a,b"\r\n"3",4\r\n'])
def test_arrow_splits_a_regular_block(text):
    first, _ = delimited._split_regular_block(text, ",", 2)
    assert first.to_pylist() == ["1", "3"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("padding", range(4))
def test_a_letter_in_a_later_block_is_decoded(encoding, padding):
    text = "a,b\n" + "x,1\n" * 30 + "x" * padding + "€ö€ö€ö€ö€ö€ö€ö€ö,2\n"
    columns, _ = split_with_block_size(text.encode(encoding), 128)
    assert columns[0][-1].endswith("€ö" * 8)
