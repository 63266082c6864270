import http.client
import threading

import pytest

from fluesense._scan import Grade, Output
from fluesense.site.schema import Status
from fluesense.status.feed import LinkState, SensorState
from fluesense.status.server import StatusServer
from tests.models import make_sensor


class Plant:
    """A feed that a test sets by hand."""

    def __init__(self):
        recipe = {"dosing": {"input": "nh3", "setpoint": 40}, "tags": {"nh3": {"unit": "kg/h"}}}
        tags = {"o2": {"envelope": (-1, 6)}, "load": {"range": (0, 700)}}
        sensor = make_sensor({"nh3": 1.0}, unit="mg/Nm3", recipe=recipe, tags=tags)
        output = Output(41.5, 39.0, 44.0, Grade.GOOD, advice=88.0, flow=85.0)
        self.sensors = [SensorState("outlet", sensor, output, (0, 0, 7), 0, 0.002, 40.5)]
        self.links = [LinkState("plc", "127.0.0.1:1502", "", 7, 0, 0.001)]
        self.faults = []
        self.hanging = threading.Lock()

    def set(self, **fields):
        self.sensors[0] = self.sensors[0]._replace(**fields)

    def sensor_states(self):
        return list(self.sensors)

    def link_states(self):
        return self.links

    def problems(self):
        with self.hanging:
            return self.faults


@pytest.fixture
def plant():
    return Plant()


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
