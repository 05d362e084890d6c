"""The model file's records, and the objects that they stand for.

The tags and keys here are the format; the classes and their fields may change freely. A record
holds every constant that prediction reads, so that retuning one leaves saved models as they were.
To change what a released record means, raise `VERSION` and add a step to `upgrade.py`.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn, cast

import numpy as np

from unflip._cells.notation import Notation
from unflip._features.embedding import Embedding
from unflip._features.encoders import Category, Date, Flag, Number, Vector
from unflip._features.images import ImageEmbedding
from unflip._features.matrix import Balance, ColumnEncoders, Matrix
from unflip._features.selection import Encoder
from unflip._features.tfidf import Tfidf, Tokenizer
from unflip._learners.builtin.forest import Forest
from unflip._learners.builtin.kernel import Kernel, KernelModel
from unflip._learners.builtin.members import Member
from unflip._learners.builtin.scaling import Projection, Scaler
from unflip._learners.builtin.view import BuiltinView
from unflip._linear.solver import LinearModel
from unflip._model_file.container import Record, RefusedError, open_record, write_record
from unflip._model_file.model import Model
from unflip._model_file.upgrade import upgrade
from unflip._noise.calibration import Calibration, ConditionalLogit
from unflip._noise.combiner import Combiner, ProbaStacking
from unflip._noise.self_training import SelfTrainingBlend
from unflip._noise.vertices import Vertices
from unflip._training.ensemble import Ensemble


def write_model(model: Model, path: Path) -> None:
    """Write a model file."""
    ensemble = model.ensemble
    for name in model.classes.tolist():
        if not isinstance(name, str | int | float | np.integer | np.floating | np.bool_):
            raise TypeError(f"A model file's classes are text, numbers or booleans, not {name!r}.")
    view, members = cast(BuiltinView, ensemble.view), cast(dict[str, Member], ensemble.members)
    record = {
        "classes": model.classes.tolist(),
        "merges_spellings": model.merges_spellings,
        "input": _input_record(model.columns),
        "view": _view_record(view.scaling),
        "sources": [
            {"name": name, "trained_on": ensemble.trained_on[name]} | _member_record(member)
            for name, member in members.items()
        ],
        "combine": _combine_records(ensemble.combiner),
        "shrinkage": ensemble.shrinkage,
        "noise": {"transition_matrix": model.transition_matrix, "has_signal": model.has_signal},
    }
    write_record(path, record)


def read_model(path: Path) -> Model:
    """Read a model file of any released format."""
    with open_record(path) as stored:
        record = upgrade(stored)
        ensemble = Ensemble(
            BuiltinView(_view(record["view"])),
            {source["name"]: _member(source) for source in record["sources"]},
            {source["name"]: source["trained_on"] for source in record["sources"]},
            _combiner(record["combine"]),
            record["shrinkage"],
        )
        classes = record["classes"]
        return Model(
            np.array(classes, dtype=object if isinstance(classes[0], str) else None),
            _input(record["input"]),
            ensemble,
            record["noise"]["transition_matrix"],
            record["noise"]["has_signal"],
            record["merges_spellings"],
        )


# From the user's columns to numbers

_NOTATION = "decimal", "dates", "delimiter"
_BALANCE = "center", "scale", "limit", "weight"


def _input_record(columns: ColumnEncoders | Matrix) -> Record:
    if isinstance(columns, Matrix):
        return {"kind": "matrix", "width": columns.width}
    return {
        "kind": "table",
        "columns": [{"name": e.column} | _column_record(e) for e in columns.encoders],
        "notation": _record(columns.notation, *_NOTATION),
        "balance": columns.balance and _record(columns.balance, *_BALANCE),
    } | _record(columns, "precision", "order", "is_named")


def _input(record: Record) -> ColumnEncoders | Matrix:
    match record["kind"]:
        case "matrix":
            return Matrix(record["width"])
        case "table":
            notation = Notation(*_values(record["notation"], *_NOTATION))
            return replace(
                ColumnEncoders.of(list(map(_column, record["columns"])), notation),
                balance=record["balance"] and Balance(*_values(record["balance"], *_BALANCE)),
                precision=record["precision"],
                order=tuple(record["order"]),
                is_named=record["is_named"],
            )
    return _unknown(record)


def _column_record(encoder: Encoder) -> Record:
    match encoder:
        case Number():
            return {"kind": "number"}
        case Date():
            return {"kind": "date"}
        case Flag():
            return {"kind": "flag"}
        case Vector():
            return {"kind": "vector", "width": encoder.width}
        case Category():
            return {"kind": "category"} | _record(encoder, "values", "hash_bits")
        case Embedding():
            return {"kind": "embedded_text"} | _record(encoder, "model", "probe")
        case ImageEmbedding():
            return {"kind": "embedded_picture"} | _record(encoder, "model", "probe")
        case Tfidf():
            cuts = "max_characters", "stands_alone", "piece_lengths", "max_word_length"
            terms = _record(encoder, "words", "pairs", "pieces", "idf")
            return {"kind": "tfidf"} | terms | _record(encoder.tokenizer, *cuts)


def _column(record: Record) -> Encoder:
    name = record["name"]
    match record["kind"]:
        case "number":
            return Number(name)
        case "date":
            return Date(name)
        case "flag":
            return Flag(name)
        case "vector":
            return Vector(name, record["width"])
        case "category":
            return Category(name, tuple(record["values"]), record["hash_bits"])
        case "embedded_text":
            return Embedding(name, record["model"], record["probe"])
        case "embedded_picture":
            return ImageEmbedding(name, record["model"], record["probe"])
        case "tfidf":
            tokenizer = Tokenizer(
                record["max_characters"],
                record["stands_alone"],
                tuple(record["piece_lengths"]),
                record["max_word_length"],
            )
            words, pieces = tuple(record["words"]), tuple(record["pieces"])
            return Tfidf(name, words, record["pairs"], pieces, record["idf"], tokenizer)
    return _unknown(record)


# From numbers to each source's probabilities

_SCALER = "median", "spread", "mean", "factor", "gapped", "gap_weight"
_FOREST = "roots", "feature", "threshold", "children", "shares"


def _view_record(view: Scaler | Projection) -> Record:
    if isinstance(view, Scaler):
        return {"kind": "scaler"} | _record(view, *_SCALER)
    return {"kind": "projection"} | _record(view, "columns", "axes", "n_dense")


def _view(record: Record) -> Scaler | Projection:
    match record["kind"]:
        case "scaler":
            return Scaler(*_values(record, *_SCALER))
        case "projection":
            return Projection(record["columns"], record["axes"], record["n_dense"])
    return _unknown(record)


def _member_record(member: Member) -> Record:
    models = [_learner_record(model) for model in member.models]
    return {"models": models} | _record(member, "reads_sparse", "softness")


def _member(record: Record) -> Member:
    models = tuple(map(_learner, record["models"]))
    return Member(models, record["reads_sparse"], record["softness"])


def _learner_record(model: Forest | KernelModel | LinearModel) -> Record:
    match model:
        case Forest():
            return {"kind": "forest"} | _record(model, *_FOREST)
        case KernelModel():
            kernel = {
                "landmarks": model.kernel.landmarks,
                "feature_scale": model.kernel.feature_scale,
            }
            return {"kind": "rbf"} | kernel | _record(model.linear, "coef", "intercept")
        case LinearModel():
            return {"kind": "logistic"} | _record(model, "coef", "intercept")


def _learner(record: Record) -> Forest | KernelModel | LinearModel:
    match record["kind"]:
        case "forest":
            children = record["children"].reshape(-1, 2)
            nodes = np.arange(len(children))[:, None]
            leads_on = ((nodes < children) & (children < len(nodes))).all(axis=1)
            if not np.all(leads_on | (children == nodes).all(axis=1)):
                raise ValueError("a tree runs in a circle, or off its end")
            return Forest(*_values(record, *_FOREST))
        case "rbf":
            kernel = Kernel(record["landmarks"], record["feature_scale"])
            return KernelModel(kernel, LinearModel(record["coef"], record["intercept"]))
        case "logistic":
            return LinearModel(record["coef"], record["intercept"])
    return _unknown(record)


# From the sources' probabilities to one answer

_VERTICES = "points", "unmix", "unmix_roots", "softening", "floor"


def _combine_records(combiner: Combiner) -> list[Record]:
    steps = [{"kind": "calibration"} | _calibration_record(combiner.calibration)]
    if (stacking := combiner.stacking) is not None:
        steps.append(
            {"kind": "stacking", "weight": stacking.weight}
            | _record(stacking.softmax, "slopes", "bias")
            | _record(stacking, "sources", "smoothing")
        )
    if (blend := combiner.blend) is not None:
        steps.append(
            {"kind": "blend", "share": blend.share} | _calibration_record(blend.calibration)
        )
    return steps


def _combiner(records: list[Record]) -> Combiner:
    first, *others = records
    stacking = blend = None
    for record in others:
        match record["kind"]:
            case "stacking":
                softmax = ConditionalLogit(record["slopes"], record["bias"])
                sources = tuple(record["sources"])
                stacking = ProbaStacking(sources, softmax, record["weight"], record["smoothing"])
            case "blend":
                blend = SelfTrainingBlend(_calibration(record), record["share"])
            case _:
                _unknown(record)
    return Combiner(_calibration(first), stacking, blend)


def _calibration_record(calibration: Calibration) -> Record:
    # The built-in learner has several sources, so its vertices are never rescaled.
    return {
        "sources": list(calibration.vertices),
        "vertices": [_record(own, *_VERTICES) for own in calibration.vertices.values()],
        "log_shares": calibration.log_shares,
    } | _record(calibration.softmax, "slopes", "bias")


def _calibration(record: Record) -> Calibration:
    pairs = zip(record["sources"], record["vertices"], strict=True)
    vertices = {name: Vertices(**own) for name, own in pairs}
    return Calibration(
        vertices, record["log_shares"], ConditionalLogit(record["slopes"], record["bias"])
    )


def _record(source: object, *keys: str) -> Record:
    """Take the attributes that happen to be named as the format's keys are."""
    return {key: getattr(source, key) for key in keys}


def _values(record: Record, *keys: str) -> list[Any]:
    return [record[key] for key in keys]


def _unknown(record: Record) -> NoReturn:
    raise RefusedError(
        f"The model has a part that this unflip does not know, {record['kind']!r}. Upgrade unflip."
    )
