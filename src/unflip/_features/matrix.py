"""The encoders of all columns together: one dense array, or one CSR array if there is TF-IDF."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from unflip._cells.notation import Notation
from unflip._core.blocks import row_blocks
from unflip._core.encoding import describe
from unflip._core.threads import map_threads
from unflip._core.types import Features, FloatArray
from unflip._features.embedding import Embedding
from unflip._features.encoders import Category, Date, Flag, Number
from unflip._features.frames import as_cells, column_names, split_columns
from unflip._features.images import ImageEmbedding, is_image_model
from unflip._features.pretrained import AUTO, Pretrained
from unflip._features.selection import DenseEncoder, Encoder, Vectors
from unflip._features.tfidf import Tfidf

TEXT_BLOCK_ROWS = 20_000
SCALING_ROWS = 50_000
MAX_DEVIATIONS = 5.0
LEAST_COLUMNS = 4  # fewer numbers and categories weigh less than a text, together
DOUBLE_CELLS = 2**25  # a larger table is kept in single precision


@dataclass(frozen=True)
class Matrix:
    """An array or a sparse matrix of numbers, which needs no encoding."""

    n_dense: ClassVar[int] = 0
    width: int

    @staticmethod
    def check(X: Features) -> Features:
        """Return X as a float array with no infinity, or a finite CSR matrix."""
        from sklearn.utils import check_array

        return check_array(
            X,
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            ensure_all_finite=True if sparse.issparse(X) else "allow-nan",
            input_name="X",
        )

    def transform(self, X: Features) -> Features:
        """Check new rows."""
        X = self.check(X)
        if X.shape[1] != self.width:
            raise ValueError(f"X has {X.shape[1]} columns, but the model takes {self.width}.")
        return X

    def as_columns(self) -> "ColumnEncoders":
        """Return the encoders that read the same numbers from a table."""
        names = tuple(f"x{at}" for at in range(self.width))
        numbers = ColumnEncoders.of([Number(name) for name in names], Notation())
        return replace(numbers, order=names, is_named=False)


@dataclass(frozen=True)
class Balance:
    """Weighs dense features against texts, whose rows have length 1.

    So has an embedding, on average, and so have all the other columns together.
    """

    center: FloatArray
    scale: FloatArray
    limit: float
    weight: FloatArray | float

    @classmethod
    def fit(cls, encoders: Sequence[DenseEncoder], sample: FloatArray) -> Self:
        """Standardise numbers one by one and embeddings as a whole. Indicators keep their zeros."""
        values = np.ma.masked_invalid(sample.astype(float))
        center, scale = values.mean(axis=0).filled(0), values.std(axis=0).filled(0)
        n_plain = sum(not isinstance(encoder, Vectors) for encoder in encoders)
        weight = np.full(len(center), 1 / np.sqrt(max(n_plain, LEAST_COLUMNS)))
        for encoder, own in zip(encoders, _spans(encoders), strict=True):
            if isinstance(encoder, Category | Flag):
                center[own], scale[own] = 0, 1
            elif isinstance(encoder, Vectors):
                scale[own], weight[own] = np.linalg.norm(scale[own]), 1
        return cls(center, np.where(scale > 0, scale, np.inf), MAX_DEVIATIONS, weight)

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
    precision: str = "float64"
    order: tuple[str, ...] = ()  # all the columns of an X in Python, used or not
    is_named: bool = True  # else the names are made up, and columns are known by their order

    @classmethod
    def of(cls, encoders: Sequence[Encoder], notation: Notation) -> Self:
        """Gather fitted encoders."""
        dense = tuple(encoder for encoder in encoders if not isinstance(encoder, Tfidf))
        texts = tuple(encoder for encoder in encoders if isinstance(encoder, Tfidf))
        return cls(dense, texts, notation)

    @classmethod
    def fit_encode(
        cls, encoders: Sequence[Encoder], data: Any, notation: Notation
    ) -> tuple[Self, Features]:
        """Gather fitted encoders, balance them on an Arrow table, and encode that."""
        columns = cls.of(encoders, notation)
        if len(data) * sum(encoder.width for encoder in columns.dense) > DOUBLE_CELLS:
            columns = replace(columns, precision="float32")
        dense = columns._encode_dense(data, notation)
        if columns.dense and columns.texts:
            sample = dense[:: len(dense) // SCALING_ROWS + 1]
            columns = replace(columns, balance=Balance.fit(columns.dense, sample))
        return columns, columns._beside_texts(dense, data)

    @property
    def encoders(self) -> tuple[Encoder, ...]:
        """All encoders."""
        return (*self.dense, *self.texts)

    @property
    def names(self) -> list[str]:
        """The names of the columns that are used."""
        return list(dict.fromkeys(encoder.column for encoder in self.encoders))

    @property
    def n_dense(self) -> int:
        """How many of a sparse result's columns, the last ones, are not TF-IDF."""
        return 0 if self.balance is None else len(self.balance.center)

    def with_embedding_from(self, place: str) -> Self:
        """Take the pretrained model from a hub name or folder, for the columns that it suits."""
        kind = ImageEmbedding if is_image_model(place) else Embedding
        dense = (
            e.moved_to(place)
            if isinstance(e, Pretrained) and (place == AUTO or type(e) is kind)
            else e
            for e in self.dense
        )
        return replace(self, dense=tuple(dense))

    def transform(self, X: Features) -> Features:
        """Encode a user's X. Named columns may come in any order, among others."""
        parts, names = split_columns(X), column_names(X)
        if names is None or not self.is_named:
            names = self._names_by_order(len(parts))
        found = {name.strip().casefold(): at for at, name in enumerate(names)}
        found |= {name: at for at, name in enumerate(names)}
        places = {name: found.get(name, found.get(name.casefold())) for name in self.names}
        if lacking := [name for name, at in places.items() if at is None]:
            raise ValueError(f"X has no column {describe(lacking)}, which the model learned from.")
        data = pa.table({name: as_cells(parts[at or 0], name) for name, at in places.items()})
        if not len(data):
            raise ValueError("X has no rows.")
        self.check_kinds(data)
        return self.encode(data)

    def check_kinds(self, data: Any) -> None:
        """Refuse a column of numbers or dates that now holds neither; it would count as missing."""
        for encoder in self.dense:
            if isinstance(encoder, Number | Date | Flag):
                encoder.check(data[encoder.column])

    def encode(self, data: Any, notation: Notation | None = None) -> Features:
        """Encode anything that gives its columns by name, by default in the training notation."""
        return self._beside_texts(self._encode_dense(data, notation or self.notation), data)

    def _names_by_order(self, n_columns: int) -> list[str]:
        if not self.order and len(self.names) > 1:
            raise ValueError(f"Pass a DataFrame with the columns {describe(self.names)}.")
        names = list(self.order or self.names)
        if n_columns != len(names):
            raise ValueError(f"X has {n_columns} columns, but the model takes {len(names)}.")
        return names

    def _encode_dense(self, data: Any, notation: Notation) -> FloatArray:
        width = sum(encoder.width for encoder in self.dense)
        values = np.empty((len(data), width), self.precision, order="F")
        for encoder, own in zip(self.dense, _spans(self.dense), strict=True):
            values[:, own] = encoder.encode(data[encoder.column], notation)
        return values

    def _beside_texts(self, dense: FloatArray, data: Any) -> Features:
        if not self.texts:
            return dense

        def encode(rows: slice) -> Any:
            parts = [text.encode(data[text.column][rows]) for text in self.texts]
            if self.balance is not None:
                parts.append(sparse.csr_array(self.balance(dense[rows])))
            return sparse.hstack(parts, format="csr")

        blocks = row_blocks(len(dense), 1, TEXT_BLOCK_ROWS)
        return sparse.vstack(list(map_threads(encode, blocks)), format="csr")


def _spans(encoders: Sequence[DenseEncoder]) -> list[slice]:
    ends = np.cumsum([0, *(encoder.width for encoder in encoders)])
    return list(map(slice, ends, ends[1:]))
