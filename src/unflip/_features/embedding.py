"""Free text as the vectors of a sentence-embedding model, which fastembed runs."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from unflip._cells.notation import Notation
from unflip._cells.text import Cells, as_text, distinct, tidy
from unflip._core.threads import allowed_threads
from unflip._core.types import FloatArray
from unflip._features.cache import cache_folder, cached_vectors
from unflip._features.pretrained import Pretrained

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
PROBE = "A short sentence whose vector tells one model from another."
BATCH_TEXTS = 16
_loaded: dict[str, Any] = {}


@dataclass(frozen=True)
class Embedding(Pretrained):
    """A text column and its sentence-embedding model."""

    kind: ClassVar[str] = "embedded text"
    default_model: ClassVar[str] = DEFAULT_MODEL

    def encode(self, cells: Cells, notation: Notation) -> FloatArray:
        """Return (n_rows, width) vectors. A name read from a model file starts no download."""
        values, rows = distinct(tidy(as_text(cells)))
        texts = values.to_pylist()
        order = np.argsort([len(text) for text in texts], kind="stable")  # for less padding

        def compute(positions: list[int]) -> FloatArray:
            model = _load(self.model, download=False)
            self._check_is_same(_embed(model, [PROBE])[0], self.model)
            return _embed(model, [texts[at] for at in order[positions]])

        keys = [texts[at].encode() for at in order]
        vectors = cached_vectors(self.probe, keys, compute, "Embedding the texts")
        return vectors[np.argsort(order)[rows]]

    @staticmethod
    def _fetch_probe(model: str) -> FloatArray:
        return np.asarray(_embed(_load(model, download=True), [PROBE])[0])


def _embed(model: Any, texts: list[str]) -> FloatArray:
    return np.array(list(model.embed(texts, batch_size=BATCH_TEXTS)), np.float32)


def _load(name: str, *, download: bool) -> Any:
    if name in _loaded:
        return _loaded[name]
    os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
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
            name,
            cache_dir=os.environ.get("FASTEMBED_CACHE_PATH") or str(cache_folder("models")),
            threads=allowed_threads(),
            specific_model_path=folder and str(folder),
            local_files_only=not download,
        )
    except Exception as error:  # the hub's, the tokenizer's and ONNX's errors share no base
        advice = (
            "Name a model in ONNX form, on the Hugging Face hub or in a folder."
            if download
            else "To download it or say where it is, pass --embed, or embed= to load_model."
        )
        raise ValueError(
            f"The embedding model {name!r} cannot be loaded ({error}). {advice}"
        ) from None
    return _loaded[name]
