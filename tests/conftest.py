from dataclasses import dataclass, replace

import matplotlib
import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from scipy.special import softmax

from benchmarks import serving

matplotlib.use("Agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    """Keep the tests out of the user's cache folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UNFLIP_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@dataclass
class Simulation:
    """Unit-variance Gaussian classes under a known T, with the exact chances of each class."""

    X: np.ndarray
    truth: np.ndarray
    y: np.ndarray
    proba: np.ndarray  # of the true class
    matrix: np.ndarray

    @property
    def y_prob(self):
        return self.proba @ self.matrix

    @property
    def wrong(self):
        return self.y != self.truth

    def verified(self, rows):
        labels = np.full(len(self.y), None)
        labels[rows] = self.truth[rows]
        return labels


def simulate_gaussians(matrix, n_rows=3000, gap=5.0, shares=None, seed=0):
    rng, matrix = np.random.default_rng(seed), np.asarray(matrix, float)
    n_classes, reach = len(matrix), gap / np.sqrt(2)
    shares = np.full(n_classes, 1 / n_classes) if shares is None else np.asarray(shares)
    truth = rng.choice(n_classes, n_rows, p=shares)
    X = rng.normal(size=(n_rows, n_classes))
    X[np.arange(n_rows), truth] += reach
    y = (rng.random((n_rows, 1)) > matrix.cumsum(axis=1)[truth, :-1]).sum(axis=1)
    return Simulation(X, truth, y, softmax(reach * X + np.log(shares), axis=1), matrix)


def simulate_rule(n_rows=2000, seed=0):
    """Two classes, and a rule that gives class 0 to every row of class 1 in one region."""
    clean = simulate_gaussians(np.eye(2), n_rows, gap=4, seed=seed)
    region = np.random.default_rng(seed + 99).normal(size=n_rows)
    y = np.where(region > 0.2, 0, clean.truth)
    return replace(clean, X=np.column_stack([clean.X, region]), y=y)


@pytest.fixture(scope="session")
def gaussians():
    return simulate_gaussians


@pytest.fixture(scope="session")
def rule():
    return simulate_rule


@pytest.fixture(scope="module")
def browser():
    """A Chromium that keeps off the network."""
    from playwright.sync_api import expect

    if serving.CHROMIUM is None:
        pytest.skip("there is no Chromium on PATH")
    expect.set_options(timeout=120_000)  # a busy machine is no failure
    with serving.chromium() as chromium:
        yield chromium
