"""The audited rows in the results folder, from which a review shows its first row at once.

This is no format to keep: any audit writes the file anew.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from unflip._cells.text import as_text
from unflip._core.encoding import MISSING
from unflip.app.classes import Classes
from unflip.app.invocation import options_from_json, options_to_json
from unflip.app.review.log import Edition, Log
from unflip.app.votes import as_lists

if TYPE_CHECKING:
    from unflip.app.dataset import Dataset

ROWS = ".review-rows.arrow"
VERSION = 2
_OWN = "serial", "number", "label", "checked", "picture", "votes"  # before the table's columns


class Row(NamedTuple):
    """What a reviewer is shown."""

    number: int  # as a spreadsheet would show it
    label: str
    cells: dict[str, str]
    picture: str  # a file's path, or empty
    votes: list[tuple[str, str]]  # each labeller's label, where there are several


def save_rows(folder: Path, dataset: Dataset) -> None:
    """Write what `SavedRows` reads."""
    rows, edition, content = dataset.audited, dataset.edition, dataset.content
    pictures = dataset.pictures or [""] * len(dataset.table)
    own = edition.serials, dataset.table.row_numbers, edition.labels, dataset.checked, pictures
    about = {
        "version": VERSION,
        "file_name": dataset.table.file_name,
        "options": options_to_json(dataset.options),
        "edition": edition.name,
        "classes": dataset.classes.names,
        "merges": dataset.classes.merges,
    }
    votes = pa.nulls(len(rows)) if dataset.votes is None else as_lists(dataset.votes[rows])
    table = pa.table(
        [*(pa.array(values).take(rows) for values in own), votes, *content.columns],
        names=[*_OWN, *content.column_names],
        metadata={"unflip": json.dumps(about)},
    )
    packing = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(str(folder / ROWS), table.schema, options=packing) as writer:
        writer.write_table(table)


class SavedRows:
    """The rows of a folder's last audit, by their positions in it, and its options."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / ROWS
        try:
            self._stamp = self._read_stamp()
            table = pa.ipc.open_stream(self._path.read_bytes()).read_all()
            about = json.loads(table.schema.metadata[b"unflip"])
        except (FileNotFoundError, NotADirectoryError, pa.ArrowException):
            about = {}
        if about.get("version") != VERSION:
            raise ValueError(
                f"{folder} holds no audit to review, or one by another release. Run `unflip "
                "audit`, which keeps any answers, and name the folder that it writes."
            )
        self.file_name: str = about["file_name"]
        self.options = options_from_json(about["options"], folder)
        self.classes = Classes(tuple(about["classes"]), about["merges"])
        serials, self._numbers, labels, self.checked = (c.to_numpy() for c in table.columns[:4])
        self._pictures, self._votes = table.columns[4 : len(_OWN)]
        self._content = table.select(range(len(_OWN), table.num_columns))
        names = Log(folder).edition(about["edition"]).classes
        self.edition = Edition(about["edition"], serials, labels, names)

    def __getitem__(self, row: int) -> Row:
        taken, label = self._content.slice(row, 1), self.edition.labels[row]
        return Row(
            int(self._numbers[row]),
            "" if label == MISSING else self.edition.classes[label],
            {name: as_text(taken[name])[0].as_py() for name in taken.column_names},
            self._pictures[row].as_py(),
            [(vote["labeller"], vote["label"]) for vote in self._votes[row].as_py() or ()],
        )

    def is_stale(self) -> bool:
        """Whether an audit has run since."""
        try:
            return self._read_stamp() != self._stamp
        except FileNotFoundError:  # it is being replaced
            return False

    def _read_stamp(self) -> tuple[int, int]:
        status = self._path.stat()
        return status.st_ino, status.st_mtime_ns
