"""Start the server, open its page, and stop it on Ctrl-C."""

import getpass
import socket
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path

import uvicorn
from filelock import FileLock, Timeout

from unflip.app.server.background import Background, LearnerProcess
from unflip.app.server.desk import Desk
from unflip.app.server.guard import Guard
from unflip.app.server.routes import make_app
from unflip.app.terminal import count, say

LOCK = ".review.lock"


def serve(
    folder: Path,
    host: str = "127.0.0.1",
    port: int = 0,
    reviewer: str | None = None,
    open_browser: bool = True,
) -> None:
    """Serve the review of a results folder until Ctrl-C. Port 0 takes any that is free."""
    desk = Desk(folder)
    with (
        _sole_server(folder),
        _listen(host, port) as listener,
        closing(LearnerProcess(folder)) as learner,
        closing(Background(learner, desk)) as background,
    ):
        guard = Guard(make_app(desk, background, reviewer or _user_name()), host)
        server = make_server(guard)
        origin = _origin(listener)
        say(f"Review {desk.session.file_name} at {origin}/{guard.token}/")
        if not ip_address(listener.getsockname()[0]).is_loopback:
            say("Other machines can reach this address, and the rows travel unencrypted.")
        say("Each answer is saved at once. Press Ctrl-C to stop.")
        if open_browser:  # on a thread, since some browsers do not return until they are closed
            address = origin + guard.ticket()
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        with suppress(KeyboardInterrupt):
            server.run([listener])
    say(f"Stopped with {count(desk.session.n_answers(), 'answer')} saved.")
    if desk.has_news:
        say("The results do not hold them all yet: review again and press Finish, or audit again.")


def make_server(guard: Guard) -> uvicorn.Server:
    """Return a quiet HTTP server. It keeps no log of requests, which would hold the token."""
    config = uvicorn.Config(
        guard,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)


@contextmanager
def _sole_server(folder: Path) -> Iterator[None]:
    """Refuse a second server, which would not know which rows the first has handed out."""
    try:
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise ValueError(
            f"{folder} is being reviewed already. Open the address that the running "
            "`unflip review` printed: several people can use it at once."
        ) from None
    with lock:
        yield


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family)
    # Connections inherit this. Without it, each reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _origin(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    if ip_address(address).is_unspecified:
        address = "localhost"
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "reviewer"
