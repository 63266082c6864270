"""Writing a file so that a failure or a power cut leaves the old one whole."""

import errno
import glob
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from fluesense.errors import InputError, strerror
from fluesense.messages import _

SHARING_WAIT_S = 3.0
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

T = TypeVar("T")


def when_free(action: Callable[[], T]) -> T:
    """Waits out a refusal: Windows neither replaces a file that is open, nor opens one being replaced."""
    give_up = time.monotonic() + SHARING_WAIT_S
    while True:
        try:
            return action()
        except PermissionError:
            if time.monotonic() > give_up:
                raise
        time.sleep(0.01)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose content takes the place of `path` only if the block ends without an error."""
    if path.is_dir():
        raise InputError(_("{path}: is a folder; name a file in it", path=path))
    # Not the process id, which threads share, and so may two containers or two PCs on one share.
    part = path.with_name(f".{path.name}.{os.urandom(6).hex()}.part")
    try:
        stream = part.open("xb")
    except OSError as error:
        raise InputError(
            _("{path}: cannot be written ({cause}); check its folder", path=path, cause=strerror(error))
        ) from error
    try:
        with stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        try:
            when_free(lambda: part.replace(path))
        except PermissionError as error:
            raise InputError(
                _(
                    "{path}: cannot be replaced ({cause}); close the program that has it open, or check "
                    "that it is not read-only",
                    path=path,
                    cause=strerror(error),
                )
            ) from error
    except OSError as error:
        if error.filename or error.errno not in _NO_ROOM:
            raise
        raise InputError(
            _("{path}: cannot be written ({cause}); make room on its disk", path=path, cause=strerror(error))
        ) from error
    finally:
        part.unlink(missing_ok=True)


def remove_parts(path: Path) -> None:
    """What a killed `replacing` left. Only for a writer that knows itself to be the only one."""
    for part in path.parent.glob(f".{glob.escape(path.name)}.*.part"):
        with suppress(OSError):
            part.unlink()


def stamp(path: Path) -> tuple[int, int, int] | None:
    """Changes whenever the file is saved; None while there is none."""
    with suppress(OSError):
        status = path.stat()
        return status.st_mtime_ns, status.st_size, status.st_ino
    return None


def read_limited(path: Path, limit_bytes: int, what: str) -> bytes:
    """A whole file, refused when it is far larger than any real `what`."""
    try:
        if path.is_dir():  # for which Windows says "Permission denied"
            raise InputError(
                _("{path}: cannot read this {what} (it is a folder); check the path", path=path, what=what)
            )
        with when_free(lambda: path.open("rb")) as stream:
            content = stream.read(min(limit_bytes, os.fstat(stream.fileno()).st_size or limit_bytes) + 1)
    except OSError as error:
        # Notepad adds .txt to a name, and Explorer hides it.
        saved_as = Path(f"{path}.txt")
        is_misnamed = isinstance(error, FileNotFoundError) and saved_as.is_file()
        remedy = (
            _("it was saved as {name}, so rename it", name=saved_as.name)
            if is_misnamed
            else _("check the path")
        )
        raise InputError(
            _(
                "{path}: cannot read this {what} ({cause}); {remedy}",
                path=path,
                what=what,
                cause=strerror(error),
                remedy=remedy,
            )
        ) from error
    if len(content) > limit_bytes:
        raise InputError(
            _(
                "{path}: over the limit of {limit_bytes:,} bytes for a {what}; is it the right file?",
                path=path,
                limit_bytes=limit_bytes,
                what=what,
            )
        )
    return content
