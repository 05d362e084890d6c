import base64
import io
import os
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from unflip._pictures import opening
from unflip._pictures.opening import (
    UnreadablePictureError,
    is_picture,
    open_picture,
    thumbnail,
    thumbnail_uri,
)

# Four shades in the four corners, so that any turn or mirroring shows.
SHADES = np.kron([[0, 85], [170, 255]], np.ones((16, 24))).astype(np.uint8)


def saved(picture, kind, **options):
    buffer = io.BytesIO()
    picture.save(buffer, kind, **options)
    return buffer.getvalue()


def assert_shows(picture, shades):
    assert picture.mode == "RGB"
    assert picture.size == shades.shape[::-1]
    assert np.abs(np.asarray(picture, float) - shades[..., None]).mean() < 3


def png_header(width, height):
    """Return a PNG that claims a size, and holds next to nothing."""
    content = saved(Image.new("L", (1, 1)), "PNG")
    chunk = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    return content[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + content[33:]


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        *[("PNG", mode) for mode in ("L", "LA", "P", "RGB", "RGBA")],
        *[("JPEG", mode) for mode in ("L", "RGB", "CMYK")],
        *[(kind, "RGB") for kind in ("WEBP", "GIF", "BMP", "TIFF", "PPM")],
    ],
)
def test_every_format_and_mode_gives_the_same_picture(tmp_path, kind, mode):
    path = tmp_path / "named-like-another.png"
    path.write_bytes(saved(Image.fromarray(SHADES).convert(mode), kind))
    assert_shows(open_picture(path, 100), SHADES)


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("PNG", SHADES.astype(np.uint16) * 16),
        ("TIFF", SHADES.astype(np.int32) * 9 - 1000),
        ("TIFF", SHADES.astype(np.float32) / 255),
    ],
)
def test_deep_pictures_are_spread_over_the_shades(tmp_path, kind, values):
    Image.fromarray(values).save(tmp_path / "scan", kind)
    assert_shows(open_picture(tmp_path / "scan", 100), SHADES)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        (2, SHADES[:, ::-1]),
        (3, np.rot90(SHADES, 2)),
        (6, np.rot90(SHADES)),
        (8, np.rot90(SHADES, 3)),
    ],
)
def test_a_turned_photo_stands_upright(tmp_path, kind, orientation, stored):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(stored).save(tmp_path / "photo", kind, exif=exif)
    assert_shows(open_picture(tmp_path / "photo", 100), SHADES)


def test_broken_metadata_leaves_the_picture(tmp_path):
    Image.fromarray(SHADES).save(tmp_path / "photo.jpg", exif=b"Exif\0\0II*\0\xff\xff\xff\x7f")
    assert_shows(open_picture(tmp_path / "photo.jpg", 100), SHADES)


@pytest.mark.parametrize("ink", [0, 255])
@pytest.mark.parametrize("kind", ["PNG", "GIF"])
def test_a_drawing_that_is_all_in_its_transparency_shows(tmp_path, ink, kind):
    drawn = SHADES > 100
    drawing = Image.new("RGBA", SHADES.shape[::-1], (ink, ink, ink))
    drawing.putalpha(Image.fromarray(drawn))
    drawing.save(tmp_path / "drawing", kind)
    assert_shows(open_picture(tmp_path / "drawing", 100), np.where(drawn, ink, 160))


@pytest.mark.parametrize("kind", ["JPEG", "BMP"])
def test_a_large_picture_is_shrunk_in_proportion(tmp_path, kind):
    Image.fromarray(SHADES.repeat(60, axis=0).repeat(60, axis=1)).save(tmp_path / "large", kind)
    assert_shows(open_picture(tmp_path / "large", 48), SHADES)
    Image.new("L", (5000, 1)).save(tmp_path / "line", kind)
    assert open_picture(tmp_path / "line", 48).size == (48, 1)


def test_a_jpeg_is_never_decoded_whole(tmp_path, monkeypatch):
    Image.new("RGB", (800, 800)).save(tmp_path / "photo.jpg")
    monkeypatch.setattr(opening, "MAX_PIXELS", 100 * 100)
    assert open_picture(tmp_path / "photo.jpg", 100).size == (100, 100)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "not a picture"),
        (b"<html>404</html>", "not a picture"),
        (b'<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>', "not a pic"),
        (saved(Image.fromarray(SHADES), "EPS"), "not a picture"),
        (saved(Image.effect_noise((64, 64), 50), "JPEG")[:1200], "damaged"),
        (saved(Image.effect_noise((64, 64), 50), "PNG")[:1200], "damaged"),
        (png_header(10_000, 10_000), "too large"),
        (png_header(100_000, 100_000), "too large"),
    ],
    ids=range(8),
)
def test_a_file_that_cannot_be_shown_gives_its_reason(tmp_path, content, reason):
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(UnreadablePictureError, match=reason):
        open_picture(tmp_path / "a.png", 10)
    assert thumbnail_uri(tmp_path / "a.png", 10) is None


def test_paths_that_lead_to_no_file(tmp_path):
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe.png")
    for path in ("", "a\0.png", "a" * 5000, tmp_path, tmp_path / "pipe.png"):
        assert not is_picture(path)
        assert thumbnail(path, 10) is None


@settings(max_examples=100)
@given(st.sampled_from(["JPEG", "PNG", "GIF", "BMP", "WEBP"]), st.data())
def test_spoilt_bytes_give_a_picture_or_none(tmp_path_factory, kind, data):
    content = bytearray(saved(Image.fromarray(SHADES), kind))
    content[data.draw(st.integers(0, min(len(content) - 1, 200)))] ^= data.draw(st.integers(1, 255))
    path = tmp_path_factory.getbasetemp() / "spoilt"
    path.write_bytes(content)
    found = thumbnail(path, 16)
    assert found is None or max(Image.open(io.BytesIO(found)).size) <= 16


def test_a_thumbnail_holds_the_pixels_and_nothing_else(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "secret"
    path = tmp_path / "photo.jpg"
    path.write_bytes(
        saved(Image.fromarray(SHADES), "JPEG", exif=exif, comment="secret") + b"secret"
    )
    content = base64.b64decode(thumbnail_uri(path, 96).removeprefix("data:image/webp;base64,"))
    assert b"secret" not in content
    assert_shows(Image.open(io.BytesIO(content), formats=["WEBP"]).convert("RGB"), SHADES)
