"""Split a text file into cells: by Arrow where its rows are regular, else by the csv module."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import BinaryIO, TextIO

import numpy as np
import pyarrow as pa
lazy import charset_normalizer
lazy from pyarrow import csv as arrow_csv

from ensembleuq.tables.grid import Grid, transpose_rows
from ensembleuq.tables.header import is_value, is_word
from ensembleuq.tables.limits import check_table_size
from ensembleuq.tables.text import clean_text
from ensembleuq.tables.text_column import SAMPLE_CELL_COUNT, SAMPLE_SIZE

FIRST_BLOCK_SIZE = 2**16  # characters: titles and the header, which are seldom regular
BLOCK_SIZE = 2**21  # one irregular row costs this many characters of the slower parser
ARROW_BLOCK_SIZE = 2**20  # bytes for each thread
ENCODING_SAMPLE_SIZE = 2**18  # bytes
SAMPLE_COLUMN_COUNT = 50

_SEPARATOR_LINE = re.compile(r'(?i)"?sep=(.)"?[;,\t ]*(?=[\r\n])')


def read_delimited(file: BinaryIO, encoding: str | None) -> Grid:
    """Decode `file`, find its separator and split it."""
    codec = encoding or _detect_encoding(file)
    file.seek(0)
    try:
        with io.TextIOWrapper(file, codec, newline="") as stream:
            return _split_stream(stream)
    except (LookupError, UnicodeError) as error:
        reason = getattr(error, "reason", error)
        raise ValueError(f"cannot be read with --encoding {codec} ({reason})") from None


def _detect_encoding(file: BinaryIO) -> str:
    """Name the encoding of the first block that is not ASCII."""
    blocks = iter(lambda: file.read(ENCODING_SAMPLE_SIZE), b"")
    sample = next((block for block in blocks if not block.isascii()), b"")
    while not sample[-1:].isascii() and (more := file.read(4)):  # complete the last character
        sample += more
    # A table has too few letters to judge their language by: with every code page allowed,
    # °C comes out as Cyrillic or Chinese. So the candidates are few, and one chunk is scored.
    has_mark = sample.startswith(codecs.BOM_UTF8)
    match = charset_normalizer.from_bytes(
        sample,
        cp_isolation=["utf_8"] if has_mark else ["utf_8", "utf_16", "utf_32", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=1e9,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        problem = "has bytes that are not UTF-8" if has_mark else "not a CSV, xlsx or Parquet file"
        raise ValueError(f"{problem}; if it is text in another encoding, give --encoding")
    return match.encoding


def _split_stream(stream: TextIO) -> Grid:
    text = _read_block(stream, FIRST_BLOCK_SIZE).lstrip("\ufeff")
    if declared := _SEPARATOR_LINE.match(text):
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = _detect_separator(text)
    blocks, widths = list[list[pa.ChunkedArray]](), [np.zeros(0, int)]
    row_count = column_count = 0
    while text:
        if blocks and (block := _split_regular_block(text, separator, widths[-1][-3:].max())):
            widths.append(np.full(len(block[0]), len(block)))
        else:
            lines = io.StringIO(text, newline="").readlines()
            rows = [*_split_lines(lines, stream, separator, row_count)]
            widths.append(np.array([*map(len, rows)]))
            check_table_size(row_count + len(rows), widths[-1].max())
            block = [pa.chunked_array([cells]) for cells in transpose_rows(rows)]
        blocks.append(block)
        row_count, column_count = row_count + len(widths[-1]), max(column_count, len(block))
        check_table_size(row_count, column_count)
        text = _read_block(stream, BLOCK_SIZE)
    columns = []
    for _ in range(column_count):  # popping frees each part once it is copied
        pairs = zip(blocks, widths[1:], strict=True)
        parts = (block.pop(0).chunks if block else [pa.repeat("", len(w))] for block, w in pairs)
        columns.append(pa.concat_arrays([*chain.from_iterable(parts)]))
    grid = Grid.from_texts(columns, np.concatenate(widths))
    grid.separator = separator
    return grid


def _read_block(stream: TextIO, size: int) -> str:
    text = (stream.read(size) + stream.readline()).rstrip("\0\x1a")  # padding; DOS's end of file
    if "\0" in text:
        raise ValueError("holds zero bytes: it is damaged, or not a CSV file, or needs --encoding")
    return text


def _split_regular_block(text: str, separator: str, width: int) -> list[pa.ChunkedArray] | None:
    """Return the columns if each line is one row of `width` cells, as the csv module reads it."""
    has_quotes = '"' in text
    if separator == " " or not separator.isascii() or not width or (has_quotes and ' "' in text):
        return None
    data, names = text.encode(), [*map(str, range(width))]
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(data + b"\n" if has_quotes else data),
            arrow_csv.ReadOptions(block_size=ARROW_BLOCK_SIZE, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=has_quotes, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
    except pa.ArrowInvalid:
        return None
    if has_quotes:  # An open quotation mark takes in later lines, or the empty line added above.
        line_count = np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        if table.num_rows != line_count + 1 or not data.endswith(b"\n"):
            return None
        table = table[:-1]
    return table.columns


def _split_lines(
    lines: list[str], later_lines: Iterable[str], separator: str, row_count: int = 0
) -> Iterator[list[str]]:
    """Yield the rows that start in `lines`; the last may continue in `later_lines`."""
    source: Iterable[str] = chain(lines, later_lines)
    if separator == " ":
        source = map(str.strip, source)
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # a cell of over 131,072 characters
        while (line_count := reader.line_num) < len(lines):
            row = next(reader)
            if reader.line_num > line_count + 1 and _contains_other_rows(row, separator):
                break
            row_count += 1
            yield row
        else:
            return
    raise ValueError(f'row {row_count + 1} opens a quotation mark (") and leaves it open')


def _contains_other_rows(row: list[str], separator: str) -> bool:
    """Tell a remark of several lines from whole rows inside a stray quotation mark."""
    return any(
        is_value(piece.strip())
        for cell in row
        if re.search("[\r\n]", cell) and cell.count(separator) >= len(row) - 1
        for piece in re.split(f"[\r\n{re.escape(separator)}]", cell)
    )


def _detect_separator(sample: str) -> str:
    """Return the separator that leaves the most text in whole numbers and dates."""
    lines = io.StringIO(sample, newline="").readlines()

    def score_separator(separator: str) -> tuple[int, int]:
        rows = [row for row in _sample_rows(lines, separator) if len(row) > 1]
        if not any(is_word(cell) for row in rows for cell in row):
            return 0, 0  # no header is split: any commas are the decimal marks of a single column
        return sum(len(cell) for row in rows for cell in row if is_value(cell)), len(rows)

    scores = {mark: score_separator(mark) if mark in sample else (0, 0) for mark in "\t;|,"}
    best = max(scores, key=scores.__getitem__)
    if scores[best][0]:
        return best
    # Spaces also stand inside cells, so they are the last resort: 987 shows that 1 234 is one cell.
    counts = [(sum(map(is_value, row)), len(row)) for row in _sample_rows(lines, " ") if row]
    is_split = sum(value_count > 1 for value_count, _ in counts) >= max(1, len(counts) / 2)
    return " " if is_split and (1, 1) not in counts else best


def _sample_rows(lines: list[str], separator: str) -> Iterator[list[str]]:
    cell_count = 0
    with suppress(ValueError):
        for row in islice(_split_lines(lines, (), separator), SAMPLE_SIZE):
            yield (cells := [*map(clean_text, row[:SAMPLE_COLUMN_COUNT])])
            if (cell_count := cell_count + len(cells)) > SAMPLE_CELL_COUNT:
                return
