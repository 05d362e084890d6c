"""Picture files as numbers, a batch at a time."""

import hashlib
import math
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from unflip._core.blocks import row_blocks
from unflip._core.threads import allowed_threads
from unflip._core.types import FloatArray
from unflip._pictures.opening import UnreadablePictureError, is_picture, open_picture
from unflip._pictures.paths import UnreadablePictureWarning

if TYPE_CHECKING:
    from unflip._pictures.network import Network

BATCH_PIXELS = 800_000  # 16 pictures of the usual size
MINIATURE_SIDE = 8
MINIATURE_WIDTH = 3 * MINIATURE_SIDE**2


def describe_files(paths: Sequence[str], network: "Network") -> FloatArray:
    """Return each file's vector and then its miniature, or NaN where it is no picture."""

    def read(path: str) -> Image.Image | None:
        try:  # at twice the size, so that the shorter side has enough pixels too
            return open_picture(path, 2 * max(network.size))
        except UnreadablePictureError:
            return None

    values = np.full((len(paths), len(network.probe) + MINIATURE_WIDTH), np.nan, np.float32)
    with ThreadPoolExecutor(allowed_threads()) as threads:
        for rows in row_blocks(len(paths), math.prod(network.size), BATCH_PIXELS, least_rows=1):
            batch = list(threads.map(read, paths[rows]))
            if pictures := [picture for picture in batch if picture is not None]:
                found = np.hstack([network.embed(pictures), list(map(miniature, pictures))])
                values[rows][[picture is not None for picture in batch]] = found
    return values


def miniature(picture: Image.Image) -> FloatArray:
    """Return a few values that stay when a picture is resized, saved again or dimmed.

    A network's vector does not: JPEG's flaws move it as far as another picture would.
    """
    small = picture.resize((MINIATURE_SIDE, MINIATURE_SIDE), Image.Resampling.BILINEAR)
    values = np.asarray(small, np.float32).ravel()
    return np.asarray((values - values.mean()) / max(values.std(), 1))


def digest(path: str) -> bytes:
    """Return what stands for a file's content, or nothing if it is no picture."""
    if not is_picture(path):
        return b""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def warn_of_unreadable(paths: Sequence[str]) -> None:
    """Name the files that gave no vector, with the reasons."""
    reasons = dict.fromkeys(paths, "not read")
    for path in reasons:
        try:
            open_picture(path, 1)
        except UnreadablePictureError as error:
            reasons[path] = str(error)
    if reasons:
        warnings.warn(UnreadablePictureWarning(reasons), stacklevel=3)
