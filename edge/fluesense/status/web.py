"""The HTTP side of one connection. Imported with the first visitor, so it never delays the first scan."""

import socket
from collections.abc import Callable, Collection
from functools import cache
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs, urlsplit

from pydantic_core import to_json

from fluesense.status.facts import health_of, state_of
from fluesense.status.trends import SPANS_S

if TYPE_CHECKING:
    from fluesense.status.server import StatusServer

Reply = tuple[HTTPStatus, str, bytes]

MAX_TRENDS = 64
TEXT = "text/plain; charset=utf-8"
ASSETS = {
    "/": ("page.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    **{f"/{name}.js": (f"{name}.js", "text/javascript") for name in ("page", "chart", "words")},
}
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_our_name(header: str, names: Collection[str]) -> bool:
    """A foreign web page can point its own name at us and read us, but it cannot pose as an address."""
    try:
        host = (urlsplit(f"//{header}").hostname or "").removesuffix(".")
        return host in names or ip_address(host) is not None
    except ValueError:
        return False


@cache
def _asset(name: str) -> bytes:
    return files("fluesense.status").joinpath("assets", name).read_bytes()


def _json(content: Any, status: HTTPStatus = HTTPStatus.OK) -> Reply:
    return status, "application/json", to_json(content, inf_nan_mode="null")


class Visit(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(
        self, connection: socket.socket, page: "StatusServer", served: Callable[[socket.socket], None]
    ) -> None:
        self.page, self._served = page, served
        super().__init__(connection, ("", 0), page)  # type: ignore[arg-type]

    def version_string(self) -> str:
        return "Fluesense"

    def log_message(self, format: str, *args: Any) -> None:
        """An open page asks every second, which would drown the gateway's log."""

    def do_GET(self) -> None:
        status, kind, body = self._reply()
        self.send_response(status)
        for name, value in (HEADERS | {"Content-Type": kind, "Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        if self.headers.get("Content-Length", "0") != "0" or "Transfer-Encoding" in self.headers:
            self.send_header("Connection", "close")  # its unread body must not pass for the next request
        if status == HTTPStatus.METHOD_NOT_ALLOWED:
            self.send_header("Allow", "GET, HEAD")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)
        self._served(self.connection)

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def _reply(self) -> Reply:
        page = self.page
        path, _, query = self.path.partition("?")
        if not is_our_name(self.headers.get("Host", "localhost"), page.names):
            remedy = b"Use the gateway's IP address, or add this host name to `names` in [status].\n"
            return HTTPStatus.FORBIDDEN, TEXT, remedy
        if self.command not in ("GET", "HEAD"):
            return HTTPStatus.METHOD_NOT_ALLOWED, TEXT, b"This page is read-only.\n"
        if path in ASSETS:
            name, kind = ASSETS[path]
            return HTTPStatus.OK, f"{kind}; charset=utf-8", _asset(name)
        if path == "/state.json":
            about = {"title": page.title, "speed": page.speed, "uptime_s": page.clock_s() / page.speed}
            return _json(about | state_of(page.feed))
        if path == "/trends":
            return self._trends(query)
        if path == "/health":
            health = health_of(page.feed)
            return _json(health, HTTPStatus(503 if health["status"] == "failing" else 200))
        if path == "/metrics":
            from fluesense.status.metrics import Metrics

            return HTTPStatus.OK, "text/plain; version=0.0.4; charset=utf-8", Metrics(page.feed).text()
        return HTTPStatus.NOT_FOUND, TEXT, b"There are /, /state.json, /health and /metrics.\n"

    def _trends(self, query: str) -> Reply:
        trends = self.page.trends
        try:
            asked = parse_qs(query, max_num_fields=MAX_TRENDS + 1)
            span_s, places = int(asked["span"][0]), [int(place) for place in asked["sensor"]]
        except (KeyError, ValueError):
            span_s, places = 0, []
        if span_s not in SPANS_S or not all(0 <= place < trends.sensors for place in places):
            remedy = f"Give a span of {SPANS_S} and up to {MAX_TRENDS} sensors: ?span=600&sensor=0&sensor=1\n"
            return HTTPStatus.BAD_REQUEST, TEXT, remedy.encode()
        rows = trends.read(self.page.clock_s(), span_s, places)
        return HTTPStatus.OK, "application/octet-stream", rows.tobytes()
