import re
from copy import copy
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest

from unflip import Estimate, Votes, audit_labels
from unflip.report import render_notebook, render_report


def section(page, name):
    found = re.search(rf'<section class="{name}".*?</section>', page, re.DOTALL)
    return found and found.group()


def sections(page):
    return re.findall(r'<section class="(\w+)"', page)


def words(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


def table(page, name):
    rows = re.findall(r"<tr.*?</tr>", section(page, name).partition("<tbody>")[2], re.DOTALL)
    return [[words(cell) for cell in re.findall(r"<t[dh].*?</t[dh]>", row)] for row in rows]


def test_the_verdict_comes_first_and_the_caveats_last(audit):
    page = render_report(
        audit, columns_used={"age": "number"}, next_steps=["Run `unflip review --port 1`."]
    )
    assert sections(page) == ["verdict", "matrix", "classes", "suspects", "gain", "data", "caveats"]
    verdict = words(section(page, "verdict"))
    assert verdict.startswith(audit.verdict.headline)
    assert words(re.search("<code>(.*)</code>", page)[1]) == "unflip review --port 1"
    assert "on your assumption {:.1%} {:.1%} to {:.1%}".format(*audit.noise_rate) in verdict
    assert audit.verdict.caveats[0] in words(section(page, "caveats"))


@pytest.mark.parametrize("render", [render_report, render_notebook])
def test_an_unmeasured_audit_leads_with_its_rows_and_only_counts(unmeasured, render):
    page = render(unmeasured)
    assert sections(page) == ["verdict", "suspects", "matrix", "caveats"]
    assert not any(re.search(r"% to \d|\d–\d|points", section(page, at)) for at in sections(page))
    assert f"Suspect rows {unmeasured.n_suspects} of 600" in words(section(page, "verdict"))
    frame = unmeasured.to_frame()
    counts = pd.crosstab(frame.suggested_label, frame.label)
    for name, *cells in table(page, "matrix"):
        assert [int(cell or 0) for cell in cells] == list(counts.loc[name, unmeasured.classes])


def test_a_measured_audit_shows_what_is_left_and_how_it_fell(measured):
    history = [
        (0, Estimate(0.1, 0, 1)),
        (50, Estimate(0.12, 0.05, 0.2)),
        (150, Estimate(0.5, 0.4, 0.6)),
    ]
    page = render_report(measured, history=history)
    verdict = words(section(page, "verdict"))
    assert "Wrong labels left {:.1%} {:.1%} to {:.1%}".format(*measured.errors_left) in verdict
    assert f"Suspect rows {measured.n_suspects} of 600" in verdict
    assert f"{measured.n_suspects} labels are" in section(page, "suspects")
    rows = table(page, "progress")
    assert [row[0] for row in rows] == ["As given", "After 50 answers", "After 150 answers"]
    assert rows[1][1] == "12.0% 5.0% to 20.0%"
    assert rows[2][1].startswith(f"{measured.errors_left.value:.1%}")


def test_many_rounds_are_thinned_to_eight_with_both_ends(measured):
    page = render_report(measured, history=[(n, Estimate(0.1, 0, 0.2)) for n in range(30, 150)])
    _, first, *between, last = (row[0] for row in table(page, "progress"))
    assert (first, len(between), last) == ("After 30 answers", 6, "After 150 answers")


def test_slices_are_named_with_their_size_rate_and_mix_up(measured):
    found = {"slice": "text contains '<b>'", "rows": 1200, "verified": 30, "error_rate": 0.6}
    found |= {"low": 0.4, "high": 0.8, "label": "cat", "true_label": "dog"}
    shown = words(section(render_report(measured, slices=pd.DataFrame([found])), "slices"))
    assert shown.endswith(
        "text contains '<b>' 1,200 rows, 30 verified. Most often dog labelled as cat . "
        "60% 40% to 80%"
    )


def test_labellers_are_listed_with_intervals_only_where_there_are_any():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=400)
    slips = {"<a>": 0.1, "b": 0.15, "c": 0.2, "d": 0.2, "coin": 0.5}
    votes = pd.DataFrame({name: truth ^ (rng.random(400) < slip) for name, slip in slips.items()})
    audit = audit_labels(Votes.from_wide(votes.assign(twin=votes.c)))
    page = render_report(audit)
    assert "6 labellers. A row's given label is its plurality vote." in page
    rows = {name: cells for name, *cells in table(page, "labellers")}
    assert list(rows) == list(audit.labellers.index)
    assert rows["<a>"][:2] == ["400", f"{audit.labellers.accuracy['<a>']:.0%}"]
    assert "guess" in rows["coin"][3]
    assert "Repeats" in rows["c"][3] + rows["twin"][3]
    assumed = table(render_report(audit.assuming_class_conditional()), "labellers")
    assert all("% to " in row[2] for row in assumed)


def test_a_text_past_the_limit_says_what_is_missing(audit):
    content = pd.DataFrame({"text": ["x" * 50_007] * 600})
    (*_, text), *_ = table(render_report(audit, content=content), "suspects")
    assert text == "x" * 50_000 + " The last 7 characters are not shown or searched."


def test_the_heat_map_has_true_classes_in_rows_with_intervals(audit):
    rows = table(render_report(audit), "matrix")
    assert [row[0] for row in rows] == ["dog", "cat", "fox"]
    value, low, high = (t[0, 1] for t in (audit.transition_matrix, *audit.transition_interval))
    assert value == pytest.approx(0.2, abs=0.07)  # dogs get the label cat, never the reverse
    assert rows[0][2] == f"{100 * value:.0f}% {100 * low:.0f}–{100 * high:.0f}"


def test_noise_by_class_puts_the_worst_first(audit):
    rows = table(render_report(audit), "classes")
    worst = np.diag(audit.transition_matrix).argmin()
    low, high = audit.transition_interval
    lost = [100 * (1 - t[worst, worst]) for t in (audit.transition_matrix, high, low)]
    assert rows[0][:2] == [audit.classes[worst], "{:.0f}% {:.0f}% to {:.0f}%".format(*lost)]
    assert {row[0]: row[2] for row in rows} == {"dog": "cat", "cat": "fox", "fox": "dog"}
    assert {row[0]: int(row[4]) for row in rows} == dict(audit.to_frame().label.value_counts())


def test_suspects_are_the_wrong_rows_with_their_own_content(audit, noisy_labels):
    y, _, truth = noisy_labels(audit.classes, 600)
    content = pd.DataFrame({"id": range(600), "x": np.float32(0.1), "gap": np.nan})
    content.index = content.index[::-1]  # rows go by position
    rows = table(render_report(audit, content=content, row_numbers=np.arange(2, 602)), "suspects")
    assert {(*row[:3], *row[4:]) for row in rows} == {
        (str(at + 2), y[at], truth[at], str(at), "0.1", "") for at in np.flatnonzero(y != truth)
    }
    chances = audit.error_probability[[int(row[4]) for row in rows]]
    assert (np.diff(chances) <= 0).all()


def test_rows_go_by_their_index_and_verified_ones_are_not_suspects(noisy_labels):
    y, y_prob, truth = noisy_labels(["a", "b"], 400)
    verified = np.where(np.arange(400) < 100, truth, None)
    page = render_report(
        audit_labels(pd.Series(y).rename(index="id{}".format), y_prob, y_verified=verified)
    )
    wrong = np.flatnonzero(y != truth)
    assert {row[0] for row in table(page, "suspects")} == {f"id{at}" for at in wrong[wrong >= 100]}
    assert f"Not listed: {np.sum(wrong < 100)} verified rows" in page


def test_without_signal_no_noise_is_shown_as_measured():
    y = np.random.default_rng(0).integers(2, size=400)
    page = render_report(audit_labels(y, np.full((400, 2), 0.5)))
    assert "Wrong labels Not measured" in words(section(page, "verdict"))
    assert section(page, "matrix") is section(page, "classes") is None
    assert "does not show the labels to be right" in section(page, "suspects")


@pytest.mark.parametrize(
    ("gain", "text", "may_be_chance"),
    [
        (Estimate(0.042, 0.02, 0.061), "+4.2 points (+2.0 to +6.1)", False),
        (Estimate(-0.004, -0.02, 0.01), "−0.4 points (−2.0 to +1.0)", True),
    ],
)
def test_the_gain_is_given_with_its_interval(audit, gain, text, may_be_chance):
    audit = copy(audit)
    audit.verdict = replace(audit.verdict, accuracy_gain=gain)
    shown = words(section(render_report(audit), "gain"))
    assert text in shown
    assert ("may be chance" in shown) == may_be_chance


def test_columns_are_grouped_by_kind_and_reason(audit):
    used = {"note": "text"} | {f"x{at}": "number" for at in range(100)}
    page = render_report(audit, columns_used=used, columns_left_out={"id": "unique"}, notes=["Hi."])
    shown = words(section(page, "data"))
    assert "Columns used number x0 x1 " in shown
    assert shown.endswith("x29 and 70 more text note Columns left out unique id Notes Hi.")


@pytest.mark.parametrize("name", ["content", "row_numbers", "pictures"])
def test_content_must_match_the_audited_rows(audit, name):
    with pytest.raises(ValueError, match=f"{name} has 5 rows, but the audit has 600"):
        render_report(audit, **{name: pd.Series(range(5))})


def test_a_million_long_rows_stay_under_5_mb(make_audit):
    content = pd.DataFrame({"text": pd.Categorical(['"\N{CAT}' * 250]).repeat(1_000_000)})
    page = render_report(make_audit([0, 1], 1_000_000), content=content)
    assert len(page.encode()) < 5_000_000
    rows = table(page, "suspects")
    assert len(rows) > 500
    assert f"Only {len(rows):,} are listed" in page


def test_a_thousand_classes_and_many_columns_stay_under_5_mb(make_audit):
    audit = make_audit([f"{at:03}{'&' * 80}" for at in range(1000)], 8000, scattered=True)
    page = render_report(audit, content=pd.DataFrame(np.zeros((8000, 130))))
    assert len(page.encode()) < 5_000_000
    assert "no room for the last 30 columns" in page
    mixed_up = re.findall(r"<bdi>(.*?)</bdi>", section(page, "matrix"))
    mapped = [row[0][:3] for row in table(page, "matrix")]
    assert len(mapped) == 40
    assert set() < {name[:3] for name in mixed_up} <= set(mapped)


def test_a_short_list_still_shows_every_mix_up(make_audit):
    rows = table(render_notebook(make_audit(list("abcdefghijklmnopqrst"), 4000)), "suspects")
    assert len(rows) == 100
    assert len({(row[1], row[2]) for row in rows}) == 20


def test_an_audit_saves_and_shows_itself(audit, tmp_path):
    audit.save_html(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == render_report(audit)
    assert audit._repr_html_() == render_notebook(audit)
