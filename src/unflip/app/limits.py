"""The most that the command takes. docs/files.md lists the same figures."""

from pathlib import Path

MAX_CLASSES = 1_000
MAX_COLUMNS = 10_000
MAX_CELL_LENGTH = 1_000_000
MAX_LABEL_LENGTH = 250
MAX_LINE_LENGTH = 16_000_000
MAX_JSON_LENGTH = 1_000_000_000
MAX_SHEET_CELLS = 50_000_000
MAX_TABLE_BYTES = 4_000_000_000
MAX_UNPACKED_BYTES = 250_000_000
MAX_PACKING_RATIO = 100


def check_limit(found: int, limit: int, where: object, unit: str) -> None:
    """Refuse input that is past a limit."""
    if found > limit:
        raise ValueError(f"{where} is past the limit of {limit:,} {unit}.")


def check_unpacked_size(path: Path, size: int) -> None:
    """Refuse a packed file that grows out of all proportion."""
    limit = max(MAX_UNPACKED_BYTES, MAX_PACKING_RATIO * path.stat().st_size)
    check_limit(size, limit, path.name, "bytes on its unpacked size")
