"""Opens a file of any format as sheets of cells, by what it holds and whatever it is called."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PureWindowsPath

import polars as pl

from fluesense.config import encoding_of
from fluesense.errors import InputError
from fluesense.messages import _
from fluesense_trainer.data.cells import kind_of
from fluesense_trainer.data.files.lines import line_blocks
from fluesense_trainer.data.files.parquet import ParquetSheet
from fluesense_trainer.data.files.sheet import Sheet
from fluesense_trainer.data.files.text import TextSheet
from fluesense_trainer.data.files.workbook import check_archive, workbook_sheets
from fluesense_trainer.data.limits import refusing_shortage
from fluesense_trainer.data.reading import Reading

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
UTF_8_NAME = 0x800  # among the flags of a zip's member


@contextmanager
def refusing_damage(place: str) -> Iterator[None]:
    try:
        with refusing_shortage():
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
        raise InputError(
            _("{place}: damaged or cut short ({cause}); export or copy it again", place=place, cause=cause)
        ) from error
    except OSError as error:
        raise InputError(
            _("{place}: cannot be read ({cause}); check the path", place=place, cause=error.strerror or error)
        ) from error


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
        raise InputError(_("{place}: not a file; name the export's files themselves", place=path))
    with path.open("rb") as stream:
        magic = stream.read(4)
    if re.fullmatch(rb"\x09[\0\x02\x04\x08][\x04\x06\x08\x10]\0", magic):  # a bare BIFF stream's first record
        raise InputError(
            _(
                "{place}: a worksheet in the format of Excel 4 or the like, which is not read; save it as "
                "xlsx or CSV",
                place=path,
            )
        )
    if magic in (b"Rar!", b"7z\xbc\xaf"):
        raise InputError(_("{place}: a rar or 7z archive; unpack it first", place=path))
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
        has_errors = check_archive(path, archive)
        members = sorted(archive.infolist(), key=lambda member: member.filename)
    names = {member: name.lower() for member in members if "__MACOSX" not in (name := member.filename)}
    texts = [member for member, name in names.items() if name.endswith(TEXT_SUFFIXES)]
    if any(name.endswith((".zip", ".rar", ".7z")) for name in names.values()):
        raise InputError(
            _(
                "{place}: a zip that holds further zips or other archives; unpack it first, and give those",
                place=path,
            )
        )
    if not texts and any(name.endswith((".xls", ".xlsx", ".parquet", ".gz")) for name in names.values()):
        raise InputError(_("{place}: only CSV files are read from inside a zip; unpack it first", place=path))
    if not texts:
        return workbook_sheets(path, reading.sheet, has_errors)
    # Windows packs names in its own code page, and zipfile reads them as DOS's.
    packed = {m: m.orig_filename.encode("cp437") for m in texts if not m.flag_bits & UTF_8_NAME}
    encoding = encoding_of(b" ".join(packed.values())) or "cp437"
    sheets: list[Sheet] = []
    for member in texts:
        name = packed[member].decode(encoding, "replace") if member in packed else member.filename
        place, opener = f"{path}, {name}", partial(_member, path, member.filename)
        lines = partial(line_blocks, place, opener, member.compress_size, reading.encoding)
        sheets.append(TextSheet(place, PureWindowsPath(name).stem, lines))
    return sheets


@contextmanager
def _member(path: Path, name: str) -> Iterator[object]:
    with zipfile.ZipFile(path) as archive, archive.open(name) as stream:
        yield stream
