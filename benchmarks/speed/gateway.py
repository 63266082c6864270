"""The running gateway: processor and memory under load, a live scan, start-up, and the history's export."""

import argparse
import compileall
import csv
import json
import re
import sqlite3
import struct
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import psutil
from pymodbus.client import ModbusSerialClient, ModbusTcpClient

import fluesense
from benchmarks.harness import FLUESENSE, Comparison, best_seconds, options, show
from fluesense.commissioning.export import export
from fluesense.drivers.modbus.client import Client, connect
from fluesense.gateway.service import Gateway
from fluesense.site.schema import load_site
from fluesense.storage.history import History, Layout, Scan
from fluesense.uptime import uptime_s

PERIOD_S = 0.1
NAMES = [*(f"x{n}" for n in range(8)), "y"]
WARM_UP_SCANS = 40
BLOCK_AT = 2000
BAUD = 115200
CARDS_IN_VIEW = 6
EVENTS_SHARE, HISTORY_OLD_S = 0.02, 10  # page.js
RECIPE = """
target = "y"
inputs = {inputs}
period = "{ms}ms"
horizon = "{horizon_ms}ms"
max_delay = "{delay_ms}ms"
feedback = true
method = "lm_net"
"""
draw = np.random.default_rng(0)


def train_model(folder: Path, period_s: float = PERIOD_S) -> None:
    """A net on eight delayed inputs with feedback, by the real trainer."""
    noise = draw.normal(size=(4000, len(NAMES) - 1))
    inputs = sum(np.roll(noise, step, axis=0) for step in range(10)) / 3
    target = sum(np.tanh(np.roll(column, 3 + n) / 2) for n, column in enumerate(inputs.T))
    table = np.column_stack([inputs, target + draw.normal(0, 0.005, len(target))])
    np.savetxt(folder / "data.csv", table, delimiter=",", header=",".join(NAMES), comments="")
    ms = round(1000 * period_s)
    (folder / "recipe.toml").write_text(
        RECIPE.format(inputs=NAMES[:-1], ms=ms, horizon_ms=3 * ms, delay_ms=20 * ms)
    )
    run(folder, "train recipe.toml --data data.csv --out m.onnx")


def run(folder: Path, arguments: str) -> None:
    subprocess.run([*FLUESENSE, *arguments.split()], cwd=folder, check=True, capture_output=True)


def write_site(
    path: Path,
    link: str,
    sensors: int = 1,
    tags: int = len(NAMES),
    writes: bool = False,
    files: int = 1,
    names: Sequence[str] = NAMES,
    blocks: int = 1,
) -> Path:
    lines = ["[server]", "port = 0", "[status]", "port = 0", "[devices.plc]", link, "[tags]"]
    lines += [f't{n} = {{ device = "plc", address = {2 * n}, type = "float32" }}' for n in range(tags)]
    for sensor in range(sensors):
        pairs = ", ".join(f'{name} = "t{(sensor * len(names) + n) % tags}"' for n, name in enumerate(names))
        lines += [
            f"[sensors.s{sensor}]",
            f'model = "m{sensor % files or ""}.onnx"',
            f"serve = {16 * blocks * sensor}",
            f"tags = {{ {pairs} }}",
        ]
        lines += [f'write = {{ device = "plc", address = {BLOCK_AT + 16 * sensor} }}'] * writes
    path.write_text("\n".join(lines))
    return path


def move_tags(plc: Client, tags: int) -> None:
    """So that no reading is frozen, and every scan does all of its work."""
    write_tags(plc, draw.normal(0, 0.005, tags))


def write_tags(plc: Client, readings: np.ndarray) -> None:
    for first in range(0, len(readings), 50):
        plc.write(1, 2 * first, readings[first : first + 50].astype(">f4").tobytes())


@contextmanager
def started(site: Path, speed: float = 1) -> Iterator[tuple[psutil.Process, str, str]]:
    """`fluesense run`, with its Modbus endpoint and the address of its page."""
    command = [*FLUESENSE, "run", site, "--speed", str(speed)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as gateway:
        try:
            log = ""
            while "scanning" not in log and (line := gateway.stderr.readline()):
                log += line
            endpoint, page = re.search(r"Modbus on (\S+).*page at (\S+)", log, re.DOTALL).groups()
            yield psutil.Process(gateway.pid), endpoint, page
        finally:
            gateway.terminate()


def browser(page: str) -> Callable[[], None]:
    """What the page asks each second at its shortest span. It rests after a slow list, as page.js does."""
    events_due_s = 0.0

    def ask() -> None:
        nonlocal events_due_s
        now_s = json.load(urllib.request.urlopen(f"{page}state.json"))["now_s"]
        span, cards = (
            f"since={now_s - 600}&until={now_s}",
            "".join(f"&sensor={n}" for n in range(CARDS_IN_VIEW)),
        )
        urllib.request.urlopen(f"{page}trends?{span}{cards}").read()
        if (asked_s := time.monotonic()) >= events_due_s:
            urllib.request.urlopen(f"{page}events.json?{span}").read()
            events_due_s = asked_s + min((time.monotonic() - asked_s) / EVENTS_SHARE, HISTORY_OLD_S)

    return ask


class Load(NamedTuple):
    percent: float  # of a core
    megabytes: float
    note: str


def measure_load(
    site: Path,
    move: Callable[[], None],
    count: int,
    period_s: float,
    seconds: float,
    speed: float = 1,
    warm_up_scans: int = WARM_UP_SCANS,
) -> Load:
    """In each period of the wall's clock the tags `move` and a PLC reads all `count` blocks. The page asks as
    a browser does."""
    end = 16 * count
    with started(site, speed) as (gateway, endpoint, page), connect(endpoint, 10) as reader:
        ask_as_the_page = browser(page)

        def exercise(scans: int) -> np.ndarray:
            begun = time.monotonic()
            for tick in range(scans):
                move()
                blocks = [reader.read(1, "holding", at, min(112, end - at)) for at in range(0, end, 112)]
                if tick % round(1 / period_s) == 0:
                    ask_as_the_page()
                time.sleep(max(begun + (tick + 1) * period_s - time.monotonic(), 0))
            return np.frombuffer(b"".join(blocks), ">u2").reshape(count, 16)

        before = exercise(warm_up_scans)
        busy_s, begun = sum(gateway.cpu_times()[:2]), time.monotonic()
        after = exercise(round(seconds / period_s))
        percent = 100 * (sum(gateway.cpu_times()[:2]) - busy_s) / (time.monotonic() - begun)
        megabytes = gateway.memory_info().rss / 1e6
    scans = np.min(after[:, 8] - before[:, 8])
    valued, advised = np.sum(after[:, 6] > 0), np.sum(after[:, 12] == 1)
    note = f"{valued:,} of {count:,} with a value, {advised} with advice; {scans} scans in {seconds:g} s"
    return Load(percent, megabytes, note)


def under_load(site: Path, plc: Client, seconds: float) -> Iterator[Comparison]:
    percent, megabytes, note = measure_load(site, partial(move_tags, plc, 500), 64, PERIOD_S, seconds)
    what = "64 sensors on 500 tags at 10 Hz, with history, page and a reading PLC"
    yield Comparison(f"{what}: processor", percent, 15, "limit", 1, 3, "% of a core", note)
    yield Comparison(f"{what}: memory", megabytes, 150, "limit", 1, unit="MB")


@contextmanager
def plc_process() -> Iterator[list[str]]:
    """Its TCP port and its two serial ports."""
    server = [sys.executable, Path(__file__).with_name("plc.py")]
    with subprocess.Popen(server, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().split()


def live_scans(
    site: Path, plc: Client, peer: ModbusTcpClient | ModbusSerialClient, scans: int
) -> dict[str, float]:
    """Medians. The peer computes nothing. It rests between scans too, since a waking processor is slow."""
    times: dict[str, list[float]] = {name: [] for name in ("served", "tick", "written", "read", "both")}
    with Gateway(load_site(site)) as gateway, peer:
        engine = gateway.engine
        cycle, publisher, link = engine.cycles[PERIOD_S], engine.publishers["s0"], engine.links["plc"]
        for _ in range(WARM_UP_SCANS + scans):
            time.sleep((cycle.started + PERIOD_S / 2 - uptime_s()) % PERIOD_S)
            times["served"].append(cycle.started + publisher.scan_s - link.visited)
            times["tick"].append(publisher.scan_s)
            times["written"].append(link.visit_s)
            begun = uptime_s()
            assert peer.read_holding_registers(0, count=2 * len(NAMES)).registers
            times["read"].append(uptime_s() - begun)
            assert not peer.write_registers(BLOCK_AT + 16, [0] * 16).isError()
            times["both"].append(uptime_s() - begun)
            move_tags(plc, len(NAMES))
    assert sum(publisher.counts[1:]) > scans / 2, "most scans gave no value"
    return {name: median(each[WARM_UP_SCANS:]) for name, each in times.items()}


def live_rows(link: str, took: dict[str, float], must: float | None) -> Iterator[Comparison]:
    note = f"{took['tick'] * 1e6:.0f} µs from the schedule's tick, with the waking of two threads"
    yield Comparison(
        f"{link}, poll to served", took["served"], took["read"], "a bare pymodbus read", must, note=note
    )
    yield Comparison(f"{link}, poll to written", took["written"], took["both"], "a bare read and write")


def first_scan_seconds(site: Path) -> float:
    begun = time.perf_counter()
    with started(site) as (_, endpoint, _), connect(endpoint, 10) as client:
        while client.read(1, "holding", 8, 1) == bytes(2):
            time.sleep(0.001)
        return time.perf_counter() - begun


def command_rows(site: Path, repeats: int) -> Iterator[Comparison]:
    """Each command whole, beside the imports that any script for the job begins with."""
    imports = [sys.executable, "-c", "import numpy, onnxruntime, pymodbus.client"]
    floor_s = best_seconds(partial(subprocess.run, imports, check=True), repeats)
    for command in (
        "check SITE",
        "check SITE --live",
        "probe SITE t0",
        "registers SITE",
        "deploy SITE s0 m.onnx",
        "history SITE --out h.csv",
    ):
        took_s = best_seconds(partial(run, site.parent, command.replace("SITE", site.name)), repeats)
        yield Comparison(
            f"`fluesense {command}`", took_s, floor_s, "importing NumPy, onnxruntime and pymodbus"
        )


def plain_export(database: Path, tags: int, out: Path) -> None:
    with closing(sqlite3.connect(database)) as history, out.open("w", newline="") as stream:
        readings_of, outputs_of = struct.Struct(f"{tags}f").unpack, struct.Struct("7d").unpack
        csv.writer(stream).writerows(
            [
                datetime.fromtimestamp(time_s).astimezone().isoformat(),
                *readings_of(read),
                *outputs_of(outputs),
            ]
            for time_s, read, outputs in history.execute("SELECT time_s, readings, outputs FROM scans")
        )


def export_row(folder: Path, rows: int, tags: int) -> Comparison:
    site = load_site(write_site(folder / f"{rows}.toml", 'tcp = "127.0.0.1"', tags=tags))
    site.data_folder.mkdir()
    layout = Layout(10.0, dict.fromkeys(site.tags, "source"), ["s0"])
    readings = draw.normal(100, 30, (rows, tags)).astype(np.float32)
    outputs = np.column_stack([readings[:, :4], np.tile([2.0, 0, 1], (rows, 1))])
    with closing(History(site.data_folder, 10**10)) as history:
        history.append(
            Scan(layout, 1.8e9 + 10 * n, 0, readings[n].tobytes(), outputs[n].tobytes()) for n in range(rows)
        )
    out = folder / "export.csv"
    ours_s = best_seconds(partial(export, site, "s0", out, None, None))
    plain_s = best_seconds(partial(plain_export, site.data_folder / "history.sqlite", tags, out))
    return Comparison(f"History export, {rows:,} scans of {tags} tags", ours_s, plain_s, "sqlite3 and csv")


def comparisons(options: argparse.Namespace) -> Iterator[Comparison]:
    # Memory is read after the 100 s in which the scans that are kept for a deploy reach their number.
    load_s, scans, repeats = (5, 30, 1) if options.quick else (120, 200, 5)
    compileall.compile_dir(Path(fluesense.__file__).parent, quiet=1)  # as pip did for every peer
    with tempfile.TemporaryDirectory() as name, plc_process() as (port, our_pty, their_pty):
        tcp, rtu = f'tcp = "127.0.0.1:{port}"', f'serial = "{our_pty}"\nbaud = {BAUD}'
        train_model(folder := Path(name))
        with connect(f"127.0.0.1:{port}", 10) as plc:
            yield from under_load(write_site(folder / "many.toml", tcp, 64, 500), plc, load_s)
            one = write_site(folder / "one.toml", tcp, writes=True)
            took = live_scans(one, plc, ModbusTcpClient("127.0.0.1", port=int(port)), scans)
            yield from live_rows("One sensor on TCP", took, must=1 / 1.5)
            serial = write_site(folder / "serial.toml", rtu, writes=True)
            took = live_scans(serial, plc, ModbusSerialClient(their_pty, baudrate=BAUD), scans)
            yield from live_rows("One sensor on RTU (a pty)", took, must=1 / 1.5)
        start_s = median(first_scan_seconds(one) for _ in range(repeats))
        yield Comparison("One sensor, start to first scan", start_s, 1, "limit", must=1)
        yield from command_rows(one, repeats)
        yield export_row(folder, 8640, 12)
        if not options.quick:
            yield export_row(folder, 30 * 8640, 50)


if __name__ == "__main__":
    show(comparisons(options(__doc__).parse_args()))
