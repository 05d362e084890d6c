"""`unflip predict`: apply a saved model to a file of any length, a batch at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from unflip._cells.notation import Notation
from unflip._cells.text import is_filled
from unflip._core.encoding import MISSING
from unflip._core.labels import Labels
from unflip._core.progress import report_progress
from unflip._core.types import Features, FloatArray, IntArray
from unflip._features.images import ImageEmbedding
from unflip._features.matrix import ColumnEncoders, Matrix
from unflip._model_file.model import Model
from unflip._model_file.schema import read_model
from unflip._noise.class_conditional.known import KnownMatrix
from unflip._noise.model import error_probability
from unflip.app.classes import Classes
from unflip.app.options import Source
from unflip.app.pictures import picture_notes, with_full_paths
from unflip.app.progress import long_step
from unflip.app.staging import refuse_overwriting, staged
from unflip.app.tables import Table, read_batches
from unflip.app.terminal import count, printable
from unflip.app.writing import TABLE_SUFFIXES, with_columns, write_table

NEARLY_DONE = 0.99
GZIP_RATIO = 4  # usual for a table


def run_predict(
    model_path: Path, source: Source, label: str | None, out: Path | None, embed: str | None
) -> list[str]:
    """Write the file's rows with their predictions, and return what there is to say."""
    if out is not None and out.suffix.lower() not in TABLE_SUFFIXES:
        raise ValueError(f"--out must name a file that ends in {', '.join(TABLE_SUFFIXES)}.")
    model = read_model(model_path).with_embedding_from(embed)
    columns = model.columns.as_columns() if isinstance(model.columns, Matrix) else model.columns
    batches = read_batches(source, columns.names if columns.is_named else [label] if label else [])
    first = next(batches)
    out = out or Path(f"{source.stem}-predicted.{'parquet' if first.is_typed else 'csv'}")
    refuse_overwriting([model_path, source.path], [out])
    places = _find_columns(first, columns, label)
    columns.check_kinds(_select(first, places))
    notation = _notation(first, source, columns.notation)
    has_pictures = any(isinstance(encoder, ImageEmbedding) for encoder in columns.dense)
    tally: Counter[str] = Counter()
    title, n_rows = f"Predicting {printable(source.path.name)}", _guess_rows(source, first)

    def predicted() -> Iterator[Any]:
        for batch in chain([first], batches):
            report_progress(title, min(tally["rows"] / n_rows, NEARLY_DONE))
            cells = _select(batch, places)
            X = columns.encode(with_full_paths(cells, source) if has_pictures else cells, notation)
            yield with_columns(batch.data, _predict(model, X, batch, label, tally))

    with (
        long_step(title),
        picture_notes(source) as remarks,
        staged(out.parent) as scratch,
    ):
        write_table(scratch / out.name, predicted())
    lines = [f"Wrote {count(tally['rows'], 'row')} to {out}", *first.notes, *remarks]
    if label is not None:
        lines.append(f"Suspect rows: {tally['suspect']:,}.")
    if tally["unknown"]:
        lines.append(
            f"{count(tally['unknown'], 'row')} with a label that the model does not know: "
            "no error_probability there."
        )
    return lines


def _guess_rows(source: Source, first: Table) -> float:
    """Return about how many rows the file has, for the progress bar."""
    if first.is_typed and source.path.is_file():
        return float(pq.read_metadata(source.path).num_rows)
    sample = first.data[:100].to_pylist()
    row_bytes = np.mean(
        [sum(len(str(cell).encode()) + 1 for cell in row.values()) for row in sample]
    )
    size = source.path.stat().st_size * (GZIP_RATIO if source.is_gzipped else 1)
    return max(float(size / row_bytes), len(first))


def _find_columns(batch: Table, columns: ColumnEncoders, label: str | None) -> dict[str, str]:
    """Return the file's name for each column that the model reads."""
    if columns.is_named:
        return {name: batch.find(name) for name in columns.names}
    names = [name for name in batch.names if label is None or name != batch.find(label)]
    if len(names) != len(columns.order):
        raise ValueError(
            f"The model was fitted to {count(len(columns.order), 'column')} without names, but "
            f"{batch.file_name} has {len(names)}. Keep only those, in order, and any --label; or "
            "fit the model to a DataFrame."
        )
    return dict(zip(columns.order, names, strict=True))


def _select(batch: Table, places: dict[str, str]) -> Any:
    return batch.data.select(list(places.values())).rename_columns(list(places))


def _notation(batch: Table, source: Source, trained: Notation) -> Notation:
    """Go by the new file, and where it does not tell, by the one that was audited."""
    own = Notation.of(batch.data.columns, source.decimal, source.dates, batch.delimiter)
    if own.delimiter != trained.delimiter:  # saved by another program
        return own
    return replace(own, decimal=own.decimal or trained.decimal, dates=own.dates or trained.dates)


def _predict(
    model: Model, X: Features, batch: Table, label: str | None, tally: Counter[str]
) -> dict[str, Any]:
    classes = Classes(tuple(map(str, model.classes)), model.merges_spellings)
    true_class_proba = model.ensemble.true_class_proba(X)
    proba = model.ensemble.for_decisions(true_class_proba)
    added = {
        "predicted_label": classes.decode(proba.argmax(axis=1)),
        "predicted_probability": proba.max(axis=1).astype(float),
    }
    tally["rows"] += len(batch)
    if label is not None:
        given = classes.encode(batch[label])
        added["error_probability"] = error = _error_probability(model, true_class_proba, given)
        tally["suspect"] += int(np.sum(error > 0.5))
        tally["unknown"] += int(np.sum(is_filled(batch[label]) & (given == MISSING)))
    return added


def _error_probability(model: Model, proba: FloatArray, given: IntArray) -> FloatArray:
    labels = Labels(model.classes, given, np.full(len(given), MISSING))
    error = error_probability(proba, KnownMatrix(model.transition_matrix), labels)
    return np.where(given == MISSING, np.nan, error.astype(float))
