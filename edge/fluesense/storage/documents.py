"""The small JSON files of the data folder, and its locks."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel

from fluesense.errors import InputError
from fluesense.files import replacing

FORMAT_VERSION = 1


class TooNew(InputError):
    def __init__(self, path: Path, version: int) -> None:
        super().__init__(f"{path}: has format {version}, from a newer Fluesense; upgrade this one")


class Document(BaseModel):
    FILE: ClassVar[str]
    format: int = FORMAT_VERSION

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Empty if it is absent or damaged."""
        try:
            content = json.loads((folder / cls.FILE).read_bytes())
            if (version := int(content["format"])) <= FORMAT_VERSION:
                return cls.model_validate(content)
        except (OSError, ValueError, LookupError, TypeError):
            return cls()
        raise TooNew(folder / cls.FILE, version)

    def save(self, folder: Path) -> None:
        with replacing(folder / self.FILE) as stream:
            stream.write(self.model_dump_json(indent=1).encode())

    @classmethod
    def remove_drafts(cls, folder: Path) -> None:
        """What a killed writer left. Only for the holder of the lock that guards this file."""
        for draft in folder.glob(f".{cls.FILE}.*.part"):
            draft.unlink(missing_ok=True)


@contextmanager
def lock(path: Path, wait_s: float) -> Iterator[bool]:
    """Whether it was free. SQLite's lock works on every system, and ends with its process."""
    with closing(sqlite3.connect(path, timeout=wait_s, isolation_level=None)) as connection:
        try:
            connection.execute("PRAGMA journal_mode = OFF")
            connection.execute("BEGIN EXCLUSIVE")
            free = True
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            free = False
        yield free
