import gzip
import zipfile

import pytest
import xlsxwriter

from fluesense.errors import InputError
from fluesense_trainer.data import limits
from tests.data.exports import as_csv, clean_rows, read, save


@pytest.mark.parametrize("period", ["10s", "1h"])
def test_a_stray_year_is_named(tmp_path, period):
    rows = clean_rows()
    rows[7][0] = "1900-01-01 00:00:00"
    with pytest.raises(InputError, match=r"line 8: the time 1900-01-01 00:00:00 is 126 years from the rest"):
        read(save(tmp_path, rows), period=period)


def test_too_many_rows(tmp_path):
    rows = clean_rows()
    rows[-1][0] = "2027-01-01 00:00:00"
    with pytest.raises(InputError, match="rows, over the limit of 40,000,000"):
        read(save(tmp_path, rows), period="10ms")


@pytest.mark.parametrize(
    ("content", "message"),
    [("1" * 1_100_000, "a line is over the limit"), ("1," * 30_000, "tags are over")],
    ids="ab",
)
def test_endless_lines(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(save(tmp_path, content))


def test_bombs(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SMALL_BYTES", 1_000_000)
    filler = as_csv(clean_rows()).encode() + b"\n" * 3_000_000
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", filler)
    for path in (tmp_path / "bomb.xlsx", save(tmp_path, gzip.compress(filler))):
        with pytest.raises(InputError, match="unpacks to over the limit"):
            read(path)


def test_a_cell_in_a_sheets_far_corner(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)
    with pytest.raises(InputError, match="column XFD and row 1,048,576"):
        read(tmp_path / "far.xlsx")
