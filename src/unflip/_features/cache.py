"""Pretrained models and their vectors, kept in the user's cache folder between runs."""

import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from hashlib import blake2b
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from unflip._core.progress import report_progress
from unflip._core.types import FloatArray

LOT_SIZE = 256  # vectors that are computed, and then stored, at a time
MAX_BYTES = 1_000_000_000  # of one model's vectors; the oldest make way


def cache_folder(name: str) -> Path:
    """Return a folder in unflip's cache, which `UNFLIP_CACHE` can move. It may not exist yet."""
    return Path(os.environ.get("UNFLIP_CACHE") or user_cache_path("unflip", appauthor=False)) / name


def cached_vectors(
    probe: FloatArray,
    keys: Sequence[bytes],
    compute: Callable[[list[int]], FloatArray],
    stage: str = "Embedding",
) -> FloatArray:
    """Return a vector for each key, from the cache or else from `compute`, which gets positions.

    `probe` is the model's vector of a fixed input, and tells one model from another. A run that
    is cut short keeps what it has computed, and one that cannot use the cache goes without.
    """
    vectors = np.empty((len(keys), len(probe)), np.float32)
    digests, missing = [_digest(key) for key in keys], []
    with closing(_open(_digest(probe.tobytes()).hex())) as store:
        for at, digest in enumerate(digests):
            if (found := _look_up(store, digest)) is None:
                missing.append(at)
            else:
                vectors[at] = np.frombuffer(found, np.float32)
        for start in range(0, len(missing), LOT_SIZE):
            report_progress(stage, start / len(missing))
            lot = missing[start : start + LOT_SIZE]
            vectors[lot] = compute(lot)
            _keep(store, [(digests[at], vectors[at].tobytes()) for at in lot])
    return vectors


def _digest(content: bytes) -> bytes:
    return blake2b(content, digest_size=16).digest()


def _open(name: str) -> sqlite3.Connection:
    folder = cache_folder("vectors")
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)  # vectors give their texts away
        return sqlite3.connect(folder / f"{name}.sqlite")
    except (OSError, sqlite3.Error):
        return sqlite3.connect(":memory:")


def _look_up(store: sqlite3.Connection, digest: bytes) -> bytes | None:
    with suppress(sqlite3.Error):
        for (vector,) in store.execute("SELECT vector FROM vectors WHERE key = ?", [digest]):
            return bytes(vector)
    return None


def _keep(store: sqlite3.Connection, entries: list[tuple[bytes, bytes]]) -> None:
    with suppress(sqlite3.Error), store:
        store.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, vector BLOB)")
        store.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", entries)
        store.execute(
            "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?",
            [MAX_BYTES // len(entries[0][1])],
        )
