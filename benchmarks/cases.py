"""Tables, split and corrupted in the same way for every library."""

import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

from benchmarks.simulation import NOISES, corrupt, noise_matrix
from benchmarks.tables import tables

MAX_ROWS = 5000
TRAIN_SHARE = 0.65
LEARNERS = {
    "linear": lambda: LogisticRegression(max_iter=500),
    "forest": lambda: RandomForestClassifier(100, min_samples_leaf=3, random_state=0),
    "boosting": lambda: HistGradientBoostingClassifier(
        max_iter=60, max_leaf_nodes=15, l2_regularization=1.0, max_bins=63, random_state=0
    ),
}


@dataclass(frozen=True)
class Case:
    """A training set with noisy labels, and a test set with right ones. Labels are 0…K−1."""

    data: str
    noise: str
    X: np.ndarray
    noisy: np.ndarray
    gold: np.ndarray
    verified: np.ndarray  # the training rows whose gold label a library may see
    X_test: np.ndarray
    gold_test: np.ndarray
    n_classes: int


def cases(folder, suite, only=None):
    """`synthetic` corrupts clean tables; `real` and `verified` keep the noise they came with."""
    for name, table in tables(folder, "clean" if suite == "synthetic" else "real", only):
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        yield from table_cases(name, table, suite, rng)


def table_cases(name, table, suite, rng, max_rows=MAX_ROWS):
    table = table.iloc[rng.permutation(len(table))[:max_rows]]
    classes, gold = np.unique(table["gold"].to_numpy(str), return_inverse=True)
    X = features(table.drop(columns=["gold", "label"], errors="ignore"))
    n, K = int(len(gold) * TRAIN_SHARE), len(classes)
    if suite == "synthetic":
        labels = {kind: corrupt(gold, noise_matrix(kind, K, rng), rng) for kind in NOISES}
    else:
        labels = {suite: np.searchsorted(classes, table["label"].to_numpy(str))}
    verified = np.arange(n) < (min(max(100, 10 * K), n // 5) if suite == "verified" else 0)
    for noise, noisy in labels.items():
        yield Case(name, noise, X[:n], noisy[:n], gold[:n], verified, X[n:], gold[n:], K)


def features(table):
    """Return dense features, scaled so that the default logistic regression is a fair baseline."""
    if "text" in table:
        words = TfidfVectorizer(min_df=2, sublinear_tf=True, ngram_range=(1, 2), max_features=20000)
        X = TruncatedSVD(128, random_state=0).fit_transform(words.fit_transform(table["text"]))
    else:
        X = np.nan_to_num(pd.get_dummies(table).to_numpy(float))
        if X.shape[1] > 500:
            X = TruncatedSVD(40, random_state=0).fit_transform(X)
        else:
            X = X / (X.std(axis=0) + 1e-9)
    X = X - X.mean(axis=0)
    return X / X.std() * (0.3 if X.shape[1] > 100 else 1.0)


def out_of_fold(make_learner, X, y, n_classes):
    proba = np.zeros((len(y), n_classes))
    for train, test in KFold(5, shuffle=True, random_state=0).split(X):
        model = make_learner().fit(X[train], y[train])
        proba[np.ix_(test, model.classes_)] = model.predict_proba(X[test])
    return proba


def shown(gold, rows):
    """Return `y_verified`: the gold label on these rows, and None elsewhere."""
    y_verified = np.full(len(gold), None)
    y_verified[rows] = gold[rows]
    return y_verified


def pair_counts(gold, noisy, n_classes):
    return np.bincount(gold * n_classes + noisy, minlength=n_classes**2).reshape(n_classes, -1)


def by_row(counts):
    return counts / counts.sum(axis=1, keepdims=True).clip(1e-12)
