"""All that prediction needs: how to read the columns, the fitted learner, and the noise."""

from dataclasses import dataclass, replace
from typing import Self

from unflip._core.types import Features, FloatArray, LabelArray
from unflip._features.encoders import Category
from unflip._features.matrix import ColumnEncoders, Matrix
from unflip._features.tfidf import Tfidf
from unflip._training.ensemble import Ensemble


@dataclass(frozen=True)
class Model:
    """The built-in learner, fitted. The library and the command make and use the same one."""

    classes: LabelArray
    columns: ColumnEncoders | Matrix
    ensemble: Ensemble
    transition_matrix: FloatArray
    has_signal: bool  # whether the features told anything of the labels
    merges_spellings: bool = True  # whether `Cat` in a file's labels is the class `cat`

    def predict_proba(self, X: Features) -> FloatArray:
        """Return (n_rows, n_classes) probabilities of the true class."""
        return self.ensemble.predict_proba(self.columns.transform(X))

    def with_embedding_from(self, place: str | None) -> Self:
        """Take any embedding model from a hub name or folder, downloading it if need be."""
        if place is None or isinstance(self.columns, Matrix):
            return self
        return replace(self, columns=self.columns.with_embedding_from(place))

    @property
    def holds(self) -> list[str]:
        """What the model holds of the training rows, beyond the names of classes and columns."""
        encoders = () if isinstance(self.columns, Matrix) else self.columns.encoders
        parts = {
            "words from the texts": any(isinstance(e, Tfidf) for e in encoders),
            "the categories' values": any(isinstance(e, Category) for e in encoders),
            "the features of training rows": True,  # the kernels' landmarks
        }
        return [part for part, is_held in parts.items() if is_held]
