"""Keep the model learning beside the page, without ever holding up a row."""

import multiprocessing
import os
import signal
import sys
import threading
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from unflip.app.server.desk import Desk, Json
from unflip.app.server.learner import Learner

CHECK_SECONDS = 1.0  # how often to look for answers that came by way of the workbook
NICENESS = 5


class LearnerProcess:
    """A `Learner` in a process of its own, so that it never holds the server's interpreter lock."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._is_closed = folder, False
        self._lock = threading.Lock()
        self._start()

    def learn(self) -> Json:
        """Do as `Learner.learn`."""
        return self._call("learn")

    def finish(self) -> Json:
        """Do as `Learner.finish`."""
        return self._call("finish")

    def close(self) -> None:
        """End the process. The log and the results are safe from that at any moment."""
        with self._lock:
            self._is_closed = True
            self._process.kill()
            self._process.join()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_work, args=(self._folder, far_end))
        self._process.start()
        far_end.close()

    def _call(self, name: str) -> Json:
        with self._lock:
            if self._is_closed:  # a new process would keep the server from ever exiting
                raise OSError("The server is stopping.")
            if not self._process.is_alive():
                self._start()
        try:
            self._pipe.send(name)
            reply: Json | Exception = self._pipe.recv()
        except (EOFError, ConnectionError):
            raise OSError("The model's process has ended, perhaps for want of memory.") from None
        if isinstance(reply, Exception):
            raise reply
        return reply


def _work(folder: Path, pipe: Connection) -> None:
    """Answer calls until the server's end of the pipe closes, as it does when that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which ends this
    if sys.platform != "win32":
        os.nice(NICENESS)
    learner = None
    with suppress(EOFError, ConnectionError):
        while name := pipe.recv():
            try:
                learner = learner or Learner(folder)
                reply = getattr(learner, name)()
            except (ValueError, OSError) as error:
                reply = error
            except Exception as error:
                traceback.print_exc()
                reply = ValueError(f"{type(error).__name__}: {error}")
            pipe.send(reply)


class Background:
    """A thread that has the learner catch up whenever the answers have changed."""

    def __init__(self, learner: Learner | LearnerProcess, desk: Desk) -> None:
        self._learner, self._desk = learner, desk
        self._turn = threading.Lock()  # the learner does one thing at a time
        self._learned: tuple[int, int] | None = None
        self._progress: Json | None = None
        self._problem = ""
        self._is_closed = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def status(self) -> Json:
        """Return the latest figures, and whether newer ones are on their way."""
        is_learning = self._learned != self._answers()
        return {"is_learning": is_learning, "progress": self._progress, "problem": self._problem}

    def finish(self) -> Json:
        """Write the results. Answers that come meanwhile are saved for the next time."""
        with self._turn:
            n_changes = self._desk.n_changes
            outcome = self._learner.finish()
            self._desk.n_finished, self._learned = n_changes, None
        self._desk.changed.set()
        return outcome

    def close(self) -> None:
        """Ask the learner for nothing more."""
        self._is_closed = True
        self._desk.changed.set()

    def _answers(self) -> tuple[int, int]:
        return self._desk.n_changes, self._desk.session.n_answers()

    def _run(self) -> None:
        while not self._is_closed:
            self._desk.changed.clear()
            try:
                self._catch_up()
            except (ValueError, OSError) as error:
                self._problem = f"The model cannot learn. {explain(error)} Your answers are saved."
            self._desk.changed.wait(CHECK_SECONDS)

    def _catch_up(self) -> None:
        with self._turn:
            answers = self._answers()
            if answers != self._learned and not self._is_closed:
                self._progress = self._learner.learn()
                self._learned, self._problem = answers, ""


def explain(error: Exception) -> str:
    """Return an error's message as a sentence, without its number."""
    text = getattr(error, "strerror", None) or str(error)
    return text if text.endswith((".", "?")) else f"{text}."
