"""Free text as the vectors of a sentence-embedding model, which fastembed runs."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from unflip._cells.notation import Notation
from unflip._cells.text import Cells, as_text, distinct, tidy
from unflip._core.types import FloatArray

_PROBE = "A short sentence whose vector tells one model from another."
_loaded: dict[str, Any] = {}


@dataclass(frozen=True)
class Embedding:
    """A text column's embedding model, by hub name or folder."""

    kind: ClassVar[str] = "embedded text"
    column: str
    model: str
    probe: FloatArray

    @classmethod
    def fit(cls, column: str, model: str) -> Self:
        """Load the model that the user asked for, downloading it if need be."""
        model = str(Path(model).resolve()) if Path(model).is_dir() else model
        return cls(column, model, _embed(_load(model, download=True), [_PROBE])[0])

    def moved_to(self, model: str) -> Self:
        """Take the same model from another place."""
        moved = self.fit(self.column, model)
        if moved.width != self.width or moved.probe @ self.probe < 0.99:
            raise ValueError(f"--embed {model} is not the model that was trained on, {self.model}.")
        return moved

    @property
    def width(self) -> int:
        """The number of features."""
        return len(self.probe)

    def encode(self, cells: Cells, notation: Notation) -> FloatArray:
        """Return (n_rows, width) vectors. A name read from a model file starts no download."""
        texts, rows = distinct(tidy(as_text(cells)))
        return _embed(_load(self.model, download=False), texts.to_pylist())[rows]


def _embed(model: Any, texts: list[str]) -> FloatArray:
    order = np.argsort([len(text) for text in texts], kind="stable")  # batches need less padding
    vectors = np.array(list(model.embed([texts[at] for at in order], batch_size=32)), np.float32)
    return vectors[np.argsort(order)]


def _load(name: str, *, download: bool) -> Any:
    if name in _loaded:
        return _loaded[name]
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType
    except ImportError:
        raise ValueError("Embedding text needs the `text` extra: pip install fastembed.") from None
    folder = Path(name) if Path(name).is_dir() else None
    if name.lower() not in {m["model"].lower() for m in TextEmbedding.list_supported_models()}:
        file = "model.onnx" if folder and (folder / "model.onnx").exists() else "onnx/model.onnx"
        TextEmbedding.add_custom_model(
            name, PoolingType.MEAN, True, ModelSource(hf=name), dim=0, model_file=file
        )
    try:
        _loaded[name] = TextEmbedding(
            name, specific_model_path=folder and str(folder), local_files_only=not download
        )
    except Exception as error:  # the hub's, the tokenizer's and ONNX's errors share no base
        raise ValueError(
            f"The embedding model {name!r} cannot be loaded ({error}). Pass --embed with the hub "
            "name or the folder of a model in ONNX form."
        ) from None
    return _loaded[name]
