"""A recipe or a site file on disk, which an editor or another tab may change at any time."""

import hashlib
import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from fluesense.config import MAX_CONFIG_BYTES, encoding_of
from fluesense.errors import InputError
from fluesense.files import read_limited, replacing
from fluesense.messages import _
from fluesense.toml_text import as_meant, syntax_fault
from fluesense_trainer.workbench.toml_edit import parsed, with_plain_comments


class Conflict(InputError):
    """The page showed an earlier version of the file."""


@dataclass(frozen=True)
class TomlFile:
    path: Path
    content: bytes

    @classmethod
    def read(cls, path: Path) -> "TomlFile":
        return cls(path, read_limited(path, MAX_CONFIG_BYTES, _("file")))

    @property
    def version(self) -> str:
        return hashlib.sha256(self.content).hexdigest()[:16]

    @cached_property
    def text(self) -> str:
        # Strictly, since what was replaced here would be lost at the next save.
        try:
            return as_meant(with_plain_comments(self.content.decode(encoding_of(self.content) or "utf-8")))
        except UnicodeDecodeError as error:
            raise InputError(_("{name} is not text; save it as UTF-8", name=self.path.name)) from error

    @cached_property
    def values(self) -> dict[str, Any]:
        try:
            return parsed(self.text)
        except tomllib.TOMLDecodeError as error:
            raise InputError(syntax_fault(self.path.name, self.text, error)) from error
        except ValueError as error:
            raise InputError(_("{place}: {fault}", place=self.path.name, fault=error)) from error

    def seen_as(self, version: str) -> "TomlFile":
        if version != self.version:
            raise Conflict(
                _(
                    "{name} was changed elsewhere, so this was not saved. Look at that change, and enter "
                    "yours again.",
                    name=self.path.name,
                )
            )
        return self

    def save(self, text: str) -> None:
        content = text.replace("\n", "\r\n" if b"\r\n" in self.content else "\n").encode()
        if content != self.content:
            with replacing(self.path) as stream:
                stream.write(content)
                TomlFile.read(self.path).seen_as(self.version)  # as late as can be: a draft takes seconds
