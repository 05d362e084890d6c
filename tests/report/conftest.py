import numpy as np
import pytest

from unflip import audit_labels


def simulate(classes, n_rows, scattered=False):
    """Return labels, probabilities and the truth for well-separated classes.

    A fifth of the rows get the label of the next class or, if `scattered`, of any class.
    """
    rng = np.random.default_rng(0)
    classes, identity = np.asarray(classes), np.eye(len(classes), dtype=np.float32)
    truth = np.arange(n_rows) % len(classes)
    shift = rng.integers(len(classes), size=n_rows) if scattered else 1
    given = (truth + shift * (rng.random(n_rows) < 0.2)) % len(classes)
    matrix = 0.8 * identity + 0.2 * (1 / len(classes) if scattered else np.roll(identity, 1, 1))
    doubt = rng.uniform(0.001, 0.03, (n_rows, 1)).astype(np.float32)
    return classes[given], (1 - doubt) * matrix[truth] + doubt / len(classes), classes[truth]


@pytest.fixture(scope="session")
def noisy_labels():
    return simulate


@pytest.fixture(scope="session")
def make_audit():
    def make(classes, n_rows, scattered=False):
        y, y_prob, _ = simulate(classes, n_rows, scattered)
        return audit_labels(y, y_prob, labels=classes).assuming_class_conditional()

    return make


@pytest.fixture(scope="session")
def audit(make_audit):
    return make_audit(["dog", "cat", "fox"], 600)  # not in sorted order


@pytest.fixture(scope="session")
def unmeasured():
    return audit_labels(*simulate(["dog", "cat", "fox"], 600)[:2], labels=["dog", "cat", "fox"])


@pytest.fixture(scope="session")
def measured():
    y, y_prob, truth = simulate(["cat", "dog", "fox"], 600)
    verified = np.where(np.arange(600) < 150, truth, None)
    return audit_labels(y, y_prob, y_verified=verified, inclusion_probability=0.25)
