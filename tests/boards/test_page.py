"""The web page, in a real browser."""

import json
import re
from pathlib import Path
from random import Random
from urllib.parse import parse_qsl, urldefrag, urlencode

import pytest
from helpers import DATA, SAMPLE, SAMPLE_RECIPES, program, write
from playwright.sync_api import expect, sync_playwright

from propara_eval import document_scores, load_gold, run, score
from propara_eval.cli import main

pytestmark = pytest.mark.slow

NAME = "<b>x</b> & #1 = 5% 中"
SENTENCE = "</template></script><script>document.title='run'</script>"
DESKTOP, PHONE = 1280, 390
# For a test that takes `visit`, but has nothing to do with the width.
on_desktop = pytest.mark.parametrize("visit", [DESKTOP], indirect=True)


@pytest.fixture(scope="module")
def browser():
    path = program("chromium", "chromium-browser", "google-chrome")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture
def open_page(browser, cli, home, workdir):
    """Open a leaderboard. At the end, no script has failed and nothing else was requested."""
    lines = (DATA / "location/sample/test.jsonl").read_text().splitlines()
    records = list(map(json.loads, lines))
    for record in records:
        record["sentence_texts"][0] = SENTENCE
    cli("data", "add", "mine", write("test.jsonl", "\n".join(map(json.dumps, records))))
    cli("data", "add", "dishes", DATA / "presence/sample")
    cli("results", "add", SAMPLE, "--name", NAME, "--gold", "mine")
    cli("results", "add", "test.jsonl", "--name", "perfect", "--gold", "mine")
    cli("run", "--predictor", "rules", "--gold", "mine")
    cli("results", "add", SAMPLE_RECIPES, "--name", "cook", "--gold", "dishes")
    cli("leaderboard", "--format", "html", "--resamples", 200)
    address = Path("leaderboard.html").resolve().as_uri()
    page = browser.new_page(offline=True)
    requests, faults = set(), []
    page.on("request", lambda request: requests.add(urldefrag(request.url).url))
    page.on("pageerror", lambda error: faults.append(error))

    def open_page(width, choice=""):
        page.set_viewport_size({"width": width, "height": 700})
        page.goto(f"{address}#{choice}")
        return page

    yield open_page
    assert (page.title(), requests, faults) == ("Leaderboard", {address}, [])
    page.close()


def assert_shows(page, a, b, doc):
    """The heading, the form, the grid and the address all tell of this choice."""
    comparison = page.locator("#comparison")
    expect(comparison.locator("h3").first).to_have_text(f"Document {doc}")
    expect(comparison.locator("li")).to_contain_text([f"A is {a},", f"B is {b},"])
    choice = {"data": "mine test", "a": a, "b": b, "doc": doc}
    assert dict(parse_qsl(urldefrag(page.url).fragment)) == choice
    assert {key: page.input_value(f"[name={key}]") for key in choice} == choice
    (document,) = (d for d in load_gold("mine").documents if d.id == doc)
    assert tuple(comparison.locator(".grid th[colspan]").all_text_contents()) == document.entities
    # After the step's text, each entity has three columns: the gold, A and B.
    for system, columns in ((a, "3n + 3"), (b, "3n + 4")):
        wrong = comparison.locator(f".grid td:nth-child({columns}) .mismatch").count()
        assert (wrong == 0) == (system == "perfect")


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_the_page_shows_what_its_address_says(open_page, width):
    page = open_page(width, "data=mine+test")
    doc = load_gold("mine").documents[2].id
    page.select_option("[name=doc]", doc)
    expect(page.locator("#comparison h3").first).to_have_text(f"Document {doc}")
    page.select_option("[name=b]", "rules")
    assert_shows(page, "perfect", "rules", doc)
    assert f"1. {SENTENCE}" in page.locator(".grid td").all_text_contents()

    page.select_option("[name=a]", NAME)
    assert_shows(page, NAME, "rules", doc)
    page.go_back()
    assert_shows(page, "perfect", "rules", doc)
    page.reload()
    assert_shows(page, "perfect", "rules", doc)
    page.go_forward()
    assert_shows(page, NAME, "rules", doc)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def parsed(url):
    return dict(parse_qsl(urldefrag(url).fragment, keep_blank_values=True))


def assert_follows_its_address(page):
    address, comparison = parsed(page.url), page.locator("#comparison")
    for key in ("data", "a", "b", "doc"):
        select = page.locator(f"[name={key}]")
        if key in address:
            expect(select).to_have_value(address[key])
        elif key != "b":
            expect(select).to_have_js_property("selectedIndex", 0)
    a, b, doc = (page.input_value(f"[name={key}]") for key in ("a", "b", "doc"))
    expect(comparison.locator("h3").first).to_have_text(f"Document {doc}")
    expect(comparison.locator("li")).to_contain_text([f" is {name}," for name in (a, b) if name])
    expect(comparison.locator(".example")).to_have_count(int("error" in address.get("at", "")))


def test_after_any_steps_the_view_follows_the_address(open_page):
    page, random = open_page(DESKTOP, "data=mine+test"), Random(0)

    def choose():
        select = random.choice(page.locator("select:visible").all())
        key, index = (
            select.get_attribute("name"),
            random.randrange(select.locator("option").count()),
        )
        (value,) = select.select_option(index=index)
        page.wait_for_url(lambda url: parsed(url).get(key) == value)

    def follow_link():
        links = page.locator(random.choice(["nav a", "nav a, .sides a"]))
        random.choice(links.all()).dispatch_event("click")

    def go_back():
        if page.evaluate("navigation.canGoBack"):
            page.go_back()

    steps = [choose, follow_link, go_back, page.go_forward, page.reload]
    for step in random.choices(steps, weights=[3, 3, 3, 1, 1], k=30):
        assert_follows_its_address(page)
        step()
    assert_follows_its_address(page)


@pytest.mark.parametrize("name", [NAME, "cook"])
def test_a_row_leads_to_its_documents_and_back(open_page, name):
    page = open_page(PHONE)
    row = page.get_by_role("link", name=name).first
    row.click()
    expect(page.locator("#comparison li")).to_have_text([re.compile(f"A is {re.escape(name)},")])
    expect(page.locator("#explorer h2")).to_be_in_viewport()
    page.get_by_role("link", name="Back to its row").click()
    expect(row).to_be_focused()
    expect(row).to_be_in_viewport()


def test_an_address_that_asks_for_another_system_is_told_so(open_page):
    page = open_page(DESKTOP, "data=mine+test&a=gone")
    expect(page.locator("#problem")).to_contain_text('the system "gone", which is not here')


def test_sorting_leaves_the_reference_rows_last(open_page):
    table = open_page(DESKTOP).locator("table", has_text="perfect").first
    systems = table.locator("tbody td:first-child, tfoot td:first-child")
    floors = ["everything created"]
    assert systems.all_text_contents() == ["perfect", NAME, "rules", *floors]
    table.get_by_role("button", name="Doc. F1").click(click_count=2)
    assert systems.all_text_contents() == ["rules", NAME, "perfect", *floors]


def test_on_a_phone_the_names_stay_while_the_scores_scroll(open_page):
    scroller = open_page(PHONE).locator(".scroll", has_text="perfect").first
    cells = scroller.locator("tbody tr").first.locator("td")
    name, score = cells.first.bounding_box()["x"], cells.last.bounding_box()["x"]
    scroller.evaluate("element => element.scrollLeft = 30")
    assert cells.first.bounding_box()["x"] == name
    assert cells.last.bounding_box()["x"] == score - 30


def test_the_details_have_plots_and_matrices_and_the_colours_follow_the_system(open_page):
    page = open_page(PHONE)
    for summary in page.locator("summary").all():
        summary.click()
    for place, bars in (("details", 7), (".figures", 3)):
        plots = page.locator(f"{place} img.plot").all()
        assert all(plot.evaluate("image => image.naturalWidth > 0") for plot in plots)
        assert sum(plot.get_attribute("alt").count(" [") for plot in plots) == bars
    assert page.get_by_text("gold 0->1, combined").is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light


@pytest.fixture(scope="module")
def real_page(baseline_runs, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "page.html"
    arguments = ["--results", baseline_runs, "--format", "html", "--resamples", 200, "-o", path]
    with pytest.raises(SystemExit, match="0"):
        main(["leaderboard", *map(str, arguments)])
    return path


@pytest.fixture(params=[DESKTOP, PHONE])
def visit(request, browser):
    page = browser.new_page(offline=True, viewport={"width": request.param, "height": 700})

    def visit(path, fragment=""):
        page.goto(f"{Path(path).resolve().as_uri()}{fragment}")
        page.wait_for_selector("#comparison h3")
        return page

    yield visit
    page.close()


def is_within(cell, scroller):
    inner, outer = cell.bounding_box(), scroller.bounding_box()
    is_across = outer["x"] - 1 <= inner["x"] <= outer["x"] + outer["width"] - inner["width"] + 1
    return is_across and outer["y"] - 1 <= inner["y"] <= outer["y"] + outer["height"]


def top_of(page, selector):
    return page.locator(selector).bounding_box()["y"]


def test_the_headline_is_in_view_and_a_table_that_scrolls_says_so(visit, real_page):
    page = visit(real_page)
    scroller = page.locator(".scroll", has_text="KOALA").first
    name, f1, micro, *_ = scroller.locator("tbody tr").first.locator("td").all()
    assert (name.inner_text(), f1.inner_text()[:4], micro.inner_text()[:4]) == (
        "MeeT",
        "73.1",
        "56.7",
    )
    assert is_within(f1, scroller)
    assert is_within(micro, scroller) or page.viewport_size["width"] == PHONE
    for each in page.locator("body > .scroll").all():
        is_cut = each.evaluate("e => e.scrollWidth > e.clientWidth + 1")
        assert (
            "scrolls" in each.evaluate("e => getComputedStyle(e, '::before').content")
        ) == is_cut
        assert not is_cut or page.viewport_size["width"] == PHONE
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_a_quoted_row_says_so_where_its_source_is_out_of_view(visit, real_page):
    page = visit(real_page)
    scroller = page.locator(".scroll", has_text="KOALA").first
    for name, is_quoted in (("KOALA", True), ("LEMON", False)):
        cell = scroller.locator("td", has_text=name)
        tag = cell.evaluate("e => getComputedStyle(e, '::after').content")
        assert ("quoted" in tag) == (is_quoted and page.viewport_size["width"] == PHONE)
        expect(cell).to_have_css("font-style", "italic" if is_quoted else "normal")


def test_every_column_that_names_a_row_stays_and_so_do_a_grids_headings(visit, real_page):
    page = visit(real_page, "#data=recipes+test")
    page.get_by_text("Across data sets", exact=True).click()
    scroller = page.locator("details .scroll", has_text="tested on").first
    expect(scroller.locator("thead .pinned")).to_have_text(["system", "trained on", "tested on"])
    cells = scroller.locator("tbody tr").first.locator("td").all()
    before = [cell.bounding_box()["x"] for cell in cells[:3]]
    assert is_within(cells[3], scroller)
    scroller.evaluate("e => e.scrollLeft = 10000")
    assert [cell.bounding_box()["x"] for cell in cells[:3]] == pytest.approx(before, abs=1)
    assert is_within(cells[-1], scroller)
    longest = max(load_gold("recipes").documents, key=lambda document: document.steps)
    page.select_option("[name=doc]", longest.id)
    expect(page.locator("#comparison h3").first).to_have_text(f"Document {longest.id}")
    grid = page.locator(".of-grid")
    assert grid.evaluate("e => (e.scrollTop = 10000, e.scrollTop)") > 0
    assert is_within(grid.locator("thead th").filter(has_text="step").first, grid)


@on_desktop
def test_a_section_link_lands_takes_the_focus_and_can_be_undone(visit, real_page):
    def assert_is_at_the_section():
        expect(page.locator(":focus")).to_have_text("OpenPI test")
        assert abs(top_of(page, ":focus")) < 2
        assert page.input_value("[name=data]") == "recipes test"

    page = visit(real_page, "#details")
    assert abs(top_of(page, "#details")) < 2
    page.select_option("[name=b]", "")
    page.select_option("[name=data]", "recipes test")
    expect(page.locator("#comparison li")).to_have_count(1)
    expect(page.locator("#comparison li")).to_contain_text("ET_GPT")
    choice = page.url
    page.locator("nav a", has_text="OpenPI test").click()
    assert_is_at_the_section()
    page.reload()
    assert_is_at_the_section()
    page.go_back()
    assert page.url == choice
    expect(page.locator("#explorer h2")).to_be_in_viewport()


@on_desktop
def test_the_bigram_probe_is_defined_and_given_beside_each_matrix(visit, real_page):
    page = visit(real_page)
    page.get_by_text("The bigram probe", exact=True).click()
    notes = page.locator("details", has_text="gold 0->1, combined").locator(".note")
    probe = score("ET_GPT", "recipes")["recipes.composition_accuracy"]
    assert any(text.endswith(f"Here it is {probe:.1f}.") for text in notes.all_text_contents())
    expect(notes.first).to_contain_text("two consecutive steps")


@on_desktop
@pytest.mark.parametrize(
    ("gold", "system", "metric"),
    [
        ("propara", "MeeT", "document.f1"),
        ("recipe-locations", "MeeT", "changes.f1"),
        ("openpi", "KIEST", "openpi.bleu_f1"),
        ("openpi-c", "frequent-change", "openpi.bleu_f1"),
        ("recipes", "exact-match", "recipes.f1"),
    ],
)
def test_a_documents_f1_is_its_benchmarks_own(
    visit, real_page, baseline_runs, gold, system, metric
):
    ours = next(baseline_runs.glob(f"{system}_*{gold}_test"), None)
    own = document_scores(ours or system, gold)[metric].fillna(0)
    choice = {"data": f"{gold} test", "a": system, "b": "", "doc": own.idxmax()}
    page = visit(real_page, f"#{urlencode(choice)}")
    name = {"document.f1": "document F1", "openpi.bleu_f1": "BLEU F1"}.get(metric, "F1")
    expect(page.locator("#comparison li")).to_contain_text(f"with {name} {own.max():.1f} here")
    options = page.locator("[name=doc] option").evaluate_all(
        "all => all.map(o => [o.value, o.text])"
    )
    shown = {id: float(re.search(rf"\({name} ([\d.]+)\)", text)[1]) for id, text in options}
    assert shown == pytest.approx(dict(own), abs=0.051)


def test_a_report_has_the_score_and_its_errors_lead_to_examples(visit, cli, workdir):
    cli("explain", SAMPLE_RECIPES, "--gold", "sample-recipes", "--out", "report.html")
    page = visit("report.html")
    f1 = score(SAMPLE_RECIPES, "sample-recipes")["recipes.f1"]
    expect(page.locator("tr", has_text="F1").first).to_contain_text(f"{f1:.2f}")
    expect(page.get_by_text("Here it is")).to_contain_text("bigram probe")
    link = page.locator("table", has_text="document").first.locator("a").last
    link.click()
    expect(page.locator("#comparison h3").first).to_contain_text(link.inner_text())
    expect(page.locator("#explorer")).to_be_focused()
    assert abs(top_of(page, "#explorer")) < 2


@pytest.fixture(scope="module")
def reports(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    run("no-change", "boxes", out=folder / "floor")
    systems = {"propara": "MeeT", "openpi": "KIEST", "boxes": folder / "floor"}
    for gold, system in systems.items():
        with pytest.raises(SystemExit, match="0"):
            main(["explain", str(system), "--gold", gold, "--out", str(folder / f"{gold}.html")])
    return folder


@pytest.mark.parametrize(
    ("visit", "gold"),
    [(PHONE, "propara"), (DESKTOP, "openpi"), (PHONE, "boxes")],
    indirect=["visit"],
)
def test_a_link_to_an_error_lands_on_its_cell(visit, reports, gold):
    page = visit(reports / f"{gold}.html")
    kinds = page.locator("table", has_text="meaning").first.locator("a").all()
    last_listed = page.locator(".sides a").last
    # The second click on a link leaves the address as it is, and must land too.
    for link in [kinds[0], *kinds, last_listed]:
        link.click()
        example = page.locator(".grid td :focus")
        expect(example).to_contain_text(f"{link.inner_text()}: ")
        expect(example).to_be_in_viewport(ratio=0.99)
    step = page.locator(".sides tr:has(a)").last.locator("td").nth(2).inner_text()
    expect(page.locator(".grid tr:has(:focus) td").first).to_contain_text(f"{step}. ")


@on_desktop
def test_a_published_report_has_its_caveat_no_path_and_readable_ids(visit, reports):
    id = "www.wikihow.com/Treat-Your-Child&#x27;s-Cuts-and-Scrapes"
    page = visit(reports / "openpi.html", f"#{urlencode({'doc': id})}")
    expect(page.locator("p").first).to_contain_text("KIEST: scored on the official gold, where")
    expect(page.locator("#comparison h3").first).to_contain_text("Treat-Your-Child's-Cuts")
    expect(page.get_by_role("columnheader", name="BLEU F1").last).to_be_visible()
    assert not re.search(r"&#x27;|&quot;|\.jsonl", page.inner_text("body"))


@on_desktop
def test_the_boxes_report_names_its_own_metric(visit, reports):
    page = visit(reports / "boxes.html")
    expect(page.locator("#comparison li")).to_contain_text("with accuracy on changed boxes 0.0")
    assert "F1" not in page.inner_text("body")
    figure = page.get_by_alt_text("accuracy by operations")
    assert figure.evaluate("image => image.naturalWidth > 0")
