"""CSV, TSV and tables set out with spaces."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any

import polars as pl

from fluesense.errors import InputError
from fluesense_trainer.data.cells import kind_of
from fluesense_trainer.data.files.lines import line_blocks
from fluesense_trainer.data.files.sheet import HEAD_ROWS, Sheet
from fluesense_trainer.data.stamps import DATE
from fluesense_trainer.data.words import SPACED_STATUS

HEAD_BYTES = 1 << 18
BLOCK_BYTES = 1 << 24
SPACES = " "
# Between spaces, a date with its time is one cell, and so is "Calc Failed".
_CELL = rf'(?i)"[^"]*"|(?:{DATE}) +\d\d?:\S+(?: [ap]m\b)?|date +time\b|日期 +时间|(?:{SPACED_STATUS})\b|\S+'


def _split(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        return [cell.strip('"') for cell in re.findall(_CELL, line.lstrip("#% "))]
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _separator(lines: list[str]) -> str:
    """The one that leaves the most numbers and times whole."""
    sample = [line for line in lines[-200:] if re.search(r"\d", line)][-6:] or lines[:1]
    present = [mark for mark in "\t;|," if any(mark in line for line in sample)]
    if present == [","] and not any(re.search(r"\d +-?\d+,\d+ +-?\d", line) for line in sample):
        return ","
    scores, even = {}, {}
    for mark in (*present, SPACES):
        rows = [[cell.strip() for cell in _split(line, mark)] for line in sample]
        scores[mark] = sum(len(c) + 1 for row in rows for c in row if kind_of(c) in ("number", "time"))
        even[mark] = len({len(row) for row in rows}) == 1
    best = max(scores, key=lambda mark: scores[mark] * (0.7 if mark == SPACES else 1))
    # Tabs may also just line the columns up.
    return SPACES if best == "\t" and even[SPACES] and not even[best] else best


class TextSheet(Sheet):
    def __init__(
        self,
        place: str,
        title: str,
        opener: Callable[[], AbstractContextManager[Any]],
        packed_bytes: int,
        encoding: str | None,
    ) -> None:
        self.place, self.title = place, title
        self._opener, self._packed_bytes, self._encoding = opener, packed_bytes, encoding
        text = next(self._lines(HEAD_BYTES), b"").decode()
        if "\0" in text:
            raise InputError(
                f"{place}: not a table in text, Excel or Parquet; export it as CSV, or if it is UTF-16 "
                'without a mark, set encoding = "utf-16-le"'
            )
        if re.match(r"\s*<(\?xml|!doctype|html|table|meta)", text, re.IGNORECASE):
            raise InputError(f"{place}: a web page or XML; open it in Excel and save it as xlsx or CSV")
        lines = text.replace("\r", "").split("\n", HEAD_ROWS)[:-1]
        try:
            self.separator = _separator(lines)
            self.head, self._starts = self._rows(lines)
        except csv.Error as error:
            raise InputError(f"{place}: not a table ({error}); export it as CSV") from error

    def _lines(self, block_bytes: int) -> Iterator[bytes]:
        with self._opener() as stream:
            yield from line_blocks(self.place, stream, self._packed_bytes, self._encoding, block_bytes)

    def _rows(self, lines: list[str]) -> tuple[list[list[str]], Sequence[int]]:
        """The cells, and the number of lines above each row: a quoted name may span lines."""
        if self.separator == SPACES:
            rows = [_split(line, SPACES) for line in lines]
            width = max(Counter(map(len, filter(None, rows[::-1]))).most_common(1), default=(0, 0))[0]
            for index, row in enumerate(rows):
                if len(row) != width:
                    wide = re.split(r"\s{2,}|\t", lines[index].strip())
                    rows[index] = wide if len(wide) == width else [lines[index]]
            return rows, range(len(rows))
        reader = csv.reader((f"{line}\n" for line in lines), delimiter=self.separator, skipinitialspace=True)
        rows, starts = [], [0]
        for row in reader:
            rows.append(row)
            starts.append(reader.line_num)
        return rows, starts

    def blocks(
        self, first_row: int, width: int, numbers: Sequence[int], texts: Sequence[int]
    ) -> Iterator[pl.DataFrame]:
        line, skip = 1, self._starts[first_row]
        for block in self._lines(BLOCK_BYTES):
            start = 0
            while line <= skip and start < len(block):
                start, line = block.index(b"\n", start) + 1, line + 1
            if not (block := block[start:]):
                continue
            if self.separator == SPACES:
                frame = _spaced_cells(block, width, [*numbers, *texts])
            else:
                frame = self._separated_cells(block, width, numbers, texts)
            frame = frame.with_row_index("line", line)
            line += len(frame)
            yield _without_blank_lines(self._within_width(frame, width), block)

    def _separated_cells(
        self, block: bytes, width: int, numbers: Sequence[int], texts: Sequence[int]
    ) -> pl.DataFrame:
        def parse(floats: Sequence[int], quote: str | None) -> pl.DataFrame:
            schema: dict[str, Any] = {str(index): pl.String for index in range(width + 1)}
            return pl.read_csv(
                block,
                has_header=False,
                separator=self.separator,
                quote_char=quote,
                schema=schema | {str(index): pl.Float32 for index in floats},
                columns=sorted({*numbers, *texts, width}),
                truncate_ragged_lines=True,
                missing_columns="insert",
                extra_columns="ignore",
            )

        for floats in [numbers, ()] if numbers else [()]:
            with suppress(pl.exceptions.ComputeError):
                return parse(floats, '"')
        return parse((), None).select(pl.all().str.strip_chars('" '))  # a stray quote, as in: 12" duct

    def _within_width(self, frame: pl.DataFrame, width: int) -> pl.DataFrame:
        """A number beyond the last column means that the row's cells have shifted."""
        beyond = frame[str(width)]
        if beyond.count() and (shifted := beyond.str.contains(r"^\s*[-+]?[\d.]+\s*$")).any():
            row = frame.filter(shifted).row(0, named=True)
            raise InputError(
                f"{self.place}, line {row['line']}: {row[str(width)]!r} stands beyond the table's {width} "
                "columns; look for a decimal comma, a thousands comma or two lines run together"
            )
        return frame.drop(str(width))


def _spaced_cells(block: bytes, width: int, chosen: Sequence[int]) -> pl.DataFrame:
    """A line with too few or too many cells is unread as a whole, as nothing tells which is which."""
    lines = pl.Series("line", block.decode().split("\n")[:-1])
    plain = not re.search(rb"[^-+.\deE\s]", block)
    cells = pl.lit(lines.str.extract_all(r"\S+" if plain else _CELL))
    count = cells.list.len()
    return pl.select(
        *(
            pl.when(count == width)
            .then(cells.list.get(index, null_on_oob=True).str.strip_chars('"'))
            .when(count > 0)
            .then(pl.lit("a line of another length"))
            .alias(str(index))
            for index in chosen
        ),
        pl.lit(None, pl.String).alias(str(width)),
    )


def _without_blank_lines(frame: pl.DataFrame, block: bytes) -> pl.DataFrame:
    """A line of bare separators stays: it may be a row of failed readings."""
    cells = frame.drop("line")
    if not all(column.has_nulls() for column in cells.get_columns()[1:] or cells):
        return frame
    lines = block.split(b"\n")[:-1]
    if len(lines) != len(frame):
        return frame
    return frame.filter(pl.Series([bool(line.strip(b" \r")) for line in lines]))
