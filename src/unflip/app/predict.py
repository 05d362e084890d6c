"""`unflip predict`: apply a saved model to a file of any length, a batch at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from unflip._cells.dates import date_readings
from unflip._cells.notation import Notation
from unflip._cells.numbers import number_readings
from unflip._cells.text import is_filled, sample_values, spread
from unflip._core.labels import MISSING, Labels
from unflip._core.types import FloatArray, IntArray
from unflip._features.encoders import Date, Number
from unflip._model_file.model import Model
from unflip._model_file.schema import read_model
from unflip._noise.class_conditional.known import KnownMatrix
from unflip._noise.model import error_probability
from unflip.app.classes import Classes
from unflip.app.options import Source
from unflip.app.tables import Table, read_batches
from unflip.app.terminal import count, step
from unflip.app.writing import TABLE_SUFFIXES, refuse_overwriting, staged, with_columns, write_table


def run_predict(
    model_path: Path, source: Source, label: str | None, out: Path | None, embed: str | None
) -> list[str]:
    """Write the file's rows with their predictions, and return what there is to say."""
    if out is not None and out.suffix.lower() not in TABLE_SUFFIXES:
        raise ValueError(f"--out must name a file that ends in {', '.join(TABLE_SUFFIXES)}.")
    model = read_model(model_path)
    if embed is not None:
        model = replace(model, columns=model.columns.with_embedding_from(embed))
    batches = read_batches(source, model.columns.names)
    first = next(batches)
    out = out or Path(f"{source.stem}-predicted.{'parquet' if first.is_typed else 'csv'}")
    refuse_overwriting([model_path, source.path], [out])
    _check_kinds(first, model)
    notation = _notation(first, source, model)
    tally: Counter[str] = Counter()

    def predicted() -> Iterator[Any]:
        for batch in chain([first], batches):
            yield with_columns(batch.data, _predict(model, batch, notation, label, tally))

    with step(f"Predicting {source.path.name}"), staged(out.parent) as scratch:
        write_table(scratch / out.name, predicted())
    lines = [f"Wrote {count(tally['rows'], 'row')} to {out}"]
    if label is not None:
        lines.append(f"Suspect rows: {tally['suspect']:,}.")
    if tally["unknown"]:
        lines.append(
            f"{count(tally['unknown'], 'row')} with a label that the model does not know: "
            "no error_probability there."
        )
    return lines


def _check_kinds(batch: Table, model: Model) -> None:
    """Refuse a column of numbers or dates that now holds neither; it would count as missing."""
    for encoder in model.columns.dense:
        if isinstance(encoder, Number | Date):
            sample = sample_values(spread(batch[encoder.column], 100))
            read = number_readings if isinstance(encoder, Number) else date_readings
            if len(sample) and np.isnan(list(read(sample).values())).all():
                raise ValueError(
                    f"Column {encoder.column!r} holds {sample[0].as_py()!r}, but the model was "
                    f"trained on a {encoder.kind} there."
                )


def _notation(batch: Table, source: Source, model: Model) -> Notation:
    """Go by the new file, and where it does not tell, by the one that was audited."""
    own, trained = (
        Notation.of(batch.data.columns, source.decimal, source.dates, batch.delimiter),
        model.columns.notation,
    )
    if own.delimiter != trained.delimiter:  # saved by another program
        return own
    return replace(own, decimal=own.decimal or trained.decimal, dates=own.dates or trained.dates)


def _predict(
    model: Model, batch: Table, notation: Notation, label: str | None, tally: Counter[str]
) -> dict[str, Any]:
    classes = Classes(tuple(map(str, model.classes)), model.merges_spellings)
    true_class_proba = model.ensemble.true_class_proba(model.columns.encode(batch, notation))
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
