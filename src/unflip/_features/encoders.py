"""Encoders of numbers, dates, categories and vectors. Each holds plain values only."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unflip._cells.dates import DAY, date_readings
from unflip._cells.notation import Notation
from unflip._cells.numbers import number_readings, plain_numbers
from unflip._cells.text import Cells, as_text, distinct_folded, positions, sample_values, spread
from unflip._core.types import FloatArray, IntArray

HASH_BITS = 12
HASHED_SHARE = 0.02  # of the rows; rare values that fill fewer get no columns
CHECKED_CELLS = 100
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_PADDED = r"^0*(\d+)(?:\.0+)?$"
_TRUTH = {"false": 0.0, "0": 0.0, "true": 1.0, "1": 1.0}


@dataclass(frozen=True)
class Number:
    """A number as it is, or a duration in seconds."""

    kind: ClassVar[str] = "number"
    width: ClassVar[int] = 1
    column: str

    @staticmethod
    def is_stored_in(cells: Cells) -> bool:
        """Whether a column's type says that it holds such values."""
        tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_duration
        return any(test(cells.type) for test in tests)

    def check(self, cells: Cells) -> None:
        """Refuse a column that holds values, but no numbers."""
        if not self.is_stored_in(cells):
            _refuse_unreadable(self, cells, number_readings)

    def read(self, cells: Cells, notation: Notation) -> FloatArray:
        """Return the values, NaN where one is missing."""
        if pa.types.is_duration(cells.type):
            return _seconds(cells)
        return notation.read_numbers(cells, self.column)

    def encode(self, cells: Cells, notation: Notation) -> FloatArray:
        """Return the values as (n_rows, 1)."""
        return self.read(cells, notation)[:, None]


@dataclass(frozen=True)
class Date:
    """A date as its day since 1970, month, weekday and hour."""

    kind: ClassVar[str] = "date"
    width: ClassVar[int] = 4
    column: str

    @staticmethod
    def is_stored_in(cells: Cells) -> bool:
        """Whether a column's type says that it holds such values."""
        return bool(pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type))

    def check(self, cells: Cells) -> None:
        """Refuse a column that holds values, but no dates."""
        if not self.is_stored_in(cells):
            _refuse_unreadable(self, cells, date_readings)

    def read(self, cells: Cells, notation: Notation) -> FloatArray:
        """Return whole seconds since 1970 in UTC, NaN where the date is missing."""
        if not self.is_stored_in(cells):
            return notation.read_dates(cells, self.column)
        is_day = pa.types.is_date(cells.type)
        return np.floor(_seconds(cells.cast(pa.timestamp("ms")) if is_day else cells))

    def encode(self, cells: Cells, notation: Notation) -> FloatArray:
        """Return (n_rows, 4) values, NaN where the date is missing."""
        days = self.read(cells, notation) / DAY
        whole = np.floor(np.nan_to_num(days)).astype(np.int64)
        month = whole.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
        parts = np.column_stack([days, month, (whole + 3) % 7, 24 * (days - whole)])
        parts[np.isnan(days)] = np.nan
        return parts


@dataclass(frozen=True)
class Flag:
    """True as 1 and false as 0."""

    kind: ClassVar[str] = "category"
    width: ClassVar[int] = 1
    column: str

    def check(self, cells: Cells) -> None:
        """Refuse a column that holds values, but neither of the two."""
        _refuse_unreadable(self, cells, lambda sample: {None: self.encode(sample, Notation())})

    def encode(self, cells: Cells, notation: Notation) -> FloatArray:
        """Return (n_rows, 1) values, NaN where one is missing."""
        if pa.types.is_boolean(cells.type):
            return np.asarray(cells.cast(pa.float64()))[:, None]
        values, rows = distinct_folded(cells)
        return np.array([_TRUTH.get(value, np.nan) for value in values.to_pylist()])[rows, None]


@dataclass(frozen=True)
class Vector:
    """A list of numbers in each cell, all of one length: an embedding that the user made."""

    kind: ClassVar[str] = "embedding"
    column: str
    width: int

    @staticmethod
    def is_stored_in(cells: Cells) -> bool:
        """Whether a column's type says that it holds such values."""
        tests = pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list
        if not any(test(cells.type) for test in tests):
            return False
        item = cells.type.value_type
        return bool(pa.types.is_integer(item) or pa.types.is_floating(item))

    @staticmethod
    def lengths(cells: Cells) -> IntArray:
        """Return each list's length, 0 where it is missing."""
        return np.asarray(pc.list_value_length(cells).fill_null(0))

    def encode(self, cells: Cells, notation: Notation) -> FloatArray:
        """Return (n_rows, width) values, NaN where the list is missing or empty."""
        if not self.is_stored_in(cells):  # written out, as in a CSV file
            text = pc.utf8_trim(as_text(cells), "[]() \n")
            cells = pc.split_pattern_regex(pc.if_else(pc.equal(text, ""), None, text), r"[,\s]+")
        lengths, numbers = self.lengths(cells), plain_numbers(pc.list_flatten(cells))
        if numbers is None or np.any((lengths != 0) & (lengths != self.width)):
            raise ValueError(
                f"Column {self.column!r} must hold lists of {self.width} numbers, as in training."
            )
        values = np.full((len(cells), self.width), np.nan)
        values[lengths > 0] = numbers.reshape(-1, self.width)
        return values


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
        return cls(column, tuple(common), HASH_BITS if rest > HASHED_SHARE else 0)

    @property
    def width(self) -> int:
        """The number of features."""
        return len(self.values) + self.hash_bits

    def encode(self, cells: Cells, notation: Notation) -> FloatArray:
        """Return (n_rows, width) values of 0 and ±1."""
        values, rows = distinct_folded(cells)
        found = self._find(values)
        codes = (found[:, None] == np.arange(self.width)).astype(np.int8)
        if self.hash_bits:
            rest = values.filter(found < 0).to_pylist()
            hashes = np.array([zlib.crc32(value.encode()) for value in rest], dtype=np.int64)
            bits = hashes[:, None] >> np.arange(self.hash_bits) & 1
            codes[found < 0, len(self.values) :] = 2 * bits - 1
        return np.asarray(codes[rows], np.float32)

    def _find(self, values: Cells) -> IntArray:
        """Find values as they are written, or else as numbers: programs turn 007 into 7 or 7.0."""
        found = positions(values, self.values)
        if (found < 0).any():
            known = pa.array(self.values, values.type)
            numbers, known = (
                pc.replace_substring_regex(own, _PADDED, r"\1") for own in (values, known)
            )
            found = np.where(found < 0, positions(numbers, tuple(known.to_pylist())), found)
        return found


def _seconds(cells: Cells) -> FloatArray:
    ticks = np.asarray(cells.cast(pa.int64()).cast(pa.float64(), safe=False))
    return np.asarray(ticks / _PER_SECOND[cells.type.unit])


def _refuse_unreadable(
    encoder: Number | Date | Flag, cells: Cells, read: Callable[[Cells], Mapping[Any, FloatArray]]
) -> None:
    sample = sample_values(spread(cells, CHECKED_CELLS))
    if len(sample) and np.isnan(list(read(sample).values())).all():
        trained = "true and false" if isinstance(encoder, Flag) else f"a {encoder.kind}"
        raise ValueError(
            f"Column {encoder.column!r} holds {sample[0].as_py()!r}, but the model was trained on "
            f"{trained} there."
        )
