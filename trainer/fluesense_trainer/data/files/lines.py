"""A text file as blocks of whole lines in UTF-8, so that memory does not grow with its size."""

import codecs
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, BinaryIO

from fluesense.config import encoding_of
from fluesense.errors import InputError
from fluesense.messages import _
from fluesense_trainer.data.files.markup import as_tab_separated, is_markup
from fluesense_trainer.data.limits import MAX_LINE_BYTES, check_packing

SAMPLE_BYTES = 8192
Opener = Callable[[], AbstractContextManager[Any]]


def _encoding(place: str, chunk: bytes) -> str:
    """Judged where the first letter outside ASCII stands, since digits tell nothing."""
    first = next(re.finditer(rb"[\x80-\xff]", chunk)).start()
    if (encoding := encoding_of(chunk[max(first - 64, 0) :][:SAMPLE_BYTES])) is None:
        raise InputError(
            _(
                "{place}: not text in a known encoding; export it as CSV, or set one, such as encoding = "
                '"big5"',
                place=place,
            )
        )
    return encoding


def line_blocks(
    place: str, opener: Opener, packed_bytes: int, encoding: str | None, block_bytes: int
) -> Iterator[bytes]:
    with opener() as stream:
        start = stream.peek(256)[:256]
        if start.startswith(codecs.BOM_UTF8):
            encoding = "utf-8"  # our own files, whatever the recipe says
        chunks = _in_utf_8(place, stream, packed_bytes, encoding, block_bytes)
        if is_markup(start):
            yield from as_tab_separated(place, chunks)
        else:
            yield from _whole_lines(place, chunks)


def _in_utf_8(
    place: str, stream: BinaryIO, packed_bytes: int, encoding: str | None, block_bytes: int
) -> Iterator[bytes]:
    decoder, unpacked = None, 0
    while chunk := stream.read(block_bytes):
        at_start, unpacked = not unpacked, unpacked + len(chunk)
        check_packing(place, packed_bytes, unpacked)
        if decoder is None and (encoding or not chunk.isascii()):
            decoder = codecs.getincrementaldecoder(encoding or _encoding(place, chunk))("replace")
        if decoder:
            try:
                chunk = decoder.decode(chunk).encode(errors="replace")
            except UnicodeError as error:
                raise InputError(
                    _(
                        "{place}: not {encoding} ({cause}); correct the key encoding",
                        place=place,
                        encoding=encoding,
                        cause=error,
                    )
                ) from error
        yield chunk.removeprefix(codecs.BOM_UTF8) if at_start else chunk


def _whole_lines(place: str, chunks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        if chunk.find(b"\n", 0, len(chunk) - 1) < 0:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        end = chunk.rfind(b"\n") + 1
        if end:
            yield b"".join((rest, memoryview(chunk)[:end]))
        rest = chunk[end:] if end else rest + chunk
        if len(rest) > MAX_LINE_BYTES:
            raise InputError(
                _(
                    "{place}: a line is over the limit of {most:,} bytes; is this an export of a table?",
                    place=place,
                    most=MAX_LINE_BYTES,
                )
            )
    # DOS ends a file with Ctrl-Z, and a logger that loses power leaves zeros.
    if rest := rest.rstrip(b"\x1a\0"):
        yield rest + b"\n"
