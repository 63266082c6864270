"""How links fail in the field, one kind at a time. The campaign in test_soak.py mixes them."""

import logging
import random
import struct
import subprocess
import sys
import threading
import time
from contextlib import closing
from itertools import pairwise

import numpy as np
import psutil
import pytest

from fluesense._scan import Bit
from fluesense.drivers.failures import LinkError
from fluesense.drivers.modbus.devices import ModbusDevice
from fluesense.drivers.modbus.lines import client_for
from fluesense.drivers.modbus.messages import read_request, write_request
from fluesense.gateway.supervisor import BURST_LINES, RateLimit
from fluesense.messages import Template
from fluesense.site.schema import load_site
from fluesense.uptime import uptime_s
from tests.gateway.devices import LINKS, with_crc
from tests.gateway.sites import BAD, GOOD, floats, needs, process, running, simple_site, until, write_site
from tests.models import make_model
from tests.support import EMULATOR, ROOT


def client_of(plc, **keys):
    return client_for([ModbusDevice.model_validate(plc.keys(**keys))])


def read_until_answered(client, address, timeout_s=0.2):
    def attempt():
        try:
            return client.ask(1, read_request("holding", address, 2), timeout_s)
        except LinkError:
            return None

    return struct.unpack(">f", until(attempt))[0]


@pytest.mark.parametrize("link", LINKS)
def test_a_reply_held_back_however_long_is_not_taken_for_the_next(device, link):
    plc, released = device(link), threading.Event()

    def behave(ask):
        released.wait()
        plc.answer(ask)
        time.sleep(0.01)

    plc.behave = behave
    with client_of(plc) as client:
        with pytest.raises(LinkError, match="no reply"):
            client.ask(1, read_request("holding", 0, 2), 0.02)
        time.sleep(0.1)  # past any quiet period
        threading.Timer(0.05, released.set).start()
        assert [read_until_answered(client, address) for address in (1000, 0, 1000)] == [5, 3, 5]


@pytest.mark.parametrize("answers", ["with_a_refusal", "with_silence"])
def test_rtu_resumes_with_a_device_that_offers_nothing_but_its_map(device, answers):
    plc = device("serial")
    plc.behave = lambda ask: None
    with client_of(plc) as client:
        for _ in range(6):
            with pytest.raises(LinkError):
                client.ask(1, read_request("holding", 0, 2), 0.005)
            time.sleep(0.02)
        if answers == "with_a_refusal":
            plc.behave = lambda ask: plc.answer(ask) if ask.pdu == b"\3\0\0\0\2" else plc.refuse(ask, 2)
        else:
            plc.behave = lambda ask: ask.function == 3 and plc.answer(ask)
        assert read_until_answered(client, 0) == 3


@pytest.mark.parametrize("link", ["tcp", "serial"])
def test_a_write_with_a_wrong_echo_has_failed(device, link):
    plc = device(link)
    plc.behave = lambda ask: plc.answer(ask, ask.pdu[:4] + b"\x0f")
    with client_of(plc) as client, pytest.raises(LinkError):
        client.ask(1, write_request(200, bytes(32)), 0.1)


@pytest.mark.parametrize("echoes", [False, True])
def test_a_reply_that_is_the_beginning_of_its_request_is_no_echo(device, echoes):
    plc, request = device("rtu_over_tcp"), write_request(710, struct.pack(">f28x", 5.0))
    assert with_crc(b"\1" + request.pdu).startswith(with_crc(b"\1" + request.shape))
    plc.behave = lambda ask: (plc.send(ask, ask.frame * echoes), plc.answer(ask))
    with client_of(plc) as client:
        client.ask(1, request, 1)  # without an echo, only the silence tells
        client.ask(1, request, 3600)
        if echoes:
            plc.behave = lambda ask: (
                plc.send(ask, ask.frame[:8]),
                time.sleep(0.02),
                plc.send(ask, ask.frame[8:]),
            )
            with pytest.raises(LinkError):
                client.ask(1, request, 0.3)


@pytest.mark.parametrize("code", [10, 11])
def test_a_converter_that_has_lost_its_path_gets_a_new_connection(device, code):
    plc = device()
    plc.behave = lambda ask: plc.refuse(ask, code) if ask.peer is plc.asks[0].peer else plc.answer(ask)
    with client_of(plc) as client:
        assert read_until_answered(client, 0, 20) == 3
    assert len(plc.asks) == 4


@pytest.mark.parametrize(
    ("quirk", "bend"),
    [
        ("pad_byte", lambda frame: frame[:5] + bytes([frame[5] + 1]) + frame[6:] + b"\0"),
        ("long_length", lambda frame: frame[:5] + bytes([frame[5] + 1]) + frame[6:]),
        ("any_unit", lambda frame: frame[:6] + b"\1" + frame[7:]),
    ],
)
def test_a_bent_tcp_reply_is_named_and_has_its_quirk(device, quirk, bend):
    plc = device()
    plc.behave = lambda ask: plc.send(
        ask, bend(plc.framed(ask, plc.reply_to(ask) if ask.address else b"\x83\5"))
    )
    with client_of(plc) as client, pytest.raises(LinkError, match=f"{quirk} = true"):
        client.ask(7, read_request("holding", 1000, 2), 0.5)
    with client_of(plc, quirks={quirk: True}) as client:
        client.write(7, 1000, struct.pack(">f", 6))
        assert client.read(7, "holding", 1000, 2) == struct.pack(">f", 6)
        with pytest.raises(LinkError, match=r"exception 5 \(acknowledged"):
            client.read(7, "holding", 0, 2)


@pytest.mark.skipif(sys.platform != "linux", reason="it watches Linux's ioctl")
@pytest.mark.parametrize(("direction", "flags"), [("rts", 0b011), ("RTS low", 0b101)])
def test_the_direction_of_rs485_is_left_to_the_kernel(device, monkeypatch, direction, flags):
    import fcntl

    plc, ioctl, asked = device("serial"), fcntl.ioctl, []
    with client_of(plc, direction=direction) as client:
        with pytest.raises(LinkError, match="refuses these settings"):  # as a pty does
            client.read(1, "holding", 0, 2)

        def with_rs485(port, request, *arguments):
            if request not in (0x542E, 0x542F):  # TIOCGRS485 and TIOCSRS485
                return ioctl(port, request, *arguments)
            return asked.append(arguments[0][0])

        monkeypatch.setattr(fcntl, "ioctl", with_rs485)
        assert read_until_answered(client, 0) == 3
    assert asked[-1] == flags


def test_an_oversize_or_outdated_write_is_not_sent(device):
    plc = device()
    with client_of(plc) as client:
        with pytest.raises(ValueError, match="123"):
            client.write(1, 0, bytes(248))
        with pytest.raises(LinkError, match="too late"):
            client.ask(1, write_request(200, bytes(32)), 10, send_by=uptime_s())
        client.read(1, "holding", 0, 1)
    assert [ask.function for ask in plc.asks] == [3]


def test_a_connection_closed_while_idle_costs_no_scan(device):
    plc = device()
    with client_of(plc) as client:
        client.read(1, "holding", 0, 2)
        plc.hang_up()
        assert client.read(1, "holding", 1000, 2) == struct.pack(">f", 5)


def test_rs485_gets_its_silence_and_an_echo_is_passed_over(device):
    plc, replied = device("serial"), []

    def behave(ask):
        plc.send(ask, ask.frame)
        replied.append(uptime_s())
        plc.answer(ask)

    plc.behave = behave
    plc.put(0x0400, 7)  # this request begins like its own reply
    with client_of(plc, baud=2400) as client:
        assert [read_until_answered(client, address, 10) for address in (0, 0x0400, 1000)] == [3, 7, 5]
        client.write(1, 200, bytes(32))
    assert min(ask.time - at for at, ask in zip(replied, plc.asks[1:], strict=False)) >= 3.5 * 11 / 2400


@pytest.mark.parametrize("quirks", [{"pause_after_connect": "300ms"}, {}])
def test_a_device_deaf_just_after_connecting_is_read_with_or_without_the_quirk(device, quirks):
    plc = device()
    plc.behave = lambda ask: ask.time > plc.accepted_at + 0.1 and plc.answer(ask)
    with client_of(plc, quirks=quirks) as client:
        assert read_until_answered(client, 0) == 3


@pytest.mark.parametrize("link", ["tcp", "rtu_over_tcp", "serial"])
def test_down_at_boot_then_lost_then_back(tmp_path, device, link):
    plc = device(link, up=False)
    with running(simple_site(tmp_path, plc.keys(timeout="100ms"))) as gateway:
        until(lambda: gateway.block().bits & Bit.INPUT_MISSING)
        assert gateway.block()[:4] == (0, 0, 0, BAD)
        plc.come_up()
        gateway.until(quality=GOOD, value=13)
        plc.go_down()
        gateway.until(quality=BAD, value=13, value_int=-32768)
        plc.put(0, 4)
        plc.come_up()
        gateway.until(quality=GOOD, value=14)


@pytest.mark.parametrize(("link", "quirks"), [("tcp", {}), ("tcp", {"one_connection": True}), ("serial", {})])
def test_a_dead_unit_does_not_delay_its_neighbour(tmp_path, device, link, quirks):
    plc, dead = device(link), set()
    plc.behave = lambda ask: ask.unit in dead or plc.answer(ask)
    make_model(tmp_path / "m.onnx", {"a": 1}, period_s=0.2)
    site = write_site(
        tmp_path / "site.toml",
        server={"port": 0},
        devices={f"unit{unit}": plc.keys(unit=unit, timeout="30s", quirks=quirks) for unit in (1, 2)},
        tags=floats("unit1", a=0) | floats("unit2", b=1000),
        sensors={
            "dying": {"model": "m.onnx", "serve": 0},
            "live": {"model": "m.onnx", "serve": 16, "tags": {"a": "b"}},
        },
    )
    with running(site) as gateway:
        gateway.until(quality=GOOD)
        dead.add(1)
        gateway.until(quality=BAD)

        def three_in_a_row():
            last = gateway.scans[-3:]
            grades = [(scan.blocks["dying"].quality, scan.blocks["live"].quality) for scan in last]
            return grades == [(BAD, GOOD)] * 3 and last[2].number == last[0].number + 2

        until(three_in_a_row)
        dead.clear()
        if link == "tcp":
            plc.hang_up()  # so that the stop need not wait for the timeout


def test_requests_never_overlap_on_a_shared_line(tmp_path, device):
    plc, replied = device("rtu_over_tcp"), []

    def behave(ask):
        time.sleep(0.003)
        replied.append(uptime_s())
        plc.answer(ask)

    plc.behave = behave
    devices = {name: plc.keys(unit=unit) for unit, name in enumerate(("plc", "other"), 1)}
    tags = floats(a=0) | floats("other", b=1000)
    sensor = {"write": {"device": "plc", "address": 200}}
    with running(simple_site(tmp_path, None, sensor, period_s=60, devices=devices, tags=tags)) as gateway:
        gateway.until(quality=GOOD, value=13)
        until(lambda: plc.blocks)
    assert len(plc.asks) == 4
    assert all(at < ask.time for at, ask in zip(replied, plc.asks[1:], strict=False))


@pytest.mark.parametrize("seed", range(8))
def test_random_maps_are_read_whole_and_a_refused_merge_is_split(tmp_path, device, seed):
    plc, draw = device(), random.Random(seed)
    addresses = [65534 - 2 * step for step in [0, *draw.sample(range(1, 200), 40)]]
    absent = addresses[-1]
    mapped = {address + half for address in addresses[:-1] for half in (0, 1)}
    for address in addresses:
        plc.put(address, address)
    plc.behave = lambda ask: (
        plc.answer(ask)
        if mapped.issuperset(range(ask.address, ask.address + ask.count))
        else plc.refuse(ask, 2)
    )
    tags = floats(**{f"t{address}": address for address in addresses})
    poller = load_site(write_site(tmp_path / "site.toml", devices={"plc": plc.keys()}, tags=tags)).open()[0][
        "plc"
    ]

    def requests_of_a_poll():
        plc.asks.clear()
        poller.forget()
        poller.read(frozenset(range(len(addresses))), lambda: 10)
        return len(plc.asks)

    with closing(poller):
        requests_of_a_poll()
        holes = sum(after - before > 2 for before, after in pairwise(sorted(addresses)))
        assert requests_of_a_poll() <= holes + 4
        np.testing.assert_array_equal(poller.readings, [*addresses[:-1], np.nan])
        assert list(poller.refusals.values()) == [
            f"holding address {absent} is refused with exception 2 (illegal address)"
        ]
        mapped.update(range(65536))
        requests_of_a_poll()
        assert requests_of_a_poll() <= 4
        np.testing.assert_array_equal(poller.readings, addresses)


def test_a_stopped_plc_that_still_answers_is_noticed(tmp_path, device):
    plc, beating = device(), []

    def behave(ask):
        plc.put(2, len(plc.asks)) if beating else None
        plc.answer(ask)

    plc.behave = behave
    link = plc.keys(heartbeat={"tag": "beat", "within": "150ms"})
    with running(simple_site(tmp_path, link, tags=floats(a=0, beat=2, b=1000))) as gateway:
        until(lambda: len(gateway.scans) > 2)
        assert {scan.blocks["s"].quality for scan in gateway.scans} == {BAD}
        beating.append(True)
        gateway.until(quality=GOOD, value=13)
        beating.clear()
        gateway.until(quality=BAD, bits=Bit.INPUT_MISSING)
        until(lambda: "is the PLC running?" in gateway.gateway.feed.link_states()[0].fault)


def test_the_first_reading_of_a_heartbeat_is_neither_trusted_nor_a_fault(tmp_path, device):
    link = device().keys(heartbeat={"tag": "beat"})
    with running(simple_site(tmp_path, link, period_s=60, tags=floats(a=0, beat=2, b=1000))) as gateway:
        gateway.until(quality=BAD, heartbeat=1)
        assert not gateway.gateway.feed.link_states()[0].fault


def test_an_outage_takes_little_processor_and_few_lines_of_log(tmp_path, device):
    with process(simple_site(tmp_path, device(up=False).keys(), period_s=0.02)) as gateway:
        until(lambda: "Connection refused" in gateway.log.read_text())
        run, lines = psutil.Process(gateway.run.pid), gateway.log.read_text().count("\n")
        busy_s, started = sum(run.cpu_times()[:2]), time.monotonic()
        until(lambda: gateway.block().heartbeat > 50)
        assert sum(run.cpu_times()[:2]) - busy_s < 0.1 + 0.4 * (time.monotonic() - started)
        assert gateway.log.read_text().count("\n") <= lines + 1


def test_a_flapping_link_cannot_flood_the_log_or_hide_another():
    limit = RateLimit()

    def passes(name):
        message = Template("device {name} is down")(name=name)
        return limit.filter(logging.LogRecord("fluesense", 30, "", 0, message, (), None))

    assert sum(passes("plc") for _ in range(1000)) == BURST_LINES
    assert passes("analyser")


@needs("socat")
@needs("mbpoll")
@pytest.mark.skipif(bool(EMULATOR), reason="libmodbus is this machine's")
def test_libmodbus_as_the_rtu_device_over_a_port_that_is_recreated(tmp_path):
    ends = [tmp_path / "ours", tmp_path / "theirs"]
    tags = floats(a=0) | {"b": {"device": "plc", "ref": 30001, "type": "int16", "scale": 0.5}}
    site = simple_site(
        tmp_path, {"serial": str(ends[0]), "baud": 115200, "timeout": "100ms"}, period_s=0.2, tags=tags
    )
    with running(site) as gateway:
        for a in (3, 4):
            with subprocess.Popen(["socat", *(f"pty,raw,echo=0,link={end}" for end in ends)]) as socat:
                until(ends[1].exists)
                command = [sys.executable, ROOT / "tests/gateway/libmodbus_device.py", ends[1], str(a), "-10"]
                with subprocess.Popen(command) as peer:
                    try:
                        gateway.until(quality=GOOD, value=a - 10)
                    finally:
                        peer.kill()
                        socat.terminate()
            gateway.until(quality=BAD)
