"""Excel workbooks."""

import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias
from zipfile import BadZipFile, ZipFile

import python_calamine
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from unflip._cells.text import cell_text
from unflip._core.encoding import describe
from unflip.app.limits import MAX_SHEET_CELLS, check_limit, check_unpacked_size
from unflip.app.options import Source
from unflip.app.tables.grid import read_head
from unflip.app.tables.header import HEAD_ROWS, find_header
from unflip.app.tables.records import as_column, kinds_of
from unflip.app.tables.table import Table, join_batches, name_key

Grid: TypeAlias = list[list[Any]]
Range: TypeAlias = tuple[tuple[int, int], tuple[int, int]]  # first and last (row, column)

# Newer releases want to be asked for merged cells; older ones always load them.
_IS_NEWER = hasattr(python_calamine, "MergedCellsNotLoaded")
_WITH_MERGES: dict[str, Any] = {"load_merged_cells": True} if _IS_NEWER else {}
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)>')


def read_spreadsheet(source: Source, expected: Sequence[str]) -> Iterator[Table]:
    """Yield the named sheet, or else the one with the expected header."""
    try:
        _check_size(source.path)
        with CalamineWorkbook.from_path(source.path) as book:
            sheet = book.get_sheet_by_name(_find_sheet(book, source, expected), **_WITH_MERGES)
            grid = _read_cells(sheet, source)
            _fill_merged(grid, sheet.merged_cell_ranges or [], expected)
    except (BadZipFile, CalamineError, zlib.error) as error:
        raise ValueError(f"{source.path.name} cannot be read as a workbook: {error}.") from None
    rows = enumerate(map(_texts, grid), 1)
    layout, head = read_head(rows, expected, source)
    if batches := list(layout.batches(chain(head, rows))):
        yield _with_stored_numbers(join_batches(batches), grid)


def _find_sheet(book: CalamineWorkbook, source: Source, expected: Sequence[str]) -> str:
    sheets, file_name = book.sheet_names, source.path.name
    if source.sheet is not None:
        for sheet in sheets:
            if name_key(sheet) == name_key(source.sheet):
                return sheet
        raise ValueError(f"{file_name} has no sheet {source.sheet!r}, only {describe(sheets)}.")
    if len(sheets) == 1:
        return sheets[0]
    grids = (
        _read_cells(book.get_sheet_by_name(sheet, **_WITH_MERGES), source, HEAD_ROWS)
        for sheet in sheets
    )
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


def _check_size(path: Path) -> None:
    """Measure each sheet first: it is read as one full rectangle, out to its farthest cell."""
    from xlsxwriter.utility import xl_cell_to_rowcol  # slow to load

    with ZipFile(path) as archive:
        check_unpacked_size(path, sum(member.file_size for member in archive.infolist()))
        for member in archive.namelist():
            height = width = 0
            with archive.open(member) as file:
                while "worksheets/" in member and (block := file.read(2**22)):
                    cells = _FILLED_CELL.findall(block) or [(b"A", b"1")]
                    letters = {column.decode() for column, _ in cells}
                    width = max(width, *(xl_cell_to_rowcol(f"{c}1")[1] + 1 for c in letters))
                    height = max(height, int(cells[-1][1]))
            check_limit(height * width, MAX_SHEET_CELLS, path.name, "cells in a sheet")
