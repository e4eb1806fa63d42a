import openpyxl
import pytest

from ensembleuq.tables.reading import load_table


@pytest.fixture
def load_text(tmp_path):
    """Save text or bytes as lab.csv and load it."""

    def load(content, **options):
        path = tmp_path / "lab.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_table(path, **options)

    return load


@pytest.fixture
def load_column(load_text):
    """Load cells as the column x of a table that gives no other clue to their meaning."""

    def load(cells, separator="\t", **options):
        rows = [f'B{n}{separator}"{cell}"' for n, cell in enumerate(cells)]
        return load_text("\n".join([f"Board{separator}x", *rows]), **options)

    return load


@pytest.fixture
def save_workbook(tmp_path):
    """Save {sheet name: rows} as lab.xlsx, by a library that the package does not use."""

    def save(sheets, edit=lambda book: None):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        edit(book)
        book.save(tmp_path / "lab.xlsx")
        return tmp_path / "lab.xlsx"

    return save
