"""Rows that stand in a table but are not data: units under the header, and totals at the foot."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unflip._cells.notation import is_readable
from unflip._cells.numbers import number_readings
from unflip._cells.text import as_text, fold, is_no_value, is_plain, matches, sample_values, spread
from unflip.app.tables.table import Table

LEAST_ROWS = 10  # fewer do not show what a row of data looks like
MOST_TOTALS = 3  # such as a sum, a mean and a count
SAMPLE_CELLS = 200
MOST_COLUMNS = 50  # that are looked at
_TOTAL = (
    r"^((grand|sub|overall) ?)?(totals?|sum|average|mean|count|summe|gesamt(summe|ergebnis)?|"
    r"totale|totaal|suma|soma|somme|итого|всего|合计|总计|合計)( general| général| geral)? ?:?$"
)


def without_margins(table: Table, label: str) -> Table:
    """Leave such rows out, and say so. A row whose label other rows share is always data."""
    labels = as_text(table[label])
    if table.is_typed or len(table) < max(LEAST_ROWS, 2 * len(labels.unique())):
        return table

    def has_no_class(row: int) -> bool:
        return not labels[row].as_py().strip() or pc.sum(pc.equal(labels, labels[row])).as_py() == 1

    start, stop, notes = 0, len(table), list(table.notes)
    if has_no_class(0) and _holds_units(table, label):
        start = 1
        notes.append(f"Row {table.row_numbers[0]} holds units or descriptions, and is left out.")
    while len(table) - stop < MOST_TOTALS and has_no_class(stop - 1):
        if not _holds_totals(table.data[start:stop]):
            break
        stop -= 1
        notes.append(f"Row {table.row_numbers[stop]} holds totals, and is left out.")
    data, row_numbers = table.data[start:stop], table.row_numbers[start:stop]
    return replace(table, data=data, row_numbers=row_numbers, notes=tuple(notes))


def _holds_units(table: Table, label: str) -> bool:
    """Whether the first row has words, and no number, in the columns that hold numbers."""
    has_words = False
    for name in table.names[:MOST_COLUMNS]:
        if name == label or not is_plain(table[name]):
            continue
        cell, below = fold(as_text(table[name][:1])), spread(table[name][1:], SAMPLE_CELLS)
        sample = sample_values(below)
        if len(sample) and is_readable(number_readings(sample)) and not is_no_value(cell)[0]:
            if is_readable(number_readings(cell)):
                return False
            has_words = True
    return has_words


def _holds_totals(data: pa.Table) -> bool:
    """Whether the last row has only numbers and a word such as Total, or only its columns' sums."""
    names = [name for name in data.column_names if is_plain(data[name])]
    cells = fold(pa.concat_arrays([as_text(data[name][-1:]) for name in names]))
    is_word, is_empty = matches(cells, _TOTAL), is_no_value(cells)
    is_number = matches(cells, r"^\W*\d[\d.,' e+-]*\D{0,6}$")
    if not (is_word | is_number | is_empty).all():
        return False
    if is_word.any():
        return bool(is_number.any())
    summed = [name for name, is_one in zip(names, is_number, strict=True) if is_one]
    return bool(summed) and all(
        any(
            values[-1] != 0 and np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-4)
            for values in number_readings(data[name]).values()
        )
        for name in summed[:MOST_COLUMNS]
    )
