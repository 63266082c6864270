"""The most that the reader takes. Each is well above real use, and checked before memory is spent."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import polars as pl

from fluesense.errors import InputError
from fluesense.messages import _

MAX_ROWS = 40_000_000  # a year at 1 s is 31.5 million
MAX_VALUES = 1_000_000_000  # rows x tags: 4 GB
MAX_COLUMNS = 20_000
MAX_LINE_BYTES = 1_000_000
MAX_GAP_DAYS = 5 * 366
MAX_PACKING = 400  # real exports pack 3 to 50 times; a bomb, a thousand
SMALL_BYTES = 32_000_000  # below this, the packing does not matter
MAX_WORKBOOK_BYTES = 4_000_000_000
WORKING_BYTES = 200_000_000
BYTES_A_VALUE = 8  # the columns, and the rows made of them
MAX_SHEET_CELLS = 100_000_000  # Excel's million rows with 95 columns


@contextmanager
def refusing_shortage() -> Iterator[None]:
    try:
        yield
    except (MemoryError, OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        is_short = isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM
        if is_short or re.search(r"(?i)spawn|allocate|out of memory|os error 1[12]\)", str(error)):
            raise InputError(
                _(
                    "not enough memory to read the data; close other programs, or export a shorter span or "
                    "fewer tags"
                )
            ) from error
        raise


def check_size(place: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            _(
                "{place}: {tags:,} tags are over the limit of {most:,}; export fewer",
                place=place,
                tags=columns,
                most=MAX_COLUMNS,
            )
        )
    if rows * columns > MAX_VALUES:
        raise InputError(
            _(
                "{place}: {rows:,} rows of {tags:,} tags are over the limit of {most:,} values; use a "
                "shorter span, fewer tags or a longer period",
                place=place,
                rows=rows,
                tags=columns,
                most=MAX_VALUES,
            )
        )
    check_memory(rows * columns)


def check_memory(values: int) -> None:
    """Asks for the memory without touching it, as polars ends the process when it gets none."""
    np.empty(WORKING_BYTES + BYTES_A_VALUE * values, np.uint8)


def check_packing(place: str, packed_bytes: int, unpacked_bytes: int) -> None:
    if unpacked_bytes > max(SMALL_BYTES, MAX_PACKING * packed_bytes):
        raise InputError(
            _(
                "{place}: unpacks to over the limit of {most} times its size, which no export does; if you "
                "trust it, unpack it and give the plain CSV file",
                place=place,
                most=MAX_PACKING,
            )
        )
