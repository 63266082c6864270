"""The data folder of a released gateway opens whole."""

import csv
import gzip
import json
import shutil
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from fluesense import Sensor
from fluesense.commissioning.recorded import read_history
from fluesense.gateway.clock import Clock
from fluesense.gateway.engine import Engine
from fluesense.gateway.service import Gateway
from fluesense.site.schema import load_site
from fluesense.storage.history import History
from fluesense.storage.models import Journal
from fluesense.storage.reader import Reader
from tests.support import invoke


@pytest.fixture(params=["v1", "v2"])
def release(request):
    return Path(__file__).parent / request.param


@pytest.fixture
def site(tmp_path, release):
    """A copy, since opening it may migrate it."""
    return shutil.copytree(release / "site", tmp_path / "site") / "site.toml"


def released_export(release):
    with gzip.open(release / "site/outlet.csv.gz", "rt", encoding="utf-8-sig") as lines:
        return list(csv.DictReader(lines))


def test_the_history_exports_every_cell_as_before(site, release):
    invoke("history", site, "outlet", "--out", out := site.with_name("now.csv"))
    then = released_export(release)
    now = list(csv.DictReader(out.read_text("utf-8-sig").splitlines()))
    assert len(now) == len(then) > 300
    for old, new in zip(then, now, strict=True):
        assert datetime.fromisoformat(old.pop("time")) == datetime.fromisoformat(new["time"])
        assert old.items() <= new.items()


def test_the_journal_keeps_its_changes_and_rolls_back_to_the_first_model(site, release):
    then = json.loads((release / "site/site.toml.data/deploys.json").read_bytes())["changes"]
    invoke("rollback", site, "inlet")
    assert site.with_name("inlet.onnx").read_bytes() == (release / "feedback.onnx").read_bytes()
    now = Journal.load(load_site(site).data_folder).changes
    assert [change.model_dump(mode="json", include=set(then[0])) for change in now[:-1]] == then


@pytest.mark.parametrize("source", ["state.json", "history.sqlite"])
def test_a_restart_resumes_from_either_file(site, release, source, monkeypatch):
    folder = load_site(site).data_folder
    last_s = json.loads((folder / "state.json").read_bytes())["sensors"]["outlet"]["time_s"]
    (folder / ({"state.json", "history.sqlite"} - {source}).pop()).unlink()
    monkeypatch.setattr(time, "time", lambda: last_s + 1)
    monkeypatch.setattr(Clock, "plant_time_s", lambda *_: last_s + 1)
    monkeypatch.setattr(Engine, "start", lambda engine: None)  # so that no scan follows the resumed ones
    monkeypatch.setattr(Engine, "stop", lambda engine, wait_s: None)
    with Gateway(load_site(site), speed=100.0) as gateway:
        sensor = gateway.engine.publishers["outlet"].sensor
    unbroken = Sensor.load(release / "dosing.onnx")
    rows = [[float(row[tag] or "nan") for tag in sensor.tags] for row in released_export(release)]
    expected = unbroken.replay(np.array([*rows, rows[-1]]))[-1]
    output = sensor.scan(rows[-1])
    assert output.quality == "good"
    assert output.value == pytest.approx(expected.value, rel=1e-4)
    if source == "state.json":  # which holds nothing of today's filter, so the advice starts from the flow
        assert abs(output.advice - output.flow) <= sensor.manifest.advice.reagents[0].control.max_step
    else:
        assert output.advice == pytest.approx(expected.advice, rel=1e-4)


def test_the_report_is_the_same_while_the_history_is_upgraded(site):
    def figures():
        facts = json.loads(invoke("report", site, "--json"))["sensors"]["outlet"]
        return [facts[key] for key in ("hours", "good_share", "service_factor", "losses", "hours_judged")]

    before = figures()
    with closing(History(load_site(site).data_folder, 10**9)) as history:
        assert figures() == before
        read_history(load_site(site), lambda reader: Reader(history, reader._assumed).summarise())
        assert history.progress().scan_id and figures() == before


def test_the_report_agrees_with_the_released_export(site, release):
    facts = json.loads(invoke("report", site, "--json"))["sensors"]["outlet"]
    rows = released_export(release)
    assert facts["good_share"] == pytest.approx(np.mean([row["fluesense_quality"] == "good" for row in rows]))
    assert facts["service_factor"] == pytest.approx(np.mean([bool(row["fluesense_advice"]) for row in rows]))
    assert facts["mean_flows"]["nh3"] == pytest.approx(np.mean([float(row["nh3"]) for row in rows]))
