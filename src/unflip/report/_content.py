"""The user's own columns beside the listed rows: their text, and the values they sort by."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from unflip.report._text import one_line, printable

if TYPE_CHECKING:
    from collections.abc import Iterator

    import pandas as pd

    from unflip._core.types import FloatArray, IntArray

MOST_COLUMNS = 100
ROW_LENGTH = 50_000  # characters, which a row's long texts share
LONG = 30  # characters, past which a cell wraps
SAMPLE_ROWS = 300  # read beside the listed rows, to tell how their column is written


class Cell(NamedTuple):
    """A cell's text, and what it sorts by where that is not its text."""

    text: str
    value: str | None
    n_cut: int  # characters left off its end

    @property
    def is_long(self) -> bool:
        """Whether the cell needs room to wrap."""
        return len(self.text) > LONG


class Content:
    """Some rows of a table, with the columns of long text first, where they stay in view."""

    def __init__(self, table: pd.DataFrame, rows: IntArray) -> None:
        self._n_rows = len(rows)
        self.n_columns_hidden = max(table.shape[1] - MOST_COLUMNS, 0)
        sample = np.linspace(0, len(table) - 1, min(len(table), SAMPLE_ROWS)).astype(int)
        taken = table.iloc[np.concatenate([rows, sample]), :MOST_COLUMNS]
        # Column by column, since a table's rows would turn its integers into floats.
        columns = [(one_line(name), _texts(column)) for name, column in taken.items()]
        columns.sort(key=lambda column: np.mean(list(map(len, column[1]))) <= LONG)
        self.names = [name for name, _ in columns]
        self._columns = [(texts, _sort_values(texts)) for _, texts in columns]

    def __iter__(self) -> Iterator[list[Cell]]:
        for at in range(self._n_rows):
            n_long = sum(len(texts[at]) > LONG for texts, _ in self._columns)
            most = ROW_LENGTH // max(n_long, 1)
            yield [
                Cell(
                    printable(texts[at][:most]),
                    None if values is None else f"{values[at]:.15g}".replace("nan", ""),
                    max(len(texts[at]) - most, 0),
                )
                for texts, values in self._columns
            ]


def _texts(column: pd.Series) -> list[str]:
    values = column.to_numpy() if column.dtype == np.float32 else column.array
    return ["" if gap else str(value) for value, gap in zip(values, column.isna(), strict=True)]


def _sort_values(texts: list[str]) -> FloatArray | None:
    """Read a column of dates or of dressed-up numbers. The page reads bare numbers itself."""
    import pyarrow as pa

    from unflip._cells.dates import date_readings
    from unflip._cells.notation import MIN_READABLE_SHARE
    from unflip._cells.numbers import number_readings, plain_numbers
    from unflip._cells.text import fold, is_no_value

    cells = pa.array([printable(text[: 2 * LONG]) for text in texts], pa.large_string())
    if plain_numbers(cells) is not None or (is_empty := is_no_value(fold(cells))).all():
        return None
    readings = [*number_readings(cells).values(), *date_readings(cells).values()]
    best = max(readings, key=lambda values: int(np.isfinite(values).sum()))
    return best if np.isfinite(best[~is_empty]).mean() >= MIN_READABLE_SHARE else None
