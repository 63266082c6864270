"""CSV for a spreadsheet, which must show Chinese and never run users' text as a formula."""

import csv
import io
from collections.abc import Iterable

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_text(cell: str) -> str:
    """For text only: a negative number passed through here would stop being a number."""
    return f"'{cell}" if cell.startswith(FORMULA_STARTS) else cell


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    """With the byte-order mark that Excel needs to show Chinese."""
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode("utf-8-sig")
