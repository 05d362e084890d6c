"""Settle what 1.234 and 01/02/2024 mean: by their column, else by the rest of the file."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from unflip._cells.conventions import DecimalMark
from unflip._cells.dates import date_readings
from unflip._cells.numbers import is_numeric, number_readings, plain_numbers
from unflip._cells.text import Cells, as_text, is_plain, matches, sample_values, spread
from unflip._core.types import FloatArray

MIN_READABLE_SHARE = 0.9
MAX_ODD_SHARE = 0.02  # of cells in the other notation, before a column counts as mixed
Way = TypeVar("Way", bound=str)


@dataclass(frozen=True)
class Notation:
    """How a file writes numbers and dates, for the columns that can be read either way."""

    decimal: str | None = None
    dates: str | None = None
    delimiter: str | None = None

    @classmethod
    def of(
        cls, columns: Iterable[Cells], decimal: str | None, dates: str | None, delimiter: str | None
    ) -> Self:
        """Take the user's word for it, else what the file's unambiguous columns agree on."""
        written = [spread(c, 300) for c in columns if is_plain(c) and not is_numeric(c)]
        samples = [sample for sample in map(sample_values, written) if len(sample)]
        marked = [sample for sample in samples if matches(sample, r"\d[.,]\d").any()]
        dated = [sample for sample in samples if matches(sample, r"^\d\d?[-/]\d\d?[-/]").any()]
        return cls(
            decimal or _agreed(map(number_readings, marked)),
            dates or _agreed(map(date_readings, dated)),
            delimiter,
        )

    def read_numbers(self, cells: Cells, name: str) -> FloatArray:
        """Read a column of numbers, with NaN for the cells that hold none."""
        # Spreadsheets that write a decimal comma separate their cells with semicolons.
        may_be_comma = self.decimal == DecimalMark.COMMA or (
            self.decimal is None and self.delimiter == ";"
        )
        if is_numeric(cells) or not may_be_comma:
            plain = plain_numbers(cells)
            if plain is not None:
                return plain
        usual = self.decimal or (DecimalMark.POINT if self.delimiter == "," else None)
        return _choose(number_readings(cells), usual, cells, name, "--decimal")

    def read_dates(self, cells: Cells, name: str) -> FloatArray:
        """Read a column of dates as seconds since 1970, with NaN for the cells that hold none."""
        return _choose(date_readings(cells), self.dates, cells, name, "--dates")


def is_readable(readings: Mapping[Way, FloatArray]) -> bool:
    """Whether nearly all cells can be read in one way or another."""
    return bool(np.isfinite(list(readings.values())).any(axis=0).mean() >= MIN_READABLE_SHARE)


def _best_ways(readings: Mapping[Way, FloatArray]) -> list[Way]:
    counts = {way: np.isfinite(values).sum() for way, values in readings.items()}
    return [way for way, count in counts.items() if count == max(counts.values())]


def _agreed(columns: Iterable[Mapping[Way, FloatArray]]) -> Way | None:
    votes = [_best_ways(readings) for readings in columns if is_readable(readings)]
    ways = {vote[0] for vote in votes if len(vote) == 1}
    return ways.pop() if len(ways) == 1 else None


def _choose(
    readings: Mapping[Way, FloatArray], usual: str | None, cells: Cells, name: str, option: str
) -> FloatArray:
    ways = _best_ways(readings)
    way = next((way for way in ways if way == usual), ways[0])
    best, other = (readings[key] for key in sorted(readings, key=lambda key: key != way))
    is_unclear = np.abs(best - other) > 0
    is_odd = np.isnan(best) & ~np.isnan(other)
    is_mixed = is_odd.mean() > MAX_ODD_SHARE
    if is_unclear.any() and (is_mixed or (usual is None and len(ways) > 1)):
        example = as_text(cells)[int(is_unclear.argmax())].as_py()
        advice = " or ".join(f"{option} {way}" for way in readings)
        raise ValueError(
            f"Column {name!r} holds {example!r}, which can be read in two ways. "
            + ("Its cells use both; write them all alike." if is_mixed else f"Pass {advice}.")
        )
    return np.where(is_odd, other, best)
