import datetime as dt

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unflip._cells.notation import Notation
from unflip._cells.text import as_text, fold

NAN = np.nan


def seconds(*parts):
    return dt.datetime(*parts, tzinfo=dt.UTC).timestamp()


def notation_of(*columns, delimiter=None, **options):
    return Notation.of(
        map(pa.array, columns), options.get("decimal"), options.get("dates"), delimiter
    )


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-2.5", "1e3", "", "inf", "1e300"], [1, -2.5, 1000, NAN, NAN, NAN]),
        (["1,234.5", "12", "1,23,456", "1'000", " .5"], [1234.5, 12, 123456, 1000, 0.5]),
        (["1.234,5", "0,125", "1\xa0000", "2.000"], [1234.5, 0.125, 1000, 2000]),
        (["$1,200.50", "-$3", "$-4", "($5.00)", "6-"], [1200.5, -3, -4, -5, -6]),
        (["12,50 €", "−3 €", "１２"], [12.5, -3, 12]),
        (["45%", "7.5 %"], [0.45, 0.075]),
        (["5 kg", "6kg", "7 lb", "8"], [5, 6, NAN, 8]),
        (["n/a", "#DIV/0!", "about 4", "1.2.3", "2"], [NAN, NAN, NAN, NAN, 2]),
    ],
)
def test_numbers(cells, expected):
    np.testing.assert_array_equal(Notation().read_numbers(pa.array(cells), "x"), expected)


@given(st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from([",.", ".,", " ,"]))
def test_any_amount_comes_back(cents, marks):
    cells = [f"{cent / 100:,.2f}".translate(str.maketrans(",.", marks)) for cent in cents]
    assert Notation().read_numbers(pa.array(cells), "x").tolist() == [c / 100 for c in cents]


@pytest.mark.parametrize(("cell", "delimiter"), [("1.234", ";"), ("1,234", ";"), ("1,234", "\t")])
def test_an_ambiguous_number_is_settled_by_other_columns_or_the_user(cell, delimiter):
    def read(*others, **options):
        notation = notation_of([cell, "950"], *others, delimiter=delimiter, **options)
        return notation.read_numbers(pa.array([cell, "950"]), "price")[0]

    with pytest.raises(ValueError, match=f"Column 'price' holds '{cell}'.*--decimal comma"):
        read()
    point, comma = (1.234, 1234) if "." in cell else (1234, 1.234)
    assert read(["0.5"]) == read(decimal="point") == point
    assert read(["0,5"]) == read(decimal="comma") == comma


@pytest.mark.parametrize(
    "cell",
    [
        *["2024-03-21", "2024/3/21", "21/03/2024", "3/21/24", "21.03.2024", "21-Mar-24"],
        *["21 March 2024", "March 21st, 2024", "Thu, 21 Mar 2024", "2024年3月21日"],
        *["2024-03-21T00:00:00.000Z", "2024-03-21 05:30+05:30", "2024-03-20T20:30:00-0330"],
        *["3/21/2024 12:00 AM", "March 20, 2024 at 7:00 pm -05"],
    ],
)
def test_spellings_of_a_date(cell):
    read = Notation().read_dates(pa.array([cell, "", "31/02/2024"]), "x")
    np.testing.assert_array_equal(read, [seconds(2024, 3, 21), NAN, NAN])


def test_an_ambiguous_date_is_settled_by_other_columns_or_the_user():
    def read(*others, **options):
        return notation_of(*others, **options).read_dates(pa.array(["01/02/2024"]), "seen")[0]

    with pytest.raises(ValueError, match=r"Column 'seen' holds '01/02/2024'.*--dates day-first"):
        read()
    assert read(["13/02/2024"]) == read(dates="day-first") == seconds(2024, 2, 1)
    assert read(["02/13/2024"]) == read(dates="month-first") == seconds(2024, 1, 2)
    assert Notation().read_dates(pa.array(["01.02.2024"]), "x")[0] == seconds(2024, 2, 1)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (pa.array([1.0, NAN, None]), ["1", "", ""]),
        (pa.array([b"\xff"]), ["b'\\xff'"]),
        (pa.array([None]), [""]),
        (pa.array([dt.datetime(2024, 1, 2)]), ["2024-01-02"]),
        (pa.array([dt.datetime(2024, 1, 2, 3, 4, 50)]), ["2024-01-02 03:04:50"]),
    ],
)
def test_typed_columns_as_text(cells, expected):
    assert as_text(cells).to_pylist() == expected


def test_a_column_that_mixes_notations_is_read_only_if_each_cell_is_clear():
    assert Notation().read_numbers(pa.array(["1.5", "2,5", "3.25"]), "x").tolist() == [
        1.5,
        2.5,
        3.25,
    ]
    with pytest.raises(ValueError, match=r"'seen' holds '01/02/2024'.*write them all alike"):
        Notation().read_dates(
            pa.array(["13/01/2024", "14/01/2024", "01/15/2024", "01/02/2024"]), "seen"
        )


def test_folding():
    cells = pa.array([" ＣＡＴ\xa0", "Cafe\u0301\0", "it’s \t so"])
    assert fold(cells).to_pylist() == ["cat", "café", "it's so"]
