"""The pictures of a table: where their files are, and which of them could not be used."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os.path import relpath
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pyarrow as pa

from unflip._cells.text import Cells
from unflip._pictures.columns import count_files, read_paths, sample_pictures
from unflip._pictures.paths import UnreadablePictureWarning, is_picture_name, name_some
from unflip.app.options import Source
from unflip.app.tables.folder import list_files


def with_full_paths(data: Any, source: Source) -> Any:
    """Return an Arrow table whose columns of pictures lead to the files from any folder."""
    for at, name in enumerate(data.column_names):
        if (paths := _full_paths(data[name], source)) is not None:
            data = data.set_column(at, name, pa.array(paths))
    return data


def picture_paths(data: Any, source: Source) -> list[str] | None:
    """Return each row's path in the first column of pictures that are at hand, if there is one."""
    found = (_full_paths(cells, source) for cells in data.columns)
    return next((paths for paths in found if paths is not None), None)


def picture_link(path: str, folder: Path) -> str | None:
    """Return XlsxWriter's link to a picture, for a workbook that is saved in `folder`.

    A click opens the file, so nothing else gets a link. It is relative, since XlsxWriter takes a
    full path for one of Windows.
    """
    from unflip._pictures.opening import is_picture

    if not (is_picture_name(path) and is_picture(path)):
        return None
    with suppress(ValueError):  # they are on different drives
        path = relpath(Path(path).parent.resolve() / Path(path).name, folder.resolve())
    # Excel reads other letters as they stand, and not when they are escaped.
    return "external:" + "".join(quote(c, "/\\:") if c.isascii() else c for c in path)


@contextmanager
def picture_notes(source: Source) -> Iterator[list[str]]:
    """Yield a list that afterwards holds sentences on the files that were skipped or unreadable."""
    notes: list[str] = []
    reasons: dict[str, str] = {}
    with warnings.catch_warnings():
        warnings.simplefilter("always", UnreadablePictureWarning)
        show = warnings.showwarning

        def collect(message: Any, *details: Any, **named: Any) -> None:
            if isinstance(message, UnreadablePictureWarning):
                reasons.update(message.reasons)
            else:
                show(message, *details, **named)

        warnings.showwarning = collect
        yield notes
    if source.path.is_dir() and (others := list_files(source.path)[1]):
        notes.append(f"Files that were skipped, as not named like pictures: {name_some(others)}.")
    if reasons:
        short = {_from(_home(source), path): reason for path, reason in reasons.items()}
        notes.append(str(UnreadablePictureWarning(short)))


def _full_paths(cells: Cells, source: Source) -> list[str] | None:
    """Count relative paths from the table's folder or, if it has more of them, the working one."""
    if not (sample := sample_pictures(cells)):
        return None
    folders = [_home(source)] if source.path.is_dir() else [_home(source), Path.cwd()]
    found = [count_files([_join(folder, path) for path in sample]) for folder in folders]
    if not any(found):
        return None
    folder = folders[found.index(max(found))]
    return [path and _join(folder, path) for path in read_paths(cells)]


def _home(source: Source) -> Path:
    return (source.path if source.path.is_dir() else source.path.parent).absolute()


def _join(folder: Path, path: str) -> str:
    return str(folder / path.replace("\\", "/"))  # the table may have been made on Windows


def _from(folder: Path, path: str) -> str:
    return Path(path).relative_to(folder).as_posix() if Path(path).is_relative_to(folder) else path
