"""What each column holds, and which columns a classifier must not learn from."""

import re
from typing import TypeAlias

import numpy as np
import pyarrow.compute as pc

from unflip._cells.dates import date_readings
from unflip._cells.notation import Notation, is_readable
from unflip._cells.numbers import is_numeric, number_readings, plain_numbers
from unflip._cells.text import Cells, distinct_folded, is_plain, matches, sample_values
from unflip._core.types import FloatArray, IntArray
from unflip._features.embedding import Embedding
from unflip._features.encoders import Category, Date, Number
from unflip._features.tfidf import UNSPACED, Tfidf

DenseEncoder: TypeAlias = Number | Date | Category | Embedding
Encoder: TypeAlias = DenseEncoder | Tfidf

FEW_VALUES = 30
INDICATOR_CELLS = 16_000_000  # for one column
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|index(_level)?|idx|row|no|nr|unnamed|column \d+)([\W_\d]*$))"
    r"|[a-z](Id|ID)$|^#$"
)


def choose_encoder(
    name: str, cells: Cells, labels: IntArray, notation: Notation, embed: str | None, forced: bool
) -> Encoder | str:
    """Return a column's fitted encoder, or the reason to leave it out. `forced` waives doubts."""
    if not is_plain(cells):
        return "holds lists, records or bytes"
    sample = sample_values(cells)
    if len(sample) and (is_numeric(cells) or _are_numbers(sample)):
        numbers = notation.read_numbers(cells, name)
        reason = _doubt(_codes(numbers), labels, _numbers_identify(name, numbers), forced)
        return reason or Number(name)
    if len(sample) and is_readable(date_readings(sample)):
        return _doubt(_codes(notation.read_dates(cells, name)), labels, False, forced) or Date(name)
    values, rows = distinct_folded(cells)
    codes = np.where(matches(values, ".")[rows], rows, -1)
    is_varied = 2 * len(values) > int(np.sum(codes >= 0)) > 10
    if reason := _doubt(codes, labels, is_varied and _words_identify(name, sample), forced):
        return reason
    if is_varied or (len(values) > FEW_VALUES and _are_sentences(sample)):
        if embed is not None:
            return Embedding.fit(name, embed)
        text = Tfidf.fit(name, cells)
        return text if len(text.idf) else "no word occurs twice"
    most = int(np.clip(INDICATOR_CELLS // len(rows), 16, 300))
    category = Category.fit(name, values, rows, most)
    return category if category.width else "no value occurs twice"


def _doubt(codes: IntArray, labels: IntArray, identifies: bool, forced: bool) -> str | None:
    counts = np.bincount(codes + 1)
    if counts.max() >= len(codes) - 1:  # one odd cell teaches nothing
        return "constant" if counts.argmax() else "empty"
    if forced:
        return None
    if identifies:
        return "identifier"
    filled = codes >= 0
    return "restates the label" if _restates(codes[filled], labels[filled]) else None


def _are_numbers(sample: Cells) -> bool:
    if matches(sample, r"^0\d+$").mean() > 0.01:  # codes, such as 007
        return False
    return plain_numbers(sample) is not None or is_readable(number_readings(sample))


def _are_sentences(sample: Cells) -> bool:
    if not len(sample):
        return False
    words = np.mean(pc.count_substring_regex(sample, f" |[{UNSPACED}].").to_numpy()) + 1
    return bool(words >= 3)


def _codes(numbers: FloatArray) -> IntArray:
    return np.where(np.isnan(numbers), -1, np.unique(numbers, return_inverse=True)[1])


def _numbers_identify(name: str, numbers: FloatArray) -> bool:
    """Whole numbers that seldom repeat, and are named as identifiers or count the rows."""
    known = numbers[~np.isnan(numbers)]
    if len(known) < 10 or np.any(known % 1):
        return False
    share = len(np.unique(known)) / len(known)
    most_gap = 20 if np.all(np.diff(known) > 0) else 2
    counts_rows = share > 0.95 and np.ptp(known) <= most_gap * len(known)
    return bool(counts_rows or (share > 0.5 and _ID_NAME.search(name)))


def _words_identify(name: str, sample: Cells) -> bool:
    """Single words that are named as identifiers, or have digits and hardly vary in length."""
    if not len(sample) or matches(sample, f" |[{UNSPACED}]").mean() > 0.1:
        return False
    are_codes = (
        matches(sample, r"\d").mean() > 0.9 and np.std(pc.utf8_length(sample).to_numpy()) < 2
    )
    return bool(are_codes or _ID_NAME.search(name))


def _restates(codes: IntArray, labels: IntArray) -> bool:
    """Whether a column is the label under other names, or is worked out from it.

    A real feature follows the true class, so it disagrees with the label wherever that is wrong.
    """
    if len(codes) < 20 or len(np.unique(codes[:5000])) > 2 * (labels.max() + 1):
        return False
    from_label = _explained(codes, by=labels)
    return from_label == 1 or min(from_label, _explained(labels, by=codes)) >= 0.98


def _explained(target: IntArray, by: IntArray) -> float:
    """Goodman and Kruskal's λ: the share of errors in guessing `target` that `by` removes."""
    width = int(target.max()) + 1
    pairs, counts = np.unique(by.astype(np.int64) * width + target, return_counts=True)
    best = np.maximum.reduceat(counts, np.flatnonzero(np.diff(pairs // width, prepend=-1)))
    blind = np.bincount(target).max()
    errors = len(target) - blind
    return float((best.sum() - blind) / errors) if errors >= 5 else 0.0
