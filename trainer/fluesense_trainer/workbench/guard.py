"""Lets in only the workbench's own pages, although any site that the user visits can address loopback."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fluesense.messages import _

# Any other name that leads here is somebody's DNS record, and would make their pages our origin.
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?", re.IGNORECASE)
HEADERS = {
    # Plotly writes its styles inline.
    "content-security-policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


def refusal(headers: Headers) -> str | None:
    host = headers.get("host", "")
    if not OWN_HOST.fullmatch(host):
        return _("The workbench answers only to 127.0.0.1 and localhost.")
    own = f"http://{host}"
    if (
        headers.get("origin", own) != own
        or not headers.get("referer", f"{own}/").startswith(f"{own}/")
        or headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    ):
        return _("The workbench answers no other site. Type its address into the address bar.")
    return None


def guarded(app: ASGIApp) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        why = refusal(Headers(scope=scope))
        await (PlainTextResponse(why, 403) if why else app)(scope, receive, send_with_headers)

    return guard
