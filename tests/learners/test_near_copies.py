import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import KNeighborsClassifier

from unflip import NoisyLabelClassifier
from unflip._learners.folds import row_units


def share_found(units, originals):
    """The share of rows whose unit is exactly the set of their original's copies."""
    table = pd.DataFrame({"unit": units, "original": originals})
    pure, whole = (
        table.groupby(a)[b].transform("nunique") == 1 for a, b in (table, table.columns[::-1])
    )
    return np.mean(pure & whole)


def jittered(n_originals, n_copies, n_columns, jitter):
    rng, originals = np.random.default_rng(0), np.arange(n_originals * n_copies) % n_originals
    X = rng.normal(size=(n_originals, n_columns))[originals]
    return X + jitter * rng.normal(size=X.shape), originals


@pytest.mark.parametrize(
    "case", [(300, 2, 2, 1e-4), (100, 10, 5, 1e-3), (3000, 2, 20, 0.02), (200, 3, 512, 0.2)]
)
def test_near_copies_are_one_unit(case):
    X, originals = jittered(*case)
    assert share_found(row_units(X), originals) > 0.85


def test_columns_count_alike_whatever_their_unit_and_type():
    X, originals = jittered(200, 2, 6, 1e-3)
    X[originals % 7 == 0, 0] = np.nan
    X = X * [1, 1e6, 1e-3, 1, 1, 1] + [0, 0, 0, 1e9, 0, 0]
    table = pd.DataFrame(X).assign(kind=(originals % 5).astype(str), day=pd.Timestamp(0))
    for kind in (X, X.tolist(), sparse.csr_array(X), table, table.to_numpy()):
        assert share_found(row_units(kind), originals) > 0.85


def test_texts_that_differ_in_a_word_are_one_unit():
    words = np.random.default_rng(0).integers(2000, size=(300, 20))
    texts = [" ".join(f"w{word}" for word in row) for row in [*words, *words[:, 1:]]]
    for X in (texts, pd.DataFrame({"text": texts}), TfidfVectorizer().fit_transform(texts)):
        assert share_found(row_units(X), np.arange(600) % 300) > 0.95


@pytest.mark.parametrize("n_columns", [1, 2, 5, 50])
def test_ordinary_neighbours_stay_apart(n_columns):
    sizes = np.bincount(row_units(np.random.default_rng(0).normal(size=(4000, n_columns))))
    assert len(sizes) > 3960 and sizes.max() < 8


def test_clusters_and_small_tight_classes_are_not_copies():
    X, _ = jittered(30, 40, 10, 1e-2)
    assert np.bincount(row_units(X)).max() < 5
    X, classes = jittered(50, 4, 10, 1e-2)
    assert row_units(X, codes=classes).tolist() == list(range(200))


def test_near_copies_do_not_vouch_for_a_wrong_label():
    X, originals = jittered(200, 3, 4, 1e-4)
    truth = originals % 2
    y = np.where(originals % 9 < 2, 1 - truth, truth)
    X[:, 0] += 8 * truth
    audit = NoisyLabelClassifier(KNeighborsClassifier(15), random_state=0).fit(X, y).audit_
    assert np.mean(audit.error_probability[y != truth] > 0.5) > 0.8
