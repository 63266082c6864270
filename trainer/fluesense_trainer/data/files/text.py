"""CSV, TSV and tables set out with spaces."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from fluesense.errors import InputError
from fluesense.messages import _
from fluesense_trainer.data.cells import kind_of
from fluesense_trainer.data.files.parse import (
    SPACED_CELL,
    count_lines,
    has_blank_rows,
    mostly_numbers,
    separated_cells,
    spaced_cells,
    without_blank_lines,
)
from fluesense_trainer.data.files.sheet import HEAD_ROWS, Sheet
from fluesense_trainer.data.limits import MAX_VALUES, check_memory, check_size
from fluesense_trainer.data.stamps import is_stamp

HEAD_BYTES = 1 << 18
BLOCK_BYTES = 1 << 23
ENOUGH_ROWS = 60  # of the head, if by then the rows have times
SPACES = " "


def _split(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        return [cell.strip('"') for cell in re.findall(SPACED_CELL, line.lstrip("#% "))]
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


def _starts_with(path: Path, opening: bytes) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(opening) + 3).removeprefix(codecs.BOM_UTF8).startswith(opening)


class TextSheet(Sheet):
    def __init__(
        self, place: str, title: str, lines: Callable[[int], Iterator[bytes]], path: Path | None = None
    ) -> None:
        """`lines` gives blocks of about so many bytes. `path` is that of a file that may hold just those."""
        self.place, self.title, self._lines = place, title, lines
        opening = b""
        for block in lines(HEAD_BYTES):
            # A very wide table needs more than one block to show its rows.
            if (opening := opening + block).count(b"\n") > ENOUGH_ROWS or len(opening) > BLOCK_BYTES:
                break
        self._plain_path = path if path and _starts_with(path, opening) else None
        if b"\0" in opening[:64]:
            raise InputError(
                _(
                    "{place}: not a table in text, Excel or Parquet; export it as CSV, or if it is UTF-16 "
                    'without a mark, set encoding = "utf-16-le"',
                    place=place,
                )
            )
        self._read_head(opening.decode())

    def _read_head(self, text: str) -> None:
        lines = text.replace("\r", "").split("\n", HEAD_ROWS)[:-1]
        if len(lines) > ENOUGH_ROWS and is_stamp(re.split(r"[,;\t]", lines[ENOUGH_ROWS - 1])[0]):
            lines = lines[:ENOUGH_ROWS]
        try:
            self.separator = _separator(lines)
            self.head, self._starts = self._rows(lines)
        except csv.Error as error:
            raise InputError(
                _("{place}: not a table ({cause}); export it as CSV", place=self.place, cause=error)
            ) from error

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
        self, first_row: int, width: int, numbers: Sequence[int], texts: Sequence[int], decimal: str = "."
    ) -> Iterator[pl.DataFrame]:
        line, skip = 1, self._starts[first_row]
        if decimal == self.separator:
            numbers, texts, decimal = [], [*numbers, *texts], "."
        parse = partial(separated_cells, separator=self.separator, width=width, chosen=[*numbers, *texts])
        path = self._plain_path if self.separator != SPACES and decimal != "," else None
        if path and len(numbers) > len(texts):
            # A clean file is fastest in one go. Any other is read in blocks, as text takes much more memory.
            with suppress(pl.exceptions.ComputeError):
                # A filled cell takes two bytes. More rows than that are mostly empty, and might fill memory.
                most_rows = path.stat().st_size // (2 * width) + 1
                if most_rows * len(numbers) > MAX_VALUES:
                    check_size(self.place, count_lines(path), len(numbers))
                check_memory(most_rows * len(numbers) // 3)
                frame = parse(path, floats=numbers, skip_lines=skip, most_rows=most_rows)
                frame = self._placed(frame, skip + 1, width)
                if len(frame) < most_rows and not has_blank_rows(frame):
                    yield frame
                    return
        for block in self._lines(BLOCK_BYTES):
            start = 0
            while line <= skip and start < len(block):
                start, line = block.index(b"\n", start) + 1, line + 1
            if not (block := block[start:]):
                continue
            ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1
            check_size(self.place, len(ends), len(numbers) + len(texts))
            if self.separator == SPACES:
                frame = spaced_cells(block, width, [*numbers, *texts])
            else:
                frame = mostly_numbers(parse, block, ends, numbers, decimal)
            yield without_blank_lines(self._placed(frame, line, width), block)
            line += len(frame)

    def _placed(self, frame: pl.DataFrame, first_line: int, width: int) -> pl.DataFrame:
        """Numbers the lines. A number beyond the last column means that the row's cells have shifted."""
        # In place: each query costs as much as parsing a thousand rows.
        frame.insert_column(0, pl.Series("line", np.arange(first_line, first_line + len(frame), dtype="u4")))
        beyond = frame.drop_in_place(str(width))
        if beyond.count() and (shifted := beyond.str.contains(r"^\s*[-+]?[\d.]+\s*$")).any():
            line, cell = frame["line"].filter(shifted)[0], beyond.filter(shifted)[0]
            raise InputError(
                _(
                    "{place}, line {line}: {cell!r} stands beyond the table's {width} columns; look for a "
                    "decimal comma, a thousands comma or two lines run together",
                    place=self.place,
                    line=line,
                    cell=cell,
                    width=width,
                )
            )
        return frame
