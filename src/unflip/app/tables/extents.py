"""Measure a workbook's sheets before they are read, each as one rectangle out to its last cell."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TypeAlias
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from unflip.app.limits import MAX_SHEET_CELLS, check_limit, check_unpacked_size

Range: TypeAlias = tuple[tuple[int, int], tuple[int, int]]  # first and last (row, column)

_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)>')
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def survey(path: Path) -> dict[str, list[Range]]:
    """Refuse a workbook that is too large.

    Return each OpenDocument sheet's merged cells, which calamine tells only of Excel's.
    """
    merged: dict[str, list[Range]] = {}
    with ZipFile(path) as archive:
        check_unpacked_size(path, sum(member.file_size for member in archive.infolist()))
        for member in archive.namelist():
            with archive.open(member) as file:
                if "worksheets/" in member:
                    sizes = [_excel_size(file)]
                else:
                    sizes = [*_open_document_sizes(file, merged)] if member == "content.xml" else []
            check_limit(max(sizes, default=0), MAX_SHEET_CELLS, path.name, "cells in a sheet")
    return merged


def _excel_size(file: IO[bytes]) -> int:
    from xlsxwriter.utility import xl_cell_to_rowcol  # slow to load

    height = width = 0
    while block := file.read(2**22):
        cells = _FILLED_CELL.findall(block) or [(b"A", b"1")]
        letters = {column.decode() for column, _ in cells}
        width = max(width, *(xl_cell_to_rowcol(f"{c}1")[1] + 1 for c in letters))
        height = max(height, int(cells[-1][1]))
    return height * width


def _open_document_sizes(file: IO[bytes], merged: dict[str, list[Range]]) -> Iterator[int]:
    """Yield the sheets' sizes, and note their merges. Equal rows or cells are stored once."""
    ranges: list[Range] = []
    top = height = width = 0
    for _, element in iterparse(file):
        if element.tag == f"{_TABLE}table-row":
            left, n_rows = 0, _number(element, "rows-repeated")
            for cell in element:
                if (span := _number(cell, "rows-spanned")) > 1:
                    ranges.append(((top, left), (top + span - 1, left)))
                left += _number(cell, "columns-repeated")
                if len(cell) or any(name.endswith("}value-type") for name in cell.attrib):
                    height, width = top + n_rows, max(width, left)
            top += n_rows
            element.clear()
        elif element.tag == f"{_TABLE}table":
            merged[element.get(f"{_TABLE}name", "")], ranges = ranges, []
            yield height * width
            top = height = width = 0


def _number(element: Element, name: str) -> int:
    return int(element.get(f"{_TABLE}number-{name}", 1))
