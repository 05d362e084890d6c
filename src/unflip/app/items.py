"""From a row for each vote to a row for each item."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from unflip._cells.text import Cells, distinct_tidied, is_filled, is_plain
from unflip._core.encoding import describe
from unflip._core.types import IntArray
from unflip.app.tables import Table

MOST_VARYING = 0.05  # of the items with several rows, in a column that describes items


def item_rows(table: Table, item: str) -> IntArray:
    """Return each row's item, numbered in order of first appearance."""
    values, rows = distinct_tidied(table[item])
    if (is_empty := ~is_filled(values)[rows]).any():
        raise ValueError(
            f"{item!r} is empty in row {table.row_numbers[is_empty.argmax()]}. Every vote needs "
            "the item that it is on."
        )
    return rows


def by_item(
    table: Table, rows: IntArray, votes: set[str], verified: str | None, kept: Sequence[str | None]
) -> Table:
    """Keep a row for each item, with the columns that describe items and not votes."""
    n_shared = np.count_nonzero(np.bincount(rows) > 1)
    first, columns, varying = np.unique(rows, return_index=True)[1], {}, []
    for name in (name for name in table.names if name not in votes):
        cells = table[name]
        source, clashes = first_filled(cells, rows) if is_plain(cells) else (first, first[:0])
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


def first_filled(cells: Cells, rows: IntArray) -> tuple[IntArray, IntArray]:
    """Return where each item's cell is first filled in, and the rows that say something else."""
    values, codes = distinct_tidied(cells)
    filled = np.flatnonzero(is_filled(values)[codes])
    source = np.empty(rows.max() + 1, np.intp)
    source[rows] = np.arange(len(rows))
    first = np.full(len(source), len(rows))
    np.minimum.at(first, rows[filled], filled)
    source = np.where(first < len(rows), first, source)
    return source, filled[codes[filled] != codes[source[rows[filled]]]]
