"""The exports of labelling tools, written here in the shapes that their manuals give."""

import csv
import json
from pathlib import Path
from zipfile import ZipFile

import pytest

from unflip.app.classes import find_classes
from unflip.app.options import Source
from unflip.app.tables import read_table

# An item's number and text, a labeller, and the label; None where the labeller gave none.
VOTES = [
    (item, f"text {item}", who, None if (item, who) == (2, "bo") else ["ham", "spam"][item % 2])
    for item in range(1, 5)
    for who in ("al", "bo")
]


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def write_csv(name, header, rows):
    with Path(name).open("w", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([header, *rows])
    return name


def write(name, text):
    Path(name).write_text(text)
    return name


def result(value, kind="choices", question="topic"):
    return {"from_name": question, "to_name": "text", "type": kind, "value": value}


def label_studio_json(votes):
    tasks = {
        item: {"id": item, "data": {"text": text}, "annotations": []} for item, text, *_ in votes
    }
    for at, (item, _, who, label) in enumerate(votes):
        tasks[item]["predictions"] = [{"result": [result({"choices": ["eggs"]})]}]
        tasks[item]["annotations"].append(
            {
                "id": at,
                "completed_by": {"id": 1, "email": who},
                "was_cancelled": label is None,
                "result": [result({"choices": [label or "eggs"]})],
            }
        )
    return write("t.json", json.dumps(list(tasks.values()), indent=1))


def label_studio_csv(votes):
    header = ["id", "text", "annotator", "label", "annotation_id", "lead_time"]
    return write_csv("t.csv", header, [(*vote, at, 2.5) for at, vote in enumerate(votes)])


def doccano(votes):
    with ZipFile("t.zip", "w") as archive:
        archive.writestr("admin.jsonl", "")
        for name in {who for _, _, who, _ in votes}:
            records = (
                {"id": item, "text": text, "label": [label] if label else [], "Comments": []}
                for item, text, who, label in votes
                if who == name
            )
            archive.writestr(f"{name}.jsonl", json_lines(records))
    return "t.zip"


def early_doccano(votes):
    records = {item: {"id": item, "text": text, "annotations": []} for item, text, *_ in votes}
    for item, _, who, label in votes:
        records[item]["annotations"] += [{"label": label, "user": who}] if label else []
    return write("t.jsonl", json_lines(records.values()))


def prodigy(votes):
    records = (
        {
            "text": text,
            "options": [{"id": "ham", "text": "Ham"}, {"id": "spam", "text": "Spam"}],
            "config": {"choice_style": "single"},
            "accept": [label or "eggs"],
            "answer": "accept" if label else "ignore",
            "_input_hash": -item,
            "_task_hash": item,
            "_annotator_id": who,
        }
        for item, text, who, label in votes
    )
    return write("t.jsonl", json_lines(records))


def mechanical_turk(votes):
    header = ["HITId", "WorkerId", "AssignmentStatus", "WorkTimeInSeconds", "Input.text"]
    rows = (
        (item, who, "Approved" if label else "Rejected", 9, text, label or "eggs")
        for item, text, who, label in votes
    )
    return write_csv("t.csv", [*header, "Answer.category.label", "Approve", "Reject"], rows)


TOOLS = [label_studio_json, label_studio_csv, doccano, early_doccano, prodigy, mechanical_turk]


def read(name, label="label"):
    table = read_table(Source(Path(name)), [label])
    classes, _ = find_classes({label: table[label]})
    return table, classes.decode(classes.encode(table[label])).to_pylist()


@pytest.mark.parametrize("tool", TOOLS)
def test_several_annotators_give_a_row_for_each_vote(tool):
    table, labels = read(tool(VOTES))
    items, texts, labellers = (table[n].to_pylist() for n in (table.item, "text", table.labeller))
    found = {vote for vote in zip(texts, labellers, labels, strict=True) if vote[-1]}
    assert found == {vote[1:] for vote in VOTES if vote[-1]}
    assert len(set(items)) == len(set(zip(items, texts, strict=True))) == 4
    assert set(table.names) - table.bookkeeping - {table.find("label")} == {table.find("text")}


@pytest.mark.parametrize("tool", TOOLS)
def test_one_annotator_gives_a_plain_table(tool):
    votes = [(item + shift, *rest) for item, *rest in VOTES[1::2] for shift in (0, 10)]
    table, labels = read(tool(votes))
    assert table.item is table.labeller is None
    assert labels == [label for *_, label in votes]


def task(*results, **data):
    return {"data": {"text": "a", **data}, "annotations": [{"result": list(results)}]}


def test_label_studio_keeps_imported_labels_and_each_question_apart():
    tasks = [
        task(
            result({"choices": ["new"]}, question="label"),
            result({"rating": 4}, "rating", "stars"),
            result({"taxonomy": [["Animal", "Cat"]]}, "taxonomy", "kind"),
            label="old",
        ),
        {"data": {"text": "b", "label": "old"}, "annotations": []},
    ]
    table = read_table(Source(Path(write("t.json", json.dumps(tasks)))), ["label"])
    assert table.data.select(["data.label", *table.answers]).to_pydict() == {
        "data.label": ["old", "old"],
        "label": ["new", ""],
        "stars": ["4", ""],
        "kind": ["Animal > Cat", ""],
    }
    with pytest.raises(ValueError, match=r"answers are in \['label', 'stars', 'kind'\]"):
        table.find("topic")


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"choices": ["a", "b"]}, "several classes"),
        ({"start": 0, "end": 1, "labels": ["a"]}, "spans or regions"),
    ],
)
def test_other_tasks_than_classification_are_refused_by_name(value, message):
    with pytest.raises(ValueError, match=message):
        read(write("t.json", json.dumps([task(result(value))] * 9)))


def test_prodigy_asks_yes_or_no_of_a_label():
    pairs = [("a", "accept"), ("b", "accept"), ("a", "reject"), ("b", "ignore")] * 2
    records = (
        {"text": "t", "label": label, "answer": answer, "_input_hash": at, "_task_hash": at}
        for at, (label, answer) in enumerate(pairs)
    )
    assert read(write("t.jsonl", json_lines(records)))[1][:4] == ["a", "b", None, None]
    table, answers = read("t.jsonl", "answer")
    assert answers[:4] == ["accept", "accept", "reject", None]
    assert table.notes == ("2 ignored tasks gave no label.",)


@pytest.mark.parametrize("header", ["id,text,label", "n,words,label"])
def test_a_zip_of_different_tables_is_refused(header):
    with ZipFile("t.zip", "w") as archive:
        archive.writestr("train.csv", f"{header}\n1,one,a\n")
        archive.writestr("test.csv", f"{header}\n1,other,b\n")
    with pytest.raises(ValueError, match=r"holds \['train.*Unpack it"):
        read("t.zip")
