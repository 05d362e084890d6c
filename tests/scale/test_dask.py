import os
import subprocess
import sys

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.datasets import make_blobs
from sklearn.naive_bayes import GaussianNB

from unflip import NoisyLabelClassifier, audit_labels
from unflip.irlnl import IRLNL
from unflip.metrics import likelihood_transition_matrix
from unflip.plugin import PluginCorrection

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

PER_ROW = "error_probability", "suggested_label", "label_posterior"


@pytest.fixture(scope="module")
def running_client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(running_client):
    with running_client.as_current(), dask.config.set(scheduler="distributed"):
        yield running_client


def assert_same_audit(lazy, expected):
    assert_allclose(lazy.transition_matrix, expected.transition_matrix, atol=1e-6)
    assert_allclose(lazy.noise_rate, expected.noise_rate, atol=1e-6)
    assert all(isinstance(getattr(lazy, name), da.Array) for name in PER_ROW)
    error, suggested, posterior = da.compute(*(getattr(lazy, name) for name in PER_ROW))
    assert_allclose(error, expected.error_probability, atol=1e-5)
    assert_array_equal(suggested, expected.suggested_label, strict=True)
    assert_allclose(posterior, expected.label_posterior, atol=1e-5)


@pytest.mark.parametrize(
    ("shape", "shares", "chunks"),
    [
        ((600, 3), None, ((1, 0, 399, 200), 2)),
        ((60_000, 3), [0.7, 0.28, 0.02], (6_001, 1)),
        ((52_000, 33), None, ((7, 51_993), -1)),
    ],
    ids=["all rows in the sample", "a rare class", "shortlists"],
)
def test_any_chunking_gives_the_result_in_memory(simulate, shape, shares, chunks):
    _, y, proba = simulate(*shape, shares=shares)
    proba = proba.astype(np.float16)
    expected, lazy_proba = audit_labels(y, proba), da.from_array(proba, chunks)
    assert_same_audit(audit_labels(da.from_array(y, 7_000), lazy_proba), expected)
    assert_allclose(
        likelihood_transition_matrix(y, lazy_proba), expected.transition_matrix, 0, 1e-6
    )


def test_chunks_of_unknown_size_and_one_column_are_taken(simulate):
    _, y, proba = simulate(500, 2)
    column = da.from_array(proba[:, 1], 100)
    filtered = column[column >= 0]
    assert_same_audit(audit_labels(y, filtered), audit_labels(y, proba[:, 1]))
    assert np.isnan(filtered.shape[0])


def test_a_bad_row_is_named_by_its_place_in_the_whole(simulate):
    _, y, proba = simulate(500, 3)
    proba[321] = np.nan
    with pytest.raises(ValueError, match="row 321 holds NaN"):
        audit_labels(y, da.from_array(proba, 100))


def test_a_cluster_gives_the_same_tables_reports_and_plans(client, simulate, tmp_path):
    truth, y, proba = simulate(55_000, 3)
    names, verified = np.array(["ant", "bee", "cicada"]), np.full(len(y), None)
    verified[::500] = names[truth[::500]]
    expected = audit_labels(names[y], proba, y_verified=verified)

    def load(block, caller):
        assert os.getpid() != caller
        return block

    scores = da.from_array(proba, (15_000, -1)).map_blocks(load, os.getpid(), meta=proba[:0])
    audit = audit_labels(names[y], scores, y_verified=verified)
    assert_same_audit(audit, expected)
    assert repr(audit) == repr(expected)
    assert_frame_equal(audit.to_frame(), expected.to_frame(), atol=1e-5)
    plan = audit.plan_verification(30, random_state=0)
    assert len(plan.rows) == 30
    wanted = expected.plan_verification(30, random_state=0).inclusion_probability
    assert_allclose(plan.inclusion_probability, wanted, rtol=1e-4)
    audit.save_html(tmp_path / "report.html")
    assert "cicada" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "make",
    [NoisyLabelClassifier, PluginCorrection, lambda base, **more: IRLNL(base, base, **more)],
    ids=["classifier", "plug-in", "reweighting"],
)
def test_folds_are_fitted_on_the_workers(client, make):
    X, y = make_blobs(300, centers=3, random_state=0)
    y[::6] = 0
    expected = make(GaussianNB(), random_state=0).fit(X, y)
    with distributed.get_task_stream(client) as tasks, joblib.parallel_config(backend="dask"):
        model = make(GaussianNB(), random_state=0, n_jobs=-1).fit(X, y)
    assert any("_score_fold" in str(task["key"]) for task in tasks.data)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X))


def test_a_worker_that_stops_midway_changes_nothing(client, simulate, tmp_path):
    _, y, proba = simulate(60_000, 3)
    read, stopped = tmp_path / "read", tmp_path / "stopped"

    def load(block, block_id=None):
        """End this worker's process in the second pass, with other chunks' results on it."""
        if block_id[0] == 3:
            if read.exists() and not stopped.exists():
                stopped.touch()
                os._exit(1)
            read.touch()
        return block

    audit = audit_labels(y, da.from_array(proba, (10_000, -1)).map_blocks(load, meta=proba[:0]))
    assert stopped.exists()
    assert_same_audit(audit, audit_labels(y, proba))
    client.wait_for_workers(2, timeout=60)  # so that its replacement is not closed while it starts


def test_an_audit_in_memory_does_not_import_dask():
    code = (
        "import sys, unflip; unflip.audit_labels([0, 1] * 9, [0.2, 0.7] * 9);"
        "sys.exit('dask' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
