"""Dates and times in their usual spellings, as seconds since 1970 in UTC."""

import datetime as dt
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unflip._cells.conventions import DateOrder
from unflip._cells.text import Cells, distinct, distinct_folded, matches
from unflip._core.types import FloatArray

DAY = 86_400
_PARTS = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<day>\d{1,4}[-/]\d\d?[-/]\d{1,4}|\d{4}\.\d\d?\.\d\d?|\d\d?\. ?\d\d?\. ?\d{4}"
    r"|\d\d\.\d\d\.\d\d|\d{4}年\d\d?月\d\d?日|\d{4}-\d\d"
    r"|\d\d?(?:st|nd|rd|th)?[-/. ]*[a-z]{3,9}[-/., ]*\d{2,4}"
    r"|[a-z]{3,9}[-. ]+(?:\d\d?(?:st|nd|rd|th)?[-, ]+)?\d{4})"
    r"(?:(?:t|,? |,? at )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)? ?(?:(?P<zone>[+-]\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def date_readings(cells: Cells) -> dict[DateOrder, FloatArray]:
    """Read a column with the day first and with the month first. A cell that fails is NaN."""
    values, rows = distinct_folded(cells)
    day, *clock = (part.fill_null("") for part in pc.extract_regex(values, _PARTS).flatten())
    days, which = distinct(day)  # few, however many the rows
    seconds = _seconds(*clock)
    return {
        order: (np.array([_midnight(d, order) for d in days.to_pylist()])[which] + seconds)[rows]
        for order in DateOrder
    }


def _midnight(text: str, order: DateOrder) -> float:
    try:
        year, month, day = _year_month_day(text, order)
        century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
        return dt.datetime(century + int(year), int(month), int(day), tzinfo=dt.UTC).timestamp()
    except ValueError:
        return np.nan


def _year_month_day(text: str, order: DateOrder) -> list[str]:
    numbers = re.findall(r"\d+", text)
    if name := re.search("|".join(_MONTHS), text):
        *day, year = numbers
        return [year, str(_MONTHS.index(name[0]) + 1), *(day or ["1"])]
    if re.match(r"\d{4}", text):
        return [*numbers, "1"][:3]
    first, second, year = numbers
    is_day_first = order is DateOrder.DAY_FIRST or "." in text  # nobody writes 12.31.2024
    return [year, second, first] if is_day_first else [year, first, second]


def _seconds(
    hour: Cells, minute: Cells, second: Cells, half: Cells, zone: Cells, zone_minute: Cells
) -> FloatArray:
    hours = _number(hour)
    hours = np.where(matches(half, "m"), hours % 12 + 12 * matches(half, "p"), hours)
    offset = 60 * _number(zone) + np.where(matches(zone, "-"), -1, 1) * _number(zone_minute)
    seconds: FloatArray = 3600 * hours + 60 * (_number(minute) - offset) + _number(second)
    return seconds


def _number(digits: Cells) -> FloatArray:
    return np.asarray(pc.if_else(pc.equal(digits, ""), "0", digits).cast(pa.float64()))
