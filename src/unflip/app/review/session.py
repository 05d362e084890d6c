"""A review that goes on between two audits: what to ask, and where the answers go.

Here a row is its position in the last audit.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from unflip._core.encoding import MISSING
from unflip._core.estimate import Estimate
from unflip._core.types import Seed
from unflip.app.review.answers import Answers, new_classes
from unflip.app.review.log import Entry, Kind, Log
from unflip.app.review.rounds import describe_plan
from unflip.app.review.saved_rows import Row, SavedRows
from unflip.app.review.tally import Again, Tally
from unflip.app.review.typed import known_name, new_class

if TYPE_CHECKING:
    from unflip.app.audit import Outcome
    from unflip.audit import LabelAudit

_SECOND_LOOKS = (Again.DISPUTED, Again.SURPRISING)


class Question(NamedTuple):
    """A row to ask about."""

    row: int
    round: int
    likely: tuple[str, ...]  # the likeliest class first
    again: str  # why it is asked again, or empty


class Answer(NamedTuple):
    """An answer that stands."""

    row: int
    reviewer: str
    kind: Kind
    label: str
    time: str


def finish(folder: Path) -> Outcome:
    """Run the folder's audit again, with all the answers so far."""
    from unflip.app.audit import run_audit

    return run_audit(Session(folder).options)


class Session:
    """The rows of a folder's last audit, and its log. Threads may share one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._rows = rows = SavedRows(folder)
        self.file_name, self.options = rows.file_name, rows.options
        self._classes, self._edition = rows.classes, rows.edition
        self._positions = {serial: at for at, serial in enumerate(rows.edition.serials.tolist())}
        self._log = Log(folder)
        self._tally = Tally(self._log)
        self._known: tuple[int, Answers] | None = None

    def latest(self) -> Session:
        """Return a new session if an audit has run since. This one's answers still count."""
        if self._rows.is_stale():
            with suppress(ValueError):  # the results are being replaced just now
                return Session(self._folder)
        return self

    def revision(self) -> int:
        """Return a number that grows with every answer and every round."""
        return self._log.revision()

    def classes(self) -> tuple[str, ...]:
        """Return the classes' names, with those that answers have added."""
        self._tally.refresh()
        return (*self._classes.names, *new_classes(self._tally, self._classes))

    def serial(self, row: int) -> int:
        """Return the number that stays with a row from one audit to the next."""
        if not 0 <= row < len(self._positions):
            raise ValueError(f"There is no row at position {row}.")
        return int(self._edition.serials[row])

    def position(self, serial: int) -> int:
        """Return the row that has this serial number."""
        if serial not in self._positions:
            raise ValueError("That row is no longer in the table.")
        return self._positions[serial]

    def row(self, row: int) -> Row:
        """Return what there is to show of a row."""
        return self._rows[row]

    def pending(self) -> list[Question]:
        """Return the rows to ask again, then the open rows of the latest round in order."""
        answers, number = self._answers(), self._log.last_round()
        again = [self.question(row) for row in answers.again if not self._was_put_off(row)]
        drawn = ((self._positions.get(draw.row), draw) for draw in self._log.draws(number))
        return again + [
            Question(row, number, draw.likely, "")
            for row, draw in drawn
            if row is not None and row not in answers.rows
        ]

    def question(self, row: int) -> Question:
        """Return the question about any row that has been drawn."""
        answers, draws = self._answers(), self._log.draws_of(self.serial(row))
        entries = answers.rows[row].entries if row in answers.rows else ()
        if not (entries or draws):
            raise ValueError(f"Row {self._rows[row].number} has not been drawn for review.")
        number, reason = entries[0].round if entries else max(draws), answers.again.get(row)
        return Question(
            row,
            number,
            draws[number].likely if number in draws else (),
            str(reason) if reason in _SECOND_LOOKS else "",
        )

    def answer(
        self, row: int, reviewer: str, kind: Kind, label: str = "", round: int | None = None
    ) -> None:
        """Record an answer. It is on the disk when this returns."""
        question, serial = self.question(row), self.serial(row)
        kind, label = self._named(Kind(kind), label)
        if standing := self._answers().rows.get(row):  # a second look keeps the row's own draw
            number, chance = standing.entries[0].round, standing.entries[0].chance
        else:
            draws = self._log.draws_of(serial)
            number = round if round is not None and round in draws else question.round
            chance = draws[number].chance
        settles = row in self._answers().again and kind is not Kind.SKIPPED
        self._log.add_entries([Entry(serial, kind, label, reviewer, number, chance, settles)])

    def withdraw(self, row: int, reviewer: str) -> None:
        """Take back a reviewer's last answer on a row."""
        if standing := self._answers().rows.get(row):
            last = standing.entries[-1]
            self._log.add_entries(
                [Entry(last.row, Kind.WITHDRAWN, "", reviewer, last.round, last.chance)]
            )

    def history(self, reviewer: str | None = None) -> list[Answer]:
        """Return the standing answers of one reviewer or of all, the newest first."""
        found = [
            Answer(row, entry.reviewer, entry.kind, entry.label, entry.time)
            for row, standing in self._answers().rows.items()
            for entry in standing.entries
            if reviewer in (None, entry.reviewer)
        ]
        return sorted(found, key=lambda answer: answer.time)[::-1]

    def n_answers(self) -> int:
        """Return how many rows have an answer."""
        return len(self._answers())

    def figures(self) -> list[tuple[int, Estimate[float]]]:
        """Return the wrong labels left after each number of answers, the oldest first."""
        return self._log.figures()

    def audit(self) -> LabelAudit:
        """Return the audit with all the answers so far. A new class waits for `finish`."""
        return self._audit_with(self._answers())

    def draw(self, n: int, random_state: Seed = None) -> LabelAudit:
        """Draw `n` rows in the place of those that are still open; return the audit that did."""
        answers, edition = self._answers(), self._edition  # more may come meanwhile
        audit = self._audit_with(answers)
        plan = audit.plan_verification(n, random_state)
        drawn, draws = describe_plan(plan, audit, edition.name, edition.serials, answers.asked)
        # Under a name of its own, or a plan that was drawn before would not become the latest.
        self._log.add_round(replace(drawn, name=f"{drawn.name}-{self.revision()}"), draws)
        if audit.is_measured:
            self._log.add_figure(audit.n_verified, audit.errors_left)
        return audit

    def _audit_with(self, answers: Answers) -> LabelAudit:
        verified = np.where(answers.codes == MISSING, self._rows.checked, answers.codes)
        chance = answers.inclusion_probability(verified != MISSING)
        values = np.array([*self._classes.values.tolist(), None])[verified]
        return self._saved_audit.with_answers(values, chance).skipping(answers.unanswered)

    @cached_property
    def _saved_audit(self) -> LabelAudit:
        from unflip.app.dataset import Dataset
        from unflip.app.findings import find

        dataset = Dataset.read(self.options)
        if dataset.edition.name != self._edition.name:
            raise ValueError(f"{self.file_name} has changed. Run the audit again.")
        return find(dataset).audit

    def _answers(self) -> Answers:
        with self._tally.lock:
            self._tally.refresh()
            if self._known is None or self._known[0] != self._tally.n_read:
                answers = Answers(self._tally, self._edition, self._classes)
                self._known = self._tally.n_read, answers
            return self._known[1]

    def _named(self, kind: Kind, label: str) -> tuple[Kind, str]:
        """Spell a class as it is known. It counts as new unless the table itself has it."""
        if kind not in (Kind.CLASS, Kind.NEW_CLASS):
            return kind, ""
        classes = replace(self._classes, names=self.classes())
        if kind is Kind.CLASS and known_name(label, classes) is None:
            raise ValueError(f"{label!r} is not a class.")
        try:
            name = new_class(label, classes).label
        except ValueError as error:
            raise ValueError(f"This is {error}") from None
        return Kind.CLASS if name in self._edition.classes else Kind.NEW_CLASS, name

    def _was_put_off(self, row: int) -> bool:
        with self._tally.lock:
            last = self._tally.entries[self.serial(row)][-1:]
        return any(entry.kind is Kind.SKIPPED and not entry.workbook for entry in last)
