import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from unflip._model_file import container
from unflip._model_file.container import VERSION, open_record, write_record

PATH = Path("model.unflip")


@pytest.fixture(autouse=True)
def in_a_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(value):
    write_record(PATH, {"value": value})


def load():
    with open_record(PATH) as record:
        return record["value"]


def rewrite(name, change):
    with zipfile.ZipFile(PATH) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(PATH, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in members.items():
            archive.writestr(member, content)


def as_npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def test_a_record_comes_back():
    plain = [{"a": None}, "é", np.int64(3), np.float32(0.5), True, [], np.inf]
    array, rows = np.arange(6, dtype=np.float32).reshape(2, 3).T, sparse.csr_array(np.eye(3))
    save((plain, array, rows))
    loaded = load()
    assert loaded[0] == plain
    np.testing.assert_array_equal(loaded[1], array, strict=True)
    np.testing.assert_array_equal(loaded[2].toarray(), np.eye(3))


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": VERSION + 1}, "format version .*Upgrade"), ({"format": "x"}, "not a model from")],
)
def test_other_formats_are_refused(change, message):
    save(1)
    rewrite("model.json", lambda index: json.dumps(json.loads(index) | change))
    with pytest.raises(ValueError, match=message):
        load()


def test_a_file_cut_at_any_point_is_refused():
    save(np.arange(10))
    whole = PATH.read_bytes()
    for length in range(0, len(whole), 23):
        PATH.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="damaged or cut short"):
            load()


def test_a_pickled_array_does_not_run():
    class Touches:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    save(np.arange(1))
    rewrite("0.npy", lambda _: as_npy(np.array([Touches()])))
    with pytest.raises(ValueError, match="not a model from"):
        load()
    assert not Path("ran").exists()


@pytest.mark.parametrize("content", [as_npy(np.array([0, 1, 99])), as_npy(np.arange(999))[:200]])
def test_arrays_that_point_outside_themselves_are_refused(content):
    save(sparse.csr_array(np.eye(3)))
    rewrite("1.npy", lambda _: content)
    with pytest.raises(ValueError, match="damaged"):
        load()


def test_a_file_that_unpacks_out_of_proportion_is_refused(monkeypatch):
    monkeypatch.setattr(container, "MAX_UNPACKED_BYTES", 500_000)
    save(np.zeros(10**5))
    rewrite("0.npy", bytes)
    with pytest.raises(ValueError, match=r"^model.unflip is past the limit of 500,000 bytes"):
        load()
