"""Recognise a table's rows after it was sorted, corrected, extended or saved in another format."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unflip._cells.text import Cells, as_text, distinct, matches
from unflip._core.encoding import MISSING, describe
from unflip._core.types import IntArray
from unflip.app.classes import Classes
from unflip.app.labelled import RESULT_COLUMNS, LabelledTable
from unflip.app.review.hashes import Hasher, Hashes, hash_texts, mix
from unflip.app.review.log import Edition, Log
from unflip.app.review.tally import Tally
from unflip.app.tables import Table
from unflip.app.tables.folder import apart_from_labels

MOST_BUNDLES = 8  # columns are hashed in so many bundles, so that one can go and the rest serve
LEAST_DISTINCT = 0.99  # of the rows that all columns told apart, for fewer columns to be enough
LEAST_KEPT = 0.5  # of a bundle's values, else a column was rewritten; and of the rows without it
LEAST_KAPPA = 0.5  # the labels' agreement beyond chance that shows a pairing to be right
LEAST_FOUND = 0.1  # of the answered rows; with fewer, this is another table


@dataclass(frozen=True)
class Columns:
    """The part that each column plays in telling rows apart."""

    labels: Sequence[str]
    id: str | None
    hints: Sequence[str]  # row numbers and ignored columns, which only choose among copies
    bundles: Sequence[Sequence[str]]  # the content


def identify(log: Log, labelled: LabelledTable) -> Edition:
    """Give each row the serial number that it had before, or a new one, and log the edition."""
    table, classes, given = labelled.table, labelled.classes, labelled.labels
    label, id_column, path = labelled.label_column, labelled.id_column, labelled.options.source.path
    if path.is_dir():  # a picture is relabelled by moving it
        table = apart_from_labels(table, path)
    names = sorted(set(table.names) - {label, labelled.verified_column or label, *RESULT_COLUMNS})
    hasher = Hasher(table, names)
    hints = [name for name in names if name in labelled.set_aside or _counts_rows(table[name])]
    content = [name for name in names if name not in hints] or hints
    bundles = [content[at::MOST_BUNDLES] for at in range(min(len(content), MOST_BUNDLES))]
    columns = Columns([label], id_column, hints, bundles)
    hashes = np.stack([_ids(table, id_column), *map(hasher.bundle, [hints, *bundles])])

    serials = np.full(len(table), MISSING)
    for edition in log.editions():
        old, old_hashes = Columns(**log.columns(edition.name)), log.hashes(edition.name)
        both_labels = relabelled_as(edition, classes), given
        if id_column and id_column == old.id:
            keys = [(old_hashes[0], hashes[0])]
        else:
            keys = _content_keys(old, old_hashes, hasher, both_labels)
        for old_key, new_key in keys:
            free, unknown = ~np.isin(edition.serials, serials), np.flatnonzero(serials == MISSING)
            there, here = _pair(old_key[free], new_key[unknown])
            serials[unknown[here]] = edition.serials[free][there]
        if (serials != MISSING).all():
            break
    is_new = serials == MISSING
    serials[is_new] = log.n_serials() + np.arange(is_new.sum())

    described = json.dumps([asdict(columns), classes.names]).encode()
    arrays = (array.astype("<u8").tobytes() for array in (serials, given, hashes))
    name = hashlib.sha256(b"".join([described, *arrays])).hexdigest()[:16]
    edition = Edition(name, serials, given, classes.names)
    log.add_edition(edition, asdict(columns), hashes)
    return edition


def refuse_other_table(tally: Tally, edition: Edition, table: Table) -> None:
    """Raise if the answers so far are about other rows, or about another column of labels."""
    if not tally.rows:
        return
    log, folder = tally.log, tally.log.path.parent
    answered = log.round(tally.latest_round()).edition
    old, new = (log.columns(name)["labels"] for name in (answered, edition.name))
    if set(old).isdisjoint(new) and set(old) <= set(table.names) and "final_label" not in new:
        raise ValueError(
            f"The answers in {folder} are about {describe(old)}. To audit {describe(new)}, pass "
            "another --out."
        )
    if np.isin(list(tally.rows), edition.serials).mean() < LEAST_FOUND:
        raise ValueError(
            f"The answers in {folder} were given for another file: {table.file_name} has few or "
            "none of their rows. Audit that file, or start afresh with another --out."
        )


def relabelled_as(edition: Edition, classes: Classes) -> IntArray:
    """Return an edition's labels as codes of `classes`; `len(classes)` for a class that is gone."""
    codes = classes.encode(pa.array(edition.classes))
    codes = np.append(np.where(codes == MISSING, len(classes), codes), MISSING)
    return codes[edition.labels]


def locate(serials: IntArray, among: IntArray) -> IntArray:
    """Return each serial number's position `among` others; `MISSING` where it is not there."""
    positions = np.full(max(serials.max(initial=0), among.max(initial=0)) + 1, MISSING)
    positions[among] = np.arange(len(among))
    return positions[serials]


def _content_keys(
    old: Columns, old_hashes: Hashes, hasher: Hasher, labels: tuple[IntArray, IntArray]
) -> list[tuple[Hashes, Hashes]]:
    """Return the old and the new rows' keys to pair them by, the strictest first."""
    _, old_hints, *old_bundles = old_hashes
    pairs = [
        (hashes, hasher.bundle(names))
        for names, hashes in zip(old.bundles, old_bundles, strict=True)
        if hasher.has(names)
    ]
    blank = tuple(np.zeros(len(side), np.uint64) for side in labels)
    kept = [pair for pair in pairs if _overlap(*pair) >= LEAST_KEPT]
    content = _joined(blank, *kept)
    if len(kept) < len(old_bundles) and not _is_enough(content, old_bundles, labels):
        if len(pairs) < len(old_bundles):
            return []
        content = _joined(blank, *pairs)
    hints = (old_hints, hasher.bundle(old.hints)) if hasher.has(old.hints) else blank
    label = tuple(side.astype(np.uint64) for side in labels)
    extras = [(hints, label), (hints,), (label,), ()]
    return [_joined(content, *extra) for extra in extras]


def _is_enough(
    keys: tuple[Hashes, Hashes], old_bundles: list[Hashes], labels: tuple[IntArray, IntArray]
) -> bool:
    """Whether some of the columns tell the rows apart, and do not just resemble another file's."""
    n_distinct = len(np.unique(reduce(mix, old_bundles)))
    there, here = _pair(*keys)
    return (
        len(np.unique(keys[0])) >= LEAST_DISTINCT * n_distinct
        and len(there) >= LEAST_KEPT * min(map(len, keys))
        and _agree(labels[0][there], labels[1][here])
    )


def _joined(first: Sequence[Hashes], *others: Sequence[Hashes]) -> Any:
    """Join several hashes of each row into one, on the old side and the new."""
    for other in others:
        first = [mix(*sides) for sides in zip(first, other, strict=True)]
    return tuple(first)


def _pair(old: Hashes, new: Hashes) -> tuple[IntArray, IntArray]:
    """Return the positions of equal keys on both sides. Copies are paired in their order."""

    def numbered(keys: Hashes) -> Hashes:
        order = np.argsort(keys, kind="stable")
        nth = np.empty(len(keys), np.uint64)
        nth[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
        return mix(keys, nth)

    _, there, here = np.intersect1d(numbered(old), numbered(new), return_indices=True)
    return there, here


def _overlap(old: Hashes, new: Hashes) -> float:
    old, new = np.unique(old), np.unique(new)
    return len(np.intersect1d(old, new, assume_unique=True)) / min(len(old), len(new))


def _agree(old: IntArray, new: IntArray) -> bool:
    """Whether paired rows have the same label far more often than by chance (Cohen's kappa)."""
    size = max(old.max(), new.max()) + 2
    old_shares, new_shares = (np.bincount(c + 1, minlength=size) / len(c) for c in (old, new))
    by_chance = old_shares @ new_shares
    return bool(np.mean(old == new) - by_chance > LEAST_KAPPA * (1 - by_chance))


def _ids(table: Table, column: str | None) -> Hashes:
    if column is None:
        return np.zeros(len(table), np.uint64)
    values, rows = distinct(pc.utf8_trim_whitespace(as_text(table[column])))
    is_bad = (np.bincount(rows) > 1) | ~matches(values, ".")
    if is_bad.any():
        first = int(is_bad.argmax())
        value, numbers = values[first].as_py(), table.row_numbers[rows == first].tolist()
        raise ValueError(
            f"--id needs a different value in every row, but {column!r} is "
            f"{repr(value) if value else 'empty'} in rows {describe(numbers, 5)}."
        )
    return hash_texts(values.to_pylist())[rows]


def _counts_rows(cells: Cells) -> bool:
    """Whether a column numbers the rows, and so may be numbered afresh after sorting."""
    first = as_text(cells.slice(0, 1))[0].as_py()
    if first not in ("0", "1", "2"):
        return False
    return bool(as_text(cells).equals(as_text(pa.array(int(first) + np.arange(len(cells))))))
