"""A zip of one table, or of one table for each annotator, as doccano writes it."""

import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np
import pyarrow as pa

from unflip._cells.text import as_text
from unflip._core.encoding import describe
from unflip.app.limits import check_unpacked_size
from unflip.app.options import Source
from unflip.app.tables.annotations import ITEM, LABELLER
from unflip.app.tables.exports import with_votes
from unflip.app.tables.table import Table, join_batches, make_room

_TEXTS = ("text", "data", "filename")  # where doccano puts an item


def read_zip(source: Source, read: Callable[[Source], Iterable[Table]]) -> Iterator[Table]:
    """Yield the rows of the files inside, each of which `read` reads."""
    try:
        with ZipFile(source.path) as archive, TemporaryDirectory() as folder:
            members = list(filter(_is_content, archive.infolist()))
            check_unpacked_size(source.path, sum(member.file_size for member in members))
            tables = {}
            for member in members:
                name = PurePosixPath(member.filename.replace("\\", "/"))
                path = Path(folder, name.name.replace(":", "_"))
                with archive.open(member) as packed, path.open("wb") as file:
                    shutil.copyfileobj(packed, file)
                batches = read(replace(source, path=path))
                if len(members) == 1:
                    yield from batches
                elif found := list(batches):
                    tables[str(name.with_suffix(""))] = join_batches(found)
                    _check_is_doccano(tables[str(name.with_suffix(""))], source, members)
    except (BadZipFile, zlib.error, RuntimeError) as error:  # the last if it is encrypted
        raise ValueError(f"{source.path.name} cannot be read as a zip file: {error}.") from None
    if tables:
        yield _join_annotators(tables, source)


def _is_content(member: ZipInfo) -> bool:
    parts = member.filename.replace("\\", "/").split("/")
    return member.file_size > 0 and parts[0] != "__MACOSX" and parts[-1][:1] not in ("", ".")


def _check_is_doccano(table: Table, source: Source, members: list[ZipInfo]) -> None:
    if ITEM not in table.names or set(_TEXTS).isdisjoint(table.names):
        raise _several_files(source, [member.filename for member in members])


def _join_annotators(tables: dict[str, Table], source: Source) -> Table:
    parts = []
    for annotator, table in tables.items():
        data = table.data.rename_columns(make_room(table.names, [LABELLER]))
        parts.append(data.append_column(LABELLER, pa.repeat(annotator, len(data))))
    fields = {(field.name, field.type) for part in parts for field in part.schema}
    names = [name for name, _ in fields]
    for at, part in enumerate(parts):  # one annotator's fractions may be another's empty column
        columns = [as_text(part[n]) if names.count(n) > 1 else part[n] for n in part.column_names]
        parts[at] = pa.table(columns, part.column_names)
    data = pa.concat_tables(parts, promote_options="default")
    keys = [name for name in (ITEM, *_TEXTS) if name in data.column_names]
    items = pa.table([as_text(data[name]) for name in keys], keys)
    if len(items.group_by(keys).aggregate([])) > len(items[ITEM].unique()):
        raise _several_files(source, list(tables))  # such as train.csv and test.csv
    table = Table(source.path.name, data, np.arange(1, len(data) + 1))
    return with_votes(table, ITEM, LABELLER, ["Comments"])


def _several_files(source: Source, names: list[str]) -> ValueError:
    return ValueError(
        f"{source.path.name} holds {describe(names)}, which are not annotators' answers on the "
        "same items. Unpack it, and pass the file that holds the table."
    )
