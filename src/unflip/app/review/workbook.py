"""Write review.xlsx: the rows to ask again, the new rows, then every answer so far."""

from __future__ import annotations

import datetime as dt
import io
from collections.abc import Sequence
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.cells import cell_len
from xlsxwriter import Workbook

from unflip._cells.text import as_text, is_plain
from unflip._core.types import IntArray
from unflip.app.pictures import picture_link
from unflip.app.review.keys import AGAIN, NEW, OLD, Key, digest, fingerprints
from unflip.app.review.log import Kind, Round
from unflip.app.review.typed import NEW_PREFIX, Typed
from unflip.app.tables.table import make_room

if TYPE_CHECKING:
    from unflip.app.dataset import Dataset

WORKBOOK = "review.xlsx"
ANSWER, KEY, PICTURE = "true_label", "unflip_key", "picture"
MAX_SHOWN_CHARACTERS = 10_000
SHORT_CELL, WIDEST_ANSWER, WIDEST_COLUMN, MARGIN = 30, 45, 80, 4  # in characters
LINE_POINTS, MAX_ROW_POINTS = 15, 409  # the latter is Excel's limit
_HELP = (
    f"On the sheet 'review', choose each row's {ANSWER}, also where its label is right already.",
    f"Choose '{Kind.UNSURE}' if you cannot tell, and '{Kind.NONE}' for a row to drop.",
    f"For a class that is not listed, type '{NEW_PREFIX}' and its name.",
    "Work from the top down and leave no gaps. You may stop early, at the cost of wider intervals.",
    "Then save the workbook where it is, close it, and run the same command again.",
    f"Sort, filter or save as CSV or ODS as you wish, but leave the column {KEY} as it is.",
    "Earlier answers stand below the new rows, where you can correct them.",
)


def review_workbook(dataset: Dataset, drawn: Round, new: IntArray, suggested: IntArray) -> bytes:
    """Return the workbook of a round. `new` are its rows, and `suggested` covers the table."""
    table, answers = dataset.table, dataset.answers
    old = {
        row: str(Typed(found.kind, found.label))
        for row, found in answers.rows.items()
        if row not in answers.again
    }
    ages = dict.fromkeys(answers.again, AGAIN) | dict.fromkeys(new.tolist(), NEW)
    ages |= dict.fromkeys(old, OLD)
    rows = np.array(list(ages), dtype=np.intp)
    chance_of = dict(zip(drawn.rows.tolist(), drawn.chances.tolist(), strict=True))
    chances = [chance_of.get(serial, 1.0) for serial in dataset.edition.serials[rows].tolist()]
    prints = fingerprints(table, rows, [dataset.verified_column])
    keys = [
        Key(row, mark, drawn.name, chance, age, digest(old[row]) if row in old else None)
        for (row, age), mark, chance in zip(ages.items(), prints, chances, strict=True)
    ]

    first: dict[str, list[Any]] = {
        "row": table.row_numbers[rows].tolist(),
        ANSWER: [old.get(row, "") for row in ages],
    }
    if answers.again:
        first["asked_again"] = [answers.why_again(row) for row in ages]
    if dataset.pictures:
        links = (picture_link(dataset.pictures[row], dataset.options.out) for row in ages)
        first[PICTURE] = [_Link(link or "") for link in links]
    guess = {"suggested_label": [dataset.classes.names[code] for code in suggested[rows]]}
    last: dict[str, list[Any]] = {"inclusion_probability": chances, KEY: list(map(str, keys))}
    taken, label = table.data.take(rows), dataset.label_column
    own = [label, *(name for name in table.names if name != label and is_plain(taken[name]))]
    label, *others = shown = make_room(own, [*first, *guess, *last])
    content = {name: as_text(taken[of]).to_pylist() for name, of in zip(shown, own, strict=True)}
    # A text stands beside its answer, and is read before any label can sway the reader.
    texts = {name: content[name] for name in others if max(map(len, content[name])) > SHORT_CELL}
    columns = first | texts | {label: content[label]} | guess | content | last
    choices = [*dataset.classes.names, *dataset.unlearned_classes, Kind.UNSURE, Kind.NONE]

    buffer = io.BytesIO()
    with Workbook(buffer, {"in_memory": True}) as book:
        # A fixed date, so that the same input gives the same bytes.
        book.set_properties({"created": dt.datetime(2000, 1, 1)})
        _write_review(book, columns, choices)
        _write_guide(book, choices)
    return buffer.getvalue()


class _Link(str):
    """The address of a picture, as opposed to a cell's text."""


def _write_review(book: Any, columns: dict[str, list[Any]], choices: Sequence[str]) -> None:
    sheet = book.add_worksheet("review")
    bold = book.add_format({"bold": True, "bottom": 1})
    plain = book.add_format({"text_wrap": True, "valign": "top"})
    special = {
        # As text, or choosing the class 007 would enter 7.
        ANSWER: book.add_format(
            {"num_format": "@", "bg_color": "#FFF6D6", "border": 4, "valign": "top"}
        ),
        KEY: book.add_format({"font_color": "#808080", "valign": "top"}),
    }
    n_rows, answer_column = len(columns[KEY]), list(columns).index(ANSWER)
    n_lines = np.ones(n_rows, int)
    for at, (name, cells) in enumerate(columns.items()):
        _write_cell(sheet, 0, at, name, bold)
        for row, cell in enumerate(cells, 1):
            _write_cell(sheet, row, at, cell, special.get(name, plain))
        texts = ["" if isinstance(cell, _Link) or name == KEY else str(cell) for cell in cells]
        longest = max(map(len, [name, *(choices if name == ANSWER else texts)]))
        width = min(longest + MARGIN, WIDEST_ANSWER if name == ANSWER else WIDEST_COLUMN)
        sheet.set_column(at, at, width)
        if name not in special:
            n_lines = np.maximum(n_lines, [_count_lines(text, width) for text in texts])
    for row in np.flatnonzero(n_lines > 1).tolist():  # LibreOffice would show the first line alone
        sheet.set_row(row + 1, min(LINE_POINTS * int(n_lines[row]), MAX_ROW_POINTS))
    # Excel's own check would refuse a new class.
    menu = {"validate": "list", "source": f"=guide!$A$2:$A${len(choices) + 1}", "show_error": False}
    sheet.data_validation(1, answer_column, max(n_rows, 1), answer_column, menu)
    sheet.autofilter(0, 0, n_rows, len(columns) - 1)
    sheet.freeze_panes(1, answer_column + 1)


def _count_lines(text: str, width: int) -> int:
    """Return about how many lines a cell takes. Some letters are twice as wide as others."""
    lines = text[:MAX_SHOWN_CHARACTERS].splitlines()
    return sum(ceil(cell_len(line) / (width - MARGIN)) or 1 for line in lines)


def _write_guide(book: Any, choices: Sequence[str]) -> None:
    sheet, bold = book.add_worksheet("guide"), book.add_format({"bold": True})
    for at, lines in ((0, ("Answers", *choices)), (2, ("What to do", *_HELP))):
        for row, line in enumerate(lines):
            _write_cell(sheet, row, at, line, None if row else bold)
    sheet.autofit()


def _write_cell(sheet: Any, row: int, column: int, value: str | float, style: Any) -> None:
    if not isinstance(value, str):
        sheet.write_number(row, column, value, style)
    elif value and isinstance(value, _Link):
        sheet.write_url(row, column, value, string="open")
    elif value:
        text = value[:MAX_SHOWN_CHARACTERS]
        # XlsxWriter would take <r>…</r> for its own markup, and not escape it.
        sheet.write_string(row, column, f"{text} " if text.endswith("</r>") else text, style)
    else:
        sheet.write_blank(row, column, None, style)
