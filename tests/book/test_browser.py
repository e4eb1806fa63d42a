"""The built book in Chromium. `make browser` runs these after `make book`."""

import os
import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect, sync_playwright

from ensembleuq.plots.slider import METADATA_KEY
from ensembleuq.studies.scorecard import read_claims
from ensembleuq.studies.sources import REPOSITORY

pytestmark = pytest.mark.skipif("BUILT_BOOK" not in os.environ, reason="run by `make browser`")

BOOK = Path(os.environ.get("BUILT_BOOK", "")).resolve()
SOURCES = sorted([*REPOSITORY.glob("book/*.md"), *REPOSITORY.glob("notebooks/*.ipynb")])
PAGES = [f"{source.parent.name}/{source.stem}.html" for source in SOURCES]
NOTEBOOK_PAGES = [name for name in PAGES if name.startswith("notebooks/")]
SLIDER_PAGES = [
    name
    for name, source in zip(PAGES, SOURCES, strict=True)
    if f'"{METADATA_KEY}"' in source.read_text("utf-8")
]
PHONE = {"width": 360, "height": 740}

# Content wider than the page is fine only inside a box that the reader can scroll.
CLIPPED = """() => {
  const scrolls = e => e.closest('article')
    && (/auto|scroll/.test(getComputedStyle(e).overflowX) || scrolls(e.parentElement));
  return [...document.querySelectorAll('article *:not(mjx-container *)')]
    .filter(e => e.getBoundingClientRect().right > innerWidth + 1 && !scrolls(e.parentElement))
    .map(e => e.outerHTML.slice(0, 100));
}"""

# Tables that run past their box with no cue, and numbers that show only in part.
CUT_TABLES = """() => [...document.querySelectorAll('article table')].flatMap(table => {
  if (!table.checkVisibility()) return [];
  let box = table;
  while (box.matches('article *') && getComputedStyle(box).overflowX == 'visible')
    box = box.parentElement;
  const edges = box.getBoundingClientRect();
  const cue = box.previousElementSibling;
  const cued = cue?.matches('.scroll-cue') && cue.checkVisibility();
  const faults = box.scrollWidth > box.clientWidth + 1 && !cued ? [table.innerText] : [];
  for (const cell of table.querySelectorAll('td')) {
    const text = document.createRange();
    text.selectNodeContents(cell);
    const { left, right } = text.getBoundingClientRect();
    const cut = [edges.left, edges.right].some(edge => left < edge - 1 && edge + 1 < right);
    const inked = getComputedStyle(cell).webkitTextFillColor != 'rgba(0, 0, 0, 0)';
    if (cut && inked && /\\d/.test(cell.innerText)) faults.push(cell.innerText);
  }
  return faults.map(fault => fault.slice(0, 60));
})"""

# Formulas that run past their box, or that had to shrink to an unreadable size to fit it.
UNREADABLE_FORMULAS = """() => [...document.querySelectorAll('article div.math')].filter(box => {
  const formula = box.querySelector('mjx-math');
  const tooWide = formula.getBoundingClientRect().width > box.clientWidth + 1;
  return tooWide || parseFloat(getComputedStyle(formula).fontSize) < 11;
}).map(box => box.textContent)"""

# Tables whose first row label has scrolled out of its box, although the values had room beside it.
LOST_ROW_LABELS = """() => [...document.querySelectorAll('article table')].filter(table => {
  const box = table.closest('.output, .pst-scrollable-table-container');
  const label = table.querySelector('tbody :is(th, td)');
  if (!box?.scrollLeft || label.offsetWidth > box.clientWidth / 3) return false;
  return label.getBoundingClientRect().left < box.getBoundingClientRect().left - 2;
}).map(table => table.innerText.slice(0, 60))"""

# In the page's own selector engine: Playwright's takes minutes over `:has` on a long page.
SCROLL_TABLES = """x => document.querySelectorAll('article :has(table)')
  .forEach(box => box.scrollLeft = x)"""

NEXT_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def site():
    assert (BOOK / "index.html").exists(), "run `make book` first"
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=BOOK)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, site):
    """A page that fails its test by a script's error, or by asking for what the book lacks."""
    unavailable, errors = [], []

    def refuse(route):
        unavailable.append(route.request.url)
        route.abort()

    page = browser.new_page(base_url=site, has_touch=True)
    page.on("pageerror", lambda error: errors.append(error.message))
    page.route(lambda url: not url.startswith(site), refuse)
    page.on("response", lambda response: response.ok or unavailable.append(response.url))
    yield page
    page.close()
    assert unavailable == []
    assert errors == []


def parse(path):
    return BeautifulSoup(path.read_text("utf-8"), "html.parser")


@pytest.mark.parametrize("name", PAGES)
def test_page_renders_offline_and_fits_a_phone(page, name):
    page.set_viewport_size(PHONE)
    page.goto(name)
    page.evaluate("document.querySelectorAll('article details').forEach(d => d.open = true)")
    page.evaluate("window.MathJax?.startup?.promise")

    expect(page.locator(".math:not(:has(mjx-container))")).to_have_count(0)
    expect(page.locator("mjx-merror, mjx-mtext[style*='red']")).to_have_count(0)
    prose = page.locator("article :is(p, summary, caption):not(:has(code))").all_inner_texts()
    assert [text for text in prose if "$" in text and "\\" in text] == []
    images = page.eval_on_selector_all(
        "article img", "images => images.map(i => [i.src, i.naturalWidth > 0 && i.alt != ''])"
    )
    assert [source for source, shown in images if not shown] == []
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.evaluate(NEXT_FRAMES)
    assert page.evaluate(CLIPPED) == []
    assert page.evaluate(UNREADABLE_FORMULAS) == []
    for scrolled in [0, 45]:
        page.evaluate(SCROLL_TABLES, scrolled)
        page.evaluate(NEXT_FRAMES)
        assert page.evaluate(CUT_TABLES) == []
        assert page.evaluate(LOST_ROW_LABELS) == []


def test_without_the_script_a_wide_table_is_found_cut(page):
    page.route("**/book.js*", lambda route: route.fulfill(body=""))
    page.set_viewport_size(PHONE)
    page.goto("notebooks/first_network.html")
    page.add_style_tag(content="article td { min-width: 5rem }")
    assert page.evaluate(CUT_TABLES) != []
    page.evaluate(SCROLL_TABLES, 45)
    assert page.evaluate(LOST_ROW_LABELS) != []


@pytest.mark.parametrize("has_script", [True, False])
def test_a_formula_in_a_narrow_box_is_whole_only_with_the_script(page, has_script):
    if not has_script:
        page.route("**/book.js*", lambda route: route.fulfill(body=""))
    page.goto("notebooks/first_network.html")
    page.evaluate("MathJax.startup.promise")
    formula = page.locator("div.math mjx-math").first
    box_width = 0.85 * formula.bounding_box()["width"]
    page.add_style_tag(content=f"article {{ width: {box_width}px; padding: 0 !important }}")
    page.evaluate(NEXT_FRAMES)
    assert (formula.bounding_box()["width"] <= box_width) == has_script


def test_a_figure_enlarges_and_closes(page):
    page.set_viewport_size(PHONE)
    page.goto("notebooks/6_bca.html")
    page.locator("article figure img").first.click()
    enlarged = page.locator("dialog[open] img")
    assert enlarged.bounding_box()["width"] > 2 * PHONE["width"]
    page.get_by_role("dialog").get_by_role("button", name="Close").click()
    expect(enlarged).to_have_count(0)


def test_folds_are_open_in_print_and_only_then(page):
    page.goto("notebooks/6_bca.html")
    closed = "article details:not([open], .tag_hide-input details)"
    count = f"document.querySelectorAll('{closed}').length"
    on_screen = page.evaluate(count)
    page.evaluate(f"addEventListener('beforeprint', () => window.closedInPrint = {count})")
    page.pdf(page_ranges="1")
    assert on_screen > 0
    assert page.evaluate("window.closedInPrint") == 0
    assert page.evaluate(count) == on_screen

    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator(".tag_solution .cell_output").first).to_have_css("animation-name", "none")


def test_dark_mode_leaves_an_enlarged_figure_its_colours(page):
    page.emulate_media(color_scheme="dark")
    page.goto("notebooks/first_network.html")
    page.locator("article figure img").first.click()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    expect(page.locator("dialog[open] img")).to_have_css("filter", "none")


def test_dark_mode_prints_as_light_mode_does(page):
    colour = "getComputedStyle(document.querySelector('article p')).color"
    page.goto("book/intro.html")
    light_colour = page.evaluate(colour)
    page.emulate_media(color_scheme="dark")
    page.reload()
    dark_colour = page.evaluate(colour)
    page.evaluate(f"addEventListener('beforeprint', () => window.printedColour = {colour})")
    page.pdf(page_ranges="1")
    assert page.evaluate("window.printedColour") == light_colour != dark_colour
    assert page.evaluate(colour) == dark_colour


def test_the_contents_drawer_closes_on_the_chosen_section(page):
    page.set_viewport_size(PHONE)
    page.goto("notebooks/first_network.html")
    page.locator(".secondary-toggle:visible").click()
    page.get_by_role("dialog").get_by_role("link", name="Bagging").click()
    expect(page.locator("dialog[open]")).to_have_count(0)
    expect(page.locator("#bagging h2")).to_be_in_viewport()


def test_the_scorecard_leads_to_each_papers_claims_on_a_phone(page):
    page.set_viewport_size(PHONE)
    page.goto("notebooks/scorecard.html")
    assert page.evaluate("document.documentElement.scrollHeight") < 15 * PHONE["height"]
    sections = page.locator("section:has(> h2):has(details.claims-of-paper)")
    assert sections.count() >= 5
    page.locator(".secondary-toggle:visible").click()
    page.get_by_role("dialog").locator(f"a[href='#{sections.last.get_attribute('id')}']").click()
    expect(sections.last.locator("h2")).to_be_in_viewport()
    toggle = sections.last.locator("details.claims-of-paper > summary")
    assert toggle.bounding_box()["height"] >= 44
    toggle.tap()
    expect(sections.last.locator("details.claims-of-paper table").first).to_be_visible()


def test_the_book_has_its_three_sliders():
    assert {"uncertainty", "timber", "soft_sensor"} <= {Path(name).stem for name in SLIDER_PAGES}


@pytest.mark.parametrize("name", SLIDER_PAGES)
def test_a_slider_works_by_keyboard_and_touch_and_prints_as_a_still(page, name):
    page.set_viewport_size(PHONE)
    page.goto(name)
    figure = page.locator(".slider-figure").first
    slider, summary = figure.get_by_role("slider"), figure.locator("output")
    still = page.locator(".slider-still img").first

    def get_state():
        page.evaluate(NEXT_FRAMES)
        shapes = figure.locator(".scatterlayer path").evaluate_all(
            "paths => paths.map(path => path.getAttribute('d') + path.getAttribute('transform'))"
        )
        assert shapes
        return summary.inner_text(), shapes

    slider.press("Home")
    first_summary, first_shapes = get_state()
    slider.press("ArrowRight")
    second_summary, second_shapes = get_state()
    assert second_summary != first_summary
    assert second_shapes != first_shapes
    expect(slider).to_have_attribute("aria-valuetext", second_summary)

    box = slider.bounding_box()
    assert box["height"] >= 44
    slider.tap(position={"x": box["width"] - 3, "y": box["height"] / 2})
    expect(slider).to_have_value(slider.get_attribute("max"))
    assert get_state()[0] not in (first_summary, second_summary)

    expect(still).to_be_hidden()
    page.emulate_media(media="print")
    expect(still).to_be_visible()
    expect(figure).to_be_hidden()


def test_the_reference_shows_attributes_as_names():
    reference = parse(BOOK / "book" / "reference.html").select_one("article")
    assert "Alias for field" not in reference.text
    assert not re.findall(r"\w+ \((?:\w+, )*\w+_?,\) –", reference.text)
    names = [name.text for name in reference.select("strong")]
    assert "oob_prediction_" in names


def test_menu_opens_on_a_phone(page):
    page.set_viewport_size(PHONE)
    page.goto("book/intro.html")
    page.locator(".primary-toggle:visible").click()
    page.get_by_role("dialog").get_by_role("link", name="Scorecard").click()
    expect(page.locator("article h1")).to_contain_text("Scorecard")


def test_formulas_are_typeset(page):
    page.goto("notebooks/5_pores.html")
    expect(page.locator("div.math mjx-container").first).to_be_visible(timeout=30_000)


def test_ceiling_brackets_keep_their_hooks_on_a_phone(page):
    page.set_viewport_size(PHONE)
    page.goto("notebooks/first_network.html")
    page.evaluate("MathJax.startup.promise")
    html = r'<div id="trial"><p>Rank</p><div class="math">\[\lceil n p \rceil\]</div></div>'
    page.locator("article h1").evaluate("(h1, html) => h1.outerHTML = html", html)
    page.evaluate("MathJax.typesetPromise().then(() => document.fonts.ready).then(() => true)")
    shown = page.locator("#trial").screenshot()
    page.add_style_tag(content="#trial :is(.math, mjx-container) { overflow: visible !important }")
    assert shown == page.locator("#trial").screenshot()


def test_search_quotes_prose_and_not_imports(page):
    page.goto("search.html?q=VIF")
    excerpt = page.locator("#search-results li:has(a[href*='1_diagnostics']) .context").first
    expect(excerpt).to_contain_text("VIF", timeout=30_000)
    expect(excerpt).not_to_contain_text("import ")


def test_search_quotes_no_latex(page):
    page.goto("search.html?q=identity+matrix")
    excerpt = page.locator("#search-results li:has(a[href*='first_network']) .context").first
    expect(excerpt).to_contain_text("identity matrix", timeout=30_000)
    expect(excerpt).not_to_contain_text("\\")


def test_a_search_hit_opens_at_its_match(page):
    page.goto("search.html?q=identity+matrix")
    page.locator("#search-results a[href*='first_network']").first.click()
    expect(page.locator("article p", has_text="identity matrix")).to_be_in_viewport()


def test_a_glossary_link_opens_at_a_section(page):
    page.goto("book/glossary.html")
    page.locator("dt#term-Out-of-bag ~ dd").first.get_by_role("link").last.click()
    expect(page.locator("section:target em", has_text="out-of-bag")).to_be_in_viewport()


def test_search_finds_jackknife(page):
    page.goto("search.html?q=jackknife")
    expect(page.locator("#search-results a[href*='5_pores']").first).to_be_visible(timeout=30_000)


@pytest.mark.parametrize("query", ["VIF", "vif", "variance inflation factor"])
def test_search_for_a_term_lands_on_its_explanation(page, query):
    page.goto(f"search.html?q={query}")
    page.locator("#search-results li a").first.click()
    expect(page.locator("dt:target ~ dd").first).to_contain_text("an input repeats the others")


def test_internal_links_and_their_anchors_resolve():
    documents = {BOOK / name: parse(BOOK / name) for name in PAGES}
    broken = []
    for path, document in documents.items():
        for link in document.select("a[href]"):
            url = urlsplit(link["href"])
            target = (path.parent / unquote(url.path)).resolve() if url.path else path
            anchor = unquote(url.fragment)
            lost = anchor and target in documents and not documents[target].find(id=anchor)
            if not url.scheme and (lost or not target.exists()):
                broken.append((path.name, link["href"]))
    assert broken == []


@pytest.mark.parametrize("name", NOTEBOOK_PAGES)
def test_notebook_downloads_from_its_page(name):
    link = parse(BOOK / name).select_one("a.btn-download-source-button")["href"]
    downloaded = nbformat.read((BOOK / name).parent / link, as_version=4)
    assert downloaded == nbformat.read((REPOSITORY / name).with_suffix(".ipynb"), as_version=4)


def test_a_solution_says_so_and_opens(page):
    page.goto("notebooks/5_pores.html")
    solution = page.locator(".tag_solution").first
    expect(solution.locator(".cell_input")).to_be_hidden()
    solution.get_by_text("Show the solution").click()
    expect(solution.locator(".cell_input")).to_be_visible()


def test_scorecard_shows_what_this_build_computed():
    computed = read_claims(BOOK.parent / "jupyter_execute" / "notebooks")
    scorecard = parse(BOOK / "notebooks" / "scorecard.html")
    rows = scorecard.select("details.claims-of-paper table.claims tbody tr")
    shown = [[row.select("td")[index].text for index in (0, 5)] for row in rows]
    assert sorted(shown) == sorted(computed[["id", "verdict"]].values.tolist())
    assert all(row.select_one("td a[href*='.html#']") for row in rows)
