"""A small clean export, and ways to save and read it."""

from datetime import datetime, timedelta

import numpy as np

from fluesense_trainer.data.read import read_table
from fluesense_trainer.data.reading import Reading

START = datetime(2026, 3, 14, 23, 58)
TIMES = [START + timedelta(seconds=10 * row) for row in range(24)]
NAMES = ["load", "flue_flow", "furnace_pa"]
VALUES = [[500.25 + row, 1200.5 + 3 * row, -70.75 - row] for row in range(24)]
ISO = "%Y-%m-%d %H:%M:%S"
NAN = np.nan


def clean_rows(time_format=ISO):
    rows = [[time.strftime(time_format), *map(str, row)] for time, row in zip(TIMES, VALUES, strict=True)]
    return [["time", *NAMES], *rows]


def as_csv(rows, separator=",", end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in rows)


def at(seconds):
    return (START + timedelta(seconds=seconds)).isoformat(" ")


def save(folder, content, name="export.csv"):
    content = as_csv(content) if isinstance(content, list) else content
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def read(paths, names=NAMES, **keys):
    keys = {key: value for key, value in ({"time": "time", "period": "10s"} | keys).items() if value}
    columns = {name: name for name in names} if isinstance(names, list) else names
    return read_table(paths if isinstance(paths, list) else [paths], Reading(**keys), columns)


def assert_clean(table):
    np.testing.assert_array_equal(table.values, np.float32(VALUES))
    assert table.time.tolist() == TIMES


def assert_values(actual, expected):
    np.testing.assert_array_equal(actual, np.float32(expected))
