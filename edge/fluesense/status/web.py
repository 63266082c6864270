"""The HTTP side of one connection. Imported with the first visitor, so it never delays the first scan."""

import socket
from collections.abc import Callable, Collection
from functools import cache
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from ipaddress import ip_address
from time import perf_counter
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs, urlsplit

from pydantic_core import to_json

from fluesense.messages import Language
from fluesense.status import page_words
from fluesense.status.facts import health_of, state_of
from fluesense.storage.layout import LAST_TIME_S

if TYPE_CHECKING:
    from fluesense.status.server import StatusServer

Reply = tuple[HTTPStatus, str, bytes]

MAX_TRENDS = 64
SCRIPTS = ("page", "cards", "answers", "chart", "dom", "events", "pumps", "span", "words")
TEXT = "text/plain; charset=utf-8"
ASSETS = {
    "/": ("page.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    **{f"/{name}.js": (f"{name}.js", "text/javascript") for name in SCRIPTS},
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
        if path == "/page_words.js":
            return HTTPStatus.OK, "text/javascript; charset=utf-8", page_words.script()
        asked = parse_qs(query)
        language: Language = "zh" if asked.get("lang") == ["zh"] else "en"
        if path == "/state.json":
            about = {"title": page.title, "speed": page.speed, "uptime_s": perf_counter() - page.started}
            return _json(about | state_of(page.feed, language))
        if path in ("/trends", "/events.json"):
            return self._past(path, asked, language)
        if path == "/health":
            health = health_of(page.feed)
            return _json(health, HTTPStatus(503 if health["status"] == "failing" else 200))
        if path == "/metrics":
            from fluesense.status.metrics import Metrics

            return HTTPStatus.OK, "text/plain; version=0.0.4; charset=utf-8", Metrics(page.feed).text()
        return HTTPStatus.NOT_FOUND, TEXT, b"There are /, /state.json, /events.json, /health and /metrics.\n"

    def _past(self, path: str, asked: dict[str, list[str]], language: Language) -> Reply:
        names, past = list(self.page.feed.site.sensors), self.page.past
        try:
            since_s, until_s = float(asked["since"][0]), float(asked["until"][0])
            # By place, since 64 long names would not fit in an address.
            chosen = list(
                dict.fromkeys(names[range(len(names)).index(int(at))] for at in asked.get("sensor", ()))
            )
            fits = 0 <= since_s < until_s < LAST_TIME_S and (path == "/trends") <= len(chosen) <= MAX_TRENDS
        except (KeyError, ValueError):
            fits = False
        if not fits:
            remedy = f"Give Unix times, and up to {MAX_TRENDS} sensors: ?since=0&until=2e9&sensor=0\n"
            return HTTPStatus.BAD_REQUEST, TEXT, remedy.encode()
        if path == "/trends":
            return _json(past.trends(chosen, since_s, until_s))
        return _json(past.events(chosen, since_s, until_s, language))
