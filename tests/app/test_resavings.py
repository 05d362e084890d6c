"""However a table is saved, the classifier is given the same features and labels."""

import csv
import gzip
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


def text(table, **options):
    return table.to_csv(index=False, lineterminator="\n", **options)


def with_cells(table, **formats):
    return table.assign(**{name: table[name].map(write) for name, write in formats.items()})


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


def arff(table):
    kinds = {name: "real" if table[name].dtype.kind in "if" else "string" for name in table}
    attributes = "".join(f"@attribute {name} {kind}\n" for name, kind in kinds.items())
    rows = text(table, header=False, quoting=csv.QUOTE_NONNUMERIC)
    return f"@relation pets\n{attributes}@data\n{rows}"


TEXTS = {
    "semicolons": lambda t: text(t, sep=";"),
    "tabs": lambda t: text(t, sep="\t"),
    "bars": lambda t: text(t, sep="|"),
    "crlf": lambda t: text(t).replace("\n", "\r\n"),
    "cr": lambda t: text(t).replace("\n", "\r"),
    "all quoted": lambda t: text(t, quoting=csv.QUOTE_ALL),
    "space after separator": lambda t: text(t, sep=";", quoting=csv.QUOTE_ALL).replace(";", "; "),
    "decimal commas": lambda t: text(t, sep=";", decimal=","),
    "thousands points": lambda t: text(with_cells(t, price=german), sep=";", decimal=","),
    "currency": lambda t: text(with_cells(t, price="${:,.2f}".format)),
    "quoted line breaks": lambda t: text(with_cells(t, note=lambda s: s.replace(" ", "\r\n", 1))),
    "empty rows": lambda t: text(t).replace("\n", "\n\n,,,\n  \n", 5),
    "title": lambda t: "Pets; by label, 2024\nlabel\n\n" + text(t),
    "separator line": lambda t: "sep=;\n" + text(t, sep=";"),
    "trailing separator": lambda t: text(t).replace("\n", ",\n"),
    "trailing separator in the header": lambda t: text(t).replace("\n", ",\n", 1),
    "two files joined": lambda t: text(t[:100]) + text(t[100:]),
    "totals row": lambda t: text(t) + "Total,1000,2000,,,,,,\n",
    "units row": lambda t: text(t).replace("\n", "\n,kg,USD,,,,,,\n", 1),
    "spaces": lambda t: text(t, sep=" "),
    "header with more names": lambda t: text(t).replace("\n", ",Approve,Reject\n", 1),
    "columns reversed": lambda t: text(t.iloc[:, ::-1]),
    "header in capitals": lambda t: text(t.rename(columns=lambda name: f"{name.upper()} ")),
    "separate accents": lambda t: unicodedata.normalize("NFD", text(t)),
    "curly quotes": lambda t: text(t).replace("'", "’").replace("dark green", "dark\xa0green"),
    "day first": lambda t: text(t, date_format="%d/%m/%Y"),
    "month first": lambda t: text(t, date_format="%m/%d/%y"),
    "month names": lambda t: text(t, date_format="%B %d, %Y"),
}
FILES = {
    "bom.csv": lambda t, p: t.to_csv(p, index=False, encoding="utf-8-sig"),
    "utf-16.txt": lambda t, p: t.to_csv(p, index=False, encoding="utf-16", sep="\t"),
    "windows.CSV": lambda t, p: t.to_csv(p, index=False, encoding="cp1252"),
    "packed.csv.gz": lambda t, p: Path(p).write_bytes(gzip.compress(text(t).encode())),
    "pets.parquet": lambda t, p: t.to_parquet(p),
    "narrow.parquet": lambda t, p: t.astype({"label": "category", "id": "uint16"}).to_parquet(p),
    "pets.xlsx": lambda t, p: t.to_excel(p, index=False),
    "offset.xlsx": lambda t, p: t.to_excel(p, index=False, startrow=3, startcol=2),
    "pets.jsonl": lambda t, p: t.to_json(p, orient="records", lines=True, date_format="iso"),
    "pets.json": lambda t, p: t.to_json(p, orient="records", indent=1, date_format="iso"),
    "columns.json": lambda t, p: t.to_json(p, date_format="iso"),
    "pets.csv.zip": lambda t, p: t.to_csv(p, index=False),
    "pets.arff": lambda t, p: Path(p).write_text(arff(t), encoding="utf-8"),
    "pets.jsonl.gz": lambda t, p: t.to_json(p, orient="records", lines=True, date_format="iso"),
}


@pytest.fixture(scope="module")
def assert_same(make_pets, learner_input, tmp_path_factory):
    pets, clean = make_pets(), tmp_path_factory.mktemp("clean") / "pets.csv"
    clean.write_text(text(pets), encoding="utf-8")
    clean_X, clean_y, _ = learner_input(clean)

    def check(name):
        X, y, _ = learner_input(name)
        np.testing.assert_array_equal(X, clean_X)
        assert y == clean_y == pets["label"].tolist()

    return check


@pytest.mark.parametrize("name", TEXTS)
def test_text_as_people_save_it(name, pets, assert_same):
    Path("pets.csv").write_bytes(TEXTS[name](pets).encode())
    assert_same("pets.csv")


@pytest.mark.parametrize("name", FILES)
def test_encodings_and_formats(name, pets, assert_same):
    FILES[name](pets, name)
    assert_same(name)


def test_the_sheet_with_the_label_is_found(pets, assert_same):
    with pd.ExcelWriter("pets.xlsx") as book:
        pd.DataFrame().to_excel(book, sheet_name="Blank")
        pd.DataFrame({"About": ["Our pets"]}).to_excel(book, sheet_name="Notes")
        pets.to_excel(book, sheet_name="Data", index=False)
    assert_same("pets.xlsx")


def test_resavings_print_the_same_json(pets, unflip):
    pets.to_csv("pets.csv", index=False)
    pets.iloc[:, ::-1].to_csv("other.csv", index=False, sep=";", decimal=",", encoding="cp1252")
    pets.to_parquet("pets.parquet")
    first, *others = (
        unflip("audit", name, "--label", "label", "--ignore", "truth", "--json") | {"next": None}
        for name in ("pets.csv", "other.csv", "pets.parquet")
    )
    assert others == [first, first]
