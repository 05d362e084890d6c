"""Records that hold all their annotations, as Label Studio and early doccano write them.

Each annotation becomes a record of its own, with the columns of Label Studio's CSV export.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from unflip._cells.labels import labels_in
from unflip.app.tables.records import Record

ITEM, LABELLER, VOTE = "id", "annotator", "annotation_id"
Vote = tuple[Any, Any, dict[str, Any]]  # who, the annotation's id, and the answer to each question


def has_annotations(record: dict[str, Any]) -> bool:
    """Tell whether a record is a task of either tool."""
    annotations = _annotations(record)
    if isinstance(record.get("data"), dict) and annotations is not None:
        return all("result" in annotation for annotation in annotations)
    return bool(annotations) and all({"label", "user"} <= set(one) for one in annotations or ())


def one_record_a_vote(tasks: Sequence[Record]) -> tuple[list[Record], list[str]]:
    """Also return the questions' names. A task that nobody answered keeps one record."""
    unanswered: Vote = None, None, {}
    votes = [list(_votes(task)) or [unanswered] for _, task in tasks]
    questions = list(dict.fromkeys(name for some in votes for *_, said in some for name in said))
    taken, records = {ITEM, LABELLER, VOTE, *questions}, []
    for (number, task), its_votes in zip(tasks, votes, strict=True):
        data = task.get("data")
        if not isinstance(data, dict):
            data = {key: value for key, value in task.items() if key not in (ITEM, "annotations")}
        item = {ITEM: task.get(ITEM, number)}
        item |= {f"data.{key}" if key in taken else key: value for key, value in data.items()}
        for labeller, vote, said in its_votes:
            records.append((number, item | said | {LABELLER: labeller, VOTE: vote}))
    return records, questions


def _annotations(task: dict[str, Any]) -> list[dict[str, Any]] | None:
    found = task.get("annotations", task.get("completions"))  # the word before Label Studio 1.0
    return found if isinstance(found, list) and all(isinstance(a, dict) for a in found) else None


def _votes(task: dict[str, Any]) -> Iterator[Vote]:
    by_user: dict[str, list[Any]] = defaultdict(list)
    for annotation in _annotations(task) or ():
        if "result" not in annotation:
            is_span = "start_offset" in annotation
            label = annotation if is_span else annotation.get("label")
            by_user[str(annotation.get("user"))].append(label)
        elif not annotation.get("was_cancelled") and not annotation.get("skipped"):
            who = annotation.get("completed_by")
            who = who.get("email") or who.get("id") if isinstance(who, dict) else who
            yield who, annotation.get("id"), _answers(annotation["result"])
    for user, labels in by_user.items():
        yield user, None, {"label": _plain(labels)}


def _answers(results: Any) -> dict[str, Any]:
    values = defaultdict(list)
    for result in results if isinstance(results, list) else ():
        if isinstance(result, dict) and "from_name" in result:  # a relation between spans has none
            values[str(result["from_name"])].append(result.get("value"))
    return {question: _plain(found) for question, found in values.items()}


def _plain(values: list[Any]) -> Any:
    labels = labels_in(values)
    return values if labels is None else labels if len(labels) > 1 else "".join(labels)
