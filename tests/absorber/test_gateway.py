"""The motors' timers through restarts and deploys of a real gateway."""

import time

import pytest

from fluesense.gateway import updates
from fluesense.gateway.service import Gateway
from fluesense.site.schema import load_site
from tests.absorber.plants import FIXED_ORDER, PERIOD_S, PUMPS, Loop, trained
from tests.gateway.conftest import device  # noqa: F401
from tests.support import invoke
from tests.upkeep.operated import Operated, site_with

HOURS = 20  # longer than a model is warmed up on


@pytest.fixture
def site(tmp_path, device, monkeypatch):  # noqa: F811
    """With a state from a gateway that has seen every start of the last hours; and those starts."""
    monkeypatch.setattr(updates, "WATCH_S", 0.02)
    loop = Loop().run(HOURS)
    path = site_with(tmp_path, trained().content, loop.sensor.tags, link=device().keys())
    operated = Operated(path, (time.time() - HOURS * 3600) // PERIOD_S * PERIOD_S)
    operated.record({tag: loop.column(tag) for tag in loop.sensor.tags})
    with Gateway(load_site(path)) as gateway:
        gateway.engine.publishers["s"].sensor.absorber.motors.timers = loop.sensor.absorber.motors.timers
    starts = [len(loop.plant.motors[name].starts_s) for name in PUMPS]
    assert sum(starts) > 2
    return path, starts


def starts_known(gateway):
    return [3 - pump.starts_left for pump in gateway.engine.publishers["s"].sensor.absorber.pumps]


def test_they_outlast_a_long_stop_and_another_model_file(site, monkeypatch):
    path, starts = site
    path.with_name("s.onnx").write_bytes(trained(FIXED_ORDER).content)
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 3 * 3600)
    with Gateway(load_site(path)) as gateway:
        assert starts_known(gateway) == starts
    monkeypatch.setattr(time, "time", lambda: now() + 30 * 3600)
    with Gateway(load_site(path)) as gateway:
        assert not any(starts_known(gateway))


def test_they_outlast_a_deploy(site):
    path, starts = site
    (new := path.with_name("new.onnx")).write_bytes(trained(FIXED_ORDER).content)
    with Gateway(load_site(path)) as gateway:
        assert "runs now" in invoke("deploy", path, "s", new, "--force")
        assert starts_known(gateway) == starts
    assert "1 if pump_e should run" in invoke(
        "registers",
        site_with(
            path.parent,
            new.read_bytes(),
            Loop().sensor.tags,
            serve=0,
            write={"device": "plc", "address": 500},
        ),
    )
