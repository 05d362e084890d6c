"""What the columns of a labelling tool's export mean: item, labeller, answers and bookkeeping."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from unflip._cells.text import as_text, distinct, matches
from unflip._core.types import BoolArray
from unflip.app.tables.annotations import ITEM, LABELLER, VOTE
from unflip.app.tables.table import Table, name_key
from unflip.app.terminal import count

_LABEL_STUDIO = ("created_at", "updated_at", "lead_time", "agreement", "history", VOTE)
_PRODIGY = ("answer", "accept", "options", "config", "versions", "sessions", "flagged", "default")


def explain_export(table: Table, expected: Sequence[str]) -> Table:
    """Recognise a tool's export by its columns. Any other table stays as it is."""
    names = set(table.names)
    if {"HITId", "WorkerId", "AssignmentStatus"} <= names:
        return _mechanical_turk(table)
    if {"_input_hash", "_task_hash", "answer"} <= names:
        return _prodigy(table, "answer" in map(name_key, expected[:1]))
    if {ITEM, LABELLER, VOTE} <= names:
        return with_votes(table, ITEM, LABELLER, _LABEL_STUDIO)
    return table


def with_votes(table: Table, item: str, labeller: str, bookkeeping: Collection[str]) -> Table:
    """Mark a tool's own columns, and say that rows are votes if labellers share an item."""
    own = {item, labeller, *bookkeeping, *table.answers}.intersection(table.names)
    table = replace(table, bookkeeping=frozenset(own))
    if labeller not in own or len(distinct(as_text(table[item]))[0]) == len(table):
        return table
    return replace(table, item=item, labeller=labeller)


def _mechanical_turk(table: Table) -> Table:
    names = table.names
    table = replace(table, answers=tuple(name for name in names if name.startswith("Answer.")))
    is_rejected = matches(as_text(table["AssignmentStatus"]), "^Rejected$")
    table = _without_answers(table, is_rejected, "rejected assignment")
    own = [name for name in names if not name.startswith("Input.")]
    # With no column of input left, the file was edited, and the user's columns are among these.
    return with_votes(table, "HITId", "WorkerId", own if own != names else ["AssignmentStatus"])


def _prodigy(table: Table, is_yes_or_no: bool) -> Table:
    """`answer` accepts, rejects or ignores a task, which offers one `label` or several options."""
    names, answer = table.names, as_text(table["answer"])
    if is_yes_or_no or not {"accept", "label"} & set(names):
        item, column, is_void = "_task_hash", "answer", matches(answer, "^ignore$")
    else:
        item, column = "_input_hash", "accept" if "accept" in names else "label"
        is_void = ~matches(answer, "^accept$")
    table = replace(table, answers=(column,))
    table = _without_answers(table, is_void, "ignored task" if is_yes_or_no else "unaccepted task")
    own = [name for name in names if name[:1] == "_" or name.partition(".")[0] in _PRODIGY]
    labeller = "_annotator_id" if "_annotator_id" in names else "_session_id"
    return with_votes(table, item, labeller, own)


def _without_answers(table: Table, is_void: BoolArray, what: str) -> Table:
    if not is_void.any():
        return table
    data = table.data
    for name in table.answers:
        cells = pc.if_else(is_void, "", as_text(data[name]))
        data = data.set_column(table.names.index(name), name, cells)
    note = f"{count(int(np.sum(is_void)), what)} gave no label."
    return replace(table, data=data, notes=(*table.notes, note))
