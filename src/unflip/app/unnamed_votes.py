"""Tables that seem to hold several labels an item, although the options name only one."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import islice

import numpy as np

from unflip._cells.text import distinct_folded, distinct_tidied, is_plain, spread
from unflip._core.encoding import describe
from unflip.app.items import first_filled
from unflip.app.options import AuditOptions
from unflip.app.tables import Table

# A table looks like votes if its items have so many rows, nearly all by different labellers.
LEAST_ROWS_AN_ITEM, LEAST_ITEMS, LEAST_DISTINCT_PAIRS = 1.5, 10, 0.95
FEW_COLUMNS = 6  # in a wider table, only a column that is named like an item is tried as one
_ITEM = re.compile(r"(^|[\W_])(id|item|task|question|unit)$|(item|task|question|hit|doc)id$", re.I)
_LABELLER = re.compile(r"worker|annotator|labell?er|\brater|\bcoder|judge|turker|contributor", re.I)
# A class that a feature is unlikely to hold by chance: a word, and no yes or no.
_TELLING = re.compile(r"(?!(yes|no|true|false)$).*[^\W\d]{2}.*")


def refuse_unnamed_votes(table: Table, label: str, item: str | None, options: AuditOptions) -> None:
    """Raise if each row seems to be a vote."""
    columns = _unnamed_columns(table, label, options)
    named = [name for name in columns if _ITEM.search(name) and not _LABELLER.search(name)]
    for candidate in [item] if item else named or columns * (len(columns) <= FEW_COLUMNS):
        others = [name for name in columns if name != candidate]
        if labeller := _find_labeller(table, label, candidate, others, candidate in (item, *named)):
            raise ValueError(
                f"{table.file_name} looks like a row for each vote: rows with the same "
                f"{candidate!r} differ in {labeller!r} and in their label. To merge the votes, "
                f'pass --labeller "{labeller}" --id "{candidate}". If each row is an item of its '
                f'own, pass --group "{candidate}".'
            )


def note_other_labellers(
    table: Table, label: str, options: AuditOptions, results: Collection[str]
) -> Table:
    """Point out columns that hold the label's classes. As features, they hide shared mistakes."""
    classes = set(distinct_folded(table[label])[0].to_pylist()) - {""}
    if not any(map(_TELLING.fullmatch, classes)):
        return table
    alike = [
        name
        for name in _unnamed_columns(table, label, options)
        if (own := set(distinct_folded(spread(table[name]))[0].to_pylist()) - {""})
        and own <= classes
        and name not in results
    ]
    note = (
        f"{describe(alike)} hold the same classes as {label!r}. If they are further labellers' "
        "labels, pass --label for each to merge them all."
    )
    return replace(table, notes=(*table.notes, note)) if alike else table


def _unnamed_columns(table: Table, label: str, options: AuditOptions) -> list[str]:
    """List the columns that no option names. The others are taken as meant."""
    meant = (*options.ignore, *options.use, options.group, options.verified, label)
    names = set(table.names) - {table.find(name) for name in meant if name}
    return [name for name in table.names if name in names and is_plain(table[name])]


def _find_labeller(
    table: Table, label: str, item: str, others: list[str], is_named: bool
) -> str | None:
    values, rows = distinct_tidied(table[item])
    if not LEAST_ITEMS <= len(values) <= len(rows) / LEAST_ROWS_AN_ITEM:
        return None

    def varies(name: str) -> bool:
        return len(first_filled(table[name], rows)[1]) > 0

    likely = [name for name in others if _LABELLER.search(name)]
    if not (is_named and likely):
        # With one name to go by, all that varies within an item must be the labeller.
        varying = list(islice(filter(varies, others), 2))
        likely = varying if len(varying) == 1 and (is_named or varying == likely) else []
    for name in likely * varies(label):
        voters, codes = distinct_tidied(table[name])
        n_pairs = len(np.unique(rows.astype(np.int64) * len(voters) + codes))
        if len(voters) < len(rows) / 2 and n_pairs >= LEAST_DISTINCT_PAIRS * len(rows):
            return name
    return None
