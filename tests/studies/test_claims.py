from math import comb

import numpy as np
import pytest

from ensembleuq.studies.claims import FAILS, TRIVIAL, Claims, claims_html


def new_claims():
    claims = Claims("Test", source="a stand-in")
    claims.section("Eq. 7, by hand")
    return claims


def judge(printed, ours, *tolerance, method="recompute", **options):
    claims = new_claims()
    getattr(claims, method)("T1", "a claim", printed, ours, *tolerance, **options)
    return claims.table.iloc[0]


@pytest.mark.parametrize(
    ("printed", "tolerance", "inside", "outside"),
    [
        ("0.50", None, 0.505, 0.506),
        ("0.5", None, 0.45, 0.449),
        ("1.2e3", None, 1249, 1251),
        (30, None, 30, 31),
        (0.1 + 0.2, None, 0.34, 0.36),
        ("0.3", 0.1, 0.4, 0.401),
        ("0.3", 0, 0.1 + 0.2, 0.3001),
        ("-200", "5%", -210, -211),
        ("0.71, 0.8", None, [0.714, 0.84], [0.716, 0.8]),
        ([1, 100], [0.1, 10], [1.1, 110], [1.2, 100]),
        ("1, 1", None, [1, 1], [1]),
        ("1", None, 1, np.nan),
        ("1", "50%", 1, np.inf),
        (">0.05", None, [0.06, 0.9], [0.05, 0.9]),
        ("<5", None, 4.99, []),
        (True, None, np.True_, np.False_),
        (True, None, [True] * 6, [False] * 6),
        ("BCa", None, "BCa", "BC"),
    ],
)
def test_the_verdict_turns_at_the_tolerance(printed, tolerance, inside, outside):
    assert judge(printed, inside, tolerance).verdict == "consistent in the paper"
    assert judge(printed, outside, tolerance).verdict == "inconsistent in the paper"


@pytest.mark.parametrize(
    ("method", "agreed", "otherwise"),
    [
        ("reproduce", "reproduced", "differs"),
        ("illustrate", "illustrated on a stand-in", "not shown by the stand-in"),
    ],
)
def test_trivial_match_is_reported_in_the_extension(method, agreed, otherwise):
    def row(ours, line):
        return judge("1.0", ours, "10%", method=method, trivial={"the mean": 5, "a line": line})

    assert (row(1, 1.2).verdict, row(1, 1.2).note) == (agreed, "the mean: 5.0; a line: 1.2")
    assert (row(1, 1.1).verdict, row(1, 1.1).extension) == (agreed, TRIVIAL)
    assert row(1, 1.2).extension == row(2, 1.1).extension == ""
    assert row(1, 1.1).note == "a line: 1.1"
    assert row(2, 1.1).verdict == row(2, 1.2).verdict == otherwise


@pytest.mark.parametrize("method", ["reproduce", "illustrate"])
@pytest.mark.parametrize("trivial", [None, {}, {"x": np.nan}, {"x": [1, 1]}, {"x": False}])
def test_the_trivial_model_cannot_be_skipped(method, trivial):
    with pytest.raises((TypeError, ValueError), match="T1"):
        judge("1", 1, method=method, trivial=trivial)


def test_no_row_reads_as_its_opposite():
    assert judge(True, [False] * 5, runs="seeds").ours == "holds in 0 of 5 seeds"
    assert judge(True, False).ours == "does not hold"
    with pytest.raises(ValueError, match="as the paper does"):
        judge(False, False)


def test_misprints_stand_apart_and_captions_name_only_the_data_used():
    claims = new_claims()
    claims.misprint("T1", "a slip", 30, 31)
    claims.misprint("T2", "no slip", 30, 30)
    claims.illustrate("T3", "a model", 1, 1, trivial={"the mean": 2})
    claims.illustrate("T4", "a model", 1, 1, trivial={"the mean": 2}, source="a mill")
    main, misprints = claims_html(claims.table, "Test").split("</table>")[:2]
    assert "<caption>Test. Data for T3: a stand-in. Data for T4: a mill.</caption>" in main
    assert "T1" not in main
    assert "T1" in misprints
    assert "T2" not in misprints
    assert "stand-in" not in misprints


def test_each_claim_links_to_its_section():
    with pytest.raises(ValueError, match="section"):
        Claims("Test").needs_data("T1", "a claim", "1")
    claims = new_claims()
    claims.needs_data("T1", "a claim", "1")
    assert 'href="#eq-7-by-hand"' in claims_html(claims.table, "")
    elsewhere = claims.table.assign(chapter="1_first.ipynb")
    assert 'href="1_first.html#eq-7-by-hand"' in claims_html(elsewhere, "")


@pytest.mark.parametrize(("printed", "ours"), [(True, 0.3), ("1", True), (True, "yes")])
def test_a_statement_is_never_compared_with_a_number_or_a_typed_answer(printed, ours):
    with pytest.raises(TypeError, match="T1"):
        judge(printed, ours)


def test_rounding_changes_the_display_and_not_the_verdict():
    row = judge("1200", 1234.5, 10, decimals=-2)
    assert (row.ours, row.tolerance, row.verdict) == ("1200", "±10", "inconsistent in the paper")
    assert judge("0.00", -1e-9).ours == "0.00"


def test_running_a_cell_again_replaces_its_row():
    claims = new_claims()
    claims.needs_data("T2", "a claim", "1")
    claims.needs_data("T1", "a claim", "1")
    claims.doubt("T2", "a claim", "1", "why")
    assert list(claims.table.id) == ["T1", "T2"]
    assert list(claims.table.verdict) == ["needs the authors' data", "doubted, not proven"]


def test_text_stays_text_and_is_never_cut_short():
    claims = new_claims()
    claims.needs_data("T1", "<script>" + "long " * 40 + "end", "<5", note="<b>")
    html = claims_html(claims.table, "<b>")
    assert "<script>" not in html
    assert "<b>" not in html
    assert "long end" in html


@pytest.mark.parametrize("run_count", [1, 5, 6, 20, 56, 100])
def test_every_count_follows_the_exact_sign_test(run_count):
    for true_count in range(run_count + 1):
        minority = min(true_count, run_count - true_count)
        tail = sum(comb(run_count, count) for count in range(minority + 1))
        conclusive = 40 * tail <= 2**run_count
        outcomes = np.arange(run_count) < true_count
        claims = new_claims()
        claims.reproduce("T1", "a claim", True, outcomes, trivial={"the mean": False})
        claims.extend("T1", "held out", outcomes)
        expected = ["reproduced", "survives"] if outcomes.mean() > 0.5 else ["differs", FAILS]
        actual = claims.table.loc[0, ["verdict", "extension"]].tolist()
        assert actual == (expected if conclusive else ["inconclusive"] * 2)


def test_extension_has_its_own_verdict_and_link():
    claims = new_claims()
    with pytest.raises(ValueError, match="T1: add the claim"):
        claims.extend("T1", "held out", True)
    claims.reproduce("T1", "coverage", "93", 93, trivial={"the mean": 50})
    claims.section("New rows")
    claims.extend("T1", "<new> rows", 16, 5, expected="93")
    row = claims.table.iloc[0]
    assert (row.verdict, row.section, row.evidence) == ("reproduced", "Eq. 7, by hand", "93")
    assert (row.extension, row.extension_evidence) == (FAILS, "16")
    expected = f'title="New rows">{FAILS}</a><br><small>&lt;new&gt; rows: 16</small>'
    assert f'href="#new-rows" {expected}' in claims_html(claims.table, "")
    claims.extend("T1", "new rows", 92, 5, expected="93", trivial={"a line": 94})
    assert claims.table.extension[0] == TRIVIAL
