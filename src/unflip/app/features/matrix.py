"""The encoders of all columns together: one dense array, or one CSR array if there is TF-IDF."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from unflip._cells.notation import Notation
from unflip._cells.text import spread
from unflip._core.blocks import row_blocks
from unflip._core.types import FloatArray
from unflip.app.features.embedding import Embedding
from unflip.app.features.encoders import Category, Date, Number
from unflip.app.features.selection import Encoder
from unflip.app.features.tfidf import Tfidf

TEXT_BLOCK_ROWS = 50_000
SCALING_ROWS = 50_000


@dataclass(frozen=True)
class Features:
    """How a table becomes a classifier's input. `center` and `scale` apply beside TF-IDF only."""

    dense: tuple[Number | Date | Category | Embedding, ...]
    texts: tuple[Tfidf, ...]
    center: FloatArray | float = 0.0
    scale: FloatArray | float = 1.0

    @classmethod
    def fit(cls, encoders: list[Encoder], data: Any, notation: Notation) -> Self:
        """Gather encoders, and scale their columns to weigh about as much as a text does."""
        features = cls(
            tuple(encoder for encoder in encoders if not isinstance(encoder, Tfidf)),
            tuple(encoder for encoder in encoders if isinstance(encoder, Tfidf)),
        )
        if not (features.dense and features.texts):
            return features
        sample = spread(data.select(features.columns), SCALING_ROWS)
        values = np.ma.masked_invalid(features._encode_dense(sample, notation).astype(float))
        widths = [encoder.width for encoder in features.dense]
        is_indicator = np.repeat([isinstance(e, Category) for e in features.dense], widths)
        center = np.where(is_indicator, 0, values.mean(axis=0).filled(0))  # zeros stay zeros
        deviation = np.where(is_indicator, 1, values.std(axis=0).filled(0))
        return replace(features, center=center, scale=np.where(deviation > 0, deviation, np.inf))

    @property
    def encoders(self) -> tuple[Encoder, ...]:
        """All encoders."""
        return (*self.dense, *self.texts)

    @property
    def columns(self) -> list[str]:
        """The names of the columns that are used."""
        return [encoder.column for encoder in self.encoders]

    def encode(self, data: Any, notation: Notation) -> Any:
        """Encode anything that gives its columns by name."""
        dense = self._encode_dense(data, notation)
        if not self.texts:
            return dense
        blocks = []
        for rows in row_blocks(len(dense), 1, TEXT_BLOCK_ROWS):
            parts = [text.encode(data[text.column][rows]) for text in self.texts]
            if self.dense:
                parts.append(sparse.csr_array(self._beside_text(dense[rows])))
            blocks.append(sparse.hstack(parts, format="csr"))
        del dense
        return sparse.vstack(blocks, format="csr")

    def _encode_dense(self, data: Any, notation: Notation) -> FloatArray:
        ends = np.cumsum([0, *(encoder.width for encoder in self.dense)])
        values = np.empty((len(data), ends[-1]), np.float32)
        for encoder, start, end in zip(self.dense, ends, ends[1:], strict=False):
            values[:, start:end] = encoder.encode(data[encoder.column], notation)
        return values

    def _beside_text(self, values: FloatArray) -> FloatArray:
        standard = np.clip(np.nan_to_num((values - self.center) / self.scale), -5, 5)
        scaled: FloatArray = (standard / np.sqrt(max(len(self.dense), 4))).astype(np.float32)
        return scaled
