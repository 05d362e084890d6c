"""The addresses that the server answers at: the page, its assets, and the page's calls."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from inspect import signature
from pathlib import Path

from jinja2 import Template
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from unflip.app.limits import MAX_LABEL_LENGTH
from unflip.app.review.log import Kind
from unflip.app.server.background import Background, explain
from unflip.app.server.desk import Desk, Json
from unflip.app.terminal import say

ASSETS = Path(__file__).parent / "assets"
MAX_NAME_LENGTH = 60
PICTURE_SIDE = 900
_TYPES = {".css": "text/css", ".js": "text/javascript"}


def make_app(desk: Desk, background: Background, reviewer: str) -> Starlette:
    """Return the app. `reviewer` is the name that the page starts with."""
    page = Template((ASSETS / "page.html").read_text("utf-8"), autoescape=True).render(
        file_name=desk.session.file_name,
        reviewer=reviewer,
        Kind=Kind,
        max_name_length=MAX_NAME_LENGTH,
        max_label_length=MAX_LABEL_LENGTH,
    )

    def status(seat: str) -> Json:
        return desk.status(seat) | background.status()

    def finish() -> Json:
        outcome = background.finish()
        say(*outcome["lines"])
        return outcome

    def picture(request: Request) -> Response:
        from unflip._pictures.opening import thumbnail

        content = None
        with suppress(ValueError):  # there is no such row
            content = thumbnail(desk.picture(request.path_params["row"]), PICTURE_SIDE)
        return Response(content, 200 if content else 404, media_type="image/webp")

    calls: list[Callable[..., Json]]
    calls = [desk.next, desk.answer, desk.undo, desk.reopen, desk.history, status, finish]
    routes = [
        Route("/", lambda _: HTMLResponse(page.encode(errors="replace"))),
        Route("/picture/{row:int}", picture),
        *(_asset(path) for path in ASSETS.iterdir() if path.suffix in _TYPES),
        *(Route(f"/{call.__name__}", _endpoint(call), methods=["POST"]) for call in calls),
    ]
    return Starlette(routes=routes)


def _asset(path: Path) -> Route:
    content, kind = path.read_bytes(), _TYPES[path.suffix]
    return Route(f"/assets/{path.name}", lambda _: Response(content, media_type=kind))


def _endpoint(call: Callable[..., Json]) -> Callable[[Request], Awaitable[Response]]:
    """Serve a function whose arguments come as a JSON object, checked against its annotations."""
    types = {name: parameter.annotation for name, parameter in signature(call).parameters.items()}

    async def respond(request: Request) -> Response:
        try:
            fields = await request.json()
            for name, kind in types.items():
                if not isinstance(fields, dict) or type(fields.get(name)) is not kind:
                    raise ValueError(f"The request needs {name}, of the type {kind.__name__}.")
            reply = await run_in_threadpool(call, **{name: fields[name] for name in types})
        except (ValueError, OSError) as error:
            return PlainTextResponse(explain(error), 507 if isinstance(error, OSError) else 400)
        return Response(json.dumps(reply), media_type="application/json")

    return respond
