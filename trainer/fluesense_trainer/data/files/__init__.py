"""Opens a file of any format as sheets of cells, by what it holds and whatever it is called."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import polars as pl

from fluesense.errors import InputError
from fluesense_trainer.data.cells import kind_of
from fluesense_trainer.data.files.lines import line_blocks
from fluesense_trainer.data.files.parquet import ParquetSheet
from fluesense_trainer.data.files.sheet import Sheet
from fluesense_trainer.data.files.text import TextSheet
from fluesense_trainer.data.files.workbook import check_archive, workbook_sheets
from fluesense_trainer.data.reading import Reading

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")


@contextmanager
def refusing_damage(place: str) -> Iterator[None]:
    try:
        yield
    except (
        EOFError,
        NotImplementedError,
        gzip.BadGzipFile,
        pl.exceptions.ComputeError,
        pl.exceptions.PanicException,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        cause = str(error).partition("\n")[0][:120]
        raise InputError(f"{place}: damaged or cut short ({cause}); export or copy it again") from error
    except OSError as error:
        raise InputError(f"{place}: cannot be read ({error.strerror or error}); check the path") from error


def open_sheets(path: Path, reading: Reading) -> list[Sheet]:
    with refusing_damage(str(path)):
        return [_unfolded(sheet) for sheet in _sheets(path, reading)]


def _unfolded(sheet: Sheet) -> Sheet:
    """A spreadsheet that expects another separator puts each line into one cell, and saves it so."""
    rows = [cells for cells in sheet.head if any(cells)]
    if (
        not rows
        or any(any(cells[1:]) for cells in rows)
        or not re.search(r"\d.*[,;\t，].*\d", rows[-1][0][:200])
    ):
        return sheet

    def lines(_: int) -> Iterator[bytes]:
        for block in sheet.blocks(0, 1, [], [0]):
            yield (block["0"].fill_null("").str.join("\n").item().replace("，", ",") + "\n").encode()

    return sheet if kind_of(rows[-1][0]) == "number" else TextSheet(sheet.place, sheet.title, lines)


def _sheets(path: Path, reading: Reading) -> list[Sheet]:
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: not a file; name the export's files themselves")
    with path.open("rb") as stream:
        magic = stream.read(4)
    if magic == b"PAR1":
        return [ParquetSheet(path)]
    if magic == b"\xd0\xcf\x11\xe0":
        return workbook_sheets(path, reading.sheet)
    if magic == b"PK\x03\x04":
        return _zipped_sheets(path, reading)
    opener = partial(gzip.open if magic[:2] == b"\x1f\x8b" else open, path, "rb")
    lines = partial(line_blocks, str(path), opener, path.stat().st_size, reading.encoding)
    return [TextSheet(str(path), Path(path.name.removesuffix(".gz")).stem, lines, path)]


def _zipped_sheets(path: Path, reading: Reading) -> list[Sheet]:
    with zipfile.ZipFile(path) as archive:
        check_archive(path, archive)
        members = sorted(archive.infolist(), key=lambda member: member.filename)
    texts = [
        m for m in members if m.filename.lower().endswith(TEXT_SUFFIXES) and "__MACOSX" not in m.filename
    ]
    if not texts and any(
        member.filename.lower().endswith((".xls", ".xlsx", ".parquet", ".gz")) for member in members
    ):
        raise InputError(f"{path}: only CSV files are read from inside a zip; unpack it first")
    if not texts:
        return workbook_sheets(path, reading.sheet)
    sheets: list[Sheet] = []
    for member in texts:
        place, opener = f"{path}, {member.filename}", partial(_member, path, member.filename)
        lines = partial(line_blocks, place, opener, member.compress_size, reading.encoding)
        sheets.append(TextSheet(place, Path(member.filename).stem, lines))
    return sheets


@contextmanager
def _member(path: Path, name: str) -> Iterator[object]:
    with zipfile.ZipFile(path) as archive, archive.open(name) as stream:
        yield stream
