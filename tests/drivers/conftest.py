import pytest

from tests.drivers.rigs import OpcUaRig
from tests.drivers.servers import AsyncuaServer, NodeServer


@pytest.fixture(scope="package")
def asyncua():
    with AsyncuaServer() as server:
        yield server


@pytest.fixture(scope="package")
def node_opcua(tmp_path_factory):
    with NodeServer(tmp_path_factory.mktemp("node-opcua")) as server:
        yield server


@pytest.fixture(params=["asyncua", "node_opcua"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def dcs(server, tmp_path):
    with OpcUaRig(server, "none", tmp_path) as rig:
        yield rig


@pytest.fixture
def own(asyncua, tmp_path):
    """For faults that need a hand inside the server."""
    with OpcUaRig(asyncua, "none", tmp_path) as rig:
        yield rig
