"""The pieces of the report's page. A message goes in in both languages, and any other text as text."""

import re
from collections.abc import Iterable, Sequence
from html import escape

from fluesense.messages import Message, said

_TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d")


class Html(str):
    """Markup. Any other text is escaped on its way in."""


def html(content: object) -> str:
    if isinstance(content, Message):
        return "".join(f'<span lang="{each}">{_text(said(content, each))}</span>' for each in ("en", "zh"))
    return content if isinstance(content, Html) else _text(str(content))


def _text(text: str) -> str:
    return _TIME.sub(r"<time>\g<0></time>", escape(text))


def tag(name: str, *content: object, kind: str = "", **attributes: object) -> Html:
    named = {"class": kind or None} | attributes
    given = "".join(f' {key}="{escape(str(value))}"' for key, value in named.items() if value is not None)
    return Html(f"<{name}{given}>{''.join(map(html, content))}</{name}>")


def table(headings: Sequence[object], rows: Iterable[Sequence[object]], words: Sequence[int] = (0,)) -> Html:
    """The columns `words` may wrap, and the others hold numbers. On a phone each number has its heading."""

    def cell(name: str, place: int, *content: object) -> Html:
        return tag(name, *content, kind="words" * (place in words))

    def row(cells: Sequence[object]) -> Html:
        labels = [tag("small", each) if at not in words else "" for at, each in enumerate(headings)]
        return tag("tr", *(cell("td", at, labels[at], each) for at, each in enumerate(cells)))

    head = tag("thead", tag("tr", *(cell("th", *each) for each in enumerate(headings))))
    return tag("table", head, tag("tbody", *map(row, rows)))
