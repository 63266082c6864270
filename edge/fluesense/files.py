"""Writing a file so that a failure or a power cut leaves the old one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fluesense.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose content takes the place of `path` only if the block ends without an error."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file in it")
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        stream = draft.open("wb")
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}); check its folder") from error
    try:
        with stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_limited(path: Path, limit_bytes: int, what: str) -> bytes:
    """A whole file, refused when it is far larger than any real `what`."""
    try:
        with path.open("rb") as stream:
            content = stream.read(min(limit_bytes, os.fstat(stream.fileno()).st_size or limit_bytes) + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read this {what} ({error.strerror}); check the path") from error
    if len(content) > limit_bytes:
        raise InputError(
            f"{path}: over the limit of {limit_bytes:,} bytes for a {what}; is it the right file?"
        )
    return content
