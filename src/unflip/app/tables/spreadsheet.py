"""Excel workbooks."""

import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook

from unflip._cells.text import cell_text
from unflip._core.labels import describe
from unflip.app.limits import MAX_SHEET_CELLS, check_limit, check_unpacked_size
from unflip.app.options import Source
from unflip.app.tables.grid import HEAD_ROWS, Row, find_header, read_grid
from unflip.app.tables.table import Table, name_key

_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)>')


def read_spreadsheet(source: Source, expected: Sequence[str]) -> Iterator[Table]:
    """Yield in batches the rows of the named sheet, or else of the one with the expected header."""
    try:
        _check_size(source.path)
        with CalamineWorkbook.from_path(source.path) as book:
            rows = _read_rows(book, _find_sheet(book, source, expected))
            yield from read_grid(rows, expected, source.path.name)
    except (BadZipFile, CalamineError, zlib.error) as error:
        raise ValueError(f"{source.path.name} cannot be read as a workbook: {error}.") from None


def _find_sheet(book: CalamineWorkbook, source: Source, expected: Sequence[str]) -> str:
    sheets, file_name = book.sheet_names, source.path.name
    if source.sheet is not None:
        for sheet in sheets:
            if name_key(sheet) == name_key(source.sheet):
                return sheet
        raise ValueError(f"{file_name} has no sheet {source.sheet!r}, only {describe(sheets)}.")
    if len(sheets) == 1:
        return sheets[0]
    heads = ([cells for _, cells in islice(_read_rows(book, s), HEAD_ROWS)] for s in sheets)
    found = [s for s, head in zip(sheets, heads, strict=True) if find_header(head, expected)[1]]
    if len(found) > 1:
        raise ValueError(
            f"The sheets {describe(found)} of {file_name} could each be meant. Pass --sheet NAME."
        )
    return (found or sheets)[0]


def _read_rows(book: CalamineWorkbook, name: str) -> Iterator[Row]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    if sheet.start is not None:
        for number, cells in enumerate(sheet.iter_rows(), 1):
            yield number, list(map(cell_text, cells))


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
