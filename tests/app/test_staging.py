"""Results are replaced all together or not at all."""

import errno
import os
from pathlib import Path

import pytest

from unflip.app.staging import staged

OLD = {"a": "old", "b": "old", "gone": "old"}
NEW = {"a": "new", "b": "new", "c": "new"}


def write(folder, files):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        Path(folder, name).write_text(text)


def read():
    return {path.name: path.read_text() for path in Path("out").iterdir()}


def replace_all():
    with staged(Path("out"), ["gone"]) as scratch:
        write(scratch, NEW)


@pytest.mark.parametrize("step", range(8))
@pytest.mark.parametrize("error", [PermissionError(errno.EACCES, "In use"), KeyboardInterrupt()])
def test_a_move_that_fails_leaves_the_old_files(monkeypatch, step, error):
    write("out", OLD)
    move, calls = Path.replace, iter(range(100))

    def failing(path, target):
        if next(calls) == step:
            raise error
        return move(path, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(type(error)):
        replace_all()
    assert read() == OLD
    replace_all()
    assert read() == NEW


@pytest.mark.parametrize(
    ("scratch", "present", "expected"),
    [
        ({"new": {"a": "half"}}, OLD, OLD),
        ({"new": NEW, "leaving": {"a": "old"}}, {"b": "old", "gone": "old"}, OLD),
        ({"new": {"b": "new", "c": "new"}, "left": OLD}, {"a": "new"}, NEW),
    ],
)
def test_a_killed_run_is_cleared_up(scratch, present, expected):
    write("out", present | {".unflip-0123abcd.lock": ""})
    for part, files in scratch.items():
        write(f"out/.unflip-0123abcd/{part}", files)
    with staged(Path("out")):
        pass
    assert read() == expected


def test_a_live_run_keeps_its_scratch_folder():
    with staged(Path("out")) as scratch:
        write(scratch, {"z": "mine"})
        replace_all()
    assert read() == NEW | {"z": "mine"}


def test_a_folder_with_a_results_name_is_never_removed():
    write("out/b", {"precious": "mine"})
    with pytest.raises(IsADirectoryError):
        replace_all()
    assert Path("out/b/precious").exists()


@pytest.mark.skipif(os.name == "nt", reason="needs a umask")
def test_files_get_the_usual_permissions():
    with staged(Path("out")) as scratch:
        Path("usual").mkdir()
        assert (
            scratch.stat().st_mode == scratch.parent.stat().st_mode == Path("usual").stat().st_mode
        )
