"""Answers follow their rows while the table changes."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from unflip.app.audit import run_audit
from unflip.app.options import AuditOptions, Source
from unflip.app.review.log import Kind
from unflip.app.review.session import Session

OTHER = {"bird": "cat", "cat": "dog", "dog": "bird"}


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory, make_pets):
    """A results folder with a round of answers, and the ids of the answered rows."""
    folder, pets = tmp_path_factory.mktemp("reviewed"), make_pets()
    pets.to_csv(folder / "pets.csv", index=False)
    np.save(folder / "p.npy", 0.1 + 0.7 * pd.get_dummies(pets["truth"]).to_numpy())
    options = {"probabilities": folder / "p.npy", "item": "id"}
    run_audit(AuditOptions(Source(folder / "pets.csv"), "label", folder / "out", **options))
    session = Session(folder / "out")
    rows = [question.row for question in session.pending()]
    for row in rows:
        session.answer(row, "me", Kind.CLASS, pets["truth"][row])
    return folder / "out", rows


@pytest.fixture
def rows(reviewed):
    shutil.copytree(reviewed[0], "out")
    return reviewed[1]


@pytest.fixture
def change(dataset, rows):
    def read(table, **options):
        table.to_csv("pets.csv", index=False)
        return dataset(**options)

    return read


def shuffled(table):
    return table.sample(frac=1, random_state=0)


def answered(read, table):
    """Return the rows that have an answer, by the index that they had at first."""
    return sorted(table.index[read.answers.asked])


@pytest.mark.parametrize(
    "edit",
    [
        shuffled,
        lambda pets: shuffled(pets).assign(id=np.arange(len(pets))),
        lambda pets: shuffled(pets).iloc[:, ::-1].assign(more=np.arange(len(pets)) % 7),
        lambda pets: shuffled(pets).drop(columns="colour").rename(columns={"tame": "is_tame"}),
        lambda pets: shuffled(pets).assign(
            note=pets["note"].str.upper(), price=pets["price"] + 1e-11
        ),
        lambda pets: shuffled(pets).assign(seen=pets["seen"].dt.strftime("%d.%m.%Y")),
    ],
    ids=["sorted", "renumbered", "new column", "lost columns", "saved again", "new date format"],
)
def test_answers_follow_their_rows(change, rows, pets, edit):
    table = edit(pets)
    read = change(table)
    assert answered(read, table) == sorted(rows)
    assert (len(read.answers.changes.added), read.answers.changes.n_removed) == (0, 0)


def test_answers_fit_the_same_table_in_another_format(dataset, rows, pets):
    shuffled(pets).to_parquet("pets.parquet")
    assert answered(dataset(file="pets.parquet"), shuffled(pets)) == sorted(rows)


def test_added_rows_are_not_measured_and_removed_ones_may_return(change, rows, pets, make_pets):
    table = pd.concat([make_pets(50, seed=1).set_index(np.arange(-50, 0)), pets[100:]])
    read = change(table)
    assert answered(read, table) == sorted(row for row in rows if row >= 100)
    assert read.answers.n_lost == sum(row < 100 for row in rows)
    assert read.answers.changes.n_removed == 100
    chance = read.label_arguments()["inclusion_probability"]
    assert np.flatnonzero(chance == 0).tolist() == list(range(50))
    assert answered(change(pets), pets) == sorted(rows)


def test_an_edited_row_keeps_its_answer_only_by_its_id(change, rows, pets):
    pets.loc[rows[0], "note"] = "rewritten"
    assert answered(change(shuffled(pets), item="id"), shuffled(pets)) == sorted(rows)
    pets.loc[rows[1], "note"] = "rewritten too"
    read = change(pets)
    assert (read.answers.n_lost, read.answers.changes.added.tolist()) == (1, [rows[1]])


@pytest.mark.parametrize(
    ("value", "message"), [(3, "'3' in rows [4, 9]"), ("", "empty in rows [9]")]
)
def test_an_id_must_tell_the_rows_apart(change, pets, value, message):
    with pytest.raises(ValueError, match="--id needs a different value") as error:
        change(pets.assign(id=pets["id"].astype(object).mask(pets.index == 7, value)), item="id")
    assert message in str(error.value)


def test_answers_copied_into_the_table_still_measure_the_other_rows(change, rows, pets):
    before = change(pets).label_arguments()
    wrong = [row for row in sorted(rows) if pets["label"][row] != pets["truth"][row]]
    pets.loc[rows, "label"] = pets["truth"][rows]
    read = change(pets)
    assert read.answers.mended.tolist() == wrong != []
    for name, values in read.label_arguments().items():
        np.testing.assert_array_equal(values, before[name])


def test_labels_that_were_set_to_their_answers_no_longer_count_as_wrong(audit_quickly, rows, pets):
    before = audit_quickly("--json")
    pets.loc[rows, "label"] = pets["truth"][rows]
    pets.to_csv("pets.csv", index=False)
    after = audit_quickly("--json")
    assert before["corrected_rows"] > after["corrected_rows"] == 0
    fall = before["noise_rate"]["value"] - after["noise_rate"]["value"]
    assert fall == pytest.approx(before["corrected_rows"] / len(pets))
    assert not pd.read_csv("out/rows.csv")["error_probability"][rows].any()


def test_final_labels_written_back_end_the_measurement(audit_quickly, rows, pets):
    cleaned = pets.assign(label=pets["truth"])
    cleaned.loc[[row for row in range(60) if row not in rows][:9], "label"] = "bird"
    cleaned.to_csv("pets.csv", index=False)
    said = audit_quickly()
    assert "no longer measure the rest" in said
    assert "has not been measured" in said
    assert set(pd.read_csv("out/rows.csv")["final_label_source"][rows]) == {"answer"}


def test_a_few_relabelled_rows_only_widen_the_intervals(change, rows, pets):
    row = min(set(pets.index) - set(rows))
    pets.loc[row, "label"] = OTHER[pets["label"][row]]
    chance = change(pets).label_arguments()["inclusion_probability"]
    assert np.flatnonzero(chance == 0).tolist() == [row]


def test_an_answer_whose_class_was_renamed_is_asked_again(change, rows, pets):
    read = change(pets.assign(label=pets["label"].replace("bird", "fowl")))
    assert sorted(read.answers.again) == sorted(r for r in rows if pets["truth"][r] == "bird")
    assert "bird" not in read.classes.names


def test_another_file_or_column_is_refused_and_the_answers_kept(change, rows, pets, make_pets):
    with pytest.raises(ValueError, match="given for another file"):
        change(make_pets(seed=1))
    with pytest.raises(ValueError, match=r"are about \['label'\]"):
        change(pets, label="colour")
    assert answered(change(pets), pets) == sorted(rows)


def test_a_workbook_of_another_file_is_refused(audit_quickly, fill_in, make_pets):
    audit_quickly()
    fill_in()
    make_pets(seed=1).to_csv("other.csv", index=False)
    assert "for another file" in audit_quickly(file="other.csv", status=2)
    options = {"file": "other.csv", "out": "elsewhere", "status": 2}
    assert "from another file" in audit_quickly("--answers", "out/review.xlsx", **options)
    assert not Path("elsewhere").exists()


@settings(max_examples=15, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from("abc"), min_size=8, max_size=20), st.randoms())
def test_copies_keep_distinct_serial_numbers_and_their_labels(dataset, words, random):
    shutil.rmtree("out", ignore_errors=True)
    table = pd.DataFrame({"word": words, "label": np.resize(["x", "y"], len(words))})
    table.to_csv("t.csv", index=False)
    assert dataset(file="t.csv").edition.serials.tolist() == list(table.index)
    moved = table.iloc[random.sample(range(len(table)), len(table))]
    moved.to_csv("t.csv", index=False)
    serials = dataset(file="t.csv").edition.serials
    assert sorted(serials) == list(table.index)
    assert table.iloc[serials].values.tolist() == moved.values.tolist()
