"""A sheet means what it shows, in each file type and whichever program wrote it."""

import re
import zipfile
from math import nan

import numpy as np
import pytest
import xlsxwriter
import xlwt

from ensembleuq import read_table
from ensembleuq.tables.workbooks.number_formats import apply_number_format

FORMATS = {
    "Fines (%)": ("0.0%", 0.085),
    "Press time": ("mm:ss", 150 / 86400),
    "Lead": ('"<"0.0', 0.5),
    "Board": ("000", 7),
    "Day": ("yyyy-mm-dd", 45322),
}
CSV = (
    "Fines (%),Press time,Lead,Board,Day,Germs,Load (N/mm2)\n"
    + "8.5,2:30,<0.5,007,2024-01-31,1000,4\n" * 2
)


def write_xlsx(path):
    with xlsxwriter.Workbook(path) as book:
        sheet, raised = book.add_worksheet(), book.add_format({"font_script": 1})
        sheet.write_row(0, 0, [*FORMATS, "Germs"])
        sheet.write_rich_string(0, 6, "Load (N/mm", raised, "2", ")")
        for row in (1, 2):
            for column, (code, value) in enumerate(FORMATS.values()):
                sheet.write(row, column, value, book.add_format({"num_format": code}))
            sheet.write_rich_string(row, 5, "10", raised, "3")
        sheet.merge_range(1, 6, 2, 6, 4, book.add_format())
        sheet.set_row(2, None, None, {"hidden": True})


def write_xls(path):
    book = xlwt.Workbook()
    sheet, raised = book.add_sheet("Lab"), xlwt.easyfont("escapement superscript")
    for column, name in enumerate([*FORMATS, "Germs"]):
        sheet.write(0, column, name)
    sheet.write_rich_text(0, 6, ["Load (N/mm", ("2", raised), ")"])
    for row in (1, 2):
        for column, (code, value) in enumerate(FORMATS.values()):
            sheet.write(row, column, value, xlwt.easyxf(num_format_str=code))
        sheet.write_rich_text(row, 5, ["10", ("3", raised)])
    sheet.write_merge(1, 2, 6, 6, 4)
    sheet.row(2).hidden = True
    book.save(path)


def write_ods(path):
    def make_cell(value_type, attributes="", text=""):
        opening = f'table:table-cell office:value-type="{value_type}" {attributes}'
        return f"<{opening}><text:p>{text}</text:p></table:table-cell>"

    raised = '<text:span text:style-name="up">{}</text:span>'.format
    names = [*FORMATS, "Germs", f"Load (N/mm{raised(2)})"]
    cells = (
        make_cell("percentage", 'office:value="0.085"')
        + make_cell("time", 'office:time-value="PT00H02M30S"')
        + make_cell("float", 'office:value="0.5" table:style-name="c2"')
        + make_cell("float", 'office:value="7" table:style-name="c3"')
        + make_cell("date", 'office:date-value="2024-01-31"')
        + make_cell("string", text=f"10{raised(3)}")
    )
    merged = make_cell("float", 'office:value="4" table:number-rows-spanned="2"')
    prefixes = {name: name for name in ("office", "table", "text", "style")} | {
        "number": "datastyle"
    }
    namespaces = " ".join(
        f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for prefix, name in prefixes.items()
    )
    content = f"""<office:document-content {namespaces}><office:automatic-styles>
    <number:time-style style:name="n1">
      <number:minutes/><number:text>:</number:text><number:seconds/></number:time-style>
    <number:number-style style:name="n2"><number:text>&lt;</number:text>
      <number:number number:decimal-places="1"/></number:number-style>
    <number:number-style style:name="n3">
      <number:number number:min-integer-digits="3"/></number:number-style>
    {"".join(f'<style:style style:name="c{n}" style:data-style-name="n{n}"/>' for n in "123")}
    <style:style style:name="up">
      <style:text-properties style:text-position="super 58%"/></style:style>
    </office:automatic-styles><office:body><office:spreadsheet><table:table table:name="Lab">
    <table:table-column/><table:table-column table:default-cell-style-name="c1"/>
    <table:table-row>{"".join(make_cell("string", text=name) for name in names)}</table:table-row>
    <table:table-row>{cells}{merged}</table:table-row>
    <table:table-row table:visibility="filter">{cells}<table:covered-table-cell/></table:table-row>
    <table:table-row table:number-rows-repeated="1048000"><table:table-cell/></table:table-row>
    </table:table></office:spreadsheet></office:body></office:document-content>"""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", content)


def make_edited_writer(pattern, replacement):
    def write(path):
        write_xlsx(path)
        with zipfile.ZipFile(path) as archive:
            parts = {name: archive.read(name).decode() for name in archive.namelist()}
        edited = {
            re.sub(pattern, replacement, name): re.sub(pattern, replacement, part)
            for name, part in parts.items()
        }
        assert edited != parts
        with zipfile.ZipFile(path, "w") as archive:
            for name, part in edited.items():
                archive.writestr(name, part)

    return write


WRITERS = {
    "xlsx": write_xlsx,
    "xls": write_xls,
    "ods": write_ods,
    "no cell references": make_edited_writer(r'(<c|<row) r="\w+"', r"\1"),
    "indented": make_edited_writer("><", ">\n  <"),
    "renamed styles": make_edited_writer(r"styles\.xml", "stylesheet1.xml"),
    "strict": make_edited_writer(
        r"schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006", r"purl.oclc.org/ooxml/\1"
    ),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_sheet_reads_as_the_csv_of_what_it_shows(tmp_path, load_text, writer):
    WRITERS[writer](tmp_path / "book")
    table = read_table(tmp_path / "book")
    assert table.to_dict("list") == load_text(CSV).values.to_dict("list")
    assert table.attrs["censored"] == {"Lead": {"<": [0.5]}}
    assert table.attrs["notes"][0].startswith("Read hidden row 3")


@pytest.mark.parametrize(
    ("code", "value", "expected"),
    [
        ("General", 1.5, None),
        ("#,##0.00", 1234.5, None),
        ("0.00E+00", 1234.5, None),
        ('0.0"%"', 8.5, None),
        ("dd.mm.yyyy hh:mm", 45322.25, None),
        ("hh:mm", 45322.25, None),
        ('_(* #,##0_);_(* \\(#,##0\\);_(* "-"_);_(@_)', 0, None),
        ('#,##0,"k"', 12000, None),
        ("0.0%;[Red]-0.0%", -0.07, "-7%"),
        ('0.0,\\ "kN"', 1250, "1.25kN"),
        ("\\>General", 100, ">100"),
        ('[<0.1]"<"0.1;0.00', 0.04, "<0.1"),
        ('[<0.1]"<0.1";0.00', 0.25, None),
        ('0.0;-0.0;"n.d."', 0, "n.d."),
        ('0.0;-0.0;"n.d."', 2, None),
        ("[$-409]h:mm AM/PM", 0.75, "18:00:00"),
        ("[mm]", 0.0625, "90:00"),
        ("[ss]", 0.0625, "5400"),
    ],
)
def test_number_formats(code, value, expected):
    cell = apply_number_format(value, code)
    assert (cell and cell.text) == expected


@pytest.mark.parametrize(("stored", "expected"), [(0, nan), ("", nan), (3, 3)])
def test_a_formula_that_was_never_calculated_is_a_counted_gap(tmp_path, stored, expected):
    with xlsxwriter.Workbook(tmp_path / "lab.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", 1, 2, 3])
        sheet.write_column(0, 1, ["y", 0, 1.5])
        sheet.write_formula(3, 1, "=A4", value=stored)
    table = read_table(tmp_path / "lab.xlsx")
    np.testing.assert_array_equal(table["y"], [0, 1.5, expected])
    assert table.attrs["missing_words"] == ({} if stored else {"y": {"#NOT CALCULATED!": 1}})


def test_a_calculated_zero_is_a_zero(save_workbook, tmp_path):
    with zipfile.ZipFile(save_workbook({"Lab": [["x", "y"], [1, "=A2-1"]]})) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as archive:
        for name, part in parts.items():
            calculated = re.sub(rb"<v ?/>|<v></v>", b"<v>0</v>", part)
            archive.writestr(name, calculated.replace(b' fullCalcOnLoad="1"', b""))
    assert np.isnan(read_table(tmp_path / "lab.xlsx")["y"][0])
    assert read_table(tmp_path / "saved.xlsx")["y"][0] == 0


@pytest.mark.parametrize("reference", [rb"^$", rb' r="B\d"', rb' r="[AB]\d"'])
def test_a_format_reaches_its_cell_with_or_without_references(tmp_path, reference):
    with xlsxwriter.Workbook(tmp_path / "lab.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", 1, 2])
        sheet.write_column(0, 1, ["Fines (%)", 0.25, 0.5], book.add_format({"num_format": "0%"}))
    with (
        zipfile.ZipFile(tmp_path / "lab.xlsx") as source,
        zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as archive,
    ):
        for name in source.namelist():
            archive.writestr(name, re.sub(reference, b"", source.read(name)))
    assert read_table(tmp_path / "saved.xlsx").to_dict("list") == {
        "x": [1, 2],
        "Fines (%)": [25, 50],
    }


def test_an_xlsb_workbook_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "lab.xlsb", "w") as archive:
        archive.writestr("xl/workbook.bin", b"")
    with pytest.raises(ValueError, match="xlsb .* save it as xlsx"):
        read_table(tmp_path / "lab.xlsb")
