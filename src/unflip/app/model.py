"""model.unflip: features, classifier and noise together."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, get_args

from unflip._cells.notation import Notation
from unflip._core.types import FloatArray
from unflip._training.model import MODEL_TYPES
from unflip.app.archive import load_tree, save_tree
from unflip.app.classes import Classes
from unflip.app.features.embedding import Embedding
from unflip.app.features.encoders import Category
from unflip.app.features.matrix import Features
from unflip.app.features.selection import Encoder


@dataclass(frozen=True)
class Model:
    """All that `unflip predict` needs. Its types' names and fields are the file's format."""

    classes: Classes
    features: Features
    notation: Notation
    classifier: Any  # the built-in learner's fitted model
    transition_matrix: FloatArray

    def save(self, path: Path) -> None:
        """Write the model file."""
        save_tree(path, self)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a model file."""
        model = load_tree(
            path, (cls, Classes, Features, Notation, *get_args(Encoder), *MODEL_TYPES)
        )
        if not isinstance(model, cls):
            raise ValueError(f"{path.name} is not a model from `unflip audit`.")
        return model

    def with_embedding_from(self, place: str) -> Self:
        """Take the embedding model from a hub name or folder."""
        dense = (e.moved_to(place) if isinstance(e, Embedding) else e for e in self.features.dense)
        return replace(self, features=replace(self.features, dense=tuple(dense)))

    @property
    def holds(self) -> list[str]:
        """What the file holds of the training rows, beyond the names of classes and columns."""
        parts = {
            "words from the texts": bool(self.features.texts),
            "the categories' values": any(isinstance(e, Category) for e in self.features.dense),
            "the features of training rows": self.classifier.holds_training_rows,
        }
        return [part for part, is_held in parts.items() if is_held]
