"""From rows of text to a table: name the columns, skip what is not data, and batch the rest."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unflip.app.limits import MAX_CELL_LENGTH, check_limit
from unflip.app.options import Source
from unflip.app.tables.header import HEAD_ROWS, find_header, is_header
from unflip.app.tables.table import Table, batch_rows, column_names, numbered_names
from unflip.app.terminal import count

SAMPLE_ROWS = 2_000  # that tell a header from data: enough to hold each of many classes twice
Row = tuple[int, list[str]]  # its number in the file, and its cells


def read_grid(
    rows: Iterator[Row], expected: Sequence[str], source: Source, delimiter: str | None = None
) -> Iterator[Table]:
    """Yield the table that stands in a grid of text."""
    file_name, notes = source.path.name, []
    rows = (row for row in rows if any(map(str.strip, row[1])))
    head = list(islice(rows, HEAD_ROWS))
    if not head:
        return
    at, _ = find_header([cells for _, cells in head], expected)
    first = head[at][1]
    head += islice(rows, min(SAMPLE_ROWS, batch_rows(len(first))))
    below = [cells for _, cells in head[at + 1 :]]
    if is_header(first, below, expected, source):
        names = column_names(first, file_name)
        n_cells = max(column for column, name in enumerate(first, 1) if name.strip())
        lengths = {len(cells) for cells in below if cells != first}
        if len(lengths) == 1 and (length := lengths.pop()) < n_cells:
            notes.append(
                f"The rows end before the column {names[length]!r}, which counts as empty."
            )
            n_cells = length
        # Files that were joined end to end repeat their header.
        rows = (row for row in chain(head[at + 1 :], rows) if row[1] != first)
    else:
        n_cells = mode(len(cells) for _, cells in head)
        names = column_names(numbered_names(n_cells), file_name)
        start = next(at for at, (_, cells) in enumerate(head) if len(cells) == n_cells)
        if start:
            notes.append(f"The table starts in row {head[start][0]}; those above are left out.")
        rows = chain(head[start:], rows)
    for batch in in_batches(_padded(rows, names, n_cells, file_name), names, file_name):
        yield replace(batch, delimiter=delimiter, notes=tuple(notes))


def in_batches(rows: Iterable[Row], names: list[str], file_name: str) -> Iterator[Table]:
    """Gather rows that have one cell a name into tables of a bounded size."""
    rows = iter(rows)
    while True:
        numbers: list[int] = []
        cells: list[str] = []
        for number, row in islice(rows, batch_rows(len(names))):
            numbers.append(number)
            cells += row
        if not numbers:
            return
        flat = pa.array(cells, pa.large_string())
        lengths = pc.utf8_length(flat).to_numpy()
        where = f"A cell in row {numbers[lengths.argmax() // len(names)]} of {file_name}"
        check_limit(lengths.max(), MAX_CELL_LENGTH, where, "characters")
        columns = [flat.take(np.arange(at, len(flat), len(names))) for at in range(len(names))]
        yield Table(file_name, pa.table(columns, names), np.array(numbers))


def _padded(rows: Iterable[Row], names: list[str], least: int, file_name: str) -> Iterator[Row]:
    """Give each row one cell a name. It must bring `least` cells, and no value beyond the names."""
    width = len(names)
    for number, cells in rows:
        if len(cells) != width:
            if len(cells) < least or any(map(str.strip, cells[width:])):
                raise ValueError(
                    f"Row {number} of {file_name} has {count(len(cells), 'cell')}, but the table "
                    f"has {least}. Look for a missing cell, or a separator in text without quotes."
                )
            cells = (cells + [""] * width)[:width]
        yield number, cells
