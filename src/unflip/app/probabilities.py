"""The user's own model's probabilities, from a `.npy` file or a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from unflip._cells.notation import Notation
from unflip._core.encoding import describe
from unflip._core.probabilities import read_probabilities
from unflip._core.types import FloatArray
from unflip.app.classes import Classes
from unflip.app.options import Source
from unflip.app.tables import read_table
from unflip.app.terminal import count


def load_probabilities(path: Path, classes: Classes, n_rows: int) -> tuple[FloatArray, bool]:
    """Return checked probabilities in the order of the classes, and whether names gave it."""
    is_named = path.suffix.lower() != ".npy"
    values = _from_table(path, classes) if is_named else _from_array(path, classes)
    try:
        checked = read_probabilities(values, classes.values, n_rows)
        return np.concatenate([block for _, block in checked.blocks()]), is_named
    except ValueError as error:
        message = str(error).replace("y_prob", path.name)
        raise ValueError(f"{message} (Its rows match the table's, and count from 0.)") from None


@contextmanager
def in_the_commands_words(path: Path) -> Iterator[None]:
    """Reword what the library says of probabilities, so that it names the file and no argument."""
    try:
        yield
    except ValueError as error:
        cause, advised, _ = str(error).replace("y_prob", path.name).partition(" Pass their order")
        advice = " Save them as a table, with each column named after its class."
        raise ValueError(cause + (advice if advised else "")) from None


def _from_array(path: Path, classes: Classes) -> FloatArray:
    try:
        values = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise ValueError(f"{path.name} is not a NumPy array of numbers: {error}") from None
    width = values.shape[1] if values.ndim > 1 else 1
    if values.ndim <= 2 and max(width, 2) != len(classes):
        raise ValueError(
            f"{path.name} has {count(width, 'column')}. It needs one for each of the "
            f"{len(classes)} classes, in this order: {describe(classes.values.tolist())}."
        )
    return values


def _from_table(path: Path, classes: Classes) -> FloatArray:
    source = Source(path, header=True)
    table = read_table(source, classes.names)
    notation = Notation.of(table.data.columns, None, None, table.delimiter)
    columns = {
        code: notation.read_numbers(table[name], name)
        for name, code in zip(table.names, classes.encode(pa.array(table.names)), strict=True)
        if code >= 0
    }
    if len(classes) == 2 and len(columns) == 1:
        ((code, values),) = columns.items()
        columns[1 - code] = 1 - values
    missing = [name for code, name in enumerate(classes.names) if code not in columns]
    if missing:
        raise ValueError(
            f"{path.name} has no column for {describe(missing)}. Name each column after its class."
        )
    return np.column_stack([columns[code] for code in range(len(classes))])
