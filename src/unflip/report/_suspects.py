"""The rows that a report lists: those whose label is more likely wrong than right."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from markupsafe import escape

from unflip._core.threads import map_threads
from unflip.report._content import Cell, Content
from unflip.report._text import one_line

if TYPE_CHECKING:
    from collections.abc import Sequence
    from os import PathLike

    import pandas as pd

    from unflip._core.types import FloatArray, IntArray
    from unflip.audit import LabelAudit

MOST_BYTES = 2_500_000  # of a page that must stay under 5 MB
ROW_MARKUP_BYTES = 140
CELL_MARKUP_BYTES = 10
LONG_MARKUP_BYTES = 25
VALUE_MARKUP_BYTES = 30
MOST_PICTURES = 500  # each is decoded whole, which takes a while
PICTURE_SIDE = 96


class Details(NamedTuple):
    """What to show of each audited row, beside the audit's findings."""

    numbers: Any
    table: pd.DataFrame | None = None
    pictures: Sequence[str | PathLike[str]] | None = None


@dataclass(frozen=True)
class Suspect:
    """One listed row. Its classes are positions in the audit's `classes`."""

    number: str
    given: int
    suggested: int
    error_probability: float
    cells: list[Cell]
    picture: str | None  # a data URI; empty for no picture, None for one that cannot be shown


@dataclass(frozen=True)
class Suspects:
    """The listed rows, likeliest error first, and their columns."""

    rows: list[Suspect]
    columns: list[str]
    n_columns_hidden: int
    has_pictures: bool


def suggested_codes(audit: LabelAudit, rows: IntArray) -> IntArray:
    """Return some rows' suggested labels as positions in the audit's `classes`."""
    by_name = np.argsort(audit.classes)
    names = np.asarray(audit.suggested_label[rows])
    return by_name[np.searchsorted(audit.classes[by_name], names)]


def list_suspects(audit: LabelAudit, names: list[str], details: Details, most: int) -> Suspects:
    """Choose up to `most` suspect rows, and fewer where their text would swell the page."""
    labels, error_probability = audit.labels, np.asarray(audit.error_probability)
    found = np.flatnonzero(np.asarray(audit.is_suspect))
    suggested = suggested_codes(audit, found)
    given, chance = labels.given[found], error_probability[found]
    most = most if details.pictures is None else min(most, MOST_PICTURES)
    chosen = _by_priority(chance, suggested * labels.n_classes + given, most // 2)[:most]

    rows: list[Suspect] = []
    n_bytes = 0
    content = None if details.table is None else Content(details.table, found[chosen])
    pictures = _thumbnails(details.pictures, found[chosen])
    for at, cells, picture in zip(chosen, content or [[]] * len(chosen), pictures, strict=True):
        number = one_line(details.numbers[found[at]])
        row = Suspect(number, int(given[at]), int(suggested[at]), float(chance[at]), cells, picture)
        n_bytes += _size(row, names)
        if n_bytes > MOST_BYTES:
            break
        rows.append(row)
    return Suspects(
        rows=sorted(rows, key=lambda row: -row.error_probability),
        columns=content.names if content else [],
        n_columns_hidden=content.n_columns_hidden if content else 0,
        has_pictures=details.pictures is not None,
    )


def _by_priority(chance: FloatArray, pair: IntArray, n_first: int) -> IntArray:
    """Order rows so that a list cut short anywhere still shows every kind of mix-up.

    The `n_first` likeliest errors take turns with the likeliest of each (true, given) pair.
    """
    overall = np.argsort(-chance, kind="stable")
    pair = pair[overall]
    grouped = np.argsort(pair, kind="stable")
    rank_in_pair = np.empty_like(overall)
    rank_in_pair[grouped] = np.arange(len(pair)) - np.searchsorted(pair[grouped], pair[grouped])
    turn = np.empty_like(overall)
    turn[np.argsort(rank_in_pair, kind="stable")] = np.arange(len(pair))
    turn[:n_first] = np.minimum(turn[:n_first], np.arange(len(pair))[:n_first])
    return overall[np.argsort(turn, kind="stable")]


def _thumbnails(paths: Sequence[str | PathLike[str]] | None, rows: IntArray) -> list[str | None]:
    if paths is None:
        return [""] * len(rows)
    from unflip._pictures.opening import thumbnail_uri

    def encode(row: int) -> str | None:
        return thumbnail_uri(paths[row], PICTURE_SIDE) if paths[row] else ""

    return list(map_threads(encode, rows.tolist()))


def _size(row: Suspect, names: list[str]) -> int:
    texts = [row.number, names[row.given], names[row.suggested], *(cell.text for cell in row.cells)]
    markup = ROW_MARKUP_BYTES + sum(
        CELL_MARKUP_BYTES
        + LONG_MARKUP_BYTES * cell.is_long
        + VALUE_MARKUP_BYTES * (cell.value is not None)
        for cell in row.cells
    )
    return markup + len(row.picture or "") + len(escape("".join(texts)).encode())
