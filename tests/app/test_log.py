"""The log of answers, and a review that goes on between audits."""

import errno
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from unflip.app.classes import Classes
from unflip.app.review.answers import Answers
from unflip.app.review.log import LOG, VERSION, Draw, Edition, Entry, Kind, Log, Round
from unflip.app.review.session import Session, finish
from unflip.app.review.tally import CONFIDENT, Tally

FIXTURES = Path(__file__).parent / "fixtures"
WRITER = """
from itertools import count
from pathlib import Path
from unflip.app.classes import Classes
from unflip.app.review.answers import Answers
from unflip.app.review.log import Entry, Kind, Log
log = Log(Path())
for row in count():
    log.add_entries([Entry(row, Kind.UNSURE, "", "me", 1, 1.0)])
    print(row, flush=True)
"""


def entry(row, label="cat", reviewer="me", kind=Kind.CLASS, settles=False):
    return Entry(row, kind, label if kind is Kind.CLASS else "", reviewer, 1, 0.5, settles)


def sql(statement, folder=""):
    with closing(sqlite3.connect(Path(folder, LOG))) as db, db:
        return db.execute(statement).fetchall()


@pytest.fixture
def session(audit_quickly):
    audit_quickly("--ignore", "truth")
    session = Session(Path("out"))
    session.draw(48, random_state=0)
    return session


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_logs_and_workbooks_of_every_format_open(version, dataset):
    """fixtures/make_log.py wrote these files."""
    folder = FIXTURES / f"log-{version}"
    shutil.copytree(folder, "out")
    table = pd.read_csv(folder / "table.csv", dtype=str, keep_default_na=False)[::-1]
    table.drop(columns=["expected", "chance"]).to_csv("pets.csv", index=False)
    read = dataset()
    found = np.full(len(table), "", object)
    for row, standing in read.answers.rows.items():
        found[row] = "disputed" if standing.is_disputed else standing.label or standing.kind
    assert found.tolist() == table["expected"].tolist()
    asked = read.answers.asked
    chance = read.label_arguments()["inclusion_probability"]
    np.testing.assert_allclose(chance[asked], table["chance"].iloc[asked].astype(float))


def test_the_log_is_append_only():
    Log(Path()).add_entries([entry(1)])
    for statement in ("DELETE FROM answers", "UPDATE answers SET label = 'dog'"):
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            sql(statement)


def test_a_newer_foreign_or_damaged_log_is_refused():
    Log(Path())
    sql(f"PRAGMA user_version = {VERSION + 1}")
    with pytest.raises(ValueError, match="newer release"):
        Log(Path())
    sql("PRAGMA application_id = 7")
    with pytest.raises(ValueError, match="not a log of answers"):
        Log(Path())
    Path(LOG).write_text("some other file " * 100)
    with pytest.raises(ValueError, match="damaged"):
        Log(Path())


def test_a_full_disk_is_named_and_loses_nothing(monkeypatch):
    log, connect = Log(Path()), sqlite3.connect
    log.add_entries([entry(1)])

    def cramped(*arguments, **options):
        db = connect(*arguments, **options)
        db.execute("PRAGMA max_page_count = 1")
        return db

    monkeypatch.setattr(sqlite3, "connect", cramped)
    with pytest.raises(OSError, match="The disk is full") as error:
        log.add_entries(map(entry, range(1000)))
    assert error.value.errno == errno.ENOSPC
    assert len(log.entries()) == 1


def test_a_killed_writer_loses_no_acknowledged_answer():
    with subprocess.Popen([sys.executable, "-c", WRITER], stdout=subprocess.PIPE) as writer:
        acknowledged = [int(writer.stdout.readline()) for _ in range(20)]
        writer.kill()
        acknowledged += map(int, writer.stdout.read().split())
    assert set(acknowledged) <= set(Tally(Log(Path())).rows)


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ([entry(0), entry(0, "dog")], "dog"),
        ([entry(0), entry(0, "dog", "you")], "disputed"),
        ([entry(0), entry(0, reviewer="you", kind=Kind.NONE)], "disputed"),
        ([entry(0), entry(0, reviewer="you", kind=Kind.UNSURE)], "cat"),
        ([entry(0), entry(0, kind=Kind.SKIPPED)], "cat"),
        ([entry(0), entry(0, "dog", "you"), entry(0, "dog", "them", settles=True)], "dog"),
        ([entry(0), entry(0, "dog"), entry(0, kind=Kind.WITHDRAWN)], "cat"),
        ([entry(0), entry(0, reviewer="you", kind=Kind.WITHDRAWN)], "cat"),
        ([entry(0), entry(0, kind=Kind.WITHDRAWN)], None),
    ],
)
def test_what_several_entries_come_to(entries, expected):
    log = Log(Path())
    log.add_entries(entries)
    found = Tally(log).rows.get(0)
    assert (found and ("disputed" if found.is_disputed else found.label)) == expected


@pytest.mark.parametrize(("n_against", "expected"), [(2, [0, 1]), (6, [])])
def test_a_confident_model_is_heeded_only_while_it_is_mostly_right(n_against, expected):
    log, rows = Log(Path()), np.arange(30)
    draws = [Draw(row, 0.5, ("cat", "dog"), 0.99 if row < 25 else 0.6) for row in range(30)]
    log.add_round(Round("first", "", rows, np.full(30, 0.5), 0.5), draws)
    log.add_entries(entry(row, "cat" if n_against <= row < 25 else "dog") for row in range(30))
    classes = Classes(("cat", "dog"))
    # Answers that confirm a label against the model are no slips, and do not count.
    for labels, again in [([0] * 30, expected), ([0] + [1] * 29, [0])]:
        edition = Edition("", rows, np.array(labels), classes.names)
        assert list(Answers(Tally(log), edition, classes).again) == again


def test_a_session_shows_rows_takes_answers_and_finishes(session, pets):
    first, second, *others = session.pending()
    shown = session.row(first.row)
    assert (shown.number, shown.label) == (first.row + 2, pets["label"][first.row])
    assert shown.cells["note"] == pets["note"][first.row]
    assert not {"label", "truth"} & set(shown.cells)
    assert sorted(first.likely) == list(session.classes())

    session.answer(first.row, "me", Kind.NEW_CLASS, " Hamster ")
    session.answer(second.row, "me", Kind.CLASS, "hamster")
    assert session.classes()[-1] == "Hamster"
    assert [answer.kind for answer in session.history("me")] == [Kind.NEW_CLASS] * 2
    session.withdraw(second.row, "me")
    assert session.pending() == [second, *others]
    for question in others:
        session.answer(question.row, "you", Kind.CLASS, pets["truth"][question.row], question.round)

    revision, audit = session.revision(), session.draw(5, random_state=0)
    assert (audit.n_verified, session.n_answers()) == (46, 47)
    plan = audit.plan_verification(5, random_state=0)
    assert [question.row for question in session.pending()] == plan.rows.tolist()
    assert session.revision() > revision
    assert session.figures() == [(46, audit.errors_left)]
    assert session.latest() is session
    assert finish(Path("out")).summary["verified_rows"] == 46
    assert session.latest() is not session
    assert pd.read_csv("out/rows.csv")["final_label"][first.row] == "Hamster"


def test_the_log_keeps_the_chances_that_each_plan_gave(session, pets):
    """A random row that a later plan would have chosen stands for itself from then on."""
    first_chance = {}
    for seed, n_rows in enumerate([25, 30, 40, 10]):
        plan = session.draw(n_rows, seed).plan_verification(n_rows, seed)
        for question in session.pending()[:-4]:
            session.answer(question.row, "me", Kind.CLASS, pets["truth"][question.row])
            first_chance[question.row] = plan.inclusion_probability[question.row]
        logged = session.audit().labels.inclusion_probability
        np.testing.assert_allclose(logged, plan.inclusion_probability)
    assert any(chance < logged[row] == 1 for row, chance in first_chance.items())


def test_the_page_opens_with_a_short_round_of_its_own(audit_quickly):
    """One answer to the workbook's round would count all its chosen rows as possibly wrong."""
    assert audit_quickly("--json")["rows_to_review"] == 48
    assert len(Session(Path("out")).pending()) == 10


def test_a_slip_is_asked_again_until_it_is_settled(session, pets):
    rows = [question.row for question in session.pending()]
    log = Log(Path("out"))
    birds = [draw for draw in log.draws(log.last_round()) if draw.likely[0] == "bird"]
    slip, _, _, confidence = max(birds, key=lambda draw: draw.confidence)
    assert confidence > CONFIDENT
    for row in rows:
        session.answer(row, "me", Kind.CLASS, "cat" if row == slip else pets["truth"][row])
    (again,) = session.pending()
    assert (again.row, again.again) == (slip, "surprising")
    session.answer(slip, "me", Kind.SKIPPED)
    assert not session.pending()
    assert finish(Path("out")).summary["review"]["ask_again"][0]["row"] == slip + 2
    session.answer(slip, "you", Kind.CLASS, "cat")
    assert not finish(Path("out")).summary["review"]["ask_again"]


def test_an_audit_of_a_sorted_table_beside_a_review_loses_nothing(session, audit_quickly, pets):
    rows = [question.row for question in session.pending()]
    pets[::-1].to_csv("pets.csv", index=False)
    np.save("proba.npy", np.load("proba.npy")[::-1])
    with ThreadPoolExecutor(4) as pool:
        work = [pool.submit(session.answer, r, "me", Kind.CLASS, pets["truth"][r]) for r in rows]
        audit_quickly()
    assert not any(job.exception() for job in work)
    later = Session(Path("out"))
    assert {later.position(session.serial(row)) for row in rows} == {239 - row for row in rows}
    assert {239 - a.row: a.label for a in later.history()} == pets["truth"][rows].to_dict()


def test_a_session_refuses_what_it_cannot_record(session):
    drawn = [question.row for question in session.pending()]
    drawn += [row for (row,) in sql("SELECT row FROM draws", "out")]
    for row, kind, label, message in [
        (drawn[0], Kind.CLASS, "hamster", "not a class"),
        (drawn[0], Kind.NEW_CLASS, " ", "without a name"),
        (min(set(range(240)) - set(drawn)), Kind.UNSURE, "", "not been drawn"),
        (-1, Kind.UNSURE, "", "no row"),
    ]:
        with pytest.raises(ValueError, match=message):
            session.answer(row, "me", kind, label)
    assert not session.history()
    with pytest.raises(ValueError, match="holds no audit"):
        Session(Path("nowhere"))
