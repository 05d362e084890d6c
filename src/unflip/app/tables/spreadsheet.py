"""Excel and OpenDocument workbooks."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, TypeAlias
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import python_calamine
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from unflip._cells.text import cell_text
from unflip._core.encoding import describe
from unflip.app.options import Source
from unflip.app.tables.extents import Range, survey
from unflip.app.tables.grid import read_head
from unflip.app.tables.header import HEAD_ROWS, find_header
from unflip.app.tables.records import as_column, kinds_of
from unflip.app.tables.table import Table, join_batches, name_key

Grid: TypeAlias = list[list[Any]]

# Newer releases want to be asked for merged cells; older ones always load them.
_IS_NEWER = hasattr(python_calamine, "MergedCellsNotLoaded")


def read_spreadsheet(source: Source, expected: Sequence[str]) -> Iterator[Table]:
    """Yield the named sheet, or else the one with the expected header."""
    try:
        merged = survey(source.path)
        with CalamineWorkbook.from_path(source.path) as book:
            asking: dict[str, Any] = {"load_merged_cells": not merged} if _IS_NEWER else {}
            load: Any = partial(book.get_sheet_by_name, **asking)
            sheet = load(_find_sheet(book.sheet_names, load, source, expected))
            grid = _read_cells(sheet, source)
            ranges = merged.get(sheet.name) if merged else sheet.merged_cell_ranges
            _fill_merged(grid, ranges or [], expected)
    except (BadZipFile, CalamineError, ParseError, zlib.error) as error:
        raise ValueError(f"{source.path.name} cannot be read as a workbook: {error}.") from None
    rows = enumerate(map(_texts, grid), 1)
    layout, head = read_head(rows, expected, source)
    if batches := list(layout.batches(chain(head, rows))):
        yield _with_stored_numbers(join_batches(batches), grid)


def _find_sheet(
    sheets: list[str], load: Callable[[str], CalamineSheet], source: Source, expected: Sequence[str]
) -> str:
    file_name = source.path.name
    if source.sheet is not None:
        for sheet in sheets:
            if name_key(sheet) == name_key(source.sheet):
                return sheet
        raise ValueError(f"{file_name} has no sheet {source.sheet!r}, only {describe(sheets)}.")
    if len(sheets) == 1:
        return sheets[0]
    grids = (_read_cells(load(sheet), source, HEAD_ROWS) for sheet in sheets)
    heads = (list(map(_texts, grid)) for grid in grids)
    found = [s for s, head in zip(sheets, heads, strict=True) if find_header(head, expected)[1]]
    if len(found) > 1:
        raise ValueError(
            f"The sheets {describe(found)} of {file_name} could each be meant. Pass --sheet NAME."
        )
    return (found or sheets)[0]


def _read_cells(sheet: CalamineSheet, source: Source, n_rows: int | None = None) -> Grid:
    try:
        return sheet.to_python(skip_empty_area=False, nrows=n_rows)
    except OverflowError:
        raise ValueError(
            f"A cell on the sheet {sheet.name!r} of {source.path.name} is formatted as a time, "
            "but its number is too large for one. Format that column as numbers."
        ) from None


def _texts(cells: list[Any]) -> list[str]:
    return list(map(cell_text, cells))


def _fill_merged(grid: Grid, ranges: Sequence[Range], expected: Sequence[str]) -> None:
    """Give each row the value of a cell that is merged over it. Only the first row stores it."""
    names = set(map(name_key, expected))
    for (top, left), (bottom, _) in ranges:
        if top < len(grid) and left < len(grid[top]):
            value = grid[top][left]
            if name_key(cell_text(value)) not in names:
                for row in grid[top + 1 : bottom + 1]:
                    row[left] = value


def _with_stored_numbers(table: Table, grid: Grid) -> Table:
    """Keep stored fractions apart from text, in which a point may separate thousands."""
    rows, data = [grid[number - 1] for number in table.row_numbers.tolist()], table.data
    for at, name in enumerate(table.names):
        values = [row[at] for row in rows]
        if any(type(value) is float and value % 1 for value in values):
            data = data.set_column(at, name, as_column(values, kinds_of(values)))
    return replace(table, data=data)
