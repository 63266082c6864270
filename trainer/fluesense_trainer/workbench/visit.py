"""One request: what it asks for, in which language, and the page or the reply that it gets."""

import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic_core import to_json
from starlette.datastructures import QueryParams
from starlette.responses import HTMLResponse, Response

from fluesense.errors import InputError
from fluesense.messages import Language, _, said, text_of
from fluesense_trainer.report.numbers import amount, duration, percent
from fluesense_trainer.wording import for_templates
from fluesense_trainer.workbench.document import TomlFile
from fluesense_trainer.workbench.fields import as_list, as_typed
from fluesense_trainer.workbench.folder import Folder
from fluesense_trainer.workbench.history import OpenExport
from fluesense_trainer.workbench.labels import label, on_screen, title
from fluesense_trainer.workbench.memory import Memory
from fluesense_trainer.workbench.runs import Runs
from fluesense_trainer.workbench.toml_edit import lookup


@dataclass
class Workbench:
    folder: Folder
    runs: Runs
    # A year of 50 tags takes over a gigabyte, so few are kept.
    histories: Memory[OpenExport] = field(default_factory=lambda: Memory(2))
    replays: Memory[Any] = field(default_factory=lambda: Memory(2))


@dataclass(frozen=True)
class PageVisit:
    bench: Workbench
    path: str
    asked: QueryParams  # of the address and of the form
    language: Language
    is_navigation: bool  # the browser has nothing of the page yet

    @property
    def folder(self) -> Folder:
        return self.bench.folder

    def __getitem__(self, name: str) -> str:
        return self.asked.get(name, "")

    def number(self, name: str, default: float) -> float:
        try:
            return float(int(float(self[name]))) if self[name] else default
        except (ValueError, OverflowError):
            raise InputError(
                _("{name} = {text!r} is not a number", name=name, text=self[name][:80])
            ) from None

    def files(self, names: list[str] | None = None) -> list[Path]:
        if not (names := self.asked.getlist("file") if names is None else names):
            raise InputError(_("Choose at least one export"))
        return [self.folder.file(name) for name in dict.fromkeys(names)]

    def recipe(self) -> TomlFile:
        if not self["recipe"].lower().endswith(".toml"):
            raise InputError(_("{name} is not a recipe", name=self["recipe"][:80]))
        return TomlFile.read(self.folder.file(self["recipe"]))

    def say(self, text: Any, near: str = "") -> str:
        """In the user's language, and with fields and files named as the page names them."""
        text = text_of(text) if isinstance(text, Exception) else text
        return on_screen(text, self.language, near).replace(f"{self.folder.root}{os.sep}", "")

    def html(self, template: str, /, **facts: Any) -> str:
        own_words = for_templates(lambda message: said(message, self.language))
        return _templates().get_template(template).render(visit=self, say=self.say, **own_words, **facts)

    def page(self, template: str, status: int = 200, /, **facts: Any) -> Response:
        return HTMLResponse(self.html(template, **facts).encode(errors="replace"), status)


def link(path: str, **asked: Any) -> str:
    query = urlencode({name: value for name, value in asked.items() if value}, doseq=True)
    return f"{path}?{query}" if query else path


def reply(status: int = 200, **facts: Any) -> Response:
    return Response(to_json(facts, inf_nan_mode="null"), status, media_type="application/json")


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("fluesense_trainer.workbench", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"link": link, "lookup": lookup, "label_of": label, "title_of": title}
    environment.filters |= {"amount": amount, "percent": percent, "duration": duration}
    environment.filters |= {"typed": as_typed, "listed": as_list}
    environment.filters["zip"] = lambda *lists: list(zip(*lists, strict=True))
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False}
    return environment
