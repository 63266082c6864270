"""Opens a file of any format as sheets of cells, by what it holds and whatever it is called."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import polars as pl

from fluesense.errors import InputError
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
        plain_path = None if magic[:2] == b"\x1f\x8b" else path
        opener = partial(open if plain_path else gzip.open, path, "rb")
        title = Path(path.name.removesuffix(".gz")).stem
        return [TextSheet(str(path), title, opener, path.stat().st_size, reading.encoding, plain_path)]


def _zipped_sheets(path: Path, reading: Reading) -> list[Sheet]:
    with zipfile.ZipFile(path) as archive:
        check_archive(path, archive)
        members = sorted(archive.infolist(), key=lambda member: member.filename)
    texts = [
        m for m in members if m.filename.lower().endswith(TEXT_SUFFIXES) and "__MACOSX" not in m.filename
    ]
    if not texts:
        return workbook_sheets(path, reading.sheet)
    return [
        TextSheet(
            f"{path}, {member.filename}",
            Path(member.filename).stem,
            partial(_member, path, member.filename),
            member.compress_size,
            reading.encoding,
        )
        for member in texts
    ]


@contextmanager
def _member(path: Path, name: str) -> Iterator[object]:
    with zipfile.ZipFile(path) as archive, archive.open(name) as stream:
        yield stream
