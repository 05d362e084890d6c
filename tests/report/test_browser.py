"""The report in a real Chromium. Every test also fails on a console error or a network request."""

import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from unflip.report import render_notebook, render_report

HOSTILE = "</script></td><img src=x onerror=alert(1)>\"'&amp;{{7*7}}"


@pytest.fixture
def visit(browser, tmp_path):
    file = tmp_path / "report.html"
    requests, problems, pages = set(), [], []

    def open_page(html, width=1280, **options):
        file.write_text(html, encoding="utf-8")
        page = browser.new_page(viewport={"width": width, "height": 800}, **options)
        pages.append(page)
        page.on("request", lambda request: requests.add(request.url))
        for event in "console", "pageerror", "dialog":
            page.on(event, lambda problem: problems.append(problem))
        page.goto(file.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []
    assert {url for url in requests if not url.startswith("data:")} == {file.as_uri()}


@pytest.fixture(scope="module")
def content():
    sizes = np.random.default_rng(0).normal(0, 20, 600).round(1)
    sizes[::50] = np.nan
    return pd.DataFrame({"text": [f"Pet n{at}." for at in range(600)], "size": sizes})


@pytest.fixture
def page(visit, audit, content):
    return visit(render_report(audit, content=content))


def listed(page, name="suspects"):
    rows = page.locator(f".{name} tbody tr:visible")
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(c => c.textContent))")


def said(element):
    return element.inner_text().translate(dict.fromkeys(map(ord, "\u2068\u2069")))


def suspects(audit):
    frame = audit.to_frame()
    return frame[frame.label != frame.suggested_label]


def show_all(page):
    while (more := page.get_by_role("button", name="Show more")).is_visible():
        more.click()


def test_a_cell_of_the_heat_map_filters_the_rows(page, audit):
    assert len(listed(page)) == 20
    page.locator(".heat tbody tr").nth(0).locator("td").nth(1).click()
    show_all(page)
    expected = suspects(audit).query("label == 'cat' and suggested_label == 'dog'")
    assert sorted(int(row[0]) for row in listed(page)) == list(expected.index)
    assert said(page.get_by_role("status")).startswith("“dog” labelled as “cat”: ")

    page.locator(".heat tbody tr").nth(1).locator("td").nth(0).click()
    assert listed(page) == []
    assert "adds up small chances" in page.get_by_role("status").inner_text()

    page.get_by_role("button", name="cat labelled as fox").click()
    assert {tuple(row[1:3]) for row in listed(page)} == {("fox", "cat")}

    page.get_by_role("button", name="Clear").click()
    show_all(page)
    assert len(listed(page)) == len(suspects(audit))


def test_search_finds_every_word_in_any_case_beyond_the_first_rows(page, audit):
    last = suspects(audit).error_probability.idxmin()
    page.get_by_role("searchbox").fill(f"N{last}. pet")
    assert [row[4] for row in listed(page)] == [f"Pet n{last}."]


def test_sorting_is_by_value_over_all_rows(page, audit, content):
    sizes = content["size"][suspects(audit).index]
    for ascending in True, False:
        page.get_by_role("button", name="size").click()
        expected = sizes.sort_values(ascending=ascending)[:20]
        assert [float(row[5]) for row in listed(page)] == list(expected)
    page.get_by_role("button", name="text").click()
    assert [int(row[0]) for row in listed(page)] == list(sizes.index[:20])  # n9 before n10
    page.get_by_role("button", name="Class", exact=True).click()
    assert [row[0] for row in listed(page, "classes")] == ["cat", "dog", "fox"]


def test_dressed_up_numbers_and_dates_sort_by_value(visit, audit):
    rng = np.random.default_rng(0)
    amounts = rng.lognormal(7, 2, 600).round(2)
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.permutation(600), "D")
    written = {
        "dollars": ([f"${amount:,.2f}" for amount in amounts], amounts),
        "euros": (
            [f"{amount:_.2f} €".replace(".", ",").replace("_", ".") for amount in amounts],
            amounts,
        ),
        "British": (days.strftime("%d/%m/%Y"), days),
        "American": (days.strftime("%m/%d/%Y"), days),
        "worded": (days.strftime("%d %b %Y"), days),
    }
    content = pd.DataFrame({name: cells for name, (cells, _) in written.items()})
    rows = suspects(audit).index
    content.loc[rows[0]] = "n/a"  # goes last
    page = visit(render_report(audit, content=content))
    for name, (_, values) in written.items():
        page.get_by_role("button", name=name).click()
        expected = pd.Series(values)[rows[1:]].sort_values().index[:20]
        assert [int(row[0]) for row in listed(page)] == list(expected)


def test_a_long_text_is_whole_and_opens_when_it_is_found(visit, audit):
    texts = [f"{'before ' * 300}needle{at}. {'after ' * 300}" for at in range(600)]
    page = visit(render_report(audit, content=pd.DataFrame({"text": texts})))
    text = page.locator(".suspects tr:visible .long > div").first
    folded = text.bounding_box()["height"]
    page.get_by_role("button", name="Show all").first.click()
    assert text.bounding_box()["height"] > 5 * folded
    row = suspects(audit).index[-1]
    page.get_by_role("searchbox").fill(f"needle{row}.")
    assert [cells[4] for cells in listed(page)] == [texts[row]]
    assert text.bounding_box()["height"] > 5 * folded


def test_right_to_left_text_starts_on_the_right(visit, audit):
    page = visit(render_report(audit, content=pd.DataFrame({"text": ["שלום iPhone תודה!"] * 600})))
    lefts = (
        page.locator(".suspects tbody td")
        .nth(4)
        .evaluate("""cell => [0, 5, 16].map(at => {
        const range = new Range();
        range.setStart(cell.firstChild, at);
        range.setEnd(cell.firstChild, at + 1);
        return range.getBoundingClientRect().left;
    })""")
    )
    assert lefts == sorted(lefts, reverse=True)


def test_pictures_stand_beside_their_rows(visit, audit, tmp_path):
    Image.new("RGB", (300, 150), "red").save(tmp_path / "wide.png")
    rows = [int(row[0]) for row in listed(visit(render_report(audit)))]
    pictures = [""] * 600
    pictures[rows[0]], pictures[rows[1]] = tmp_path / "wide.png", tmp_path / "missing.png"
    page = visit(render_report(audit, pictures=pictures))
    assert [row[4] for row in listed(page)[:3]] == ["", "cannot be shown", ""]
    picture = page.locator(".suspects tbody tr:first-child img")
    assert picture.evaluate("img => [img.naturalWidth, img.naturalHeight]") == [96, 48]
    assert page.locator("img").count() == 1


def test_filters_still_apply_after_back(page):
    page.get_by_label("Given label").last.select_option(label="cat")
    filtered = listed(page)
    page.goto("about:blank")
    page.go_back()
    expect(page.locator(".suspects tbody tr:visible td:nth-child(2)")).to_have_text(["cat"] * 20)
    assert listed(page) == filtered


def test_the_keyboard_reaches_the_heat_map_and_its_rows(page):
    page.locator(".mix-ups button").last.focus()
    for key in "Tab", "ArrowUp", "ArrowLeft", "ArrowDown", "End":
        page.keyboard.press(key)
    assert said(page.locator(".readout")).startswith("“cat” labelled as “fox”")
    page.keyboard.press("Tab")  # one press leaves the map
    assert page.locator(".classes :focus").count() == 1
    before = listed(page)
    for key in "Shift+Tab", "ArrowLeft", "Enter":  # the diagonal, whose rows are no suspects
        page.keyboard.press(key)
    assert listed(page) == before
    for key in "ArrowRight", "Enter":
        page.keyboard.press(key)
    assert {tuple(row[1:3]) for row in listed(page)} == {("fox", "cat")}
    page.keyboard.press("Tab")
    assert page.locator("input:focus").count() == 1


def test_hostile_text_stays_text(visit, make_audit):
    html = render_report(
        make_audit([HOSTILE, "b"], 200),
        title=HOSTILE,
        content=pd.DataFrame({HOSTILE: [HOSTILE] * 200}),
        row_numbers=[HOSTILE] * 200,
        columns_used={HOSTILE: HOSTILE},
        columns_left_out={HOSTILE: HOSTILE},
        notes=[HOSTILE],
        next_steps=[HOSTILE],
    )
    page = visit(html)
    page.locator(".heat tbody td").nth(1).click()
    assert page.locator("img").count() == 0
    assert page.locator("h1").inner_text() == HOSTILE
    number, _, suggested, _, cell = listed(page)[0]
    assert number == suggested == cell == HOSTILE
    assert HOSTILE in page.get_by_role("status").inner_text()


@pytest.mark.parametrize("n_classes", [2, 10, 77])
def test_a_phone_never_scrolls_the_page_sideways(visit, make_audit, n_classes):
    names = [f"card_payment_wrong_exchange_rate_{at}" for at in range(n_classes)]
    texts = pd.DataFrame({"text": ["x" * 300] * 2000})
    audit = make_audit(names, 2000, scattered=True)
    page = visit(render_report(audit, title="y" * 90, content=texts), width=360)
    assert page.locator(".heat tbody td").count() == n_classes**2
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    text = page.locator(".suspects td.long").first.bounding_box()
    assert text["x"] + text["width"] <= 360


@pytest.fixture(scope="module")
def crowded(make_audit):
    """A report of 77 classes whose long names differ in the middle, with many columns."""
    names = [f"card_payment_that_was_{at:02}_at_the_wrong_exchange_rate" for at in range(77)]
    content = pd.DataFrame({f"column {at}": ["some words"] * 2000 for at in range(8)})
    content["text"] = "Why is there a fee on my statement that I know nothing of? Lastword"
    return render_report(make_audit(names, 2000, scattered=True), content=content)


@pytest.mark.parametrize("width", [768, 1280])
def test_text_headings_and_mix_ups_stay_in_view(visit, crowded, width):
    page = visit(crowded, width=width)
    text = page.locator(".suspects td.long").first.bounding_box()
    assert text["width"] > 350
    assert text["x"] + text["width"] <= width
    assert page.locator(".mix-ups").bounding_box()["y"] < page.locator(".heat").bounding_box()["y"]
    assert len(set(page.locator(".heat tbody th").all_inner_texts())) == 77
    for name in "matrix", "suspects":
        page.locator(f".{name} tbody tr:visible").last.evaluate("row => row.scrollIntoView(false)")
        expect(page.locator(f".{name} thead th").first).to_be_in_viewport()


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="there is no pdftotext on PATH")
def test_a4_holds_the_texts_the_whole_map_and_every_class(visit, crowded):
    paper = visit(crowded).pdf(format="A4")
    read = subprocess.run(["pdftotext", "-raw", "-", "-"], input=paper, capture_output=True)
    printed = "".join(read.stdout.decode().split())
    classes, rows = printed.split("Noisebyclass")[1].split("Suspectrows")
    for at in range(77):
        assert len(re.findall(f"(?<!th)at_was_{at:02}_", printed)) == 2  # its row and its column
        assert f"card_payment_that_was_{at:02}_at_the_wrong_exchange_rate" in classes
    assert rows.count("Lastword") == 20


def test_the_page_reads_without_scripts(visit, audit):
    page = visit(render_report(audit), java_script_enabled=False)
    assert page.locator(".suspects tbody tr:visible").count() == len(suspects(audit))
    assert page.locator(".filters").is_hidden()


def test_notebook_views_keep_to_themselves(visit, audit):
    notebook = """<!doctype html><meta charset=utf-8><style>body td { font-size: 40px }</style>
        <section id=host><h2>a</h2><p class=quiet>b<table class=list><tr><td><button>c</table>
        </section>"""
    host_state = """() => [Object.keys(window), ...[...document.querySelectorAll(
        'html, body, #host, #host *')].map(e => ['color', 'backgroundColor', 'font', 'padding',
        'margin', 'border', 'boxSizing', 'colorScheme'].map(key => getComputedStyle(e)[key]))]"""
    alone = visit(notebook).evaluate(host_state)
    page = visit(notebook + 2 * render_notebook(audit))
    assert page.evaluate(host_state) == alone

    first, second = page.locator(".unflip").all()
    assert (
        first.locator(".heat tbody td").first.evaluate("e => getComputedStyle(e).fontSize")
        == "15px"
    )
    before = listed(second)
    first.get_by_role("button", name="Row", exact=True).click()
    assert [int(row[0]) for row in listed(first)] == list(suspects(audit).index[:10])
    assert listed(second) == before
