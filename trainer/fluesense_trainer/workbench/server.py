"""The web server: which address leads to which page, and what becomes of an error."""

import socket
from collections.abc import Awaitable, Callable
from importlib.resources import files
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from fluesense.config import MAX_CONFIG_BYTES
from fluesense.errors import InputError
from fluesense.messages import Language, _
from fluesense_trainer.workbench.document import Conflict
from fluesense_trainer.workbench.folder import TOO_LARGE, Folder
from fluesense_trainer.workbench.guard import guarded
from fluesense_trainer.workbench.pages import catalyst, data, gateway, paste, recipe, runs, start, trial
from fluesense_trainer.workbench.runs import Runs
from fluesense_trainer.workbench.visit import PageVisit, Workbench, reply

Handler = Callable[[PageVisit], Response]

PAGES: dict[str, Handler] = {
    "/": start.show,
    "/data": data.show,
    "/data/trend": data.trend,
    "/data/dirt": data.dirt,
    "/recipe": recipe.show,
    "/runs": runs.show,
    "/runs/report": runs.report,
    "/verify": trial.show_verify,
    "/what-if": trial.show_what_if,
    "/audit": trial.show_audit,
    "/replay/trend": trial.trend,
    "/gateway": gateway.show,
    "/gateway.zip": gateway.download,
    "/catalyst": catalyst.show,
}
# Whatever writes is here, and is taken only as a POST.
ACTIONS: dict[str, Handler] = {
    "/open": start.open_exports,
    "/simulate": start.simulate,
    "/recipe/edit": recipe.edit,
    "/recipe/formula": recipe.add_formula,
    "/recipe/formula/delete": recipe.delete_formula,
    "/recipe/text": recipe.rewrite,
    "/recipe/exports": recipe.choose_exports,
    "/recipe/draft": recipe.draft,
    "/recipe/copy": recipe.copy,
    "/runs/start": runs.start,
    "/runs/again": runs.again,
    "/runs/cancel": runs.cancel,
    "/gateway/add": gateway.add_run,
    "/gateway/edit": gateway.edit,
    "/gateway/text": gateway.rewrite,
    "/gateway/map": gateway.write_map,
    "/gateway/paste": paste.preview_or_apply,
    "/catalyst/simulate": catalyst.simulate,
}


class TooLarge(InputError):
    """More was sent than the workbench takes."""


STATUSES: dict[type, int] = {Conflict: 409, TooLarge: 413}


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(
            _("--port {port}: this port is taken or not allowed; leave it out for a free one", port=port)
        ) from error


def server_for(root: Path) -> uvicorn.Server:
    options = uvicorn.Config(
        make_app(root),
        log_level="warning",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(options)


def make_app(root: Path) -> ASGIApp:
    folder = Folder(root)
    app = Starlette(
        routes=[
            *(Route(path, _endpoint(handler)) for path, handler in PAGES.items()),
            *(Route(path, _endpoint(handler), methods=["POST"]) for path, handler in ACTIONS.items()),
            Route("/upload", _upload, methods=["POST"]),
            Route("/plotly.js", _plotly),
            Mount("/assets", StaticFiles(packages=[("fluesense_trainer.workbench", "assets")])),
        ],
        exception_handlers={InputError: _refuse, OSError: _refuse, ClientDisconnect: _refuse},
    )
    app.state.bench = Workbench(folder, Runs(folder))
    return guarded(app)


def _visit(request: Request, form: bytes = b"") -> PageVisit:
    asked = QueryParams([*request.query_params.multi_items(), *QueryParams(form).multi_items()])
    wish = (
        asked.get("lang") or request.cookies.get("fluesense_lang") or request.headers.get("accept-language")
    )
    language: Language = "zh" if (wish or "").lower().startswith("zh") else "en"
    return PageVisit(
        request.app.state.bench,
        request.url.path,
        asked,
        language,
        request.headers.get("sec-fetch-mode") == "navigate",
    )


def _endpoint(handler: Handler) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        form = bytearray()
        async for chunk in request.stream():
            form += chunk
            if len(form) > MAX_CONFIG_BYTES:
                raise TooLarge(
                    _("This text is over the limit of {limit} MB", limit=MAX_CONFIG_BYTES // 10**6)
                )
        visit = _visit(request, bytes(form))
        response = await run_in_threadpool(handler, visit)
        if visit["lang"]:
            response.set_cookie("fluesense_lang", visit.language, 365 * 86400, samesite="strict")
        return response

    return endpoint


async def _upload(request: Request) -> Response:
    """The body is the file, and goes to disk as it comes."""
    visit, stored = _visit(request), list[Path]()
    limit = visit.folder.upload_limit()
    too_large = TooLarge(TOO_LARGE(name=visit["name"], limit=limit // 10**6))
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    with visit.folder.receiving(visit["name"], stored) as stream:
        async for chunk in request.stream():
            if stream.tell() + len(chunk) > limit:
                raise too_large
            stream.write(chunk)
    return reply(name=visit.folder.name(stored[0]))


def _plotly(_: Request) -> Response:
    script = files("plotly").joinpath("package_data", "plotly.min.js")
    return FileResponse(str(script), media_type="text/javascript", headers={"cache-control": "max-age=86400"})


def _refuse(request: Request, error: Exception) -> Response:
    visit, status = _visit(request), STATUSES.get(type(error), 400)
    if "text/html" in request.headers.get("accept", ""):
        return visit.page("refused.html", status, error=error)
    return reply(status, error=visit.say(error), conflict=isinstance(error, Conflict))
