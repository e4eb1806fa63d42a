"""The cells of a text file or a sheet, before any is interpreted."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import repeat, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ensembleuq.tables.text import clean_text, format_cell
from ensembleuq.tables.text_column import TextColumn

MIN_THREADED_ROWS = 20_000  # with fewer, a column's time goes to Python, which holds its lock
MAX_THREADS = 4  # each holds temporary copies of one column
FIXED_POINT_RANGE = (1e-4, 1e9)  # where Arrow and Python both write a float with no exponent


@dataclass
class Grid:
    """A rectangle of cells.

    Attributes
    ----------
    columns : list of TextColumn
    row_numbers : ndarray
        Each row's number in a spreadsheet, from 1.
    widths : ndarray
        The number of cells that each row had in the file, before it was padded.
    separator : str, optional
        That of a text file.
    workbook_cells : ndarray of object, optional
        A sheet's cells with their types, for writing back.
    """

    columns: list[TextColumn]
    row_numbers: NDArray[np.int_]
    widths: NDArray[np.int_]
    separator: str | None = None
    workbook_cells: NDArray[np.object_] | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def from_texts(cls, texts: list[pa.StringArray], widths: NDArray[np.int_]) -> Grid:
        row_numbers = np.arange(1, len(widths) + 1)
        return cls([TextColumn(cells, row_numbers.item) for cells in texts], row_numbers, widths)

    def get_rows(self, indices: NDArray[np.int_]) -> NDArray[np.object_]:
        """Return these rows as a matrix of clean text."""
        selection = pa.array(indices)
        columns = [column.raw_texts.take(selection).tolist() for column in self.columns]
        return np.frompyfunc(clean_text, 1, 1)(np.array(columns, object).T)

    def parse_columns(self) -> None:
        """Parse a long table's numbers ahead of their use, on Arrow's number of threads."""
        if len(self.widths) >= MIN_THREADED_ROWS and pa.cpu_count() > 1:
            with ThreadPoolExecutor(min(pa.cpu_count(), MAX_THREADS)) as executor:
                list(executor.map(lambda c: c.is_free_text() or c.numbers, self.columns))

    def get_filled_mask(self) -> NDArray[np.bool_]:
        """Mark the cells that hold text, by row and column."""
        return np.array([column.is_filled for column in self.columns]).T

    def keep_rows(self, mask: NDArray[np.bool_]) -> None:
        """Drop the other rows in place, a column at a time, so the file is never held twice."""
        if mask.all():
            return
        start, count = int(mask.argmax()), np.count_nonzero(mask)
        is_contiguous = mask[start : start + count].all()
        rows = slice(start, start + count) if is_contiguous else mask  # a slice copies nothing
        self.row_numbers, self.widths = self.row_numbers[rows], self.widths[rows]
        if self.workbook_cells is not None:
            self.workbook_cells = self.workbook_cells[rows]
        for index, column in enumerate(self.columns):
            texts = column.raw_texts
            self.columns[index] = TextColumn(
                texts[rows] if is_contiguous else texts.filter(mask),
                self.row_numbers.item,
                None if column.is_typed is None else column.is_typed[rows],
            )


def get_float_mask(cells: NDArray[np.object_]) -> NDArray[np.bool_]:
    """Mark the cells that are floats."""
    return np.fromiter(map(isinstance, cells, repeat(float)), bool, len(cells))


def format_cells(cells: NDArray[np.object_]) -> pa.StringArray:
    """Return `format_cell` of each cell, with Arrow formatting the floats that it can."""
    numbers = np.where(get_float_mask(cells), cells, 0).astype(float)
    is_other = ~((abs(numbers) >= FIXED_POINT_RANGE[0]) & (abs(numbers) < FIXED_POINT_RANGE[1]))
    others = pa.array([*map(format_cell, cells[is_other])], pa.string())
    return pc.replace_with_mask(
        pa.array(numbers, mask=is_other).cast(pa.string()), is_other, others
    )


def transpose_rows(rows: list[list[str]]) -> list[pa.StringArray]:
    """Return the columns of `rows`, padding short rows with empty cells."""
    return [pa.array(cells, pa.string()) for cells in zip_longest(*rows, fillvalue="")]
