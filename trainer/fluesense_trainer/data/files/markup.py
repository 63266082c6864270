"""Tables in HTML or in Excel 2003's XML, which web-based plant systems export under the name .xls."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from html.parser import HTMLParser

from fluesense.errors import InputError
from fluesense.messages import _
from fluesense_trainer.data.limits import MAX_COLUMNS

MAX_SPAN = 100  # columns or rows that one merged cell covers


class _Tables(HTMLParser):
    """A merged cell's text stands in its first cell, as in a workbook."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[list[str]] = []
        self._row: list[str] = []
        self._cell: int | None = None
        self._covered: dict[int, int] = {}  # rows for which each column lies under a cell from above

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        def number(name: str, most: int = MAX_SPAN) -> int:
            text = dict(attrs).get(name) or ""
            return min(int(text), most) if text.isdecimal() and len(text) < 9 else 0

        if tag in ("tr", "row"):
            self.end_row()
        elif tag == "br":
            self.handle_data(" ")
        elif tag in ("td", "th", "cell") and len(self._row) < 2 * MAX_COLUMNS:
            self._row += [""] * (number("ss:index", len(self._row) + MAX_SPAN) - 1 - len(self._row))
            while self._covered.get(len(self._row)):
                self._row.append("")
            self._cell = len(self._row)
            self._row += [""] * (number("colspan") or number("ss:mergeacross") + 1)
            self._covered |= dict.fromkeys(range(self._cell, len(self._row)), number("rowspan"))

    def handle_endtag(self, tag: str) -> None:
        if tag in ("td", "th", "cell", "table"):
            self._cell = None

    def handle_data(self, data: str) -> None:
        if self._cell is not None:
            self._row[self._cell] += data

    def end_row(self) -> None:
        if self._row:
            self.rows.append([" ".join(cell.split()) for cell in self._row])
        self._row, self._cell = [], None
        self._covered = {column: rows - 1 for column, rows in self._covered.items() if rows > 1}

    def take(self) -> bytes:
        text = io.StringIO()
        csv.writer(text, delimiter="\t", lineterminator="\n").writerows(self.rows)
        self.rows = []
        return text.getvalue().encode()


def is_markup(start: bytes) -> bool:
    return bool(
        re.match(rb"(?i)[^!-~]*<(\?xml|!doctype|html|head|meta|style|div|table)", start.replace(b"\0", b""))
    )


def as_tab_separated(place: str, blocks: Iterable[bytes]) -> Iterator[bytes]:
    tables = _Tables()
    for block in blocks:
        try:
            tables.feed(block.decode())
        except AssertionError as error:  # the parser's way to refuse
            raise InputError(
                _("{place}: damaged ({error!s:.80}); export it again", place=place, error=error)
            ) from error
        if tables.rows:
            yield tables.take()
    tables.end_row()
    yield tables.take()
