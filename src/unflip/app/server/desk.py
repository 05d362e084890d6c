"""Hand out rows, each to one person at a time, and take their answers.

The page names a row by its serial number, which stays with it when an audit that runs meanwhile
finds the table sorted or grown.
"""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from unflip.app.review.log import Kind
from unflip.app.review.session import Answer, Question, Session

Json: TypeAlias = dict[str, Any]

N_KEYS = 10  # the number keys: with no more classes than these, all are offered
LEASE_SECONDS = 150  # a browser may let a hidden tab speak only once a minute
GAP = 10  # answers before one person gets a row again, by when it is read afresh
GLIMPSE_LENGTH = 100
MOST_LISTED = 50


@dataclass
class _Seat:
    """A browser tab, and the rows that are kept for it. It is looking at the last."""

    rows: dict[int, int] = field(default_factory=dict)  # each with the round that drew it
    last_heard: float = 0


class Desk:
    """What the page asks for, as JSON. Before an answer, none of it tells a label or a guess."""

    def __init__(self, folder: Path) -> None:
        self.session = Session(folder)
        self.n_changes = self.n_finished = 0  # the latter, as of the last results
        self.changed = threading.Event()
        self._lock = threading.Lock()
        self._seats: defaultdict[str, _Seat] = defaultdict(_Seat)
        self._recent: defaultdict[str, deque[int]] = defaultdict(lambda: deque(maxlen=GAP))

    @property
    def has_news(self) -> bool:
        """Whether answers were given here since the results were written."""
        return self.n_changes > self.n_finished

    def next(self, seat: str, reviewer: str) -> Json:
        """Return the row that the seat holds, or else the plan's first that nobody does."""
        with self._serving(seat) as held:
            return {"question": self._next(held, reviewer)}

    def answer(self, seat: str, reviewer: str, row: int, round: int, kind: str, label: str) -> Json:
        """Save an answer, and return it with the row's label and the next row."""
        with self._serving(seat) as held:
            at = self.session.position(row)
            self.session.answer(at, reviewer, Kind(kind), label, round)
            held.pop(row, None)
            self._recent[reviewer].append(row)
            self._note_change()
            shown = self.session.row(at)
            saved = {"number": shown.number, "kind": kind, "label": label}
            saved |= {"given": shown.label, "votes": shown.votes}
            return {"saved": saved, "question": self._next(held, reviewer)}

    def undo(self, seat: str, reviewer: str, row: int) -> Json:
        """Take back the reviewer's last answer to a row, and return that row."""
        with self._serving(seat) as held:
            question = self.session.question(self.session.position(row))
            self.session.withdraw(question.row, reviewer)
            self._note_change()
            if (earlier := self._standing(question.row, reviewer)) is None:
                held[row] = question.round
            return {"question": self._ask(question, earlier)}

    def reopen(self, seat: str, reviewer: str, row: int) -> Json:
        """Return a row that was answered, for another answer."""
        with self._serving(seat):
            question = self.session.question(self.session.position(row))
            return {"question": self._ask(question, self._standing(question.row, reviewer))}

    def history(self, reviewer: str, most: int) -> Json:
        """Return the reviewer's latest answers, and the rows to ask again."""
        session = self.session
        answers = session.history(reviewer)
        again = [question for question in session.pending() if question.again][:MOST_LISTED]
        return {
            "answers": [_entry(session, a.row, kind=a.kind, label=a.label) for a in answers[:most]],
            "n_answers": len(answers),
            "again": [_entry(session, question.row, reason=question.again) for question in again],
        }

    def status(self, seat: str) -> Json:
        """Keep the seat's rows for it, and say how far the review has come."""
        with self._serving(seat):
            return {"n_answers": self.session.n_answers(), "revision": self.session.revision()}

    def picture(self, row: int) -> str:
        """Return the path of a row's picture, or an empty one."""
        session = self.session
        return session.row(session.position(row)).picture

    @contextmanager
    def _serving(self, seat: str) -> Iterator[dict[int, int]]:
        """Attend to one seat at a time, with the latest audit's table, and lend its rows."""
        with self._lock:
            self.session = self.session.latest()
            self._seats[seat].last_heard = time.monotonic()
            yield self._seats[seat].rows

    def _note_change(self) -> None:
        self.n_changes += 1
        self.changed.set()

    def _next(self, held: dict[int, int], reviewer: str) -> Json | None:
        for row, round in reversed(list(held.items())):
            try:
                question = self.session.question(self.session.position(row))
                return self._ask(question._replace(round=round))
            except ValueError:  # it has left the table
                del held[row]
        free, recent = self._free(), self._recent[reviewer]
        if not free:
            return None
        row = min(free, key=recent.__contains__)
        held[row] = free[row].round
        return self._ask(free[row])

    def _free(self) -> dict[int, Question]:
        """Return the open rows that nobody holds, in the plan's order."""
        for seat in self._seats.values():
            if time.monotonic() - seat.last_heard > LEASE_SECONDS:
                seat.rows.clear()
        held = {row for seat in self._seats.values() for row in seat.rows}
        pending = {self.session.serial(q.row): q for q in self.session.pending()}
        return {row: question for row, question in pending.items() if row not in held}

    def _standing(self, at: int, reviewer: str) -> Answer | None:
        return next((a for a in self.session.history(reviewer) if a.row == at), None)

    def _ask(self, question: Question, earlier: Answer | None = None) -> Json:
        shown = self.session.row(question.row)
        choices = classes = self.session.classes()
        if len(classes) > N_KEYS:
            # In the classes' own order, which does not tell the label from the model's guess.
            likely = [name for name in (shown.label, *question.likely) if name]
            offered = list(dict.fromkeys(likely))[: N_KEYS - 1]
            choices = tuple(name for name in classes if name in offered)
        return {
            "row": (row := self.session.serial(question.row)),
            "round": question.round,
            "number": shown.number,
            "cells": [cell for cell in shown.cells.items() if not _names(cell[1], shown.picture)],
            "picture": f"picture/{row}" if shown.picture else None,
            "choices": choices,
            "classes": classes,
            "is_again": bool(question.again),
            "answer": earlier and {"kind": earlier.kind, "label": earlier.label},
        }


def _names(text: str, picture: str) -> bool:
    """Whether a cell is the picture's path, whose folder or name often tells the label."""
    return bool(picture) and text.strip().endswith(Path(picture).name)


def _entry(session: Session, at: int, **fields: str) -> Json:
    shown = session.row(at)
    longest_first = sorted(shown.cells.values(), key=len, reverse=True)
    glimpse = " · ".join(longest_first)[:GLIMPSE_LENGTH]
    return {"row": session.serial(at), "number": shown.number, "glimpse": glimpse, **fields}
