"""Who may speak to the server: the holder of its address, from its own page."""

from secrets import compare_digest, token_urlsafe

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 16_000
_LOOPBACK = {"localhost", "127.0.0.1", "::1"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Serve an app under `/token/`, to requests whose Host and Origin name this server."""

    def __init__(self, app: ASGIApp, host: str) -> None:
        self._app, self._hosts = app, {*_LOOPBACK, host.lower()}
        self.token = token_urlsafe(18)
        self._tickets: set[str] = set()

    def ticket(self) -> str:
        """Return a path that leads to the page once.

        A browser is started with it, since other users can read a program's arguments.
        """
        self._tickets.add(path := f"/{token_urlsafe(18)}")
        return path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer one request."""

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        respond = self._turn_away(scope) or self._app
        await respond({**scope, "root_path": f"/{self.token}"}, receive, send_with_headers)

    def _turn_away(self, scope: Scope) -> Response | None:
        headers, path = Headers(scope=scope), scope["path"]
        host = headers.get("host", "")
        # Any port will do, as through an SSH tunnel. Another name could be a web site's own.
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if name.lower() not in self._hosts and name != scope["server"][0]:
            return PlainTextResponse("This server does not go by that name.", 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("Other pages may not speak to this server.", 403)
        if path in self._tickets or _is_same(path, f"/{self.token}"):
            self._tickets.discard(path)
            return RedirectResponse(f"/{self.token}/")
        if not _is_same(path[: len(self.token) + 2], f"/{self.token}/"):
            return PlainTextResponse("Open the whole address that `unflip review` printed.", 403)
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return PlainTextResponse("That is too long for an answer.", 413)
        return None


def _is_same(text: str, secret: str) -> bool:
    return compare_digest(text.encode(), secret.encode())
