"""One column of cells as text, with what has been parsed from it so far."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ensembleuq.tables.numbers import ParsedNumbers, cast_numbers, is_number, parse_numbers
from ensembleuq.tables.shapes import Shapes, encode_runs, replace_texts
from ensembleuq.tables.text import clean_text

SAMPLE_SIZE = 200  # cells or rows examined to find the sheet, separator, header and column kinds
SAMPLE_CELL_COUNT = 1500  # ends a sample of wide rows sooner
MAX_NUMBER_SHAPES = 1000  # more suggest random identifiers or remarks, too slow to examine singly
MIN_CAST_ROWS = 20_000  # from here, finding every shape costs more than examining the first cells

_MAYBE_UNCLEAN = r"[^ -~]|  |^[ =']| $"


@dataclass
class TextColumn:
    """A column's cells.

    Attributes
    ----------
    raw_texts : pyarrow.StringArray
        As a CSV file has them, or would have. An empty cell is ``""``, never null.
    get_row_label : callable
        From a cell's index to its row in the user's table, for messages.
    is_typed : ndarray of bool, optional
        The cells that the source holds as numbers or durations, and not as text.
    weights : ndarray of int, optional
        The number of rows that each cell stands for, if these are a column's distinct cells.
    """

    raw_texts: pa.StringArray
    get_row_label: Callable[[int], object]
    is_typed: NDArray[np.bool_] | None = None
    weights: NDArray[np.int_] | None = None

    def __len__(self) -> int:
        return len(self.raw_texts)

    @cached_property
    def _plain_numbers(self) -> ParsedNumbers | None:
        """A long column of plain numbers whose first cells prove its decimal mark, if it is one.

        The shapes of the others could then change nothing, so one shape stands for all.
        """
        if len(self) < MIN_CAST_ROWS or self.is_typed is not None:
            return None
        head = TextColumn(pa.concat_arrays([self.raw_texts[:SAMPLE_SIZE]]), self.get_row_label)
        if len(head.numbers.decimals) != 1 or (head.is_filled != head.numbers.is_number).any():
            return None
        (decimal,) = head.numbers.decimals
        if (values := cast_numbers(self.raw_texts, decimal)) is None:
            return None
        shapes = Shapes(pa.array([f"9{decimal}9", ""]), np.isnan(values).view(np.uint8))
        return ParsedNumbers(values, shapes, None)

    @cached_property
    def runs(self) -> tuple[TextColumn, NDArray[np.intp]] | None:
        """One cell of each run of equal cells, as a log's times have, and the runs' lengths."""
        if not (runs := encode_runs(self.raw_texts)):
            return None
        lengths, get_row_label = runs.lengths, self.get_row_label
        return TextColumn(runs.texts, lambda run: get_row_label(int(lengths[:run].sum()))), lengths

    @cached_property
    def _cleaned(self) -> tuple[pa.StringArray, Shapes]:
        texts = self.raw_texts
        if self._plain_numbers:
            return texts, self._plain_numbers.shapes
        if self.runs:
            cells, lengths = self.runs
            shapes = Shapes.from_texts(cells.raw_texts)
            shapes.codes = shapes.codes.repeat(lengths)
        else:
            shapes = Shapes.from_texts(texts)
        if not shapes.match(_MAYBE_UNCLEAN).any():
            return texts, shapes
        if shapes.match("^ | $").any():
            texts = pc.ascii_trim_whitespace(texts)
            shapes = Shapes.from_texts(texts)
        is_unclean = shapes.match(_MAYBE_UNCLEAN)
        candidates = shapes.distinct.filter(is_unclean).tolist()
        is_unclean[is_unclean.copy()] = [clean_text(shape) != shape for shape in candidates]
        if not is_unclean.any():
            return texts, shapes
        texts = replace_texts(clean_text, texts, shapes.expand_mask(is_unclean))
        return texts, Shapes.from_texts(texts)

    @property
    def texts(self) -> pa.StringArray:
        """The cells after `clean_text`."""
        return self._cleaned[0]

    @property
    def shapes(self) -> Shapes:
        return self._cleaned[1]

    @cached_property
    def is_filled(self) -> NDArray[np.bool_]:
        return self.shapes.expand_mask(pc.binary_length(self.shapes.distinct).to_numpy())

    @cached_property
    def numbers(self) -> ParsedNumbers:
        if self._plain_numbers:
            return self._plain_numbers
        return ParsedNumbers(parse_numbers(self.texts, self.shapes), self.shapes, self.is_typed)

    def is_free_text(self) -> bool:
        """Whether a sample shows, without `numbers`, that the column is text of many shapes."""
        if len(self.shapes.distinct) <= MAX_NUMBER_SHAPES:
            return False
        return bool(np.mean([*map(is_number, self.sample_texts())]) < 0.1)

    def sample_texts(self) -> list[str]:
        """Return up to `SAMPLE_SIZE` filled cells, evenly spaced."""
        indices = range(len(self)) if self.is_filled.all() else np.flatnonzero(self.is_filled)
        sample = np.asarray(indices[:: len(indices) // SAMPLE_SIZE + 1], int)
        return self.texts.take(sample).tolist()

    def count_rows(self, mask: NDArray[np.bool_] | None = None) -> int:
        """Count the rows of the cells in `mask`, or of all."""
        mask = np.ones(len(self), bool) if mask is None else mask
        return int(np.count_nonzero(mask) if self.weights is None else self.weights[mask].sum())

    def count_words(self, mask: NDArray[np.bool_]) -> dict[str, int]:
        """Count the rows of each text among the filled cells in `mask`."""
        if not (mask := mask & self.is_filled).any():
            return {}
        encoded = self.texts.filter(mask).dictionary_encode()
        weights = None if self.weights is None else self.weights[mask]
        counts = np.bincount(encoded.indices.to_numpy(), weights).astype(int)
        return dict(zip(encoded.dictionary.tolist(), counts.tolist(), strict=True))

    def describe_cell(self, mask: NDArray[np.bool_]) -> str:
        """Name the first cell in `mask`, for a message."""
        index = int(mask.argmax())
        return f"{self.texts[index].as_py()!r} in row {self.get_row_label(index)}"
