"""The loop: audit, answer in the workbook, audit again."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from unflip.app.dataset import Dataset
from unflip.app.options import AuditOptions, Source

WORKBOOK = "out/review.xlsx"


def sheet(path=WORKBOOK):
    return pd.read_excel(path, engine="openpyxl", dtype={"true_label": object})


def answer(n=None, path=WORKBOOK, to=None):
    """Fill in the first `n` empty answers from the column of true labels."""
    book = openpyxl.load_workbook(path)
    header, *rows = book["review"].rows
    names = [cell.value for cell in header]
    answer, truth = names.index("true_label"), names.index("truth")
    for row in [row for row in rows if row[answer].value is None][:n]:
        row[answer].value = row[truth].value
    book.save(to or path)


def known(*answers, verified=None):
    """Return what the next audit would be told."""
    paths = tuple(map(Path, answers))
    options = AuditOptions(Source(Path("pets.csv")), "label", Path("out"), verified, paths)
    return Dataset.read(options).label_arguments()


def width(summary):
    interval = summary["transition_interval"]
    return np.mean(np.subtract(interval["high"], interval["low"]))


def test_answers_narrow_the_intervals(make_pets, unflip):
    pets = make_pets(500)
    blur = np.random.default_rng(0).normal(scale=1.5, size=len(pets))
    pets = pets[["weight", "label", "truth"]].assign(weight=pets["weight"] + blur)
    pets.to_csv("pets.csv", index=False)
    command = [
        "audit",
        "pets.csv",
        "--label",
        "label",
        "--ignore",
        "truth",
        "--out",
        "out",
        "--json",
    ]
    before = unflip(*command)
    answer()
    after = unflip(*command, "--answers", WORKBOOK)
    assert (before["verified_rows"], after["verified_rows"]) == (0, 100)
    assert width(after) < width(before)
    actual = np.mean(pets["label"] != pets["truth"])
    assert after["noise_rate"]["value"] == pytest.approx(actual, abs=0.045)  # 2.5 standard errors


def test_the_workbook_has_a_drop_down_and_names_its_rows(audit_quickly, pets):
    audit_quickly()
    book, rows = openpyxl.load_workbook(WORKBOOK), sheet()
    (choices,) = book["review"].data_validations.dataValidation
    assert (str(choices.sqref), choices.formula1) == ("B2:B49", "guide!$A$2:$A$6")
    assert [cell.value for (cell,) in book["guide"]["A2:A4"]] == ["bird", "cat", "dog"]
    assert rows["note"].tolist() == pets["note"][rows["row"] - 2].tolist()
    assert rows["inclusion_probability"].between(0, 1, inclusive="right").all()


def test_answers_add_up_and_survive_a_run_without_the_option(audit_quickly, pets):
    audit_quickly()
    answer(30)
    filled = Path(WORKBOOK).read_bytes()
    first = audit_quickly("--json", "--answers", WORKBOOK)
    assert first["verified_rows"] == 30
    assert [path.read_bytes() for path in Path("out/earlier-answers").iterdir()] == [filled]
    assert audit_quickly("--json") == first
    answer(20, to="second.xlsx")
    assert "Used 50 answers" in audit_quickly("--answers", "second.xlsx")
    carried = sheet().dropna(subset="true_label")
    assert len(carried) == 50
    rows = pd.read_csv("out/rows.csv").iloc[carried["row"] - 2]
    assert rows["final_label"].tolist() == rows["truth"].tolist()


def test_a_round_may_be_finished_after_the_next_was_drawn(audit_quickly):
    audit_quickly()
    answer(12, to="mine.xlsx")
    audit_quickly("--answers", "mine.xlsx")
    answer(path="mine.xlsx")
    rows = sheet("mine.xlsx")
    found = known("mine.xlsx")["inclusion_probability"][rows["row"] - 2]
    np.testing.assert_allclose(found, rows["inclusion_probability"])


def test_a_whole_second_round_updates_the_first_as_the_plan_says(audit_quickly):
    audit_quickly()
    answer()
    first = sheet().set_index("row")["inclusion_probability"]
    audit_quickly()
    answer()
    second = sheet().set_index("row")["inclusion_probability"]
    np.testing.assert_allclose(known()["inclusion_probability"][second.index - 2], second)
    assert (second[first.index] >= first).all()
    assert second[first.index].sum() > first.sum()


def test_a_sorted_filtered_csv_gives_the_same_answers(audit_quickly):
    audit_quickly()
    answer(30, to="mine.xlsx")
    rows = sheet("mine.xlsx").dropna(subset="true_label").sort_values("weight")
    rows = rows.assign(true_label=rows["true_label"].str.upper()).drop(columns=["note", "row"])
    rows.to_csv("mine.csv", sep=";", decimal=",", index=False, encoding="cp1252")
    for name, values in known("mine.xlsx").items():
        np.testing.assert_array_equal(known("mine.csv")[name], values)


def test_answers_fit_the_same_table_in_another_format(audit_quickly, pets):
    audit_quickly()
    answer(30)
    pets.iloc[:, ::-1].to_parquet("pets.parquet")
    assert audit_quickly("--json", file="pets.parquet")["verified_rows"] == 30


@pytest.mark.parametrize("n_rows", [240, 100])
def test_answers_from_another_file_are_refused_and_kept(audit_quickly, make_pets, n_rows):
    audit_quickly()
    answer()
    filled = Path(WORKBOOK).read_bytes()
    make_pets(n_rows, seed=1).to_csv("other.csv", index=False)
    for more in ({}, {"out": "elsewhere"}):
        message = audit_quickly("--answers", WORKBOOK, file="other.csv", status=2, **more)
        assert "another file" in message
    assert Path(WORKBOOK).read_bytes() == filled
    assert not Path("elsewhere").exists()


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [("true_label", "caat", "'caat', which is not a class"), ("unflip_key", "x", "key is missing")],
)
def test_a_spoilt_answer_is_named(audit_quickly, column, value, message):
    audit_quickly()
    answer(to="mine.xlsx")
    rows = sheet("mine.xlsx")
    rows.loc[3, column] = value
    rows.to_csv("mine.csv", index=False)
    error = audit_quickly("--answers", "mine.csv", status=2)
    assert error.startswith("Error: Row 5 of mine.csv")
    assert message in error


def test_a_verified_column_counts_beside_the_answers(audit_quickly, pets):
    pets.assign(checked=pets["truth"][:20]).to_csv("pets.csv", index=False)
    assert audit_quickly("--verified", "checked", "--json")["verified_rows"] == 20
    assert sheet()["row"].min() >= 22
    assert "inclusion_probability" not in known(verified="checked")
    answer()
    told = known(verified="checked")
    assert told["y_verified"][:20].tolist() == pets["truth"][:20].tolist()
    assert pd.notna(told["y_verified"]).sum() == 68


def test_with_every_row_verified_there_is_nothing_to_review(audit_quickly):
    assert "review.xlsx" not in audit_quickly("--verified", "truth")
    assert not Path(WORKBOOK).exists()
