"""Where the reader could guess, and must not."""

import gzip
import zipfile
from datetime import timedelta

import pytest
import xlsxwriter

from fluesense.errors import InputError
from fluesense_trainer.data import limits
from fluesense_trainer.data.questions import OpenQuestion
from fluesense_trainer.data.read import read_table
from fluesense_trainer.data.units import contradict
from fluesense_trainer.recipe import Recipe
from tests.data.exports import NAN, START, as_csv, assert_clean, assert_values, at, clean_rows, read, save

HOURS = [START.replace(minute=0) + timedelta(hours=row) for row in range(80)]


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for place, row in enumerate(rows):
                sheet.write_row(place, 0, row)
    return path


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("Date;Time", "%d/%m/%Y;%H.%M.%S"),
        ("Datum;Zeit", "%d.%m.%y;%H.%M.%S"),
        ("Date;Time", "%Y-%m-%d;%H-%M-%S"),
        ("Time", "%d. %m. %Y %H:%M:%S"),
        ("Time", "%Y. %m. %d. %H:%M"),
        ("Time", "%m/%d/%Y %I:%M:%S %p"),
    ],
)
def test_dotted_clocks_and_spaced_dates(tmp_path, header, form):
    rows = [[header, "NOx"], *([time.strftime(form), row + 0.5] for row, time in enumerate(HOURS))]
    table = read(save(tmp_path, as_csv(rows, ";")), None, period="1h")
    assert (table.names, table.time.tolist()) == (("NOx",), HOURS)


@pytest.mark.parametrize(("name", "cell"), [("T", "0.5{}"), ("Time", "0.5{}"), ("Zeit", "00:1{}:00")])
def test_a_complete_time_needs_no_further_column(tmp_path, name, cell):
    rows = [[time, 40.5, cell.format(row % 10)] for row, time in enumerate(HOURS)]
    assert read(save(tmp_path, [["Timestamp", "NOx", name], *rows]), None, period="1h").time.tolist() == HOURS


def test_beside_a_date_t_is_a_temperature(tmp_path):
    rows = [[f"2026-03-{day}", 40.5, f"0.{day}"] for day in range(11, 20)]
    assert read(save(tmp_path, [["Date", "NOx", "T"], *rows]), None, period="1d").names == ("NOx", "T")


def test_names_in_a_zip_from_chinese_windows(tmp_path):
    rows = as_csv([["Time", "Value"], [at(0), 1.5], [at(10), 2.5]])
    content = zipped(tmp_path / "a.zip", {"AAAA.csv": rows, "BBBB.csv": rows}).read_bytes()
    content = content.replace(b"AAAA", "负荷".encode("gbk")).replace(b"BBBB", "氧量".encode("gbk"))
    assert read(save(tmp_path, content, "a.zip"), None).names == ("负荷", "氧量")


def test_files_are_refused_for_what_they_are(tmp_path):
    inner = zipped(tmp_path / "inner.zip", {"a.csv": as_csv(clean_rows())}).read_bytes()
    with pytest.raises(InputError, match="holds further zips"):
        read(zipped(tmp_path / "outer.zip", {"day1.zip": inner, "readme.txt": "Unit 1"}))
    with pytest.raises(InputError, match="Excel 4"):
        read(save(tmp_path, b"\x09\x04\x06\x00\x00\x00\x10\x00" + bytes(range(256)), "old.xls"))


def test_one_spill_is_one_missing_reading(tmp_path):
    path = workbook(tmp_path / "a.xlsx", data=[["time", "x"], [at(0), 1.5], [at(10), 777], [at(20), 3.5]])
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    spilt = {name: part.replace(b"><v>777<", b' t="e"><v>#SPILL!<') for name, part in parts.items()}
    table = read(zipped(path, spilt), ["x"])
    assert_values(table["x"], [1.5, NAN, 3.5])
    assert table.missing == {"x": {"#SPILL!": 1}}


@pytest.mark.parametrize(
    ("title", "header"),
    [
        ("统计", clean_rows()[0]),
        ("Sheet2", clean_rows()[0]),
        ("Sheet2", ["time", "Max load", "Avg flow", "Min pa"]),
    ],
)
def test_a_sheet_of_statistics_is_not_joined_to_the_readings(tmp_path, title, header):
    means = [header, *([at(60 * row), 1, 2, 3] for row in range(-30, 4))]
    path = workbook(tmp_path / "a.xlsx", **{title: means, "Sheet1": clean_rows()})
    assert_clean(table := read(path, None))
    assert "taken for statistics" in table.notes[0]
    assert len(read(path, None, sheet=title, period="1min")) == 34


def test_a_slow_sheet_with_tags_of_its_own_is_joined(tmp_path):
    path = workbook(
        tmp_path / "a.xlsx", 汇总=clean_rows(), lab=[["time", "ash"], [at(0), 1.5], [at(120), 2.5]]
    )
    assert read(path, None).names == (*clean_rows()[0][1:], "ash")


def test_statistics_of_cases_are_no_further_cases(tmp_path):
    cases = [["a", "b"], *([row + 0.5, 2.5] for row in range(9))]
    path = workbook(tmp_path / "a.xlsx", Cases=cases, Summary=[["a", "b"], [4.5, 2.5], [8.5, 2.5]])
    assert len(read(path, None, time=None, period=None)) == 9


def test_sheets_of_two_units_are_asked_about(tmp_path):
    other = [clean_rows()[0], *([row[0], 1, 2, 3] for row in clean_rows()[1:])]
    with pytest.raises(OpenQuestion) as asked:
        read(workbook(tmp_path / "a.xlsx", U1=clean_rows(), U2=other))
    assert (asked.value.key, [sheet for sheet, _ in asked.value.choices]) == (("sheet",), ["U1", "U2"])


def test_the_order_of_dates_is_asked_about(tmp_path):
    path = save(tmp_path, [["time", "x"], ["01/03/2026 23:59:50", 1.5], ["02/03/2026 00:00:00", 2.5]])
    with pytest.raises(OpenQuestion) as asked:
        read(path, ["x"])
    (key,), (answer, _) = asked.value.key, asked.value.choices[0]
    assert len(read(path, ["x"], **{key: answer})) == 2


def test_a_unit_that_contradicts_the_recipes_is_refused(tmp_path):
    def read_in(*units):
        keys = {"target": "nox", "inputs": ["a"], "time": "time", "period": "10s"}
        recipe = Recipe.model_validate(keys | {"tags": {"nox": {"unit": "mg/Nm3"}}})
        files = [
            save(tmp_path, [["time", f"nox ({unit})"], [at(10 * n), 1.5]], f"{n}.csv")
            for n, unit in enumerate(units)
        ]
        return read_table(files, recipe, {"nox": "nox"})

    assert len(read_in("mg/m³", "MG/NM3")) == 2
    with pytest.raises(InputError, match="is in ppm, but the recipe has 'nox' in mg/Nm3"):
        read_in("mg/m³", "ppm")


def test_units_differ_only_where_both_are_known():
    assert contradict("kg/h", "t/h") and contradict("°C", "°F") and contradict("kPa", "Pa")
    assert not any(contradict(*pair) for pair in [("℃", "degC"), ("%", "vol %"), ("", "MW"), ("MWe", "MW")])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_too_little_memory_is_said_so(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(limits, "WORKING_BYTES", 1 << 60)
    with pytest.raises(InputError, match="not enough memory"):
        read(save(tmp_path, pack(as_csv(clean_rows()).encode())))


def test_a_long_tables_column_of_units_is_heeded(tmp_path):
    rows = [[at(10 * n), tag, 40 + n, unit] for n in range(20) for tag, unit in (("nox", "ppm"), ("o2", "%"))]
    path = save(tmp_path, [["time", "tag", "value", "unit"], *rows])

    def table(unit):
        recipe = Recipe(target="nox", inputs=["o2"], time="time", period="10s", tags={"nox": {"unit": unit}})
        return read_table([path], recipe, {"nox": "nox", "o2": "o2"})

    assert table("ppmv")["nox"][-1] == 59
    with pytest.raises(InputError, match="is in ppm, but the recipe has 'nox' in mg/Nm3"):
        table("mg/Nm3")
