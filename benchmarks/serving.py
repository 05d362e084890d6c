"""Start `unflip review` and speak to it. The tests and the manual's screenshots do so too."""

import http.client
import json
import re
import shutil
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

PATIENCE_SECONDS = 600
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@contextmanager
def running(folder, *options):
    """Lend a server's process and its address, which must be on this machine alone."""
    command = [sys.executable, "-m", "unflip", "review", folder, "--no-browser", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, re.search(r"http://127\.0\.0\.1:\S+", process.stdout.readline())[0]
        finally:
            process.kill()
            if not process.stdout.closed:  # its learner shares the pipe, and may still be writing
                process.stdout.read()


@contextmanager
def chromium():
    """Lend a browser that keeps off the network."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


class Client:
    """One browser tab, without the browser."""

    def __init__(self, address, reviewer="one"):
        self.address, self.reviewer = address, reviewer
        self._parts = urlsplit(address)

    def request(self, path="", body=None, **headers):
        path = path if path.startswith("/") else self._parts.path + path
        connection = http.client.HTTPConnection(self._parts.netloc, timeout=PATIENCE_SECONDS)
        with closing(connection):
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            response.content = response.read()
        return response

    def call(self, name, status=200, **fields):
        body = json.dumps({"seat": self.reviewer, "reviewer": self.reviewer, **fields})
        response = self.request(name, body)
        if response.status != status:
            raise RuntimeError(response.content.decode())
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
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (status := self.call("status"))["is_learning"]:
            if status["problem"] or time.monotonic() > deadline:
                raise RuntimeError(status["problem"] or "The model is still learning.")
            time.sleep(0.02)
        return status["progress"]

    def colleague(self, reviewer):
        return Client(self.address, reviewer)
