"""Copy the answers in a workbook to the log. Reading one twice adds nothing."""

import os
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa

from unflip._cells.text import as_text, is_filled, tidy
from unflip._core.encoding import MISSING
from unflip.app.labelled import LabelledTable
from unflip.app.options import Source
from unflip.app.review.answers import new_classes
from unflip.app.review.keys import NEW, OLD, Key, digest, fingerprints
from unflip.app.review.log import Draw, Edition, Entry, Kind, Round
from unflip.app.review.tally import Tally
from unflip.app.review.typed import Typed, understand
from unflip.app.review.workbook import ANSWER, KEY, WORKBOOK
from unflip.app.tables import Table, read_batches, read_table
from unflip.app.tables.json_file import unflattened

_JSON_LINES = (".json", ".jsonl", ".ndjson")
_SAVED_AS = (".ods", ".csv")


def workbooks_in(folder: Path) -> list[Path]:
    """Return a results folder's workbook, and any copy that was saved in another format."""
    own = folder / WORKBOOK
    copies = filter(Path.is_file, map(own.with_suffix, _SAVED_AS))
    # Some other table may have such a name.
    starts = {path: next(read_batches(Source(path, header=True), [KEY])) for path in copies}
    return [own] * own.exists() + [path for path, start in starts.items() if start.lookup(KEY)]


@dataclass(frozen=True)
class Importer:
    """Reads workbooks that were made from a table, as it is now or was before."""

    tally: Tally
    labelled: LabelledTable
    edition: Edition

    def read(self, path: Path) -> int:
        """Log a workbook's answers, and return how many it holds."""
        sheet = read_table(Source(path), [KEY], words=self.labelled.classes.names)
        rounds: dict[str, dict[Key, Typed | None]] = defaultdict(dict)
        keys = list(map(Key.parse, as_text(sheet[KEY]).to_pylist()))
        read = self._understanding({key.round for key in keys if key})
        for key, answer in _answers(sheet, keys, read):
            rounds[key.round][key] = answer or rounds[key.round].get(key)
        # A workbook's place stands for the person who filled it in.
        reviewer = path.absolute().as_posix()
        with suppress(ValueError):  # on another drive
            reviewer = Path(os.path.relpath(path, self.tally.log.path.parent)).as_posix()
        for name, answers in rounds.items():
            if any(answers.values()):
                self.tally.refresh()
                number = self.tally.log.find_round(name) or self._adopt(name, list(answers), path)
                self.tally.log.add_entries(self._entries(number, answers, reviewer))
        self.tally.refresh()
        return int(is_filled(sheet[ANSWER]).sum())

    def _understanding(self, rounds: set[str]) -> Callable[[str], Typed]:
        """Return a reader of cells that knows today's classes, added ones and those of `rounds`."""
        log, added = self.tally.log, new_classes(self.tally, self.labelled.classes)
        numbers = filter(None, map(log.find_round, rounds))
        offered = sorted({c for n in numbers for c in log.edition(log.round(n).edition).classes})
        codes = self.labelled.classes.encode(pa.array(offered, pa.string()))
        gone = [name for name, code in zip(offered, codes, strict=True) if code == MISSING]

        @cache
        def read(text: str) -> Typed:
            names = (*self.labelled.classes.names, *gone, *added)
            answer = understand(text, replace(self.labelled.classes, names=names))
            if answer.kind is Kind.NEW_CLASS:
                added.append(answer.label)
            return answer._replace(kind=Kind.NEW_CLASS) if answer.label in added else answer

        return read

    def _adopt(self, name: str, keys: list[Key], path: Path) -> int:
        """Log a round that was drawn for another folder or by an earlier release."""
        self._check_same_rows(keys, path)
        rows = self.edition.serials[[key.position for key in keys]]
        chances = np.array([key.chance for key in keys])
        other_chance = float(chances[chances < 1].mean()) if (chances < 1).any() else 1.0
        draws = {
            int(row): key.chance for row, key in zip(rows, keys, strict=True) if key.age == NEW
        }
        drawn = Round(name, self.edition.name, rows, chances, other_chance)
        return self.tally.log.add_round(drawn, [Draw(*draw) for draw in draws.items()])

    def _check_same_rows(self, keys: list[Key], path: Path) -> None:
        table, source = self.labelled.table, self.labelled.options.source
        views = [table]
        if source.suffix in _JSON_LINES and len(whole := unflattened(source)) == len(table):
            views.append(whole)  # as a `u1` key saw nested fields
        rows = np.array([min(key.position, len(table) - 1) for key in keys], dtype=int)
        # The workbook may date from before the verified column was named as such.
        ways = (
            fingerprints(v, rows, skip)
            for v in views
            for skip in ([self.labelled.verified_column], [])
        )
        for key, prints in zip(keys, zip(*ways, strict=True), strict=True):
            if key.position >= len(table) or key.fingerprint not in prints:
                raise ValueError(
                    f"{path} was made from another file, or from {table.file_name} before its rows "
                    "were changed or moved. Audit that file with it once; from then on its answers "
                    "follow their rows. Or start afresh with another --out and no --answers."
                )

    def _entries(self, number: int, answers: dict[Key, Typed | None], reviewer: str) -> list[Entry]:
        """Return what the log does not hold yet, and the rows that were passed over."""
        log, entries = self.tally.log, []
        drawn = log.round(number)
        serials = log.edition(drawn.edition).serials
        answered = set()
        for key, answer in answers.items():
            if answer is None or key.position >= len(serials):
                continue
            row = int(serials[key.position])
            answered.add(row)
            earlier = self.tally.entries.get(row, [])
            own = [e for e in earlier if (e.reviewer, e.workbook) == (reviewer, drawn.name)]
            if own and own[-1].kind is not Kind.SKIPPED:
                is_known = str(Typed(own[-1].kind, own[-1].label)) == str(answer)
            else:
                is_known = bool(earlier) and key.age == OLD and self._was_shown(key, row, answer)
            if not is_known:
                entry = Entry(row, *answer, reviewer, number, key.chance, workbook=drawn.name)
                if key.age != NEW and earlier:  # a second look keeps the row's own draw
                    entry = entry._replace(round=earlier[0].round, chance=earlier[0].chance)
                    entry = entry._replace(settles=not self._is_colleagues_turn(row, entry))
                entries.append(entry)
        draws = log.draws(number)
        last = max((at for at, draw in enumerate(draws) if draw.row in answered), default=0)
        return entries + [
            Entry(draw.row, Kind.SKIPPED, "", reviewer, number, draw.chance, workbook=drawn.name)
            for draw in draws[:last]
            if draw.row not in answered and draw.row not in self.tally.rows
        ]

    def _was_shown(self, key: Key, row: int, answer: Typed) -> bool:
        """Whether an old row's answer is the one that the workbook came with."""
        if key.shown is None:
            return self.tally.rows[row].label == answer.label
        return key.shown == digest(str(answer))

    def _is_colleagues_turn(self, row: int, entry: Entry) -> bool:
        """Whether someone else has taken this second look in a copy of the same workbook."""
        return any(
            other.workbook == entry.workbook and other.reviewer != entry.reviewer
            for other in self.tally.entries[row]
        )


def _answers(
    sheet: Table, keys: list[Key | None], read: Callable[[str], Typed]
) -> list[tuple[Key, Typed | None]]:
    found, cells = [], tidy(as_text(sheet[ANSWER])).to_pylist()
    for number, key, cell in zip(sheet.row_numbers, keys, cells, strict=True):
        try:
            if key is not None:
                found.append((key, read(cell) if cell else None))
            elif cell:
                raise ValueError(
                    f"an answer, but its {KEY} is missing or changed. Put it back; for other rows' "
                    "labels, use --verified."
                )
        except ValueError as error:
            raise ValueError(f"Row {number} of {sheet.file_name} has {error}") from None
    return found
