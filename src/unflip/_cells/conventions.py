"""The ways to write numbers and dates that a cell alone may not tell apart."""

from enum import StrEnum


class DecimalMark(StrEnum):
    """What stands before a number's fraction."""

    POINT = "point"
    COMMA = "comma"


class DateOrder(StrEnum):
    """How to read 01/02/2024."""

    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"
