"""Rows of text as a table for the terminal, or as a CSV file."""

import csv
import io
import unicodedata
from collections.abc import Iterable, Sequence


def _columns_taken(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def as_table(rows: Sequence[Sequence[object]]) -> str:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(_columns_taken, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(
            cell + " " * (width - _columns_taken(cell)) for cell, width in zip(row, widths, strict=True)
        )
        for row in cells
    )
    return "\n".join(line.rstrip() for line in lines)


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    """With the byte-order mark that Excel needs to show Chinese."""
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode("utf-8-sig")
