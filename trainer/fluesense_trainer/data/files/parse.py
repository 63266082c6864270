"""Lines of text into columns named "0", "1", ..., with one more for whatever stands beyond the table."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from fluesense_trainer.data.stamps import DATE
from fluesense_trainer.data.words import SPACED_STATUS

# Between spaces, a date with its time is one cell, and so is "Calc Failed".
SPACED_CELL = (
    rf'(?i)"[^"]*"|(?:{DATE}) +\d\d?:\S+(?: [ap]m\b)?|date +time\b|日期 +时间|(?:{SPACED_STATUS})\b|\S+'
)


def count_lines(path: Path) -> int:
    scan = pl.scan_csv(path.resolve(), has_header=False, infer_schema=False, quote_char=None, glob=False)
    return int(scan.select(pl.len()).collect().item())


def separated_cells(
    source: Path | bytes,
    *,
    separator: str,
    width: int,
    chosen: Sequence[int],
    floats: Sequence[int] = (),
    quote: str | None = '"',
    skip_lines: int = 0,
    most_rows: int | None = None,
) -> pl.DataFrame:
    schema: dict[str, Any] = {str(index): pl.String for index in range(width + 1)}
    return pl.read_csv(
        source.resolve() if isinstance(source, Path) else source,
        has_header=False,
        separator=separator,
        quote_char=quote,
        skip_lines=skip_lines,
        n_rows=most_rows,
        schema=schema | {str(index): pl.Float32 for index in floats},
        columns=sorted({*chosen, width}),
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
        glob=False,
    )


def spaced_cells(block: bytes, width: int, chosen: Sequence[int]) -> pl.DataFrame:
    """A line with too few or too many cells is unread as a whole, as nothing tells which is which."""
    lines = pl.Series("line", block.decode().split("\n")[:-1])
    plain = not re.search(rb"[^-+.\deE\s]", block)
    cells = pl.lit(lines.str.extract_all(r"\S+" if plain else SPACED_CELL))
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


def _has_a_full_column(cells: pl.DataFrame) -> bool:
    return any(column.dtype == pl.Float32 and not column.has_nulls() for column in cells)


def has_blank_rows(cells: pl.DataFrame) -> bool:
    """Other than at the end, where they do no harm."""
    if _has_a_full_column(cells):
        return False
    is_filled = pl.any_horizontal(
        pl.col(pl.Float32).is_not_null(), pl.col(pl.String).str.contains(r"\S").fill_null(False)
    )
    filled = cells.select(is_filled).to_series()
    return bool((filled.cast(pl.Int8).diff() > 0).any())


def without_blank_lines(frame: pl.DataFrame, block: bytes) -> pl.DataFrame:
    """A line of bare separators stays: it may be a row of failed readings."""
    if _has_a_full_column(frame) or not re.search(rb"\n[ \r]*\n", b"\n" + block):
        return frame
    lines = block.split(b"\n")[:-1]
    if len(lines) != len(frame):
        return frame
    return frame.filter(pl.Series([bool(line.strip(b" \r")) for line in lines]))
