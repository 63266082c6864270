"""Injects faults into OPC UA links, and audits each scan of the gateway that reads them.

Every value that the server gives is a number of its own, so a reading tells which request it answered.
"""

import random
import struct
import time
from collections import Counter
from contextlib import ExitStack
from math import inf, nan

import psutil
import pytest
from asyncua import ua

from fluesense._scan import Bit
from fluesense.uptime import uptime_s
from tests.drivers.rigs import OpcUaRig
from tests.gateway.sites import GOOD, running, until, write_site
from tests.gateway.test_soak import full
from tests.models import make_model

POISON = -1.0
PERIOD_S, TIMEOUT_S = 0.1, 0.4
IN_SERVER = [
    "bad",
    "uncertain",
    "forced",
    "nan",
    "text",
    "null",
    "array",
    "fault",
    "session_lost",
    "fewer",
    "more",
    "suspended",
]
IN_NETWORK = [
    "late",
    "silent",
    "outage",
    "close",
    "reset",
    "garbage",
    "cut",
    "twice",
    "split",
    "replayed",
    "error",
]
# Without a signature, a changed bit is as much beyond notice as it is in Modbus TCP.
FAULTS = {"none": IN_SERVER + IN_NETWORK, "encrypt": [*IN_SERVER, *IN_NETWORK, "flipped_bit"]}


def data(value, status="Good"):
    return ua.DataValue(ua.Variant(value), StatusCode=ua.StatusCode(getattr(ua.StatusCodes, status)))


class OpcUaSaboteur:
    """One fault, then none until the gateway has had a good scan again."""

    def __init__(self, rig, seed, plan):
        self.rig, self.random, self.plan = rig, random.Random(seed), plan
        self.random.shuffle(plan)
        self.given = []  # for each number: its tag, and when it was read
        self.injected, self.recoveries_s = Counter(), []
        self.armed, self.mended_at, self.on_its_way, self.earlier = True, None, None, b""
        rig.link.on_reply = self.relay

    def answer(self, of_server):
        """The server's state, clock and namespaces, and then a and b."""
        if not of_server:  # after a short reply it is asked in parts, until the connection is new
            raise ua.UaStatusCodeError(ua.StatusCodes.BadInternalError)
        self.given += [("a", uptime_s()), ("b", uptime_s())]
        results = [*of_server, data(float(len(self.given) - 2)), data(float(len(self.given) - 1))]
        if not (self.armed and self.plan):
            return results
        self.armed, fault, hit = False, self.plan.pop(), self.random.choice([-2, -1])
        self.injected[fault] += 1
        if fault not in IN_SERVER:
            self.on_its_way = fault
            return results
        self.mended_at = uptime_s()
        match fault:
            case "fault" | "session_lost":
                names = (
                    ["BadSessionIdInvalid"] if fault == "session_lost" else ["BadInternalError", "BadTimeout"]
                )
                raise ua.UaStatusCodeError(getattr(ua.StatusCodes, self.random.choice(names)))
            case "fewer":
                del results[hit]
            case "more":
                results.insert(hit, data(POISON))
            case "suspended":
                results = [data(ua.ServerState.Suspended.value), *of_server[1:], data(POISON), data(POISON)]
            case _:
                results[hit] = {
                    "bad": data(POISON, self.random.choice(["BadSensorFailure", "BadNoCommunication"])),
                    "uncertain": data(POISON, self.random.choice(["Uncertain", "UncertainLastUsableValue"])),
                    "forced": data(POISON, "GoodLocalOverride"),
                    "nan": data(nan),
                    "text": data(str(POISON)),
                    "null": data(None),
                    "array": data([POISON]),
                }[fault]
        return results

    def relay(self, peer, reply):
        link, draw = self.rig.link, self.random
        fault, self.on_its_way = self.on_its_way, None
        cut = draw.randrange(1, len(reply))
        match fault:
            case None:
                self.earlier = reply
                return link.send(peer, reply)
            case "late":
                time.sleep(draw.uniform(0.5, 3) * TIMEOUT_S)
                link.send(peer, reply)
            case "outage":
                link.go_down()
                time.sleep(draw.uniform(0, 2) * TIMEOUT_S)
                link.come_up()
            case "close" | "reset":
                link.hang_up(reset=fault == "reset")
            case "split":
                link.send(peer, reply[:cut])
                time.sleep(0.001)
                link.send(peer, reply[cut:])
            case _:
                sent = {
                    "silent": b"",
                    "garbage": draw.randbytes(draw.randrange(1, 300)),
                    "cut": reply[:cut],
                    "twice": reply * 2,
                    "replayed": self.earlier,
                    "error": b"ERRF" + struct.pack("<IIi", 16, ua.StatusCodes.BadTcpInternalError, -1),
                    "flipped_bit": (int.from_bytes(reply) ^ 1 << draw.randrange(8 * len(reply))).to_bytes(
                        len(reply)
                    ),
                }
                link.send(peer, sent[fault])
        self.mended_at = uptime_s()
        return None

    def is_true(self, scan, name):
        """Whether each reading is what the server gave for its own node, in this very scan."""
        a, b = (scan.readings[f"{name}_{tag}"] for tag in "ab")
        if not all(number in range(len(self.given)) for number in (int(a), int(b))):
            return False
        tags, times = zip(self.given[int(a)], self.given[int(b)], strict=True)
        fresh = all(scan.started <= at <= scan.deadline for at in times)
        return tags == ("a", "b") and fresh and scan.blocks[name].value == a + 2 * b

    def saw_good(self, scan):
        if self.mended_at is not None and scan.started > self.mended_at:
            self.recoveries_s.append(scan.started - self.mended_at)
            self.mended_at, self.armed = None, True


@pytest.mark.parametrize("faults", [pytest.param(48, id="slice"), full(10_000)])
def test_no_fault_makes_a_wrong_value_good(asyncua, tmp_path, monkeypatch, faults):
    make_model(tmp_path / "m.onnx", {"a": 1, "b": 2}, period_s=PERIOD_S)
    securities, service = [*FAULTS] * (1 if faults < 500 else 5), asyncua.server.iserver.attribute_service
    saboteurs, devices, tags, sensors, tally = {}, {}, {}, {}, Counter()

    def read(parameters, read=service.read, **user):
        saboteur = by_node.get(parameters.NodesToRead[-1].NodeId.Identifier)
        results = read(parameters, **user)
        return saboteur.answer(results[:-2]) if saboteur else results

    def audit():
        while scans:
            scan = scans.pop(0)
            for name, saboteur in saboteurs.items():
                tally["scans"] += 1
                if (block := scan.blocks[name]).quality == GOOD:
                    tally["good"] += 1
                    tally["wrong but good"] += not saboteur.is_true(scan, name)
                    saboteur.saw_good(scan)
                else:
                    tally["without a reason"] += not block.bits & (
                        Bit.INPUT_MISSING | Bit.INPUT_INVALID | Bit.OVERRUN
                    )
        assert all(uptime_s() < (each.mended_at or inf) + 60 for each in saboteurs.values()), "not back"
        return all(each.armed and not each.plan for each in saboteurs.values())

    with ExitStack() as stack:
        for seed, security in enumerate(securities):
            name, folder = f"link{seed}", tmp_path / str(seed)
            rig = stack.enter_context(OpcUaRig(asyncua, security, folder))
            saboteurs[name] = OpcUaSaboteur(
                rig, seed, (FAULTS[security] * faults)[: -(-faults // len(securities))]
            )
            devices[name] = rig.keys(timeout=f"{TIMEOUT_S}s", certificates=str(folder / "certificates"))
            for pin in folder.glob("certificates/server-plc.der"):
                pin.rename(pin.with_stem(f"server-{name}"))
            tags |= {f"{name}_{tag}": rig.tag(tag) | {"device": name} for tag in "ab"}
            sensors[name] = {"model": "m.onnx", "tags": {tag: f"{name}_{tag}" for tag in "ab"}}
        by_node = {saboteur.rig.name("b"): saboteur for saboteur in saboteurs.values()}
        monkeypatch.setattr(service, "read", read)
        site = write_site(
            tmp_path / "site.toml", server={"port": 0}, devices=devices, tags=tags, sensors=sensors
        )
        scans = stack.enter_context(running(site)).scans
        until(audit, "the campaign's end", 120 + faults / 3)
        assert len(psutil.Process().net_connections()) < 10 + 10 * len(securities)

    injected = sum((saboteur.injected for saboteur in saboteurs.values()), Counter())
    slowest_s = max(max(saboteur.recoveries_s) for saboteur in saboteurs.values())
    print(f"\n{injected.total():,} faults, {len(injected)} kinds: {dict(tally)}, back in {slowest_s:.2f} s")
    assert injected.total() >= faults and set(injected) == set(FAULTS["encrypt"])
    assert tally["wrong but good"] == tally["without a reason"] == 0
    assert slowest_s < 5
