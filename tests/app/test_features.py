import os
import sys
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from unflip._cells.notation import Notation
from unflip._cells.text import distinct
from unflip._features import embedding, matrix, tfidf
from unflip._features.encoders import Category, Date
from unflip._features.tfidf import Tfidf

MODEL = "Xenova/all-MiniLM-L6-v2"
downloads = pytest.mark.skipif(
    os.environ.get("UNFLIP_TEST_DOWNLOADS") != "1",
    reason="downloads a model; set UNFLIP_TEST_DOWNLOADS=1",
)


def test_each_column_meets_its_fate(pets, learner_input):
    rng, n = np.random.default_rng(0), len(pets)
    codes = pd.factorize(pets["label"])[0]
    columns = {
        "number": {
            "weight": pets["weight"],
            "salary": rng.choice(90_000, n, replace=False),
            "gappy": pets["price"].astype(object).where(rng.random(n) < 0.5, "n/a"),
        },
        "date": {"seen": pets["seen"]},
        "category": {
            "truth": pets["truth"],
            "shop": [f"shop {i}" for i in rng.integers(0, 40, n)],
            "postcode": rng.choice(["01234", "00501", "99999"], n),
            "grade": rng.choice(["1st", "2nd", "3rd"], n),
            "version": rng.choice(["1.2.10", "1.3.11"], n),
        },
        "text": {
            "note": pets["note"],
            "template": [f"order {i} is late" for i in rng.integers(0, 40, n)],
            "surname": ["".join(rng.choice(list("abcde"), 7)) for _ in range(n)],
            "chinese": ["".join(rng.choice(list("猫狗鸟大小的是"), 8)) for _ in range(n)],
        },
        "identifier": {
            "n": rng.permutation(n),
            "filtered": np.sort(rng.choice(9 * n, n, replace=False)),
            "orderId": rng.choice(10**9, n),
            "token": [str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(n)],
            "image": [f"img_{i}.png" for i in range(n)],
        },
        "constant": {"country": "UK", "one": 1},
        "empty": {"remarks": "", "one remark": ["Hello"] + [""] * (n - 1)},
        "restates the label": {
            "code": codes,
            "shouted": pets["label"].str.upper().where(rng.random(n) < 0.5),
            "is_cat": pets["label"] == "cat",
            "nearly": np.where(np.arange(n) == 0, (codes + 1) % 3, codes),
        },
        "result of an earlier run": {"final_label": pets["truth"]},
    }
    cells = {name: cells for group in columns.values() for name, cells in group.items()}
    pd.DataFrame(cells).assign(label=pets["label"]).to_csv("t.csv", index=False)
    expected = {name: fate for fate, group in columns.items() for name in group}
    assert learner_input("t.csv")[2] == expected
    assert learner_input("t.csv", use=("N", "code"))[2] == expected | {
        "n": "number",
        "code": "number",
    }


def test_a_table_with_nothing_to_learn_from(pets, learner_input):
    pets[["id", "label"]].assign(tags=[["a"]] * len(pets)).to_parquet("t.parquet")
    with pytest.raises(ValueError, match=r"learn from\. 'id': identifier\. 'tags': holds lists"):
        learner_input("t.parquet")


def test_a_dates_parts():
    parts = Date("x").encode(pa.array(["1970-02-02 06:00", ""]), Notation())
    np.testing.assert_array_equal(parts, [[32.25, 1, 0, 6], [np.nan] * 4])  # a Monday


def test_many_categories_take_few_columns_and_stay_apart():
    cells = pa.array(["common"] * 50 + [f"shop {i % 40}" for i in range(120)])
    category = Category.fit("x", *distinct(cells), most=4)
    X = category.encode(cells, Notation())
    assert X.shape == (170, 16)
    assert X[0].tolist() == [1] + [0] * 15
    assert len(np.unique(X, axis=0)) == 41


def test_tfidf_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    words = ["apple", "apples", "pear", "plum", "grape", "grapefruit", "lime"]
    texts = [" ".join(rng.choice(words, rng.integers(1, 6))) for _ in range(30)] + ["odd plum"]
    ours = Tfidf.fit("x", pa.array(texts)).encode(pa.array(texts)).toarray()
    theirs = [
        TfidfVectorizer(min_df=2, sublinear_tf=True, **options).fit_transform(texts).toarray()
        for options in ({"ngram_range": (1, 2)}, {"analyzer": "char_wb", "ngram_range": (3, 5)})
    ]
    np.testing.assert_allclose(ours @ ours.T, sum(X @ X.T for X in theirs) / 2, atol=1e-5)


def test_text_in_any_script_is_cut_into_words():
    fitted = Tfidf.fit("x", pa.array(["我爱猫 Кошка! बिल्ली"] * 2))
    assert fitted.words == ("我", "爱", "猫", "кошка", "!", "बिल्ली")
    lengths = fitted.encode(pa.array(["猫", "", None, "zzz"])).power(2).sum(axis=1)
    np.testing.assert_allclose(lengths, [1, 0, 0, 0], atol=1e-6)


def test_a_very_long_column_of_text_goes_without_pieces(monkeypatch):
    monkeypatch.setattr(tfidf, "MAX_PIECE_CHARACTERS", 10)
    fitted = Tfidf.fit("x", pa.array(["black cat"] * 2))
    np.testing.assert_allclose(fitted.encode(pa.array(["cat"])).toarray(), [[0, 1, 0]])


def test_numbers_weigh_about_as_much_as_a_text_in_blocks_of_any_size(
    make_pets, learner_input, monkeypatch
):
    pets = make_pets(700)[["weight", "price", "note", "label"]]
    pets.assign(price=pets["price"].mask(pets.index < 5) * 1e6).to_csv("t.csv", index=False)
    X = learner_input("t.csv")[0]
    np.testing.assert_allclose(X[:, -2:].std(axis=0), 0.5, atol=0.01)
    assert not X[:5, -2].any()
    monkeypatch.setattr(matrix, "TEXT_BLOCK_ROWS", 1)
    np.testing.assert_array_equal(learner_input("t.csv")[0], X)


def test_embedding_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "fastembed", None)
    with pytest.raises(ValueError, match="`text` extra"):
        embedding.Embedding.fit("x", "some/model")


def test_a_folder_without_an_embedding_model_is_named(tmp_path):
    pytest.importorskip("fastembed")
    with pytest.raises(ValueError, match=f"{tmp_path.name}' cannot be loaded"):
        embedding.Embedding.fit("x", str(tmp_path))


@downloads
def test_embeddings_put_like_meanings_together():
    fitted = embedding.Embedding.fit("x", MODEL)
    texts = pa.array(["A puppy barks at the postman", "Shares fell", "The dog growls"])
    puppy, shares, dog = fitted.encode(texts, Notation())
    assert puppy @ dog > puppy @ shares + 0.2
    other = embedding.Embedding("x", "other/model", -fitted.probe)
    with pytest.raises(ValueError, match="not the model that was trained on"):
        other.moved_to(MODEL)


@downloads
def test_a_model_with_embeddings_predicts(pets, unflip):
    pets[["note", "label"]].to_csv("t.csv", index=False)
    summary = unflip("audit", "t.csv", "--label", "label", "--embed", MODEL, "--json")
    assert summary["columns_used"] == {"note": "text and embedded text"}
    unflip("predict", "t-unflip/model.unflip", "t.csv", "--embed", MODEL)
    assert np.mean(pd.read_csv("t-predicted.csv")["predicted_label"] == pets["truth"]) > 0.7
