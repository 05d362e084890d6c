"""Hashes of rows' cells. The log keeps them, so how they are computed is part of its format."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TypeAlias
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from unflip._cells.text import Cells, as_text, distinct, matches
from unflip._core.types import FloatArray
from unflip.app.tables import Table

Hashes: TypeAlias = NDArray[np.uint64]

NUMBER_BITS = 32  # what is left of a fraction that a spreadsheet has saved again
LIST_ITEMS = 8  # an embedding's first few numbers tell it from all others
_NUMBER = r"^[+-]?[0-9]{1,15}([.,][0-9]+)?([eE][+-]?[0-9]{1,2})?$"


class Hasher:
    """Hashes a table's columns, each at most once."""

    def __init__(self, table: Table, names: Sequence[str]) -> None:
        self._table, self._names = table, set(names)
        self._bundle = cache(self._hash)

    def has(self, names: Sequence[str]) -> bool:
        """Tell whether all these columns are there to hash."""
        return self._names.issuperset(names)

    def bundle(self, names: Sequence[str]) -> Hashes:
        """Return one hash a row of these columns."""
        return self._bundle(tuple(names))

    def _hash(self, names: tuple[str, ...]) -> Hashes:
        total = np.zeros(len(self._table), np.uint64)
        for name in names:
            total = mix(total, _hash_cells(self._table[name]))
        return total


def _hash_cells(cells: Cells) -> Hashes:
    """Hash each cell, whatever its letter case, spacing or way of writing a number."""
    if isinstance(cells.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        cells = pc.list_slice(cells, 0, LIST_ITEMS, return_fixed_size_list=False)
    text, rows = distinct(as_text(cells))
    text = pc.utf8_trim_whitespace(text)
    hashes, is_number = np.empty(len(text), np.uint64), matches(text, _NUMBER)
    words = (normalize("NFKC", c).casefold().split() for c in text.filter(~is_number).to_pylist())
    hashes[~is_number] = hash_texts(map(" ".join, words))
    numbers = pc.replace_substring(text.filter(is_number), ",", ".").cast(pa.float64())
    hashes[is_number] = _rounded(numbers.to_numpy()).view(np.uint64)
    return hashes[rows]


def _rounded(numbers: FloatArray) -> FloatArray:
    mantissa, exponent = np.frexp(numbers)
    rounded = np.ldexp(np.rint(np.ldexp(mantissa, NUMBER_BITS)), exponent - NUMBER_BITS)
    kept: FloatArray = np.where(numbers == np.rint(numbers), numbers, rounded) + 0.0  # no -0
    return kept


def hash_texts(texts: Iterable[str]) -> Hashes:
    """Hash each text as it is written."""
    digests = (hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<u8").astype(np.uint64)


def mix(first: Hashes, second: Hashes) -> Hashes:
    """Hash two hashes in order, with SplitMix64's constants."""
    mixed = first * np.uint64(0x9E3779B97F4A7C15) + second
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(mixed ^ (mixed >> np.uint64(31)))
