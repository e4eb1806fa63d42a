"""Messages for the user."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def print_messages(*lines: str) -> None:
    """Write to standard error, which leaves standard output for the results."""
    for line in lines:
        print(line, file=sys.stderr)


@contextmanager
def attribute_errors(path: Path, remedy: str = "") -> Iterator[None]:
    """Name the file that an error is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}{remedy}") from error
