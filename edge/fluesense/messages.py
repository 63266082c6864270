"""What the product tells its user. The code has the English, and the gettext catalogue the Chinese.

A message is translated when it is shown, not when it is made: one gateway serves pages in both languages.
"""

import gettext
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

Language = Literal["en", "zh"]


@dataclass(frozen=True)
class Template:
    """A text whose values come later. Calling it with them gives a `Message`."""

    text: str
    context: str = ""
    key: str = ""  # its name in M.json, which outlasts a change of wording

    def __call__(self, /, **values: Any) -> "Message":
        return Message(self, values)

    def translated(self, language: Language) -> str:
        return translated(self.text, language, self.context)


class Message(str):
    """As a string it is the English sentence. A value may itself be a message, or an error."""

    template: Template
    values: dict[str, Any]

    def __new__(cls, template: Template, values: dict[str, Any]) -> "Message":
        values = {
            name: text_of(each) if isinstance(each, Exception) else each for name, each in values.items()
        }
        message = super().__new__(cls, template.text.format(**values))
        message.template, message.values = template, values
        return message

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.template, self.values

    def __add__(self, other: str) -> "Message":
        return joined([self, other], "")

    def __radd__(self, other: str) -> "Message":
        return joined([other, self], "")

    @property
    def key(self) -> str:
        return self.template.key or self.template.text


def _(text: str, /, **values: Any) -> Message:
    """`text` is a literal, with its fields as `str.format` takes them."""
    return Template(text)(**values)


def in_context(context: str, text: str, /, **values: Any) -> Message:
    """For an English text that has another translation elsewhere."""
    return Template(text, context)(**values)


@dataclass(frozen=True)
class _Stored(Template):
    chinese: str = ""

    def translated(self, language: Language) -> str:
        return self.text if language == "en" else self.chinese


def stored(english: str, chinese: str, key: str = "") -> Message:
    """A message that a file holds in both languages, perhaps from another release."""
    english, chinese = (each.replace("{", "{{").replace("}", "}}") for each in (english, chinese))
    return _Stored(english, key=key, chinese=chinese)()


COMMA = in_context("between the items of a list", ", ")


def joined(items: Iterable[object], separator: str = COMMA) -> Message:
    """Names or messages in a row. Unlike `str.join`, it keeps their translations."""
    values = {f"item{place}": item for place, item in enumerate(items)}
    fields = "{separator}".join(f"{{{name}}}" for name in values)
    return _Stored(fields, key="list", chinese=fields)(separator=separator, **values)


def text_of(error: Exception) -> str:
    """Unlike `str`, it keeps the translation of an error's message."""
    return error.args[0] if error.args and isinstance(error.args[0], Message) else str(error)


def said(text: Any, language: Language) -> Any:
    """A message in that language. Anything else, such as a tag's name, is returned as it is."""
    if language == "en" or not isinstance(text, Message):
        return text
    values = {name: said(value, language) for name, value in text.values.items()}
    return text.template.translated(language).format(**values)


def translated(text: str, language: Language, context: str = "") -> str:
    """The catalogue's entry as it stands, with its fields unfilled."""
    catalogue = _catalogue(language)
    return catalogue.pgettext(context, text) if context else catalogue.gettext(text)


@cache
def _catalogue(language: Language) -> gettext.NullTranslations:
    return gettext.translation("fluesense", Path(__file__).with_name("locale"), [language], fallback=True)
