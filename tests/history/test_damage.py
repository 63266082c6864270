"""A history on a disk that loses pages, is read-only, or is full."""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest

from fluesense._scan import FAULT_KINDS, Bit, Grade
from fluesense.commissioning.recorded import read_history
from fluesense.gateway import persistence
from fluesense.model.advice import Advice, Reagent
from fluesense.site.schema import load_site
from fluesense.storage import recorder
from fluesense.storage.events import Event
from fluesense.storage.history import FILE, PAGE_BYTES, History, is_damage
from fluesense.storage.salvage import salvage
from tests.gateway.conftest import device as device
from tests.gateway.sites import GOOD, exported, running, simple_site, until
from tests.history.recorded import START_S, good_records, layout_of, record, scans_of
from tests.support import COMMAND, ROOT

on_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX rights and limits")


def some_scans(count, tags=2):
    layout = layout_of(["a", "b", *map(str, range(tags - 2))], s={})
    return scans_of(layout, good_records(layout, count), a=np.arange(count))


def zero(path, page):
    """From another process: closing a file would drop this one's SQLite locks on it."""
    code = f"f = open({str(path)!r}, 'r+b'); f.seek({page * PAGE_BYTES}); f.write(bytes({PAGE_BYTES}))"
    subprocess.run([sys.executable, "-S", "-c", code], check=True)


def content(folder):
    with closing(History(folder)) as history:
        return [(scan.layout.json, *scan[1:]) for scan in history.scans()]


def is_sound(folder):
    try:
        with closing(History(folder)) as history:
            return history.is_sound(bool)
    except sqlite3.Error as error:
        return not is_damage(error)


@pytest.mark.parametrize("kind", ["released", "short rows", "long rows", "trimmed"])
def test_whichever_page_is_zeroed_only_its_own_scans_are_lost(tmp_path, kind):
    if kind == "released":
        shutil.copy(ROOT / "tests/released/v1/site/site.toml.data" / FILE, tmp_path)
    elif kind == "trimmed":
        scans = some_scans(60, 1500)
        record(tmp_path, scans[:50])
        record(tmp_path, scans[50:], limit_bytes=200_000)
    else:
        record(tmp_path, some_scans(*{"short rows": (500, 2), "long rows": (12, 2500)}[kind]))
    whole, data = content(tmp_path), (tmp_path / FILE).read_bytes()
    on_a_page = max(PAGE_BYTES // min(len(scan[-1]) + len(scan[-2]) for scan in whole), 3)
    for start in range(0, len(data), PAGE_BYTES):
        (damaged := tmp_path / str(start)).mkdir()
        (damaged / FILE).write_bytes(data[:start] + bytes(PAGE_BYTES) + data[start + PAGE_BYTES :])
        (damaged / "new").mkdir()
        salvage(damaged, damaged / "new", 10**9)
        saved = content(damaged / "new")
        assert saved == [scan for scan in whole if scan in saved]
        assert len(saved) >= len(whole) - on_a_page
        assert len(saved) == len(whole) or not is_sound(damaged)


@pytest.mark.parametrize("share", [0.0, 0.5])
def test_a_damaged_history_is_exported_and_left_as_it_is(tmp_path, caplog, share):
    site = simple_site(tmp_path, {"tcp": "127.0.0.1:1"})
    record(folder := load_site(site).data_folder, some_scans(2000), summarised=False)
    zero(path := folder / FILE, int(path.stat().st_size * share) // PAGE_BYTES)
    before = path.read_bytes()
    assert 1900 < len(exported(site)) <= 2000
    assert f"{path} is damaged" in caplog.text
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "flip",
    [
        "scans SET outputs = 1.5 WHERE id = 9",
        "scans SET readings = 'text' WHERE id = 9",
        "scans SET time_s = 1e300 WHERE id = 50",
        "scans SET wall_s = x'01' WHERE id = 50",
        "layouts SET json = REPLACE(json, '10.0', '[10]') WHERE id = 2",
    ],
)
def test_a_column_of_another_type_is_damage_and_stops_nothing(tmp_path, device, monkeypatch, flip):
    monkeypatch.setattr(persistence, "FLUSH_S", 0.02)
    site = simple_site(tmp_path, device().keys())
    record(folder := load_site(site).data_folder, some_scans(49) + some_scans(50, 3)[49:], summarised=False)
    with closing(sqlite3.connect(folder / FILE)) as database, database:
        database.execute(f"UPDATE {flip}")
    assert not is_sound(folder)
    assert len(exported(site)) == 49
    with running(site) as gateway:
        gateway.until(quality=GOOD)
        until(lambda: any(folder.glob("damaged-*")))
    assert is_sound(folder)


def test_the_gateway_notices_saves_what_it_can_and_keeps_every_damaged_copy(tmp_path, device, monkeypatch):
    monkeypatch.setattr(persistence, "FLUSH_S", 0.02)
    monkeypatch.setattr(recorder, "LEAST_CHECK_REST_S", 0.05)
    monkeypatch.setattr(recorder, "CHECK_SHARE", 1)
    site = simple_site(tmp_path, device().keys())
    folder, link = load_site(site).data_folder, Event(START_S, START_S + 50, "link", device="plc", en="cut")
    record(folder, some_scans(2000), [link])
    with running(site) as gateway:
        problems = gateway.gateway.feed.problems
        for name in ("damaged-history.sqlite", "damaged-2-history.sqlite"):
            gateway.until(quality=GOOD)
            zero(folder / FILE, 20)
            until(lambda name=name: any(str(folder / name) in problem for problem in problems()))
        assert len(list(folder.glob("damaged-*.sqlite"))) == 2
        (folder / name).unlink()
        until(lambda: not problems())
    assert is_sound(folder)
    series, events = read_history(load_site(site), lambda reader: (reader.series("s"), reader.events()))
    assert np.count_nonzero(series.value == 40) > 1800 and 13 in series.value
    assert link in events


@contextmanager
def read_only(folder):
    folder.chmod(0o555)
    for path in folder.iterdir():
        path.chmod(0o444)
    user = os.geteuid()
    os.seteuid(user or 65534)  # root may write anywhere
    try:
        yield
    finally:
        os.seteuid(user)
        folder.chmod(0o755)


@on_posix
@pytest.mark.parametrize("left", [[], ["-wal"], ["-wal", "-shm"]])
def test_a_read_only_disk_is_exported_whole_even_after_a_power_cut(tmp_path, left):
    with tempfile.TemporaryDirectory() as name:
        (top := Path(name)).chmod(0o777)
        site = simple_site(top, {"tcp": "127.0.0.1:1"})
        (folder := load_site(site).data_folder).mkdir()
        record(tmp_path, (scans := some_scans(30))[:20])
        with closing(History(tmp_path, 10**9)) as history:
            history.append(scans[20:])
            for end in ["", *left]:
                shutil.copy(tmp_path / (FILE + end), folder)
        with read_only(folder):
            assert [row["a"] for row in exported(site)] == [f"{n}.0" for n in range(30 if left else 20)]


@on_posix
def test_a_full_disk_is_named(tmp_path):
    import resource

    site = simple_site(tmp_path, {"tcp": "127.0.0.1:1"})
    record(load_site(site).data_folder, some_scans(2000))
    done = subprocess.run(
        [*COMMAND, "history", site, "--out", out := tmp_path / "out.csv"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and str(out) in done.stderr
    assert not list(tmp_path.glob("*out.csv*"))


def test_the_export_has_each_reagent_and_the_fault_as_text(tmp_path):
    advice = Advice(reagents=[Reagent(input="a"), Reagent(input="b")])
    site = simple_site(tmp_path, {"tcp": "127.0.0.1:1"}, model={"advice": advice})
    layout = layout_of(["a", "b", "=o2,b"], s={"reagents": ["a", "b"]})
    records = good_records(layout, 2)
    records["advice"], records["bits"][0] = [70, 90], Bit.SHADOW
    records[["grade", "fault_tag", "fault_kind"]][1] = Grade.UNCERTAIN, 2, FAULT_KINDS.index("frozen")
    record(load_site(site).data_folder, scans_of(layout, records))
    names = ("advice_a", "advice_b", "quality", "fault_tag", "fault_kind")
    assert [[row[f"fluesense_{name}"] for name in names] for row in exported(site)] == [
        ["70.0", "90.0", "uncertain", "", ""],
        ["", "", "uncertain", "'=o2,b", "frozen"],
    ]
