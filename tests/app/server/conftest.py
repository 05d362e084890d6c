import shutil
import threading
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest

from benchmarks.serving import Client
from unflip.app.server.background import Background
from unflip.app.server.desk import Desk
from unflip.app.server.guard import Guard
from unflip.app.server.learner import Learner
from unflip.app.server.routes import make_app
from unflip.app.server.serving import _listen, make_server


@pytest.fixture(scope="session")
def write_audited(unflip):
    """Write and audit a table in which every fifth label is that of the next class."""

    def write(folder, classes, n_rows, text="Row {} of the table.".format, **columns):
        classes, rng = np.array(classes), np.random.default_rng(0)
        truth = rng.permutation(n_rows) % len(classes)
        given = (truth + (np.arange(n_rows) % 5 == 0)) % len(classes)
        table = pd.DataFrame({"text": map(text, range(n_rows)), **columns})
        table = table.assign(label=classes[given], truth=classes[truth])
        table.to_csv(folder / "table.csv", index=False)
        scores = 0.3 + np.eye(len(classes))[truth] * len(classes) * rng.exponential(
            size=(n_rows, 1)
        )
        scores += rng.random(scores.shape)
        proba = pd.DataFrame(scores / scores.sum(axis=1, keepdims=True), columns=classes)
        proba.to_csv(folder / "proba.csv", index=False)
        arguments = ["audit", folder / "table.csv", "--label", "label", "--ignore", "truth"]
        arguments += ["--probabilities", folder / "proba.csv", "--out"]
        unflip(*arguments, folder / "out")
        return table

    return write


@pytest.fixture(scope="session")
def first_audit(write_audited, tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    return folder / "out", write_audited(folder, ["bird", "cat", "dog"], 300)


@pytest.fixture
def table(first_audit):
    return first_audit[1]


@pytest.fixture
def folder(first_audit, tmp_path):
    return shutil.copytree(first_audit[0], tmp_path / "results")


@pytest.fixture
def start():
    """Serve a folder on a thread, with the learner in this process, and return a client."""
    with ExitStack() as stack:

        def serve(folder):
            desk = Desk(folder)
            background = Background(Learner(folder), desk)
            guard = Guard(make_app(desk, background, "one"), "127.0.0.1")
            server, listener = make_server(guard), _listen("127.0.0.1", 0)
            client = Client(f"http://127.0.0.1:{listener.getsockname()[1]}/{guard.token}/")
            client.guard, client.model_paused = guard, background._turn
            thread = threading.Thread(target=server.run, args=[[listener]])
            thread.start()
            stack.callback(background._thread.join)
            stack.callback(background.close)
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return client

        yield serve


@pytest.fixture
def client(start, folder):
    return start(folder)
