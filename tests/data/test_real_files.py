"""The values are checked against the files' own text."""

import csv
import json

import numpy as np
import pytest

from fluesense_trainer.data.export import read_export
from fluesense_trainer.data.reading import Reading
from tests.data.exports import assert_values, read
from tests.support import called, data_set


@pytest.mark.parametrize(
    ("name", "separator", "header_lines"),
    [
        ("catalyst/table1.csv", ",", 1),
        ("concrete/data.txt", None, 0),
        ("debutanizer/Debutanizer_Column_Data.txt", None, 1),
        ("gas-furnace/gas-furnace.csv", ",", 1),
        ("gas-turbine/gt_2011.csv", ",", 0),
        ("sru/SRU_data.txt", None, 1),
        ("yacht/data.txt", None, 0),
    ],
)
def test_tables(name, separator, header_lines):
    expected = np.loadtxt(data_set(name), delimiter=separator, skiprows=header_lines)
    assert_values(read(data_set(name), None, time=None, period=None).values, expected)


def test_reference_plant():
    path = data_set("scr-reference/test-unpurged.csv.gz")
    assert_values(read(path, None).values, np.loadtxt(path, delimiter=",", skiprows=1, usecols=(1, 2)))


@pytest.mark.parametrize(
    ("name", "period_s", "tag_count", "tag", "valid", "low", "high"),
    [
        ("wincc-long.csv", 5, 7, "Tag4", 66, 1535, 1693),
        ("archive-long.csv", 0.5, 3, "PT4D.ProcValue", 8, 55, 62),
        ("trend-utf16.csv", 0.5, 2, "CV3 ValueY", 6, 64, 69),
        ("pi-side-by-side.csv", 3600, 2, "EL_Solar_BusBarn_KWH_Dtot", 2998 - 7 - 1082, 0, 1408.01),
    ],
)
def test_historian_samples(name, period_s, tag_count, tag, valid, low, high):
    result = called("inspect", data_set(f"historian/{name}"), "--json")
    profile = json.loads(result.stdout)
    found = profile["tags"][tag]
    assert (profile["period_s"], len(profile["tags"]), found["valid"]) == (period_s, tag_count, valid)
    assert (found["min"], found["max"]) == pytest.approx((low, high), abs=0.01)


@pytest.mark.parametrize(("name", "tag", "value"), [("wincc-long.csv", 0, 2), ("archive-long.csv", 1, 4)])
def test_every_reading_of_the_long_samples(name, tag, value):
    path, expected = data_set(f"historian/{name}"), {}
    for row in list(csv.reader(path.read_text("utf-8").splitlines()))[1:]:
        if not row[tag].startswith("$"):
            expected.setdefault(row[tag], []).append(float(row[value]))
    channels = read_export([path], Reading(), None).channels
    assert channels.keys() == expected.keys()
    for tag_name, readings in expected.items():
        assert_values(channels[tag_name].values, readings)


@pytest.mark.parametrize(
    ("name", "encoding", "header_lines", "columns"),
    [("trend-utf16.csv", "utf-16", 1, (1, 3)), ("pi-side-by-side.csv", "utf-8", 2, (1, 4))],
)
def test_every_reading_of_the_side_by_side_samples(name, encoding, header_lines, columns):
    path = data_set(f"historian/{name}")
    cells = np.genfromtxt(path, delimiter=",", skip_header=header_lines, usecols=columns, encoding=encoding)
    channels = read_export([path], Reading(), None).channels.values()
    for channel, readings in zip(channels, np.where(cells < 1e20, cells, np.nan).T, strict=True):
        assert_values(channel.values, readings)
