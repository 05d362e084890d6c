"""Read answers from workbooks, match them to rows, and carry them into the next round."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unflip._cells.text import as_text, is_filled
from unflip._core.labels import MISSING, describe
from unflip._core.types import FloatArray, IntArray
from unflip.app.classes import Classes
from unflip.app.options import Source
from unflip.app.review.keys import Key, Round, digest, fingerprints
from unflip.app.review.workbook import ANSWER, KEY
from unflip.app.tables import Table, read_table
from unflip.app.tables.table import nearest


@dataclass(frozen=True)
class Answers:
    """What the workbooks say of each row of the table."""

    codes: IntArray  # MISSING without an answer
    inclusion_probability: FloatArray  # 1 without an answer
    n_replaced: int = 0  # answers that a later workbook changed

    @property
    def rows(self) -> IntArray:
        """The positions of the answered rows."""
        return np.flatnonzero(self.codes != MISSING)


def holds_answers(path: Path) -> bool:
    """Whether there is a workbook at `path` with anything filled in."""
    return path.exists() and bool(is_filled(_read_workbook(path)[ANSWER]).any())


def read_answers(
    paths: Sequence[Path], table: Table, classes: Classes, verified: str | None
) -> Answers:
    """Gather the answers in some workbooks. Where two disagree, the later one counts."""
    codes, n_replaced = np.full(len(table), MISSING), 0
    rounds: dict[Round, dict[int, Key]] = defaultdict(dict)
    for path in paths:
        sheet = _read_workbook(path)
        keys, answers = _read_keys(sheet), _read_classes(sheet, classes)
        _check_same_rows(list(keys.values()), path, table, verified)
        for at, key in keys.items():
            rounds[key.round][key.position] = key
            if answers[at] != MISSING:
                n_replaced += codes[key.position] not in (MISSING, answers[at])
                codes[key.position] = answers[at]

    # One workbook's probabilities fit together. Answers outside it stand for themselves alone.
    answered = [
        [k for k in keys.values() if codes[k.position] != MISSING] for keys in rounds.values()
    ]
    fullest = max(answered, key=len, default=[])
    n_new = sum(key.is_new for key in fullest)
    probability = np.ones(len(table))
    for key in fullest:
        probability[key.position] = key.inclusion_probability(n_new)
    return Answers(codes, probability, n_replaced)


def next_keys(
    new: IntArray, planned: FloatArray, answers: Answers, table: Table, verified: str | None
) -> list[Key]:
    """Key the `new` rows and the answered ones. `planned` has each row's probability to come."""
    old, before = answers.rows, answers.inclusion_probability
    # Old rows pass this share of the rows that they stood for on to the new ones.
    stood_for = np.sum(1 / before[old] - 1)
    share = 1 - np.sum(1 / planned[old] - 1) / stood_for if stood_for else 1
    rows = np.concatenate([new, old])
    drawn = Round(digest(str(rows.tolist())), max(len(new), 1), float(np.clip(share, 0, 1)))
    probabilities = np.concatenate([planned[new], before[old]]).tolist()
    prints = fingerprints(table, rows, [verified])
    return [
        Key(row, prints[at], drawn, at < len(new), probabilities[at])
        for at, row in enumerate(rows.tolist())
    ]


def _read_workbook(path: Path) -> Table:
    return read_table(Source(path), [KEY])


def _read_keys(sheet: Table) -> dict[int, Key]:
    keys = dict(enumerate(map(Key.parse, as_text(sheet[KEY]).to_pylist())))
    for at in np.flatnonzero(is_filled(sheet[ANSWER])).tolist():
        if keys[at] is None:
            raise ValueError(
                f"Row {sheet.row_numbers[at]} of {sheet.file_name} has an answer, but its {KEY} "
                "is missing or changed. Put it back; for other rows' labels, use --verified."
            )
    return {at: key for at, key in keys.items() if key is not None}


def _read_classes(sheet: Table, classes: Classes) -> IntArray:
    codes = classes.encode(sheet[ANSWER])
    unknown = is_filled(sheet[ANSWER]) & (codes == MISSING)
    if unknown.any():
        at = int(unknown.argmax())
        answer = as_text(sheet[ANSWER])[at].as_py()
        raise ValueError(
            f"Row {sheet.row_numbers[at]} of {sheet.file_name} has the answer {answer!r}, which is "
            f"not a class. The nearest are {describe(nearest(answer, classes.names))}. "
            "Leave the cell empty where you cannot tell."
        )
    return codes


def _check_same_rows(keys: list[Key], path: Path, table: Table, verified: str | None) -> None:
    rows = np.array([min(key.position, len(table) - 1) for key in keys], dtype=int)
    # The workbook may date from before the verified column was named as such.
    candidates = zip(*(fingerprints(table, rows, s) for s in ([verified], [])), strict=True)
    for key, prints in zip(keys, candidates, strict=True):
        if key.position >= len(table) or key.fingerprint not in prints:
            raise ValueError(
                f"{path} was made from another file, or the rows of {table.file_name} have been "
                "changed or moved since. Audit the file that it was made from, or start afresh "
                "with another --out and no --answers."
            )
