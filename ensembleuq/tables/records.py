"""Reduce a grid to its named columns and records, and note what was left out."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from ensembleuq.tables.excluded_rows import find_remark_rows, find_summary_rows
from ensembleuq.tables.grid import Grid
from ensembleuq.tables.header import Header, find_header
from ensembleuq.tables.shapes import get_nonempty_mask
from ensembleuq.tables.text import format_row_numbers, make_unique_names
from ensembleuq.tables.text_column import SAMPLE_CELL_COUNT, SAMPLE_SIZE

MIN_SAMPLE_ROWS = 30  # enough to tell a wide table's header from its records


def select_records(grid: Grid, expected: Collection[str]) -> dict[str, int]:
    """Keep only the rows of `grid` that are records, and return each column's index by name."""
    cell_counts = np.zeros(len(grid.widths), np.int16)
    for column in grid.columns:
        cell_counts += get_nonempty_mask(column.raw_texts)
    sample = np.flatnonzero(cell_counts > 0)[:SAMPLE_SIZE]
    sample = sample[: _count_rows_to_sample(cell_counts[sample])]
    if not len(sample) or not (texts := grid.get_rows(sample)).astype(bool).any():
        raise ValueError("the file is empty")
    is_filled = texts.astype(bool).any(axis=1)
    texts, row_numbers = texts[is_filled], grid.row_numbers[sample[is_filled]]
    if re.match(r'(?i)<(!doctype|\?xml|html|table)|\[?\{"', texts[0, 0]):
        raise ValueError("this is HTML, XML or JSON; save the table as CSV or xlsx")
    # MATLAB and NumPy save a matrix with spaces and no names.
    header = find_header(texts, row_numbers, expected, is_optional=grid.separator == " ")
    header_width = grid.widths[header.row_number - 1 if header.row_number else sample[0]]

    grid.keep_rows((cell_counts > 0) & (grid.row_numbers > header.last_row_number))
    excluded = _drop_other_rows(grid, header)
    if not len(grid.widths):
        raise ValueError(f"there are no rows under the column names in row {header.row_number}")
    _check_widths(grid, header_width)

    is_description = (row_numbers > header.row_number) & (row_numbers <= header.last_row_number)
    for reason, numbers in {
        "above the column names": row_numbers[row_numbers < header.row_number],
        "units or descriptions": row_numbers[is_description],
        "totals, remarks or repeated names": excluded,
    }.items():
        if len(numbers):
            grid.notes.append(f"Left out {format_row_numbers(numbers)}: {reason}.")
    if not header.row_number:
        grid.notes.append("No row names the columns, so they are numbered.")
    return _name_columns(grid, header, expected)


def _count_rows_to_sample(cell_counts: NDArray[np.int16]) -> int:
    """Count the rows down to `MIN_SAMPLE_ROWS` wide ones, or `SAMPLE_CELL_COUNT` cells if later."""
    wide_counts = np.cumsum(cell_counts >= cell_counts.max(initial=0) / 2)
    is_needed = (wide_counts <= MIN_SAMPLE_ROWS) | (np.cumsum(cell_counts) <= SAMPLE_CELL_COUNT)
    return int(is_needed.sum())


def _drop_other_rows(grid: Grid, header: Header) -> list[int]:
    """Drop blank rows, totals and remarks, and return the numbers of the last two."""
    excluded = []
    if len(grid.widths):
        grid.parse_columns()
        grid.keep_rows(grid.get_filled_mask().any(axis=1))
    for find_rows in (find_summary_rows, find_remark_rows):
        if len(grid.widths):
            is_excluded = find_rows(grid, header)
            excluded += grid.row_numbers[is_excluded].tolist()
            grid.keep_rows(~is_excluded)
    return sorted(excluded)


def _check_widths(grid: Grid, header_width: int) -> None:
    """A cell too many means a separator inside a value, and every later value is displaced."""
    is_displaced = grid.widths > header_width
    if is_displaced.any():
        is_displaced &= grid.widths > np.median(grid.widths)
    for column in grid.columns[header_width:]:
        is_displaced |= column.is_filled
    if grid.separator == " ":  # Spaces cannot mark an empty cell.
        is_displaced |= grid.widths < header_width
    if is_displaced.any():
        row = is_displaced.argmax()
        raise ValueError(
            f"row {grid.row_numbers[row]} has {grid.widths[row]} cells where the table has "
            f"{header_width}; put quotation marks round any name or value that holds "
            f"{grid.separator!r}"
        )


def _name_columns(grid: Grid, header: Header, expected: Collection[str]) -> dict[str, int]:
    indices = [i for i, name in enumerate(header.names) if name or grid.columns[i].is_filled.any()]
    first_texts = (header.names[indices[0]], grid.columns[indices[0]].texts[0].as_py())
    if len(indices) == 1 and all(len(re.split(r"[,; ]+", text)) > 2 for text in first_texts):
        raise ValueError("the values are all in one column; part them by commas or tabs")
    names = [header.names[index] or f"column {index + 1}" for index in indices]
    unique_names = make_unique_names(names)
    for name, unique_name in zip(names, unique_names, strict=True):
        if name != unique_name:
            if name in expected and unique_name not in expected:
                raise ValueError(f"two columns are named {name!r}; rename the one not meant")
            grid.notes.append(f"A further column named {name!r} is called {unique_name!r}.")
    return dict(zip(unique_names, indices, strict=True))


def blank_short_rows(grid: Grid, indices: list[int]) -> None:
    """Empty the short rows that may have lost a cell, and not just left off a last remark.

    A lost cell moves every later one to the left, which takes the number out of the last column
    of numbers. Only other rows can show which column that is.
    """
    is_short: NDArray[np.bool_] = grid.widths <= indices[-1]
    for index in indices[::-1] if is_short.any() and len(is_short) > 1 else ():
        column = grid.columns[index]
        if column.numbers.is_number.sum() > column.is_filled.sum() / 2:
            is_short &= ~column.numbers.is_number
            break
    if not is_short.any():
        return
    for index, column in enumerate(grid.columns):
        grid.columns[index] = replace(column, raw_texts=pc.if_else(is_short, "", column.raw_texts))
    grid.notes.append(
        f"Too few cells in {format_row_numbers(grid.row_numbers[is_short])}: values may be in the "
        f"wrong columns, so all are read as missing. Give every empty cell its {grid.separator!r}."
    )
