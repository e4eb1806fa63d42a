"""What nbval and the build would let through."""

import re

import nbformat
import pytest
import yaml

import ensembleuq
from ensembleuq.studies.sources import REPOSITORY

NOTEBOOKS = sorted((REPOSITORY / "notebooks").glob("*.ipynb"))
CHAPTERS = [path for path in NOTEBOOKS if re.match(r"[1-9]_", path.name)]
APPENDICES = [path for path in NOTEBOOKS if path.name.startswith("appendix_")]
MAX_WORD_COUNT = 2600
MAX_OUTPUT_LINES = 40
DEFAULT_DATA_MARK = "> **On the default data.** "


@pytest.fixture(params=NOTEBOOKS, ids=lambda path: path.stem)
def notebook(request):
    return nbformat.read(request.param, as_version=4)


@pytest.fixture(params=CHAPTERS, ids=lambda path: path.stem)
def chapter(request):
    return nbformat.read(request.param, as_version=4)


def prose(notebook):
    return "\n\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")


def headings(notebook):
    return re.findall(r"^#{1,3} (.+)$", prose(notebook), re.MULTILINE)


def code_cells(notebook, tag=None):
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    return [cell for cell in cells if tag is None or tag in cell.metadata.get("tags", [])]


def test_contents_list_every_page_once():
    toc = yaml.safe_load((REPOSITORY / "_toc.yml").read_text("utf-8"))
    listed = [toc["root"]]
    for entry in [entry for part in toc["parts"] for entry in part["chapters"]]:
        matches = REPOSITORY.glob(entry["glob"]) if "glob" in entry else []
        listed += [f"{path.parent.name}/{path.stem}" for path in matches]
        listed += [entry["file"]] if "file" in entry else []
    pages = [*NOTEBOOKS, *(REPOSITORY / "book").glob("*.md")]
    assert sorted(listed) == sorted(f"{page.parent.name}/{page.stem}" for page in pages)


def test_every_cell_ran_once_and_in_order(notebook):
    counts = [cell.execution_count for cell in code_cells(notebook)]
    assert counts
    assert counts == list(range(1, len(counts) + 1)), "run `make refresh`"


def test_no_cell_opts_out_of_being_checked(notebook):
    for cell in code_cells(notebook):
        marks = " ".join([cell.source, *cell.metadata.get("tags", [])])
        assert not re.search(r"nbval[-_]|skip-execution|raises-exception", marks, re.IGNORECASE)


def test_outputs_hold_no_warning_error_or_wall_of_text(notebook):
    for cell in code_cells(notebook):
        for output in cell.outputs:
            assert output.output_type != "error", cell.source
            assert output.get("name") != "stderr", output.text
            assert output.get("text", "").count("\n") <= MAX_OUTPUT_LINES, cell.source


def test_each_figure_stands_alone_with_a_caption_and_alt_text(notebook):
    for cell in code_cells(notebook):
        if any(kind.startswith("image/") for out in cell.outputs for kind in out.get("data", {})):
            options = cell.metadata.get("mystnb", {})
            assert len(cell.outputs) == 1, cell.source
            assert options.get("figure", {}).get("caption"), cell.source
            assert options.get("image", {}).get("alt"), cell.source


def test_no_cell_hides_its_value_with_a_semicolon(notebook):
    # The semicolon has no effect under nbval, which then sees an extra output.
    for cell in code_cells(notebook):
        assert not cell.source.rstrip().endswith(";"), "end with plt.show():\n" + cell.source


def test_folded_cells_are_folded_in_jupyterlab_too(notebook):
    for cell in code_cells(notebook, "hide-input") + code_cells(notebook, "hide-cell"):
        assert cell.metadata.get("jupyter", {}).get("source_hidden"), cell.source


def test_prose_is_plain_markdown(notebook):
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            assert not re.search(r"^(```|:::)\{|\{[a-z:]+\}`", cell.source, re.MULTILINE)


def test_chapter_has_one_data_cell_and_folded_solutions(chapter):
    solutions = code_cells(chapter, "solution")
    assert len(code_cells(chapter, "data")) == 1
    assert len(solutions) >= 2
    assert all("hide-cell" in cell.metadata.tags for cell in solutions)


def test_the_data_cell_checks_its_table(chapter):
    assert "check_table(" in code_cells(chapter, "data")[0].source


def test_chapter_computes_its_conclusion(chapter):
    (cell,) = code_cells(chapter, "conclusion")
    before = nbformat.v4.new_notebook(cells=chapter.cells[: chapter.cells.index(cell)])
    assert headings(before)[-1] == "On this table"
    assert 'class="on-this-table"' in cell.outputs[-1].data["text/html"]


def test_prose_about_the_default_data_has_one_mark(chapter):
    quotes = re.findall(r"(?:^>.*\n?)+", prose(chapter), re.MULTILINE)
    assert quotes
    assert [quote for quote in quotes if not quote.startswith(DEFAULT_DATA_MARK)] == []


def test_chapter_is_short_and_ends_with_what_to_take_away(chapter):
    text = re.sub(r"\]\([^)]*\)|\$\$.*?\$\$", "", prose(chapter), flags=re.DOTALL)
    assert len(re.findall(r"\S*\w\S*", text)) <= MAX_WORD_COUNT
    assert headings(chapter)[-1] == "What to take away"


@pytest.mark.parametrize("path", APPENDICES, ids=lambda path: path.stem)
def test_appendix_has_no_data_cell_and_its_chapter_links_to_it(path):
    assert not code_cells(nbformat.read(path, as_version=4), "data")
    assert any(f"({path.name}" in chapter.read_text("utf-8") for chapter in CHAPTERS)


def test_reference_documents_every_public_name():
    page = (REPOSITORY / "book" / "reference.md").read_text("utf-8")
    documented = re.findall(r"^\.\. auto\w+:: ensembleuq\.(\w+)$", page, re.MULTILINE)
    assert sorted(documented) == sorted(ensembleuq.__all__)


def test_bibliography_lists_every_doi_that_the_book_cites():
    def dois(path):
        found = re.findall(r"doi\.org/((?:[^\s()<>\]\\\"]|\(\w+\))+)", path.read_text("utf-8"))
        return {doi.rstrip(".,;").lower() for doi in found}

    cited = set().union(*map(dois, [*NOTEBOOKS, *(REPOSITORY / "book").glob("*.md")]))
    assert cited - dois(REPOSITORY / "book" / "bibliography.md") == set()
