"""Format numbers as they stand in a sentence."""

from collections.abc import Sequence
from math import floor, isfinite, log10

import numpy as np


def format_number(value: float, digits: int = 3) -> str:
    """Round to significant digits, without an exponent. A held-out score can claim three.

    Examples
    --------
    >>> format_number(0.05), format_number(-27650.4), format_number(0.0000123)
    ('0.0500', '-27,650', '0.0000123')
    """
    if not isfinite(value) or not 1e-9 < abs(value) < 1e15:
        return f"{value:.{digits}g}"
    exponent = floor(log10(abs(float(f"{value:.{digits}g}"))))
    return f"{value:,.{max(digits - 1 - exponent, 0)}f}"


def format_distinct(values: Sequence[float]) -> list[str]:
    """Use four significant digits, or as many more as keep different values apart.

    Examples
    --------
    >>> format_distinct([50.001, 50.004]), format_distinct([0.5, 27650])
    (['50.001', '50.004'], ['0.5', '27,650'])
    """
    for digits in range(4, 17):
        texts = [format_number(value, digits) for value in values]
        if len(set(texts)) == len(set(values)):
            break
    return [t.rstrip("0").rstrip(".") if "." in t and "e" not in t else t for t in texts]


def pluralise_noun(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_percent(value: float) -> str:
    """A level or a risk, with all the digits that it was given."""
    return f"{100 * value:g}%"


def format_share(mask: np.ndarray, if_empty: str) -> str:
    return f"{mask.sum():,} of {len(mask):,} ({mask.mean():.1%})" if len(mask) else if_empty
