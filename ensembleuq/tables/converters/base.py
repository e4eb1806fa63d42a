"""What every converter takes and returns."""

import re
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from ensembleuq.tables.date_text import DATE_ORDERS

Kind = Literal["number", "category", "datetime"]
CLOCK_NAME = re.compile(
    r"(?i)((start|end|sample|test)[ _]?)?time( of day)?|(uhr)?zeit|heure|h?ora|tijd"
)


@dataclass(frozen=True)
class ConversionOptions:
    """The options of `read_table`, and what the rest of the file shows of its decimal mark."""

    decimal: str | None = None
    date_order: str | None = None
    usual_decimal: str | None = None
    usual_date_order: str | None = None
    separator: str | None = None
    file_decimals: frozenset[str] = frozenset()
    targets: frozenset[str] = frozenset()
    labels: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be . or , and not {self.decimal!r}")
        if self.date_order not in (None, *DATE_ORDERS):
            raise ValueError(f"--date-order must be one of {DATE_ORDERS}, not {self.date_order!r}")


@dataclass
class ConvertedColumn:
    """A column's `values` as its `kind`, with what the conversion changed or could not read.

    `rejections` says why each kind that was tried before this one did not fit.
    """

    values: pd.Series
    kind: Kind
    notes: list[str] = field(default_factory=list)
    missing_words: dict[str, int] = field(default_factory=dict)
    date_order: str | None = None
    is_utc: bool = False
    is_censored: bool = False
    rejections: dict[Kind, str] = field(default_factory=dict)
