"""A table made ready for an audit: its classes, each row's labels, and the rows to learn from."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from unflip._cells.text import distinct_folded, is_plain, matches
from unflip._core.encoding import MISSING
from unflip._core.types import IntArray, LabelArray
from unflip.app.labelled import LabelledTable, read_labelled
from unflip.app.options import AuditOptions
from unflip.app.review.answers import Answers, new_classes
from unflip.app.review.identity import identify, locate, refuse_other_table
from unflip.app.review.importing import Importer, workbooks_in
from unflip.app.review.log import Edition, Log
from unflip.app.review.tally import Tally


@dataclass(frozen=True)
class Dataset(LabelledTable):
    """The user's table and all that is known of its labels. Codes cover every row of the table."""

    edition: Edition
    importer: Importer
    workbooks: dict[str, int]  # how many answers each one held
    answers: Answers

    @classmethod
    def read(cls, options: AuditOptions) -> Self:
        """Read the table, and log the answers in the output folder's workbook and those passed."""
        found = read_labelled(options)
        options.out.mkdir(parents=True, exist_ok=True)
        tally = Tally(Log(options.out))
        edition = identify(tally.log, found)
        importer = Importer(tally, found, edition)
        paths = [*workbooks_in(options.out), *options.answers]
        workbooks = {str(path): importer.read(path) for path in paths}
        refuse_other_table(tally, edition, found.table)
        # The user's own probabilities have no column for a class that answers have added.
        if (added := new_classes(tally, found.classes)) and options.probabilities is None:
            found = found.with_classes(added)
        return cls(
            **{field.name: getattr(found, field.name) for field in fields(found)},
            edition=edition,
            importer=importer,
            workbooks=workbooks,
            answers=Answers(tally, edition, found.classes),
        )

    @property
    def log(self) -> Log:
        """The output folder's log of answers."""
        return self.importer.tally.log

    @property
    def given(self) -> IntArray:
        """The labels to audit. An answered row has the one that it was asked about with."""
        return self.answers.labels_when_asked if self.ballots is None else self.labels

    @cached_property
    def verified(self) -> IntArray:
        """The answer where there is one, else the verified column's label."""
        return np.where(self.answers.codes == MISSING, self.checked, self.answers.codes)

    @cached_property
    def unlearned_classes(self) -> list[str]:
        """The classes that answers have added, and that the audit does not know."""
        return new_classes(self.importer.tally, self.classes)

    @cached_property
    def content(self) -> Any:
        """The audited rows' cells to show. A report gets shared, so ignored ones stay out."""
        data, hidden = self.audited_data, {self.label_column, *self.set_aside}
        return data.select([n for n in data.column_names if n not in hidden and is_plain(data[n])])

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

    def among_audited(self, rows: IntArray) -> IntArray:
        """Turn positions in the table into positions in the audit, less the unlabelled rows."""
        positions = locate(rows, self.audited)
        return np.extract(positions != MISSING, positions)

    def label_arguments(self) -> dict[str, Any]:
        """Return the audited rows' labels as the library's keyword arguments."""
        arguments: dict[str, Any] = {
            "y": self._values(self.given) if self.votes is None else self.votes[self.audited]
        }
        if np.any(self.verified != MISSING):
            arguments["y_verified"] = self._values(self.verified)
            chance = self.answers.inclusion_probability(self.verified != MISSING)
            if chance is not None:
                arguments["inclusion_probability"] = chance[self.audited]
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
