"""Excel workbooks: xlsx, xlsm, xlsb and xls."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from fluesense.errors import InputError, nearest
from fluesense.messages import _
from fluesense_trainer.data.files.sheet import Sheet, as_head
from fluesense_trainer.data.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, check_memory, check_packing
from fluesense_trainer.data.words import fold

if TYPE_CHECKING:
    from fastexcel import ExcelReader


class WorkbookSheet(Sheet):
    def __init__(self, path: Path, book: "ExcelReader", name: str) -> None:
        self.place = (
            _("{path}, sheet {name!r}", path=path, name=name) if len(book.sheet_names) > 1 else str(path)
        )
        self.title = name if len(book.sheet_names) > 1 else path.stem
        self.name = name if len(book.sheet_names) > 1 else ""
        self._book, self._name = book, name
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        self.visible = sheet.visible == "visible"
        self._cells = sheet.to_polars()
        self._cells.columns = [str(index) for index in range(self._cells.width)]
        self.head = as_head(self._cells)

    def blocks(
        self, first_row: int, width: int, numbers: Sequence[int], texts: Sequence[int], decimal: str = "."
    ) -> Iterator[pl.DataFrame]:
        cells = self._cells
        # As text, a number keeps nine decimals, too few for a small one.
        if small := [str(i) for i in numbers if cells[str(i)].str.contains(r"^-?0\.000").any()]:
            exact = self._book.load_sheet(
                self._name, header_row=None, skip_rows=0, dtypes="float"
            ).to_polars()
            cells = cells.with_columns(
                pl.coalesce(exact.to_series(int(name)).cast(pl.String), name).alias(name) for name in small
            )
        filled = pl.any_horizontal(pl.exclude("line").is_not_null())
        rows = cells.with_row_index("line", 1).slice(first_row).filter(filled)
        yield rows.select("line", *map(str, (*numbers, *texts)))


def workbook_sheets(path: Path, wanted: str | None, has_errors: bool = False) -> list[Sheet]:
    import fastexcel

    try:
        book = fastexcel.read_excel(_errors_as_text(path) if has_errors else path.read_bytes())
        names = [name for name in book.sheet_names if wanted and fold(name) == fold(wanted)]
        if wanted and not names and len(book.sheet_names) > 1:
            raise InputError(
                _(
                    "{place}: no sheet {sheet!r}; {remedy}",
                    place=path,
                    sheet=wanted,
                    remedy=nearest(wanted, book.sheet_names),
                )
            )
        sheets = [WorkbookSheet(path, book, name) for name in names or book.sheet_names]
    except BaseException as error:
        # A damaged workbook can also make the library panic, which has no class to import.
        if not isinstance(error, fastexcel.FastExcelError) and type(error).__name__ != "PanicException":
            raise
        cause = str(error).partition("\n")[0][:120]
        raise InputError(
            _(
                "{place}: not a workbook that can be read ({cause}); save it again as xlsx or CSV, without "
                "a password",
                place=path,
                cause=cause,
            )
        ) from error
    return [sheet for sheet in sheets if sheet.visible or names]


def _errors_as_text(path: Path) -> bytes:
    """The library refuses a whole workbook for one error value that it does not know, such as #SPILL!."""
    content = io.BytesIO()
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(content, "w") as mended:
        for name in dict.fromkeys(archive.namelist()):
            part = archive.read(name)
            mended.writestr(name, part.replace(b' t="e"', b' t="str"') if name.endswith(".xml") else part)
    return content.getvalue()


def check_archive(path: Path, archive: zipfile.ZipFile) -> bool:
    """Refuses a zip bomb, and a sheet whose far corner would take the machine's memory.

    Gives whether any cell holds an error value.
    """
    members = archive.infolist()
    check_packing(str(path), path.stat().st_size, sum(member.file_size for member in members))
    if any(member.flag_bits & 1 for member in members):
        raise InputError(_("{place}: locked with a password; unpack it first", place=path))
    parts = [member for member in members if member.filename.endswith(".xml")]
    if sum(member.file_size for member in parts) > MAX_WORKBOOK_BYTES:
        raise InputError(
            _(
                "{place}: unpacks to over the limit of {most:,} bytes; export it as CSV",
                place=path,
                most=MAX_WORKBOOK_BYTES,
            )
        )
    has_errors = False
    for member in parts:
        rows, letters = 1, b"Z"
        with archive.open(member) as stream:
            chunk = b""
            while more := stream.read(1 << 22):
                chunk = chunk[-128:] + more
                has_errors |= b' t="e"' in chunk
                far = set(re.findall(rb'c r="([A-Z]{2,3})\d+"[^>/]{0,80}>', chunk))
                letters = max(letters, *far, b"", key=lambda name: (len(name), name))
                rows = max(rows, *map(int, re.findall(rb'row r="(\d{1,10})"', chunk)), 0)
        columns = sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))
        if rows * columns > MAX_SHEET_CELLS:
            raise InputError(
                _(
                    "{place}: a sheet reaches column {column} and row {row:,}, over the limit of {most:,} "
                    "cells; delete the stray cells, or export it as CSV",
                    place=path,
                    column=letters.decode(),
                    row=rows,
                    most=MAX_SHEET_CELLS,
                )
            )
        check_memory(member.file_size // 4)  # a cell takes about twice its XML
    return has_errors
