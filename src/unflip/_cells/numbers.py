"""Numbers with decimal commas, thousands separators, currency signs and units."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unflip._cells.conventions import DecimalMark
from unflip._cells.text import Cells, as_text, distinct_folded, matches
from unflip._core.types import BoolArray, FloatArray

_PARTS = (
    r"^(?P<open>[(+-]?) ?(?P<currency>(?:[a-z]{0,2}\p{Sc}|usd|eur|gbp|chf|kr)?) ?(?P<sign>[+-]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?(?:e[+-]?\d+)?) ?"
    r"(?P<unit>[\p{Sc}\pL%°/]{0,6})(?P<close>[)-]?)$"
)
# Thousands come in threes, or in twos before the last three, as in India.
_DIGITS = r"^(\d*|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}})({mark}\d*)?(e[+-]?\d+)?$"
_MARKS = {DecimalMark.POINT: (".", "[,' ]"), DecimalMark.COMMA: (",", "[.' ]")}


def is_numeric(cells: Cells) -> bool:
    """Whether a column is stored as numbers, as in Parquet."""
    kind = cells.type
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def plain_numbers(cells: Cells) -> FloatArray | None:
    """Read a column that is written as programs write numbers; None for any other."""
    if not is_numeric(cells):
        text = as_text(cells)
        cells = pc.if_else(pc.equal(text, ""), None, text)
    try:
        # A failing cast is slow, so a few cells go first.
        cells[:100].cast(pa.float64(), safe=False)
        return _finite(np.asarray(cells.cast(pa.float64(), safe=False)))
    except pa.ArrowInvalid:
        return None


def number_readings(cells: Cells) -> dict[DecimalMark, FloatArray]:
    """Read a column with each decimal mark. A cell that does not fit is NaN."""
    values, rows = distinct_folded(cells)
    parts = pc.extract_regex(values, _PARTS)
    opening, currency, sign, digits, unit, closing = (p.fill_null("") for p in parts.flatten())
    is_negative = matches(opening, "[(-]") | matches(sign, "-") | matches(closing, "-")
    factor = np.where(is_negative, -1.0, 1.0)
    factor[~(_is_usual(currency) & _is_usual(unit))] = np.nan
    divisor = np.where(matches(unit, "%"), 100, 1)
    return {mark: _finite(factor * _read_digits(digits, mark) / divisor)[rows] for mark in _MARKS}


def _read_digits(digits: Cells, decimal: DecimalMark) -> FloatArray:
    mark, group = _MARKS[decimal]
    fits = matches(digits, _DIGITS.format(mark=f"[{mark}]", group=group)) & matches(digits, r"\d")
    plain = pc.replace_substring(pc.replace_substring_regex(digits, group, ""), mark, ".")
    return np.asarray(pc.if_else(fits, plain, None).cast(pa.float64()))


def _is_usual(units: Cells) -> BoolArray:
    """Mark cells with the column's commonest unit or none: 5 kg and 5 lb are not one number."""
    counts = pc.value_counts(units.filter(pc.not_equal(units, "")))
    usual = counts.field(0)[int(np.argmax(counts.field(1)))].as_py() if len(counts) else ""
    return np.asarray(pc.is_in(units, pa.array(["", usual], units.type)))


def _finite(values: FloatArray) -> FloatArray:
    return np.where(np.abs(values) <= np.finfo(np.float32).max, values, np.nan)
