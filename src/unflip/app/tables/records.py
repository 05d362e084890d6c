"""From records, whose values have types, to a table."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from unflip._cells.text import Cells, cell_text
from unflip.app.limits import MAX_COLUMNS, check_limit
from unflip.app.tables.table import Table, batch_rows, check_cell_lengths, column_names

Record: TypeAlias = tuple[int, dict[str, Any]]  # its number in the file, and its fields
Kind: TypeAlias = str | int  # for a list of numbers, its length

_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_LARGEST = 1e300  # JSON's whole numbers have no end, and floats do


def read_records(records: Callable[[], Iterable[Record]], file_name: str) -> Iterator[Table]:
    """Yield records in batches. A first pass finds the fields, which any record may add to."""
    kinds: dict[str, set[Kind]] = defaultdict(set)
    for _, record in records():
        for key, value in record.items():
            kinds[key].add(kind_of(value))
        check_limit(len(kinds), MAX_COLUMNS, file_name, "columns")
    names = column_names([_whole_characters(key) for key in kinds], file_name)
    lengths = [kind for found in kinds.values() for kind in found if isinstance(kind, int)]
    size, rest = batch_rows(len(names) + max(lengths, default=0)), iter(records())
    while names and (batch := list(islice(rest, size))):
        columns = [as_column([record.get(key) for _, record in batch], kinds[key]) for key in kinds]
        data = pa.table(columns, names)
        check_cell_lengths(data, file_name)
        yield Table(file_name, data, np.array([number for number, _ in batch]))


def kind_of(value: Any) -> Kind:
    """Say what a value is, as far as that decides its column's type."""
    if isinstance(value, str):
        return "other" if value else "empty"
    if value is None or value != value or value == []:
        return "empty"
    if type(value) in (int, float) and abs(value) < _LARGEST:
        return "fraction" if value % 1 else "whole"
    if isinstance(value, list) and len(value) > 1 and set(map(type, value)) <= {int, float}:
        return "other" if max(map(abs, value)) >= _LARGEST else len(value)
    return "other"


def as_column(values: Sequence[Any], kinds: set[Kind]) -> Cells:
    """Return fractions as floats, lists of equally many numbers as lists, and the rest as text.

    Text is read again later, so a stored 3.125 among it is written 3.1250, which is never 3125.
    """
    kinds = kinds - {"empty"}
    if kinds - {"whole"} == {"fraction"}:
        return pa.array([float(v) if v or v == 0 else None for v in values], pa.float64())
    if len(kinds) == 1 and isinstance(next(iter(kinds)), int):
        lists = [np.array(v, float) if v and isinstance(v, list) else None for v in values]
        return pa.array(lists, pa.list_(pa.float64()))
    texts = [_whole_characters(cell_text(value)) for value in values]
    if "fraction" in kinds:
        texts = [
            f"{text}0" if isinstance(value, float) and _LIKE_THOUSANDS.fullmatch(text) else text
            for value, text in zip(values, texts, strict=True)
        ]
    return pa.array(texts, pa.large_string())


def _whole_characters(text: str) -> str:
    """JSON can spell half an emoji, as in a text that was cut short; UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()
