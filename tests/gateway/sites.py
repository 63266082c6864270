"""Site files, gateways and blocks, for tests."""

import csv
import json
import re
import shutil
import struct
import subprocess
import time
from collections import namedtuple
from contextlib import contextmanager

import pytest

from fluesense.drivers.modbus.client import connect
from fluesense.gateway.service import Gateway
from fluesense.site.schema import load_site
from tests.models import make_model
from tests.support import COMMAND, invoke

BAD, UNCERTAIN, GOOD = 0, 1, 2
PATIENCE_S = 20
Registers = namedtuple(
    "Registers", "value lower upper quality bits heartbeat model_id advice usable value_int advice_int again"
)


def unpack(data):
    return Registers(*struct.unpack(">fffHHHHfHhhH", data))


def _toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{json.dumps(key)} = {_toml(item)}" for key, item in value.items()) + " }"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value)


def write_site(path, **sections):
    lines = (
        line
        for name, table in sections.items()
        for line in (f"[{name}]", *(f"{json.dumps(key)} = {_toml(value)}" for key, value in table.items()))
    )
    path.write_text("\n".join(lines) + "\n")
    return path


def floats(device="plc", **addresses):
    return {name: {"device": device, "address": at, "type": "float32"} for name, at in addresses.items()}


def simple_site(folder, link, sensor=None, period_s=0.05, model=None, **sections):
    """The sensor "s" is a + 2b, read from 0 and 1000: two requests whose replies look alike."""
    make_model(folder / "s.onnx", {"a": 1, "b": 2}, period_s=period_s, **model or {})
    defaults = {
        "server": {"port": 0},
        "devices": {"plc": link},
        "tags": floats(a=0, b=1000),
        "sensors": {"s": {"model": "s.onnx", "serve": 0} | (sensor or {})},
    }
    return write_site(folder / "site.toml", **defaults | sections)


def until(condition, what="", patience_s=PATIENCE_S):
    give_up = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < give_up, f"waited in vain for {what or condition}"
        time.sleep(0.005)
    return result


class WatchedGateway:
    """A running gateway, seen through its Modbus server as a PLC sees it."""

    def __init__(self, port):
        self.port = port
        self.client = connect(f"127.0.0.1:{port}", PATIENCE_S)

    def block(self, address=0):
        return unpack(self.client.read(1, "holding", address, 16))

    def until(self, address=0, **wanted):
        def matching():
            self.last = self.block(address)
            return all(getattr(self.last, name) == value for name, value in wanted.items()) and self.last

        return until(matching, f"a block with {wanted}")


@contextmanager
def running(path, speed=1.0):
    """In this process. `scans` gathers every scan, as (start, deadline, readings, each sensor's block)."""
    gateway, scans = Gateway(load_site(path), speed), []

    def note(cycle, scan):
        blocks = {publisher.name: unpack(publisher.block.registers()) for publisher in cycle.publishers}
        readings = dict(zip(scan.layout.tags, memoryview(scan.readings).cast("f"), strict=True))
        scans.append(SeenScan(cycle.number, cycle.started, cycle.deadline, readings, blocks))

    gateway.engine.listeners.append(note)
    with gateway:
        watched = WatchedGateway(gateway.port)
        watched.gateway, watched.scans = gateway, scans
        with watched.client:
            yield watched


SeenScan = namedtuple("SeenScan", "number started deadline readings blocks")


@contextmanager
def process(path, *options, **popen):
    """`fluesense run`, as a user starts it."""
    log = path.with_suffix(".log")
    with (
        log.open("wb") as stream,
        subprocess.Popen([*COMMAND, "run", path, *options], stderr=stream, **popen) as run,
    ):
        try:
            until(lambda: "scanning" in log.read_text() or run.poll() is not None, "the start", 60)
            assert run.poll() is None, log.read_text()
            watched = WatchedGateway(int(re.search(r"Modbus on \S+:(\d+)", log.read_text())[1]))
            watched.run, watched.log = run, log
            with watched.client:
                yield watched
        finally:
            run.kill()


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def mbpoll(port, address, count=1, kind="4", *options, write=()):
    """What it reads, by address; nothing if it fails."""
    amount = [] if write else ["-c", count]
    arguments = [
        "-p",
        port,
        "-0",
        "-r",
        address,
        *amount,
        "-t",
        kind,
        *options,
        "-1",
        "-o",
        10,
        "127.0.0.1",
        *write,
    ]
    done = subprocess.run(["mbpoll", *map(str, arguments)], capture_output=True, text=True)
    return (
        {int(at): text for at, text in re.findall(r"\[(\d+)]:\s+(\S+)", done.stdout)}
        if not done.returncode
        else None
    )


def exported(site, *options):
    invoke("history", site, "--out", out := site.with_name("out.csv"), *options)
    with out.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))
