"""Slow work, kept in the results folder for the next run that starts from the same input.

This is a cache, not a format: a pickle that only the code which wrote it reads. Results folders
get shared, and a pickle can run code, so it is signed with a key that stays in the user's own
cache folder. Without the right signature it is never unpickled, and the work is done again.
"""

import hmac
import os
import pickle
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TypeVar, cast

import joblib
import numpy as np
import pandas as pd
import scipy

import unflip
from unflip._features.cache import cache_folder
from unflip.app.staging import staged

Result = TypeVar("Result")

KEPT = ".review-fit"
KEY_BYTES = 32


def kept(folder: Path, inputs: object, work: Callable[[], Result]) -> Result:
    """Return what `work` made of the same `inputs` last time, or else do it and keep that."""
    signer = hmac.new(_key(), joblib.hash([_code(), inputs]).encode(), sha256)

    def sign(content: bytes) -> bytes:
        own = signer.copy()
        own.update(content)
        return own.digest()

    with suppress(OSError), (folder / KEPT).open("rb") as file:
        signature, content = file.read(signer.digest_size), file.read()
        if hmac.compare_digest(signature, sign(content)):
            return cast(Result, pickle.loads(content))
    result = work()
    content = pickle.dumps(result)
    with suppress(OSError), staged(folder) as scratch, (scratch / KEPT).open("wb") as draft:
        draft.writelines([sign(content), content])
    return result


def _key() -> bytes:
    """Return the user's key or, where none can be stored, one that no later run will have."""
    path, key = cache_folder("signing-key"), secrets.token_bytes(KEY_BYTES)
    with suppress(OSError):
        if len(stored := path.read_bytes()) == KEY_BYTES:
            return stored
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(key)
    return key


@cache
def _code() -> list[str]:
    """Identify the code whose objects a pickle holds. Between releases, a version does not."""
    files = sorted(Path(unflip.__file__).parent.rglob("*.py"))
    own = sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    return [own, *(library.__version__ for library in (np, pd, scipy))]
