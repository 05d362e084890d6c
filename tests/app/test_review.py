"""The loop: audit, answer in the workbook, audit again."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from unflip.app import audit
from unflip.app.classes import Classes
from unflip.app.review.keys import Key
from unflip.app.review.log import Kind
from unflip.app.review.typed import understand

WORKBOOK = "out/review.xlsx"
OTHER = {"bird": "cat", "cat": "dog", "dog": "bird"}


def sheet(path=WORKBOOK):
    return pd.read_excel(path, engine="openpyxl", dtype={"true_label": object})


def results():
    return pd.read_csv("out/rows.csv")


def test_a_first_run_measures_nothing_and_a_round_of_answers_does(audit_quickly, fill_in, pets):
    said, wrong = audit_quickly(), pets["label"] != pets["truth"]
    assert "has not been measured" in said
    assert "interval" not in said
    assert results()["final_label"].tolist() == pets["label"].tolist()
    assert set(results()["final_label_source"]) == {"given label"}

    rows = fill_in()
    first = audit_quickly("--json")
    assert first["is_measured"]
    assert first["noise_rate"]["low"] < wrong.mean() < first["noise_rate"]["high"]
    assert set(results()["final_label_source"][rows]) == {"answer"}
    left = np.mean(results()["final_label"] != pets["truth"])
    assert left <= first["errors_left"]["high"] < 0.25
    assert first["corrected_rows"] == wrong[rows].sum()
    assert first["suspect_rows"] == np.sum(results()["error_probability"].drop(rows) > 0.5)

    fill_in()
    said = audit_quickly()
    figure = "{value:.1%} ({low:.1%} to {high:.1%})".format(**first["errors_left"])
    assert f"round by round: {figure} after 48 answers " in " ".join(said.split())
    assert "The cleaned labels are in the column final_label of out/rows.csv" in said


def test_the_command_to_run_again_runs_as_typed(audit_quickly, unflip, pets):
    pets.rename(columns={"note": "it's $HOME"}).to_csv("-my pets.csv", index=False)
    options = ["--ignore", "it's $HOME", "--seed", "3", "--header", "--spellings", "keep"]
    said = audit_quickly(*options, "--unlabelled", "", file="./-my pets.csv", out="my results")
    lines = [shlex.split(line) for line in said.splitlines() if line.startswith("  unflip ")]
    assert lines[0] == ["unflip", "review", "my results"]
    assert unflip(*lines[1][1:]) == said
    assert set(options) < set(lines[1])


def test_the_workbook_has_a_drop_down_and_names_its_rows(audit_quickly, pets):
    audit_quickly()
    book, rows = openpyxl.load_workbook(WORKBOOK), sheet()
    (choices,) = book["review"].data_validations.dataValidation
    assert (str(choices.sqref), choices.formula1) == ("B2:B49", "guide!$A$2:$A$6")
    offered = [cell.value for (cell,) in book["guide"]["A2:A6"]]
    assert offered == ["bird", "cat", "dog", "unsure", "none of these"]
    assert rows["note"].tolist() == pets["note"][rows["row"] - 2].tolist()


def test_a_text_stands_beside_its_answer_in_a_row_that_shows_all_of_it(audit_quickly, pets):
    pets.assign(note="word " * 40 + "\nend").to_csv("pets.csv", index=False)
    audit_quickly()
    assert list(sheet())[:6] == ["row", "true_label", "note", "label", "suggested_label", "id"]
    # 200 characters in a column of 80 take three lines, and a line is 15 points high.
    assert openpyxl.load_workbook(WORKBOOK)["review"].row_dimensions[2].height == 4 * 15


def test_a_copy_in_another_format_counts_where_it_was_saved(audit_quickly, fill_in):
    audit_quickly()
    Path("out/review.csv").write_text("stars,text\n5,Not a workbook\n")
    assert audit_quickly("--json")["verified_rows"] == 0
    fill_in(12, to="filled.xlsx")
    sheet("filled.xlsx").to_csv("out/review.csv", index=False)
    first = audit_quickly("--json")
    assert first["verified_rows"] == 12
    assert audit_quickly("--json") == first


def test_answers_add_up_and_outlive_the_workbook(audit_quickly, fill_in, pets):
    audit_quickly()
    rows = fill_in(30)
    filled = Path(WORKBOOK).read_bytes()
    first = audit_quickly("--json", "--answers", WORKBOOK)
    assert first["verified_rows"] == 30
    assert [path.read_bytes() for path in Path("out/earlier-answers").iterdir()] == [filled]
    Path(WORKBOOK).unlink()
    assert audit_quickly("--json") == first
    rows = np.append(rows, fill_in(20, to="second.xlsx"))
    assert "Used 50 answers" in audit_quickly("--answers", "second.xlsx")
    assert sorted(sheet().dropna(subset="true_label")["row"] - 2) == sorted(rows)
    assert results()["final_label"][rows].tolist() == pets["truth"][rows].tolist()


def test_a_workbook_that_is_saved_during_a_run_stays(audit_quickly, fill_in, dataset, monkeypatch):
    audit_quickly()
    find = audit.find
    monkeypatch.setattr(audit, "find", lambda read: (fill_in(7), find(read))[1])
    assert "saved during this run" in audit_quickly()
    assert sheet()["true_label"].count() == 7
    Path(WORKBOOK).unlink()
    assert len(dataset().answers) == 7


def test_the_chances_are_those_of_the_latest_round_with_an_answer(audit_quickly, fill_in, dataset):
    def assert_chances_as_in(rows):
        told = dataset().label_arguments()["inclusion_probability"]
        np.testing.assert_allclose(told[rows["row"] - 2], rows["inclusion_probability"])

    audit_quickly()
    fill_in()
    first = sheet()
    audit_quickly()
    assert_chances_as_in(first)
    fill_in(5)
    assert_chances_as_in(sheet())


def test_a_workbook_carries_all_its_answers_to_another_folder(audit_quickly, fill_in, dataset):
    for _ in range(2):
        audit_quickly()
        rows = fill_in()
    here, there = dataset(), dataset(WORKBOOK, out="elsewhere")
    assert len(there.answers) == 2 * len(rows)
    np.testing.assert_array_equal(there.verified, here.verified)
    chances = (
        d.label_arguments()["inclusion_probability"][here.answers.asked] for d in (here, there)
    )
    np.testing.assert_allclose(*chances)
    assert dataset(WORKBOOK, out="elsewhere").log.revision() == there.log.revision() == 96 + 1


def test_keys_of_the_first_release_get_the_chance_of_a_whole_round():
    old = Key.parse("u1_7_0123abcd_4567abcd_40_0.5_old_0.2")
    new = Key.parse("u1_8_0123abcd_4567abcd_40_0.5_new_0.25")
    assert (old.position, old.chance, new.chance) == (7, pytest.approx(1 / 3), 0.25)
    assert Key.parse(str(old)) == old
    assert Key.parse("u2_7_0123abcd_4567abcd_1.5_new") is None


def test_a_sorted_western_csv_gives_the_same_answers(audit_quickly, fill_in, dataset, pets):
    names = {"bird": "Aves", "cat": "Problème", "dog": "Señal"}
    pets = pets.drop(columns="note").replace(names)
    pets.to_csv("pets.csv", index=False)
    audit_quickly()
    rows = fill_in(30, to="mine.xlsx")
    saved = sheet("mine.xlsx").dropna(subset="true_label").sort_values("weight")
    saved[["true_label", "unflip_key"]].to_csv("mine.csv", sep=";", index=False, encoding="cp1252")
    read = dataset("mine.csv")
    assert read.label_arguments()["y_verified"][rows].tolist() == pets["truth"][rows].tolist()
    assert (len(read.answers), len(read.answers.unanswered)) == (30, 0)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [("true_label", "caat", "'caat', which is not a class"), ("unflip_key", "x", "key is missing")],
)
def test_a_spoilt_answer_is_named(audit_quickly, fill_in, column, value, message):
    audit_quickly()
    fill_in(to="mine.xlsx")
    rows = sheet("mine.xlsx")
    rows.loc[3, column] = value
    rows.to_csv("mine.csv", index=False)
    error = audit_quickly("--answers", "mine.csv", status=2)
    assert error.startswith("Error: Row 5 of mine.csv")
    assert message in error


@pytest.mark.parametrize(
    ("text", "kind", "label"),
    [
        ("CAT", Kind.CLASS, "cat"),
        ("None", Kind.CLASS, "none"),
        ("Not sure.", Kind.UNSURE, ""),
        ("??", Kind.UNSURE, ""),
        ("None of these", Kind.NONE, ""),
        ("hamster", Kind.NEW_CLASS, "hamster"),
        ("New: Cats", Kind.NEW_CLASS, "Cats"),
        ("new: Dog", Kind.CLASS, "dog"),
    ],
)
def test_answers_as_people_type_them(text, kind, label):
    assert understand(text, Classes(("cat", "dog", "none"))) == (kind, label)


@pytest.mark.parametrize(
    "text", ["cats", "d", "OK", "x", "-", "cat?", "cat or dog", "a big dog", "new:", "½"]
)
def test_slips_and_remarks_never_become_classes(text):
    with pytest.raises(ValueError, match="class"):
        understand(text, Classes(("cat", "dog")))


def test_unsure_none_and_new_classes(audit_quickly, fill_in, dataset):
    audit_quickly()
    shutil.copytree("out", "plain")
    odd = iter(["unsure"] * 6 + ["none of these", "hamster", "Hamster"])
    rows = fill_in(by=lambda row: next(odd, row["truth"]))
    fill_in(path="plain/review.xlsx")
    summary, plain = audit_quickly("--json"), audit_quickly("--json", out="plain")
    assert summary["review"]["unsure"] == sorted(rows[:6] + 2)
    assert summary["review"]["to_drop"] == [rows[6] + 2]
    assert summary["noise_rate"]["high"] > plain["noise_rate"]["high"]
    final = results()[["final_label", "final_label_source"]].fillna("").iloc[rows[6:9]]
    assert final.values.tolist() == [["", "answer: none of these"], *[["hamster", "answer"]] * 2]
    assert set(rows).isdisjoint(sheet().query("true_label.isna()")["row"] - 2)
    assert "New classes from the answers: ['hamster']" in audit_quickly()
    assert dataset().label_arguments()["y_verified"][rows[7]] == "hamster"  # for a learner


def test_a_reviewer_who_fills_in_only_the_wrong_rows_is_asked_again(audit_quickly, fill_in, pets):
    pets.loc[::4, "label"] = pets["label"][::4].map(OTHER)
    pets.to_csv("pets.csv", index=False)
    audit_quickly()
    fill_in(by=lambda row: row["truth"] if row["truth"] != row["label"] else None)
    summary = audit_quickly("--json")
    assert not summary["is_measured"]
    blank = summary["review"]["ask_again"]
    assert {row["reason"] for row in blank} == {"left blank"}
    assert sheet()["row"][: len(blank)].tolist() == [row["row"] for row in blank]
    fill_in(len(blank))
    assert audit_quickly("--json")["is_measured"]


def test_colleagues_who_disagree_are_asked_again(audit_quickly, fill_in, dataset, pets):
    audit_quickly()
    Path("second").mkdir()
    assert "nothing in its column true_label" in audit_quickly("--answers", WORKBOOK)
    fill_in(1, to="second/review.xlsx", by=lambda row: OTHER[row["truth"]])
    row = fill_in(10)[0]
    said = audit_quickly("--answers", "second/review.xlsx")
    assert f"Reviewers disagree on row {row + 2}" in said
    assert results()["final_label_source"][row] != "answer"
    assert "by ../second/review.xlsx" in sheet()["asked_again"][0]
    fill_in(1)
    settled = dataset("second/review.xlsx")
    assert not settled.answers.again
    assert settled.classes.names[settled.verified[row]] == pets["truth"][row]


def test_an_earlier_answer_is_corrected_below_the_new_rows(audit_quickly, fill_in, dataset):
    audit_quickly()
    (row,) = fill_in(1, to="first.xlsx")
    audit_quickly("--answers", "first.xlsx")
    rows = sheet()
    rows.assign(true_label=rows["true_label"].map(OTHER)).to_csv("mine.csv", index=False)
    for _ in range(2):  # reading the older workbook again does not undo it
        read = dataset("first.xlsx", "mine.csv")
        assert read.answers.rows[row].label == OTHER[rows["truth"].iloc[-1]]
        assert not read.answers.again


def test_a_verified_column_counts_beside_the_answers(audit_quickly, fill_in, dataset, pets):
    unchecked = np.resize(["NA", "-", "-1", ""], len(pets))
    checked = np.where(pets.index < 20, pets["truth"], unchecked)
    pets.assign(checked=checked).to_csv("pets.csv", index=False)
    summary = audit_quickly("--verified", "checked", "--json")
    assert (summary["verified_rows"], len(summary["classes"])) == (20, 3)
    assert "inclusion_probability" not in dataset(verified="checked").label_arguments()
    assert fill_in().min() >= 20
    assert pd.notna(dataset(verified="checked").label_arguments()["y_verified"]).sum() == 68


def test_with_every_row_verified_there_is_nothing_to_review(audit_quickly):
    audit_quickly()
    assert "review" not in audit_quickly("--verified", "truth")
    assert not Path(WORKBOOK).exists()
