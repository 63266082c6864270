"""Two OPC UA servers with one face: asyncua's, in this process, and node-opcua's."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from asyncua import ua

from fluesense.drivers.opcua.bank import NodeBank, node_id
from tests.support import ROOT

NODE_MODULES = Path(os.environ.get("FLUESENSE_NODE_MODULES", ROOT / "build/node/node_modules"))


class AsyncuaServer(NodeBank):
    def allow(self, name, writable):
        self.run(self.server.get_node(node_id(name)).set_writable(writable))

    def declare(self, name, length):
        """An array of UInt16 with no value."""

        async def declaring():
            kind = ua.NodeId(ua.ObjectIds.UInt16)
            node = await self.server.nodes.objects.add_variable(
                node_id(name), name, ua.Variant(), datatype=kind
            )
            await node.write_array_dimensions([length])
            await node.set_writable()

        self.run(declaring())

    def trust(self, certificate):
        """It trusts every client."""


class NodeServer:
    def __init__(self, folder):
        if not (shutil.which("node") and (NODE_MODULES / "node-opcua").exists()):
            pytest.skip("node-opcua is not installed; .ci/run shows how")
        self.process = subprocess.Popen(
            ["node", Path(__file__).with_name("node_server.js"), folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            env=os.environ | {"NODE_PATH": str(NODE_MODULES), "XDG_CONFIG_HOME": str(folder)},
        )
        self.port = self._answer()
        self.endpoint = f"opc.tcp://127.0.0.1:{self.port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.kill()

    def _answer(self):
        return json.loads(next(line for line in self.process.stdout if line.startswith(">"))[1:])

    def call(self, *command):
        print(json.dumps(command), file=self.process.stdin, flush=True)
        return self._answer()

    def add(self, values, kind="Float", writable=False):
        self.call("add", values, kind, writable)

    def declare(self, name, length):
        self.call("declare", name, length)

    def put(self, values, status="Good"):
        self.call("put", values, status)

    def get(self, name):
        return self.call("get", name)

    def allow(self, name, writable):
        self.call("allow", name, writable)

    def trust(self, certificate):
        self.call("trust", certificate.hex())
