"""A folder of pictures as a table: a row for each picture, labelled with its subfolder's name."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from unflip._core.encoding import describe
from unflip._pictures.paths import is_picture_name
from unflip.app.options import Source
from unflip.app.tables.table import Table

IMAGE, LABEL = "image", "label"
_SYSTEM_FILES = {"__MACOSX", "Thumbs.db", "desktop.ini", "@eaDir"}
_SPLITS = {"train", "training", "val", "valid", "validation", "dev", "test", "testing"}


def read_folder(source: Source, expected: Sequence[str]) -> Iterator[Table]:
    """Yield the folder's pictures. Those outside any subfolder have no label."""
    name, (paths, _) = source.path.resolve().name, list_files(source.path)
    if not paths:
        raise ValueError(
            f"{name} is a folder, and holds no pictures. Pass a table's file, or a folder with a "
            "subfolder of pictures for each class."
        )
    labels = [path.partition("/")[0] if "/" in path else "" for path in paths]
    if LABEL in expected:
        _check_classes(source.path, sorted(set(labels) - {""}), paths)
    yield Table(name, pa.table({IMAGE: paths, LABEL: labels}), np.arange(1, len(paths) + 1))


def list_files(folder: Path) -> tuple[list[str], list[str]]:
    """Return the pictures' paths from the folder, and those of the other files.

    Pictures come in the order of torchvision's `ImageFolder`, so that probabilities from a network
    match the rows. Hidden files are in neither list.
    """
    entries = sorted(filter(_is_visible, folder.iterdir()), key=str)
    found = [path for entry in entries if entry.is_dir() for path in _walk(entry)]
    found += [entry.name for entry in entries if not entry.is_dir()]
    pictures: list[str] = []
    others: list[str] = []
    for path in found:
        text = os.fsencode(path).decode(errors="replace")  # a table holds Unicode only
        (pictures if text == path and is_picture_name(path) else others).append(text)
    return pictures, others


def apart_from_labels(table: Table, folder: Path) -> Table:
    """Return what tells a folder's rows apart, also after pictures are moved to other classes."""
    paths = table[IMAGE].to_pylist()
    names = [path.rpartition("/")[2] for path in paths]
    sizes = [file.stat().st_size if file.exists() else 0 for file in map(folder.joinpath, paths)]
    return replace(table, data=pa.table({"name": names, "size": sizes, LABEL: table[LABEL]}))


def _walk(subfolder: Path) -> list[str]:
    """List a subfolder's files at any depth. Links to folders within it might go in circles."""
    files = {}
    for root, folders, names in os.walk(subfolder, onerror=_refuse):
        folders[:] = filter(_is_visible, folders)
        files[root] = sorted(filter(_is_visible, names))
    prefixes = {root: Path(root).relative_to(subfolder.parent).as_posix() for root in files}
    return [f"{prefixes[root]}/{name}" for root in sorted(files) for name in files[root]]


def _refuse(error: OSError) -> None:
    raise error  # or a class would go missing unseen


def _is_visible(entry: Path | str) -> bool:
    name = entry.name if isinstance(entry, Path) else entry
    return not name.startswith(".") and name not in _SYSTEM_FILES


def _check_classes(folder: Path, classes: list[str], paths: list[str]) -> None:
    """Refuse a folder whose subfolders are not the classes."""
    if not classes:
        raise ValueError(
            f"The pictures in {folder} are in no subfolders, so they have no labels. Put each "
            "class in a subfolder, or pass a table with a column of paths and one of labels."
        )
    are_splits = all(name.lower() in _SPLITS for name in classes)
    if (are_splits or len(classes) == 1) and any(path.count("/") > 1 for path in paths):
        first = min(classes, key=lambda name: not name.lower().startswith("train"))
        raise ValueError(
            f"The subfolders of {folder} are {describe(classes)}, which do not look like classes. "
            f"Pass the folder that has a subfolder for each class, such as {folder / first}."
        )
