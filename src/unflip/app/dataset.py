"""A table made ready for an audit: its classes, each row's labels, and the rows to learn from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from unflip._cells.text import distinct_folded, matches
from unflip._core.labels import MISSING
from unflip._core.types import IntArray, LabelArray
from unflip.app.classes import Classes, find_classes
from unflip.app.options import AuditOptions
from unflip.app.review.answers import Answers, holds_answers, read_answers
from unflip.app.tables import Table, read_table

WORKBOOK = "review.xlsx"


@dataclass(frozen=True)
class Dataset:
    """The user's table and all that is known of its labels. Codes cover every row of the table."""

    table: Table
    label_column: str
    verified_column: str | None
    group_column: str | None
    ignored: frozenset[str]
    classes: Classes
    merged: dict[str, list[str]]  # each class's other spellings
    given: IntArray
    verified: IntArray  # from the answers, else from the verified column
    answers: Answers

    @classmethod
    def read(cls, options: AuditOptions) -> Self:
        """Read the table, with the answers in the output folder and those that were passed."""
        table = read_table(options.source, [options.label])
        label = table.find(options.label)
        checked, group = (name and table.find(name) for name in (options.verified, options.group))
        if label in (checked, group):
            raise ValueError(f"{label!r} is the label column. --verified and --group need another.")
        ignored = frozenset(map(table.find, options.ignore))
        columns = {name: table[name] for name in (label, checked) if name}
        classes, merged = find_classes(columns, options.spellings)

        earlier = [path for path in [options.out / WORKBOOK] if holds_answers(path)]
        answers = read_answers([*earlier, *options.answers], table, classes, checked)
        verified = answers.codes
        if checked:
            verified = np.where(verified == MISSING, classes.encode(table[checked]), verified)
        given = classes.encode(table[label])
        return cls(table, label, checked, group, ignored, classes, merged, given, verified, answers)

    @cached_property
    def best_known(self) -> IntArray:
        """The verified label where there is one, else the given one."""
        return np.where(self.verified == MISSING, self.given, self.verified)

    @cached_property
    def audited(self) -> IntArray:
        """The positions of the rows that have a label."""
        return np.flatnonzero(self.best_known != MISSING)

    @cached_property
    def unlabelled(self) -> IntArray:
        """The positions of the other rows."""
        return np.flatnonzero(self.best_known == MISSING)

    @cached_property
    def audited_data(self) -> Any:
        """The audited rows' cells."""
        return self.table.data.take(self.audited) if len(self.unlabelled) else self.table.data

    def label_arguments(self) -> dict[str, Any]:
        """Return the audited rows' labels as the library's keyword arguments."""
        arguments = {"y": self._values(self.given)}
        if np.any(self.verified != MISSING):
            arguments["y_verified"] = self._values(self.verified)
        if len(self.answers.rows):
            arguments["inclusion_probability"] = self.answers.inclusion_probability[self.audited]
        return arguments

    def groups(self) -> IntArray | None:
        """Return the audited rows' groups. A row with an empty cell is a group of its own."""
        if not self.group_column:
            return None
        values, rows = distinct_folded(self.audited_data[self.group_column])
        if len(values) == 1:
            raise ValueError(f"--group needs a column that varies; {self.group_column!r} does not.")
        return np.where(matches(values, ".")[rows], rows, len(values) + np.arange(len(rows)))

    def _values(self, codes: IntArray) -> LabelArray:
        codes, values = codes[self.audited], self.classes.values
        return (
            np.where(codes == MISSING, np.array(None), values[codes])
            if MISSING in codes
            else values[codes]
        )
