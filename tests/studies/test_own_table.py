import numpy as np
import pandas as pd
import pytest

from ensembleuq.studies.own_table import check_table, on_this_table

TABLE = pd.DataFrame({"site": ["a", "b", "b"], "bond": [0.8, 0.7, 0.6]})


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE[:2], "at least 3 rows, and has 2"),
        (TABLE.rename(columns={"bond": "Bond"}), r"no column 'bond'.*\['site', 'Bond'\]"),
        (TABLE[["site", "bond", "bond"]], "two columns are called 'bond'"),
        (TABLE.assign(bond=[1, np.nan, 2]), "'bond' has empty cells, 1 of 3"),
        (TABLE.assign(site=["a", None, "b"]), "'site' has empty cells"),
        (TABLE.assign(bond=1.0), "'bond' never varies"),
        (TABLE.assign(bond=["0,8", "0,7", "0,6"]), "'bond' holds text"),
        (TABLE.assign(bond=[1, np.inf, 2]), "'bond' holds an infinite"),
    ],
)
def test_a_table_that_cannot_work_gets_one_line(table, message):
    with pytest.raises(ValueError, match=message) as error:
        check_table(table, ["bond"], ["site"], min_rows=3)
    assert "\n" not in str(error.value)


def test_gaps_pass_only_if_allowed_and_a_column_has_one_role():
    check_table(TABLE.assign(bond=[1, np.nan, 2]), ["bond"], ["site"], gaps=True)
    with pytest.raises(ValueError, match="'bond' two roles"):
        check_table(TABLE, ["bond", "bond"])


def test_column_names_in_a_conclusion_stay_text(monkeypatch):
    shown = []
    monkeypatch.setattr(
        "ensembleuq.studies.own_table.display", lambda bundle, raw: shown.append(bundle)
    )
    on_this_table("<i>", "<script> matters most.")
    assert "&lt;script&gt; matters most." in shown[0]["text/html"]
    assert "<i>" not in shown[0]["text/html"]


def test_all_problems_are_listed_at_once():
    table = TABLE.assign(speed=1.0, moisture=[5.0, np.nan, 6.0])
    with pytest.raises(ValueError, match="it has 5 problems") as error:
        check_table(table, [*table, "resin", "wax"], min_rows=4)
    expected = ["4 rows", "'resin', 'wax'", "'site' holds text", "'speed' never", "'moisture' has"]
    for fragment, line in zip(expected, str(error.value).splitlines()[1:], strict=True):
        assert fragment in line
