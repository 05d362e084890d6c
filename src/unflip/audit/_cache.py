"""An audit on disk, so that another process can give it answers without fitting it again.

This is a cache, not a format: it mirrors the classes, and only the code that wrote it reads it.
"""

import hashlib
import json
import zipfile
from functools import cache, cached_property
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from unflip._core.similarity import Similarity
from unflip.audit._audit import LabelAudit

PACKAGES = (
    "unflip._core.",
    "unflip._noise.",
    "unflip._survey.",
    "unflip.audit.",
)
LEFT_OUT = ("_X", "index")  # the user's own objects, which are restored as None


def save_audit(audit: LabelAudit, path: str | PathLike[str]) -> None:
    """Write an audit for `load_audit`. The file holds the rows' features, but not X or its index.

    Examples
    --------
    See `load_audit`.
    """
    writer = _Writer()
    record = {"code": _code_digest(), "root": writer.write(audit), "nodes": writer.nodes}
    with Path(path).open("wb") as file:
        np.savez(file, *writer.arrays, record=np.frombuffer(json.dumps(record).encode(), np.uint8))


def load_audit(path: str | PathLike[str]) -> LabelAudit:
    """Read an audit from `save_audit`. Nothing in the file is run.

    Raises
    ------
    ValueError
        If the file is damaged, or another version of unflip wrote it. Fit again then.

    Examples
    --------
    >>> import tempfile
    >>> from unflip import audit_labels
    >>> audit = audit_labels([0, 1] * 50, [[0.8, 0.2], [0.3, 0.7]] * 50)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_audit(audit, f"{folder}/audit.npz")
    ...     loaded = load_audit(f"{folder}/audit.npz")
    >>> loaded.with_answers([1] + [None] * 99).n_verified
    1
    """
    try:
        with Path(path).open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            record = json.loads(arrays["record"].tobytes())
            if record["code"] != _code_digest():
                raise ValueError("another version of unflip wrote it")
            objects: list[Any] = []
            for kind, content in record["nodes"]:
                objects.append(_read(kind, content, objects, arrays))
            audit: LabelAudit = objects[record["root"]]
            return audit
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        EOFError,
        zipfile.BadZipFile,
    ) as error:
        raise ValueError(f"{path} cannot be used: {error}.") from None


class _Writer:
    """Lists every object once, after those that it holds."""

    def __init__(self) -> None:
        self.nodes: list[tuple[str, Any]] = []
        self.arrays: list[Any] = []
        self._seen: dict[int, tuple[int, Any]] = {}  # it holds each object, so that no id is reused

    def write(self, value: Any) -> int:
        if id(value) not in self._seen:
            self.nodes.append(self._node(value))
            self._seen[id(value)] = len(self.nodes) - 1, value
        return self._seen[id(value)][0]

    def _node(self, value: Any) -> tuple[str, Any]:
        kind = type(value)
        if value is None or kind in (bool, int, float, str):
            return "value", value
        if isinstance(value, np.ndarray | np.generic):
            if value.dtype == object:
                return "objects", self.write(value.tolist())
            self.arrays.append(value)
            return "array" if isinstance(value, np.ndarray) else "scalar", len(self.arrays) - 1
        if sparse.issparse(value):
            rows = sparse.csr_array(value)
            return "csr", self.write((rows.data, rows.indices, rows.indptr, rows.shape))
        if kind in (list, tuple, dict):
            return kind.__name__, list(map(self.write, value.items() if kind is dict else value))
        if kind is Similarity:
            return "similarity", self.write(value.kernels)
        if not kind.__module__.startswith(PACKAGES):
            raise TypeError(f"An audit that holds a {kind.__name__} cannot be saved.")
        fields = {
            name: None if name in LEFT_OUT else own
            for name, own in (value._asdict() if isinstance(value, tuple) else vars(value)).items()
            if not isinstance(getattr(kind, name, None), cached_property)
        }
        return f"{kind.__module__}:{kind.__name__}", self.write(fields)


def _read(kind: str, content: Any, objects: list[Any], arrays: Any) -> Any:
    match kind:
        case "value":
            return content
        case "array" | "scalar":
            array = arrays[f"arr_{content}"]
            return array if kind == "array" else array[()]
        case "objects":
            return np.array(objects[content], object)
        case "csr":
            return sparse.csr_array(objects[content][:3], objects[content][3])
        case "list" | "tuple" | "dict":
            return {"list": list, "tuple": tuple, "dict": dict}[kind](objects[at] for at in content)
        case "similarity":
            return Similarity(lambda: objects[content])
    module, name = kind.split(":")
    if (
        not module.startswith(PACKAGES)
        or (cls := getattr(import_module(module), name)).__module__ != module
    ):
        raise ValueError(f"it names {kind}")
    if issubclass(cls, tuple):
        return tuple.__new__(cls, objects[content].values())
    value = object.__new__(cls)
    vars(value).update(objects[content])
    return value


@cache
def _code_digest() -> str:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
