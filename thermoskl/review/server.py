"""The review's web server, which answers only its own page, on this computer."""

import asyncio
import hmac
import json
import logging
from collections.abc import Callable
from concurrent.futures import Executor, Future
from pathlib import Path
from socket import socket
from typing import Any

from tornado import web
from tornado.httpserver import HTTPServer
from xstatic.pkg import leaflet

from thermoskl.review.desk import Desk

STATIC = Path(__file__).with_name("static")
MAX_UPLOAD = 2**28  # bytes of a photograph
# The browser itself then keeps the page from reaching any other address.
POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
# The saved report has inline scripts, so it is kept apart from the page's origin.
REPORT_POLICY = "sandbox allow-scripts allow-modals; default-src data: blob: 'unsafe-inline'"
# Windows's registry may hold other types, under which a browser would not run the scripts.
TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html"}

log = logging.getLogger(__name__)


class Guarded(web.RequestHandler):
    """Refuses a request that lacks the token, or that another site made or misdirected."""

    def set_default_headers(self) -> None:
        self.set_header("Content-Security-Policy", POLICY)
        self.set_header("Referrer-Policy", "same-origin")
        self.set_header("X-Content-Type-Options", "nosniff")
        self.set_header("Cache-Control", "no-store")

    def prepare(self) -> None:
        origin, headers = self.settings["origin"], self.request.headers
        token = self.request.path.removeprefix("/").partition("/")[0]
        if not (
            hmac.compare_digest(token.encode(), self.settings["token"].encode())
            and f"http://{headers.get('Host')}" == origin
            and headers.get("Origin", origin) == origin
            and headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
        ):
            raise web.HTTPError(403)

    def write_error(self, status_code: int, **details: Any) -> None:
        if status_code == 403:
            self.set_header("Content-Type", "text/plain")
            self.finish("Refused. Open the whole address that thermoskl review printed.")
        elif isinstance(error := details["exc_info"][1], ValueError | OSError):
            self.set_status(422)
            self.finish({"error": str(error)})
        else:
            self.finish({"error": f"A fault in thermoskl ({type(error).__name__}: {error})."})

    def log_exception(self, kind: Any, error: Any, traceback: Any) -> None:
        if not isinstance(error, web.HTTPError | ValueError | OSError):
            log.error("A fault in thermoskl", exc_info=error)


class Missing(Guarded):
    def prepare(self) -> None:
        super().prepare()
        raise web.HTTPError(404)


class Files(Guarded, web.StaticFileHandler):
    def get_content_type(self) -> str:
        return TYPES.get(Path(self.path).suffix) or super().get_content_type()


class Calls(Guarded):
    """Hands the page's requests to the desk. Edits wait their turn, and looking does not."""

    def initialize(self, desk: Desk, editor: Executor, stop: Callable[[], object]) -> None:
        self.desk, self.editor, self.stop = desk, editor, stop

    async def get(self, name: str) -> None:
        if name == "state":
            self.write(await _run(self.editor, self.desk.state))
        elif name == "spot":
            self.write(await _run(None, self.desk.spot, **self._query()))
        elif name == "on_photo":
            self.write(await _run(self.editor, self.desk.on_photo, **self._query()))
        elif name == "picture":
            kind, data = await _run(None, self.desk.picture, **self._query())
            self.set_header("Content-Type", kind)
            self.set_header("Cache-Control", "private, max-age=86400")
            self.write(data)
        elif name == "report.html":
            self.set_header("Content-Security-Policy", REPORT_POLICY)
            self.write((self.desk.folder / name).read_bytes())
        else:
            raise web.HTTPError(404)

    async def post(self, name: str) -> None:
        if name == "photo":
            values = self._query() | {"data": self.request.body}
        else:
            values = json.loads(self.request.body)
        await self.finish(await _run(self.editor, self.desk.act, name, values))
        if name == "finish":
            self.stop()

    def _query(self) -> dict[str, Any]:
        return {key: self.get_query_argument(key) for key in self.request.query_arguments}


async def serve(
    desk: Desk, editor: Executor, listener: socket, origin: str, token: str, ending: Future[None]
) -> None:
    """Answer under ``origin/token/`` until ``ending`` is cancelled.

    ``editor`` runs the edits, one at a time.
    """
    application = web.Application(
        [
            (r"/[^/]+/()", Files, {"path": str(STATIC), "default_filename": "page.html"}),
            (r"/[^/]+/static/(\w+\.\w+)", Files, {"path": str(STATIC)}),
            (r"/[^/]+/leaflet/(leaflet\.(?:js|css))", Files, {"path": leaflet.BASE_DIR}),
            (r"/[^/]+/([\w.]+)", Calls, {"desk": desk, "editor": editor, "stop": ending.cancel}),
        ],
        default_handler_class=Missing,
        log_function=lambda handler: None,
        origin=origin,
        token=token,
    )
    server = HTTPServer(application, max_buffer_size=MAX_UPLOAD)
    listener.setblocking(False)
    server.add_socket(listener)
    try:
        await asyncio.wrap_future(ending)
    finally:
        server.stop()
        await server.close_all_connections()


async def _run(executor: Executor | None, call: Callable[..., Any], /, *a: Any, **k: Any) -> Any:
    return await asyncio.get_running_loop().run_in_executor(executor, lambda: call(*a, **k))
