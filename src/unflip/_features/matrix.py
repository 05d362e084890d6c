"""The encoders of all columns together: one dense array, or one CSR array if there is TF-IDF."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from unflip._cells.notation import Notation
from unflip._cells.text import spread
from unflip._core.blocks import row_blocks
from unflip._core.types import FloatArray
from unflip._features.embedding import Embedding
from unflip._features.encoders import Category
from unflip._features.selection import DenseEncoder, Encoder
from unflip._features.tfidf import Tfidf

TEXT_BLOCK_ROWS = 50_000
SCALING_ROWS = 50_000
MAX_DEVIATIONS = 5.0
LEAST_COLUMNS = 4  # fewer weigh less than a text, together


@dataclass(frozen=True)
class Balance:
    """Scales dense features so that they weigh about as much as a text does, together."""

    center: FloatArray
    scale: FloatArray
    limit: float
    weight: FloatArray | float

    @classmethod
    def fit(cls, encoders: Sequence[DenseEncoder], sample: FloatArray) -> Self:
        """Standardise all but the indicators, whose zeros stay zeros."""
        values = np.ma.masked_invalid(sample.astype(float))
        widths = [encoder.width for encoder in encoders]
        is_indicator = np.repeat([isinstance(e, Category) for e in encoders], widths)
        center = np.where(is_indicator, 0, values.mean(axis=0).filled(0))
        deviation = np.where(is_indicator, 1, values.std(axis=0).filled(0))
        weight = 1 / np.sqrt(max(len(encoders), LEAST_COLUMNS))
        return cls(center, np.where(deviation > 0, deviation, np.inf), MAX_DEVIATIONS, weight)

    def __call__(self, values: FloatArray) -> FloatArray:
        """Return the scaled values, with 0 for those that are missing."""
        standard = np.nan_to_num((values - self.center) / self.scale)
        return np.asarray(standard.clip(-self.limit, self.limit) * self.weight, np.float32)


@dataclass(frozen=True)
class ColumnEncoders:
    """How a table becomes a classifier's input."""

    dense: tuple[DenseEncoder, ...]
    texts: tuple[Tfidf, ...]
    notation: Notation  # of the training table
    balance: Balance | None = None  # of the dense features, beside TF-IDF only

    @classmethod
    def of(
        cls, encoders: Sequence[Encoder], notation: Notation, balance: Balance | None = None
    ) -> Self:
        """Gather fitted encoders."""
        dense = tuple(encoder for encoder in encoders if not isinstance(encoder, Tfidf))
        texts = tuple(encoder for encoder in encoders if isinstance(encoder, Tfidf))
        return cls(dense, texts, notation, balance)

    @classmethod
    def fit(cls, encoders: Sequence[Encoder], data: Any, notation: Notation) -> Self:
        """Gather fitted encoders, and balance them on an Arrow table."""
        columns = cls.of(encoders, notation)
        if not (columns.dense and columns.texts):
            return columns
        sample = columns._encode_dense(spread(data.select(columns.names), SCALING_ROWS), notation)
        return replace(columns, balance=Balance.fit(columns.dense, sample))

    @property
    def encoders(self) -> tuple[Encoder, ...]:
        """All encoders."""
        return (*self.dense, *self.texts)

    @property
    def names(self) -> list[str]:
        """The names of the columns that are used."""
        return list(dict.fromkeys(encoder.column for encoder in self.encoders))

    def with_embedding_from(self, place: str) -> Self:
        """Take the embedding model from a hub name or folder."""
        dense = (e.moved_to(place) if isinstance(e, Embedding) else e for e in self.dense)
        return replace(self, dense=tuple(dense))

    def encode(self, data: Any, notation: Notation | None = None) -> Any:
        """Encode anything that gives its columns by name, by default in the training notation."""
        dense = self._encode_dense(data, notation or self.notation)
        if not self.texts:
            return dense
        blocks = []
        for rows in row_blocks(len(dense), 1, TEXT_BLOCK_ROWS):
            parts = [text.encode(data[text.column][rows]) for text in self.texts]
            if self.balance is not None:
                parts.append(sparse.csr_array(self.balance(dense[rows])))
            blocks.append(sparse.hstack(parts, format="csr"))
        del dense
        return sparse.vstack(blocks, format="csr")

    def _encode_dense(self, data: Any, notation: Notation) -> FloatArray:
        ends = np.cumsum([0, *(encoder.width for encoder in self.dense)])
        values = np.empty((len(data), ends[-1]), np.float32)
        for encoder, start, end in zip(self.dense, ends, ends[1:], strict=False):
            values[:, start:end] = encoder.encode(data[encoder.column], notation)
        return values
