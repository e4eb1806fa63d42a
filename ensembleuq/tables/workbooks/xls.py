"""The display of a sheet in Excel's old binary format, by xlrd."""

import io
from itertools import pairwise

import xlrd

from ensembleuq.tables.workbooks.display import SheetDisplay

_SUPERSCRIPT = 1  # a font's escapement


def read_xls_display(data: bytes, name: str) -> SheetDisplay:
    """Return what sheet `name` shows, apart from its merged cells."""
    try:
        book = xlrd.open_workbook(
            file_contents=data,
            logfile=io.StringIO(),
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
        )
        sheet = book.sheet_by_name(name)
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError) as error:
        raise ValueError(f"the formats cannot be read ({error}); save it as xlsx") from None
    display = SheetDisplay(hidden_rows={i for i, row in sheet.rowinfo_map.items() if row.hidden})
    codes = [book.format_map[style.format_key].format_str or "" for style in book.xf_list]
    for row, cells in enumerate(sheet.get_rows()):
        for column, cell in enumerate(cells):
            if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                display.add_number((row, column), cell.value, codes[cell.xf_index])
    for position, runs in sheet.rich_text_runlist_map.items():
        text = sheet.cell_value(*position)
        is_raised = [False] + [book.font_list[font].escapement == _SUPERSCRIPT for _, font in runs]
        spans = pairwise([0, *(start for start, _ in runs), len(text)])
        parts = [text[start:end] for start, end in spans]
        display.add_rich_text(position, zip(parts, is_raised, strict=True))
    return display
