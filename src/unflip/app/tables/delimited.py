"""CSV and TSV files, whatever separates their cells."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from unflip._cells.text import matches
from unflip.app.limits import MAX_CELL_LENGTH, MAX_LINE_LENGTH
from unflip.app.options import Source
from unflip.app.tables.dialect import Dialect, find_dialect, has_header, prepared
from unflip.app.tables.fasttext import is_fasttext, read_fasttext
from unflip.app.tables.grid import Layout, Row, read_head
from unflip.app.tables.header import HEAD_ROWS
from unflip.app.tables.table import Table, batch_rows
from unflip.app.tables.text_file import read_lines


def read_delimited(source: Source, expected: Sequence[str]) -> Iterator[Table]:
    """Yield a delimited file's rows in batches."""
    csv.field_size_limit(MAX_LINE_LENGTH)
    head = list(islice(filter(str.strip, read_lines(source)), HEAD_ROWS))
    if head and is_fasttext(head) and not has_header(head, expected):
        yield from read_fasttext(source)
    elif head:
        dialect = find_dialect(head, read_lines(source), expected)
        for batch in _Reader(source, dialect).batches(expected):
            yield replace(batch, delimiter=dialect["delimiter"])


class _Reader:
    """Python's reader defines the format. Arrow's, several times as fast, takes the plain parts."""

    def __init__(self, source: Source, dialect: Dialect) -> None:
        self._source, self._dialect = source, dialect
        self._lines = prepared(read_lines(source), dialect["delimiter"])
        self._n_rows = self._n_lines = 0

    def batches(self, expected: Sequence[str]) -> Iterator[Table]:
        layout, head = read_head(self._rows(), expected, self._source)
        yield from layout.batches(head)
        while lines := list(islice(self._lines, batch_rows(len(layout.names)))):
            data = self._read_plain(lines, layout)
            if data is None:
                yield from layout.batches(self._rows(lines))
                continue
            yield Table(layout.file_name, data, self._n_rows + 1 + np.arange(len(data)))
            self._n_rows += len(data)
            self._n_lines += len(data)

    def _rows(self, taken: Sequence[str] = ()) -> Iterator[Row]:
        """Yield the rows that start in the lines `taken` from the file; without any, all."""
        reader = csv.reader(chain(taken, self._lines), strict=True, **self._dialect)
        n_before = self._n_lines
        try:
            for cells in reader:
                self._n_rows, self._n_lines = self._n_rows + 1, n_before + reader.line_num
                yield self._n_rows, cells
                if taken and reader.line_num >= len(taken):
                    return
        except csv.Error as error:
            raise ValueError(
                f"Line {self._n_lines + 1} of {self._source.path.name} has a quotation mark that "
                f"does not close, or a cell past the limit of {MAX_CELL_LENGTH:,} characters "
                f"({error})."
            ) from None

    def _read_plain(self, lines: list[str], layout: Layout) -> pa.Table | None:
        """Read lines that are one full row of data each; None if any is something else."""
        dialect, names, text = self._dialect, layout.names, "".join(lines)
        if dialect["skipinitialspace"] or max(map(len, lines)) > MAX_CELL_LENGTH:
            return None
        is_quoted = dialect.get("quoting") != csv.QUOTE_NONE and '"' in text
        delimiter = dialect["delimiter"]
        mark = re.escape(delimiter)
        cell = rf'("([^"\r\n]|"")*"|([^"{mark}\r\n][^{mark}\r\n]*)?)'
        whole = pa.array(lines, pa.large_string())
        if matches(whole, rf'^[\pZ\pC"{mark}]*$').any():
            return None
        if is_quoted and not matches(whole, rf"^{cell}({mark}{cell})*[\r\n]*$").all():
            return None
        try:
            data = pyarrow.csv.read_csv(
                pa.py_buffer(text.encode()),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
                pyarrow.csv.ParseOptions(delimiter=delimiter, quote_char=is_quoted and '"'),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            )
        except pa.ArrowInvalid:
            return None
        repeats_header = layout.header and pc.any(pc.equal(data[0], layout.header[0])).as_py()
        return None if repeats_header or len(data) != len(lines) else data
