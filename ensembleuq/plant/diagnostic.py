"""A finding as data. Only `reporting` turns one into a sentence."""

from typing import Any, NamedTuple


class Diagnostic(NamedTuple):
    """A `code` and the `values` that its message needs: numbers, text, and lists of them."""

    code: str
    values: dict[str, Any]


def make_diagnostic(code: str, /, **values: Any) -> Diagnostic:
    return Diagnostic(code, values)
