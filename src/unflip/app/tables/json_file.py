"""JSON and JSON Lines files: objects whose keys are the columns."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from unflip._cells.text import cell_text
from unflip.app.limits import MAX_JSON_LENGTH, check_limit
from unflip.app.options import Source
from unflip.app.tables.annotations import has_annotations, one_record_a_vote
from unflip.app.tables.records import Record, as_column, read_records
from unflip.app.tables.table import Table, name_key
from unflip.app.tables.text_file import find_encoding, read_lines

MAX_DEPTH = 8  # objects within objects; deeper ones stay whole


def read_json(source: Source, expected: Sequence[str]) -> Iterator[Table]:
    """Yield the records in batches, with a column `a.b` for the field b of an object a."""
    records, answers = _find_records(source), list[str]()
    if any(has_annotations(record) for _, record in islice(records(), 100)):
        votes, answers = one_record_a_vote(list(records()))
        records = partial(iter, votes)
    whole = set(map(name_key, [*expected, *answers]))

    def flat() -> Iterator[Record]:
        for number, record in records():
            is_nested = dict in map(type, record.values())
            yield number, dict(_fields(record, whole)) if is_nested else record

    for batch in read_records(flat, source.path.name):
        yield replace(batch, answers=tuple(name for name in answers if name in batch.names))


def unflattened(source: Source) -> Table:
    """Read each record's own fields as text, which is what a `u1` key of a workbook digests."""
    numbers, records = zip(
        *_find_records(replace(source, encoding=find_encoding(source)))(), strict=True
    )
    keys = dict.fromkeys(key for record in records for key in record)
    columns = [as_column([cell_text(row.get(key)) for row in records], set()) for key in keys]
    return Table(source.path.name, pa.table(columns, [*map(str.strip, keys)]), np.array(numbers))


def _fields(
    record: dict[str, Any], whole: Collection[str], prefix: str = "", depth: int = 0
) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        name = prefix + key
        is_object = isinstance(value, dict) and depth < MAX_DEPTH and name_key(name) not in whole
        if is_object and not any(f"{key}.{inner}" in record for inner in value):
            yield from _fields(value, whole, f"{name}.", depth + 1)
        else:
            yield name, value


def _find_records(source: Source) -> Callable[[], Iterable[Record]]:
    """Tell an object a line from one document, and return a way to go through the records."""
    head = list(islice(filter(str.strip, read_lines(source, MAX_JSON_LENGTH)), 2))
    is_one_array = "".join(head[:1]).lstrip().startswith("[")
    is_named_lines = source.suffix != ".json" and not is_one_array
    if is_named_lines or not head or (len(head) > 1 and isinstance(_parse(head[0]), dict)):
        return partial(_lines, source)
    records = _as_records(_document(source))
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise ValueError(
                f"Item {number} of {source.path.name} is not an object. A table in JSON is a list "
                'of objects, such as [{"text": "…", "label": "…"}, …].'
            )
    return partial(enumerate, records, 1)


def _lines(source: Source) -> Iterator[Record]:
    for number, line in enumerate(read_lines(source), 1):
        if line.isspace():
            continue
        record = _parse(line)
        if not isinstance(record, dict):
            raise ValueError(
                f"Line {number} of {source.path.name} is not one JSON object. JSON Lines has a "
                "whole {…} on each line, with no commas between them."
            )
        yield number, record


def _parse(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _document(source: Source) -> Any:
    lines, length, file_name = [], 0, source.path.name
    for line in read_lines(source, MAX_JSON_LENGTH):
        lines.append(line)
        length += len(line)
        check_limit(length, MAX_JSON_LENGTH, file_name, "characters in one JSON document")
    try:
        return json.loads("".join(lines))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{file_name} cannot be read as JSON: {error}.") from None


def _as_records(document: Any) -> list[Any]:
    """Find the records in a list, in an object that wraps one, or in pandas's layouts."""
    match document:
        case list():
            return document
        case {"columns": [*names], "data": [*rows]} if _are_as_long([names, *rows]):
            return [dict(zip(map(str, names), row, strict=True)) for row in rows]
        case dict() if not has_annotations(document):
            values = list(document.values())
            lists = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
            if len(values) > 1 and not lists and _are_as_long(values):
                return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
            if len(lists) == 1:
                return lists[0]
            if values and all(isinstance(value, dict) for value in values):
                keys = dict.fromkeys(key for value in values for key in value)
                if len(values) > len(keys):  # an object for each row, not for each column
                    return values
                return [{name: cells.get(key) for name, cells in document.items()} for key in keys]
    return [document]


def _are_as_long(lists: list[Any]) -> bool:
    return all(isinstance(one, list) and len(one) == len(lists[0]) for one in lists)
