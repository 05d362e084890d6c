"""A table in memory, and its columns by the names that users type."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from unflip._cells.text import Cells
from unflip._core.labels import describe
from unflip._core.types import IntArray
from unflip.app.limits import MAX_COLUMNS, check_limit

BATCH_CELLS = 500_000


@dataclass(frozen=True)
class Table:
    """Rows of a file. Cells are text as written, except Parquet's, which keep their types."""

    file_name: str
    data: Any  # an Arrow table
    row_numbers: IntArray  # as a spreadsheet would show them
    delimiter: str | None = None
    is_typed: bool = False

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
        if self.data.schema.get_field_index(name) >= 0:
            return name
        found = [column for column in self.names if name_key(column) == name_key(name)]
        if len(found) == 1:
            return found[0]
        raise ValueError(
            f"{self.file_name} has no column {name!r}. "
            f"The nearest are {describe(nearest(name, self.names))}."
        )

    def find_any(self, names: Sequence[str]) -> None:
        """Raise unless at least one of `names` is a column."""
        if set(map(name_key, names)).isdisjoint(map(name_key, self.names)):
            self.find(names[0])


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
