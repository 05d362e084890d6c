"""An audit's options as a command that runs as typed, and as a record for running it again."""

import os
import shlex
import subprocess
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from unflip._cells.conventions import DateOrder, DecimalMark
from unflip.app.options import Assumption, AuditOptions, Source, Spellings

_FLAGS = {"item": "id", "other_labels": "label"}  # where a field is not named after its option
_TYPES = {
    "path": Path,
    "probabilities": Path,
    "decimal": DecimalMark,
    "dates": DateOrder,
    "spellings": Spellings,
    "assume": Assumption,
}


def review_command(options: AuditOptions) -> str:
    """Write the command that opens the review page."""
    return _quoted(["unflip", "review", _argument(options.out)])


def audit_command(options: AuditOptions) -> str:
    """Write the command that runs this audit again. Its answers are in the log by then.

    >>> audit_command(AuditOptions(Source(Path("t.csv")), "team", Path("out"), ignore=("id",)))
    'unflip audit t.csv --label team --ignore id --out out'
    """
    fields = asdict(options) | asdict(options.source)
    if options.source.path.is_dir() and options.labels == ("label",):
        del fields["label"]
    words = ["unflip", "audit", _argument(options.source.path)]
    for name in sorted(fields, key=lambda name: ("label" not in name, name == "out")):
        value, flag = fields[name], _FLAGS.get(name, name)
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        elif value not in (None, 0) and name not in ("source", "path", "answers"):
            for one in value if isinstance(value, tuple) else [value]:
                words += [f"--{flag}", str(one)]
    return _quoted(words)


def anywhere(options: AuditOptions) -> AuditOptions:
    """Return the same options with paths that hold in any working folder."""
    embed = options.embed
    if embed and Path(embed).is_dir():
        embed = str(Path(embed).absolute())
    return replace(
        options,
        source=replace(options.source, path=options.source.path.absolute()),
        out=options.out.absolute(),
        probabilities=options.probabilities and options.probabilities.absolute(),
        embed=embed,
        answers=(),
    )


def options_to_json(options: AuditOptions) -> dict[str, Any]:
    """Write options as plain values, without the output folder, which may be moved."""

    def plain(fields: list[tuple[str, Any]]) -> dict[str, Any]:
        return {k: str(v) if isinstance(v, Path) else v for k, v in fields if k != "out"}

    return asdict(anywhere(options), dict_factory=plain)


def options_from_json(record: dict[str, Any], out: Path) -> AuditOptions:
    """Read what `options_to_json` wrote."""

    def typed(fields: dict[str, Any]) -> dict[str, Any]:
        plain = {k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()}
        return plain | {k: _TYPES[k](v) for k, v in fields.items() if v and k in _TYPES}

    fields = typed(record)
    fields.update(source=Source(**typed(record["source"])), out=out)
    return AuditOptions(**fields)


def _argument(path: Path) -> str:
    return f".{os.sep}{path}" if str(path).startswith("-") else str(path)


def _quoted(words: list[str]) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
