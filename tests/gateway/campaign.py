"""Injects faults into every kind of link at once, and audits each scan of the gateway that reads them.

Every reply carries a number of its own, so a reading tells which request it answered, and when that was.
"""

import random
import struct
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from math import nan

from fluesense._scan import Bit
from fluesense.uptime import uptime_s
from tests.gateway.devices import LINKS, Device
from tests.gateway.sites import GOOD, floats, running, until, write_site
from tests.models import make_model

ADDRESSES = {"a": 0, "b": 1000}
POISON = -1.0
EVERYWHERE = "late silent outage exception short long garbage cut other_unit other_function twice split nan"
FAULTS = {
    "tcp": f"{EVERYWHERE} close reset other_transaction",
    "tcp_id_0": f"{EVERYWHERE} close reset",
    "rtu_over_tcp": f"{EVERYWHERE} close reset flipped_bit noise echo foreign",
    "serial": f"{EVERYWHERE} flipped_bit noise echo foreign",
}


class Saboteur:
    """One fault, then none until the gateway has had a good scan again."""

    def __init__(self, device, seed, timeout_s):
        self.device, self.random, self.timeout_s = device, random.Random(seed), timeout_s
        self.replies = []  # for each number: the request that it answered
        self.plan, self.injected, self.recoveries_s = [], Counter(), []
        self.mended_at, self.armed = None, True
        device.behave = self.behave

    def behave(self, ask):
        if ask.count != 2 or ask.function != 3:
            return self.device.answer(ask)
        self.replies.append(ask)
        pdu = b"\x03\x04" + struct.pack(">f", len(self.replies) - 1)
        if not (self.armed and self.plan and self.random.random() < 0.6):
            return self.device.answer(ask, pdu)
        self.armed = False
        self.inject(fault := self.plan.pop(), ask, pdu)
        self.injected[fault] += 1
        self.mended_at = uptime_s()
        return None

    def inject(self, fault, ask, pdu):
        device, draw = self.device, self.random
        poison = b"\x03\x04" + struct.pack(">f", POISON)
        right, wrong = device.framed(ask, pdu), device.framed(ask, poison)
        match fault:
            case "late":
                time.sleep(draw.uniform(0.5, 3) * self.timeout_s)
                device.send(ask, right)
            case "outage":
                device.go_down()
                time.sleep(draw.uniform(0, 4) * self.timeout_s)
                device.come_up()
            case "close" | "reset":
                device.hang_up(reset=fault == "reset")
            case "split":
                device.send(ask, right[: (cut := draw.randrange(1, len(right)))])
                time.sleep(0.001)
                device.send(ask, right[cut:])
            case "flipped_bit":
                flipped = int.from_bytes(right) ^ 1 << draw.randrange(8 * len(right))
                device.send(ask, flipped.to_bytes(len(right)))
            case _:
                sent = {
                    "silent": b"",
                    "exception": device.framed(ask, bytes([0x83, draw.choice([1, 2, 3, 4, 6, 10, 11])])),
                    "short": device.framed(ask, b"\x03\x02" + poison[2:4]),
                    "long": device.framed(ask, b"\x03\x06" + poison[2:] + b"\0\0"),
                    "garbage": draw.randbytes(draw.randrange(1, 300)),
                    "cut": wrong[: draw.randrange(1, len(wrong))],
                    "other_unit": device.framed(ask, poison, unit=9),
                    "other_function": device.framed(ask, b"\x04" + poison[1:]),
                    "other_transaction": (ask.transaction % 60000 + 77).to_bytes(2) + wrong[2:],
                    "twice": right * 2,
                    "nan": device.framed(ask, b"\x03\x04" + struct.pack(">f", nan)),
                    "noise": draw.randbytes(draw.randrange(1, 20)) + right,
                    "echo": ask.frame + right,
                    "foreign": device.framed(ask, poison, unit=9) + right,
                }
                device.send(ask, sent[fault])

    def is_true(self, scan, name):
        """Whether each reading answers the request for its own address, made in this very scan."""
        a, b = (scan.readings[f"{name}_{tag}"] for tag in ADDRESSES)
        if not all(number in range(len(self.replies)) for number in (int(a), int(b))):
            return False
        asks = [self.replies[int(a)], self.replies[int(b)]]
        return (
            [ask.address for ask in asks] == list(ADDRESSES.values())
            and all(scan.started <= ask.time <= scan.deadline for ask in asks)
            and scan.blocks[name].value == a + 2 * b
        )

    def saw_good(self, scan):
        if self.mended_at is not None and scan.started > self.mended_at:
            self.recoveries_s.append(scan.started - self.mended_at)
            self.mended_at, self.armed = None, True


@dataclass
class Tally:
    faults: Counter = field(default_factory=Counter)
    scans: int = 0
    good: int = 0
    wrong_but_good: int = 0
    bad_without_reason: int = 0
    slowest_recovery_s: float = 0.0


def run_campaign(folder, faults, copies, period_s=0.04, timeout_s=0.015):
    make_model(folder / "m.onnx", {"a": 1, "b": 2}, period_s=period_s)
    tally, links = Tally(), LINKS * copies
    with ExitStack() as stack:
        saboteurs, devices, tags, sensors = {}, {}, {}, {}
        for seed, link in enumerate(links):
            name = f"{link}{seed}"
            saboteur = saboteurs[name] = Saboteur(stack.enter_context(Device(link, folder)), seed, timeout_s)
            saboteur.plan = (FAULTS[link].split() * faults)[: -(-faults // len(links))]
            saboteur.random.shuffle(saboteur.plan)
            devices[name] = saboteur.device.keys(timeout=f"{timeout_s}s")
            tags |= floats(name, **{f"{name}_{tag}": address for tag, address in ADDRESSES.items()})
            sensors[name] = {"model": "m.onnx", "tags": {tag: f"{name}_{tag}" for tag in ADDRESSES}}
        site = write_site(
            folder / "site.toml", server={"port": 0}, devices=devices, tags=tags, sensors=sensors
        )
        scans = stack.enter_context(running(site)).scans

        def audit():
            while scans:
                scan = scans.pop(0)
                for name, saboteur in saboteurs.items():
                    tally.scans += 1
                    if (block := scan.blocks[name]).quality == GOOD:
                        tally.good += 1
                        tally.wrong_but_good += not saboteur.is_true(scan, name)
                        saboteur.saw_good(scan)
                    else:
                        reasons = Bit.INPUT_MISSING | Bit.INPUT_INVALID | Bit.OVERRUN
                        tally.bad_without_reason += not block.bits & reasons
            return all(each.armed and not each.plan for each in saboteurs.values())

        until(audit, "the campaign's end", 60 + faults / 10)
    for saboteur in saboteurs.values():
        tally.faults += saboteur.injected
        tally.slowest_recovery_s = max(tally.slowest_recovery_s, *saboteur.recoveries_s)
    return tally
