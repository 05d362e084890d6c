import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from unflip.app.review.session import Session, finish
from unflip.app.server import desk


def review(client, table, n):
    """Answer rightly, and return the rows in the order in which they came for a first look."""
    rows = []
    while len(rows) < n:
        question = client.question()
        client.answer(question, table.truth[question["row"]])
        if not question["is_again"]:
            rows.append(question["row"])
    return rows


def review_in_step(client, table, n):
    """Let the model learn after every ten rows and at no other time, so the draws never vary."""
    rows = []
    while len(rows) < n:
        client.learned()
        with client.model_paused:
            rows += review(client, table, 10)
    return rows


def logged(folder):
    return {(answer.row, answer.label) for answer in Session(folder).history()}


def test_a_question_tells_neither_the_label_nor_the_guess(client, table):
    question = client.question()
    row = question["row"]
    assert question["cells"] == [["text", table.text[row]]]
    assert question["number"] == row + 2  # its line in the file
    assert question.pop("choices") == question.pop("classes") == ["bird", "cat", "dog"]
    assert not any(name in json.dumps(question) for name in ("bird", "cat", "dog"))
    assert client.answer(question, "cat")["saved"]["given"] == table.label[row]


def test_among_many_classes_the_likely_ones_come_in_their_own_order(start, write_audited, tmp_path):
    table = write_audited(tmp_path, [f"class {at:02}" for at in range(20)], 400)
    client = start(tmp_path / "out")
    for _ in range(10):
        question = client.question()
        assert len(question["choices"]) == 9
        assert question["choices"] == sorted(question["choices"])
        assert table.label[question["row"]] in question["choices"]
        client.answer(question, table.truth[question["row"]])


def test_two_people_never_get_the_same_row(client, table):
    with ThreadPoolExecutor() as pool:
        people = [client, client.colleague("two")]
        first, second = pool.map(lambda person: review(person, table, 25), people)
    assert len({*first, *second}) == 50


def test_a_row_is_kept_over_a_reload_and_freed_when_its_tab_is_gone(client, monkeypatch):
    held = client.question()
    assert client.question() == held
    assert client.colleague("two").question() != held
    monkeypatch.setattr(desk, "LEASE_SECONDS", -1)
    assert client.colleague("three").question() == held


def test_undo_brings_the_row_back_and_then_the_one_that_followed(client, folder):
    first = client.question()
    second = client.answer(first, "cat")["question"]
    assert client.call("undo", row=first["row"])["question"]["row"] == first["row"]
    assert logged(folder) == set()
    assert client.colleague("two").question()["row"] not in (first["row"], second["row"])
    assert client.answer(first, "dog")["question"]["row"] == second["row"]
    assert logged(folder) == {(first["row"], "dog")}


def test_a_dispute_is_listed_and_asked_again_but_not_at_once(client, table):
    question, other = client.question(), client.colleague("two")
    client.answer(question, "cat")
    assert other.answer(question, "dog")["question"]["row"] != question["row"]
    (entry,) = client.call("history", most=5)["again"]
    assert (entry["row"], entry["reason"]) == (question["row"], "disputed")
    again = client.colleague("three").question()
    assert (again["row"], again["is_again"], again["answer"]) == (question["row"], True, None)


def test_a_class_that_does_not_exist_is_refused(client, folder):
    question = client.question()
    assert "fish" in client.answer(question, "fish", status=400)
    client.call("reopen", 400, row=300)
    assert (client.question(), logged(folder)) == (question, set())


def test_a_full_disk_is_named_and_the_row_stays(client, folder, table, monkeypatch):
    saved = review(client, table, 2)
    client.learned()
    connect = sqlite3.connect

    def without_room(*arguments, **options):
        db = connect(*arguments, **options)
        db.execute("PRAGMA max_page_count = 1")  # the file may not grow
        return db

    question = client.question()
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", without_room)
        message = client.colleague("x" * 7000).answer(question, "cat", status=507)
    assert message.startswith("The disk is full")
    assert review(client, table, 1) == [question["row"]]
    assert {row for row, _ in logged(folder)} == {*saved, question["row"]}


def test_the_forecast_counts_the_suspects_that_are_not_mended_yet(client):
    assert client.learned()["forecast"]["n_fixes"] > 10


def test_the_figures_come_with_a_sample_and_finish_writes_the_answers(client, folder, table):
    before = client.learned()
    assert before["errors_left"] is before["noise_rate"] is None
    assert before["n_needed"] > 0
    rows = review_in_step(client, table, 130)
    after = client.learned()
    audit = Session(folder).audit()  # whose noise model, unlike the page's, has seen the answers
    assert after["n_verified"] == len(set(rows)) == 130
    assert after["noise_rate"] == pytest.approx([0.2] * 3, abs=0.17)
    assert after["errors_left"] == pytest.approx(list(audit.errors_left), abs=0.06)
    assert after["trail"][-1] == [after["n_verified"], *after["errors_left"]]
    _, low, high = after["errors_left"]
    assert 0 < after["forecast"]["margin"] < (high - low) / 2

    assert any("report.html" in line for line in client.call("finish")["lines"])
    assert list(pd.read_csv(folder / "rows.csv").final_label[rows]) == list(table.truth[rows])


def test_an_audit_of_the_sorted_table_beside_a_review_loses_nothing(start, write_audited, tmp_path):
    table = write_audited(tmp_path, ["bird", "cat", "dog"], 200)
    client, answered = start(tmp_path / "out"), {}

    def answer(question, person=client):
        text = question["cells"][0][1]
        answered[text] = table.set_index("text").truth[text]
        person.answer(question, answered[text])

    answer(client.question())
    on_screen = client.question()
    client.learned()  # it has read the table; later it would rightly ask for a new audit
    for name in "table.csv", "proba.csv":
        pd.read_csv(name)[::-1].to_csv(name, index=False)
    with ThreadPoolExecutor() as pool:
        audit = pool.submit(finish, tmp_path / "out")
        other = client.colleague("two")
        while not audit.done() and len(answered) < 15:
            answer(other.question(), other)
        audit.result()
    client.learned()
    answer(on_screen)
    for _ in range(3):
        client.learned()
        answer(client.question())
    client.call("finish")
    rows = pd.read_csv("out/rows.csv").query("final_label_source == 'answer'")
    assert dict(zip(rows.text, rows.final_label, strict=True)) == answered
