"""A plant for each driver, with the same handles. It holds a = 3 and b = 5, and room for two blocks."""

import struct
import threading
from contextlib import ExitStack
from itertools import count

from fluesense.drivers.opcua import certificates
from fluesense.drivers.opcua.keys import OpcUaDevice
from fluesense.drivers.opcua.trust import trust
from tests.drivers.relay import Relay
from tests.gateway.devices import Device
from tests.gateway.sites import floats, unpack

_numbers = count()
IDENTITY = certificates.new_identity()


class DriverRig(ExitStack):
    def __init__(self):
        super().__init__()
        self.answering = threading.Event()  # clear it, and replies are held back until it is set
        self.answering.set()

    def __exit__(self, *exception):
        self.answering.set()
        return super().__exit__(*exception)

    def block(self, number=0):
        return unpack(self.registers()[32 * number : 32 * (number + 1)])


class ModbusRig(DriverRig):
    ADDRESSES = {"a": 0, "b": 1000, "beat": 2000, "block": 200}

    def __init__(self, link, folder):
        super().__init__()
        self.link = self.enter_context(Device(link, folder))
        self.link.behave, self._refused = self._behave, set()
        self.tags = floats(**{name: self.ADDRESSES[name] for name in ("a", "b", "beat")})
        self.write = {"device": "plc", "address": self.ADDRESSES["block"]}
        self.keys = self.link.keys
        self.put(a=3, b=5)

    def put(self, **values):
        for name, value in values.items():
            self.link.put(self.ADDRESSES[name], value)

    def refuse(self, name, refusing=True):
        (self._refused.add if refusing else self._refused.discard)(self.ADDRESSES[name])

    def registers(self):
        return bytes(self.link.registers[400:464])

    def _behave(self, ask):
        pdu = bytes([ask.function | 0x80, 2]) if ask.address in self._refused else self.link.reply_to(ask)
        self.answering.wait()
        self.link.answer(ask, pdu)


class OpcUaRig(DriverRig):
    """Its nodes are its own, so that many may share one server."""

    def __init__(self, server, security, folder):
        super().__init__()
        self.server, self._security, self._prefix = server, security, f"rig{next(_numbers)}."
        self.link = self.enter_context(Relay(server.port))
        self.link.on_reply = lambda peer, reply: self.answering.wait() and self.link.send(peer, reply)
        self.add({"a": 3.0, "b": 5.0, "beat": 0.0})
        self.add({"block": [0] * 32}, "UInt16", writable=True)
        self.tags = {name: self.tag(name) for name in ("a", "b", "beat")}
        self.write = self.tag("block")
        if security != "none":
            certificates.save_identity(IDENTITY, folder / "certificates")
            server.trust(certificates.der(IDENTITY.certificate))
            list(trust("plc", OpcUaDevice.model_validate(self.keys()), folder, None, lambda _: True))

    def keys(self, **more):
        endpoint = f"opc.tcp://127.0.0.1:{self.link.port}"
        return {"opcua": endpoint, "security": self._security, "timeout": "20s"} | more

    def name(self, name):
        return self._prefix + name

    def node(self, name):
        return f"ns=2;s={self.name(name)}"

    def tag(self, name, **more):
        return {"device": "plc", "node": self.node(name)} | more

    def add(self, values, *kind, **options):
        self.server.add({self.name(name): value for name, value in values.items()}, *kind, **options)

    def get(self, name):
        return self.server.get(self.name(name))

    def put(self, status="Good", **values):
        self.server.put({self.name(name): float(value) for name, value in values.items()}, status)

    def refuse(self, name, refusing=True):
        if name == "block":
            self.server.allow(self.name(name), not refusing)
        else:
            self.put("BadSensorFailure" if refusing else "Good", **{name: {"a": 3, "b": 5, "beat": 0}[name]})

    def registers(self):
        return struct.pack(">32H", *self.get("block"))
