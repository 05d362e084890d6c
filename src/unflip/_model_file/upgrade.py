"""Records of an older format, rewritten as the current one.

The numbers here are what release 0.1 had in its code. They belong to its files, and never change.
"""

import math
import re

import numpy as np

from unflip._model_file.container import Record


def upgrade(record: Record) -> Record:
    """Bring a record up to date, one version at a time."""
    for step in [_from_format_1][record["version"] - 1 :]:
        record = step(record)
    return record


def _source_roles(n_models: list[int]) -> list[Record]:
    """Name the sources of format 1, which told them apart by their place and number of models."""
    roles = [("kernel", "noisy"), ("forest", "noisy"), ("linear", "corrected")]
    for count in n_models[len(roles) :]:
        roles.append(("verified", "verified") if count == 1 else ("self-trained", "posterior"))
    return [{"name": name, "trained_on": trained_on} for name, trained_on in roles]


def _from_format_1(record: Record) -> Record:
    """Format 1 held each object as its class's name, under `type`, and its `fields`."""
    model = record["content"]["fields"]
    classes, learner = model["classes"]["fields"], model["classifier"]["fields"]
    names, combination = classes["names"], learner["combination"]["fields"]
    are_integers = all(re.fullmatch(r"0|-?[1-9][0-9]{0,14}", name) for name in names)
    sources = _sources([member["fields"] for member in learner["members"]])
    steps = _steps(combination, [source["name"] for source in sources], len(names))
    # Where the features told nothing, the scores were taken at their word.
    has_signal = not np.array_equal(steps[0]["vertices"][0]["points"], np.eye(len(names)))
    view = learner["view"]
    kind = {
        "Scaler": {"kind": "scaler", "gap_weight": 2},
        "Projection": {"kind": "projection", "n_dense": 0},
    }
    return {
        "version": 2,
        "classes": list(map(int, names)) if are_integers else names,
        "merges_spellings": classes["merges"],
        "input": _table(model["features"]["fields"], model["notation"]["fields"]),
        "view": kind[view["type"]] | view["fields"],
        "sources": sources,
        "combine": steps,
        "shrinkage": combination["hedge"],
        "noise": {"transition_matrix": model["transition_matrix"], "has_signal": has_signal},
    }


_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_COLUMNS: dict[str, Record] = {
    "Number": {"kind": "number"},
    "Date": {"kind": "date"},
    "Category": {"kind": "category"},
    "Embedding": {"kind": "embedded_text"},
    "Tfidf": {
        "kind": "tfidf",
        "max_characters": 20_000,
        "stands_alone": rf"[^\pL\pM\pN ]|[{_UNSPACED}]",
        "piece_lengths": [3, 4, 5],
        "max_word_length": 30,
    },
}


def _table(features: Record, notation: Record) -> Record:
    dense, texts = features["dense"], features["texts"]
    columns = [_COLUMNS[column["type"]] | column["fields"] for column in (*dense, *texts)]
    for column in columns:
        column["name"] = column.pop("column")
    balance = None
    if dense and texts:
        weight = 1 / math.sqrt(max(len(dense), 4))
        center, scale = features["center"], features["scale"]
        balance = {"center": center, "scale": scale, "limit": 5, "weight": weight}
    return {
        "kind": "table",
        "columns": columns,
        "notation": notation,
        "balance": balance,
        "precision": "float32",
        "order": [],
        "is_named": True,
    }


def _sources(members: list[Record]) -> list[Record]:
    roles = _source_roles([len(member["models"]) for member in members])
    return [
        role | member | {"models": list(map(_learner, member["models"])), "softness": 0.03}
        for role, member in zip(roles, members, strict=True)
    ]


def _learner(model: Record) -> Record:
    fields: Record = model["fields"]
    if model["type"] != "KernelModel":
        return {"kind": {"Forest": "forest", "LinearModel": "logistic"}[model["type"]]} | fields
    kernel, linear = fields["kernel"]["fields"], fields["linear"]["fields"]
    rbf = {"kind": "rbf", "landmarks": kernel["landmarks"], "feature_scale": kernel["stretch"]}
    return {**rbf, **linear}


def _steps(combination: Record, names: list[str], n_classes: int) -> list[Record]:
    calibration, student = _calibration(combination["calibration"]), combination["student"]
    steps = [
        {"kind": "calibration", "sources": names[: len(calibration["vertices"])]} | calibration
    ]
    if combination["lessons"]:
        lesson = combination["lessons"]["fields"]["of_features"]["fields"]
        stacking = {"kind": "stacking", "sources": names[:-1] if student else names}
        weighing = {"weight": lesson["weight"], "smoothing": 0.1 / max(n_classes, 5)}
        steps.append(stacking | weighing | lesson["softmax"]["fields"])
    if student:
        blend = {"kind": "blend", "sources": names[-1:], "share": student["fields"]["share"]}
        steps.append(blend | _calibration(student["fields"]["calibration"]))
    return steps


def _calibration(calibration: Record) -> Record:
    fields = calibration["fields"]
    vertices = [
        {key: own["fields"][key] for key in ("points", "unmix", "unmix_roots")}
        | {"softening": 0.008, "floor": 1e-6}
        for own in fields["vertices"]
    ]
    return {"vertices": vertices, "log_shares": fields["log_shares"], **fields["softmax"]["fields"]}
