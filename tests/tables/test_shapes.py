"""Whole-column operations must give what Python gives for each cell."""

import re

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ensembleuq.tables import shapes

RUNS = st.tuples(st.text("019/:,-.aé", max_size=4) | st.text("019", max_size=4), st.integers(1, 9))


@settings(derandomize=True, database=None, deadline=None)
@given(runs=st.lists(RUNS, min_size=1, max_size=6))
def test_a_shape_has_a_nine_for_each_digit(runs):
    cells = [text for text, length in runs for _ in range(length)]
    texts = pa.array(["name", *cells, "total"])[1:-1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shapes, "RUN_SAMPLE_SIZE", 6)
        found = shapes.Shapes.from_texts(texts)
    expected = [re.sub("[0-9]", "9", cell) for cell in cells]
    assert found.strings == [*dict.fromkeys(expected)]
    assert [found.strings[code] for code in found.codes] == expected


def test_only_a_column_that_starts_with_runs_is_encoded():
    runs = shapes.encode_runs(pa.array(["a"] * 3000 + ["", "a", "a"]))
    assert (runs.texts.tolist(), runs.lengths.tolist()) == (["a", "", "a"], [3000, 1, 2])
    assert shapes.encode_runs(pa.array(["a", "b"] * 3000)) is None
