"""Text features: unflip's TF-IDF beside scikit-learn's, and what a pretrained model adds.

Each Parquet file in DATA/real with a `text` column is used; it has a noisy `label` and a right
`gold`. The vectorisers are timed in seconds of CPU, and compared by a ridge classifier's error.
With --embed, the built-in learner is fitted with and without the default embedding, and with
that alone; a tenth of its rows are verified.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_union

from unflip import NoisyLabelClassifier
from unflip._cells.notation import Notation
from unflip._features.embedding import Embedding
from unflip._features.pretrained import AUTO
from unflip._features.tfidf import MAX_TERMS, Tfidf

MOST_ROWS, TRAINING_SHARE, VERIFIED_SHARE = 2500, 0.7, 0.1


def ours(train, test):
    fitted = Tfidf.fit("text", pa.array(train))
    return fitted.encode(pa.array(train)), fitted.encode(pa.array(test))


def scikit_learns(train, test):
    shared = {"min_df": 2, "sublinear_tf": True, "dtype": np.float32}
    union = make_union(
        TfidfVectorizer(ngram_range=(1, 2), max_features=2 * MAX_TERMS, **shared),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), max_features=MAX_TERMS, **shared),
    )
    return union.fit_transform(train) / 2**0.5, union.transform(test) / 2**0.5


def compare_vectorisers(train, test, seed):
    for name, vectorise in (("unflip", ours), ("scikit-learn", scikit_learns)):
        start = time.process_time()
        X, X_test = vectorise(train["text"].tolist(), test["text"].tolist())
        yield ("seconds", name), time.process_time() - start
        predicted = RidgeClassifier().fit(X, train["gold"]).predict(X_test)
        yield ("error", name), np.mean(predicted != test["gold"])


def compare_views(train, test, seed):
    embedding = Embedding.fit("text", AUTO)
    texts = [part["text"].tolist() for part in (train, test)]
    vectors = [embedding.encode(pa.array(part), Notation()) for part in texts]
    answers = train["gold"].where(np.arange(len(train)) < VERIFIED_SHARE * len(train))
    views = {"TF-IDF": (texts, None), "embedding": (vectors, None), "both": (texts, True)}
    for name, ((X, X_test), embed) in views.items():
        model = NoisyLabelClassifier(embed=embed, random_state=seed)
        model.fit(X, train["label"], answers, inclusion_probability=VERIFIED_SHARE)
        yield ("labels left wrong", name), np.mean(model.audit_.final_label != train["gold"])
        yield ("error", name), np.mean(model.predict(X_test) != test["gold"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--embed", action="store_true", help="downloads a model of 90 MB")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    compare, results = compare_views if options.embed else compare_vectorisers, {}
    for path in sorted(options.data.glob("real/*.parquet")):
        if "text" in (table := pd.read_parquet(path)):
            table = table.sample(frac=1, random_state=options.seed, ignore_index=True)
            table = table[:MOST_ROWS] if options.embed else table
            cut = int(TRAINING_SHARE * len(table))
            results[path.stem] = dict(compare(table[:cut], table[cut:], options.seed))
    if not results:
        parser.error(f"{options.data / 'real'} holds no Parquet file with a text column")
    table = pd.DataFrame(results).T.sort_index(axis=1)
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())
