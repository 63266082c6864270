"""The user's folder. Every name that a page sends becomes a path here, and nowhere else."""

import filecmp
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path, PureWindowsPath
from threading import RLock
from typing import BinaryIO
from uuid import uuid4

from fluesense.errors import InputError
from fluesense.messages import Template, _

EXPORT_SUFFIXES = (
    *(".csv", ".tsv", ".txt", ".dat", ".zip", ".gz", ".parquet"),
    *(".xls", ".xlsx", ".xlsm", ".xlsb", ".ods", ".htm", ".xml"),
)
MAX_UPLOAD_BYTES = 4_000_000_000
MAX_NAME_BYTES = 200
RUNS, GATEWAY = "runs", "gateway"

TOO_LARGE = Template(
    "{name} is over the limit of {limit:,} MB for an upload; copy it into the folder yourself"
)


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.lock = RLock()  # from looking at a file to writing it

    def path(self, name: str) -> Path:
        """Names are held to Windows' rules everywhere, so that a folder can be copied there."""
        if not all(map(_is_plain, name.split("/"))) or not self.holds(self.root / name):
            raise InputError(
                _(
                    "{name!r} is not a plain name inside the workbench's folder; rename the file, or copy "
                    "it there",
                    name=name[:MAX_NAME_BYTES],
                )
            )
        return self.root / name

    def file(self, name: str) -> Path:
        if not (path := self.path(name)).is_file():
            raise InputError(_("{name} is no longer in the folder", name=name))
        return path

    def holds(self, path: Path) -> bool:
        return path.resolve().is_relative_to(self.root)

    def name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def files(self, *suffixes: str) -> list[Path]:
        """In the folder and in those directly within it, but for the workbench's own."""
        found = [*self.root.glob("*"), *self.root.glob("*/*")]
        return sorted(
            path
            for path in found
            if path.suffix.lower() in suffixes
            and path.parent not in (self.root / RUNS, self.root / GATEWAY)
            and all(map(_is_plain, path.relative_to(self.root).parts))
            and path.is_file()
            and self.holds(path)
        )

    def exports(self) -> list[Path]:
        return self.files(*EXPORT_SUFFIXES)

    def upload_limit(self) -> int:
        return min(MAX_UPLOAD_BYTES, shutil.disk_usage(self.root).free // 2)

    @contextmanager
    def receiving(self, name: str, stored: list[Path]) -> Iterator[BinaryIO]:
        """Adds to `stored` where the file ends up: under another name, if another file has this one."""
        path = self.path(name)
        if path.suffix.lower() not in EXPORT_SUFFIXES or "/" in name:
            raise InputError(
                _(
                    "{name} is not an export; those end in {suffixes}",
                    name=name,
                    suffixes=" ".join(EXPORT_SUFFIXES),
                )
            )
        part = self.root / f".{uuid4().hex}.part"
        try:
            with part.open("xb") as stream:
                yield stream
            with self.lock:
                is_known = path.is_file() and filecmp.cmp(part, path, shallow=False)
                stored.append(path if is_known else part.rename(unused(path)))
        finally:
            part.unlink(missing_ok=True)


def unused(path: Path) -> Path:
    """This path, or the first like it that nothing has."""
    others = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return path if _is_free(path) else next(filter(_is_free, others))


def as_file_name(text: str) -> str:
    """For a tag's name, which may hold anything."""
    name = re.sub(r"[^\w-]+", "_", text)[:40].strip("_-")
    return name if _is_plain(name) else f"model{name}"


def _is_free(path: Path) -> bool:
    return not path.exists() and not path.is_symlink()


def _is_plain(part: str) -> bool:
    return (
        bool(re.fullmatch(r'(?!\.)[^\x00-\x1f\ud800-\udfff\\/:*?"<>|]+(?<![. ])', part))
        and len(part.encode()) <= MAX_NAME_BYTES
        and not PureWindowsPath(part).is_reserved()
    )
