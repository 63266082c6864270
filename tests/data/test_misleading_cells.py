"""Cells and stamps that look like something else."""

import json
from datetime import datetime, timedelta

import numpy as np
import pytest

from fluesense.errors import InputError
from fluesense_trainer.data.read import read_table
from fluesense_trainer.recipe import Recipe
from tests.data.exports import (
    NAN,
    assert_clean,
    assert_values,
    at,
    clean_rows,
    read,
    save,
)
from tests.support import called


def column(folder, cells, header="x"):
    return save(folder, [["time", "other", header], *([at(10 * n), n, cell] for n, cell in enumerate(cells))])


def profile(path, *options):
    return json.loads(called("inspect", path, "--json", *options).stdout)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.001 K", "1.2 K", "1.5 K", "996"], [1001, 1200, 1500, 996]),
        (["850", "900", "990", "1.02 K"], [850, 900, 990, 1020]),
        (["1.1 K", "1.2 K"], [1100, 1200]),
        (["950 K", "1.2 Mil", "1.3 Mil"], [950e3, 1.2e6, 1.3e6]),
        (["523 K", "524 K", "525"], [523, 524, 525]),
        (["-4.5Δ°C", "3Δ°C"], [-4.5, 3]),
        (["41.5", "42.5", "43.5 T"], [41.5, 42.5, NAN]),
        (["40 ppm", "41 ppm", "80 mg/m3"], [40, 41, NAN]),
    ],
)
def test_what_follows_a_number(tmp_path, cells, values):
    np.testing.assert_allclose(read(column(tmp_path, cells), ["x"])["x"], values, rtol=1e-6)


def test_a_unit_that_changes_with_the_size_is_the_recipes(tmp_path):
    def in_unit(unit, cells=("1.5 MW", "996 kW", "1.25 MW")):
        recipe = Recipe(target="x", inputs=["other"], time="time", period="10s", tags={"x": {"unit": unit}})
        return read_table([column(tmp_path, cells)], recipe, {"x": "x"})["x"]

    assert_values(in_unit("kW"), [1500, 996, 1250])
    assert_values(in_unit("MW"), [1.5, 0.996, 1.25])
    assert_values(in_unit("kW", ["1.5 MW", "2 MW"]), [1500, 2000])
    with pytest.raises(InputError, match=r"are in MW, kW; .* unit = \"kW\""):
        in_unit("")
    found = profile(tmp_path / "export.csv")
    assert (found["tags"]["x"]["min"], found["tags"]["x"]["max"]) == (996, 1500)
    assert 'unit = "kW"' in found["recipe"]


@pytest.mark.parametrize("date", ["2026-04-22 00:00:00", "22. Apr", "22-Apr", "4月22日", "22.04.2026"])
def test_numbers_that_a_spreadsheet_made_dates_are_counted(tmp_path, date):
    found = profile(column(tmp_path, [date, date, date, "23"] * 10))["tags"]["x"]
    assert (found["valid"], found["missing"]) == (10, {"date": 30})


def test_no_column_vanishes_without_a_note(tmp_path):
    rows = [[at(10 * n), n, f"shift {n}", f"word {n}" if n % 4 else 2.5, at(0)] for n in range(40)]
    found = profile(save(tmp_path, [["time", "a", "remark", "spoilt", "exported"], *rows]))
    assert list(found["tags"]) == ["a", "spoilt"]
    (note,) = found["notes"]
    assert "remark ('shift 0')" in note and "exported (" in note


@pytest.mark.parametrize("sentinel", ["9999.99", "-9999.9", "99999.99", "999.9", "-999.99"])
def test_nines_are_missing_however_many_decimals(tmp_path, sentinel):
    assert_values(read(column(tmp_path, [40, sentinel, 41]), ["x"])["x"], [40, NAN, 41])


def test_nines_among_like_readings_are_real(tmp_path):
    assert_values(read(column(tmp_path, [998, 999.9, 1001]), ["x"])["x"], [998, 999.9, 1001])


@pytest.mark.parametrize(
    ("header", "good", "bad", "stated"),
    [
        ("nox Measure Indicator", "Measured", "Substitute", None),
        ("nox Measure Indicator", "Calculated", "Measured and Substitute", None),
        ("nox.Substituted", "False", "True", None),
        ("nox origin", "probe", "guess", ["probe"]),
    ],
)
def test_a_substitute_is_no_reading(tmp_path, header, good, bad, stated):
    rows = [[at(10 * n), 40 + n, bad if n == 1 else good, 500 + n] for n in range(3)]
    table = read(
        save(tmp_path, [["time", "nox (ppm)", header, "load"], *rows]), ["nox", "load"], good_flags=stated
    )
    assert_values(table.values, [[40, 500], [NAN, 501], [42, 502]])


@pytest.mark.parametrize("newest_first", [False, True])
def test_a_days_last_row_may_be_its_own_midnight(tmp_path, newest_first):
    hours = [datetime(2026, 3, 14, 1) + timedelta(hours=n) for n in range(48)]
    rows = [[f"{hour - timedelta(minutes=1):%F} {hour:%T}", n] for n, hour in enumerate(hours)]
    table = read(save(tmp_path, [["time", "x"], *rows[:: -1 if newest_first else 1]]), ["x"], period="1h")
    assert table.time.tolist() == hours
    assert_values(table["x"], range(48))


def test_a_day_that_is_given_twice_keeps_its_midnight(tmp_path):
    rows = [[f"2026-03-14 {hour:02}:00:00", hour] for hour in range(24)] * 2
    assert_values(read(save(tmp_path, [["time", "x"], *rows]), ["x"], period="1h")["x"], range(24))


@pytest.mark.parametrize(
    ("date", "order"), [("26-03-14", "year-first"), ("14-03-26", "day-first"), ("14/03/26", "day-first")]
)
def test_one_day_with_a_short_year_says_how_it_was_read(tmp_path, date, order):
    found = profile(save(tmp_path, [["time", "x"], *([f"{date} 08:00:{n}0", n] for n in range(6))]))
    assert found["start"] == "2026-03-14 08:00:00"
    assert [order in note for note in found["notes"]] == [True]


@pytest.mark.parametrize("zone", ["-07:00 Los_Angeles", "Z UTC", "+08:00 Asia/Shanghai"])
def test_a_zones_name_after_its_offset(tmp_path, zone):
    assert_clean(read(save(tmp_path, clean_rows(f"%Y-%m-%dT%H:%M:%S{zone}"))))


def test_one_sine_is_not_accepted_for_a_gain(tmp_path):
    rows = np.arange(900)
    u, y = np.sin(0.3 * rows), 2 * np.sin(0.3 * (rows - 4)) + np.random.default_rng(0).normal(0, 0.05, 900)
    data = save(tmp_path, [["time", "u", "y"], *([at(10 * int(n)), u[n], y[n]] for n in rows)])
    recipe = 'target = "y"\ninputs = ["u"]\ntime = "time"\nperiod = "10s"\nmethod = "linear"'
    result = called("train", save(tmp_path, recipe, "r.toml"), "--data", data, "--out", tmp_path / "m.onnx")
    assert result.exit_code == 3 and "One sine cannot show its gain or delay" in result.output
    assert json.loads((tmp_path / "m.json").read_bytes())["unidentified"] == ["u"]


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["996 kW", "1.010 MW", "1.250 MW"], [996, 1010, 1250]),
        (["0.996 MW", "1.010 MW", "1.250 MW"], [996, 1010, 1250]),
        (["0.996", "1.010", "0", "0", "-1.25"], [0.996, 1.01, 0, 0, -1.25]),
        (["996", "1.010 k", "1.250 k"], [996, 1010, 1250]),
        (["996 kW", "1.010 kW", "1.250,5 kW"], [996, 1010, 1250.5]),
        (["996", "997", "12.5", "1.010"], [996, 997, 12.5, 1010]),
        (["0", "1.450", "1.460"], [0, 1450, 1460]),
    ],
)
def test_a_tag_may_have_another_decimal_mark_than_its_file(tmp_path, cells, values, swapped):
    """The cells lie between long outages, so that the file's mark is settled without them."""
    outage = ["Bad"] * 2000
    text = "time;other;x\n" + "".join(
        f"{at(10 * n)};{n},5;{cell}\n" for n, cell in enumerate([*outage, *cells, *outage])
    )
    path = save(tmp_path, text.translate(str.maketrans(".,", ",.")) if swapped else text)
    recipe = Recipe(target="x", inputs=["other"], time="time", period="10s", tags={"x": {"unit": "kW"}})
    found = read_table([path], recipe, {"x": "x"})["x"]
    np.testing.assert_allclose(found[~np.isnan(found)], values, rtol=1e-6)


@pytest.mark.parametrize("others", [("1", "2"), ("0.5", "0,5")])
def test_a_tag_that_passes_a_thousand_shows_the_mark_where_the_file_does_not(tmp_path, others):
    rows = [f"{at(10 * n)};{';'.join(others)};{cell}\n" for n, cell in enumerate(["996", "1.010", "1.250"])]
    table = read(save(tmp_path, "time;a;b;x\n" + "".join(rows)), ["a", "b", "x"])
    assert_values(table["x"], [996, 1010, 1250])
    assert_values(table.values[0, :2], [float(each.replace(",", ".")) for each in others])
