"""Keep a column as text."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ensembleuq.tables.converters.base import ConversionOptions, ConvertedColumn
from ensembleuq.tables.missing import NO_VALUE
from ensembleuq.tables.shapes import replace_texts
from ensembleuq.tables.text_column import TextColumn

_BOOLEAN = "(?i)^(true|false)$"


def convert_cells(name: str, column: TextColumn, options: ConversionOptions) -> ConvertedColumn:
    """Return the clean texts, with NaN for an empty cell or a marker such as ``#N/A``."""
    shapes = column.shapes
    is_keyword = shapes.match(f"^({NO_VALUE.pattern})?$|{_BOOLEAN}")
    is_boolean = shapes.expand_mask(shapes.match(_BOOLEAN, is_keyword))
    is_missing = shapes.expand_mask(is_keyword) & ~is_boolean
    texts = replace_texts(str.upper, column.texts, is_boolean)
    if is_missing.any():
        texts = pc.if_else(is_missing, pa.scalar(None, pa.string()), texts)
    values = pd.Series(pd.array(texts.cast(pa.large_string()), "str"), copy=False)
    return ConvertedColumn(values, "category", missing_words=column.count_words(is_missing))
