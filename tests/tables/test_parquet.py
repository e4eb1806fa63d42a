import datetime as dt
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ensembleuq import read_table
from ensembleuq.tables import columns, limits
from ensembleuq.tables.reading import load_table
from ensembleuq.tables.writing import write_table

COLUMNS = {
    "Taken": pa.array([0, 3600 * 10**9], pa.timestamp("ns", "Europe/Vienna")),
    "Day": [dt.date(2024, 1, 31), None],
    "Board": ["007", "=1+1"],
    "Serial": [12345678901234567, None],
    "Count": [1, None],
    "IB": pa.array([0.35, np.inf], pa.float32()),
    "Dose": [Decimal("0.10"), Decimal("2.50")],
    "Moisture": ["<0,5", "Bad Input"],
    "Sanded": [True, None],
}
CSV = (
    "Taken;Day;Board;Serial;Count;IB;Dose;Moisture;Sanded\n"
    "1970-01-01 01:00+01:00;2024-01-31;007;12345678901234567;1;0.35;0.1;<0,5;true\n"
    "1970-01-01 02:00+01:00;;=1+1;;;;2.5;Bad Input;\n"
)


@pytest.fixture
def save_parquet(tmp_path):
    def save(table, **options):
        pq.write_table(pa.table(table), tmp_path / "log.parquet", **options)
        return tmp_path / "log.parquet"

    return save


def test_parquet_gives_the_same_table_as_its_csv(save_parquet, load_text):
    table, expected = read_table(save_parquet(COLUMNS, row_group_size=1)), load_text(CSV).values
    pd.testing.assert_frame_equal(table, expected, check_exact=True)
    for key in ("missing_words", "censored", "utc_columns"):
        assert table.attrs[key] == expected.attrs[key] != {}


def test_parquet_cells_are_written_back(save_parquet, tmp_path):
    table, added = load_table(save_parquet(COLUMNS)), pd.DataFrame(index=[0, 1])
    for name in ("out.csv", "out.xlsx"):
        write_table(table, added, tmp_path / name)
        pd.testing.assert_frame_equal(read_table(tmp_path / name), table.values, rtol=1e-6)
    write_table(table, added, stream := io.StringIO())
    assert ",'=1+1," in stream.getvalue()


def test_a_long_column_of_labels_stays_categorical(save_parquet, monkeypatch):
    monkeypatch.setattr(columns, "MAX_STRING_ROWS", 3)
    tags = read_table(save_parquet({"Tag": ["A", "B ", None, "B"]}))["Tag"]
    assert tags.cat.categories.tolist() == ["A", "B"]
    assert tags.cat.codes.tolist() == [0, 1, -1, 1]


def test_a_pandas_index_is_kept_unless_it_holds_positions(tmp_path):
    frame = pd.DataFrame({"x": [1.5, 2.5, 3.5], "lists": [[1], [], []]})
    frame.set_axis([0, 3, 4]).to_parquet(tmp_path / "filtered.parquet")
    frame.set_axis(pd.date_range("2024", periods=3)).to_parquet(tmp_path / "dated.parquet")
    assert list(read_table(tmp_path / "filtered.parquet")) == ["x"]
    table = read_table(tmp_path / "dated.parquet")
    assert table["index"].dt.day.tolist() == [1, 2, 3]
    assert "'lists'" in table.attrs["notes"][0]


def test_a_truncated_or_oversized_file_is_refused(save_parquet, load_text, monkeypatch):
    path = save_parquet(COLUMNS)
    with pytest.raises(ValueError, match="lab.csv: .*damaged"):
        load_text(path.read_bytes()[:-20])
    monkeypatch.setattr(limits, "MAX_CELLS", 10)
    with pytest.raises(ValueError, match="past the limit"):
        read_table(path)
