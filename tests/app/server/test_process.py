"""The server as a process: starting, stopping and being killed."""

import http.client
import multiprocessing
import random
import re
import signal
import sys
import threading
import time
from contextlib import closing, suppress

import pytest
import uvicorn

from benchmarks.serving import Client, running
from unflip.app.review.session import Session
from unflip.app.server import background, serving
from unflip.app.server.desk import Desk


@pytest.mark.skipif(sys.platform == "win32", reason="sends signals")
def test_no_acknowledged_answer_is_lost_to_a_kill(folder, table, unflip):
    rng, acknowledged = random.Random(0), set()
    for _ in range(2):
        Session(folder).draw(100, random_state=0)  # so that the kill comes among the answers
        with running(folder) as (process, address):
            client = Client(address)
            question = client.question()
            killer = threading.Timer(rng.uniform(0.05, 0.3), process.kill)
            with suppress(ConnectionError, http.client.HTTPException):
                while question:
                    answer = question["row"], table.truth[question["row"]]
                    question = client.answer(question, answer[1])["question"]
                    acknowledged.add(answer)
                    if not killer.ident:
                        killer.start()
            killer.join()
            process.stdout.read()  # ends once the learner's process, which shares it, has gone too
        assert acknowledged <= {(answer.row, answer.label) for answer in Session(folder).history()}

    with running(folder) as (process, address):
        client = Client(address)
        assert client.learned()["n_answers"] >= len(acknowledged) >= 2
        assert "being reviewed already" in unflip("review", folder, "--no-browser", status=2)
        process.send_signal(signal.SIGINT)
        assert "Stopped with" in process.stdout.read()
        assert process.wait() == 0


def test_the_browser_is_started_without_the_token(folder, monkeypatch, capsys):
    opened = threading.Event()

    def open_browser(address):
        opened.address = address
        opened.set()

    monkeypatch.setattr(serving.webbrowser, "open", open_browser)
    monkeypatch.setattr(uvicorn.Server, "run", lambda *_: opened.wait(60))
    serving.serve(folder)
    origin, token = re.search(r"(http://127\.0\.0\.1:\d+)/(\S+)/", capsys.readouterr().out).groups()
    assert opened.address.startswith(origin)
    assert token not in opened.address


def test_a_closed_learner_starts_no_new_process(folder):
    learner = background.LearnerProcess(folder)
    learner.close()
    with pytest.raises(OSError, match="stopping"):
        learner.finish()


def test_the_learners_errors_cross_the_pipe(folder, monkeypatch, capsys):
    monkeypatch.setattr(background.signal, "signal", lambda *_: None)
    monkeypatch.setattr(background.os, "nice", lambda _: None, raising=False)
    monkeypatch.setattr(background.Learner, "learn", lambda _: 1 / 0)
    monkeypatch.setattr(background.Learner, "finish", lambda _: (folder / "gone").read_text())
    near, far = multiprocessing.Pipe()
    for name in "learn", "finish", "":
        near.send(name)
    background._work(folder, far)
    assert str(near.recv()) == "ZeroDivisionError: division by zero"
    assert isinstance(near.recv(), FileNotFoundError)
    assert "Traceback" in capsys.readouterr().err


def test_a_learner_that_fails_is_reported_and_tried_again(folder):
    class Flaky:
        is_mended = False

        def learn(self):
            if not self.is_mended:
                raise OSError(28, "No space left on device")
            return {"n_answers": 0}

    def wait_for(name):
        deadline = time.monotonic() + 60
        while not (found := learning.status()[name]) and time.monotonic() < deadline:
            time.sleep(0.01)
        return found

    desk, learner = Desk(folder), Flaky()
    with closing(background.Background(learner, desk)) as learning:
        assert "No space left on device. Your answers are saved." in wait_for("problem")
        learner.is_mended = True
        desk.changed.set()
        assert wait_for("progress") == {"n_answers": 0}
