"""What each column holds, and which columns a classifier must not learn from."""

import re
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unflip._cells.dates import date_readings
from unflip._cells.notation import Notation, is_readable
from unflip._cells.numbers import number_readings, plain_numbers
from unflip._cells.text import Cells, distinct_folded, is_plain, matches, sample_values
from unflip._core.types import FloatArray, IntArray
from unflip._features.embedding import Embedding
from unflip._features.encoders import Category, Date, Flag, Number, Vector
from unflip._features.images import ImageEmbedding, choose_image_encoder, is_image_model
from unflip._features.tfidf import UNSPACED, Tfidf

Vectors: TypeAlias = Vector | Embedding | ImageEmbedding
DenseEncoder: TypeAlias = Number | Date | Flag | Category | Vectors
Encoder: TypeAlias = DenseEncoder | Tfidf
Choice: TypeAlias = Sequence[Encoder] | str  # a column's encoders, or the reason to leave it out

FEW_VALUES = 30
FEW_ROWS = 10
INDICATOR_CELLS = 16_000_000  # for one column
INDICATORS = 16, 300  # the least and the most that it may take
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|index(_level)?|idx|row|no|nr|unnamed|column \d+)([\W_\d]*$))"
    r"|[a-z](Id|ID)$|^#$"
)


def choose_encoders(
    name: str,
    cells: Cells,
    notation: Notation,
    embed: str | None,
    labels: IntArray | None = None,
    forced: bool = False,
) -> Choice:
    """Fit a column's encoders, by its type or else by what it holds.

    A file has columns that must not be learned from, so with `labels` each is screened, unless it
    is `forced`. The columns of an X in Python are features by the user's word.
    """
    if Vector.is_stored_in(cells):
        widths = set(np.unique(Vector.lengths(cells)).tolist()) - {0}
        return [Vector(name, *widths)] if len(widths) == 1 else "holds lists of different lengths"
    if not is_plain(cells):
        return "holds lists, records or bytes"
    if (pictures := choose_image_encoder(name, cells, embed)) is not None:
        return pictures if isinstance(pictures, str) else [pictures]
    if labels is None and pa.types.is_boolean(cells.type):
        return [Flag(name)]
    encoder = _number_or_date(name, cells)
    if encoder is None:
        return _choose_for_words(name, cells, embed, labels, forced)
    try:
        values = encoder.read(cells, notation)
    except ValueError:  # it can be read in two ways, and only the command has options to say which
        if labels is not None:
            raise
        return _choose_for_words(name, cells, embed, labels, forced)
    if labels is None:
        return [encoder]
    identifies = isinstance(encoder, Number) and _numbers_identify(name, values)
    return _doubt(_codes(values), labels, identifies, forced) or [encoder]


def text_encoders(name: str, cells: Cells, embed: str | None) -> Choice:
    """Fit TF-IDF to a column of free text, and beside it any embedding that was asked for."""
    tfidf = Tfidf.fit(name, cells)
    encoders: list[Encoder] = [tfidf] if len(tfidf.idf) else []
    if embed is not None and not is_image_model(embed):
        encoders.append(Embedding.fit(name, embed))
    return encoders or "no word occurs twice"


def _number_or_date(name: str, cells: Cells) -> Number | Date | None:
    if Number.is_stored_in(cells):
        return Number(name)
    if Date.is_stored_in(cells):
        return Date(name)
    if pa.types.is_dictionary(cells.type) or not len(sample := sample_values(cells)):
        return None
    if _are_numbers(sample):
        return Number(name)
    return Date(name) if is_readable(date_readings(sample)) else None


def _choose_for_words(
    name: str, cells: Cells, embed: str | None, labels: IntArray | None, forced: bool
) -> Choice:
    sample, (values, rows) = sample_values(cells), distinct_folded(cells)
    codes = np.where(matches(values, ".")[rows], rows, -1)
    n_filled = int(np.sum(codes >= 0))
    is_varied = 2 * len(values) > n_filled and (n_filled > FEW_ROWS or _are_sentences(sample))
    if reason := _doubt(codes, labels, is_varied and _words_identify(name, sample), forced):
        return reason
    if len(values) <= 3 and set(values.to_pylist()) <= {"true", "false", ""}:
        return [Flag(name)]
    if is_varied or (len(values) > FEW_VALUES and _are_sentences(sample)):
        return text_encoders(name, cells, embed)
    most = int(np.clip(INDICATOR_CELLS // len(rows), *INDICATORS))
    category = Category.fit(name, values, rows, most)
    return [category] if category.width else "no value occurs twice"


def _doubt(codes: IntArray, labels: IntArray | None, identifies: bool, forced: bool) -> str | None:
    counts = np.bincount(codes + 1)
    if counts.max() >= len(codes) - 1:  # one odd cell teaches nothing
        return "constant" if counts.argmax() else "empty"
    if forced:
        return None
    if identifies:
        return "identifier"
    filled = codes >= 0
    restates = labels is not None and _restates(codes[filled], labels[filled])
    return "restates the label" if restates else None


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
