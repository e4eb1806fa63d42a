"""Read the columns of a Parquet file."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ensembleuq.tables.limits import check_table_size
from ensembleuq.tables.text import clean_text, make_unique_names

MAX_DECIMAL_ROWS = 1_000_000  # up to this, a 32-bit 0.35 is read through its text, to stay 0.35


@contextmanager
def _report_damage() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"the Parquet file is damaged ({clean_text(str(error))})") from None


class ParquetTable:
    """A Parquet file, read one column at a time to bound the memory."""

    def __init__(self, file: BinaryIO) -> None:
        with _report_damage():
            schema = pq.read_schema(file)
        fields = [field for field in schema if not pa.types.is_nested(field.type)]
        self._file = pq.ParquetFile(
            file, read_dictionary=[f.name for f in fields], pre_buffer=False
        )
        check_table_size(self._file.metadata.num_rows, len(schema))
        self.notes = [
            f"Left out column {field.name!r}: it holds lists or records."
            for field in schema
            if pa.types.is_nested(field.type)
        ]
        # pandas saves the row positions of a filtered table under this name.
        fields = [f for f in fields if f.name != "__index_level_0__" or f.type != pa.int64()]
        if not fields or not self._file.metadata.num_rows:
            raise ValueError("the file is empty")
        if len(set(schema.names)) < len(schema):
            raise ValueError("two columns have the same name; rename one")
        names = [clean_text(field.name).replace("__index_level_0__", "index") for field in fields]
        self.fields = dict(zip(make_unique_names(names), fields, strict=True))

    def read_cells(self, name: str) -> pa.ChunkedArray:
        """Return a column as it is stored, with text dictionary-encoded."""
        with _report_damage():
            return self._file.read([self.fields[name].name], use_threads=False).column(0)

    def read_series(self, name: str) -> pd.Series:
        """Return a column with a pandas dtype; text is a Categorical."""
        cells = self.read_cells(name)
        is_short_float = cells.type == pa.float32() and len(cells) <= MAX_DECIMAL_ROWS
        if is_short_float or pa.types.is_decimal(cells.type):
            cells = cells.cast(pa.string()).cast(pa.float64())
        elif pa.types.is_timestamp(cells.type):
            cells = cells.cast(pa.timestamp("us", cells.type.tz), safe=False)
        elif pa.types.is_date(cells.type):
            cells = cells.cast(pa.timestamp("us"))
        series = cells.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
        del cells
        pa.default_memory_pool().release_unused()
        series.name, series.index = name, pd.RangeIndex(1, len(series) + 1)  # rows, for messages
        return series
