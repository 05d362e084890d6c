"""What the user can ask for. Light to import, so that `unflip --help` is quick."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from unflip._cells.conventions import DateOrder, DecimalMark


class Spellings(StrEnum):
    """Whether labels such as `a` and `A` are one class."""

    MERGE = "merge"
    KEEP = "keep"


class Assumption(StrEnum):
    """What the user knows of how the wrong labels arose."""

    CLASS_CONDITIONAL = "class-conditional"


@dataclass(frozen=True)
class Source:
    """A table's file, and how to read it where the file does not say."""

    path: Path
    sheet: str | None = None
    encoding: str | None = None
    decimal: DecimalMark | None = None
    dates: DateOrder | None = None
    header: bool | None = None

    @property
    def suffix(self) -> str:
        """The file's ending in lower case, looking through `.gz`."""
        return Path(self.path.name.lower().removesuffix(".gz")).suffix

    @property
    def stem(self) -> str:
        """The file's name without its endings, or the folder's name."""
        if self.path.is_dir():
            return self.path.resolve().name
        return Path(self.path.stem).stem if self.is_gzipped else self.path.stem

    @property
    def is_gzipped(self) -> bool:
        """Whether the file's name ends in `.gz`."""
        return self.path.suffix.lower() == ".gz"


@dataclass(frozen=True)
class AuditOptions:
    """The options of `unflip audit`."""

    source: Source
    label: str
    out: Path
    verified: str | None = None
    answers: tuple[Path, ...] = ()
    ignore: tuple[str, ...] = ()
    use: tuple[str, ...] = ()
    group: str | None = None
    probabilities: Path | None = None
    embed: str | None = None
    spellings: Spellings | None = None
    seed: int = 0
    other_labels: tuple[str, ...] = ()  # further labellers' columns
    labeller: str | None = None
    item: str | None = None  # --id
    unlabelled: tuple[str, ...] = ()
    assume: Assumption | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        """Every column that was named by `--label`."""
        return (self.label, *self.other_labels)
