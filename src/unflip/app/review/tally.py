"""What the log's entries come to for each row: one answer, or a reason to ask again."""

from collections import defaultdict
from enum import StrEnum
from threading import RLock
from typing import NamedTuple

from unflip.app.review.log import Entry, Kind, Log

FIRM = (Kind.CLASS, Kind.NEW_CLASS, Kind.NONE)
CONFIDENT = 0.95


class Again(StrEnum):
    """Why a row is asked again."""

    DISPUTED = "disputed"
    SURPRISING = "surprising"
    BLANK = "left blank"
    CLASS_GONE = "class gone"


class Standing(NamedTuple):
    """The entries on a row that count, one a reviewer, the latest last."""

    entries: tuple[Entry, ...]
    is_disputed: bool
    kind: Kind  # `UNSURE` while it is disputed
    label: str

    @property
    def is_first_look(self) -> bool:
        """Whether it rests on one person's first answer."""
        firm = [entry for entry in self.entries if entry.kind in FIRM]
        return len(firm) == 1 and not firm[0].settles


class Tally:
    """The standing answers by serial number, brought up to date by `refresh`."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self.entries: dict[int, list[Entry]] = defaultdict(list)  # less those withdrawn
        self.rows: dict[int, Standing] = {}
        self.n_read = 0
        self.lock = RLock()
        self.expected: dict[int, str] = {}  # the class that a model was confident of
        self.refresh()

    def refresh(self) -> None:
        """Read what has been added to the log."""
        with self.lock:
            for entry, draw in self.log.entries(self.n_read):
                self.n_read += 1
                self._add(entry)
                if draw and draw.confidence >= CONFIDENT:
                    self.expected.setdefault(entry.row, draw.likely[0])

    def latest_round(self) -> int:
        """Return the number of the newest round that has an answer, or 0."""
        return max((e.round for found in self.rows.values() for e in found.entries), default=0)

    def _add(self, entry: Entry) -> None:
        entries = self.entries[entry.row]
        if entry.kind is not Kind.WITHDRAWN:
            entries.append(entry)
        elif own := [at for at, other in enumerate(entries) if other.reviewer == entry.reviewer]:
            del entries[own[-1]]
        if entries:
            self.rows[entry.row] = _standing(entries)
        else:
            self.rows.pop(entry.row, None)


def _standing(entries: list[Entry]) -> Standing:
    latest: dict[str, Entry] = {}
    for entry in entries:
        if entry.settles:
            latest.clear()
        if entry.kind is not Kind.SKIPPED or entry.reviewer not in latest:
            latest.pop(entry.reviewer, None)
            latest[entry.reviewer] = entry
    standing = tuple(latest.values())
    firm = [entry for entry in standing if entry.kind in FIRM]
    if len({entry.label for entry in firm}) > 1:
        return Standing(standing, True, Kind.UNSURE, "")
    if firm:
        return Standing(standing, False, firm[0].kind, firm[0].label)
    is_unsure = any(entry.kind is Kind.UNSURE for entry in standing)
    return Standing(standing, False, Kind.UNSURE if is_unsure else Kind.SKIPPED, "")
