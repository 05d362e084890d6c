"""Parquet files, with their types kept."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from unflip.app.options import Source
from unflip.app.tables.table import Table, batch_rows, check_cell_lengths, column_names, name_key


def read_parquet(source: Source, expected: Sequence[str]) -> Iterator[Table]:
    """Yield a Parquet file's rows in batches."""
    file_name, start = source.path.name, 1
    try:
        with pq.ParquetFile(source.path) as file:
            # Stored values take an eighth of the room that cells of text do while they are read.
            for batch in file.iter_batches(batch_rows(len(file.schema_arrow) // 8)):
                data = _without_views(pa.Table.from_batches([batch]))
                while _names_a_field(data, expected):
                    data = data.flatten()
                names = column_names(data.column_names, file_name)
                data = data if names == data.column_names else data.rename_columns(names)
                check_cell_lengths(data, file_name)
                yield Table(file_name, data, np.arange(start, start + len(data)), is_typed=True)
                start += len(data)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{file_name} cannot be read as Parquet: {error}") from None


def _names_a_field(data: pa.Table, expected: Sequence[str]) -> bool:
    records = tuple(f"{name_key(f.name)}." for f in data.schema if pa.types.is_struct(f.type))
    return any(name_key(name).startswith(records) for name in expected)


def _without_views(data: pa.Table) -> pa.Table:
    """Arrow cannot take rows from views. Parquet stores them as any other strings and lists."""
    for at, field in enumerate(data.schema):
        if (kind := _plain_type(field.type)) != field.type:
            # Not a cast, which Arrow lacks for most of these.
            data = data.set_column(at, field.name, pa.array(data[at].to_pylist(), kind))
    return data


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if "_view" not in str(kind):
        return kind
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_plain_type(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(_plain_type(kind.key_type), _plain_type(kind.item_type))
    if isinstance(kind, pa.BaseExtensionType):
        return _plain_type(kind.storage_type)
    if pa.types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    return pa.large_list(_plain_type(kind.value_type))
