"""Cuts pasted text into cells, and changes none: a node's id must stay exactly as it is."""

import csv
import io
import re

from fluesense.errors import InputError
from fluesense.messages import _
from fluesense_trainer.workbench.tag_list.cells import data_type

MOST_LINES, MOST_COLUMNS, MOST_CHARACTERS = 20_000, 60, 2000

_NAMESPACE = re.compile(r"\b(nsu?\s*=[^;；\s]{1,200})[;；](?=\s*[isgb]\s*=)", re.IGNORECASE)
_HIDDEN = "\0"  # stands for a node's own semicolon, which separates nothing


def rows_of(text: str) -> list[list[str]]:
    """All of one length."""
    text = _NAMESPACE.sub(rf"\1{_HIDDEN}", re.sub(r"\r\n?", "\n", text.replace(_HIDDEN, "")))
    lines = text.split("\n")
    if len(lines) > MOST_LINES or max(map(len, lines)) > MOST_CHARACTERS:
        raise InputError(
            _(
                "Paste at most {most:,} lines, of at most {length:,} characters",
                most=MOST_LINES,
                length=MOST_CHARACTERS,
            )
        )
    marks = (mark for mark in "\t;,|；，" if 2 * sum(mark in line for line in lines) >= sum(map(bool, lines)))
    rows = _separated(text, mark) if (mark := next(marks, None)) else list(map(_words, lines))
    if (width := max(map(len, rows), default=0)) > MOST_COLUMNS:
        raise InputError(_("Paste at most {most} columns", most=MOST_COLUMNS))
    return [[cell.strip().replace(_HIDDEN, ";") for cell in row] + [""] * (width - len(row)) for row in rows]


def _separated(text: str, mark: str) -> list[list[str]]:
    try:
        return list(csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True, strict=True))
    except csv.Error:  # its quotes are part of the names, as in "DB1".load
        return [line.split(mark) for line in text.split("\n")]


def _words(line: str) -> list[str]:
    """A node's id may hold spaces, so it runs to a wider gap, or to a type at the end of the line."""
    if not (node := re.search(rf"(?<!\S)(?:nsu?=\S+{_HIDDEN})?[sigb]=\S+(?: \S+)*", line)):
        return line.split()
    start, __, last = node[0].rpartition(" ")
    own = [start, last] if start and data_type(last) else [node[0]]
    return [*line[: node.start()].split(), *own, *line[node.end() :].split()]
