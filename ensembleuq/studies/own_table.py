"""What a chapter needs to run on the reader's own table: a check first, and a conclusion last."""

from collections.abc import Hashable, Iterable, Iterator
from html import escape

import numpy as np
import pandas as pd
lazy from IPython.display import display


def require(condition: object, message: str) -> None:
    """Stop the chapter with a one-line message unless a condition holds.

    Parameters
    ----------
    condition : bool
        What the chapter needs of the table.
    message : str
        What is wrong otherwise, and how to mend it.
    """
    if not condition:
        raise ValueError(f"This chapter cannot run on this table: {message}")


def check_table(
    table: pd.DataFrame,
    numbers: Iterable[Hashable],
    labels: Iterable[Hashable] = (),
    min_rows: int = 2,
    gaps: bool = False,
) -> None:
    """Raise one `ValueError` that lists every problem of the table that a data cell names.

    Parameters
    ----------
    table : DataFrame
        The reader's table.
    numbers : list of column names
        Columns that must hold finite numbers, not all equal.
    labels : list of column names
        Columns that may hold text, such as a site or a grade. They must vary too.
    min_rows : int
        The fewest rows on which the chapter works.
    gaps : bool
        Whether the chapter copes with empty cells among the `numbers`.

    Examples
    --------
    >>> check_table(pd.DataFrame({"bond": [0.8, 0.6]}), ["bond"], min_rows=30)
    Traceback (most recent call last):
    ValueError: This chapter cannot run on this table: it needs at least 30 rows, and has 2.
    """
    numbers = list(numbers)
    named = [*numbers, *labels]
    problems = []
    if len(table) < min_rows:
        problems.append(f"it needs at least {min_rows} rows, and has {len(table)}.")
    if missing := [repr(name) for name in dict.fromkeys(named) if name not in table]:
        problems.append(f"it has no column {', '.join(missing)}. Its columns are {list(table)}.")
    for name in dict.fromkeys(named):
        if named.count(name) > 1:
            problems.append(f"the data cell gives {name!r} two roles. Keep one.")
        if list(table).count(name) > 1:
            problems.append(f"two columns are called {name!r}. Rename one.")
        elif name in table:
            problems += _find_column_problems(table[name], name in numbers, gaps)
    if len(problems) > 1:
        problems = ["\n- ".join([f"it has {len(problems)} problems.", *problems])]
    require(not problems, "".join(problems))


def _find_column_problems(column: pd.Series, numeric: bool, allow_missing: bool) -> Iterator[str]:
    name, missing_count = column.name, column.isna().sum()
    if missing_count and not (allow_missing and numeric):
        yield f"{name!r} has empty cells, {missing_count} of {len(column)}. Fill or drop them."
    if column.nunique() < 2:
        yield f"{name!r} never varies. Choose another column."
    if numeric and not pd.api.types.is_numeric_dtype(column):
        yield f"{name!r} holds text or dates. Convert it to numbers."
    elif numeric and np.isinf(column).any():
        yield f"{name!r} holds an infinite value. Drop its row."


def on_this_table(source: str, *findings: str) -> None:
    """Display a chapter's computed conclusion.

    Parameters
    ----------
    source : str
        The data cell's label for the table.
    *findings : str
        Sentences in plain text, whose words as well as numbers follow from the results.
    """
    title = f"Computed from: {source}"
    items = "".join(f"<li>{escape(finding)}</li>" for finding in findings)
    html = f'<div class="on-this-table"><p><b>{escape(title)}</b></p><ul>{items}</ul></div>'
    display({"text/plain": "\n- ".join([title, *findings]), "text/html": html}, raw=True)
