import http.client
import json
import shutil
import threading
import time
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest

from unflip.app.server.background import Background
from unflip.app.server.desk import Desk
from unflip.app.server.guard import Guard
from unflip.app.server.learner import Learner
from unflip.app.server.routes import make_app
from unflip.app.server.serving import _listen, make_server


class Client:
    """One browser tab, without the browser."""

    def __init__(self, address, reviewer="one"):
        self.address, self.reviewer = address, reviewer
        self._parts = urlsplit(address)

    def request(self, path="", body=None, **headers):
        path = path if path.startswith("/") else self._parts.path + path
        with closing(http.client.HTTPConnection(self._parts.netloc, timeout=120)) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            response.content = response.read()
        return response

    def call(self, name, status=200, **fields):
        body = json.dumps({"seat": self.reviewer, "reviewer": self.reviewer, **fields})
        response = self.request(name, body)
        assert response.status == status, response.content
        return json.loads(response.content) if status == 200 else response.content.decode()

    def question(self):
        """Return the next row, once there is one."""
        if question := self.call("next")["question"]:
            return question
        self.learned()
        return self.question()

    def answer(self, question, label="", kind="class", status=200):
        fields = {name: question[name] for name in ("row", "round")}
        return self.call("answer", status, kind=kind, label=label, **fields)

    def learned(self):
        """Wait until the model has all the answers, and return the figures."""
        deadline = time.monotonic() + 120
        while (status := self.call("status"))["is_learning"]:
            assert not status["problem"]
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return status["progress"]

    def colleague(self, reviewer):
        return Client(self.address, reviewer)


@pytest.fixture(name="Client", scope="session")
def client_class():
    return Client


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
