"""Labels as people type them: which spellings are one class, and which rows have none."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from textwrap import shorten

import numpy as np
import pyarrow as pa

from unflip._cells.labels import labels_in, marks_a_place, parse_cell
from unflip._cells.text import Cells, as_text, distinct, fold, tidy
from unflip._core.encoding import MISSING, describe
from unflip._core.types import IntArray, LabelArray
from unflip.app.limits import MAX_CLASSES, MAX_LABEL_LENGTH, check_limit
from unflip.app.options import Spellings

_WHOLE = re.compile(r"(-?\d+)(?:\.0+|,00?)")
_FRACTION = re.compile(r"(-?\d+\.\d*[1-9])0*")
_HALF_OPEN = re.compile(r"\([^,]+,[^,]+\]|\[[^,]+,[^,]+\)")
_BETWEEN_CLASSES = re.compile(r" ?(?:[#|;]|(?<!\d),|,(?!\d)) ?")
# What people and programs put where a row was not checked.
_UNCHECKED = ("na", "n/a", "nan", "null", "none", "#n/a", "<na>", "-", "--", "?", ".", "-1")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")


@dataclass(frozen=True)
class Classes:
    """The classes' names in order, and how other spellings are matched to them."""

    names: tuple[str, ...]
    merges: bool = True

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def values(self) -> LabelArray:
        """The classes as the library sees them: integers if all are, else text."""
        return np.array(self.names, dtype=np.int64 if _are_integers(self.names) else object)

    def encode(self, cells: Cells) -> IntArray:
        """Return each cell's position among the classes; `MISSING` if it is empty or unknown."""
        written, rows = distinct(as_text(cells))
        exact = {name: code for code, name in enumerate(self.names)}
        keys = _keys(self.names) if self.merges else []
        loose = {key: code for code, key in enumerate(keys)}
        spellings = tidy(written).to_pylist()
        labels = _unwrapped(spellings)
        codes = [
            exact.get(spelling, exact.get(label, loose.get(key, MISSING)))
            for spelling, label, key in zip(spellings, labels, _keys(labels), strict=True)
        ]
        return np.array(codes, dtype=np.intp)[rows]

    def decode(self, codes: IntArray, like: Cells | None = None) -> Cells:
        """Write codes as a column, in the type of the column `like` where the names fit it."""
        names = pa.array(self.values.tolist())
        if like is not None:
            kind = like.type.value_type if pa.types.is_dictionary(like.type) else like.type
            with suppress(pa.ArrowException):
                names = pa.array(self.names).cast(kind)
        return names.take(pa.array(codes, mask=codes == MISSING))


def find_classes(
    columns: dict[str, Cells], spellings: Spellings | None = None, unlabelled: Collection[str] = ()
) -> tuple[Classes, dict[str, list[str]]]:
    """Find the classes in the label column and any further ones, and the spellings merged.

    The values in `unlabelled` stand for no label. If there are none, a likely one is refused.
    """
    name, *others = columns
    counts = _without(_count_spellings(columns[name], name), unlabelled)
    _check_looks_like_classes(counts, name)
    if not unlabelled:
        _refuse_placeholder(counts, name)
    if spellings is not Spellings.KEEP:
        _refuse_joined(counts, name)
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for other in others:  # the label column alone decides how a class is spelt
        further = _without(_count_spellings(columns[other], other), [*unlabelled, *_UNCHECKED])
        counts.update(dict.fromkeys(further, 0))
    merges = spellings is not Spellings.KEEP
    keys = _keys(list(counts)) if merges else list(counts)
    for key, (spelling, count) in zip(keys, counts.items(), strict=True):
        groups[key][spelling] = count
    check_limit(len(groups), MAX_CLASSES, f"Column {name!r}", "classes")
    if spellings is None:
        for key, group in groups.items():
            _refuse_ambiguous(key, group, name)
    if len(groups) < 2:
        raise ValueError(f"Column {name!r} holds one class only, {next(iter(counts))!r}.")
    are_numbers = merges and _are_integers(list(groups))
    named = {key if are_numbers else _commonest(group): group for key, group in groups.items()}
    names = sorted(named, key=int) if _are_integers(list(named)) else sorted(named)
    merged = {n: sorted(set(named[n]) - {n}) for n in names if len(named[n]) > 1}
    return Classes(tuple(names), merges), merged


def _count_spellings(cells: Cells, name: str) -> Counter[str]:
    written, rows = distinct(as_text(cells))
    spellings, counts = tidy(written).to_pylist(), Counter[str]()
    if not any(map(_HALF_OPEN.fullmatch, spellings)):  # beside (5, 9], [1, 5] is a range too
        for spelling in spellings:
            _check_one_label(spelling, name)
    for label, count in zip(_unwrapped(spellings), np.bincount(rows).tolist(), strict=True):
        counts[label] += count
    del counts[""]
    longest = max(map(len, counts), default=0)
    check_limit(longest, MAX_LABEL_LENGTH, f"Column {name!r}", "characters in a class's name")
    return counts


def _unwrapped(spellings: Sequence[str]) -> list[str]:
    """Read a list or object that holds one label as that label, and an empty one as none."""
    labels = list(spellings)
    for at, value in enumerate(map(parse_cell, spellings)):
        if (
            not isinstance(value, str)
            and (found := labels_in(value)) is not None
            and len(found) < 2
        ):
            labels[at] = "".join(found).encode(errors="replace").decode()
    return list(tidy(pa.array(labels, pa.large_string())).to_pylist())


def _check_one_label(spelling: str, name: str) -> None:
    value = parse_cell(spelling)
    if isinstance(value, str) or ((found := labels_in(value)) is not None and len(found) < 2):
        return
    what = "several classes in a cell" if found else "records of several fields"
    raise ValueError(
        f"Column {name!r} holds {'spans or regions' if marks_a_place(value) else what}, such as "
        f"{shorten(spelling, 80, placeholder=' …')}. unflip audits one class a row; "
        "pass a column that holds that."
    )


def _without(counts: Counter[str], values: Collection[str]) -> Counter[str]:
    dropped = set(_keys(list(values)))
    pairs = zip(counts.items(), _keys(list(counts)), strict=True)
    return Counter({spelling: n for (spelling, n), key in pairs if key not in dropped})


def _refuse_placeholder(counts: Counter[str], name: str) -> None:
    """`?` is seldom a class, nor is −1 beside 0, 1, 2…, unless the scale runs from −1 to 1."""
    keys = set(_keys(list(counts)))
    numbers = sorted(int(key) for key in keys if _INTEGER.fullmatch(key))
    is_apart = len(keys) > 2 and [n for n in numbers if n < 0] == [-1] and keys != {"-1", "0", "1"}
    if "?" in keys or is_apart:
        value = "-1" if is_apart else "?"
        raise ValueError(
            f"Column {name!r} holds {value}, which often marks a row that has no label. "
            f'Pass --unlabelled "{value}" if it does here, or --unlabelled "" if it is a class.'
        )


def _refuse_joined(counts: Counter[str], name: str) -> None:
    for spelling in counts:
        parts = _BETWEEN_CLASSES.split(spelling)
        if len(parts) > 1 and all(part in counts for part in parts):
            raise ValueError(
                f"Column {name!r} holds several classes in a cell, such as {spelling!r}. unflip "
                "audits one class a row. Pass --spellings keep if that is a class of its own."
            )


def _check_looks_like_classes(counts: Counter[str], name: str) -> None:
    if not counts:
        raise ValueError(f"Column {name!r} is empty. Pass the column that holds the labels.")
    if 2 * len(counts) > counts.total():
        raise ValueError(
            f"Column {name!r} does not look like classes: it has {len(counts):,} different values "
            f"in {counts.total():,} rows. Pass the column that holds the labels."
        )


def _keys(spellings: Sequence[str]) -> list[str]:
    """Reduce spellings to what those of one class share. 007 stays apart from 7."""
    keys = []
    for key in fold(pa.array(spellings, pa.string())).to_pylist():
        number = _WHOLE.fullmatch(key) or _FRACTION.fullmatch(key)
        keys.append(number[1] if number else re.sub(r"(?<=\w{3})\.$", "", key))
    return keys


def _refuse_ambiguous(key: str, group: Counter[str], name: str) -> None:
    """Letter case can set apart letters and grades (a, Aa, AAA), and a zero sections (1.10)."""
    letters = [character for character in key if character.isalpha()]
    may_differ = 0 < len(letters) < 3 or len(set(letters)) == 1 or _FRACTION.fullmatch(key)
    common = sorted(s for s, count in group.items() if count >= max(3, group.total() / 10))
    if may_differ and len(common) > 1:
        raise ValueError(
            f"Column {name!r} has many rows of each of {describe(common)}. Pass --spellings merge "
            "if they are one class, or --spellings keep if they are different classes."
        )


def _commonest(group: Counter[str]) -> str:
    return max(sorted(group), key=group.__getitem__)


def _are_integers(names: Sequence[str]) -> bool:
    return all(map(_INTEGER.fullmatch, names))
