"""Group a column's cells by shape, the text with 9 for each digit: ``12.5`` is ``99.9``.

A long column has few shapes. So Python examines each shape once, and Arrow converts the cells.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

RUN_SAMPLE_SIZE = 2000  # cells
MIN_RUN_LENGTH = 4  # on average; shorter runs save less time than it takes to find them

_DIGITS_TO_NINE = bytes.maketrans(b"012345678", b"9" * 9)


@dataclass
class Shapes:
    """The `distinct` shapes of a column, and each cell's index into them."""

    distinct: pa.StringArray
    codes: NDArray[np.unsignedinteger]

    @classmethod
    def from_texts(cls, texts: pa.StringArray) -> Shapes:
        shapes = replace_bytes(texts, "0", "9", "9")
        runs = encode_runs(shapes)  # of timestamps or serial numbers; quicker than hashing each
        distinct, indices = _factorize_shapes(runs.texts if runs else shapes)
        codes = indices.to_numpy().astype(np.min_scalar_type(len(distinct)))
        return cls(distinct, codes.repeat(runs.lengths) if runs else codes)

    @cached_property
    def strings(self) -> list[str]:
        return self.distinct.tolist()

    def match(self, pattern: str, candidates: NDArray[np.bool_] | None = None) -> NDArray[np.bool_]:
        """Mark the distinct shapes that contain the RE2 `pattern`, among any `candidates`.

        Free text has a shape for each cell, and a search costs much the same whatever its pattern.
        So one search for several patterns finds the `candidates` for each.
        """
        if candidates is None:
            return pc.match_substring_regex(self.distinct, pattern).to_numpy(zero_copy_only=False)
        is_match = candidates.copy()
        if candidates.any():
            is_match[candidates] = pc.match_substring_regex(
                self.distinct.filter(candidates), pattern
            )
        return is_match

    def expand_mask(self, shape_mask: Sequence[object] | NDArray) -> NDArray[np.bool_]:
        """Mark the cells whose shapes have a true value in `shape_mask`."""
        mask = np.asarray(shape_mask, bool)
        if mask.all() or not mask.any():
            return np.full(len(self.codes), mask.any())
        if len(mask) == 2:  # the commonest case, and quicker than a lookup
            return self.codes == mask.argmax().astype(self.codes.dtype)
        return mask.take(self.codes)


def _factorize_shapes(shapes: pa.StringArray) -> tuple[pa.StringArray, pa.Int32Array]:
    if (get_bytes(shapes) == ord("9")).all():  # whole numbers: a length is quicker to hash
        encoded = pc.binary_length(shapes).dictionary_encode()
        return pc.binary_repeat("9", encoded.dictionary), encoded.indices
    encoded = shapes.dictionary_encode()
    return encoded.dictionary, encoded.indices


class Runs(NamedTuple):
    """The text and the length of each run of equal cells."""

    texts: pa.StringArray
    lengths: NDArray[np.intp]


def encode_runs(texts: pa.StringArray) -> Runs | None:
    """Run-length encode a long column, if its first cells show that this will save time."""

    def find_run_starts(cells: pa.StringArray) -> NDArray[np.intp]:
        is_changed = pc.not_equal(cells[1:], cells[:-1]).to_numpy(zero_copy_only=False)
        return np.flatnonzero(np.r_[True, is_changed])

    if len(texts) < RUN_SAMPLE_SIZE:
        return None
    if len(find_run_starts(texts[:RUN_SAMPLE_SIZE])) > RUN_SAMPLE_SIZE / MIN_RUN_LENGTH:
        return None
    starts = find_run_starts(texts)
    return Runs(texts.take(starts), np.diff(starts, append=len(texts)))


def get_shape(text: str) -> str:
    """Return the shape of one cell."""
    return text.encode(errors="replace").translate(_DIGITS_TO_NINE).decode()


def get_offsets(texts: pa.StringArray) -> NDArray[np.int32]:
    """Return the index of each cell's first byte in the data buffer, and the end of the last."""
    return np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)


def get_bytes(texts: pa.StringArray) -> NDArray[np.uint8]:
    """Return the bytes of all the cells, without a copy."""
    offsets = get_offsets(texts)
    return np.frombuffer(texts.buffers()[2], np.uint8)[offsets[0] : offsets[-1]]


def get_nonempty_mask(texts: pa.StringArray) -> NDArray[np.bool_]:
    """Mark the cells that have at least one byte."""
    offsets = get_offsets(texts)
    return offsets[1:] > offsets[:-1]


def replace_bytes(texts: pa.StringArray, first: str, last: str, new: str) -> pa.StringArray:
    """Replace the ASCII characters from `first` to `last` by `new`, which is not below `last`.

    Arithmetic in one buffer is three times as fast as ``bytes.translate``.
    """
    _, offsets, data = texts.buffers()
    source = np.frombuffer(data, np.uint8)
    result = source - ord(first)  # a lower byte wraps to a high one
    np.less_equal(result, ord(last) - ord(first), out=result.view(bool))
    result *= ord(new)
    replaced = pa.py_buffer(np.maximum(result, source, out=result))
    return pa.StringArray.from_buffers(len(texts), offsets, replaced, offset=texts.offset)


def replace_commas(texts: pa.StringArray) -> pa.StringArray:
    """Replace each comma by a point, the decimal mark that Arrow parses."""
    return replace_bytes(texts, ",", ",", ".")


def cast_texts(texts: pa.StringArray, mask: NDArray[np.bool_], dtype: pa.DataType) -> NDArray:
    """Parse the cells in `mask` as `dtype`; the others are NaN or NaT. Raises ``ArrowInvalid``."""
    offsets, validity = get_offsets(texts), np.packbits(mask, bitorder="little")
    masked = pa.StringArray.from_buffers(
        len(texts), pa.py_buffer(offsets), texts.buffers()[2], pa.py_buffer(validity)
    )
    parsed = masked.cast(dtype)
    # Arrow's own view of the buffer is read-only, and needs a copy if any cell is null.
    values = np.frombuffer(parsed.buffers()[1], parsed[:0].to_numpy().dtype, len(texts))
    values[~mask] = None
    return values


def slice_texts(
    texts: pa.StringArray, shapes: Shapes, slices: Sequence[slice]
) -> tuple[pa.StringArray, pa.StringArray, pa.StringArray]:
    """Return the text before, in and after a slice of each cell, given that of each shape."""
    cuts = [
        (0, len(shape[: part.start].encode()), len(shape[: part.stop].encode()))
        for shape, part in zip(shapes.strings, slices, strict=True)
    ]
    offsets = np.repeat(get_offsets(texts), 3)[:-2]
    offsets[:-1] += np.array(cuts, np.int32).reshape(-1, 3).take(shapes.codes, axis=0).ravel()
    parts = pa.StringArray.from_buffers(3 * len(texts), pa.py_buffer(offsets), texts.buffers()[2])
    indices = np.arange(0, len(parts), 3)
    return parts.take(indices), parts.take(indices + 1), parts.take(indices + 2)


def map_distinct(function: Callable[[str], Any], texts: pa.StringArray, dtype: Any) -> pa.Array:
    """Apply `function` to each cell, with one call for each distinct text."""
    encoded = texts.dictionary_encode()
    return pa.array(map(function, encoded.dictionary.tolist()), dtype).take(encoded.indices)


def replace_texts(
    function: Callable[[str], str], texts: pa.StringArray, mask: NDArray[np.bool_]
) -> pa.StringArray:
    """Return `texts` with `function` applied to the cells in `mask`."""
    if not mask.any():
        return texts
    return pc.replace_with_mask(
        texts, mask, map_distinct(function, texts.filter(mask), pa.string())
    )
