"""A table made ready for an audit: its classes, each row's labels, and the rows to learn from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from unflip._cells.text import distinct_folded, is_plain, matches
from unflip._core.labels import MISSING
from unflip._core.types import IntArray, LabelArray
from unflip._core.votes import Votes
from unflip.app.classes import Classes, find_classes
from unflip.app.options import AuditOptions
from unflip.app.pictures import picture_paths
from unflip.app.review.answers import Answers, new_classes
from unflip.app.review.identity import identify, locate, refuse_other_table
from unflip.app.review.importing import Importer
from unflip.app.review.log import Edition, Log
from unflip.app.review.tally import Tally
from unflip.app.review.workbook import ANSWER, WORKBOOK
from unflip.app.tables import Table, read_table
from unflip.app.tables.folder import apart_from_labels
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
class Dataset:
    """The user's table and all that is known of its labels. Codes cover every row of the table."""

    options: AuditOptions
    table: Table
    label_column: str
    verified_column: str | None
    group_column: str | None
    id_column: str | None
    ignored: frozenset[str]
    classes: Classes
    merged: dict[str, list[str]]  # each class's other spellings
    checked: IntArray  # the verified column
    edition: Edition
    importer: Importer
    workbooks: dict[str, int]  # how many answers each one held
    answers: Answers
    votes: Votes | None  # where there are several labels a row; the label is then their plurality
    vote_columns: tuple[str, ...]

    @classmethod
    def read(cls, options: AuditOptions) -> Self:
        """Read the table, and log the answers in the output folder's workbook and those passed."""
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
        ignored = frozenset(map(whole.find, options.ignore)) & set(table.names)
        columns = dict(ballots.cells) if ballots else {label: table[label]}
        columns |= {verified: table[verified]} if verified else {}
        classes, merged = find_classes(columns, options.spellings, options.unlabelled)

        vote_columns = ballots.columns if ballots else ()
        options.out.mkdir(parents=True, exist_ok=True)
        tally = Tally(Log(options.out))
        edition = identify(
            tally.log,
            apart_from_labels(table, options.source.path)
            if options.source.path.is_dir()
            else table,
            classes,
            classes.encode(table[label]),
            labels=[label],
            id_column=item,
            ignored={*ignored, *table.bookkeeping, *vote_columns},
            results={label, verified or label, *RESULT_COLUMNS},
        )
        importer = Importer(tally, options.source, table, edition, classes, verified)
        own = [path for path in [options.out / WORKBOOK] if path.exists()]
        workbooks = {str(path): importer.read(path) for path in [*own, *options.answers]}
        refuse_other_table(tally, edition, table)
        # The user's own probabilities have no column for a class that answers have added.
        if (added := new_classes(tally, classes)) and options.probabilities is None:
            columns[f"{WORKBOOK} {ANSWER}"] = pa.array(added)
            classes, _ = find_classes(columns, options.spellings, options.unlabelled)
        return cls(
            options=options,
            table=table,
            label_column=label,
            verified_column=verified,
            group_column=group,
            id_column=item,
            ignored=ignored,
            classes=classes,
            merged=merged,
            checked=classes.encode(table[verified]) if verified else np.full(len(table), MISSING),
            edition=edition,
            importer=importer,
            workbooks=workbooks,
            answers=Answers(tally, edition, classes),
            votes=ballots.named(classes) if ballots else None,
            vote_columns=vote_columns,
        )

    @property
    def log(self) -> Log:
        """The output folder's log of answers."""
        return self.importer.tally.log

    @property
    def given(self) -> IntArray:
        """The labels to audit. An answered row has the one that it was asked about with."""
        if self.votes is not None:
            return self.classes.encode(self.table[self.label_column])
        return self.answers.labels_when_asked

    @cached_property
    def verified(self) -> IntArray:
        """The answer where there is one, else the verified column's label."""
        return np.where(self.answers.codes == MISSING, self.checked, self.answers.codes)

    @cached_property
    def unlearned_classes(self) -> list[str]:
        """The classes that answers have added, and that the audit does not know."""
        return new_classes(self.importer.tally, self.classes)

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
    def content(self) -> Any:
        """The audited rows' cells to show. A report gets shared, so ignored ones stay out."""
        data, hidden = self.audited_data, {self.label_column, *self.set_aside}
        return data.select([n for n in data.column_names if n not in hidden and is_plain(data[n])])

    @cached_property
    def pictures(self) -> list[str] | None:
        """Each row's picture's path, if a column names pictures."""
        return picture_paths(self.table.data.drop_columns(self.ignored), self.options.source)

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
        return positions[positions != MISSING]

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
