"""The small JSON files of the data folder."""

import json
from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel

from fluesense.errors import InputError, strerror
from fluesense.files import remove_parts, replacing, when_free
from fluesense.messages import _


class TooNew(InputError):
    def __init__(self, path: Path, version: int) -> None:
        super().__init__(
            _(
                "{path}: has format {version}, from a newer Fluesense; upgrade this one",
                path=path,
                version=version,
            )
        )


class Document(BaseModel):
    """Each format so far has only added fields, so an older file opens with their defaults."""

    FILE: ClassVar[str]
    FORMAT: ClassVar[int] = 1

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Empty if it is absent or damaged. A failed read says nothing of its content, and raises."""
        return cls.intact(folder / cls.FILE) or cls()

    @classmethod
    def intact(cls, path: Path) -> Self | None:
        try:
            content = json.loads(when_free(path.read_bytes))
            if (version := int(content["format"])) <= cls.FORMAT:
                return cls.model_validate(content)
        except (FileNotFoundError, NotADirectoryError, ValueError, OverflowError, LookupError, TypeError):
            return None
        except OSError as error:
            raise InputError(
                _(
                    "{path}: cannot be read ({cause}); check it and try again",
                    path=path,
                    cause=strerror(error),
                )
            ) from error
        raise TooNew(path, version)

    def save(self, folder: Path) -> None:
        """Only for the holder of the lock that guards this file."""
        self.write(folder / self.FILE)

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)  # somebody may have deleted it to make room
        remove_parts(path)
        content = {"format": self.FORMAT} | self.model_dump(mode="json")
        with replacing(path) as stream:
            stream.write(json.dumps(content, indent=1).encode())
