"""The standing answers laid over today's rows, and what they can still measure."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from unflip._core.encoding import MISSING
from unflip._core.types import BoolArray, FloatArray, IntArray
from unflip.app.classes import Classes
from unflip.app.review.identity import locate, relabelled_as
from unflip.app.review.log import Edition, Kind
from unflip.app.review.tally import FIRM, Again, Standing, Tally
from unflip.app.review.typed import Typed

# With more of the unchecked labels rewritten, a sample of the old ones no longer speaks for them.
MOST_RELABELLED = 0.02
# With more answers against a confident model than a reviewer's slips explain, the model is wrong.
FEW_SLIPS, SLIP_RATE = 2, 0.03
_NO_ROWS = np.zeros(0, np.intp)


@dataclass(frozen=True)
class Changes:
    """How the table differs from the one that the latest answers were drawn from."""

    added: IntArray
    relabelled: IntArray  # positions of rows without an answer
    n_removed: int
    ends_measurement: bool


class Answers:
    """What reviewers have said of each row. Arrays cover the rows of `edition`, in its order."""

    def __init__(self, tally: Tally, edition: Edition, classes: Classes) -> None:
        self._log, self._edition, self._classes = tally.log, edition, classes
        self._labels = relabelled_as(edition, classes)
        with tally.lock:
            standing, self._expected = dict(tally.rows), dict(tally.expected)
            self._latest = tally.latest_round()
        positions = locate(np.array(list(standing), np.intp), edition.serials).tolist()
        self.rows: dict[int, Standing] = dict(zip(positions, standing.values(), strict=True))
        self.rows.pop(MISSING, None)
        gone = (found for at, found in zip(positions, standing.values(), strict=True) if at < 0)
        self.n_lost = sum(found.kind is not Kind.SKIPPED for found in gone)
        self.asked = np.array(list(self.rows), np.intp)
        self.codes: IntArray = np.full(len(edition.serials), MISSING)
        if self.rows:
            labels = pa.array([found.label for found in self.rows.values()])
            self.codes[self.asked] = classes.encode(labels)

    def __len__(self) -> int:
        return len(self.rows) - len(self.of_kind(Kind.SKIPPED))

    def of_kind(self, kind: Kind) -> IntArray:
        """Return the positions of the undisputed rows with this kind of answer."""
        rows = (at for at, s in self.rows.items() if s.kind is kind and not s.is_disputed)
        return np.array(sorted(rows), np.intp)

    @cached_property
    def unanswered(self) -> IntArray:
        """The positions of the rows that were asked about and got no class."""
        return np.extract(self.codes[self.asked] == MISSING, self.asked)

    @cached_property
    def again(self) -> dict[int, Again]:
        """The rows to ask about again, and why."""
        named = self.of_kind(Kind.CLASS)
        reasons = {
            Again.DISPUTED: [at for at, found in self.rows.items() if found.is_disputed],
            Again.SURPRISING: self._surprising(named),
            Again.CLASS_GONE: named[self.codes[named] == MISSING],
            Again.BLANK: self.of_kind(Kind.SKIPPED),
        }
        return {int(at): reason for reason, rows in reasons.items() for at in sorted(rows)}

    def why_again(self, row: int) -> str:
        """Say why a row is asked again; nothing if it is not."""
        if row not in self.again:
            return ""
        entries = (entry for entry in self.rows[row].entries if entry.kind in FIRM)
        said = " and ".join(f"{str(Typed(e.kind, e.label))!r} by {e.reviewer}" for e in entries)
        return {
            Again.DISPUTED: f"answered {said}",
            Again.SURPRISING: f"answered {said}, against both the label and a confident model",
            Again.CLASS_GONE: f"answered {said}, which is no longer a class",
            Again.BLANK: "left blank",
        }[self.again[row]]

    @cached_property
    def changes(self) -> Changes:
        """What has happened to the table since the latest answers were asked for."""
        if not self._latest:
            return Changes(_NO_ROWS, _NO_ROWS, 0, False)
        return self._changes_since(self._log.round(self._latest).edition)

    @cached_property
    def labels_when_asked(self) -> IntArray:
        """The labels, with those put back that have been set to their answers since.

        Otherwise the checked rows would look faultless, and vouch for the unchecked ones.
        """
        labels, editions = self._labels.copy(), self._log.round_editions()
        asked_in = np.array([editions[s.entries[0].round] for s in self.rows.values()], str)
        for name in set(asked_in.tolist()) - {self._edition.name}:
            if not self._changes_since(name).ends_measurement:
                rows, before = self.asked[asked_in == name], self._labels_in(name)
                is_class = (before[rows] != MISSING) & (before[rows] < len(self._classes))
                rows = rows[is_class & (labels[rows] == self.codes[rows])]
                labels[rows] = before[rows]
        return labels

    @cached_property
    def mended(self) -> IntArray:
        """The positions of the rows whose labels were put back."""
        return np.flatnonzero(self.labels_when_asked != self._labels)

    def inclusion_probability(self, is_verified: BoolArray) -> FloatArray | None:
        """Return each row's chance of being verified, by the latest round that has an answer.

        The library weighs a round that is only partly answered.
        """
        if not self._latest:
            return None
        if self.changes.ends_measurement:
            return np.ones(len(is_verified))
        latest = self._log.round(self._latest)
        chance = np.where(is_verified, 1.0, latest.other_chance)
        chance[self.asked] = [found.entries[0].chance for found in self.rows.values()]
        rows = locate(latest.rows, self._edition.serials)
        chance[rows[rows != MISSING]] = latest.chances[rows != MISSING]
        unseen = np.union1d(self.changes.added, self.changes.relabelled)
        chance[unseen] = is_verified[unseen]
        return chance

    def _surprising(self, named: IntArray) -> list[int]:
        """Return the rows whose one answer is neither their label nor a sure model's guess."""
        pairs = zip(named.tolist(), self._edition.serials[named].tolist(), strict=True)
        expected = {at: self._expected[row] for at, row in pairs if row in self._expected}
        against = [
            at
            for at, name in expected.items()
            if self.rows[at].label != name and self.codes[at] != self._labels[at]
        ]
        if len(against) > FEW_SLIPS + SLIP_RATE * len(expected):
            return []
        return [at for at in against if self.rows[at].is_first_look]

    def _labels_in(self, edition: str) -> IntArray:
        """Return the labels that today's rows had in an edition; `MISSING` if they had none."""
        before = self._log.edition(edition)
        there = locate(self._edition.serials, before.serials)
        return np.where(there == MISSING, MISSING, relabelled_as(before, self._classes)[there])

    def _changes_since(self, edition: str) -> Changes:
        before, serials = self._labels_in(edition), self._log.edition(edition).serials
        is_open = (self._labels != MISSING) & (self.codes == MISSING)
        was_there = is_open & (before != MISSING)
        relabelled = np.flatnonzero(was_there & (before != self._labels))
        return Changes(
            added=np.flatnonzero(is_open & ~was_there),
            relabelled=relabelled,
            n_removed=int(np.sum(locate(serials, self._edition.serials) == MISSING)),
            ends_measurement=bool(len(relabelled) > MOST_RELABELLED * was_there.sum()),
        )


def new_classes(tally: Tally, classes: Classes) -> list[str]:
    """Return the classes that answers have added to those of the table."""
    with tally.lock:
        names = sorted({s.label for s in tally.rows.values() if s.kind is Kind.NEW_CLASS})
    codes = classes.encode(pa.array(names, pa.string()))
    return [name for name, code in zip(names, codes, strict=True) if code == MISSING]
