"""Which of a file's first rows is the header, and whether it has one at all."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median_low

from unflip.app.options import Source
from unflip.app.tables.table import column_number, is_numbered, name_key

HEAD_ROWS = 100  # among which the header stands
NEARLY_ALL = 0.9
CLEAR_MAJORITY = 5  # columns that speak one way, for each that speaks the other
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_NO_NAMES = frozenset(["", "?", "-", ".", "NA", "N/A", "NaN", "nan", "null", "NULL"])


def find_header(head: Sequence[list[str]], expected: Sequence[str]) -> tuple[int, bool]:
    """Return the header's position among a file's first rows, and whether it is as expected.

    Titles and notes above it are narrower than the table. A value that recurs is no name.
    """
    filled = [sum(map(bool, map(str.strip, cells))) for cells in head]
    usual = median_low([n for n in filled if n] or [0])
    wide = [at for at, n in enumerate(filled) if 2 * n > usual]
    keys = set(map(name_key, expected))
    for at in wide:
        for column, cell in enumerate(head[at]):
            if name_key(cell[:1000]) not in keys:
                continue
            if at == wide[0]:
                return at, True
            is_position = column_number(cell.strip(), len(head[at])) is not None
            if not is_position and not _recurs(head[at], column, [head[row] for row in wide]):
                return at, True
    return (wide or [0])[0], False


def is_header(
    first: list[str], below: Sequence[list[str]], expected: Sequence[str], source: Source
) -> bool:
    """Tell whether the row that `find_header` chose holds names. Raise where that is not clear."""
    if source.header is not None:
        return source.header
    keys, wanted = [name_key(cell[:1000]) for cell in first], expected[0] if expected else ""
    position = column_number(wanted, len(first))
    named = keys.index(name_key(wanted)) if name_key(wanted) in keys else None
    if _counts_columns(first) or (
        position is None and named is not None and not _recurs(first, named, below)
    ):
        return True
    for_names, for_data = _count_signs(first, [row for row in below if row != first])
    if position is not None:
        if for_data > CLEAR_MAJORITY * for_names and _recurs(first, position, below):
            return False
        if for_names > CLEAR_MAJORITY * for_data:
            return True
        raise ValueError(
            f"The first row of {source.path.name} could be the header or a row of data. "
            "Pass --header or --no-header."
        )
    if named is None and is_numbered(wanted):
        return for_names > CLEAR_MAJORITY * for_data and len(first) > 1
    if for_data and not for_names:
        number = "NUMBER" if named is None else named + 1
        raise ValueError(
            f"{source.path.name} seems to have no header that names {wanted!r}: its first row "
            f"looks like data. Give the column by its number from 1, as in --label {number}, or "
            "pass --header if that row does hold the names."
        )
    return True


def _recurs(row: list[str], column: int, others: Sequence[list[str]]) -> bool:
    return any(other[column : column + 1] == [row[column]] for other in others if other != row)


def _counts_columns(row: list[str]) -> bool:
    """Whether a row is 0, 1, 2…, as pandas names the columns that have no names."""
    names = [cell.strip() for cell in row if cell.strip()]
    return len(names) > 1 and names == [str(number) for number in range(len(names))]


def _count_signs(first: list[str], below: Sequence[list[str]]) -> tuple[int, int]:
    """Count the columns whose first cell is unlike the others, and those where it is like them."""
    signs: Counter[bool | None] = Counter()
    for at, cell in enumerate(map(str.strip, first)):
        column = [row[at].strip() for row in below if at < len(row)]
        values = [value for value in column if value not in _NO_NAMES]
        if values and cell not in _NO_NAMES:
            signs[_is_like(cell, values)] += 1
    return signs[False], signs[True]


def _is_like(cell: str, values: list[str]) -> bool | None:
    counts, most = Counter(values), NEARLY_ALL * len(values)
    if cell in counts:
        return True
    if sum(n for value, n in counts.items() if _NUMBER.fullmatch(value)) >= most:
        return _NUMBER.fullmatch(cell) is not None
    if sum(n for n in counts.values() if n > 1) >= most:  # categories, of which it is none
        return False
    if sum(n for value, n in counts.items() if value.count(" ") > 1) >= most:  # sentences
        return {0: False, 1: None, 2: None}.get(cell.count(" "), True)
    return None
