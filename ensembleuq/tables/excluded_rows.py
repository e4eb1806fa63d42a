"""Tell totals, remarks and repeated headers from the records they stand among.

A word such as Max or End proves nothing, since settings and samples are so named. A row is left
out only if it holds no measurement, or if it is shown to summarise the other rows.
"""

import re
from collections import defaultdict
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ensembleuq.tables.grid import Grid
from ensembleuq.tables.header import Header, Mask, is_heading, is_prose, is_value
from ensembleuq.tables.numbers import is_number
from ensembleuq.tables.text import format_cell
from ensembleuq.tables.text_column import SAMPLE_SIZE, TextColumn

_TOTAL = r"(grand |sub-?)?totals?|sum|(zwischen)?summe|gesamt"
_Statistic = Callable[[pd.DataFrame], list[pd.Series]]
_STATISTICS: dict[str, _Statistic] = {
    _TOTAL: lambda x: [x.sum(), x.mean()],
    r"mean|average|avg|mittelwert|moyenne": lambda x: [x.mean()],
    r"s\.?d|st(an)?d(ard)?\.? ?(dev(iation)?|abw(eichung)?)?": lambda x: [x.std(), x.std(ddof=0)],
    r"median": lambda x: [x.median()],
    r"cv": lambda x: [x.std() / x.mean(), 100 * x.std() / x.mean()],
    r"min(imum)?": lambda x: [x.min()],
    r"max(imum)?": lambda x: [x.max()],
    r"range": lambda x: [x.max() - x.min()],
    r"count|rows|^n$": lambda x: [x.count()],
    r"target": lambda x: [],
}
_ANY_STATISTIC = re.compile(rf"(?i)\b({'|'.join(_STATISTICS)})\b")
_SETTING = re.compile(r"(?i)min(imum)?|max(imum)?|std|standard|n")  # as in speeds 1, 2, Max
_FOOTER = re.compile(r"(?i):|^(printed|exported|generated|created|end|notes?|source|total)\b")
_LIMIT = r"(?i)^([lu][sc]l|(lower|upper) limit):?$"
_RULE = re.compile(r"[-–—=_*:`]*")


def find_summary_rows(grid: Grid, header: Header) -> Mask:
    """Mark the rows that are totals, other statistics or limits."""
    filled = grid.get_filled_mask()
    label_columns = _find_label_columns(filled)
    is_summary, groups = _group_labelled_rows(grid, label_columns)
    is_last_unlabelled = len(filled) > 3 and label_columns[-1] > label_columns[0]
    if not groups and not is_last_unlabelled:
        return is_summary

    numbers = pd.DataFrame(dict(enumerate(map(_get_measured_values, grid.columns))))
    is_plain = numbers.notna().any(axis=1).to_numpy() & ~is_summary
    is_plain[[row for group in groups.values() for row in group]] = False
    is_descriptive = filled[is_plain].all(axis=0) & numbers.isna()[is_plain].all().to_numpy()
    is_descriptive &= is_plain.any()
    for (pattern, is_exact), group in groups.items():
        is_other, start = ~is_summary & ~np.isin(np.arange(len(filled)), group), 0
        # A run at the Max setting has some of the maxima by design; a sum is no coincidence.
        statistic, min_share = _STATISTICS[pattern], 0.5 if pattern == _TOTAL else 0.9
        for row in group:  # Every row with this label must show it, or the label is a category.
            block, cells = slice(start, row), numbers.iloc[row]  # a subtotal's rows
            subsets = (numbers[block][mask[block]] for mask in (is_plain, is_other))
            is_shown = (
                (is_exact and header.is_measured[label_columns[row]])  # a word among numbers
                or (is_exact and is_summary[max(row - 1, 0) : row + 2].any())  # Target beside LSL
                or (is_descriptive & ~filled[row]).any()  # lacks each record's date or name
                or any(_matches_statistic(cells, part, statistic, min_share) for part in subsets)
                or _matches_statistic(cells, numbers[is_plain], statistic, min_share)
            )
            if not is_shown:
                break
            start = row + 1
        else:
            is_summary[group] = True
    if is_last_unlabelled and is_plain[-1]:
        others = numbers[is_plain][:-1]
        is_summary[-1] = _matches_statistic(numbers.iloc[-1], others, _STATISTICS[_TOTAL], 1)
    return is_summary


def _find_label_columns(filled: Mask) -> NDArray[np.intp]:
    """Return the index of each row's first filled cell."""
    return np.zeros(len(filled), np.intp) if filled[:, 0].all() else filled.argmax(axis=1)


def _group_labelled_rows(
    grid: Grid, label_columns: NDArray[np.intp]
) -> tuple[Mask, dict[tuple[str, bool], list[int]]]:
    """Mark the limits, and list the rows by their statistic and whether it is the whole label."""
    is_limit = np.zeros(len(label_columns), bool)
    groups = defaultdict[tuple[str, bool], list[int]](list)
    for index, column in enumerate(grid.columns[: label_columns.max() + 1]):
        if not (is_label := label_columns == index).any():
            continue
        shapes = column.shapes
        is_keyword = shapes.match(f"{_LIMIT}|{_ANY_STATISTIC.pattern}")
        is_limit |= is_label & shapes.expand_mask(shapes.match(_LIMIT, is_keyword))
        rows = np.flatnonzero(is_label & shapes.expand_mask(is_keyword))
        for code, members in pd.Series(rows).groupby(shapes.codes[rows]) if len(rows) else ():
            if word := _ANY_STATISTIC.search(label := shapes.distinct[code].as_py()):
                pattern = next(key for key in _STATISTICS if re.fullmatch(key, word[0], re.I))
                is_exact = word[0] == label.rstrip(".:") and not _SETTING.fullmatch(word[0])
                groups[pattern, is_exact] += members.tolist()
    ordered = sorted(groups.items(), key=lambda item: min(item[1]))
    return is_limit, {key: sorted(rows) for key, rows in ordered}


def _get_measured_values(column: TextColumn) -> NDArray[np.float64]:
    return np.where(column.numbers.select_cells("direction", 0), column.numbers.values, np.nan)


def _matches_statistic(
    row: pd.Series, others: pd.DataFrame, statistic: _Statistic, min_share: float
) -> bool:
    """Whether `min_share` of the numbers in `row` are the `statistic` of `others`, as rounded."""
    row = row.mask((row == others.min()) & (row == others.max()))  # a constant shows nothing
    decimal_counts = row.map(lambda value: len(format_cell(value).partition(".")[2]))
    is_close = pd.Series(False, row.index)
    for computed in statistic(others):
        is_close |= (row - computed).abs() <= 0.51 * 10.0**-decimal_counts + 1e-4 * row.abs()
    return len(others) > 1 and is_close.sum() >= max(1, min_share * row.count())


def find_remark_rows(grid: Grid, header: Header) -> Mask:
    """Mark the rows that are horizontal rules, repeated names or prose."""
    row_count = len(grid.widths)
    has_number, is_remark = np.zeros((2, row_count), bool)
    for index in np.flatnonzero(header.is_measured)[::-1]:
        if not is_number(header.names[index]):  # or repeated names would pass
            has_number |= grid.columns[index].numbers.is_number
        if has_number.all():
            return is_remark
    filled = grid.get_filled_mask()
    label_columns, records = _find_label_columns(filled), np.flatnonzero(has_number)

    def get_label(row: int) -> str:
        return grid.columns[label_columns[row]].texts[row].as_py()

    sample = records[:: len(records) // SAMPLE_SIZE + 1].tolist()
    max_word_count = max((len(get_label(row).split()) for row in sample), default=np.inf)
    first, last = records[[0, -1]] if len(records) else (0, row_count)
    steps, width = np.diff(grid.row_numbers, prepend=header.last_row_number), filled.any(0).sum()
    is_after_gap = steps > np.median(steps)
    labelled = ((row, get_label(row)) for row in np.flatnonzero(~has_number).tolist())
    labels = {row: label for row, label in labelled if label in header.names or not is_value(label)}
    texts = grid.get_rows(np.array([*labels], int))
    for (row, label), cells in zip(labels.items(), texts, strict=True):
        cell_count, is_set_off = filled[row].sum(), is_after_gap[row] or is_remark[row - 1]
        if header.is_repeated_in(cells) or _RULE.fullmatch("".join(cells)):
            is_remark[row] = True
        elif (is_set_off or label in header.names) and is_heading(cells, header.is_measured):
            if first < row < last:
                raise ValueError(
                    f"a second table begins in row {grid.row_numbers[row]}; keep one table"
                )
            is_remark[row] = True
        elif cell_count < width and is_prose(label):
            is_phrase = cell_count == 1 and (len(label.split()) > max_word_count or label[0] == "#")
            is_footer = row > last and bool(is_set_off or _FOOTER.search(label))
            is_remark[row] = header.is_measured[label_columns[row]] or is_phrase or is_footer
    return is_remark
