"""Users' values in, class codes 0…K−1 out."""

from itertools import chain, compress
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unflip._core.types import FloatArray, IntArray, LabelArray

MISSING = -1
BLANKS = {"", "-", "-1", "-1.0", "?", "n/a", "na", "nan"}  # what people put for "not checked"


def encode_columns(
    columns: dict[str, Any], labels: ArrayLike | None = None
) -> tuple[LabelArray, list[IntArray]]:
    """Encode equally long label columns, keyed by argument name, against one list of classes.

    The classes are `labels`, or else the sorted union of the columns' values.
    """
    parts = {name: _factorize(column, name) for name, column in columns.items()}
    if "y_verified" in parts:
        others = [part[0] for name, part in parts.items() if name != "y_verified"]
        known = {*chain(*others, [] if labels is None else _factorize(labels, "labels")[0])}
        parts["y_verified"] = _without_blanks(*parts["y_verified"], known)
    if len({len(codes) for _, codes in parts.values()}) > 1:
        lengths = " but ".join(f"{name} has {len(part[1])} rows" for name, part in parts.items())
        raise ValueError(f"{lengths}; pass one value a row in each.")
    if labels is None:
        # Equal values share a key, so a 1.0 from a column with NaN joins the first column's 1.
        found = dict.fromkeys(value for values, _ in parts.values() for value in values)
        classes = sorted(_refuse_mixed(list(found), " and ".join(columns)))
    else:
        values, order = _factorize(labels, "labels")
        if len(values) != len(order):
            raise ValueError("labels must name each class once, with no missing value.")
        classes = _refuse_mixed([values[code] for code in order], "labels")
    position = {value: code for code, value in enumerate(classes)}
    return _as_array(classes), [_recode(*part, position, name) for name, part in parts.items()]


def refuse_missing(codes: IntArray, name: str) -> None:
    """Raise if any row has no label."""
    if codes.min() == MISSING:
        raise ValueError(
            f"{name} has a missing label (None or NaN) in row {codes.argmin()}. "
            "Drop that row or give it a label."
        )


def count_pairs(rows: IntArray, columns: IntArray, n_classes: int) -> FloatArray:
    """Count each pair of class codes: a confusion matrix, (n_classes, n_classes)."""
    counts = np.bincount(rows * n_classes + columns, minlength=n_classes**2)
    return counts.reshape(n_classes, n_classes).astype(float)


def pandas_index(values: object) -> Any:
    """Return the index of a pandas Series or DataFrame, and None for anything else."""
    return values.index if hasattr(values, "iloc") else None  # type: ignore[attr-defined]


def _factorize(column: Any, name: str) -> tuple[list[Any], IntArray]:
    """Split a column into its distinct values and each row's position among them."""
    values = _as_column(column, name)
    if values.dtype.kind in "iu" and values.min() >= 0 and values.max() < max(len(values), 1024):
        codes = values.astype(np.intp, copy=False)
        present = np.bincount(codes) > 0  # counting is far quicker than sorting
        distinct = np.flatnonzero(present).tolist()
        return distinct, codes if present.all() else (present.cumsum() - 1)[codes]
    if values.dtype.kind in "biuf":
        uniques = np.unique(values)
        distinct, codes = uniques.tolist(), np.searchsorted(uniques, values)
    else:
        items = values.tolist()
        try:
            seen = {value: code for code, value in enumerate(dict.fromkeys(items))}
        except TypeError:
            raise ValueError(f"{name} holds several labels a row; pass exactly one.") from None
        distinct = [value.item() if isinstance(value, np.generic) else value for value in seen]
        codes = np.fromiter(map(seen.__getitem__, items), np.intp, len(items))
    known = np.array([not _is_missing(value) for value in distinct])
    distinct = [value for value, keep in zip(distinct, known, strict=True) if keep]
    for value in distinct:
        if isinstance(value, tuple | frozenset):
            raise ValueError(f"{name} holds several labels a row; pass exactly one.")
        if isinstance(value, complex):
            raise ValueError(f"Complex data not supported: {name} holds {value}. Pass classes.")
        if isinstance(value, float) and value % 1 != 0:
            raise ValueError(
                f"Unknown label type: {name} looks continuous (it holds {value}). "
                "Pass classes: strings, integers or booleans."
            )
    return distinct, np.where(known, known.cumsum() - 1, MISSING)[codes]


def _without_blanks(
    values: list[Any], codes: IntArray, known: set[Any]
) -> tuple[list[Any], IntArray]:
    """Take the values that stand for an unchecked row as missing, unless they are classes."""
    kept = [value in known or str(value).strip().lower() not in BLANKS for value in values]
    lookup = np.append(np.where(kept, np.cumsum(kept, dtype=np.intp) - 1, MISSING), MISSING)
    return list(compress(values, kept)), lookup[codes]


def _as_column(column: Any, name: str) -> LabelArray:
    if column is None:
        raise ValueError(f"unflip requires {name} to be passed, but the target {name} is None.")
    if np.ma.is_masked(column):
        column = column.tolist()  # with None in the masked places
    # NumPy would turn the NaN or the 1 in a list that also holds strings into a string.
    values = np.asarray(column, dtype=object if isinstance(column, list | tuple) else None)
    if values.dtype.kind == "M":
        values = values.astype("datetime64[us]")  # finer ones would come out as integers
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(
            f"{name} must hold one label a row, but has shape {values.shape}. Multi-label targets "
            "are not supported; for one-hot labels, pass argmax(axis=1)."
        )
    if not len(values):
        raise ValueError(f"{name} is empty (0 samples); pass one label a row.")
    return values


def _as_array(classes: list[Any]) -> LabelArray:
    """Keep integers whole, also beside the floats of a column with NaN, or past 2⁶³."""
    if not any(type(value) is int for value in classes):
        return np.array(classes)
    whole = [int(value) for value in classes]
    return np.array(whole, dtype=np.int64 if max(map(abs, whole)) < 2**63 else object)


def _is_missing(value: object) -> bool:
    # NaN and NaT differ from themselves; pandas.NA answers any comparison with itself.
    return value is None or (value == value) is not True


def _refuse_mixed(values: list[Any], name: str) -> list[Any]:
    kinds = {Real if isinstance(value, Real) else type(value): value for value in values}
    if len(kinds) > 1:
        examples = " and ".join(map(repr, kinds.values()))
        raise TypeError(f"The labels in {name} mix types, such as {examples}; use one type.")
    return values


def _recode(values: list[Any], codes: IntArray, position: dict[Any, int], name: str) -> IntArray:
    for code, value in enumerate(values):
        if value not in position:
            raise ValueError(
                f"{name} holds {value!r} in row {(codes == code).argmax()}, which is not among "
                f"the classes {describe(list(position))}."
            )
    lookup = [position[value] for value in values]
    return codes if lookup == list(range(len(lookup))) else np.array([*lookup, MISSING])[codes]


def describe(values: list[Any], most: int = 12) -> str:
    """Write a list of classes for a message, cut short if it is long."""
    shown = ", ".join(map(repr, values[:most]))
    return f"[{shown}{', …' if len(values) > most else ''}]"


def match_names(names: list[Any], classes: LabelArray) -> IntArray | None:
    """Find each class among a table's row or column names; None if one is not there.

    A name matches as a value or as text, since a header read from a file is always text.
    """
    position = {str(name): at for at, name in enumerate(names)}
    position |= {name: at for at, name in enumerate(names)}
    found = [position.get(value, position.get(str(value))) for value in classes.tolist()]
    return None if None in found else np.array(found)
