"""The features of an audit: every column that describes the rows, and no other."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from unflip._cells.notation import Notation
from unflip._cells.text import as_text
from unflip._core.labels import MISSING
from unflip._features.building import Encoded
from unflip._features.encoders import Category, Date, Flag, Number
from unflip._features.matrix import ColumnEncoders
from unflip._features.selection import Choice, choose_encoders
from unflip._features.tfidf import Tfidf
from unflip.app.dataset import Dataset
from unflip.app.options import AuditOptions
from unflip.app.pictures import with_full_paths
from unflip.app.tables.table import name_key

_ADVICE = "Add columns that describe the rows, or pass --use COLUMN or --probabilities FILE."


def build_features(dataset: Dataset, options: AuditOptions) -> Encoded:
    """Choose the columns to learn from, and encode the audited rows."""
    source = options.source
    data = with_full_paths(dataset.audited_data, source)
    notation = Notation.of(data.columns, source.decimal, source.dates, dataset.table.delimiter)
    choices = _choose(dataset, data, notation, options)
    found = Encoded.of_choices(choices, data, notation, dataset.table.file_name, _ADVICE)
    assert isinstance(found.columns, ColumnEncoders)
    return replace(found, readable=_readable(data, found.columns))


def _choose(
    dataset: Dataset, data: Any, notation: Notation, options: AuditOptions
) -> dict[str, Choice]:
    forced = set(map(dataset.table.find, options.use))
    reasons = dataset.not_learned_from
    labels = np.where(dataset.given == MISSING, dataset.verified, dataset.given)[dataset.audited]
    # Sorted, so that the columns' order and letter case in the file do not change the result.
    names = set(dataset.table.names) - {dataset.label_column}
    return {
        name: reasons.get(name)
        or choose_encoders(name, data[name], notation, options.embed, labels, name in forced)
        for name in sorted(names, key=lambda name: (name_key(name), name))
    }


def _readable(data: Any, columns: ColumnEncoders) -> pd.DataFrame:
    """Return the columns in use with numbers as numbers, dates as dates and the rest as text."""
    parts = {}
    for encoder in columns.encoders:
        cells = data[encoder.column]
        if isinstance(encoder, Number):
            parts[encoder.column] = encoder.read(cells, columns.notation)
        elif isinstance(encoder, Date):
            parts[encoder.column] = encoder.read(cells, columns.notation).astype("datetime64[s]")
        elif isinstance(encoder, Category | Flag | Tfidf):
            parts[encoder.column] = pd.arrays.ArrowExtensionArray(as_text(cells))
    return pd.DataFrame(parts, index=range(len(data)))
