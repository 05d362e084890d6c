"""A pretrained timm network that turns pictures into vectors. Nothing else here needs PyTorch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image
from timm.data.config import resolve_model_data_config

from unflip._core.types import FloatArray


class Network:
    """The network in a folder, without its last layer."""

    def __init__(self, folder: Path) -> None:
        model: Any = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0)
        config = resolve_model_data_config(model)  # type: ignore[no-untyped-call]
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._model = model.eval().to(self._device, memory_format=torch.channels_last)
        _, height, width = config["input_size"]
        self.size = width, height
        self._filter = Image.Resampling[config["interpolation"].upper()]
        self._mean, self._std = (np.array(config[key], np.float32) for key in ("mean", "std"))
        # The vector of one fixed picture tells this network from any other.
        self.probe: FloatArray = self.embed([Image.radial_gradient("L").convert("RGB")])[0]

    def embed(self, pictures: Sequence[Image.Image]) -> FloatArray:
        """Return a vector of unit length for each RGB picture."""
        batch = torch.from_numpy(np.stack([self._pixels(picture) for picture in pictures]))
        with torch.inference_mode():
            found = self._model(batch.permute(0, 3, 1, 2).to(self._device))
            vectors: FloatArray = torch.nn.functional.normalize(found).cpu().numpy()
        return vectors

    def _pixels(self, picture: Image.Image) -> FloatArray:
        """Stretch a picture to the network's size. A crop might cut off what the label is about."""
        values = np.asarray(picture.resize(self.size, self._filter), np.float32)
        return (values / 255 - self._mean) / self._std
