import numpy as np
import pytest
from PIL import Image


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("UNFLIP_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def paint():
    def paint(path, colour="red", seed=0):
        """Save a blotchy picture of about one colour."""
        path.parent.mkdir(parents=True, exist_ok=True)
        blotches = np.random.default_rng(seed).integers(256, size=(4, 4, 3), dtype=np.uint8)
        picture = Image.blend(Image.fromarray(blotches), Image.new("RGB", (4, 4), colour), 0.5)
        picture.resize((32, 32)).save(path)
        return str(path)

    return paint
