"""The page in a real Chromium. Every test also fails on a script error or a foreign request."""

import errno
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from unflip.app.review.session import Session

HOSTILE = "</dd><img src=x onerror=alert(1)>\"'&amp;{{7*7}}"
KEYS = {"bird": "1", "cat": "2", "dog": "3"}
# Keeps the replies to one kind of call from the page until `release()`. Not by page.route, under
# which Chromium lets requests slip by, or hang, while interception is switched.
HOLD = """(name) => {
    const [online, gate] = [fetch, new Promise((open) => (window.release = open))];
    window.fetch = async (path, options) => {
        const reply = await online(path, options);
        if (path === name) await gate;
        return reply;
    };
}"""


@pytest.fixture
def visit(browser):
    strays, pages = [], []

    def open_page(client, width=1280, **options):
        page = browser.new_page(viewport={"width": width, "height": 800}, **options)
        pages.append(page)
        page.set_default_timeout(120_000)
        page.on("request", lambda r: r.url.startswith(client.address) or strays.append(r.url))
        for event in "pageerror", "dialog":
            page.on(event, lambda problem: strays.append(problem))
        page.goto(client.address)
        expect(page.locator("#row-name")).to_contain_text("Row ")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert strays == []


def shown_row(page):
    page.wait_for_selector("#controls:enabled", state="attached")
    return int(page.locator("#row-name").inner_text().split()[1]) - 2


def answer(page, *keys, typed=""):
    """Type and press keys, wait until the answer is saved, and return its row."""
    row = shown_row(page)
    page.locator("#saved").evaluate("note => note.replaceChildren()")  # it may be of this row
    page.keyboard.type(typed)
    for key in keys:
        page.keyboard.press(key)
    page.wait_for_selector(f"#saved:has-text('Saved row {row + 2}:')")
    return row


def logged(folder):
    return {answer.row: answer.label or answer.kind for answer in Session(folder).history()}


def test_a_whole_review_by_keyboard(visit, client, folder, table):
    page, expected = visit(client), {}
    expect(page.locator("#needed")).to_contain_text("will show how many labels are wrong")
    for key, kind in {"?": "unsure", "-": "none of these", "ArrowRight": "skipped"}.items():
        expected[answer(page, key)] = kind
    expected[answer(page, "Enter", typed="DO")] = "dog"
    expected[answer(page, "Enter", "ArrowDown", "Enter", typed="fish 2")] = "fish 2"
    expect(page.locator("#choices button")).to_have_count(4)

    slip = answer(page, "1")
    page.keyboard.press("Backspace")
    expect(page.locator("#row-name")).to_have_text(f"Row {slip + 2}")
    assert logged(folder) == expected
    while not page.locator("#errors-left").is_visible():
        truth = table.truth[shown_row(page)]
        expected[answer(page, KEYS[truth])] = truth
    expect(page.locator("#forecast")).to_contain_text("answers would likely")

    unsure, waiting = next(iter(expected)), shown_row(page)
    expect(page.locator("#tally")).to_contain_text(str(client.call("status")["n_answers"]))
    while page.locator("#older").is_visible():
        n_listed = page.locator("#history li").count()
        page.locator("#older").press("Enter")
        expect(page.locator("#history li")).not_to_have_count(n_listed)
    page.locator(f"#history button[value='{unsure}']").press("Enter")
    expect(page.locator("#remark")).to_have_text("You answered unsure")
    expected[answer(page, "2")] = "cat"
    assert shown_row(page) == waiting
    assert logged(folder) == expected

    page.get_by_role("button", name="Finish").press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("The results are written")
    expect(page.get_by_role("dialog")).to_contain_text("rows.csv has the cleaned labels")
    final = pd.read_csv(folder / "rows.csv").final_label
    assert all(final[row] == name for row, name in expected.items() if name in [*KEYS, "fish 2"])


def test_a_held_key_or_a_double_click_answers_one_row(visit, client, folder):
    page = visit(client)
    page.keyboard.down("1")
    page.wait_for_selector("#saved:has-text('Saved')")
    for _ in range(3):
        page.keyboard.down("1")
    page.keyboard.up("1")
    page.get_by_role("button", name="cat", exact=True).dblclick(delay=150)
    expect(page.locator("#history li")).to_have_count(2)
    assert sorted(logged(folder).values()) == ["bird", "cat"]


def test_while_an_answer_is_being_saved_undo_waits_and_no_key_answers(visit, client, folder):
    page = visit(client)
    row = shown_row(page)
    page.evaluate(HOLD, "answer")
    for key in "1", "2", "Backspace":
        page.keyboard.press(key)
    page.evaluate("release()")
    expect(page.locator("#saved")).to_have_text(f"Took back the answer to row {row + 2}.")
    assert (shown_row(page), logged(folder)) == (row, {})


def test_an_early_undo_of_an_answer_that_fails_spares_the_one_before(visit, client, folder):
    page = visit(client)
    first = answer(page, "1")
    page.evaluate(HOLD, "answer")
    with patch.object(Session, "answer", side_effect=OSError(errno.ENOSPC, "No space left")):
        for key in "2", "Backspace":
            page.keyboard.press(key)
        page.evaluate("release()")
        expect(page.get_by_role("alert")).to_contain_text("That answer was not saved")
    second = answer(page, "3")
    assert logged(folder) == {first: "bird", second: "dog"}


def test_typing_finds_a_class_that_was_added_a_moment_ago(visit, client, folder):
    page = visit(client)
    page.evaluate(HOLD, "status")
    first = answer(page, "ArrowDown", "Enter", typed="gold_fish")
    # The last line of the list would add a class, were this not the same name.
    second = answer(page, "ArrowDown", "Enter", typed="Gold fish")
    assert logged(folder) == {first: "gold_fish", second: "gold_fish"}


def test_an_answer_that_is_not_saved_says_so_and_keeps_its_row(visit, client, folder):
    page = visit(client)
    row, alert = shown_row(page), page.get_by_role("alert")
    page.evaluate("() => { window.online = fetch; window.fetch = () => Promise.reject(); }")
    page.keyboard.press("1")
    expect(alert).to_contain_text("That answer was not saved. The server does not answer")
    page.evaluate("() => { window.fetch = online; }")
    with patch.object(Session, "answer", side_effect=OSError(errno.ENOSPC, "No space left")):
        page.keyboard.press("1")
        expect(alert).to_contain_text("That answer was not saved. No space left")
    assert logged(folder) == {}
    assert answer(page, "1") == row
    expect(alert).to_be_hidden()
    assert logged(folder) == {row: "bird"}


def test_a_phone_in_light_and_dark_with_many_classes(visit, start, write_audited, tmp_path):
    names = [f"card_payment_wrong_exchange_rate_{at:02}" for at in range(29)] + [HOSTILE]
    text = f"{HOSTILE} {'x' * 600} {{}}".replace("{{7*7}}", "{{{{7*7}}}}").format
    write_audited(tmp_path, names, 300, text)
    client, backgrounds, expected = start(tmp_path / "out"), set(), {}
    for scheme in "light", "dark":
        page = visit(client, 390, color_scheme=scheme, has_touch=True, is_mobile=True)
        row = shown_row(page)
        assert page.locator("#content dd").inner_text() == text(row)
        expect(page.get_by_role("button", name="None of the 30")).to_be_visible()
        choice = page.locator("#choices button").last
        expected[row] = choice.locator("bdi").text_content()
        choice.tap()
        page.wait_for_selector(f"#saved:has-text('Saved row {row + 2}:')")
        expect(page.locator("#row-name")).to_be_in_viewport()  # the next row starts at its top
        expected[shown_row(page)] = HOSTILE
        page.get_by_role("combobox").fill("onerror img")
        page.get_by_role("option").first.tap()
        expect(page.locator("#history li")).to_have_count(len(expected))
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        backgrounds.add(page.evaluate("getComputedStyle(document.documentElement).backgroundColor"))
    assert len(backgrounds) == 2
    page.get_by_role("button", name="Finish").tap()
    expect(page.get_by_role("dialog")).to_contain_text("The results are written")
    assert logged(tmp_path / "out") == expected


def test_digits_are_their_own_keys(visit, start, write_audited, tmp_path):
    write_audited(tmp_path, list("0123456789"), 200)
    row = answer(visit(start(tmp_path / "out")), "7")
    assert logged(tmp_path / "out") == {row: "7"}


def test_a_picture_shows_before_the_answer_and_its_votes_after(visit, start, unflip, tmp_path):
    (tmp_path / "cat").mkdir()
    Image.new("RGB", (40, 30), "red").save(tmp_path / "cat" / "1.png")
    votes = {name: ["cat", "dog"] * 30 for name in ("first", "second", "third")}
    table = pd.DataFrame({"file": "cat/1.png", **votes})
    table.loc[::3, "third"] = "dog"
    table.to_csv("votes.csv", index=False)
    np.save("proba.npy", [[0.8, 0.2], [0.2, 0.8]] * 30)
    labels = [word for name in votes for word in ("--label", name)]
    unflip("audit", "votes.csv", *labels, "--probabilities", "proba.npy", "--out", "out")
    page = visit(start(tmp_path / "out"))
    expect(page.locator("#content img")).to_have_js_property("naturalWidth", 40)
    assert page.locator("#content").inner_text() == ""  # the path would tell the label
    row = answer(page, "1")
    expect(page.locator("#saved")).to_contain_text(
        f"votes for {table['first'][row]} (first, second"
    )
