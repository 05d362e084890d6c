"""Any picture file as a small upright RGB picture, or the reason why it cannot be one."""

import io
import threading
import warnings
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from os import PathLike
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

# Pillow knows many more, but some of those run other programs or are no pictures at all.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF")
MAX_PIXELS = 64_000_000  # as decoded, at up to four bytes each
WORKING_SIDE = 2048  # the most that is converted and filtered, both of which make copies
BACKGROUND = (160, 160, 160)  # behind what is transparent: both black and white show on it

_large_picture = threading.Lock()
_warning_filters = threading.Lock()


class UnreadablePictureError(ValueError):
    """A file that cannot be opened as a picture. The message is the reason, in a word or two."""


def open_picture(path: str | PathLike[str], side: int) -> Image.Image:
    """Return a file's picture, shrunk to fit `side` × `side` pixels, without its metadata.

    A JPEG is decoded at a fraction of its size. Other formats must be decoded whole, so only one
    large picture is in memory at a time, however many threads ask.
    """
    with _opened(path) as file:
        file.draft("RGB", _fitted(file.size, side))
        if file.width * file.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        with _large_picture if file.width * file.height > WORKING_SIDE**2 else nullcontext():
            file.load()
            picture = file.resize(_fitted(file.size, WORKING_SIDE), Image.Resampling.NEAREST)
            file.close()
        with _quietly(), suppress(Exception):  # broken metadata leaves the pixels usable
            ImageOps.exif_transpose(picture, in_place=True)
        picture = _as_rgb(picture).resize(_fitted(picture.size, side), reducing_gap=2)
    picture.info.clear()
    return picture


def is_picture(path: str | PathLike[str]) -> bool:
    """Whether a file begins as a picture does."""
    with suppress(UnreadablePictureError), _opened(path):
        return True
    return False


def thumbnail(path: str | PathLike[str], side: int) -> bytes | None:
    """Return a picture as WebP, or None. It is encoded anew, so no other file's bytes get out."""
    try:
        picture = open_picture(path, side)
    except UnreadablePictureError:
        return None
    buffer = io.BytesIO()
    picture.save(buffer, "WEBP", quality=75, method=2)
    return buffer.getvalue()


def thumbnail_uri(path: str | PathLike[str], side: int) -> str | None:
    """Return `thumbnail` as the source of an `<img>`."""
    content = thumbnail(path, side)
    return None if content is None else f"data:image/webp;base64,{b64encode(content).decode()}"


@contextmanager
def _opened(path: str | PathLike[str]) -> Iterator[Image.Image]:
    """Read a picture's header, and give any failure, then or later, its reason."""
    Image.init()
    try:
        if not Path(path).is_file():  # reading a pipe or a device might never end
            raise FileNotFoundError
        # Given a name, Pillow would map the file, and then it garbles a turned TIFF.
        with Path(path).open("rb") as stream:
            with _quietly():
                file = Image.open(stream, formats=[name for name in FORMATS if name in Image.OPEN])
            yield file
    except FileNotFoundError:
        raise UnreadablePictureError("not found") from None
    except PermissionError:
        raise UnreadablePictureError("no permission") from None
    except UnidentifiedImageError:
        raise UnreadablePictureError("not a picture") from None
    except (Image.DecompressionBombError, MemoryError):
        raise UnreadablePictureError("too large") from None
    except Exception:  # the errors of Pillow's decoders share no base
        raise UnreadablePictureError("damaged") from None


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence Pillow's remarks on sizes and metadata. The filters are shared by all threads."""
    with _warning_filters, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield


def _fitted(size: tuple[int, int], side: int) -> tuple[int, int]:
    scale = min(side / max(size), 1)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def _as_rgb(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith(("I", "F")):
        # Scans use any part of their 16 or 32 bits, and Pillow would cut them off at 255.
        values = np.nan_to_num(np.asarray(picture, np.float32), posinf=0, neginf=0)
        values = (values - values.min()) * (255 / (np.ptp(values) or 1))
        picture = Image.fromarray(values.round().astype(np.uint8))
    if not picture.has_transparency_data:
        return picture if picture.mode == "RGB" else picture.convert("RGB")
    picture, canvas = picture.convert("RGBA"), Image.new("RGB", picture.size, BACKGROUND)
    canvas.paste(picture, mask=picture)
    return canvas
