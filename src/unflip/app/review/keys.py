"""The key beside each row of a workbook, which says all that is needed to use its answer.

So a workbook may be sorted, cut down to some rows, saved as CSV or taken to another folder.
"""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

from unflip._cells.text import as_text, fold, is_plain
from unflip._core.types import IntArray
from unflip.app.tables import Table

NEW, AGAIN, OLD = "new", "again", "old"
_NUMBER = r"(\d+(?:\.\d+)?(?:e-\d+)?)"
_ROW = r"(\d+)_(\w{8})_(\w{8})"
_KEY = re.compile(rf"u2_{_ROW}_{_NUMBER}_({NEW}|{AGAIN}|{OLD})(?:_(\w{{8}}))?")
_FIRST_KEY = re.compile(rf"u1_{_ROW}_[1-9]\d*_{_NUMBER}_({NEW}|{OLD})_{_NUMBER}")


@dataclass(frozen=True)
class Key:
    """Which row an answer is about, and how that row came to be asked."""

    position: int  # in the table as it was then
    fingerprint: str
    round: str
    chance: float  # of being verified, once the round is answered
    age: str = NEW
    shown: str | None = None  # a digest of the answer that was filled in already

    def __str__(self) -> str:
        parts = self.position, self.fingerprint, self.round, self.chance, self.age, self.shown
        return "_".join(["u2", *(str(part) for part in parts if part is not None)])

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Read a key of this release or an earlier one; None if the text is neither."""
        if found := _KEY.fullmatch(text.strip()):
            position, fingerprint, name, chance, age, shown = found.groups()
            key = cls(int(position), fingerprint, name, float(chance), age, shown)
        elif found := _FIRST_KEY.fullmatch(text.strip()):
            position, fingerprint, name, share, age, chance = found.groups()
            key = cls(int(position), fingerprint, name, float(chance), age)
            if age == OLD and 0 < key.chance < 1:
                # That was its chance before the round, which takes a share of its weight.
                stands_for = (1 / key.chance - 1) * max(1 - float(share), 0)
                key = replace(key, chance=1 / (1 + stands_for))
        else:
            return None
        return key if 0 < key.chance <= 1 else None


def fingerprints(table: Table, positions: IntArray, skip: Collection[str | None]) -> list[str]:
    """Digest some rows' cells, whatever the file's format and the order of its columns."""
    rows: list[list[str]] = [[] for _ in positions]
    taken = table.data.take(positions)
    for name in table.names:
        if name not in skip and is_plain(taken[name]):
            for row, cell in zip(rows, fold(as_text(taken[name])).to_pylist(), strict=True):
                row.append(_plain(cell))
    return [digest("\n".join(sorted(filter(None, row)))) for row in rows]


def digest(content: str | bytes) -> str:
    """Return eight characters that stand for some content."""
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()[:8]


def _plain(cell: str) -> str:
    try:
        return f"{float(cell.replace(',', '.')):.10g}"
    except ValueError:
        return cell
