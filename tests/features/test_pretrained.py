"""Pretrained text models and the cache of their vectors, with a stand-in for fastembed."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression

from unflip import NoisyLabelClassifier, load_model
from unflip._features import cache, embedding
from unflip._features.cache import cached_vectors
from unflip._learners.builtin import growing

PROBE = np.ones(2, np.float32)
MEANINGS = {"puppy": 0, "hound": 0, "kitten": 1, "tabby": 1}


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("UNFLIP_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("FASTEMBED_CACHE_PATH", raising=False)
    monkeypatch.setattr(embedding, "_loaded", {})


@pytest.fixture
def hub(monkeypatch):
    """Record what fastembed is asked for. Its model knows four words."""
    seen = SimpleNamespace(downloaded={}, texts=[])

    class TextEmbedding:
        list_supported_models = staticmethod(list)
        add_custom_model = staticmethod(lambda *arguments, **options: None)

        def __init__(self, name, local_files_only, cache_dir, **options):
            if local_files_only and name not in seen.downloaded:
                raise FileNotFoundError(name)
            seen.downloaded[name], self.sign = cache_dir, -1 if name == "other" else 1

        def embed(self, texts, batch_size):
            seen.texts += texts
            return [self.sign * np.eye(3)[MEANINGS.get(text.split()[0], 2)] for text in texts]

    description = SimpleNamespace(ModelSource=dict, PoolingType=SimpleNamespace(MEAN=None))
    monkeypatch.setitem(sys.modules, "fastembed", SimpleNamespace(TextEmbedding=TextEmbedding))
    monkeypatch.setitem(sys.modules, "fastembed.common.model_description", description)
    return seen


def look_up(*keys, probe=PROBE):
    """Return the vectors of some numbers, and which had to be computed."""
    computed = []

    def compute(positions):
        if 13 in (asked := [keys[at] for at in positions]):
            raise KeyboardInterrupt
        computed.extend(asked)
        return np.outer(asked, probe)

    vectors = cached_vectors(probe, [bytes([key]) for key in keys], compute)
    assert_array_equal(vectors, np.outer(keys, probe))
    return computed


def test_only_what_is_new_to_a_model_is_computed():
    assert look_up(1, 2) == [1, 2]
    assert look_up(3, 2, 1) == [3]
    assert look_up(1, probe=2 * PROBE) == [1]


def test_an_interrupted_run_keeps_its_work_and_the_oldest_make_way(monkeypatch):
    monkeypatch.setattr(cache, "LOT_SIZE", 2)
    monkeypatch.setattr(cache, "MAX_BYTES", 3 * PROBE.nbytes)
    with pytest.raises(KeyboardInterrupt):
        look_up(1, 2, 13)
    assert look_up(1, 2, 3, 4) == [3, 4]
    assert look_up(1, 2, 3, 4) == [1]


def test_a_cache_that_is_damaged_or_cannot_be_made_is_done_without(tmp_path, monkeypatch):
    look_up(1)
    (file,) = (tmp_path / "cache" / "vectors").iterdir()
    file.write_text("not a database")
    assert look_up(1) == [1]
    monkeypatch.setenv("UNFLIP_CACHE", str(file))
    assert look_up(1) == [1]


def test_each_text_is_embedded_once_and_returns_to_its_row(hub, tmp_path):
    fitted = embedding.Embedding.fit("x", "auto")
    assert hub.downloaded == {embedding.DEFAULT_MODEL: str(tmp_path / "cache" / "models")}
    for _ in range(2):
        vectors = fitted.encode(pa.array(["kitten asleep", "hound", "kitten  asleep", "eel"]), None)
        assert vectors.argmax(axis=1).tolist() == [1, 0, 1, 2]
    assert [text for text in hub.texts if text != embedding.PROBE] == [
        "eel",
        "hound",
        "kitten asleep",
    ]


def test_an_embedding_adds_to_tfidf_and_a_file_starts_no_download(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(growing, "SETTINGS", replace(growing.SETTINGS, most_trees=8))
    rng, kinds = np.random.default_rng(0), ["puppy", "kitten", "an eel", "an owl"]
    texts = [f"{kinds[row % 4]} {rng.integers(10**5)} {rng.integers(10**5)}" for row in range(160)]
    model = NoisyLabelClassifier(embed=True, random_state=0).fit(texts, np.arange(160) % 4)
    assert model.column_kinds_ == {"x0": "text and embedded text"}
    model.save(path := tmp_path / "m.unflip")

    hub.downloaded.clear()
    embedding._loaded.clear()
    new = ["hound", "tabby", "an eel", "an owl"]  # two that only each view can place
    with pytest.raises(ValueError, match="To download it"):
        load_model(path).predict(new)
    assert not hub.downloaded
    with pytest.raises(ValueError, match="other is not the model that was trained on"):
        load_model(path, embed="other")
    assert load_model(path, embed=True).predict(new).tolist() == [0, 1, 2, 3]


def test_embed_is_checked():
    X, y = ["a b", "a c"] * 5, [0, 1] * 5
    with pytest.raises(TypeError, match="embed must be True, a model's name or a folder"):
        NoisyLabelClassifier(embed=3).fit(X, y)
    with pytest.raises(ValueError, match="for the built-in learner"):
        NoisyLabelClassifier(LogisticRegression(), embed=True).fit(X, y)
