import pyarrow as pa
import pytest

from unflip.app.classes import find_classes
from unflip.app.options import Spellings


def read(counts, spellings=None, unlabelled=()):
    cells = pa.array([cell for cell, count in counts.items() for _ in range(count)])
    classes, merged = find_classes({"label": cells}, spellings, unlabelled)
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
        ({"": 9, "[]": 9}, "is empty"),
        ({"a": 9, '["a", "b"]': 1}, "several classes in a cell"),
        ({"a": 9, '{"choices": ["a", "b"]}': 1}, "several classes in a cell"),
        ({"a": 9, "b": 9, "a#b": 1}, "several classes in a cell.*--spellings keep"),
        ({'[[0, 5, "PER"]]': 9}, "spans or regions"),
        ({'[{"start": 0, "end": 5, "labels": ["PER"]}]': 9}, "spans or regions"),
        ({'{"name": "a", "score": 1}': 9}, "records of several fields"),
        ({f"text {i}": 1 for i in range(50)} | {"a": 20}, "does not look like classes"),
        (dict.fromkeys(map(str, range(1001)), 3), "limit of 1,000 classes"),
        ({"a" * 251: 5, "b": 5}, "limit of 250 characters"),
    ],
)
def test_columns_that_hold_no_classes(counts, message):
    with pytest.raises(ValueError, match=f"Column 'label'.*{message}"):
        read(counts)


def test_a_label_in_a_list_of_one_is_that_label():
    cells = ["a", '["a"]', "['A ']", '[{"topic": {"a": true, "b": false}}]', "[]", "{}", "[b]"]
    assert read(dict.fromkeys(cells, 9), Spellings.MERGE)[0] == ["a"] * 4 + [None, None, "[b]"]
    classes, _ = find_classes({"label": (column := pa.array([[3], [], None, [5]] * 3))})
    assert classes.encode(column)[:4].tolist() == [0, -1, -1, 1]


@pytest.mark.parametrize("names", [["(5,9]", "[1,5]"], ["1", "1,5", "5"], ["C", "C#"], [-1, 0, 1]])
def test_classes_that_only_look_like_something_else(names):
    assert read(dict.fromkeys(names, 5))[0] == names


@pytest.mark.parametrize(("mark", "names"), [("-1", [0, 1, 2]), ("?", ["a", "b"])])
def test_a_mark_for_no_label_needs_a_decision(mark, names):
    counts = dict.fromkeys([mark, *map(str, names)], 5)
    with pytest.raises(ValueError, match="--unlabelled"):
        read(counts)
    assert read(counts, unlabelled=[mark])[0] == [None, *names]
    assert str(read(counts, unlabelled=[""])[0][0]) == mark


def test_a_mark_for_an_unchecked_row_is_no_class():
    checked = pa.array(["NA", "-", "-1.0", "None", "a", "None"])
    classes, _ = find_classes({"label": pa.array(["a", "None"] * 3), "checked": checked})
    assert classes.encode(checked).tolist() == [-1, -1, -1, 0, 1, 0]
