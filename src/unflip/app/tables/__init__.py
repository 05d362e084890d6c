"""Tables from the files that people have, whole or in batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from unflip.app.limits import MAX_TABLE_BYTES, check_limit
from unflip.app.options import Source
from unflip.app.tables.arff import read_arff
from unflip.app.tables.delimited import read_delimited
from unflip.app.tables.exports import explain_export
from unflip.app.tables.folder import read_folder
from unflip.app.tables.json_file import read_json
from unflip.app.tables.margins import without_margins
from unflip.app.tables.parquet import read_parquet
from unflip.app.tables.spreadsheet import read_spreadsheet
from unflip.app.tables.table import Table, is_unnamed, join_batches
from unflip.app.tables.text_file import find_encoding
from unflip.app.tables.zipped import read_zip

__all__ = ["Table", "read_batches", "read_table"]

Reader = Callable[[Source, Sequence[str]], Iterator[Table]]

_BINARY_READERS: dict[str, Reader] = {
    ".ods": read_spreadsheet,
    ".parquet": read_parquet,
    ".pq": read_parquet,
    ".xlsm": read_spreadsheet,
    ".xlsx": read_spreadsheet,
}
_TEXT_READERS: dict[str, Reader] = {
    ".arff": read_arff,
    ".json": read_json,
    ".jsonl": read_json,
    ".ndjson": read_json,
}


def read_batches(
    source: Source, expected: Sequence[str], words: Sequence[str] = ()
) -> Iterator[Table]:
    """Yield a file's rows in batches. The header is the first row with an `expected` name.

    `words` are likely to occur in the file, and help to tell its encoding.
    """
    if source.path.is_file() and not source.path.stat().st_size:
        raise ValueError(f"{source.path.name} is empty.")
    if source.path.is_dir():
        batches = read_folder(source, expected)
    elif source.suffix == ".zip":
        batches = read_zip(source, lambda member: _read_file(member, expected, words))
    else:
        batches = _read_file(source, expected, words)
    batch = None
    for batch in batches:
        yield batch
    if batch is None:
        raise ValueError(f"{source.path.name} has no rows of data.")


def read_table(source: Source, expected: Sequence[str], words: Sequence[str] = ()) -> Table:
    """Read a whole file, less what is no data. The first `expected` name is that of the labels."""
    batches: list[Table] = []
    size = 0
    for batch in read_batches(source, expected, words):
        if not batches:  # before the wait for a large file
            explain_export(batch, expected).find_any(expected)
        batches.append(batch)
        size += batch.data.nbytes
        check_limit(size, MAX_TABLE_BYTES, source.path.name, "bytes on a table in memory")
    table = explain_export(_without_blank_columns(join_batches(batches)), expected)
    label = table.lookup(expected[0]) if expected else None
    return table if label is None or table.bookkeeping else without_margins(table, label)


def _read_file(source: Source, expected: Sequence[str], words: Sequence[str]) -> Iterator[Table]:
    if source.suffix in _BINARY_READERS:
        return _BINARY_READERS[source.suffix](source, expected)
    source = replace(source, encoding=find_encoding(source, [*expected, *words]))
    return _TEXT_READERS.get(source.suffix, read_delimited)(source, expected)


def _without_blank_columns(table: Table) -> Table:
    blank = [
        name
        for name in filter(is_unnamed, table.names)
        if table[name].type == pa.large_string() and pc.all(pc.equal(table[name], "")).as_py()
    ]
    return replace(table, data=table.data.drop_columns(blank))
