"""Write review.xlsx: the rows to check next, then every answer so far."""

import datetime as dt
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from xlsxwriter import Workbook

from unflip._cells.text import as_text, is_plain
from unflip._core.labels import MISSING
from unflip._core.types import IntArray
from unflip.app.classes import Classes
from unflip.app.review.keys import Key
from unflip.app.tables import Table
from unflip.app.tables.table import make_room

ANSWER, KEY = "true_label", "unflip_key"
MAX_SHOWN_CHARACTERS = 10_000
_HELP = (
    f"On the sheet 'review', choose each row's {ANSWER}, also where its label is right already.",
    "Work from the top down and stop where you like. The rows are in random order.",
    "Then save the workbook and run the same command again, with --answers and this file.",
    f"Sort, filter or save as CSV as you wish, but leave the column {KEY} as it is.",
    "Earlier answers stand below the new rows, where you can correct them.",
)


def review_workbook(
    table: Table,
    label: str,
    classes: Classes,
    keys: Sequence[Key],
    answers: IntArray,
    suggested: IntArray,
) -> bytes:
    """Return the workbook for the rows that `keys` name. Both code arrays cover the whole table."""
    rows = np.array([key.position for key in keys], dtype=int)
    taken = table.data.take(rows)
    first: dict[str, list[Any]] = {
        "row": table.row_numbers[rows].tolist(),
        ANSWER: ["" if code == MISSING else classes.names[code] for code in answers[rows]],
        "suggested_label": [classes.names[code] for code in suggested[rows]],
    }
    last: dict[str, list[Any]] = {
        "inclusion_probability": [key.inclusion_probability(key.round.size) for key in keys],
        KEY: list(map(str, keys)),
    }
    own = [label, *(name for name in table.names if name != label and is_plain(taken[name]))]
    shown = make_room(own, [*first, *last])
    content = {new: as_text(taken[old]).to_pylist() for new, old in zip(shown, own, strict=True)}

    buffer = io.BytesIO()
    with Workbook(buffer, {"in_memory": True}) as book:
        # A fixed date, so that the same input gives the same bytes.
        book.set_properties({"created": dt.datetime(2000, 1, 1)})
        _write_review(book, first | content | last, len(classes))
        _write_guide(book, classes)
    return buffer.getvalue()


def _write_review(book: Any, columns: dict[str, list[Any]], n_classes: int) -> None:
    sheet = book.add_worksheet("review")
    bold = book.add_format({"bold": True, "bottom": 1})
    plain = book.add_format({"text_wrap": True, "valign": "top"})
    special = {
        # As text, or choosing the class 007 would enter 7.
        ANSWER: book.add_format({"num_format": "@", "bg_color": "#FFF6D6", "border": 4}),
        KEY: book.add_format({"font_color": "#808080", "valign": "top"}),
    }
    for at, (name, cells) in enumerate(columns.items()):
        _write_cell(sheet, 0, at, name, bold)
        for row, cell in enumerate(cells, 1):
            _write_cell(sheet, row, at, cell, special.get(name, plain))
        longest = max(len(str(cell)) for cell in [name, *cells])
        sheet.set_column(at, at, 24 if name in special else min(longest + 4, 80))
    n_rows, answer_column = len(columns[KEY]), list(columns).index(ANSWER)
    choices = {"validate": "list", "source": f"=guide!$A$2:$A${n_classes + 1}"}
    sheet.data_validation(1, answer_column, max(n_rows, 1), answer_column, choices)
    sheet.autofilter(0, 0, n_rows, len(columns) - 1)
    sheet.freeze_panes(1, answer_column + 1)


def _write_guide(book: Any, classes: Classes) -> None:
    sheet, bold = book.add_worksheet("guide"), book.add_format({"bold": True})
    for at, lines in ((0, ("Classes", *classes.names)), (2, ("What to do", *_HELP))):
        for row, line in enumerate(lines):
            _write_cell(sheet, row, at, line, None if row else bold)
    sheet.autofit()


def _write_cell(sheet: Any, row: int, column: int, value: str | float, style: Any) -> None:
    if not isinstance(value, str):
        sheet.write_number(row, column, value, style)
    elif value:
        text = value[:MAX_SHOWN_CHARACTERS]
        # XlsxWriter would take <r>…</r> for its own markup, and not escape it.
        sheet.write_string(row, column, f"{text} " if text.endswith("</r>") else text, style)
    else:
        sheet.write_blank(row, column, None, style)
