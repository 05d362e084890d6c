"""The lines of a text file, in any encoding and perhaps gzipped."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator, Sequence

import chardet

from unflip.app.limits import MAX_LINE_LENGTH, check_limit, check_unpacked_size
from unflip.app.options import Source

BLOCK_BYTES = 2**17


def find_encoding(source: Source, words: Sequence[str] = ()) -> str:
    """Return the encoding that the user named, else UTF-8 if valid, else the likeliest.

    A few accents say little of a code page, so one that spells more of the known `words` wins.
    """
    sample, is_utf8 = _scan(source)
    if source.encoding or is_utf8:
        return source.encoding or "utf-8"
    guesses = chardet.detect_all(
        sample, True, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True
    )
    encodings = [guess["encoding"] for guess in guesses if guess["encoding"]]
    if not encodings:
        raise ValueError(
            f"{source.path.name} is a binary file. Save it as CSV, TSV, xlsx, Parquet or "
            "JSON, with the usual ending."
        )
    texts = {name: sample.decode(name, "replace") for name in encodings}
    return max(texts, key=lambda name: sum(w in texts[name] for w in words if not w.isascii()))


def read_lines(source: Source, longest: int = MAX_LINE_LENGTH) -> Iterator[str]:
    """Yield a file's lines with their line ends. `source` names its encoding."""
    name, encoding = source.path.name, source.encoding
    try:
        with _open(source) as raw, io.TextIOWrapper(raw, encoding, newline="") as file:
            while line := file.readline(longest + 1):
                if len(line) > longest:  # spares a call for each line
                    check_limit(len(line), longest, name, "characters in a line")
                # Files that were joined end to end have a byte-order mark at each seam.
                if line := line.lstrip("\ufeff"):
                    yield line
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{name} cannot be read as {encoding} ({error}). Name its encoding with --encoding."
        ) from None


def _open(source: Source) -> gzip.GzipFile | io.BufferedReader:
    return gzip.open(source.path) if source.is_gzipped else source.path.open("rb")


def _scan(source: Source) -> tuple[bytes, bool]:
    """Return the first block that is not ASCII, or else the first, and whether all is UTF-8."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        with _open(source) as file:
            sample = block = file.read(BLOCK_BYTES)
            is_utf8 = b"\0" not in block[:2]  # English in UTF-16 would pass too
            while block:
                check_unpacked_size(source.path, file.tell())
                if sample.isascii() and not block.isascii():
                    sample = block
                following = file.read(BLOCK_BYTES)
                try:
                    decoder.decode(block, final=not following)
                except UnicodeDecodeError:
                    is_utf8 = False
                block = following
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{source.path.name} is not a whole gzip file: {error}.") from None
    return sample, is_utf8
