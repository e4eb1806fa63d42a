"""Each claim links to a section with a visible output that shows its value."""

import re
from decimal import Decimal

import nbformat
import pytest
from docutils.nodes import make_id
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from ensembleuq.studies.claims import MIME_TYPE, NEEDS_DATA
from ensembleuq.studies.scorecard import read_notebook_claims
from ensembleuq.studies.sources import REPOSITORY

PATHS = sorted(
    path
    for path in (REPOSITORY / "notebooks").glob("*.ipynb")
    if re.match(r"[1-9]_|appendix_", path.name)
)
HIDING_TAGS = {"hide-cell", "hide-output", "remove-cell", "remove-output"}


def get_visible_outputs(notebook):
    """Map each heading to the text of the visible outputs between it and the next heading."""
    sections, outputs = {}, []
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            for heading in re.findall(r"^#{1,3} (.+)$", cell.source, re.MULTILINE):
                assert make_id(heading) not in map(make_id, sections), f"{heading!r} is repeated"
                outputs = sections[heading] = []
        elif not HIDING_TAGS & set(cell.metadata.get("tags", [])):
            for output in cell.outputs:
                data = output.get("data", {})
                if not data.keys() & {MIME_TYPE, "image/png"}:
                    outputs.append(output.get("text") or data.get("text/plain", ""))
    return sections


def parse_numbers(text):
    found = re.findall(r"(?<![\w.])-?\d+(?:\.\d+)?", text.replace("\N{MINUS SIGN}", "-"))
    return [Decimal(number) for number in found]


def shows_evidence(output, evidence):
    """A count must appear as "k of n", a number to at least its digits, and other text verbatim."""
    if count := re.match(r"holds in (\d+ of \d+)", evidence):
        return bool(re.search(rf"(?<![\d.]){count[1]}\b", output))
    if not parse_numbers(evidence):
        return bool(evidence) and evidence in output
    return all(
        any(
            abs(actual - expected) <= Decimal("0.5").scaleb(expected.as_tuple().exponent)
            for actual in parse_numbers(output)
        )
        for expected in parse_numbers(evidence)
    )


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_every_claim_links_to_an_output_that_shows_its_value(path):
    sections = get_visible_outputs(nbformat.read(path, as_version=4))
    failures = []
    for claim in read_notebook_claims(path).itertuples():
        assert claim.section in sections, claim.id
        links = [] if claim.verdict == NEEDS_DATA else [(claim.section, claim.evidence)]
        if claim.extension_section:
            links.append((claim.extension_section, claim.extension_evidence))
        failures += [
            f"{claim.id}: no output under {section!r} shows {evidence!r}"
            for section, evidence in links
            if not any(shows_evidence(output, evidence) for output in sections.get(section, []))
        ]
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize(
    ("evidence", "matching", "other"),
    [
        ("0.71, 0.8", "r 0.712 to 0.84", "r 0.7 to 0.84"),
        ("-3", "slope -3.2", "slope 3.2"),
        ("holds in 9 of 20 seeds", "9 of 20 (inconclusive)", "19 of 20, 9 of 200"),
        ("swapped", "they are swapped", "they agree"),
    ],
)
def test_evidence_matches_only_its_value(evidence, matching, other):
    assert shows_evidence(matching, evidence)
    assert not shows_evidence(other, evidence)
    assert not shows_evidence(matching, "")


def test_hidden_outputs_and_claims_tables_are_not_evidence():
    def make_cell(data, tags=()):
        outputs = [new_output("display_data", data)]
        return new_code_cell(outputs=outputs, metadata={"tags": list(tags)})

    cells = [
        new_markdown_cell("## First"),
        make_cell({"text/plain": "1"}, ["hide-cell"]),
        make_cell({"text/plain": "2", MIME_TYPE: {}}),
        new_markdown_cell("### Second"),
        make_cell({"text/plain": "3"}, ["hide-input"]),
    ]
    assert get_visible_outputs(new_notebook(cells=cells)) == {"First": [], "Second": ["3"]}
