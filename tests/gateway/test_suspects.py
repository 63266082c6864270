"""A suspect instrument stays suspect through restarts and deploys, until it is acknowledged."""

import time
from pathlib import Path

import pytest

from fluesense import Sensor
from fluesense.gateway import updates
from fluesense.gateway.service import Gateway
from fluesense.site.schema import load_site
from fluesense.storage.models import Journal
from fluesense_trainer.simulator.plant import Plant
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
    return [fault.tag for fault in gateway.engine.publishers["s"].sensor.suspects]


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
