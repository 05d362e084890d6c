"""What the pretrained models of texts and of pictures share: how they are named and recognised."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from unflip._core.types import FloatArray

AUTO = "auto"  # in place of a name: the default model for what a column holds
SAME_MODEL = 0.99  # the least cosine between two probes


def read_embed(embed: object) -> str | None:
    """Check a user's `embed`, and return a model's name or folder, `AUTO` or None."""
    if embed is None or isinstance(embed, bool):
        return AUTO if embed else None
    if not isinstance(embed, str | Path):
        raise TypeError(f"embed must be True, a model's name or a folder, not {embed!r}.")
    return str(embed)


@dataclass(frozen=True)
class Pretrained(ABC):
    """A column, and its model by hub name or folder."""

    default_model: ClassVar[str]
    column: str
    model: str
    probe: FloatArray  # its vector of a fixed input, which tells one model from another

    @classmethod
    def fit(cls, column: str, model: str) -> Self:
        """Find the model that the user asked for, downloading it if need be."""
        model = cls.default_model if model == AUTO else model
        model = str(Path(model).resolve()) if Path(model).is_dir() else model
        return cls(column, model, cls._fetch_probe(model))

    def moved_to(self, model: str) -> Self:
        """Take the same model from another place; `AUTO` fetches it from where it came."""
        moved = self.fit(self.column, self.model if model == AUTO else model)
        self._check_is_same(moved.probe, moved.model)
        return moved

    @property
    def width(self) -> int:
        """The number of features."""
        return len(self.probe)

    @staticmethod
    @abstractmethod
    def _fetch_probe(model: str) -> FloatArray: ...

    def _check_is_same(self, probe: FloatArray, place: str) -> None:
        lengths = np.linalg.norm(probe) * np.linalg.norm(self.probe)
        if len(probe) != self.width or probe @ self.probe < SAME_MODEL * lengths:
            raise ValueError(f"{place} is not the model that was trained on, {self.model}.")
