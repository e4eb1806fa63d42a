import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from ensembleuq.plots.style import show_table


@pytest.fixture
def shown(monkeypatch):
    bundle = {}
    monkeypatch.setattr("ensembleuq.plots.style.display", lambda data, raw: bundle.update(data))
    return bundle


def cells(shown):
    return [cell.text for cell in BeautifulSoup(shown["text/html"], "html.parser").select("td")]


def test_floats_are_rounded_and_the_rest_is_left_alone(shown):
    table = pd.DataFrame({"gain": [-0.001, np.nan], "rows": [30, 18], "note": ["a", None]})
    show_table(table, "Scores")
    assert cells(shown) == ["0.00", "30", "a", "–", "18", "–"]
    assert " ".join(shown["text/plain"].split()) == "Scores gain rows note 0 0.00 30 a 1 – 18 –"


@pytest.mark.parametrize(
    ("decimals", "expected"), [(1, ["3.1", "2.7"]), ({"pi": 4}, ["3.1416", "2.72"])]
)
def test_decimals_for_all_columns_or_by_name(shown, decimals, expected):
    show_table(pd.DataFrame({"pi": [np.pi], "e": np.float32([np.e])}), "Constants", decimals)
    assert cells(shown) == expected


def test_title_and_cells_stay_text(shown):
    show_table(pd.DataFrame({"note": ["<i>dry</i>"]}), "p < 0.05 <b>")
    assert BeautifulSoup(shown["text/html"], "html.parser").caption.text == "p < 0.05 <b>"
    assert cells(shown) == ["<i>dry</i>"]
