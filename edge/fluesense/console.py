"""The terminal: its language, aligned tables, and the wildcards and UTF-8 that Windows leaves to us."""

import codecs
import glob
import io
import logging
import os
import stat
import sys
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

import click

from fluesense.messages import Language, said


def language() -> Language:
    """That of the running command, from its --language."""
    context = click.get_current_context(silent=True)
    return context.meta.get("language", "en") if context else "en"


def echo(*lines: object, err: bool = False) -> None:
    """For people. JSON and CSV, which are for programs, never pass through here."""
    for line in lines:
        click.echo(said(line, language()), err=err)


class Translating(logging.Filter):
    """Puts log records into the command's language, whichever thread makes them."""

    def __init__(self) -> None:
        super().__init__()
        self._language = language()

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg = said(record.msg, self._language)
        if isinstance(record.args, tuple):
            record.args = tuple(said(each, self._language) for each in record.args)
        return True


def expand_wildcards(command: click.Command, words: list[str]) -> list[str]:
    """Only in a list of files. The value of an option is the command's to interpret."""
    if not any(each.nargs == -1 for each in command.params):
        return words
    options = (each for each in command.params if isinstance(each, click.Option))
    take_a_value = {name for option in options if not option.is_flag for name in option.opts}
    expanded = []
    for before, word in zip(["", *words], words, strict=False):
        expanded += [word] if before in take_a_value or word.startswith("-") else matching(word)
    return expanded


def matching(word: str) -> list[str]:
    """The files that a word names. One that names none stays, for its reader to refuse."""
    if os.path.lexists(word):
        return [word]
    # Brackets are common in the names of folders, and no wildcard on Windows.
    return sorted(glob.glob(word.replace("[", "[[]"))) or [word]  # noqa: PTH207 - it may be absolute


def set_up_output() -> None:
    """So that no character ends a command, and a recipe or JSON that is saved with `>` says the same."""
    codecs.register_error("toml_escapes", _escape)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=_readers_encoding(stream), errors="toml_escapes")


def _readers_encoding(stream: io.TextIOWrapper) -> str:
    with suppress(OSError):
        mode = os.fstat(stream.fileno()).st_mode
        if stat.S_ISREG(mode):
            return "utf-8"
        if stat.S_ISFIFO(mode) and sys.platform == "win32":
            # PowerShell's `>` is a pipe, which it decodes by the console's code page and not the system's.
            return os.device_encoding(2) or stream.encoding
    return stream.encoding


def _escape(error: UnicodeError) -> tuple[str, int]:
    r"""Python's own escape for ³ is \xb3, which TOML refuses."""
    assert isinstance(error, UnicodeEncodeError)
    points = map(ord, error.object[error.start : error.end])
    return "".join(f"\\u{each:04x}" if each <= 0xFFFF else f"\\U{each:08x}" for each in points), error.end


def printable(text: str) -> str:
    """A line break or an escape sequence in a tag's name must not reach a recipe or the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text).rstrip()


def _columns_taken(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def as_table(rows: Sequence[Sequence[object]]) -> str:
    cells = [[str(said(cell, language())) for cell in row] for row in rows]
    widths = [max(map(_columns_taken, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(
            cell + " " * (width - _columns_taken(cell)) for cell, width in zip(row, widths, strict=True)
        )
        for row in cells
    )
    return "\n".join(line.rstrip() for line in lines)
