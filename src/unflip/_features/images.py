"""A column of picture files as the vectors of a pretrained network, which timm runs."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from unflip._cells.notation import Notation
from unflip._cells.text import Cells
from unflip._core.types import FloatArray
from unflip._features.cache import cache_folder, cached_vectors
from unflip._features.pretrained import AUTO, Pretrained
from unflip._pictures.columns import count_files, read_paths, sample_pictures

if TYPE_CHECKING:
    from unflip._pictures.network import Network

DEFAULT_IMAGE_MODEL = "timm/resnet18.a1_in1k"
_HUB_PREFIX = "hf-hub:"
_MODEL_FILES = ("config.json", "model.safetensors")


@dataclass(frozen=True)
class ImageEmbedding(Pretrained):
    """A column of paths to pictures, and its network."""

    kind: ClassVar[str] = "embedded picture"
    default_model: ClassVar[str] = DEFAULT_IMAGE_MODEL

    def encode(self, cells: Cells, notation: Notation) -> FloatArray:
        """Return (n_rows, width) vectors, NaN where there is no picture that can be read."""
        from unflip._pictures.vectors import warn_of_unreadable

        paths = read_paths(cells)
        vectors = self._describe(paths)[:, : self.width]
        warn_of_unreadable(
            [paths[at] for at in np.flatnonzero(np.isnan(vectors[:, 0])) if paths[at]]
        )
        return vectors

    def miniatures(self, cells: Cells) -> FloatArray:
        """Return a row of values for each picture, in which its copies lie close to it."""
        return self._describe(read_paths(cells))[:, self.width :]

    def _describe(self, paths: list[str]) -> FloatArray:
        """Files are known by their content, so one that is copied or moved is not embedded anew."""
        from unflip._pictures.vectors import MINIATURE_WIDTH, describe_files, digest

        digests = list(map(digest, paths))
        files = {key: path for key, path in zip(digests, paths, strict=True) if key}
        keys = list(files)

        def compute(positions: list[int]) -> FloatArray:
            return describe_files([files[keys[at]] for at in positions], self._network())

        probe = np.pad(self.probe, (0, MINIATURE_WIDTH))
        found = cached_vectors(probe, keys, compute, "Embedding the pictures")
        position = {key: at for at, key in enumerate(keys)}
        values = np.full((len(paths), len(probe)), np.nan, np.float32)
        values[list(map(bool, digests))] = found[[position[key] for key in digests if key]]
        return values

    def _network(self) -> "Network":
        """Load the network. A name read from a model file starts no download."""
        advice = "To download it or say where it is, pass --embed, or embed= to load_model."
        with _loading(self.model, advice):
            folder = _find(self.model, download=False)
            network = _load(folder, _stamp(folder))
        self._check_is_same(network.probe, self.model)
        return network

    @staticmethod
    def _fetch_probe(model: str) -> FloatArray:
        with _loading(model, "Name a timm model, on the Hugging Face hub or in a folder."):
            return _probe(_find(model, download=True))


def is_image_model(embed: str | None) -> bool:
    """Tell a timm model's name or folder from a text model's."""
    if embed is None or embed == AUTO:
        return False
    if not Path(embed).is_dir():
        return embed.startswith(("timm/", _HUB_PREFIX))
    config = Path(embed, _MODEL_FILES[0])
    return config.is_file() and b'"architecture"' in config.read_bytes()


def choose_image_encoder(name: str, cells: Cells, embed: str | None) -> ImageEmbedding | str | None:
    """Return a column's encoder or the reason to leave it out, or None if it holds no pictures."""
    if not (sample := sample_pictures(cells)):
        return None
    if not count_files(sample):
        if is_image_model(embed):
            return f"names pictures that are not found, such as {sample[0]}"
        return None
    if embed is None or not (embed == AUTO or is_image_model(embed)):
        return f"pictures, which need --embed {DEFAULT_IMAGE_MODEL}"
    return ImageEmbedding.fit(name, embed)


@contextmanager
def _loading(model: str, advice: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError:
        raise ValueError(
            "Embedding pictures needs the `images` extra: pip install '.[images]' in a clone."
        ) from None
    except Exception as error:  # the hub's, timm's and PyTorch's errors share no base
        reason = str(error).strip().partition("\n")[0]
        raise ValueError(f"The model {model!r} cannot be loaded ({reason}). {advice}") from None


def _find(model: str, *, download: bool) -> Path:
    """Return the folder with a model's files. The hub is asked only for those that are missing."""
    if Path(model).is_dir():
        return Path(model)
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download

    name = model.removeprefix(_HUB_PREFIX)

    def fetch(local: bool) -> Path:
        paths = [hf_hub_download(name, file, local_files_only=local) for file in _MODEL_FILES]
        return Path(paths[0]).parent

    with suppress(FileNotFoundError):
        return fetch(local=True)
    if not download:
        raise FileNotFoundError("it is not on this machine")
    import timm  # noqa: F401  before the wait for weights that nothing could run

    return fetch(local=False)


def _probe(folder: Path) -> FloatArray:
    """Return a network's probe. It is kept, so that a second round need not start PyTorch."""
    stamp = _stamp(folder)
    kept = cache_folder("probes") / f"{stamp}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.asarray(np.load(kept))
    probe = _load(folder, stamp).probe
    with suppress(OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        np.save(kept, probe)
    return probe


def _stamp(folder: Path) -> str:
    """Return a name that changes whenever a model's files do."""
    files = [(path, path.stat()) for path in sorted(folder.iterdir()) if path.is_file()]
    facts = [(path, status.st_size, status.st_mtime_ns) for path, status in files]
    return hashlib.sha256(repr(facts).encode()).hexdigest()


@lru_cache(maxsize=1)
def _load(folder: Path, stamp: str) -> "Network":
    from unflip._pictures.network import Network

    return Network(folder)
