"""What separates the cells of a delimited file, and what its quotation marks mean."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, tee
from typing import Any, NamedTuple, TypeAlias

from unflip.app.tables.grid import SAMPLE_ROWS
from unflip.app.tables.header import find_header
from unflip.app.tables.table import batch_rows

Dialect: TypeAlias = dict[str, Any]  # the arguments of `csv.reader`

DELIMITERS = ",;\t|"
SPACES = " "  # any run of spaces and tabs


class _Split(NamedTuple):
    """A file's first lines under one separator. The better split compares higher."""

    has_expected_name: bool
    has_columns: bool
    share_as_wide: float  # of the rows from the header down
    width: int
    header_at: int


def find_dialect(head: list[str], lines: Iterator[str], expected: Sequence[str]) -> Dialect:
    """Go by a file's first lines that are not blank and, for its quoting, by all its lines."""
    delimiter, split = _find_delimiter(head, expected)
    dialect: Dialect = {"delimiter": delimiter, "skipinitialspace": True}
    if delimiter != SPACES:
        rows = _try_rows(head, delimiter=delimiter) or [[]]
        _, *names = rows[min(split.header_at, len(rows) - 1)] or [""]
        dialect["skipinitialspace"] = bool(names) and all(name[:1] == " " for name in names)
        quotes_header = head[split.header_at].startswith('"') and delimiter != "\t"
        if not quotes_header and _quotes_are_text(lines, dialect, split.width):
            dialect["quoting"] = csv.QUOTE_NONE
    return dialect


def has_header(head: list[str], expected: Sequence[str]) -> bool:
    """Tell whether some separator shows an `expected` name among these lines."""
    return _find_delimiter(head, expected)[1].has_expected_name


def _find_delimiter(head: list[str], expected: Sequence[str]) -> tuple[str, _Split]:
    """Choose the separator that gives the expected header, and rows as wide as it."""
    splits = {delimiter: _split(head, delimiter, expected) for delimiter in DELIMITERS}
    delimiter = max(splits, key=splits.__getitem__)
    best = splits[delimiter]
    # Most text has spaces, so they separate only where nothing else does.
    if not best.has_expected_name and not (best.has_columns and best.share_as_wide == 1):
        spaced = _split(head, SPACES, expected)
        is_whole = spaced.has_columns and spaced.share_as_wide == 1
        if is_whole and (spaced.has_expected_name or delimiter == "\t" or not best.has_columns):
            return SPACES, spaced
    return delimiter, best


def _split(head: list[str], delimiter: str, expected: Sequence[str]) -> _Split:
    rows = _try_rows(prepared(head, delimiter), delimiter=delimiter, skipinitialspace=True) or [[]]
    at, as_expected = find_header(rows, [name for name in expected if not name.isdecimal()])
    width = len(rows[at])
    share = sum(len(row) == width for row in rows[at:]) / len(rows[at:])
    return _Split(as_expected, width > 1, share, width, at)


def prepared(lines: Iterable[str], delimiter: str) -> Iterator[str]:
    """Return lines as `csv.reader` must have them."""
    if delimiter != SPACES:
        return iter(lines)
    return (line.replace("\t", " ").strip() + "\n" for line in lines)


def _try_rows(lines: Iterable[str], **dialect: Any) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(csv.reader(lines, **dialect))
    return rows


def _quotes_are_text(lines: Iterator[str], dialect: Dialect, width: int) -> bool:
    """Many programs write TSV, and some CSV, with no quoting: a quotation mark is just text.

    Such a file breaks the rules of quoting, or two of its marks seem to enclose whole rows.
    """
    delimiter, sample_size = dialect["delimiter"], min(SAMPLE_ROWS, batch_rows(width))
    plain: list[list[str]] = []
    enclosed: list[list[list[str]]] = []
    for line in lines:
        if '"' not in line:
            if len(plain) < sample_size:
                plain.append(line.split(delimiter))
            continue
        parsed, taken = tee(chain([line], lines))
        reader = csv.reader(parsed, strict=True, **dialect)
        try:
            cells = next(reader)
        except csv.Error:
            return bool(delimiter == "\t")
        parts = [part.split(delimiter) for part in islice(taken, reader.line_num) if part.strip()]
        if reader.line_num > 1 and all(len(part) == width for part in parts):
            enclosed.append(parts)
        elif len(cells) == width and (reader.line_num > 1 or len(parts[0]) != width):
            return False  # only quoting makes a row of this
    known = {(at, cell.strip()) for row in plain for at, cell in enumerate(row) if cell.strip()}
    return any(
        2 * sum((at, row[at].strip()) in known for row in rows) > len(rows)
        for rows in enclosed
        for at in range(width)
    )
