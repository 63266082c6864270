"""The running gateway: processor and memory under load, poll-to-served time, and start-up."""

import argparse
import re
import statistics
import struct
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from pymodbus.client import ModbusTcpClient

from benchmarks.harness import Comparison, options, show
from fluesense.gateway.service import Gateway
from fluesense.modbus.client import connect
from fluesense.site.schema import load_site

PERIOD_S = 0.1
INPUTS = 8
# The PLC has a process of its own, so that it shares no interpreter lock with either reader.
PLC = """
import sys
from fluesense.modbus.bank import RegisterBank
with RegisterBank() as plc:
    print(plc.port, flush=True)
    sys.stdin.read()
"""


def train_model(folder: Path) -> None:
    """A net on eight delayed inputs with feedback, by the real trainer."""
    draw = np.random.default_rng(0)
    noise = draw.normal(size=(4000, INPUTS))
    inputs = sum(np.roll(noise, step, axis=0) for step in range(10)) / 3
    target = sum(np.tanh(np.roll(inputs[:, n], 3 + n) / 2) for n in range(INPUTS)) + draw.normal(
        0, 0.005, 4000
    )
    names = [f"x{n}" for n in range(INPUTS)]
    table = np.column_stack([inputs, target])
    np.savetxt(folder / "data.csv", table, delimiter=",", header=",".join([*names, "y"]), comments="")
    (folder / "recipe.toml").write_text(
        f'target = "y"\ninputs = {names}\nperiod = "100ms"\nhorizon = "300ms"\nmax_delay = "2s"\n'
        'feedback = true\nmethod = "lm_net"\n'
    )
    command = [
        sys.executable,
        "-m",
        "fluesense",
        "train",
        "recipe.toml",
        "--data",
        "data.csv",
        "--out",
        "m.onnx",
    ]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def write_site(path: Path, port: int, sensors: int, tags: int) -> Path:
    lines = [
        "[server]",
        "port = 0",
        "[status]",
        "port = 0",
        "[devices.plc]",
        f'tcp = "127.0.0.1:{port}"',
        "[tags]",
    ]
    lines += [f't{n} = {{ device = "plc", address = {2 * n}, type = "float32" }}' for n in range(tags)]
    for sensor in range(sensors):
        names = [*(f"x{n}" for n in range(INPUTS)), "y"]
        pairs = ", ".join(f'{name} = "t{(sensor * len(names) + n) % tags}"' for n, name in enumerate(names))
        lines += [
            f"[sensors.s{sensor}]",
            'model = "m.onnx"',
            f"serve = {16 * sensor}",
            f"tags = {{ {pairs} }}",
        ]
    path.write_text("\n".join(lines))
    return path


@contextmanager
def plc_port() -> Iterator[int]:
    with subprocess.Popen([sys.executable, "-c", PLC], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as plc:
        yield int(plc.stdout.readline())


@contextmanager
def started(site: Path) -> Iterator[tuple[psutil.Process, str, str]]:
    """`fluesense run`, with its Modbus endpoint and the address of its page."""
    with subprocess.Popen(
        [sys.executable, "-m", "fluesense", "run", site], stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            log = ""
            while "scanning" not in log and (line := run.stderr.readline()):
                log += line
            endpoint, page = re.search(r"Modbus on (\S+).*page at (\S+)", log, re.DOTALL).groups()
            yield psutil.Process(run.pid), endpoint, page.rstrip("/")
        finally:
            run.terminate()


def load(site: Path, port: int, seconds: float) -> Iterator[Comparison]:
    """Ten times a second every tag changes and a PLC reads every block; the page is fetched once a second."""
    draw = np.random.default_rng(1)
    with (
        started(site) as (gateway, endpoint, page),
        connect(endpoint) as reader,
        connect(f"127.0.0.1:{port}") as plc,
    ):

        def exercise(duration_s: float) -> bytes:
            begun = time.monotonic()
            for tick in range(round(duration_s / PERIOD_S)):
                for address in range(0, 1000, 100):
                    plc.write(1, address, draw.normal(0, 0.005, 50).astype(">f4").tobytes())
                blocks = b"".join(
                    reader.read(1, "holding", at, min(112, 1024 - at)) for at in range(0, 1024, 112)
                )
                if tick % 10 == 0:
                    urllib.request.urlopen(f"{page}/state.json").read()
                time.sleep(max(begun + (tick + 1) * PERIOD_S - time.monotonic(), 0))
            return blocks

        before = exercise(6)
        busy_s, begun = sum(gateway.cpu_times()[:2]), time.monotonic()
        after = exercise(seconds)
        percent = 100 * (sum(gateway.cpu_times()[:2]) - busy_s) / (time.monotonic() - begun)
        megabytes = gateway.memory_info().rss / 1e6
    first, last = (np.frombuffer(blocks, ">u2").reshape(64, 16) for blocks in (before, after))
    scans = np.min(last[:, 8] - first[:, 8])
    note = f"{np.sum(last[:, 6] > 0)} of 64 with a value; {scans} scans each in {seconds:g} s"
    what = "64 sensors on 500 tags at 10 Hz, with history, page and a reading PLC"
    yield Comparison(
        f"{what}: processor", percent, 15, "limit", must=1, goal=3, unit="% of a core", note=note
    )
    yield Comparison(f"{what}: memory", megabytes, 150, "limit", must=1, unit="MB")


def poll_to_served(site: Path, port: int, seconds: float) -> Comparison:
    """From the start of a poll until its block is served.

    The bare read waits as long between reads, since a processor that has slept is slower for both.
    """
    draw, ours, from_tick, bare = np.random.default_rng(2), [], [], []
    with Gateway(load_site(site)) as gateway, ModbusTcpClient("127.0.0.1", port=port) as client:
        engine = gateway.engine
        cycle, station, link = engine.cycles[PERIOD_S], engine.stations["s0"], engine.links["plc"]
        for _ in range(round((seconds + 4) / PERIOD_S)):
            time.sleep((cycle.started + PERIOD_S / 2 - time.perf_counter()) % PERIOD_S)
            ours.append(cycle.started + station.scan_s - link.visited)
            from_tick.append(station.scan_s)
            begun = time.perf_counter()
            client.read_holding_registers(0, count=2 * (INPUTS + 1))
            bare.append(time.perf_counter() - begun)
            words = struct.unpack(">18H", draw.normal(0, 0.005, INPUTS + 1).astype(">f4").tobytes())
            client.write_registers(0, list(words))
    ours_s, tick_s, bare_s = (statistics.median(times[round(4 / PERIOD_S) :]) for times in (ours, from_tick, bare))
    note = f"medians; {tick_s * 1e6:.0f} µs from the schedule's tick, with the waking of two threads"
    return Comparison("One sensor, poll to served", ours_s, bare_s, "a bare pymodbus read", 1 / 1.5, note=note)


def start_seconds(site: Path) -> float:
    begun = time.perf_counter()
    with started(site) as (_, endpoint, _), connect(endpoint) as client:
        while client.read(1, "holding", 8, 1) == bytes(2):
            time.sleep(0.001)
        return time.perf_counter() - begun


def comparisons(options: argparse.Namespace) -> Iterator[Comparison]:
    seconds = 3 if options.quick else 30
    with tempfile.TemporaryDirectory() as name, plc_port() as port:
        train_model(folder := Path(name))
        one = write_site(folder / "one.toml", port, 1, INPUTS + 1)
        yield from load(write_site(folder / "many.toml", port, 64, 500), port, seconds)
        yield poll_to_served(one, port, seconds / 2)
        starts = [start_seconds(one) for _ in range(1 if options.quick else 5)]
        yield Comparison("One sensor, start to first scan", statistics.median(starts), 1, "limit", must=1)


if __name__ == "__main__":
    show(comparisons(options(__doc__).parse_args()))
