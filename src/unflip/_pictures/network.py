"""A pretrained timm network that turns pictures into vectors. Nothing else here needs PyTorch."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from timm.data.config import resolve_model_data_config

from unflip._core.blocks import row_blocks
from unflip._core.types import FloatArray
from unflip._pictures.opening import UnreadablePictureError, open_picture

BATCH_PIXELS = 800_000  # 16 pictures of the usual size; larger batches are no faster on a CPU


class Network:
    """The network in a folder, without its last layer."""

    def __init__(self, folder: Path) -> None:
        model = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0)
        config = resolve_model_data_config(model)
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._model = model.eval().to(self._device, memory_format=torch.channels_last)
        _, height, width = config["input_size"]
        self._size = width, height
        self._mean, self._std = (np.array(config[key], np.float32) for key in ("mean", "std"))
        # The vector of one fixed picture tells this network from any other.
        self.probe = self._run([self._pixels(Image.radial_gradient("L").convert("RGB"))])[0]

    def embed(self, paths: Sequence[str]) -> FloatArray:
        """Return a vector of unit length for each file, or NaN where it is no picture."""
        vectors = np.full((len(paths), len(self.probe)), np.nan, np.float32)
        with ThreadPoolExecutor(torch.get_num_threads()) as threads:
            for rows in row_blocks(len(paths), math.prod(self._size), BATCH_PIXELS, least_rows=1):
                batch = list(threads.map(self._read, paths[rows]))
                if readable := [pixels for pixels in batch if pixels is not None]:
                    vectors[rows][[pixels is not None for pixels in batch]] = self._run(readable)
        return vectors

    def _read(self, path: str) -> FloatArray | None:
        try:
            # Twice the size, so that the shorter side has enough pixels too.
            return self._pixels(open_picture(path, 2 * max(self._size)))
        except UnreadablePictureError:
            return None

    def _pixels(self, picture: Image.Image) -> FloatArray:
        """Stretch a picture to the network's size. A crop might cut off what the label is about."""
        values = np.asarray(picture.resize(self._size, Image.Resampling.BICUBIC), np.float32)
        return (values / 255 - self._mean) / self._std

    def _run(self, pictures: list[FloatArray]) -> FloatArray:
        batch = torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2).to(self._device)
        with torch.inference_mode():
            vectors: FloatArray = torch.nn.functional.normalize(self._model(batch)).cpu().numpy()
        return vectors
