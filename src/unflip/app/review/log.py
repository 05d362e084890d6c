"""answers.sqlite: every round drawn and every answer given, only ever appended to.

A row is known by a serial number that stays with it while its table changes. Each state of the
table is an edition, which lists its rows' serial numbers in order.
"""

import errno
import io
import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from unflip._core.estimate import Estimate
from unflip._core.types import FloatArray, IntArray

LOG = "answers.sqlite"
VERSION = 1
APPLICATION_ID = int.from_bytes(b"unfl")
WAIT_SECONDS = 60  # for another process's write to end

_TABLES = {
    "editions": """
        name TEXT NOT NULL UNIQUE, n_serials INTEGER NOT NULL, classes TEXT NOT NULL,
        labels BLOB NOT NULL, columns TEXT NOT NULL, hashes BLOB NOT NULL""",
    "rounds": """
        name TEXT NOT NULL UNIQUE, edition TEXT NOT NULL, other_chance REAL NOT NULL,
        chances BLOB NOT NULL""",
    "draws": """
        round INTEGER NOT NULL, row INTEGER NOT NULL, chance REAL NOT NULL, likely TEXT NOT NULL,
        confidence REAL NOT NULL, UNIQUE (row, round)""",
    "answers": """
        row INTEGER NOT NULL, kind TEXT NOT NULL, label TEXT NOT NULL, reviewer TEXT NOT NULL,
        round INTEGER NOT NULL, chance REAL NOT NULL, settles INTEGER NOT NULL,
        workbook TEXT NOT NULL, time TEXT NOT NULL""",
    "figures": "n_answers INTEGER NOT NULL, errors_left REAL, low REAL, high REAL",
}


class Kind(StrEnum):
    """What a reviewer did with a row."""

    CLASS = "class"
    NEW_CLASS = "new class"
    NONE = "none of these"
    UNSURE = "unsure"
    SKIPPED = "skipped"
    WITHDRAWN = "withdrawn"  # takes back the same reviewer's last entry on the row


class Entry(NamedTuple):
    """One answer."""

    row: int
    kind: Kind
    label: str
    reviewer: str
    round: int
    chance: float  # of being drawn, as that round gave it
    settles: bool = False  # a second look, which overrules the earlier answers
    workbook: str = ""  # the name of the round whose workbook it was typed into
    time: str = ""


class Draw(NamedTuple):
    """A row that a round asks about, and what the model then thought of it."""

    row: int
    chance: float
    likely: tuple[str, ...] = ()  # the likeliest class first
    confidence: float = 0.0  # in that class


@dataclass(frozen=True)
class Edition:
    """The rows of a table at one time, and their labels."""

    name: str
    serials: IntArray
    labels: IntArray
    classes: tuple[str, ...]


@dataclass(frozen=True)
class Round:
    """The chances of being verified that a plan gave to the rows of an edition."""

    name: str
    edition: str
    rows: IntArray  # those drawn, in it or before
    chances: FloatArray
    other_chance: float


class Log:
    """The log in a results folder. Any thread or process may use it at any time."""

    def __init__(self, folder: Path) -> None:
        self.path = folder.absolute() / LOG
        self._editions: dict[str, Edition] = {}
        with self._connect() as db:
            if not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                db.executescript(_schema())
            (application,) = db.execute("PRAGMA application_id").fetchone()
            (version,) = db.execute("PRAGMA user_version").fetchone()
        if application != APPLICATION_ID:
            raise ValueError(f"{self.path} is not a log of answers from unflip.")
        if version > VERSION:
            raise ValueError(f"{self.path} was written by a newer release. Upgrade unflip.")

    def add_edition(self, edition: Edition, columns: dict[str, Any], hashes: Any) -> None:
        """Record an edition, with the hashes by which its rows are recognised later."""
        if self._select("1 FROM editions WHERE name = ?", edition.name):
            return
        record = (
            edition.name,
            int(edition.serials.max()) + 1,
            json.dumps(edition.classes),
            _pack(serials=edition.serials, labels=edition.labels),
            json.dumps(columns),
            _pack(hashes=hashes),
        )
        with self._connect() as db:
            _insert(db, "editions", [record])

    def edition(self, name: str) -> Edition:
        """Return an edition."""
        if name not in self._editions:
            ((classes, labels),) = self._select("classes, labels FROM editions WHERE name=?", name)
            self._editions[name] = Edition(
                name, classes=tuple(json.loads(classes)), **_unpack(labels)
            )
        return self._editions[name]

    def editions(self) -> Iterator[Edition]:
        """Yield the editions, the newest first."""
        for (name,) in self._select("name FROM editions ORDER BY id DESC"):
            yield self.edition(name)

    def columns(self, edition: str) -> Any:
        """Return the parts that an edition's columns played."""
        return json.loads(self._select("columns FROM editions WHERE name = ?", edition)[0][0])

    def hashes(self, edition: str) -> Any:
        """Return the hashes of an edition's rows."""
        return _unpack(self._select("hashes FROM editions WHERE name = ?", edition)[0][0])["hashes"]

    def n_serials(self) -> int:
        """Return the first serial number that no row has had."""
        return self._select("max(n_serials) FROM editions")[0][0] or 0

    def add_round(self, drawn: Round, draws: Sequence[Draw]) -> int:
        """Record a round unless it is known, and return its number."""
        chances = _pack(rows=drawn.rows, chances=drawn.chances)
        with self._connect() as db:
            db.execute("BEGIN IMMEDIATE")
            find = "SELECT id FROM rounds WHERE name = ?", (drawn.name,)
            if known := db.execute(*find).fetchone():
                return int(known[0])
            _insert(db, "rounds", [(drawn.name, drawn.edition, drawn.other_chance, chances)])
            (number,) = db.execute(*find).fetchone()
            records = [(number, d.row, d.chance, json.dumps(d.likely), d.confidence) for d in draws]
            _insert(db, "draws", records)
        return int(number)

    def round(self, number: int) -> Round:
        """Return a round."""
        query = "name, edition, other_chance, chances FROM rounds WHERE id = ?"
        ((name, edition, other_chance, chances),) = self._select(query, number)
        return Round(name, edition, other_chance=other_chance, **_unpack(chances))

    def find_round(self, name: str) -> int | None:
        """Return the number of the round with this name."""
        found = self._select("id FROM rounds WHERE name = ?", name)
        return found[0][0] if found else None

    def last_round(self) -> int:
        """Return the newest round's number, or 0."""
        return self._select("max(id) FROM rounds")[0][0] or 0

    def round_editions(self) -> dict[int, str]:
        """Return the name of the edition that each round was drawn from."""
        return dict(self._select("id, edition FROM rounds"))

    def draws(self, number: int) -> list[Draw]:
        """Return a round's rows, in the order in which to ask about them."""
        query = "row, chance, likely, confidence FROM draws WHERE round = ? ORDER BY id"
        return list(map(_draw, self._select(query, number)))

    def draws_of(self, row: int) -> dict[int, Draw]:
        """Return a row's draw in each round that asked about it."""
        found = self._select("round, row, chance, likely, confidence FROM draws WHERE row = ?", row)
        return {record[0]: _draw(record[1:]) for record in found}

    def add_entries(self, entries: Iterable[Entry]) -> None:
        """Record answers, all or none. They are on the disk when this returns."""
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        with self._connect() as db:
            _insert(db, "answers", [entry._replace(time=now) for entry in entries])

    def entries(self, start: int = 0) -> list[tuple[Entry, Draw | None]]:
        """Return the answers in order, less the first `start`, each with the draw that it met."""
        found = self._select(
            f"{', '.join(f'answers.{name}' for name in Entry._fields)}, "
            "row, draws.chance, likely, confidence FROM answers LEFT JOIN draws USING (row, round) "
            "WHERE answers.id > ? ORDER BY answers.id",
            start,
        )
        end = len(Entry._fields)
        return [
            (Entry(r[0], Kind(r[1]), *r[2:end]), None if r[-1] is None else _draw(r[end:]))
            for r in found
        ]

    def revision(self) -> int:
        """Return a number that grows with every answer and every round."""
        ((answers, rounds),) = self._select("(SELECT max(id) FROM answers), max(id) FROM rounds")
        return (answers or 0) + (rounds or 0)

    def add_figure(self, n_answers: int, errors_left: Estimate[float]) -> None:
        """Record the share of wrong labels that an audit found to be left."""
        if self.figures()[-1:] != [(n_answers, errors_left)]:
            with self._connect() as db:
                _insert(db, "figures", [(n_answers, *map(float, errors_left))])

    def figures(self) -> list[tuple[int, Estimate[float]]]:
        """Return the last figure for each number of answers, the oldest first."""
        found = self._select("n_answers, errors_left, low, high FROM figures ORDER BY id")
        return sorted({n_answers: Estimate(*figure) for n_answers, *figure in found}.items())

    def _select(self, query: str, *parameters: object) -> list[Any]:
        with self._connect() as db:
            return db.execute(f"SELECT {query}", parameters).fetchall()

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        """Lend a connection, and commit what was done on it."""
        try:
            with closing(sqlite3.connect(self.path, timeout=WAIT_SECONDS)) as db, db:
                db.execute("PRAGMA synchronous = EXTRA")
                yield db
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from None

    def _explain(self, error: sqlite3.DatabaseError) -> Exception:
        code = error.sqlite_errorcode & 0xFF  # without the details in the higher bits
        if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            return ValueError(f"{self.path} is damaged, or is not a log of answers ({error}).")
        if code == sqlite3.SQLITE_FULL:
            text = "The disk is full, so this was not saved; earlier answers are safe. Free space"
            return OSError(errno.ENOSPC, f"{text} and try again", str(self.path))
        text = f"Cannot use the log of answers ({error}). Is the disk full or read-only?"
        return OSError(errno.EIO, text, str(self.path))


def _schema() -> str:
    """Write the script that makes a log. Two processes may run it at once."""
    steps = [f"PRAGMA application_id = {APPLICATION_ID}", f"PRAGMA user_version = {VERSION}"]
    for table, columns in _TABLES.items():
        steps.append(f"CREATE TABLE IF NOT EXISTS {table} (id INTEGER PRIMARY KEY, {columns})")
        steps += [
            f"CREATE TRIGGER IF NOT EXISTS {table}_no_{change.lower()} BEFORE {change} ON {table} "
            "BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END"
            for change in ("UPDATE", "DELETE")
        ]
    steps.append("CREATE INDEX IF NOT EXISTS draws_by_round ON draws (round)")
    return ";\n".join(["BEGIN IMMEDIATE", *steps, "COMMIT"])


def _insert(db: sqlite3.Connection, table: str, records: Sequence[Sequence[Any]]) -> None:
    if records:
        db.executemany(f"INSERT INTO {table} VALUES (NULL{', ?' * len(records[0])})", records)


def _draw(record: Sequence[Any]) -> Draw:
    row, chance, likely, confidence = record
    return Draw(row, chance, tuple(json.loads(likely)), confidence)


def _pack(**arrays: Any) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def _unpack(blob: bytes) -> dict[str, Any]:
    with np.load(io.BytesIO(blob), allow_pickle=False) as arrays:
        return dict(arrays)
