"""Encoders of numbers, dates and categories. Each holds plain values only, so it can be saved."""

import zlib
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from unflip._cells.dates import DAY
from unflip._cells.notation import Notation
from unflip._cells.text import Cells, distinct_folded, positions
from unflip._core.types import FloatArray, IntArray

HASH_BITS = 12


@dataclass(frozen=True)
class Number:
    """A number, counted from a typical value, so that single precision can hold the rest."""

    kind: ClassVar[str] = "number"
    width: ClassVar[int] = 1
    column: str
    origin: float = 0.0

    def encode(self, cells: Cells, notation: Notation) -> FloatArray:
        """Return (n_rows, 1) values, NaN where one is missing."""
        return notation.read_numbers(cells, self.column)[:, None] - self.origin


@dataclass(frozen=True)
class Date:
    """A date as its day since `origin`, month, weekday and hour."""

    kind: ClassVar[str] = "date"
    width: ClassVar[int] = 4
    column: str
    origin: float = 0.0  # days since 1970

    def encode(self, cells: Cells, notation: Notation) -> FloatArray:
        """Return (n_rows, 4) values, NaN where the date is missing."""
        days = notation.read_dates(cells, self.column) / DAY
        whole = np.floor(np.nan_to_num(days)).astype(np.int64)
        month = whole.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
        parts = np.column_stack([days - self.origin, month, (whole + 3) % 7, 24 * (days - whole)])
        parts[np.isnan(days)] = np.nan
        return parts


@dataclass(frozen=True)
class Category:
    """An indicator for each common value. The rest share a few columns, as the bits of a hash."""

    kind: ClassVar[str] = "category"
    column: str
    values: tuple[str, ...]
    hash_bits: int = 0

    @classmethod
    def fit(cls, column: str, values: Cells, rows: IntArray, most: int) -> Self:
        """Give the `most` commonest of a column's distinct values an indicator each."""
        counts = np.bincount(rows)
        ranked = np.argsort(-counts, kind="stable")
        repeated = ranked[counts[ranked] > 1]
        rest = counts[repeated[most:]].sum() / len(rows)
        common = sorted(values.take(repeated[:most]).to_pylist())
        return cls(column, tuple(common), HASH_BITS if rest > 0.02 else 0)

    @property
    def width(self) -> int:
        """The number of features."""
        return len(self.values) + self.hash_bits

    def encode(self, cells: Cells, notation: Notation) -> FloatArray:
        """Return (n_rows, width) values of 0 and ±1."""
        values, rows = distinct_folded(cells)
        found = positions(values, self.values)
        codes = (found[:, None] == np.arange(self.width)).astype(np.int8)
        if self.hash_bits:
            rest = values.filter(found < 0).to_pylist()
            hashes = np.array([zlib.crc32(value.encode()) for value in rest], dtype=np.int64)
            bits = hashes[:, None] >> np.arange(self.hash_bits) & 1
            codes[found < 0, len(self.values) :] = 2 * bits - 1
        return np.asarray(codes[rows], np.float32)
