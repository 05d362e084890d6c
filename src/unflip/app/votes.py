"""Several labels an item: a column for each labeller, or a row for each vote."""

import re
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from unflip._cells.text import Cells, as_text, distinct, is_filled, is_plain, tidy
from unflip._core.labels import MISSING, describe
from unflip._core.types import IntArray
from unflip._core.votes import Votes
from unflip.app.classes import Classes, find_classes
from unflip.app.options import AuditOptions
from unflip.app.tables import Table

PLURALITY = "plurality_vote"
UNNAMED = "(unnamed)"
MOST_VARYING = 0.05  # of the items with several rows, in a column that describes items
# A table looks like votes if its items have so many rows, nearly all by different labellers.
LEAST_ROWS_AN_ITEM, LEAST_ITEMS, LEAST_DISTINCT_PAIRS = 1.5, 10, 0.95
FEW_COLUMNS = 6  # in a wider table, only a column that is named like an item is tried as one
_ITEM = re.compile(r"(^|[\W_])(id|item|task|question|unit)$|(item|task|question|hit|doc)id$", re.I)
_LABELLER = re.compile(r"worker|annotator|labell?er|\brater|\bcoder|judge|turker|contributor", re.I)


@dataclass(frozen=True)
class Ballots:
    """A table with one row an item, and the votes on each row."""

    table: Table  # with the column `PLURALITY`
    cells: dict[str, Cells]  # every label as it was written, under one name
    columns: tuple[str, ...]  # those of the table that hold votes or their labellers
    classes: Classes
    votes: Votes  # of positions in `classes`

    @classmethod
    def read(cls, table: Table, options: AuditOptions) -> Self | None:
        """Gather the votes. Return None for a table of one label an item by no known labeller."""
        labels = list(dict.fromkeys(map(table.find, options.labels)))
        item, labeller, verified, group = (
            table.find(name) if name else None
            for name in (
                options.item or table.item,
                options.labeller or table.labeller,
                options.verified,
                options.group,
            )
        )
        if labeller is None and len(labels) == 1:
            _refuse_unnamed_votes(table, labels[0], item, options)
            return None
        if labeller and len(labels) > 1:
            raise ValueError(
                "Pass either --label for each labeller's column, or one --label with --labeller."
            )
        if twice := {*labels, labeller} & {item, verified, group} - {None} or {labeller} & {
            *labels
        }:
            raise ValueError(f"{min(map(str, twice))!r} is named by two options. Give it one role.")
        cells = {", ".join(labels): pa.concat_arrays([as_text(table[name]) for name in labels])}
        classes, _ = find_classes(cells, options.spellings, options.unlabelled)
        codes = classes.encode(*cells.values())
        label = pd.arrays.IntegerArray(codes, codes == MISSING)
        like = table[labels[0]] if table.is_typed else None
        if labeller is None:
            wide = dict(zip(labels, np.split(codes, len(labels)), strict=True))
            votes = Votes.from_wide(wide, abstain=MISSING)
        else:
            if item is None:
                _refuse_unnamed_votes(table, labels[0], item, options)
            rows = np.arange(len(table)) if item is None else _item_rows(table, item)
            votes = Votes(rows, _labellers(table[labeller]), label)
            if item is not None:
                table = _by_item(table, rows, {labels[0], labeller}, verified, [item, group])
        plurality = classes.decode(np.append(votes.classes, MISSING)[votes.plurality], like)
        data = table.data.select([name for name in table.names if name != PLURALITY])
        table = replace(table, data=data.append_column(PLURALITY, plurality))
        columns = tuple(name for name in (*labels, labeller) if name and name in table.names)
        return cls(table, cells, columns, classes, votes)

    def named(self, classes: Classes) -> Votes:
        """Return the votes in the names of these classes, to which answers may have added."""
        votes = copy(self.votes)
        votes.classes = classes.values[classes.encode(pa.array(self.classes.names))[votes.classes]]
        return votes


def as_lists(votes: Votes) -> Any:
    """Return an Arrow column with each row's list of labellers and labels, as text."""
    columns = (votes.labeller_codes, votes.labellers), (votes.label_codes, votes.classes)
    parts = [
        pa.DictionaryArray.from_arrays(codes, list(map(str, names))) for codes, names in columns
    ]
    pairs = pa.StructArray.from_arrays(parts, names=["labeller", "label"])
    return pa.LargeListArray.from_arrays(votes.starts, pairs)


def _tidy_values(cells: Cells) -> tuple[Cells, IntArray]:
    """Return a column's distinct values, less stray spaces, in order of first appearance."""
    written, rows = distinct(as_text(cells))
    values, merged = distinct(tidy(written))
    return values, merged[rows]


def _labellers(cells: Cells) -> "pd.Categorical":
    values, rows = _tidy_values(cells)
    names = pd.Categorical([name or UNNAMED for name in values.to_pylist()])
    return names.take(rows)


def _item_rows(table: Table, item: str) -> IntArray:
    values, rows = _tidy_values(table[item])
    if (is_empty := ~is_filled(values)[rows]).any():
        raise ValueError(
            f"{item!r} is empty in row {table.row_numbers[is_empty.argmax()]}. Every vote needs "
            "the item that it is on."
        )
    return rows


def _by_item(
    table: Table, rows: IntArray, votes: set[str], verified: str | None, kept: Sequence[str | None]
) -> Table:
    """Keep a row for each item, with the columns that describe items and not votes."""
    n_shared = np.count_nonzero(np.bincount(rows) > 1)
    first, columns, varying = np.unique(rows, return_index=True)[1], {}, []
    for name in (name for name in table.names if name not in votes):
        cells = table[name]
        source, clashes = _first_filled(cells, rows) if is_plain(cells) else (first, first[:0])
        if name == verified and len(clashes):
            numbers = table.row_numbers[[source[rows[clashes[0]]], clashes[0]]]
            raise ValueError(
                f"Rows {numbers[0]} and {numbers[1]} are about one item, but differ in {name!r}. "
                "Give an item one verified label."
            )
        if name in kept or len(np.unique(rows[clashes])) <= MOST_VARYING * n_shared:
            columns[name] = cells.take(source)
        else:
            varying.append(name)
    notes = [f"Left out, as they differ between an item's votes: {describe(varying)}."]
    return replace(
        table,
        data=pa.table(columns),
        row_numbers=table.row_numbers[first],
        notes=(*table.notes, *notes * bool(varying)),
        bookkeeping=table.bookkeeping & set(columns),
        answers=(),
    )


def _first_filled(cells: Cells, rows: IntArray) -> tuple[IntArray, IntArray]:
    """Return where each item's cell is first filled in, and the rows that say something else."""
    values, codes = _tidy_values(cells)
    filled = np.flatnonzero(is_filled(values)[codes])
    source = np.empty(rows.max() + 1, np.intp)
    source[rows] = np.arange(len(rows))
    first = np.full(len(source), len(rows))
    np.minimum.at(first, rows[filled], filled)
    source = np.where(first < len(rows), first, source)
    return source, filled[codes[filled] != codes[source[rows[filled]]]]


def _refuse_unnamed_votes(
    table: Table, label: str, item: str | None, options: AuditOptions
) -> None:
    """Raise if each row seems to be a vote. Columns that an option names are taken as meant."""
    meant = (*options.ignore, *options.use, options.group, options.verified, label)
    names = set(table.names) - {table.find(name) for name in meant if name}
    columns = [name for name in table.names if name in names and is_plain(table[name])]
    named = [name for name in columns if _ITEM.search(name) and not _LABELLER.search(name)]
    for candidate in [item] if item else named or columns * (len(columns) <= FEW_COLUMNS):
        others = [name for name in columns if name != candidate]
        if labeller := _find_labeller(table, label, candidate, others, candidate in (item, *named)):
            raise ValueError(
                f"{table.file_name} looks like a row for each vote: rows with the same "
                f"{candidate!r} differ in {labeller!r} and in their label. To merge the votes, "
                f'pass --labeller "{labeller}" --id "{candidate}". If each row is an item of its '
                f'own, pass --group "{candidate}".'
            )


def _find_labeller(
    table: Table, label: str, item: str, others: list[str], is_named: bool
) -> str | None:
    values, rows = _tidy_values(table[item])
    if not LEAST_ITEMS <= len(values) <= len(rows) / LEAST_ROWS_AN_ITEM:
        return None

    def varies(name: str) -> bool:
        return len(_first_filled(table[name], rows)[1]) > 0

    likely = [name for name in others if _LABELLER.search(name)]
    if not (is_named and likely):
        # With one name to go by, all that varies within an item must be the labeller.
        varying = list(islice(filter(varies, others), 2))
        likely = varying if len(varying) == 1 and (is_named or varying == likely) else []
    for name in likely * varies(label):
        voters, codes = _tidy_values(table[name])
        n_pairs = len(np.unique(rows.astype(np.int64) * len(voters) + codes))
        if len(voters) < len(rows) / 2 and n_pairs >= LEAST_DISTINCT_PAIRS * len(rows):
            return name
    return None
