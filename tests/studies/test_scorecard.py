import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from ensembleuq.studies.claims import Claims
from ensembleuq.studies.scorecard import CHAPTERS_VARIABLE, read_claims
from ensembleuq.studies.sources import REPOSITORY

# The ids that the first reading of the papers gave their claims. None may be dropped.
N_LISTED = {"B": 19, "C": 13, "O": 19, "P": 13, "V": 21}


@pytest.fixture
def write_chapter(tmp_path, monkeypatch):
    def write(name, *ids):
        outputs = []
        monkeypatch.setattr(
            "ensembleuq.studies.claims.display",
            lambda bundle, raw: outputs.append(new_output("display_data", bundle)),
        )
        for id in ids:
            claims = Claims("Pores", source="printed points")
            claims.section("Refit")
            claims.reproduce(id, "RMSE", "415", 55.2, trivial={"the mean": 1500})
            claims.show()
        nbformat.write(new_notebook(cells=[new_code_cell(outputs=outputs)]), tmp_path / name)

    return write


def test_a_shown_table_is_read_back_from_the_folder_that_the_build_names(
    write_chapter, tmp_path, monkeypatch
):
    write_chapter("5_pores.ipynb", "P1")
    write_chapter("appendix_5_pores.ipynb", "P2")
    write_chapter("guide.ipynb")
    monkeypatch.setenv(CHAPTERS_VARIABLE, str(tmp_path))
    judged = ["P1", "RMSE", "415", "55", "rounding", "differs", "", "Refit", "printed points"]
    expected = [*judged, "55", "", "", "", ""]
    assert read_claims().values.tolist() == [
        [*expected, "5_pores.ipynb", "Pores"],
        ["P2", *expected[1:], "appendix_5_pores.ipynb", "Pores"],
    ]


@pytest.mark.parametrize(
    ("ids", "message"), [([], "shows 0"), (["P2", "P3"], "shows 2"), (["P1"], "judges P1")]
)
def test_missing_and_repeated_claims_are_errors(write_chapter, tmp_path, ids, message):
    write_chapter("1_first.ipynb", "P1")
    write_chapter("2_second.ipynb", *ids)
    with pytest.raises(ValueError, match=message):
        read_claims(tmp_path)


def test_a_folder_without_chapters_is_an_error(tmp_path):
    with pytest.raises(FileNotFoundError, match="No numbered notebook"):
        read_claims(tmp_path)


def test_every_listed_claim_is_judged_once():
    listed = {f"{paper}{n:02}" for paper, count in N_LISTED.items() for n in range(1, count + 1)}
    judged = read_claims(REPOSITORY / "notebooks")["id"].str.split(", ").explode()
    assert listed - set(judged) == set()
    assert judged.is_unique
