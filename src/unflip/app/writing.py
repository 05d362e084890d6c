"""Write tables whose text stays text in a spreadsheet."""

import codecs
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from unflip._cells.text import Cells, as_text, matches
from unflip.app.tables.table import make_room

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")
_FORMULA = r"^([\t\r]|[\s\p{Z}]*[=+\-@＝＋－＠])"
_NUMBER = r"^ *[+-]?\p{Sc}?[\d.,' \x{a0}\x{202f}]*([eE][+-]?\d+)?[%\p{Sc}]?$"


def with_columns(data: Any, added: Mapping[str, Any]) -> Any:
    """Append our columns to the user's table."""
    names = make_room(data.column_names, list(added))
    if names != data.column_names:
        data = data.rename_columns(names)
    for name, cells in added.items():
        data = data.append_column(name, pa.array(cells, from_pandas=True))
    return data


def write_table(path: Path, batches: Iterable[Any]) -> None:
    """Write Arrow tables of one schema, end to end, in the format that the path's ending names."""
    batches = iter(batches)
    first = next(batches)
    if path.suffix.lower() == ".parquet":
        with pq.ParquetWriter(path, first.schema) as writer:
            for batch in chain([first], batches):
                writer.write_table(batch)
        return
    delimiter = "\t" if path.suffix.lower() == ".tsv" else ","
    names = _defused(pa.array(first.column_names)).to_pylist()
    with path.open("wb") as file:
        file.write(codecs.BOM_UTF8)  # without it, Excel garbles accents
        for batch in chain([first], batches):
            options = pyarrow.csv.WriteOptions(include_header=batch is first, delimiter=delimiter)
            pyarrow.csv.write_csv(
                pa.table(list(map(_defused, batch.columns)), names), file, options
            )


def _defused(cells: Cells) -> Cells:
    """Put ' before text that a spreadsheet would run as a formula."""
    if pa.types.is_integer(cells.type) or pa.types.is_float64(cells.type):
        return cells
    text = as_text(cells)
    is_formula = matches(text, _FORMULA)
    if is_formula.any():
        is_formula[is_formula] = ~matches(text.filter(is_formula), _NUMBER)
        text = pc.if_else(is_formula, pc.utf8_replace_slice(text, 0, 0, "'"), text)
    return pc.if_else(pc.equal(text, ""), None, text)
