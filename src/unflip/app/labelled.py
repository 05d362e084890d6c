"""A table as the options describe it: the part that each column plays, and the classes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from unflip._cells.text import Cells
from unflip._core.encoding import MISSING
from unflip._core.types import IntArray
from unflip._core.votes import Votes
from unflip.app.classes import Classes, find_classes
from unflip.app.options import AuditOptions
from unflip.app.pictures import picture_paths
from unflip.app.tables import Table, read_table
from unflip.app.unnamed_votes import note_other_labellers
from unflip.app.votes import PLURALITY, Ballots

RESULT_COLUMNS = (
    "suggested_label",
    "error_probability",
    "final_label",
    "final_label_source",
    "predicted_label",
    "predicted_probability",
)


@dataclass(frozen=True)
class LabelledTable:
    """A table with one row an item. Of several labels, the plurality stands as the label."""

    options: AuditOptions
    table: Table
    ballots: Ballots | None
    label_column: str
    verified_column: str | None
    group_column: str | None
    id_column: str | None
    ignored: frozenset[str]
    classes: Classes
    merged: dict[str, list[str]]  # each class's other spellings

    def with_classes(self, names: list[str]) -> Self:
        """Add classes that none of the table's columns has."""
        cells = _class_cells(self.table, self.ballots, self.label_column, self.verified_column)
        cells[""] = pa.array(names)  # no column has this name
        classes, _ = find_classes(cells, self.options.spellings, self.options.unlabelled)
        return replace(self, classes=classes)

    @cached_property
    def labels(self) -> IntArray:
        """The label column, as codes."""
        return self.classes.encode(self.table[self.label_column])

    @cached_property
    def checked(self) -> IntArray:
        """The verified column, as codes."""
        if self.verified_column is None:
            return np.full(len(self.table), MISSING)
        return self.classes.encode(self.table[self.verified_column])

    @cached_property
    def votes(self) -> Votes | None:
        """Each row's labels, where there are several."""
        return self.ballots.named(self.classes) if self.ballots else None

    @property
    def vote_columns(self) -> tuple[str, ...]:
        """The columns that hold votes or their labellers."""
        return self.ballots.columns if self.ballots else ()

    @cached_property
    def set_aside(self) -> dict[str, str]:
        """The columns that are neither learned from nor shown, each with the reason."""
        used = set(map(self.table.find, self.options.use))
        reasons: dict[str | None, str] = {
            **dict.fromkeys(set(RESULT_COLUMNS) - used, "result of an earlier run"),
            **dict.fromkeys(self.table.bookkeeping - used, "added by the labelling tool"),
            **dict.fromkeys(self.ignored, "ignored"),
            **dict.fromkeys(self.vote_columns, "votes"),
            self.verified_column: "verified labels",
        }
        return {name: reasons[name] for name in self.table.names if name in reasons}

    @cached_property
    def not_learned_from(self) -> dict[str, str]:
        """Those columns, and the ones that only say which row or group is which."""
        roles = {self.id_column: "identifier", self.group_column: "group"}
        return self.set_aside | {name: role for name, role in roles.items() if name}

    @cached_property
    def pictures(self) -> list[str] | None:
        """Each row's picture's path, if a column names pictures."""
        return picture_paths(self.table.data.drop_columns(self.ignored), self.options.source)


def read_labelled(options: AuditOptions) -> LabelledTable:
    """Read a table, and find the columns that the options name."""
    table = whole = read_table(options.source, options.labels)
    if ballots := Ballots.read(table, options):
        table = ballots.table
    label = PLURALITY if ballots else table.find(options.label)
    verified, group, item = (
        table.find(name) if name else None
        for name in (options.verified, options.group, options.item or table.item)
    )
    if label in (verified, group, item):
        raise ValueError(
            f"{label!r} is the label column. --verified, --group and --id need another."
        )
    if ballots is None:
        table = note_other_labellers(table, label, options, RESULT_COLUMNS)
    ignored = frozenset(map(whole.find, options.ignore)) & set(table.names)
    cells = _class_cells(table, ballots, label, verified)
    classes, merged = find_classes(cells, options.spellings, options.unlabelled)
    return LabelledTable(
        options, table, ballots, label, verified, group, item, ignored, classes, merged
    )


def _class_cells(
    table: Table, ballots: Ballots | None, label: str, verified: str | None
) -> dict[str, Cells]:
    cells = dict(ballots.cells) if ballots else {label: table[label]}
    return cells | ({verified: table[verified]} if verified else {})
