"""History, state, and a disk that fails."""

import json
import os
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import datetime
from itertools import pairwise
from math import isfinite

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fluesense._scan import Bit
from fluesense.commissioning.numbers import as_csv
from fluesense.gateway import persistence
from fluesense.gateway.clock import Clock
from fluesense.gateway.cycle import Cycle
from fluesense.gateway.warming import Warming, warm_from_history
from fluesense.site.details import source_digests
from fluesense.site.schema import load_site
from fluesense.storage.history import History, Layout, Scan
from tests.gateway.sites import BAD, GOOD, exported, floats, process, running, simple_site, until
from tests.models import make_sensor
from tests.support import invoke

LAYOUT = Layout(1.0, {"a": "source"}, ["s"])


@pytest.fixture(autouse=True)
def quick_flush(monkeypatch):
    monkeypatch.setattr(persistence, "FLUSH_S", 0.02)


def test_the_export_has_the_models_names_and_every_tag_at_the_models_period(tmp_path, device):
    plc = device()
    plc.put(2, 7.1, float("nan"), -8)
    recipe = {"target": "y", "inputs": ["a", "b", "dropped", "absent"]}
    tags = floats(a=0, b_side=1000, b=0, y=2, dropped=4, **{"=1+1": 6})
    site = simple_site(tmp_path, plc.keys(), {"tags": {"b": "b_side"}}, 10, {"recipe": recipe}, tags=tags)
    for _ in range(2):
        with running(site, speed=200) as gateway:
            until(lambda: len(gateway.scans) > 4 and gateway.scans[-1].blocks["s"].quality == GOOD)
    rows = exported(site)
    good = next(row for row in rows if row["fluesense_quality"] == "good")
    assert list(good.items())[1:8] == [
        *{"a": "3.0", "b": "5.0", "dropped": "", "absent": "", "y": "7.1", "'=1+1": "-8.0"}.items(),
        ("fluesense_value", "13.0"),
    ]
    times = [datetime.fromisoformat(row["time"]).timestamp() for row in rows]
    assert len(times) >= 8 and all(later > earlier and later % 10 == 0 for earlier, later in pairwise(times))
    assert exported(site, "--since", "0s") == rows[-1:]
    assert exported(site, "--until", rows[1]["time"]) == rows[:2]
    assert "no scan" in invoke(
        "history", site, "--out", tmp_path / "none.csv", "--until", "2001/02/03", status=2
    )
    assert "2027-03-01" in invoke(
        "history", site, "--out", tmp_path / "none.csv", "--since", "1/2/27", status=2
    )
    assert not list(tmp_path.glob("*none.csv*"))
    assert "would overwrite" in invoke("history", site, "--out", tmp_path / "s.onnx", status=2)


@given(st.lists(st.floats(width=32), min_size=1))
def test_an_exported_number_reads_back_as_the_same_float32(numbers):
    cells = as_csv(np.array([numbers, numbers]))[1].split(",")
    assert [np.float32(cell) if cell else None for cell in cells] == [
        number if isfinite(number) else None for number in numbers
    ]


def test_an_exported_number_has_no_needless_digits():
    assert as_csv(np.float32([[7.1, -0.05, 1234.56, 0, 16777216]])) == ["7.1,-0.05,1234.56,0.0,16777216.0"]


def test_the_export_says_when_a_tag_was_read_another_way(tmp_path, device):
    site = simple_site(tmp_path, device().keys(), period_s=10)
    for change in ("", "scale = 2,"):
        site.write_text(site.read_text().replace('"address" = 0,', f'"address" = 0, {change}'))
        with running(site, speed=200) as gateway:
            until(lambda: len(gateway.scans) > 1 and gateway.scans[-1].blocks["s"].quality == GOOD)
    output = invoke("history", site, "--out", tmp_path / "all.csv")
    assert "read a another way" in output
    assert {row["a"] for row in exported(site, *output.split()[-2:])} - {""} == {"6.0"}


def test_history_keeps_the_newest_within_its_limit_even_a_lowered_one(tmp_path):
    time_s = 0
    for limit_bytes in (2_000_000, 1_000_000):
        with closing(History(tmp_path, limit_bytes)) as history:
            for _ in range(60):
                history.append(Scan(LAYOUT, time_s + step, 0, bytes(4000), b"\1" * 56) for step in range(10))
                time_s += 10
            assert 0.6 * limit_bytes < sum(part.stat().st_size for part in tmp_path.iterdir()) <= limit_bytes
            times = [scan.time_s for scan in history.scans()]
        assert times == list(range(time_s - len(times), time_s))


def test_history_stops_growing_before_the_disk_is_full(tmp_path, monkeypatch):
    monkeypatch.setattr("fluesense.storage.history.DISK_RESERVE_BYTES", 10**18)
    with closing(History(tmp_path, 10**9)) as history:
        for time_s in range(0, 600, 20):
            history.append(Scan(LAYOUT, time_s + step, 0, bytes(4000), b"\1" * 56) for step in range(20))
        assert history.latest_times()[0] == 599
    assert (tmp_path / "history.sqlite").stat().st_size < 1e6


@pytest.mark.parametrize("kept", ["state.json", "history.sqlite"])
def test_a_restart_resumes_buffers_from_the_state_or_from_history(tmp_path, device, kept):
    plc, model = device(), {"delays": {"a": 12}, "max_gap_scans": 10_000}
    site = simple_site(tmp_path, plc.keys(), period_s=0.03, model=model)
    with running(site) as gateway:
        gateway.until(quality=GOOD)
    assert any(scan.blocks["s"].bits & Bit.WARMING_UP for scan in gateway.scans)
    for name in {"state.json", "history.sqlite"} - {kept}:
        (tmp_path / "site.toml.data" / name).unlink()
    with running(site) as gateway:
        gateway.until(quality=GOOD, value=13)
    assert not any(scan.blocks["s"].bits & Bit.WARMING_UP for scan in gateway.scans)


@pytest.mark.parametrize("change", ["an_hour_passed", "the_clock_went_back", "a_tag_was_rescaled"])
def test_what_is_stale_or_meant_something_else_is_not_resumed(tmp_path, device, monkeypatch, change):
    plc, model = device(), {"delays": {"a": 3}, "max_gap_scans": 10_000}
    site = simple_site(tmp_path, plc.keys(), period_s=0.03, model=model)
    with running(site) as gateway:
        gateway.until(quality=GOOD)
    if change == "a_tag_was_rescaled":
        site.write_text(site.read_text().replace('"address" = 0,', '"address" = 0, scale = 2,'))
    else:
        now, step_s = time.time, 3600 if change == "an_hour_passed" else -3600
        monkeypatch.setattr(time, "time", lambda: now() + step_s)
    with running(site) as gateway:
        assert gateway.until(quality=GOOD).value == (16 if change == "a_tag_was_rescaled" else 13)
    assert any(scan.blocks["s"].bits & Bit.WARMING_UP for scan in gateway.scans)


def value_after_warming(folder, scans):
    """What a = 0 gives next, from a sensor that shows `a` of two scans ago. Each is (layout, time, a)."""
    site = load_site(simple_site(folder, {"tcp": "127.0.0.1:1"}))
    site.data_folder.mkdir()
    with closing(History(site.data_folder, 10**6)) as history:
        history.append(Scan(layout, at, at, np.float32(a).tobytes(), b"") for layout, at, a in scans)
    sensor = make_sensor({"a": 1}, delays={"a": 2}, period_s=1)
    warm_from_history(site, {"s": Warming(sensor, LAYOUT.tags, ["a"], time.time())}, time.time())
    return sensor.step({"a": 0}).value


@pytest.mark.parametrize("scans_since", [0, 5])
def test_scans_from_before_the_date_was_set_back_warm_nothing(tmp_path, monkeypatch, scans_since):
    monkeypatch.setattr(time, "time", lambda: 1000.0)
    earlier = [(LAYOUT, at, 1) for at in range(900, 1100)]
    since = [(LAYOUT, at, 2) for at in range(1001 - scans_since, 1001)]
    np.testing.assert_equal(value_after_warming(tmp_path, earlier + since), 2 if since else np.nan)


def test_a_cycle_forgets_its_recent_scans_when_the_date_is_set(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(clock, "plant_time_s", lambda instant: instant + (1000 if instant < 3 else 900))
    cycle = Cycle(1.0, clock, 0)
    for now in range(5):
        cycle.open(now)
        cycle.record()
    assert [scan.time_s for scan in cycle.recent] == [903, 904]


def test_a_slower_cycles_scan_is_not_taken_for_the_one_of_the_same_label(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1001.0)
    scans = [(LAYOUT, at, 2) for at in range(990, 1002)]
    scans.insert(9, (Layout(10.0, LAYOUT.tags, ["slow"]), 1000, 1))
    assert value_after_warming(tmp_path, scans) == 2


def test_a_tag_of_another_plc_is_another_source(tmp_path):
    sites = [load_site(simple_site(tmp_path, {"tcp": at})) for at in ("127.0.0.1", "192.0.2.1", "192.0.2.2")]
    assert len({source_digests(site, 1)["a"] for site in sites}) == 3


def test_a_restart_without_a_link_holds_the_last_numbers_as_bad(tmp_path, device):
    plc = device()
    with running(site := simple_site(tmp_path, plc.keys())) as gateway:
        gateway.until(quality=GOOD)
    plc.go_down()
    with running(site) as gateway:
        assert gateway.block()[:4] == (13, 12, 14, BAD)


def test_a_full_disk_never_stops_the_scan(tmp_path, device):
    resource = pytest.importorskip("resource")
    site = simple_site(tmp_path, device().keys(), model={"delays": {"a": 1}, "max_gap_scans": 10_000})
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}  # the limit would cut a .pyc short
    with process(
        site, env=environment, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (6000, -1))
    ) as gateway:
        until(lambda: "history is not recorded" in gateway.log.read_text())
        heartbeat = gateway.until(quality=GOOD).heartbeat
        resource.prlimit(gateway.run.pid, resource.RLIMIT_FSIZE, (-1, -1))
        until(lambda: "recorded again" in gateway.log.read_text())
        gateway.client.close()
        gateway.run.terminate()
        assert gateway.run.wait(20) == 0
    # Those of the failure were held back, so the record begins with the very first scan.
    rows = exported(site)
    assert len(rows) >= heartbeat and "warming_up" in "".join(row["fluesense_reasons"] for row in rows)


def test_a_folder_that_cannot_be_written_is_harmless(tmp_path, device):
    (tmp_path / "site.toml.data").write_text("a file in the folder's place stops even root")
    with running(simple_site(tmp_path, device().keys())) as gateway:
        until(lambda: any("history" in problem for problem in gateway.gateway.feed.problems()))
        gateway.until(quality=GOOD)
        assert gateway.gateway.fault() is None


def test_two_sites_in_one_folder_keep_apart(tmp_path, device):
    one = simple_site(tmp_path, device().keys())
    other = shutil.copy(one, tmp_path / "site.b")
    other.write_text(other.read_text().replace('"address" = 0,', '"address" = 0, offset = 1,'))
    with running(one) as first, running(other) as second:
        first.until(quality=GOOD)
        second.until(quality=GOOD)
    assert [{row["a"] for row in exported(site)} - {""} for site in (one, other)] == [{"3.0"}, {"4.0"}]


def test_damaged_files_are_replaced(tmp_path, device):
    site, folder = simple_site(tmp_path, device().keys()), tmp_path / "site.toml.data"
    folder.mkdir()
    for name in ("history.sqlite", "state.json", "running.json", "deploys.json"):
        (folder / name).write_bytes(b"\xff rubbish" * 100)
    with running(site) as gateway:
        gateway.until(quality=GOOD)
        until(lambda: (folder / "damaged-history.sqlite").exists())
    assert exported(site)
    assert json.loads((folder / "state.json").read_text())["sensors"]["s"]


def test_files_from_a_newer_version_are_refused_and_left_alone(tmp_path, device):
    site, folder = simple_site(tmp_path, device().keys()), tmp_path / "site.toml.data"
    folder.mkdir()
    with closing(sqlite3.connect(folder / "history.sqlite")) as newer:
        newer.execute("PRAGMA user_version = 99")
    for name in ("state.json", "running.json", "deploys.json"):
        (folder / name).write_text('{"format": 99}')
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with running(site) as gateway:
        gateway.until(quality=GOOD)
    assert "newer Fluesense" in invoke("history", site, "--out", tmp_path / "out.csv", status=2)
    assert "newer Fluesense" in invoke("deploy", site, "s", tmp_path / "s.onnx", status=2)
    assert before == {path: path.read_bytes() for path in before}
