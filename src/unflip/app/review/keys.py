"""The key beside each row of a workbook, which says all that is needed to use its answer.

So a workbook may be sorted, cut down to some rows or saved as CSV.
"""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from unflip._cells.text import as_text, fold, is_plain
from unflip._core.types import IntArray
from unflip.app.tables import Table

_NUMBER = r"(\d+(?:\.\d+)?(?:e-\d+)?)"
_KEY = re.compile(rf"u1_(\d+)_(\w{{8}})_(\w{{8}})_([1-9]\d*)_{_NUMBER}_(new|old)_{_NUMBER}")


@dataclass(frozen=True)
class Round:
    """One draw of rows to check."""

    name: str
    size: int
    share: float  # its weight against all earlier rounds, once all its rows are answered


@dataclass(frozen=True)
class Key:
    """Which row an answer is about, and how that row came to be asked."""

    position: int
    fingerprint: str
    round: Round
    is_new: bool
    probability: float  # a new row's once the round is answered; an old row's before it

    def __str__(self) -> str:
        age, drawn = "new" if self.is_new else "old", self.round
        row = f"{self.position}_{self.fingerprint}"
        return f"u1_{row}_{drawn.name}_{drawn.size}_{drawn.share!r}_{age}_{self.probability!r}"

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Read a key; None if the text is not one."""
        found = _KEY.fullmatch(text.strip())
        if found is None:
            return None
        position, fingerprint, name, size, share, age, probability = found.groups()
        drawn = Round(name, int(size), float(share))
        return cls(int(position), fingerprint, drawn, age == "new", float(probability))

    def inclusion_probability(self, n_answered: int) -> float:
        """Return the row's probability when `n_answered` of the round's new rows have answers.

        New rows stand in random order, so the answered ones are a smaller round of the same kind.
        """
        if not n_answered:
            return self.probability
        share = self.round.share
        done = 1 - share + share * min(n_answered / self.round.size, 1)
        if self.is_new:
            return self.probability * done
        return 1 / (1 + (1 / self.probability - 1) * (1 - share) / done)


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
