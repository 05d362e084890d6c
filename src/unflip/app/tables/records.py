"""From records, whose values have types, to a table."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, starmap
from types import NoneType
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from unflip._cells.text import Cells, cell_text
from unflip.app.limits import MAX_COLUMNS, check_limit
from unflip.app.tables.table import (
    Table,
    batch_rows,
    check_cell_lengths,
    column_names,
    join_batches,
)

Record: TypeAlias = tuple[int, dict[str, Any]]  # its number in the file, and its fields
Kind: TypeAlias = str | int  # for a list of numbers, its length

PART_ROWS = 500  # few enough to stay in the processor's cache while each field is taken
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_LARGEST = 1e300  # JSON's whole numbers have no end, and floats do


def read_records(records: Callable[[], Iterable[Record]], file_name: str) -> Iterator[Table]:
    """Yield records in batches. A first pass finds the fields, which any record may add to."""
    kinds: dict[str, set[Kind]] = defaultdict(set)
    for _, part in _parts(records()):
        for key in dict.fromkeys(chain.from_iterable(part)):
            kinds[key] |= kinds_of([record.get(key) for record in part])
            check_limit(len(kinds), MAX_COLUMNS, file_name, "columns")
    names = column_names([_whole_characters(key) for key in kinds], file_name)
    lengths = [kind for found in kinds.values() for kind in found if isinstance(kind, int)]
    size, rest = batch_rows(len(names) + max(lengths, default=0)), iter(records())

    def as_table(numbers: Sequence[int], part: Sequence[dict[str, Any]]) -> Table:
        columns = [as_column([record.get(key) for record in part], kinds[key]) for key in kinds]
        return Table(file_name, pa.table(columns, names), np.array(numbers))

    while names and (tables := list(starmap(as_table, _parts(islice(rest, size))))):
        batch = join_batches(tables)
        check_cell_lengths(data := batch.data.combine_chunks(), file_name)
        yield replace(batch, data=data)


def _parts(records: Iterable[Record]) -> Iterator[tuple[Any, ...]]:
    """Yield the numbers and the fields of a few records at a time."""
    rest = iter(records)
    while part := tuple(zip(*islice(rest, PART_ROWS), strict=True)):
        yield part


def kinds_of(values: Sequence[Any]) -> set[Kind]:
    """Say what the values are, as far as that decides their column's type. Empty ones do not."""
    kinds: set[Kind] = set()
    types = set(map(type, values))
    for kind in types - {NoneType}:
        alike: Any = values if len(types) == 1 else [v for v in values if type(v) is kind]
        if kind in (int, float):
            kinds |= _number_kinds(alike)
        elif kind is list:
            kinds.update(map(_list_kind, filter(None, alike)))
        elif kind is not str or any(alike):
            kinds.add("other")
    return kinds


def _number_kinds(values: Sequence[float]) -> set[Kind]:
    try:
        numbers = np.array(values, float)
    except OverflowError:
        return _number_kinds([min(abs(value), _LARGEST) for value in values])
    fits = np.abs(numbers) < _LARGEST
    is_whole = numbers == np.floor(numbers)
    found = {"whole": fits & is_whole, "fraction": fits & ~is_whole, "other": ~fits & is_whole}
    return {kind for kind, is_one in found.items() if is_one.any()}


def _list_kind(values: list[Any]) -> Kind:
    is_vector = len(values) > 1 and set(map(type, values)) <= {int, float}
    return "other" if not is_vector or max(map(abs, values)) >= _LARGEST else len(values)


def as_column(values: Sequence[Any], kinds: set[Kind]) -> Cells:
    """Return fractions as floats, lists of equally many numbers as lists, and the rest as text.

    Text is read again later, so a stored 3.125 among it is written 3.1250, which is never 3125.
    """
    if kinds - {"whole"} == {"fraction"}:
        return pa.array([float(v) if v or v == 0 else None for v in values], pa.float64())
    if len(kinds) == 1 and isinstance(next(iter(kinds)), int):
        lists = [np.array(v, float) if v and isinstance(v, list) else None for v in values]
        return pa.array(lists, pa.list_(pa.float64()))
    texts = [value if type(value) is str else cell_text(value) for value in values]
    if "fraction" in kinds:
        texts = [
            f"{text}0" if isinstance(value, float) and _LIKE_THOUSANDS.fullmatch(text) else text
            for value, text in zip(values, texts, strict=True)
        ]
    try:
        return pa.array(texts, pa.large_string())
    except UnicodeEncodeError:
        return pa.array(map(_whole_characters, texts), pa.large_string())


def _whole_characters(text: str) -> str:
    """JSON can spell half an emoji, as in a text that was cut short; UTF-8 cannot."""
    return text.encode(errors="replace").decode()
