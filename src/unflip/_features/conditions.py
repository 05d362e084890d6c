"""What a person can say of a row: "amount is over 300", "city is 'Leeds'", "text contains 'x'"."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from unflip._cells.dates import DAY
from unflip._cells.notation import Notation
from unflip._cells.text import Cells, as_text, distinct_folded, tidy
from unflip._core.types import BoolArray, Features, FloatArray, IntArray
from unflip._features.encoders import Category, Date, Flag, Number
from unflip._features.frames import as_table, is_matrix
from unflip._features.selection import choose_encoders
from unflip._features.tfidf import Tfidf, Tokenizer

UNNAMED_COLUMNS = 30  # a wider array is pixels or an embedding, whose columns mean nothing singly
QUANTILES = np.arange(1, 20) / 20
MOST_VALUES = 600  # the commonest words or categories of a column


class Condition(NamedTuple):
    """A statement about one column."""

    column: "Column"
    relation: Literal["above", "not above", "missing", "has"]
    value: Any = None

    def holds(self) -> BoolArray:
        """Tell for each row whether it is true."""
        return self.column.test(self)

    def on(self, table: Any) -> Self:
        """Return the same statement about the rows of another Arrow table."""
        return self._replace(column=self.column.on(table))

    def __str__(self) -> str:
        return f"{self.column.name} {self.column.phrase(self)}"


@dataclass(frozen=True)
class Amounts:
    """A column of numbers or dates."""

    name: str
    cells: Cells
    encoder: Number | Date
    notation: Notation

    def on(self, table: Any) -> "Amounts":
        """Read another table's column in the same way."""
        return Amounts(self.name, table[self.name], self.encoder, self.notation)

    def conditions(self) -> Iterator[Condition]:
        """Cut at round numbers near the quantiles."""
        yield Condition(self, "missing")
        if len(known := self._values[np.isfinite(self._values)]):
            ends = np.quantile(known, QUANTILES, method="lower")
            is_date = isinstance(self.encoder, Date)
            for cut in np.unique((ends // DAY + 1) * DAY - 1 if is_date else _rounded(ends)):
                yield from (Condition(self, "above", cut), Condition(self, "not above", cut))

    def test(self, condition: Condition) -> BoolArray:
        """Tell for each row whether the condition holds."""
        if condition.relation == "missing":
            return np.isnan(self._values)
        compare = np.greater if condition.relation == "above" else np.less_equal
        return np.asarray(compare(self._values, condition.value))

    def phrase(self, condition: Condition) -> str:
        """Put the condition in words."""
        if condition.relation == "missing":
            return "is missing"
        is_above = condition.relation == "above"
        if isinstance(self.encoder, Date):
            day = np.datetime64(int(condition.value // DAY), "D")
            return f"is {'after' if is_above else 'on or before'} {day}"
        return f"is {'over' if is_above else 'at most'} {condition.value + 0:,.12g}"

    @cached_property
    def _values(self) -> FloatArray:
        return self.encoder.read(self.cells, self.notation)


@dataclass(frozen=True)
class Terms:
    """A column of categories, or of free text whose words count as such."""

    name: str
    cells: Cells
    is_text: bool

    def on(self, table: Any) -> "Terms":
        """Read another table's column in the same way."""
        return Terms(self.name, table[self.name], self.is_text)

    def conditions(self) -> Iterator[Condition]:
        """Name the commonest terms."""
        places, counts = self._terms
        terms = list(places)
        for at in np.argsort(-np.diff(counts.indptr), kind="stable")[:MOST_VALUES]:
            yield Condition(self, "has", terms[at])

    def test(self, condition: Condition) -> BoolArray:
        """Tell for each row whether the condition holds."""
        holds = np.zeros(len(self.cells), bool)
        holds[self._rows(condition.value)] = True
        return holds

    def phrase(self, condition: Condition) -> str:
        """Put the condition in words, with a category as its first row writes it."""
        if self.is_text:
            return f"contains {condition.value!r}"
        written = tidy(as_text(self.cells.take(self._rows(condition.value)[:1])))[0].as_py()
        return f"is {written!r}" if written else "is empty"

    def _rows(self, term: str) -> IntArray:
        places, counts = self._terms
        rows: IntArray = counts.indices[slice(*counts.indptr[places[term] : places[term] + 2])]
        return rows

    @cached_property
    def _terms(self) -> tuple[dict[str, int], Any]:
        """Each term's place, and its rows as a column of a CSC array."""
        if self.is_text:
            tokens = Tokenizer().words(as_text(self.cells))
            terms, counts = tokens.distinct, tokens.count(tokens.words, len(tokens.distinct))
        else:
            terms, codes = distinct_folded(self.cells)
            counts = sparse.coo_array((np.ones(len(codes), bool), (np.arange(len(codes)), codes)))
        return {term: at for at, term in enumerate(terms.to_pylist())}, counts.tocsc()


Column = Amounts | Terms


def readable_table(X: Features) -> Any:
    """Return X as an Arrow table, without columns if nobody could read them."""
    if X is None or (is_matrix(X) and (sparse.issparse(X) or np.size(X[0]) > UNNAMED_COLUMNS)):
        return pa.table({})
    return as_table(X, lone_name="text")


def list_conditions(table: Any) -> Iterator[Condition]:
    """Yield the statements that are worth testing on an Arrow table's rows."""
    notation = Notation.of(table.columns, None, None, None)
    for name, cells in zip(table.column_names, table.columns, strict=True):
        match choose_encoders(name, cells, notation, None):
            case [Number() | Date() as encoder]:
                yield from Amounts(name, cells, encoder, notation).conditions()
            case [Category() | Flag() | Tfidf() as encoder]:
                yield from Terms(name, cells, isinstance(encoder, Tfidf)).conditions()


def _rounded(cuts: FloatArray) -> FloatArray:
    """Keep as few digits as tell the cuts apart, and no more than are shown."""
    distinct = np.unique(cuts)
    sizes, gaps = np.abs(distinct) + 1e-300, np.diff(distinct)
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    digits = -np.floor(np.log10(nearest.clip(sizes / 1e9, sizes))).astype(int)
    return np.array(
        [round(cut, n) for cut, n in zip(distinct.tolist(), digits.tolist(), strict=True)]
    )
