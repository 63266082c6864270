import http.client
import threading
import time
from contextlib import ExitStack

import pytest

from fluesense._scan import Grade, Output
from fluesense.site.details import details_of
from fluesense.site.schema import Status, load_site
from fluesense.status.feed import LinkState, SensorState
from fluesense.status.server import StatusServer
from tests.browser import chromium, visit
from tests.gateway.conftest import device as device
from tests.gateway.sites import floats, running, write_site
from tests.models import make_sensor


class StagedFeed:
    """A feed that a test sets by hand."""

    def __init__(self, folder):
        sections = {"devices": {"plc": {"tcp": "127.0.0.1:1"}}, "tags": floats(o2_b=0)}
        entry = {"model": "m.onnx", "tags": {"o2": "o2_b"}}
        self.site = load_site(write_site(folder / "site.toml", **sections, sensors={"outlet": entry}))
        output = Output(41.5, 39.0, 44.0, Grade.GOOD)
        self.sensors = [SensorState("outlet", make_sensor({"o2": 1.0}), output, (0, 0, 7), 0, 0.002)]
        self.links = [LinkState("plc", "127.0.0.1:1502", "", 7, 0, 0.001)]
        self.faults = []
        self.hanging = threading.Lock()
        self.now_s = time.time

    def set(self, **fields):
        before = self.sensors[0]
        self.sensors[0] = before._replace(**fields)
        self.site.sensors[self.sensors[0].name] = self.site.sensors.pop(before.name)

    def sensor_states(self):
        return list(self.sensors)

    def details(self):
        return {state.name: details_of(self.site.sensors[state.name], state.sensor) for state in self.sensors}

    def link_states(self):
        return self.links

    def why_unread(self, tag):
        return None

    def recent_scans(self):
        return []

    def problems(self):
        with self.hanging:
            return self.faults


@pytest.fixture
def plant(tmp_path):
    return StagedFeed(tmp_path)


@pytest.fixture
def server(plant):
    with StatusServer(Status(port=0, names=["Scr.Plant.Example"]), plant, "unit 1", speed=10) as running:
        yield running


@pytest.fixture
def ask(server):
    def ask(path, method="GET", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=20)
        try:
            connection.request(method, path, headers=headers)
            reply = connection.getresponse()
            return reply.status, reply.read()
        finally:
            connection.close()

    return ask


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def watch(browser, device):
    """Runs a site's gateway, and opens its page. It is sped up, so that the page asks often."""
    with ExitStack() as stack:

        def watch(site, speed=2, **options):
            site.write_text(site.read_text("utf-8") + "[status]\nport = 0\n", "utf-8")
            gateway = stack.enter_context(running(site, speed)).gateway
            options = {"locale": "en-GB", "timezone_id": "Asia/Shanghai"} | options
            return stack.enter_context(visit(browser, gateway.status_url, **options))

        yield watch
