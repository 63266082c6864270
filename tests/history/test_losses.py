"""No scan is lost to an upgrade, a repair on a full disk, or a change of the date."""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from fluesense.commissioning.recorded import read_history
from fluesense.site.schema import load_site
from fluesense.storage.history import FILE, PAGE_BYTES, History
from fluesense.storage.recorder import Recorder
from tests.gateway.sites import exported, simple_site
from tests.history.recorded import START_S, good_records, layout_of, record, scans_of
from tests.support import invoke

RELEASED = Path(__file__).parents[1] / "released"
LAYOUT = layout_of(["a", "b"], s={})
YEAR_S = 365 * 86400


def scans(count, start_s=START_S):
    return scans_of(LAYOUT, good_records(LAYOUT, count), start_s)


def count_in(folder):
    with closing(History(folder)) as history:
        return sum(1 for _ in history.scans())


def test_the_upgrade_of_a_full_history_drops_no_scan(tmp_path):
    shutil.copy(RELEASED / "v1/site/site.toml.data" / FILE, tmp_path)
    with closing(sqlite3.connect(tmp_path / FILE)) as database, database:
        for __ in range(5):
            later = "(SELECT MAX(time_s) - MIN(time_s) + 10 FROM scans)"
            copies = f"SELECT NULL, layout, time_s + {later}, wall_s, readings, outputs FROM scans"
            database.execute(f"INSERT INTO scans {copies}")
    limit_bytes, before = int((tmp_path / FILE).stat().st_size / 0.8), count_in(tmp_path)
    with closing(Recorder(tmp_path, limit_bytes)) as recorder:
        for number in range(3):
            while recorder.flush() or recorder._unsummarised >= 1:
                pass
            recorder.waiting.extend(scans(1, START_S + 1e7 + 10 * number))
        assert sum(part.stat().st_size for part in tmp_path.iterdir()) <= limit_bytes
    assert count_in(tmp_path) == before + 2


@pytest.mark.parametrize("free_bytes", [42e6, 1e6])
def test_a_repair_on_a_nearly_full_disk_says_what_it_has_kept(tmp_path, monkeypatch, free_bytes):
    record(tmp_path, scans(15_000), summarised=False)
    with (tmp_path / FILE).open("r+b") as stream:
        stream.write(bytes(PAGE_BYTES))
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=free_bytes))
    with closing(Recorder(tmp_path, 10**9)) as recorder:
        for __ in range(2):
            recorder.flush()
        (problem,), kept = recorder.problems(), count_in(tmp_path)
    assert f"{kept:,}" in problem and "15,000" in problem
    assert (kept == 15_000) == ("remove" in problem) == (free_bytes > 1e7)


def site_with(folder, written, summarised=True):
    site = simple_site(folder, {"tcp": "127.0.0.1:1"}, period_s=10)
    record(load_site(site).data_folder, written, summarised=summarised)
    return site


def test_every_scan_is_exported_though_the_date_was_set_back(tmp_path):
    written = scans(150) + scans(102, START_S + 750)
    site = site_with(tmp_path, written)
    for options in ((), ("--since", "1d")):
        times_s = [datetime.fromisoformat(row["time"]).timestamp() for row in exported(site, *options)]
        assert times_s == [scan.time_s for scan in written]


@pytest.mark.parametrize("summarised", [True, False])
@pytest.mark.parametrize("wrong_s", [YEAR_S, -YEAR_S])
def test_a_date_that_was_wrong_for_a_moment_stretches_nothing(tmp_path, wrong_s, summarised):
    written = scans(100) + scans(2, START_S + 1000 + wrong_s) + scans(100, START_S + 1020)
    site = site_with(tmp_path, written, summarised)
    for options, seconds in (((), 2020), (("--since", "20s"), 30), (("--since", "7d"), 2020)):
        report = json.loads(invoke("report", site, "--json", *options))
        since, until = (datetime.fromisoformat(report[key]) for key in ("since", "until"))
        assert (until - since).total_seconds() == seconds and report["sensors"]["s"]["good_share"] > 0.98
    assert (len(exported(site)), len(exported(site, "--since", "20s"))) == (202, 3)
    assert not read_history(load_site(site), lambda reader: reader.events(kinds=["no_scans"]))
