"""A suspect instrument stays suspect through restarts and deploys, until it is acknowledged."""

import json
import time
from pathlib import Path

import numpy as np
import pytest

from fluesense import Sensor
from fluesense._scan import Fault
from fluesense.gateway import persistence, updates
from fluesense.gateway.service import Gateway
from fluesense.site.schema import load_site
from fluesense.storage.models import Journal
from fluesense.storage.state import State
from fluesense_trainer.simulator.plant import Plant
from tests.gateway.sites import GOOD, until
from tests.support import invoke
from tests.upkeep.operated import Operated, site_with

MODEL = Path(__file__).parents[1] / "released/v1/dosing.onnx"
DAY_S = 86400


@pytest.fixture(params=[0, 40], ids=["just_now", "weeks_ago"])
def site(tmp_path, device, monkeypatch, request):
    """Its outlet analyser read 25 low for the last 5 of 6 hours: longer than a model is warmed up on."""
    monkeypatch.setattr(updates, "WATCH_S", 0.02)
    history, tags = Plant(0, 3, parts=["scr"], step_tests=False).history(0.25), Sensor.load(MODEL).tags
    history["nox_out"][380:] -= 25
    path = site_with(tmp_path, MODEL.read_bytes(), tags, link=device().keys())
    operated = Operated(path, (time.time() - (request.param + 0.25) * DAY_S) // 10 * 10)
    operated.record({tag: history[tag] for tag in tags})
    assert operated.sensor.suspects
    return path


def suspects(gateway):
    return [fault.tag for each in gateway.engine.publishers.values() for fault in each.sensor.suspects]


def suspects_at_a_start(site):
    with Gateway(load_site(site)) as gateway:
        return suspects(gateway)


def test_the_history_tells_a_model_that_has_no_state_and_the_state_needs_no_history(site, monkeypatch):
    assert suspects_at_a_start(site) == ["nox_out"]
    for part in site.parent.glob("*.data/history.sqlite*"):
        part.unlink()
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 300 * DAY_S)
    assert suspects_at_a_start(site) == ["nox_out"]


def test_a_new_model_suspects_it_too(site):
    new = MODEL.with_name("narx_mlp.onnx")
    with Gateway(load_site(site)) as gateway:
        assert "runs now" in invoke("deploy", site, "s", new, "--force")
        assert suspects(gateway) == ["nox_out"]


def test_an_acknowledgement_reaches_the_running_sensor_and_lasts(site):
    with Gateway(load_site(site)) as gateway:
        assert "s: it trusts nox_out again" in invoke("acknowledge", site, "s", "--reason", "calibrated")
        assert not suspects(gateway)
        assert "suspected no instrument" in invoke("acknowledge", site, "s")
    first, _ = Journal.load(load_site(site).data_folder).changes
    assert (first.action, first.reason) == ("acknowledge", "calibrated") and first.who
    assert not suspects_at_a_start(site)
    (load_site(site).data_folder / "state.json").unlink()
    assert not suspects_at_a_start(site)
    assert "no earlier model" in invoke("rollback", site, status=2)


def test_an_acknowledgement_waits_for_a_stopped_gateway(site):
    assert suspects_at_a_start(site)
    assert "next start" in invoke("acknowledge", site, "s")
    assert not suspects_at_a_start(site)


def edit(site, old, new):
    assert old in site.read_text()
    site.write_text(site.read_text().replace(old, new))


@pytest.fixture
def without_history(site):
    """Only its saved state knows."""
    assert suspects_at_a_start(site)
    for part in site.parent.glob("*.data/history.sqlite*"):
        part.unlink()
    site.write_text(site.read_text() + "[storage]\nhistory = false\n")
    return site


just_now = pytest.mark.parametrize("site", [0], indirect=True)


@just_now
@pytest.mark.parametrize("change", [('"plc"', '"dcs"'), ('"s" =', '"outlet" =')], ids=["every_tag", "sensor"])
def test_an_edit_of_the_site_file_clears_no_suspicion(without_history, change):
    edit(without_history, *change)
    assert suspects_at_a_start(without_history) == ["nox_out"]


@just_now
@pytest.mark.parametrize("when", ["running", "stopped", "stopped_by_0.2.0", "acknowledged"])
def test_a_deploy_needs_no_history_to_pass_it_on(without_history, when):
    site, deploy = without_history, ("deploy", without_history, "s", MODEL.parents[1] / "v2/dosing.onnx")
    if when == "running":
        with Gateway(load_site(site)) as gateway:
            invoke(*deploy)
            assert suspects(gateway) == ["nox_out"]
    else:
        invoke(*deploy)
    if when == "stopped_by_0.2.0":
        state = json.loads((path := load_site(site).data_folder / "state.json").read_bytes())
        del state["sensors"]["s"]["suspects"]
        path.write_text(json.dumps(state))
    if when == "acknowledged":
        invoke("acknowledge", site, "s")
    for _ in range(2):
        assert suspects_at_a_start(site) == ["nox_out"] * (when != "acknowledged")


@just_now
def test_a_simulated_plants_suspects_stay_behind(without_history):
    with Gateway(load_site(without_history), speed=100.0):
        pass
    assert not suspects_at_a_start(without_history)


@just_now
def test_a_new_suspicion_is_saved_at_once(site, monkeypatch):
    monkeypatch.setattr(persistence, "FLUSH_S", 0.02)
    with Gateway(load_site(site)) as gateway:
        saved = until(lambda: State.load(gateway.site.data_folder).sensors.get("s"))
    assert [each.site_tag for each in saved.suspects] == ["nox_out"]


def test_a_sensor_that_takes_over_a_suspicion_never_believes_the_analyser():
    sensor = Sensor.load(MODEL.parents[1] / "v2/dosing.onnx")
    history = Plant(0, 3, parts=["scr"], step_tests=False).history(0.25)
    history["nox_out"][:] += 70
    assert sensor.suspect(Fault("nox_out", "jump")) and not sensor.suspect(Fault("nothing", "jump"))
    results = sensor.replay(history.select(sensor.tags))
    assert not np.any((results.grade == GOOD) & (results.value > 70))
    assert sensor.suspects == (Fault("nox_out", "jump"),)
