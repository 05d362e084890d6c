"""Any column as text, and text without the differences that nobody means."""

import datetime as dt
import json
import unicodedata
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unflip._core.types import BoolArray, IntArray

Cells: TypeAlias = Any  # an Arrow array, chunked or not

SAMPLE_SIZE = 2_000
_STRAIGHTENED = {"[‘’]": "'", "[“”]": '"', "[‐–—−]": "-", "[\ufeff\u200b]": ""}
_NO_VALUE = r"^(|-+|\.|\?|na|n/a|n\.a\.|nan|nat|null|none|nil|missing|[+-]?inf(inity)?|#\S+)$"


def cell_text(value: object) -> str:
    """Write a spreadsheet's or JSON's value as it would stand in a CSV file."""
    match value:
        case str() | int():
            return str(value)
        case None:
            return ""
        case float() if value != value:
            return ""
        case float():
            return repr(value).removesuffix(".0")
        case dt.datetime():
            return str(value).removesuffix(" 00:00:00")
        case list() | dict():
            return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def as_text(cells: Cells) -> Cells:
    """Return a column of any type as one array of strings, empty where a value is missing."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_boolean(cells.type):
        cells = pc.if_else(cells, "True", "False")
    elif pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float32()) if pa.types.is_float16(cells.type) else cells
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    elif pa.types.is_timestamp(cells.type):
        cells = pc.replace_substring_regex(cells.cast(pa.string()), r"( 00:00:00)?(\.0+)?$", "")
    elif not is_plain(cells):
        cells = pa.array(map(cell_text, cells.to_pylist()), pa.large_string())
    cells = cells.cast(pa.large_string()).fill_null("")
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def is_plain(cells: Cells) -> bool:
    """Tell text, numbers and dates from lists, records and bytes."""
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    is_other = pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType)
    return not is_other and "binary" not in str(kind)


def tidy(text: Cells) -> Cells:
    """Join accents to their letters, and drop stray spaces."""
    if not is_ascii(text):
        text = pc.replace_substring_regex(_normalize(text, "NFC"), r"\p{Z}", " ")
    return pc.utf8_trim(pc.replace_substring_regex(text, r"\s\s+|[^\S ]", " "), " \0\ufeff\u200b")


def fold(text: Cells) -> Cells:
    """Tidy text and drop letter case, full-width forms and typographic punctuation too."""
    if not is_ascii(text):
        text = _normalize(text, "NFKC")
        for pattern, plain in _STRAIGHTENED.items():
            text = pc.replace_substring_regex(text, pattern, plain)
    return pc.utf8_lower(tidy(text))


def _normalize(text: Cells, form: Literal["NFC", "NFKC"]) -> Cells:
    """Arrow's own function joins accents to their letters only from release 26 on."""
    text = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    is_other = pc.invert(pc.string_is_ascii(text)).fill_null(False)
    joined = [unicodedata.normalize(form, cell) for cell in text.filter(is_other).to_pylist()]
    return pc.replace_with_mask(text, is_other, pa.array(joined, text.type))


def is_ascii(text: Cells) -> bool:
    """Whether every cell is ASCII."""
    return bool(pc.all(pc.string_is_ascii(text), min_count=0).as_py())


def distinct(text: Cells) -> tuple[Cells, IntArray]:
    """Split text into its distinct values and each row's position among them."""
    encoded = text.dictionary_encode()
    return encoded.dictionary, encoded.indices.to_numpy()


def distinct_folded(cells: Cells) -> tuple[Cells, IntArray]:
    """Do as `distinct` on the folded column."""
    return _distinct_after(fold, cells)


def distinct_tidied(cells: Cells) -> tuple[Cells, IntArray]:
    """Do as `distinct` on the tidied column."""
    return _distinct_after(tidy, cells)


def _distinct_after(clean: Callable[[Cells], Cells], cells: Cells) -> tuple[Cells, IntArray]:
    """Clean each written value only once."""
    written, rows = distinct(as_text(cells))
    values, merged = distinct(clean(written))
    return values, merged[rows]


def positions(values: Cells, known: tuple[str, ...]) -> IntArray:
    """Find each value among `known`; -1 where it is not there."""
    found: IntArray = pc.index_in(values, pa.array(known, values.type)).fill_null(-1).to_numpy()
    return found


def matches(text: Cells, pattern: str) -> BoolArray:
    """Which cells hold a match of a regular expression."""
    return np.asarray(pc.match_substring_regex(text, pattern), dtype=bool)


def is_filled(cells: Cells) -> BoolArray:
    """Which cells hold more than spaces."""
    written, rows = distinct(as_text(cells))
    return matches(tidy(written), ".")[rows]


def is_no_value(folded: Cells) -> BoolArray:
    """Which cells say that a number or date is missing: empty, `n/a`, `#DIV/0!` and the like."""
    return matches(folded, _NO_VALUE)


def spread(cells: Cells, size: int = SAMPLE_SIZE) -> Cells:
    """Take at most `size` cells, the same ones each time, from all over a column."""
    if len(cells) <= size:
        return cells
    return cells.take(np.sort(np.random.default_rng(0).choice(len(cells), size, replace=False)))


def sample_values(cells: Cells) -> Cells:
    """Return a folded sample of the cells that hold a value."""
    text = as_text(cells)
    sample = fold(spread(text.filter(pc.not_equal(text, ""))))
    return sample.filter(~is_no_value(sample))
