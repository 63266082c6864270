"""The gateway's own Modbus server."""

import socket
import struct

import pytest

from fluesense.drivers.modbus.bank import RegisterBank
from fluesense.drivers.modbus.messages import Refused
from tests.gateway.sites import GOOD, floats, mbpoll, needs, running, simple_site, unpack, until
from tests.support import invoke

READ_QUALITY = bytes.fromhex("0001 0000 0006 01 03 0006 0001")


def connection(port, source="127.0.0.1"):
    return socket.create_connection(("127.0.0.1", port), 20, (source, 0))


def is_answered(peer):
    try:
        peer.sendall(READ_QUALITY)
        return bool(peer.recv(100))
    except ConnectionError:
        return False


@needs("mbpoll")
def test_mbpoll_writes_the_inputs_and_reads_both_blocks(tmp_path):
    with RegisterBank() as plc:
        tags = {
            "a": {"device": "plc", "ref": 40001, "type": "float32", "order": "CDAB"},
            "b": {"device": "plc", "address": 65534, "type": "int32"},
        }
        sensor = {"serve": 65520, "write": {"device": "plc", "ref": 40201, "order": "CDAB"}}
        assert mbpoll(plc.port, 0, 1, "4:float", write=[1.5]) == {}
        assert mbpoll(plc.port, 65534, 1, "4:int", "-B", write=[70000]) == {}
        site = simple_site(
            tmp_path, {"tcp": f"127.0.0.1:{plc.port}", "timeout": "20s"}, sensor, 60, tags=tags
        )
        with running(site) as gateway:
            gateway.until(65520, quality=GOOD)
            expected = ["140002", "140000", "140002"]  # mbpoll prints six digits of 140001.5 and its bounds
            for table, unit in (("4:float", 1), ("3:float", 0), ("4:float", 255)):
                assert list(mbpoll(gateway.port, 65520, 3, table, "-B", "-a", unit).values()) == expected
            until(lambda: unpack(plc.get("holding", 200, 16)).quality == GOOD)
            assert list(mbpoll(plc.port, 200, 3, "4:float").values()) == expected
            assert mbpoll(plc.port, 206, 3) == {206: "2", 207: "0", 208: "1"}
            assert mbpoll(plc.port, 213, 1, "4:hex") == {213: "0x8000"}
            assert mbpoll(gateway.port, 65526, write=[2]) is None


def test_it_answers_nothing_but_reads_of_its_blocks(tmp_path, device):
    sensors = {name: {"model": "s.onnx", "serve": at} for name, at in (("s", 10), ("t", 40))}
    with running(simple_site(tmp_path, device().keys(), period_s=60, sensors=sensors)) as gateway:
        gateway.until(40, quality=GOOD)
        both = gateway.client.read(7, "input", 16, 31)
        assert struct.unpack(">31H", both)[::30] == (GOOD, GOOD)
        assert both[20:48] == bytes(28)
        for address, count in ((9, 16), (11, 16), (26, 1), (56, 1)):
            with pytest.raises(Refused, match="illegal address"):
                gateway.client.read(1, "holding", address, count)
        with connection(gateway.port) as peer:
            for function in set(range(1, 128)) - {3, 4}:
                peer.sendall(bytes.fromhex("0001 0000 0006 01") + bytes([function, 0, 16, 0, 1]))
                assert peer.recv(100)[7:] == bytes([function | 0x80, 1])
            peer.sendall(bytes.fromhex("0001 0000 0006 01 03 000A 007E"))
            assert peer.recv(100)[7:] == b"\x83\x03"
            peer.sendall(b"GET / HTTP/1.1\r\n\r\n")
            assert peer.recv(100) == b""


def test_requests_may_come_in_pieces_or_together(tmp_path, device):
    with running(simple_site(tmp_path, device().keys())) as gateway, connection(gateway.port) as peer:
        for byte in READ_QUALITY:
            peer.sendall(bytes([byte]))
        peer.sendall(READ_QUALITY * 2)
        with peer.makefile("rb") as replies:
            assert [replies.read(11)[:9] for _ in range(3)] == [bytes.fromhex("0001 0000 0005 01 03 02")] * 3


def test_a_read_is_never_torn(tmp_path, device):
    plc = device()
    plc.behave = lambda ask: (plc.put(0, len(plc.asks)), plc.answer(ask))
    with running(simple_site(tmp_path, plc.keys(), period_s=0.005, tags=floats(a=0, b=2))) as gateway:
        gateway.until(quality=GOOD)
        for block in (gateway.block() for _ in range(1000)):
            assert (block.again, block.lower + 1, block.upper - 1) == (
                block.heartbeat,
                block.value,
                block.value,
            )


def test_only_listed_peers_are_answered(tmp_path, device):
    site = simple_site(tmp_path, device().keys(), server={"port": 0, "allow": ["127.0.0.2", "127.0.1.0/24"]})
    with running(site) as gateway:
        for source, allowed in (("127.0.0.1", False), ("127.0.0.2", True), ("127.0.1.9", True)):
            with connection(gateway.port, source) as peer:
                assert is_answered(peer) == allowed


def test_idle_connections_cannot_lock_the_plc_out(tmp_path, device):
    site = simple_site(tmp_path, device().keys(), server={"port": 0, "max_connections": 3})
    with running(site) as gateway, connection(gateway.port) as plc:
        assert is_answered(plc) and is_answered(plc)
        idle = [connection(gateway.port) for _ in range(10)]
        with connection(gateway.port) as newcomer:
            assert is_answered(newcomer) and is_answered(plc)
        assert [is_answered(peer) for peer in idle[:9]] == [False] * 9
        for peer in idle:
            peer.close()


def test_a_silent_connection_is_closed(tmp_path, device):
    site = simple_site(tmp_path, device().keys(), server={"port": 0, "idle_timeout": "50ms"})
    with running(site) as gateway, connection(gateway.port) as peer:
        assert peer.recv(1) == b""


def test_a_port_in_use_is_named_and_nothing_is_polled(tmp_path, device):
    plc = device()
    output = invoke("run", simple_site(tmp_path, plc.keys(), server={"port": plc.port}), status=2)
    assert f"[server] cannot listen on 127.0.0.1:{plc.port}" in output
    assert not plc.asks
