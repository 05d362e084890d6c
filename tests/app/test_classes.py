import pyarrow as pa
import pytest

from unflip.app.classes import find_classes
from unflip.app.options import Spellings


def read(counts, spellings=None):
    cells = pa.array([cell for cell, count in counts.items() for _ in range(count)])
    classes, merged = find_classes({"label": cells}, spellings)
    return classes.decode(classes.encode(pa.array(list(counts)))).to_pylist(), merged


def test_spellings_of_a_word_are_one_class():
    counts = {"Cat": 20, "cat ": 19, "CAT": 18, "ｃａｔ": 1, "cat.": 1, "dog": 9}
    assert read(counts) == (["Cat"] * 5 + ["dog"], {"Cat": ["CAT", "cat", "cat.", "ｃａｔ"]})


def test_whole_numbers_are_one_class_and_sort_as_numbers():
    counts = {"1": 9, "1.0": 10, "10.0": 9, "2,0": 9}
    assert read(counts) == ([1, 1, 10, 2], {"1": ["1.0"]})
    assert find_classes({"y": pa.array([10.0, 2.0] * 3)})[0].names == ("2", "10")


@pytest.mark.parametrize("pair", [("A", "a"), ("1.1", "1.10"), ("AAA", "Aaa")])
def test_two_common_spellings_that_may_differ_need_a_decision(pair):
    counts = {pair[0]: 20, pair[1]: 10, "other": 10}
    with pytest.raises(ValueError, match=rf"\['{pair[0]}', '{pair[1]}'\].*--spellings keep"):
        read(counts)
    assert read(counts, Spellings.KEEP)[0] == [*pair, "other"]
    assert read(counts, Spellings.MERGE)[0] == [pair[0], pair[0], "other"]
    assert read(counts | {pair[1]: 1})[0] == [pair[0], pair[0], "other"]


def test_names_that_look_missing_and_codes_are_kept_as_written():
    names = ["NA", "None", "null", "nan", "007", "7"]
    assert read(dict.fromkeys([*names, "", " "], 5)) == ([*names, None, None], {})


def test_verified_labels_add_classes_but_not_spellings():
    columns = {"label": pa.array(["cat", "dog"] * 3), "checked": pa.array(["CAT"] * 5 + ["eel"])}
    assert find_classes(columns)[0].names == ("cat", "dog", "eel")


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({"a": 9, "A ": 1}, "one class only"),
        ({"": 9}, "is empty"),
        ({f"text {i}": 1 for i in range(50)} | {"a": 20}, "does not look like classes"),
        (dict.fromkeys(map(str, range(1001)), 3), "limit of 1,000 classes"),
        ({"a" * 251: 5, "b": 5}, "limit of 250 characters"),
    ],
)
def test_columns_that_hold_no_classes(counts, message):
    with pytest.raises(ValueError, match=f"Column 'label'.*{message}"):
        read(counts)
