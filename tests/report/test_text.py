import pytest
from hypothesis import given
from hypothesis import strategies as st

from unflip.report._text import one_line, percent, short_names


@pytest.mark.parametrize(
    ("share", "text"),
    [
        (0, "0%"),
        (-1e-17, "0%"),
        (0.0034, "0.3%"),
        (0.0996, "10%"),
        (0.256, "26%"),
        (0.997, "99.7%"),
        (1, "100%"),
    ],
)
def test_percent(share, text):
    assert percent(share) == text


def test_a_long_name_keeps_both_ends():
    assert one_line("abcdefghij", 7) == "abc…hij"
    assert one_line("abcdefg", 7) == "abcdefg"


@given(st.text(st.characters(codec=None, categories=["Cc", "Cs", "L"])), st.integers(3, 20))
def test_any_text_becomes_a_short_printable_line(text, most):
    line = one_line(text, most)
    assert len(line) <= most
    assert line.isprintable()


def test_names_that_differ_in_the_middle_keep_that_part():
    names = [
        f"complaints about the {what} that came later than promised" for what in ("card", "cash")
    ]
    assert short_names([*names, "fee"], 30) == [
        "complaints… the card that cam…",
        "complaints… the cash that cam…",
        "fee",
    ]


@given(st.lists(st.text("ab\n", min_size=15, max_size=30), unique=True), st.integers(6, 12))
def test_short_names_never_look_alike(names, most):
    assert len(set(short_names(names, most))) == len(names)
