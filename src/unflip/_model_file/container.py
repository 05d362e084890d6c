"""A zip of one JSON record and the plain arrays that it names. Reading one runs nothing from it."""

import json
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

import numpy as np
from scipy import sparse

Record: TypeAlias = dict[str, Any]  # JSON's values, arrays and CSR arrays, nested in any way

FORMAT = "unflip model"
VERSION = 2
MAX_UNPACKED_BYTES = 250_000_000
MAX_PACKING_RATIO = 100
_INDEX = "model.json"
_DAMAGE = (
    ArithmeticError,
    AttributeError,
    BadZipFile,
    EOFError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
    zlib.error,
)


class RefusedError(Exception):
    """A whole file that this release will not read."""


def write_record(path: Path, record: Record) -> None:
    """Write a record under the current format's version, whole or not at all."""
    arrays: dict[int, tuple[int, Any]] = {}  # by identity: one that is shared is stored once

    def pack(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if sparse.issparse(value):
            rows = value.tocsr()
            return {"csr": [rows.data, rows.indices, rows.indptr, rows.shape]}
        return {"array": arrays.setdefault(id(value), (len(arrays), value))[0]}

    index = json.dumps({"format": FORMAT, "version": VERSION, **record}, default=pack)
    with TemporaryDirectory(prefix=".unflip-", dir=path.parent) as scratch:
        with ZipFile(draft := Path(scratch, path.name), "w") as archive:
            # A ZipInfo has a fixed date, so the same model gives the same bytes.
            archive.writestr(ZipInfo(_INDEX), index, ZIP_DEFLATED)
            for at, array in arrays.values():
                with archive.open(ZipInfo(f"{at}.npy"), "w", force_zip64=True) as file:
                    np.lib.format.write_array(file, array, allow_pickle=False)
        draft.replace(path)


@contextmanager
def open_record(path: Path) -> Iterator[Record]:
    """Lend a file's record. Whatever fails for its shape is reported as damage to the file."""
    try:
        with ZipFile(path) as archive:
            _check_size(path, archive)
            yield _read(path, archive)
    except RefusedError as error:
        raise ValueError(str(error)) from None
    except _DAMAGE as error:
        raise ValueError(
            f"{path.name} is not a model from unflip, or is damaged or cut short ({error})."
        ) from None


def _check_size(path: Path, archive: ZipFile) -> None:
    limit = max(MAX_UNPACKED_BYTES, MAX_PACKING_RATIO * path.stat().st_size)
    if sum(member.file_size for member in archive.infolist()) > limit:
        raise RefusedError(
            f"{path.name} is past the limit of {limit:,} bytes on its unpacked size."
        )


def _read(path: Path, archive: ZipFile) -> Record:
    read_array = cache(lambda number: _read_array(archive, f"{number}.npy"))

    def unpack(node: Record) -> Any:
        match node:
            case {"array": int(number)}:
                return read_array(number)
            case {"csr": [data, indices, starts, shape]}:
                rows = sparse.csr_array((data, indices, starts), tuple(shape))
                rows.check_format(full_check=True)  # SciPy's products trust the indices
                return rows
        return node

    index = archive.read(_INDEX)
    head = json.loads(index)  # a newer format may keep its arrays in another way
    if head["format"] != FORMAT:
        raise ValueError("another format")
    if head["version"] > VERSION:
        raise RefusedError(
            f"{path.name} has format version {head['version']}, and this unflip reads up to "
            f"{VERSION}. Upgrade unflip."
        )
    record: Record = json.loads(index, object_hook=unpack)
    return record


def _read_array(archive: ZipFile, name: str) -> Any:
    with archive.open(name) as file:
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        if math.prod(shape) * dtype.itemsize > archive.getinfo(name).file_size:
            raise ValueError(f"{name} is shorter than it says")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)
