"""From rows of text to a table: name the columns, skip what is not data, and batch the rest."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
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


@dataclass(frozen=True)
class Layout:
    """How the rows of a grid become those of a table."""

    file_name: str
    names: list[str]
    header: list[str] | None
    least_cells: int
    notes: tuple[str, ...] = ()

    def batches(self, rows: Iterable[Row]) -> Iterator[Table]:
        """Yield the rows that hold data, each with one cell a name."""
        for batch in in_batches(self._padded(rows), self.names, self.file_name):
            yield replace(batch, notes=self.notes)

    def _padded(self, rows: Iterable[Row]) -> Iterator[Row]:
        width = len(self.names)
        for number, cells in filter(_is_filled, rows):
            if cells == self.header:  # files that were joined end to end repeat it
                continue
            if len(cells) != width:
                if len(cells) < self.least_cells or any(map(str.strip, cells[width:])):
                    raise ValueError(
                        f"Row {number} of {self.file_name} has {count(len(cells), 'cell')}, but "
                        f"the table has {self.least_cells}. Look for a missing cell, or a "
                        "separator in text without quotes."
                    )
                cells = (cells + [""] * width)[:width]
            yield number, cells


def read_head(
    rows: Iterator[Row], expected: Sequence[str], source: Source
) -> tuple[Layout, list[Row]]:
    """Take a batch of rows, and return their layout and those from the table's top down."""
    file_name, rows = source.path.name, filter(_is_filled, rows)
    head = list(islice(rows, HEAD_ROWS))
    if not head:
        raise ValueError(f"{file_name} has no rows of data.")
    at, _ = find_header([cells for _, cells in head], expected)
    first = head[at][1]
    head += islice(rows, max(at + 1 + batch_rows(len(first)) - len(head), 0))
    below = [cells for _, cells in head[at + 1 :]]
    if is_header(first, below[:SAMPLE_ROWS], expected, source):
        names = column_names(first, file_name)
        n_named = max(column for column, name in enumerate(first, 1) if name.strip())
        lengths = {len(cells) for cells in below if cells != first}
        if len(lengths) != 1 or (length := lengths.pop()) >= n_named:
            return Layout(file_name, names, first, n_named), head[at:]
        note = f"The rows end before the column {names[length]!r}, which counts as empty."
        return Layout(file_name, names, first, length, (note,)), head[at:]
    width = mode(len(cells) for _, cells in head)
    start = next(at for at, (_, cells) in enumerate(head) if len(cells) == width)
    note = f"The table starts in row {head[start][0]}; those above are left out."
    names = column_names(numbered_names(width), file_name)
    return Layout(file_name, names, None, width, (note,) if start else ()), head[start:]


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


def _is_filled(row: Row) -> bool:
    return any(map(str.strip, row[1]))
