"""The largest files that are read."""

MAX_BYTES = 2_000_000_000
MAX_COLUMNS = 16_384
MAX_CELLS = 200_000_000  # a year of minutes by 100 sensors, one row per reading, is 158 million
MAX_SHEET_CELLS = 40_000_000  # each is a Python object


def check_byte_count(byte_count: int, verb: str = "is") -> None:
    """Refuse a file past the limit."""
    if byte_count > MAX_BYTES:
        raise ValueError(
            f"the file {verb} larger than the limit of {MAX_BYTES / 1e9:g} GB; export a part of it"
        )


def check_table_size(row_count: int, column_count: int, is_sheet: bool = False) -> None:
    """Refuse a table past the limits."""
    max_cells = MAX_SHEET_CELLS if is_sheet else MAX_CELLS
    if column_count > MAX_COLUMNS or row_count * max(column_count, 1) > max_cells:
        raise ValueError(
            f"{row_count:,} rows by {column_count:,} columns is past the limit of "
            f"{MAX_COLUMNS:,} columns or {max_cells:,} cells; export a part of it"
        )
