from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedKFold, train_test_split

from unflip._core.votes import Votes

TRIPLES = st.lists(
    st.tuples(st.integers(0, 5), st.sampled_from("abcd"), st.sampled_from("xyz")), min_size=1
)


def triples(votes):
    return list(votes.to_frame().itertuples(index=False, name=None))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(TRIPLES)
def test_votes_are_kept_whole_in_any_order(cast):
    votes, backwards = Votes(*zip(*cast, strict=True)), Votes(*zip(*cast[::-1], strict=True))
    assert triples(votes) == triples(backwards) == sorted(cast)
    assert np.asarray(votes).tolist() == np.asarray(backwards).tolist()
    repeats = Counter(vote[:2] for vote in cast)
    for item, winner in zip(votes.items, np.asarray(votes), strict=True):
        support = Counter()
        for vote in cast:
            support[vote[2]] += (vote[0] == item) / repeats[vote[:2]]
        assert support[winner] == pytest.approx(max(support.values()))


def test_a_tie_goes_to_who_agrees_with_the_others_and_then_to_the_first():
    table = {"odd": list("bbba"), "one": list("aaab"), "two": [*"aaa", None]}
    assert np.asarray(Votes.from_wide(table)).tolist() == list("aaab")
    assert np.asarray(Votes.from_wide({"z": list("ab"), "y": list("ba")})).tolist() == list("ab")


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame])
def test_a_wide_table_gives_the_votes_of_a_long_one(make):
    wide = Votes.from_wide(make({"a": [1, 2, None], "b": [2, -1, 1]}), abstain=-1)
    assert triples(wide) == [(0, "a", 1), (0, "b", 2), (1, "a", 2), (2, "b", 1)]
    assert wide.classes.tolist() == [1, 2]


def test_a_wide_table_keeps_its_order_and_its_rows_without_votes():
    votes = Votes.from_wide(pd.DataFrame({"a": ["x", None, "y"]}, index=[9, 5, 7]))
    assert votes.items.tolist() == [9, 5, 7]
    assert np.asarray(votes).tolist() == ["x", None, "y"]


def test_categories_sort_as_plain_values():
    item = pd.Categorical(["b", "a"], categories=["c", "b", "a"])
    assert Votes(item, ["w", "w"], [0, 1]).items.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("rows", "items"),
    [
        ([2, 0], [2, 0]),
        (slice(1, None), [1, 2]),
        ([True, False, True], [0, 2]),
        (-1, [2]),
        ([], []),
    ],
)
def test_rows_are_picked_as_in_an_array(rows, items):
    cast = [(0, "a", "x"), (0, "b", "y"), (1, "b", "x"), (2, "a", "y"), (2, "b", "y")]
    picked = Votes(*zip(*cast, strict=True))[rows]
    assert triples(picked) == [vote for item in items for vote in cast if vote[0] == item]


def test_scikit_learn_splits_votes_by_rows():
    votes = Votes.from_wide({"a": [0, 1] * 10, "b": [0, 1] * 10})
    X, _, train, test = train_test_split(np.arange(20), votes, stratify=votes, test_size=4)
    assert train.items.tolist() == X.tolist()
    assert sorted(test.to_frame().label) == [0] * 4 + [1] * 4
    for _, fold in StratifiedKFold(5).split(np.arange(20), votes):
        assert np.asarray(votes[fold]).sum() == 2


def test_other_classes_leave_the_votes_as_they_are():
    votes = Votes([1, 1, 2, 3], list("abaa"), ["x", "x", "y", None])
    other = votes.with_classes(["z", "y", "x"])
    assert triples(other) == triples(votes)
    assert np.asarray(other).tolist() == ["x", "y", None]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Votes([1, 2], ["a"], [0, 1]), "have 2, 1 and 2 entries"),
        (lambda: Votes([1, None], ["a", "a"], [0, 1]), "item is missing for the vote in row 1"),
        (lambda: Votes([1, 2], [None, "a"], [0, 1]), "labeller is missing for the vote in row 0"),
        (lambda: Votes([1], ["a"], [None]), "no vote"),
        (lambda: Votes([1], "a", [0]), "labeller must be one column"),
        (lambda: Votes([1], ["a"], np.zeros((1, 2))), "from_wide"),
        (lambda: Votes([1, 2], ["a", "a"], [[0], [0, 1]]), "holds lists"),
        (lambda: Votes([1], ["a"], [0.5]), "continuous"),
        (lambda: Votes.from_wide({"a": [1], "b": ["x"]}), "mix types"),
        (lambda: Votes(range(20_000), [0] * 20_000, range(20_000)), "Are the labels classes"),
        (lambda: Votes.from_wide({}), "empty"),
        (lambda: Votes.from_wide(pd.DataFrame([[0, 1]], columns=["a", "a"])), "named 'a'"),
    ],
)
def test_bad_votes_are_refused_with_the_cause(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


def test_a_blank_text_is_no_vote():
    wide = Votes.from_wide({"a": ["x", "", "y"], "b": ["x", "y", " "]})
    long = Votes([0, 1, 2, 0, 1, 2], list("aaabbb"), ["x", "", "y", "x", "y", " "])
    for votes in (wide, long):
        assert (votes.counts.tolist(), votes.classes.tolist()) == ([2, 1, 1], ["x", "y"])
