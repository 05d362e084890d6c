"""The features of an audit: every column that describes the rows, and no other."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from unflip._cells.notation import Notation
from unflip._cells.text import as_text
from unflip._core.encoding import MISSING
from unflip._features.building import Encoded
from unflip._features.encoders import Category, Date, Flag, Number
from unflip._features.selection import Choice, choose_encoders
from unflip._features.tfidf import Tfidf
from unflip.app.dataset import Dataset
from unflip.app.pictures import with_full_paths
from unflip.app.tables.table import name_key

_ADVICE = "Add columns that describe the rows, or pass --use COLUMN or --probabilities FILE."


def build_features(dataset: Dataset) -> Encoded:
    """Choose the columns to learn from, and encode the audited rows."""
    data = with_full_paths(dataset.audited_data, dataset.options.source)
    notation = _notation(dataset, data)
    choices = _choose(dataset, data, notation, dataset.options.embed)
    found = Encoded.of_choices(choices, data, notation, dataset.table.file_name, _ADVICE)
    return replace(found, readable=_readable(data, choices, notation))


def readable_columns(dataset: Dataset) -> pd.DataFrame:
    """Return the columns that describe the audited rows, where no model is learned from them."""
    data = dataset.audited_data
    notation = _notation(dataset, data)
    try:
        return _readable(data, _choose(dataset, data, notation, None), notation)
    except ValueError:  # a column can be read in two ways, which must not stop this audit
        return dataset.content.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)


def _notation(dataset: Dataset, data: Any) -> Notation:
    source = dataset.options.source
    return Notation.of(data.columns, source.decimal, source.dates, dataset.table.delimiter)


def _choose(
    dataset: Dataset, data: Any, notation: Notation, embed: str | None
) -> dict[str, Choice]:
    forced = set(map(dataset.table.find, dataset.options.use))
    reasons = dataset.not_learned_from
    labels = np.where(dataset.given == MISSING, dataset.verified, dataset.given)[dataset.audited]
    # Sorted, so that the columns' order and letter case in the file do not change the result.
    names = set(dataset.table.names) - {dataset.label_column}
    return {
        name: reasons.get(name)
        or choose_encoders(name, data[name], notation, embed, labels, name in forced)
        for name in sorted(names, key=lambda name: (name_key(name), name))
    }


def _readable(data: Any, choices: dict[str, Choice], notation: Notation) -> pd.DataFrame:
    """Return the columns in use with numbers as numbers, dates as dates and the rest as text."""
    parts = {}
    for encoder in (own[0] for own in choices.values() if not isinstance(own, str)):
        cells = data[encoder.column]
        if isinstance(encoder, Number):
            parts[encoder.column] = encoder.read(cells, notation)
        elif isinstance(encoder, Date):
            parts[encoder.column] = encoder.read(cells, notation).astype("datetime64[s]")
        elif isinstance(encoder, Category | Flag | Tfidf):
            parts[encoder.column] = pd.arrays.ArrowExtensionArray(as_text(cells))
    return pd.DataFrame(parts, index=range(len(data)))
