import os
import sys

import pyarrow as pa
import pytest

from unflip.app.options import Source
from unflip.app.pictures import picture_link, picture_notes, picture_paths, with_full_paths
from unflip.app.tables import read_table


def touch(folder, *paths):
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).touch()


def test_a_folder_as_people_keep_it(tmp_path):
    pictures = ["cat/10.JPG", "cat/2.png", "cat/z.webp", "cat/old/1.png", "cat 2/é.jpeg", "new.png"]
    unseen = [
        ".git/a.png",
        "cat/._2.png",
        "cat/Thumbs.db",
        "__MACOSX/cat/2.png",
        "cat/.cache/a.png",
    ]
    touch(tmp_path, *pictures, *unseen, "README.txt", "cat/2.xml")
    table = read_table(Source(tmp_path), ["label"])
    assert table.data.to_pydict() == {"image": pictures, "label": ["cat"] * 4 + ["cat 2", ""]}
    with picture_notes(Source(tmp_path)) as notes:
        pass
    assert notes == ["Files that were skipped, as not named like pictures: cat/2.xml, README.txt."]


@pytest.mark.skipif(sys.platform != "linux", reason="needs links, and names of any bytes")
def test_links_and_names_that_are_not_unicode(tmp_path):
    touch(tmp_path, "store/1.png", "pets/dog/2.png", os.fsdecode(b"pets/dog/caf\xe9.png"))
    (tmp_path / "pets/cat").symlink_to(tmp_path / "store")
    (tmp_path / "pets/dog/loop").symlink_to(tmp_path / "pets")
    source = Source(tmp_path / "pets")
    assert read_table(source, ["label"])["image"].to_pylist() == ["cat/1.png", "dog/2.png"]
    with picture_notes(source) as notes:
        pass
    assert "dog/caf\ufffd.png" in notes[0]


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["a/table.csv"], "holds no pictures"),
        (["1.png", "2.png"], "in no subfolders"),
        (["test/cat/1.png", "train/cat/1.png", "train/dog/1.png"], "not look like classes.*train"),
        (["pets/cat/1.png", "pets/dog/1.png"], "such as .*pets"),
    ],
)
def test_a_folder_without_classes_is_refused(tmp_path, paths, message):
    touch(tmp_path, *paths)
    with pytest.raises(ValueError, match=message):
        read_table(Source(tmp_path), ["label"])


def test_paths_count_from_the_table_or_else_from_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    touch(tmp_path, "data/pets/1.png", "data/pets/2.png")
    source, first = Source(tmp_path / "data/table.csv"), str(tmp_path / "data/pets/1.png")
    for written in ("pets/1.png", " pets\\1.png ", "data/pets/1.png", first):
        data = pa.table({"n": [1, 2], "file": [written, None]})
        assert picture_paths(data, source) == [first, ""]
        assert with_full_paths(data, source).to_pydict() == {"n": [1, 2], "file": [first, ""]}


@pytest.mark.parametrize("cell", ["gone.png", "https://localhost/1.png", "notes.txt", "a\0.png"])
def test_other_columns_are_left_alone(tmp_path, cell):
    touch(tmp_path, "notes.txt")
    data, source = pa.table({"file": [cell]}), Source(tmp_path / "table.csv")
    assert picture_paths(data, source) is None
    assert with_full_paths(data, source) is data


def test_only_a_picture_gets_a_link(tmp_path, paint):
    picture = paint(tmp_path / "my pets/né #1 5%.png")
    assert picture_link(picture, tmp_path / "out") == "external:../my%20pets/né%20%231%205%25.png"
    (tmp_path / "picture.bat").write_bytes((tmp_path / picture).read_bytes())
    (tmp_path / "script.png").write_text("echo")
    for name in ("picture.bat", "script.png", "gone.png"):
        assert picture_link(str(tmp_path / name), tmp_path) is None
