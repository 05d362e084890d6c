import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
import timm
import torch
from PIL import Image
from sklearn.datasets import load_sample_image
from timm.models._hub import save_for_hf

from unflip._features.images import DEFAULT_IMAGE_MODEL, ImageEmbedding, is_image_model
from unflip._pictures.network import Network


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A tiny network with random weights, saved as the hub's are."""
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("network")
    save_for_hf(timm.create_model("test_resnet"), folder, safe_serialization=True)
    return folder


def test_vectors_are_those_of_timms_own_pipeline(folder, tmp_path, paint):
    good = [paint(tmp_path / f"{seed}.png", seed=seed) for seed in range(3)]
    vectors = Network(folder).embed([Image.open(path) for path in good])

    model = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0).eval()
    whole = timm.data.resolve_model_data_config(model) | {"crop_pct": 1, "crop_mode": "squash"}
    transform = timm.data.create_transform(**whole)
    expected = model(torch.stack([transform(Image.open(path)) for path in good])).detach()
    np.testing.assert_allclose(vectors, expected / expected.norm(dim=1)[:, None], atol=1e-5)


def test_a_second_round_does_not_start_pytorch(folder, tmp_path, paint):
    assert is_image_model(str(folder))
    path = paint(tmp_path / "a.png")
    ImageEmbedding.fit("image", str(folder)).encode(pa.array([path]), None)
    code = f"""
import sys, pyarrow
from unflip._features.images import ImageEmbedding
vectors = ImageEmbedding.fit("image", {str(folder)!r}).encode(pyarrow.array([{path!r}]), None)
assert vectors.any() and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_folder_without_weights_is_named(tmp_path):
    (tmp_path / "config.json").write_text('{"architecture": "test_resnet"}')
    with pytest.raises(ValueError, match=r"cannot be loaded .* Name a timm model"):
        ImageEmbedding.fit("image", str(tmp_path))


def test_a_name_in_a_model_file_starts_no_download(tmp_path, paint):
    saved = ImageEmbedding("image", "timm/not-on-this-machine", np.ones(4, np.float32))
    with pytest.raises(ValueError, match=r"not on this machine.* pass --embed"):
        saved.encode(pa.array([paint(tmp_path / "a.png")]), None)


@pytest.mark.skipif(os.environ.get("UNFLIP_TEST_DOWNLOADS") != "1", reason="downloads a model")
def test_the_default_model_sees_through_size_and_format(tmp_path):
    paths = [str(tmp_path / name) for name in ("china.png", "china.jpg", "flower.png")]
    china = Image.fromarray(load_sample_image("china.jpg"))
    china.save(paths[0])
    china.reduce(2).save(paths[1])
    Image.fromarray(load_sample_image("flower.jpg")).save(paths[2])
    encoder = ImageEmbedding.fit("image", DEFAULT_IMAGE_MODEL)
    first, copy, other = encoder.moved_to(f"hf-hub:{DEFAULT_IMAGE_MODEL}").encode(
        pa.array(paths), None
    )
    assert first @ copy > 0.9
    assert first @ other < 0.6
