"""A table in memory, and its columns by the names that users type."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unflip._cells.text import Cells
from unflip._core.encoding import describe
from unflip._core.types import IntArray
from unflip.app.limits import MAX_CELL_LENGTH, MAX_COLUMNS, check_limit

BATCH_CELLS, BATCH_ROWS = 500_000, 25_000


@dataclass(frozen=True)
class Table:
    """Rows of a file. Cells are text as written, unless the file stores them with a type."""

    file_name: str
    data: Any  # an Arrow table
    row_numbers: IntArray  # as a spreadsheet would show them
    delimiter: str | None = None
    is_typed: bool = False  # whether every column keeps its type, as in Parquet
    notes: tuple[str, ...] = ()  # what the user should know of how it was read
    # In a labelling tool's export: the columns that hold answers, and all that the tool added.
    answers: tuple[str, ...] = ()
    bookkeeping: frozenset[str] = frozenset()
    # Where each row is one vote: the columns that say on what, and whose.
    item: str | None = None
    labeller: str | None = None

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __getitem__(self, name: str) -> Cells:
        return self.data[self.find(name)]

    @property
    def names(self) -> list[str]:
        """The columns' names."""
        return list(self.data.column_names)

    def find(self, name: str) -> str:
        """Return the column that `name` means, whatever its letter case."""
        found = self.lookup(name)
        if found is None:
            raise ValueError(
                f"{self.file_name} has no column {name!r}. "
                + (
                    f"Its answers are in {describe(list(self.answers))}."
                    if self.answers
                    else f"The nearest are {describe(nearest(name, self.names))}."
                )
            )
        return found

    def find_any(self, names: Sequence[str]) -> None:
        """Raise unless at least one of `names` is a column."""
        if names and not any(map(self.lookup, names)):
            self.find(names[0])

    def lookup(self, name: str) -> str | None:
        """Find a column by its name, its number or the end of its dotted name; None if unclear."""
        if self.data.schema.get_field_index(name) >= 0:
            return name
        key, names = name_key(name), self.names
        position = column_number(name, len(names))
        for found in (
            [column for column in names if name_key(column) == key],
            [] if position is None else [names[position]],
            [column for column in names if name_key(column).endswith(f".{key}")],
            self.answers if key == "label" else [],
        ):
            if found:
                return found[0] if len(found) == 1 else None
        return None


def join_batches(batches: Sequence[Table]) -> Table:
    """Put a file's batches together."""
    data = pa.concat_tables(batch.data for batch in batches)
    row_numbers = np.concatenate([batch.row_numbers for batch in batches])
    return replace(batches[0], data=data, row_numbers=row_numbers)


def name_key(name: str) -> str:
    """Reduce a column's name to what stays when it is typed again."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def nearest(name: str, names: Sequence[str]) -> list[str]:
    """Return the few `names` that look most like `name`."""
    by_key = {name_key(other): other for other in names}
    return [by_key[key] for key in get_close_matches(name_key(name), by_key, n=3, cutoff=0)]


def column_names(header: Sequence[str], file_name: str) -> list[str]:
    """Check a header, and name the columns that have no name."""
    check_limit(len(header), MAX_COLUMNS, file_name, "columns")
    names = [name.strip() or f"(column {at})" for at, name in enumerate(header, 1)]
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{file_name} has {count} columns named {name!r}. Rename them.")
    return names


def numbered_names(n_columns: int) -> list[str]:
    """Name the columns of a file that has no header."""
    return [f"column_{number}" for number in range(1, n_columns + 1)]


def is_numbered(name: str) -> bool:
    """Whether this could be one of `numbered_names`."""
    return re.fullmatch(r"column_\d+", name) is not None


def column_number(name: str, n_columns: int) -> int | None:
    """Return the position, from 0, that a name such as `2` stands for; None for other names."""
    is_number = re.fullmatch(r"[1-9][0-9]{0,5}", name) and int(name) <= n_columns
    return int(name) - 1 if is_number else None


def batch_rows(n_columns: int) -> int:
    """Return how many rows to read at a time."""
    return max(min(BATCH_CELLS // max(n_columns, 1), BATCH_ROWS), 1)


def check_cell_lengths(data: pa.Table, file_name: str) -> None:
    """Refuse a table with a text that is past the limit."""
    for name, cells in zip(data.column_names, data.columns, strict=True):
        if cells.type in (pa.string(), pa.large_string()):
            longest = pc.max(pc.utf8_length(cells)).as_py() or 0
            where = f"A cell in column {name!r} of {file_name}"
            check_limit(longest, MAX_CELL_LENGTH, where, "characters")


def is_unnamed(name: str) -> bool:
    """Whether `column_names` made this name up."""
    return re.fullmatch(r"\(column \d+\)", name) is not None


def make_room(names: Sequence[str], reserved: Sequence[str]) -> list[str]:
    """Rename those of the user's columns that are named like ours."""
    taken = {*names, *reserved}
    renamed = []
    for name in names:
        if name_key(name) in map(name_key, reserved):
            while (name := f"{name} (input)") in taken:
                pass
            taken.add(name)
        renamed.append(name)
    return renamed
