"""What `read_table` records about a file in ``DataFrame.attrs``. No other module reads those."""

import base64
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ensembleuq.censoring import decode_censored_values

MAX_NUMBERED_ROWS = 100_000  # longer files are process logs, whose read the checksums would slow


@dataclass(frozen=True)
class ReadMetadata:
    """How a table was read. Every field is empty for a table from elsewhere.

    Attributes
    ----------
    notes : list of str
        What was left out or changed.
    missing_words : dict
        By column, the count of each word that was read as a missing value.
    decimal, date_order : str or None
        The decimal mark and the order of day and month, if the file showed them.
    row_numbers : ndarray or None
        Each row's number in the spreadsheet, from 1. None past `MAX_NUMBERED_ROWS`, or for Parquet.
    utc_columns : list of str
        The columns whose times had a zone or an offset, and were converted to UTC.
    """

    notes: list[str] = field(default_factory=list)
    missing_words: dict[str, dict[str, int]] = field(default_factory=dict)
    decimal: str | None = None
    date_order: str | None = None
    row_numbers: NDArray[np.int_] | None = None
    utc_columns: list[str] = field(default_factory=list)


def get_read_metadata(table: pd.DataFrame) -> ReadMetadata:
    """Return what `read_table` recorded. Call it before converting or renaming any column.

    `row_numbers` is None unless each row still holds the values that were read under its index.
    """
    attrs = table.attrs
    return ReadMetadata(
        list(attrs.get("notes", [])),
        dict(attrs.get("missing_words", {})),
        attrs.get("decimal"),
        attrs.get("date_order"),
        _get_verified_row_numbers(table),
        list(attrs.get("utc_columns", [])),
    )


def set_read_metadata(table: pd.DataFrame, metadata: ReadMetadata, censored: list[str]) -> None:
    """Store `metadata`, and the bounds in the `censored` columns, as plain JSON values."""
    table.attrs = {
        "notes": metadata.notes,
        "missing_words": metadata.missing_words,
        "censored": {name: _list_bounds(table[name]) for name in censored},
        "decimal": metadata.decimal,
        "date_order": metadata.date_order,
        "utc_columns": metadata.utc_columns,
    }
    if (numbers := metadata.row_numbers) is not None and len(numbers) <= MAX_NUMBERED_ROWS:
        # Strings, since pandas makes a deep copy of attrs in almost every operation.
        ends = np.flatnonzero(np.diff(numbers) > 1)
        firsts, lasts = numbers[np.r_[0, ends + 1]].tolist(), numbers[np.r_[ends, -1]].tolist()
        table.attrs["rows"] = ",".join(map("{}-{}".format, firsts, lasts, strict=True))
        columns, hashes = _find_key_columns(table)
        checksums = base64.b64encode(hashes.astype("<u2").tobytes()).decode()
        table.attrs["row_checksums"] = {"columns": columns, "values": checksums}


def _list_bounds(column: pd.Series) -> dict[str, list[float]]:
    bounds, directions = decode_censored_values(column)
    by_sign = {"<": bounds[directions < 0], ">": bounds[directions > 0]}
    return {sign: np.unique(values).tolist() for sign, values in by_sign.items() if len(values)}


def _find_key_columns(table: pd.DataFrame) -> tuple[list[str], NDArray[np.uint64]]:
    """Return a few columns that tell the rows apart, so that the others may be edited freely."""
    names = sorted(
        table.columns, key=lambda name: table[name].dtype.kind not in "fM"
    )  # text is slow
    count = 1
    while True:
        hashes = _hash_rows(table[names[:count]])
        ordered = np.sort(hashes)
        if count >= len(names) or (ordered[1:] != ordered[:-1]).all():
            return names[:count], hashes
        count *= 4


def _hash_rows(table: pd.DataFrame) -> NDArray[np.uint64]:
    return pd.util.hash_pandas_object(table, index=False).to_numpy()


def _get_verified_row_numbers(table: pd.DataFrame) -> NDArray[np.int_] | None:
    stored, index = table.attrs.get("row_checksums"), table.index.to_numpy()
    if not stored or index.dtype.kind != "i" or not set(stored["columns"]) <= set(table.columns):
        return None
    checksums = np.frombuffer(base64.b64decode(stored["values"]), "<u2")
    if ((index < 0) | (index >= len(checksums))).any():
        return None
    if (checksums[index] != _hash_rows(table[stored["columns"]]).astype("<u2")).any():
        return None
    runs = (run.split("-") for run in table.attrs["rows"].split(","))
    return np.concatenate([np.arange(int(first), int(last) + 1) for first, last in runs])[index]
