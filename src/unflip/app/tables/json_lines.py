"""JSON Lines files: one object a line, its keys being the columns."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from unflip._cells.text import cell_text
from unflip.app.limits import MAX_COLUMNS, check_limit
from unflip.app.options import Source
from unflip.app.tables.grid import in_batches
from unflip.app.tables.table import Table, column_names
from unflip.app.tables.text_file import find_encoding, read_lines


def read_json_lines(source: Source, expected: Sequence[str]) -> Iterator[Table]:
    """Yield the records in batches. A first pass finds the keys, which any record may add to."""
    encoding, file_name = find_encoding(source), source.path.name
    keys: dict[str, Any] = {}
    for _, record in _records(source, encoding):
        keys |= record
        check_limit(len(keys), MAX_COLUMNS, file_name, "columns")
    if keys:
        rows = (
            (number, [_whole_characters(cell_text(record.get(key))) for key in keys])
            for number, record in _records(source, encoding)
        )
        yield from in_batches(rows, column_names(list(keys), file_name), file_name)


def _records(source: Source, encoding: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(read_lines(source, encoding), 1):
        if line.isspace():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise ValueError(
                f"Line {number} of {source.path.name} is not one JSON object. JSON Lines has a "
                "whole {…} on each line, with no commas between them and no [ ] around them."
            )
        yield number, record


def _whole_characters(text: str) -> str:
    """JSON can spell half an emoji, as in a text that was cut short; UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()
