"""Replace the files in a folder all together or not at all."""

import errno
import secrets
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

_PREFIX = ".unflip-"
# Inside a scratch folder. Once all the old files have left, `_LEAVING` is renamed `_LEFT`.
_NEW, _LEAVING, _LEFT = "new", "leaving", "left"


@contextmanager
def staged(folder: Path, obsolete: Collection[str] = ()) -> Iterator[Path]:
    """Lend a scratch folder, whose files move into `folder` once all are written.

    Files named in `obsolete` go at the same time, even if nothing replaces them.
    """
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    _clear_killed_runs(folder)
    # Not `tempfile`'s folder, whose files would inherit private permissions on Windows.
    scratch = folder / f"{_PREFIX}{secrets.token_hex(4)}"
    try:
        with _held(scratch):
            (scratch / _NEW).mkdir(parents=True)
            yield scratch / _NEW
            _swap(scratch, folder, obsolete)
    except BaseException:
        if is_new:
            with suppress(OSError):
                folder.rmdir()
        raise


def refuse_overwriting(inputs: Iterable[Path | None], outputs: Iterable[Path]) -> None:
    """Raise if writing an output would replace an input."""
    existing = [output for output in outputs if output.exists()]
    for path in inputs:
        if path is not None and any(map(path.samefile, existing)):
            raise ValueError(f"The results would overwrite {path}. Pass another --out.")


@contextmanager
def _held(scratch: Path) -> Iterator[None]:
    """Mark a scratch folder as in use, and remove it afterwards. A killed run's mark lapses."""
    mark = scratch.with_name(f"{scratch.name}.lock")
    lock = FileLock(mark, timeout=0)
    lock.acquire()
    try:
        yield
    finally:
        try:
            _complete(scratch)
            shutil.rmtree(scratch, ignore_errors=True)
        finally:
            lock.release()
            with suppress(OSError):
                mark.unlink()


def _clear_killed_runs(folder: Path) -> None:
    for scratch in folder.glob(f"{_PREFIX}{'?' * 8}"):
        with suppress(Timeout, PermissionError), _held(scratch):
            pass


def _swap(scratch: Path, folder: Path, obsolete: Collection[str]) -> None:
    """Move the old files out and then the new ones in. A file that is open fails to leave."""
    new = sorted((scratch / _NEW).iterdir())
    (scratch / _LEAVING).mkdir()
    for old in map(folder.joinpath, sorted({*obsolete, *(path.name for path in new)})):
        if old.is_dir():
            raise IsADirectoryError(errno.EISDIR, "A folder has the name of a result", str(old))
        try:
            with suppress(FileNotFoundError):
                old.replace(scratch / _LEAVING / old.name)
        except PermissionError as error:
            text = "Nothing was replaced. Close this file, or check its permissions, and run again"
            raise PermissionError(error.errno, text, str(old)) from None
    (scratch / _LEAVING).replace(scratch / _LEFT)
    moved = []
    try:
        for path in new:
            path.replace(folder / path.name)
            moved.append(path)
    except BaseException:
        for path in moved:
            (folder / path.name).replace(path)
        (scratch / _LEFT).replace(scratch / _LEAVING)
        raise


def _complete(scratch: Path) -> None:
    """End a swap that was cut short: forwards if the old files had all left, else backwards."""
    source = scratch / (_NEW if (scratch / _LEFT).exists() else _LEAVING)
    for path in sorted(source.glob("*")):
        if not (scratch.parent / path.name).exists():
            path.replace(scratch.parent / path.name)
