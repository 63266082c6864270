"""Histories with known content, written as the gateway writes them."""

from contextlib import closing

import numpy as np

from fluesense._scan import FAULT_KINDS, Grade
from fluesense.storage.history import History
from fluesense.storage.layout import RECORD, Details, Layout, Scan
from fluesense.storage.reader import Reader

START_S = 1_799_880_704.0 // 20480 * 20480  # on a multiple of 10 s and of the shorter steps


def layout_of(tags, period_s=10.0, **sensors):
    """Each sensor is given as the keys of its `Details`. All tags are on the device "plc"."""
    details = {name: Details(**{"checked_tags": list(tags)} | keys) for name, keys in sensors.items()}
    sources, devices = dict.fromkeys(tags, "source"), dict.fromkeys(tags, "plc")
    return Layout(period_s, sources, list(sensors), 2, details, devices, list(FAULT_KINDS))


def good_records(layout, count, value=40.0):
    """Scans x blocks, to be changed by the test."""
    records = np.zeros((count, sum(map(len, layout.blocks.values()))), RECORD)
    records[:] = (value, value - 1, value + 1, np.nan, np.nan, value, Grade.GOOD, 0, -1, 0, 1)
    return records


def scans_of(layout, records, start_s=START_S, **readings):
    """Tags that are not given read 0, and no reagent's state is known."""
    states = np.full(len(layout.states), np.nan, "<f4").tobytes()
    table = np.zeros((len(records), len(layout.tags)), np.float32)
    for tag, column in readings.items():
        table[:, layout.columns[tag]] = column
    times_s = (start_s + layout.period_s * np.arange(len(records))).round(6).tolist()
    return [
        Scan(layout, at, at, table[row].tobytes(), states + records[row].tobytes())
        for row, at in enumerate(times_s)
    ]


def record(folder, scans, events=(), summarised=True, limit_bytes=10**10):
    folder.mkdir(exist_ok=True)
    with closing(History(folder, limit_bytes)) as history:
        history.append(scans, events)
        while summarised and Reader(history).summarise():
            pass
