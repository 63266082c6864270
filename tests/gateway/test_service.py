"""Stalls, stops, kills and restarts."""

import os
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from fluesense._scan import Bit
from fluesense.drivers.modbus.poller import Poller
from fluesense.errors import InputError
from fluesense.gateway import service
from fluesense.gateway.cycle import Cycle
from fluesense.gateway.engine import Engine
from fluesense.gateway.persistence import Persistence
from fluesense.gateway.updates import Updates
from fluesense.listening import Listener
from fluesense.model.sensor import Sensor
from fluesense.site.schema import load_site
from tests.gateway.sites import (
    BAD,
    GOOD,
    UNCERTAIN,
    WatchedGateway,
    floats,
    process,
    running,
    simple_site,
    unpack,
    until,
    write_site,
)
from tests.models import make_model
from tests.support import invoke, posix_only

WRITE = {"write": {"device": "plc", "address": 200}}


def written(plc):
    return [unpack(block) for block in plc.blocks]


def until_written(plc, quality):
    return until(lambda: plc.blocks and unpack(plc.blocks[-1]).quality == quality)


@posix_only
def test_a_process_from_start_to_stop(tmp_path, device):
    plc = device()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0fluesense-test-{os.getpid()}")
        systemd.settimeout(20)
        environment = os.environ | {"NOTIFY_SOCKET": f"@fluesense-test-{os.getpid()}"}
        environment.pop("ORT_DISABLE_TELEMETRY")
        site = simple_site(tmp_path, plc.keys(), WRITE)
        with process(site, env=environment) as gateway:
            assert [systemd.recv(100), systemd.recv(100)] == [b"READY=1", b"WATCHDOG=1"]
            until_written(plc, GOOD)
            for each in psutil.Process(gateway.run.pid).net_connections("inet"):
                assert each.laddr.ip == "127.0.0.1"
                assert each.laddr.port == gateway.port or each.raddr == ("127.0.0.1", plc.port)
            assert "a gateway is running on this site file" in invoke("run", site, status=2)

            gateway.run.send_signal(signal.SIGSTOP)
            until(lambda: psutil.Process(gateway.run.pid).status() == psutil.STATUS_STOPPED)
            time.sleep(0.3)
            plc.put(0, 4)
            before = len(plc.blocks)
            gateway.run.send_signal(signal.SIGCONT)
            assert (block := gateway.block()).quality != GOOD or block.value == 14
            until(lambda: len(plc.blocks) > before + 1 and written(plc)[-1].quality == GOOD)
            assert {block.value for block in written(plc)[before + 1 :] if block.quality == GOOD} == {14}

            gateway.run.terminate()
            assert gateway.run.wait(20) == 0
    last = written(plc)[-1]
    assert (last.quality, last.value, last.value_int, last.bits & Bit.STOPPED) == (
        BAD,
        14,
        -32768,
        Bit.STOPPED,
    )
    assert {(ask.function, ask.address, ask.count) for ask in plc.asks} == {
        (3, 0, 2),
        (3, 1000, 2),
        (16, 200, 16),
    }


def test_a_plc_that_only_reads_sees_the_stop_before_the_server_closes(tmp_path, device, monkeypatch):
    monkeypatch.setattr(service, "LINGER_S", 60)
    site = load_site(simple_site(tmp_path, device().keys()))
    with ThreadPoolExecutor() as pool, service.Gateway(site) as gateway:
        plc = WatchedGateway(gateway.port)
        plc.until(quality=GOOD)

        def poll_slowly():
            with plc.client:
                until(lambda: gateway.engine.publishers["s"].stopped)
                time.sleep(0.2)
                return plc.block()

        last = pool.submit(poll_slowly)
    assert (last.result().quality, last.result().bits & Bit.STOPPED) == (BAD, Bit.STOPPED)


def test_a_stalled_scan_reads_bad_and_then_is_not_good(tmp_path, device, monkeypatch):
    plc, going, scan = device(), threading.Event(), Sensor.scan
    going.set()
    monkeypatch.setattr(Sensor, "scan", lambda *arguments: going.wait() and scan(*arguments))
    monkeypatch.setattr(service, "STALL_S", 0.1)
    with running(simple_site(tmp_path, plc.keys(), WRITE)) as gateway:
        gateway.until(quality=GOOD)
        going.clear()
        try:
            assert until(gateway.gateway.fault) == "a scan is stuck"
            stalled, scans = gateway.block(), len(gateway.scans)
            assert (stalled.quality, stalled.bits & Bit.OVERRUN, stalled.value) == (BAD, Bit.OVERRUN, 13)
            assert gateway.gateway.feed.sensor_states()[0].output.quality == "bad"
            assert gateway.block().heartbeat == stalled.heartbeat
        finally:
            going.set()
        gateway.until(quality=GOOD)
    late = gateway.scans[scans].blocks["s"]
    assert late.quality != GOOD and late.bits & Bit.OVERRUN
    assert all(block.quality != GOOD for block in written(plc) if block.heartbeat == late.heartbeat)


def test_a_read_that_outlasts_its_period_is_not_good(tmp_path, device):
    plc = device()
    plc.behave = lambda ask: (time.sleep(0.03), plc.answer(ask))
    with running(simple_site(tmp_path, plc.keys(), period_s=0.05)) as gateway:
        gateway.until(quality=BAD, bits=Bit.INPUT_MISSING | Bit.OVERRUN)
        until(lambda: len(gateway.scans) > 5)
    assert all(s.blocks["s"].quality != GOOD and s.blocks["s"].bits & Bit.OVERRUN for s in gateway.scans)


def test_missed_scans_count_so_that_delays_stay_true(tmp_path, device):
    plc = device()
    model = {"delays": {"a": 6}, "max_gap_scans": 50}
    with running(
        simple_site(tmp_path, plc.keys(), period_s=0.04, model=model, tags=floats(a=0, b=2))
    ) as gateway:
        cycle = gateway.gateway.engine.cycles[0.04]
        plc.behave = lambda ask: (plc.put(0, cycle.number), plc.answer(ask))

        def pairs_across_a_gap():
            scans = {scan.number: scan for scan in gateway.scans}
            usable = {n: scan for n, scan in scans.items() if scan.blocks["s"].quality != BAD}
            across = [n for n in usable if n - 6 in usable and not all(n - k in scans for k in range(6))]
            return [(usable[n].blocks["s"].value, usable[n - 6].readings["a"]) for n in across]

        def stall():
            with gateway.gateway.engine.lock:
                time.sleep(0.1)
            time.sleep(0.3)

        until(lambda: stall() or len(pairs_across_a_gap()) >= 4)
    assert all(value == earlier for value, earlier in pairs_across_a_gap())


@pytest.mark.parametrize(("owner", "method"), [(Sensor, "scan"), (Poller, "read")])
def test_it_recovers_from_an_exception_in_a_scan_or_a_poll(tmp_path, device, monkeypatch, owner, method):
    with running(simple_site(tmp_path, device().keys())) as gateway:
        gateway.until(quality=GOOD)
        monkeypatch.setattr(owner, method, lambda *_: 1 / 0)
        scans = len(gateway.scans)
        until(lambda: len(gateway.scans) > scans + 2)
        assert gateway.scans[-1].blocks["s"].quality == BAD
        monkeypatch.undo()
        gateway.until(quality=GOOD, value=13)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize(
    ("owner", "method"),
    [(Cycle, "open"), (Engine, "_deliver"), (Persistence, "run"), (Updates, "run"), (Listener, "_accept")],
)
def test_it_exits_for_its_supervisor_when_a_task_ends(tmp_path, device, monkeypatch, owner, method):
    monkeypatch.setattr(owner, method, lambda *_: 1 / 0)
    monkeypatch.setenv("WATCHDOG_USEC", "30000")
    site = simple_site(tmp_path, device().keys())
    assert "has ended; exiting" in invoke("run", site, "--seconds", 20, status=1)


def test_a_change_to_shadow_writes_one_bad_block_and_no_more(tmp_path, device):
    plc = device()
    site = simple_site(tmp_path, plc.keys(), WRITE | {"shadow": False}, period_s=0.1)
    with running(site) as gateway:
        until_written(plc, GOOD)
        site.write_text(site.read_text().replace("false", "true"))
        shadowed = gateway.until(quality=UNCERTAIN, bits=Bit.SHADOW, value=13)
        until(lambda: gateway.block().heartbeat > shadowed.heartbeat + 2)
    with running(site) as gateway:
        gateway.until(quality=UNCERTAIN)
    assert [block for block in written(plc) if block.bits & (Bit.SHADOW | Bit.STOPPED)] == written(plc)[-1:]
    assert written(plc)[-1].quality == BAD


def test_a_shadow_withdraws_the_block_that_an_earlier_run_left_good(tmp_path, device):
    plc = device()
    with running(simple_site(tmp_path, plc.keys(), WRITE)):
        until_written(plc, GOOD)
        plc.go_down()
    plc.come_up()
    with running(simple_site(tmp_path, plc.keys(), WRITE | {"shadow": True})) as gateway:
        until(lambda: plc.blocks and written(plc)[-1].bits & Bit.SHADOW)
        gateway.until(quality=UNCERTAIN)
    assert written(plc)[-1].quality == BAD


def test_a_shadow_that_never_wrote_writes_nothing(tmp_path, device):
    plc = device()
    with running(
        simple_site(tmp_path, plc.keys(), WRITE | {"shadow": True}, model={"accepted": False})
    ) as gateway:
        gateway.until(quality=UNCERTAIN, value=13)
    assert not plc.blocks


def test_each_tag_is_read_once_in_the_period_that_needs_it(tmp_path, device):
    plc = device()
    make_model(tmp_path / "fast.onnx", {"a": 1}, period_s=0.02)
    make_model(tmp_path / "slow.onnx", {"a": 1, "b": 2}, period_s=60)
    site = write_site(
        tmp_path / "site.toml",
        server={"port": 0},
        devices={"plc": plc.keys()},
        tags=floats(a=0, b=1000, spare=2000),
        sensors={"fast": {"model": "fast.onnx", "serve": 0}, "slow": {"model": "slow.onnx", "serve": 16}},
    )
    with running(site) as gateway:
        gateway.until(16, quality=GOOD, value=13, heartbeat=1)
        until(lambda: len(gateway.scans) > 8)
    addresses = [ask.address for ask in plc.asks]
    assert (addresses.count(1000), addresses.count(2000)) == (1, 1)
    assert addresses.count(0) <= gateway.gateway.engine.cycles[0.02].number + 1


def test_speed_is_for_loopback_only(tmp_path, device):
    site = simple_site(tmp_path, device().keys(), period_s=10)
    with running(site, speed=500) as gateway:
        until(lambda: gateway.block().heartbeat > 5)
    assert "use at most 10000" in invoke("run", site, "--speed", 1e6, status=2)
    # Only made, never started: nothing is sent to these addresses.
    for link in ({"tcp": "192.0.2.10:502"}, {"rtu_over_tcp": "plc.invalid:4001"}, {"serial": "COM3"}):
        with pytest.raises(InputError, match="beyond loopback"):
            service.Gateway(load_site(simple_site(tmp_path, link)), speed=2)


def test_the_tag_by_which_the_plc_follows_is_read_with_its_sensor(tmp_path, device):
    plc = device()
    plc.put(2, 1)
    make_model(tmp_path / "slow.onnx", {"a": 1}, period_s=60)
    sensors = {"s": {"model": "s.onnx", "following": "in_use"}, "slow": {"model": "slow.onnx"}}
    assert "'in_use' is no tag" in invoke(
        "check", simple_site(tmp_path, plc.keys(), sensors=sensors), status=2
    )
    with running(
        simple_site(tmp_path, plc.keys(), sensors=sensors, tags=floats(a=0, in_use=2, b=1000))
    ) as gateway:
        until(lambda: any("s" in scan.blocks and scan.readings.get("in_use") == 1 for scan in gateway.scans))
