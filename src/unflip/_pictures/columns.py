"""Columns that name picture files."""

from os.path import isfile

import pyarrow as pa

from unflip._cells.text import Cells, as_text, spread
from unflip._pictures.paths import is_picture_name

SAMPLED_PATHS = 200


def read_paths(cells: Cells) -> list[str]:
    """Return a column's paths, empty where a row has none."""
    return [path.strip() for path in as_text(cells).to_pylist()]


def sample_pictures(cells: Cells) -> list[str]:
    """Return some of a column's paths, or none unless most of its values name pictures."""
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    if kind not in (pa.string(), pa.large_string()):
        return []
    values = list(filter(None, read_paths(spread(cells, SAMPLED_PATHS))))
    paths = list(filter(is_picture_name, values))
    return paths if 2 * len(paths) > len(values) else []


def count_files(paths: list[str]) -> int:
    """Count the paths that lead to a file. Unlike `Path.is_file`, this takes any text."""
    return sum(map(isfile, paths))
