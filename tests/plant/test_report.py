import re
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

from ensembleuq.plant import PlantModel
from ensembleuq.plant.reporting.page import write_report

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("few_members")]
TAG = "Plant1.PressLine2.HotPress.Zone{}.Platen.Temperature.PV"
NAMES = [
    "<script>alert(1)</script>",
    r"$\bad{$",
    "温度 {{ 7 * 7 }}",
    "לחות 2",
    *map(TAG.format, "12"),
]
TARGET = '"><img src=x> $y^$'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.html = path.read_text(encoding="utf-8")
        self.feed(self.html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (120, 6))
    table = pd.DataFrame(X, columns=NAMES).assign(wood=["<b>", "</table>\x01"] * 60)
    table[TARGET] = X[:, 0] - 2 * X[:, 4] ** 2 + 3 * (table.wood == "<b>") + rng.normal(0, 0.1, 120)
    table.loc[:2, NAMES[3]] = np.nan
    return PlantModel(TARGET).fit(table), table


@pytest.fixture(scope="module")
def page(fitted, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    settings = dict(dict.items(matplotlib.rcParams))  # Plain reading would pick a backend.
    write_report(*fitted, path, source="<i>lab</i>.csv")
    assert dict(dict.items(matplotlib.rcParams)) == settings
    return Page(path)


def test_the_page_stands_alone_and_users_text_stays_text(page):
    assert not page.tags & {"script", "b", "i", "link"}
    assert all(name in page.text for name in [*NAMES, TARGET, "<i>lab</i>.csv"])
    assert "Bad rows passed" not in page.text
    assert len(page.sources) == 4
    for source in page.sources:
        image = b64decode(source.removeprefix("data:image/svg+xml;base64,"), validate=True)
        assert ElementTree.fromstring(image).tag.endswith("svg")


def test_the_conclusion_comes_first(page):
    assert page.text.index("Use this model to predict") < page.text.index("How good are")


def test_effects_show_a_best_value_and_a_category_s_whole_step(page):
    span, best = re.search(r"Zone1\S+ \S+ (\S+) Highest near (\S+)\.", page.text).groups()
    assert float(span) == pytest.approx(2, abs=0.3)
    assert abs(float(best)) < 0.25
    assert re.search(
        r"wood (2\.9\d|3\.0\d) Highest for <b>; (3(\.0)?|2.9) lower for </table>", page.text
    )
    assert re.search(r"Zone2\S+ \S+ \S+ Little effect", page.text)


def test_a_name_written_from_right_to_left_keeps_its_count(page):
    assert f"3 in <bdi>{NAMES[3]}</bdi>" in page.html


def test_a_limit_adds_the_bad_rows_passed_and_the_trade_off(fitted, tmp_path):
    check = fitted[0].held_out_
    is_bad = check.measured < -1
    n_passed = np.sum(is_bad & (check.bounds[:, 0] >= -1) & ~check.flagged)
    write_report(*fitted, tmp_path / "report.html", lower_limit=-1)
    page = Page(tmp_path / "report.html")
    assert f"Bad rows passed: {n_passed} of {is_bad.sum()} " in page.text
    assert "to the laboratory" in page.text
    assert len(page.sources) == 6
