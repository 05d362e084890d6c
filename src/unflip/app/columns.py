"""The features of an audit: every column that describes the rows, and no other."""

import numpy as np

from unflip._cells.notation import Notation
from unflip._core.labels import MISSING
from unflip._features.matrix import ColumnEncoders
from unflip._features.selection import Encoder, choose_encoder
from unflip.app.dataset import Dataset
from unflip.app.options import AuditOptions
from unflip.app.tables.table import name_key

OUR_COLUMNS = (
    "suggested_label",
    "error_probability",
    "final_label",
    "predicted_label",
    "predicted_probability",
)


def build_features(
    dataset: Dataset, options: AuditOptions
) -> tuple[ColumnEncoders, dict[str, str]]:
    """Fit features on the audited rows. Also return the reason for each column that is left out."""
    data = dataset.audited_data
    source = options.source
    notation = Notation.of(data.columns, source.decimal, source.dates, dataset.table.delimiter)
    encoders, left_out = _choose_encoders(dataset, notation, options)
    return ColumnEncoders.fit(encoders, data, notation), left_out


def _choose_encoders(
    dataset: Dataset, notation: Notation, options: AuditOptions
) -> tuple[list[Encoder], dict[str, str]]:
    forced = set(map(dataset.table.find, options.use))
    reasons: dict[str | None, str] = {
        **{name: "result of an earlier run" for name in OUR_COLUMNS if name not in forced},
        **dict.fromkeys(dataset.ignored, "ignored"),
        dataset.group_column: "group",
        dataset.verified_column: "verified labels",
    }
    labels = np.where(dataset.given == MISSING, dataset.verified, dataset.given)[dataset.audited]
    encoders, left_out = [], {}
    # Sorted, so that the columns' order and letter case in the file do not change the result.
    names = set(dataset.table.names) - {dataset.label_column}
    for name in sorted(names, key=lambda name: (name_key(name), name)):
        choice = reasons.get(name) or choose_encoder(
            name, dataset.audited_data[name], labels, notation, options.embed, name in forced
        )
        if isinstance(choice, str):
            left_out[name] = choice
        else:
            encoders.append(choice)
    if not encoders:
        why = "".join(f" {name!r}: {reason}." for name, reason in list(left_out.items())[:8])
        raise ValueError(
            f"{dataset.table.file_name} has no column to learn from.{why} Add columns that "
            "describe the rows, or pass --use COLUMN or --probabilities FILE."
        )
    return encoders, left_out
