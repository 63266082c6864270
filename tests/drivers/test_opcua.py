"""What only OPC UA has: statuses, types, scalar blocks, sessions and browsing."""

import math
import re
import struct
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from asyncua import ua

from fluesense._scan import Grade
from fluesense.drivers.block import BLOCK
from fluesense.drivers.failures import LinkError
from fluesense.drivers.opcua import session
from fluesense.drivers.opcua.bank import NAMESPACE_URI
from fluesense.drivers.opcua.keys import parse_node
from fluesense.drivers.opcua.values import USUAL_KINDS
from tests.drivers.channels import block_of, channel_to, poll, send
from tests.drivers.rigs import ModbusRig, OpcUaRig
from tests.gateway.sites import GOOD, floats, running, simple_site, unpack, until
from tests.support import invoke


def test_any_status_but_good_is_a_failed_reading(dcs, tmp_path):
    with channel_to(dcs, tmp_path) as channel:
        for status in ("BadSensorFailure", "UncertainLastUsableValue", "Uncertain", "GoodLocalOverride"):
            dcs.put(status, a=3)
            assert poll(channel) == [f"node {dcs.node('a')}: its status is {status}", 5, 0]
            assert math.isnan(channel.readings[0])


def test_every_kind_of_number_is_read_and_no_other_node_stops_them(dcs, tmp_path):
    for kind, value in {
        "Boolean": True,
        "Int16": -32768,
        "UInt16": 0x8004,
        "Int32": -7,
        "Double": 0.1,
    }.items():
        dcs.add({kind: value}, kind)
    dcs.add({"String": "3.5"}, "String")
    dcs.add({"array": [1.5, 2.5], "marked": -9999.9, "负荷;1": 300.0})
    cases = [
        (dcs.tag("Boolean"), 1),
        (dcs.tag("Int16"), math.inf),
        (dcs.tag("Int16", sentinels=[]), -32768),
        (dcs.tag("Int16", sentinels=0x8000), math.inf),
        (dcs.tag("UInt16", bit=2), 1),
        (dcs.tag("UInt16", bit=3), 0),
        (dcs.tag("UInt16", bit=16), "has no bit 16"),
        (dcs.tag("Int32", scale=0.5, offset=1), -2.5),
        (dcs.tag("Double"), 0.1),
        (dcs.tag("String"), "holds String"),
        (dcs.tag("array"), "add `index`"),
        (dcs.tag("array", index=1), 2.5),
        (dcs.tag("array", index=2), "no element 2"),
        (dcs.tag("marked", sentinels=[-9999.9]), math.inf),
        (dcs.tag("负荷;1"), 300),
        (dcs.tag("absent"), "BadNodeIdUnknown"),
        (dcs.tag("a") | {"node": "i=85"}, "BadAttributeIdInvalid"),
        (dcs.tag("a") | {"node": "nsu=urn:other;i=1"}, "no such namespace"),
    ]
    with channel_to(dcs, tmp_path, {f"t{n}": tag for n, (tag, _) in enumerate(cases)}) as channel:
        for got, (tag, wanted) in zip(poll(channel), cases, strict=True):
            assert wanted in got if isinstance(wanted, str) else got == wanted, tag


def test_more_nodes_than_the_server_takes_at_once(node_opcua, tmp_path):
    with OpcUaRig(node_opcua, "none", tmp_path) as rig:
        rig.add({f"n{n}": float(n) for n in range(90)})
        with channel_to(rig, tmp_path, {f"t{n}": rig.tag(f"n{n}") for n in range(90)}) as channel:
            assert poll(channel) == list(range(90))
            rig.link.traffic = []
            assert poll(channel) == list(range(90))
            assert len(rig.link.traffic) <= 2 * 8


def test_a_server_that_blames_the_whole_request_for_one_node(own, tmp_path, monkeypatch):
    service = own.server.server.iserver.attribute_service

    def read(parameters, read=service.read, **user):
        if any(each.NodeId.Identifier == own.name("b") for each in parameters.NodesToRead):
            raise ua.UaStatusCodeError(ua.StatusCodes.BadNodeIdInvalid)
        return read(parameters, **user)

    monkeypatch.setattr(service, "read", read)
    with channel_to(own, tmp_path) as channel:
        assert poll(channel) == [3, f"node {own.node('b')}: its status is BadNodeIdInvalid", 0]


def test_a_server_that_is_not_running_is_not_believed(own, tmp_path):
    state = own.server.server.get_node(ua.ObjectIds.Server_ServerStatus_State)
    with channel_to(own, tmp_path) as channel:
        own.server.run(state.write_value(ua.ServerState.Suspended.value, ua.VariantType.Int32))
        try:
            with pytest.raises(LinkError, match="Suspended"):
                poll(channel)
        finally:
            own.server.run(state.write_value(ua.ServerState.Running.value, ua.VariantType.Int32))
        assert poll(channel) == [3, 5, 0]


@contextmanager
def renumbered(rig):
    """The plant's namespace has moved from 2 to 3, where a = 4."""
    namespaces, run = rig.server.server.nodes.namespace_array, rig.server.run
    before = run(namespaces.read_value())
    run(rig.server.server.nodes.objects.add_variable(ua.NodeId(rig.name("a"), 3), "moved", 4.0))
    run(namespaces.write_value([*before[:2], "urn:new", before[2]]))
    try:
        yield
    finally:
        run(namespaces.write_value(before))


def test_a_namespace_that_moves_is_followed_by_its_uri_and_refused_by_its_index(own, tmp_path):
    by_uri = own.tag("a") | {"node": f"nsu={NAMESPACE_URI};s={own.name('a')}"}
    with channel_to(own, tmp_path, {"by_index": own.tag("a"), "by_uri": by_uri}) as channel:
        assert poll(channel) == [3, 3]
        with renumbered(own):
            channel.close()
            refusal, reading = poll(channel)
    assert f"write nsu={NAMESPACE_URI} in place of ns=2" in refusal and reading == 4


def test_a_namespace_that_moved_while_the_gateway_was_stopped_is_refused(own, tmp_path):
    site = simple_site(tmp_path, own.keys(), tags=own.tags)
    with running(site) as gateway:
        gateway.until(quality=GOOD)
    with renumbered(own):
        for _ in range(2):
            with running(site) as gateway:
                assert "in place of ns=2" in until(lambda: gateway.gateway.engine.why_unread("a"))
                assert gateway.block().quality != GOOD
        assert "in place of ns=2" in invoke("check", site, "--live", status=2)
        tags = dict.fromkeys("ab", own.tag("a") | {"node": f"ns=3;s={own.name('a')}"})
        with running(simple_site(tmp_path, own.keys(), tags=tags)) as gateway:
            gateway.until(quality=GOOD)


def test_a_namespace_that_the_server_adds_later_is_found(own, tmp_path):
    server = own.server.server
    with channel_to(own, tmp_path, {"late": own.tag("a") | {"node": "nsu=urn:late;i=7"}}) as channel:
        assert "no such namespace" in poll(channel)[0]
        index = own.server.run(server.register_namespace("urn:late"))
        own.server.run(server.nodes.objects.add_variable(ua.NodeId(7, index), "late", 8.0))
        assert poll(channel) == [8]


def test_a_session_that_has_gone_wrong_is_closed_and_replaced(node_opcua, tmp_path):
    with OpcUaRig(node_opcua, "none", tmp_path) as rig, channel_to(rig, tmp_path) as channel:
        poll(channel)
        sessions, rig.link.traffic = node_opcua.call("sessions"), []
        five = struct.pack("<Bf", ua.VariantType.Float, 5)
        rig.link.on_reply = lambda peer, reply: (
            rig.link.hang_up() if five in reply else rig.link.send(peer, reply)
        )
        for created in (0, 0, 1):
            with pytest.raises(LinkError):
                poll(channel)
            assert sum(b"Fluesense Session" in message for message in rig.link.traffic) == created
        assert node_opcua.call("sessions") <= sessions


def test_a_long_idle_renews_the_keys_and_then_the_session(server, tmp_path, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(session, "uptime_s", lambda: clock[0])
    with OpcUaRig(server, "encrypt", tmp_path) as rig, channel_to(rig, tmp_path) as channel:
        poll(channel)
        rig.link.traffic = []
        for clock[0] in range(0, 3000, 20):
            assert poll(channel) == [3, 5, 0]
        kinds = {message[:3] for message in rig.link.traffic}
        assert kinds == {b"MSG", b"OPN"}
        for _ in range(3):  # one new session, which lasts long enough
            clock[0] += 60
            assert poll(channel) == [3, 5, 0]
        assert [message[:3] for message in rig.link.traffic].count(b"HEL") == 2  # the first for the endpoints


@pytest.mark.parametrize(("kind", "words"), [("UInt16", ">u2"), ("Int16", ">i2")])
def test_a_block_goes_to_its_part_of_an_array(dcs, tmp_path, kind, words):
    dcs.add({"words": [1] * 40}, kind, writable=True)
    with channel_to(dcs, tmp_path, write=dcs.tag("words", index=20)) as channel:
        assert send(channel, block_of(-42)) is None
    assert dcs.get("words") == [1] * 20 + np.frombuffer(block_of(-42), words).tolist() + [1] * 4


def scalars(rig, **kinds):
    kinds = {member.name: USUAL_KINDS[member.type].name for member in BLOCK} | kinds
    for name, kind in kinds.items():
        rig.add({name: {"Float": 0.0, "Double": 0.0, "Boolean": False}.get(kind, 0)}, kind, writable=True)
    return {"device": "plc", "nodes": {name: rig.node(name) for name in kinds}}


def test_scalars_take_the_types_of_their_nodes(dcs, tmp_path):
    write = scalars(
        dcs, lower="Double", quality="Byte", advice_usable="Boolean", reasons="Int32", model_id="Int16"
    )
    with channel_to(dcs, tmp_path, write=write) as channel:
        assert send(channel, block_of(-42)) is None
    expected = unpack(block_of(-42))._replace(model_id=50_000 - 65_536)
    assert [dcs.get(member.name) for member in BLOCK] == list(expected)


def test_a_node_that_cannot_hold_its_number_gets_none_and_the_block_is_not_good(dcs, tmp_path):
    with channel_to(dcs, tmp_path, write=scalars(dcs, value="Int16")) as channel:
        assert "Int16 cannot hold value" in send(channel, block_of(42.5))
    assert [dcs.get(name) for name in ("value", "quality", "heartbeat")] == [0, 0, 0]


def test_a_refused_scalar_withdraws_the_block(dcs, tmp_path):
    with channel_to(dcs, tmp_path, write=scalars(dcs)) as channel:
        send(channel, block_of(42, heartbeat=1))
        dcs.server.allow(dcs.name("advice"), False)
        assert dcs.node("advice") in send(channel, block_of(43, heartbeat=2))
        assert [dcs.get(name) for name in ("quality", "advice_usable", "heartbeat")] == [0, 0, 1]
        dcs.server.allow(dcs.name("advice"), True)
        assert send(channel, block_of(44, heartbeat=3)) is None
        assert [dcs.get(name) for name in ("quality", "advice_usable", "heartbeat")] == [2, 1, 3]


def test_scalars_are_never_good_with_a_bad_blocks_numbers_and_carry_no_timestamp(own, tmp_path, monkeypatch):
    service, order, seen = own.server.server.iserver.attribute_service, [], set()

    async def one_by_one(parameters, *user, write=service.write, **more):
        statuses = []
        for each in parameters.NodesToWrite:
            if each.NodeId.NamespaceIndex:
                assert not each.Value.SourceTimestamp and not each.Value.ServerTimestamp
                order.append(each.NodeId.Identifier)
            statuses += await write(ua.WriteParameters([each]), *user, **more)
            seen.add((own.get("quality"), own.get("value"), own.get("advice_usable"), own.get("advice")))
        return statuses

    with channel_to(own, tmp_path, write=scalars(own)) as channel:
        monkeypatch.setattr(service, "write", one_by_one)
        for value, grade in ((42, Grade.GOOD), (999, Grade.UNCERTAIN), (42, Grade.GOOD)):
            assert send(channel, block_of(value, grade)) is None
            assert order[-1] == own.name("heartbeat")
    assert {value for quality, value, *_ in seen if quality == GOOD} == {42}
    assert {advice for *_, usable, advice in seen if usable} == {7.5}


def test_one_site_mixes_both_protocols(own, tmp_path):
    with ModbusRig("tcp", tmp_path) as modbus:
        devices = {"plc": own.keys(), "analyser": modbus.keys()}
        tags = {"a": own.tag("a")} | floats("analyser", b=1000)
        modbus.put(b=6)
        site = simple_site(
            tmp_path, None, {"write": own.write | {"order": "CDAB"}}, devices=devices, tags=tags
        )
        assert f"{own.node('block')}[10]" in invoke("registers", site)
        with running(site) as gateway:
            gateway.until(quality=GOOD, value=15)
            until(lambda: own.get("block")[:2] == [0, 0x4170])


def test_probe_browses_and_searches(dcs, tmp_path):
    dcs.add({"NOx 出口\x1b[2J": 41.5})
    link = ["probe", "--opcua", dcs.keys()["opcua"], "--security", "none", "--timeout", "20s"]
    assert "i=2253" in invoke(*link)
    found = invoke(*link, "--search", f"nox {dcs.name('')}").splitlines()
    assert found[0].endswith("1 match") and "\x1b" not in found[-1]
    assert re.search(r"Float +read +41.5 +Good", found[-1])
    assert "UInt16[32]  read write" in invoke(*link, "--node", dcs.node("block"))
    assert "BadNodeId" in invoke(*link, "--node", "ns=2;s=absent", status=2)
    assert "unknown key 'address'" in invoke(*link, "--address", 0, status=2)
    assert "--security none" in invoke(*link[:3], status=2)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (" NS=2；S=Unit1.Load ", "ns=2;s=Unit1.Load"),
        ("ns=0; i=0085", "i=85"),
        ('ns=3;s="DB1"."a;b"', 'ns=3;s="DB1"."a;b"'),
        ("nsu=http://plant/ua;b=AQI=", "nsu=http://plant/ua;b=AQI="),
        ("ns=1;g={09087E75-8E5E-499B-954F-F2A9603DB28A}", "ns=1;g=09087e75-8e5e-499b-954f-f2a9603db28a"),
    ],
)
def test_a_node_id_has_one_spelling(typed, meant):
    assert str(parse_node(typed)) == meant


NODE = {"device": "plc", "node": "ns=2;s=Block"}
FLAGS = {"quality": "i=1", "heartbeat": "i=2"}


@pytest.mark.parametrize(
    ("link", "tag", "write", "message"),
    [
        ({"opcua": "http://127.0.0.1:1"}, {}, NODE, 'write "opc.tcp://host:port"'),
        ({"unit": 1}, {}, NODE, "unknown key 'unit'"),
        ({"security": "off"}, {}, NODE, "choose from encrypt, sign, none"),
        ({"user": "gateway"}, {}, NODE, "both `user` and `password_file`"),
        ({}, {"address": 0}, NODE, "unknown key 'address'"),
        ({}, {"node": "Unit1.Load"}, NODE, "write a node id"),
        ({}, {"node": "ns=2;i=-1"}, NODE, "write a node id"),
        ({}, {"node": "ns=2;s=Block"}, NODE, "overlaps tags.a"),
        ({}, {"node": "ns=2;s=Block", "index": 20}, NODE | {"index": 5}, "overlaps tags.a"),
        ({}, {}, {"device": "plc"}, "either `node`"),
        ({}, {}, {"device": "plc", "nodes": {"value": "i=3", "quality": "i=1"}}, "a node for `heartbeat`"),
        ({}, {}, {"device": "plc", "nodes": FLAGS | {"advice": "i=3"}}, "a node for `advice_usable`"),
        ({}, {}, {"device": "plc", "nodes": FLAGS | {"valeu": "i=3"}}, "did you mean 'value'"),
        ({}, {}, {"device": "plc", "nodes": FLAGS | {"value": "i=1"}}, "named twice"),
    ],
)
def test_a_fault_in_the_site_file_is_named(tmp_path, link, tag, write, message):
    tags = {name: {"device": "plc", "node": f"ns=2;s={name}"} | tag for name in "ab"}
    site = simple_site(tmp_path, {"opcua": "opc.tcp://127.0.0.1:1"} | link, {"write": write}, tags=tags)
    assert message in invoke("check", site, status=2)


def test_only_a_site_with_opc_ua_needs_asyncua(tmp_path):
    def run_without_asyncua(site):
        program = "import sys; sys.modules['asyncua'] = None; from fluesense.cli import main; main()"
        command = [sys.executable, "-c", program, "run", site, "--seconds", "0"]
        return subprocess.run(command, capture_output=True, text=True)

    assert run_without_asyncua(simple_site(tmp_path, {"tcp": "127.0.0.1:1"})).returncode == 0
    tags = {name: {"device": "plc", "node": f"s={name}"} for name in "ab"}
    refused = run_without_asyncua(simple_site(tmp_path, {"opcua": "127.0.0.1:1"}, tags=tags))
    assert refused.returncode == 2 and ".[opcua]" in refused.stderr


def test_a_link_that_comes_and_goes_uses_one_session_and_leaves_none(node_opcua, tmp_path):
    with OpcUaRig(node_opcua, "encrypt", tmp_path) as rig:
        before = node_opcua.call("sessions")
        with channel_to(rig, tmp_path) as channel:
            for _ in range(5):
                rig.link.hang_up()
                assert poll(channel) == [3, 5, 0]
            assert node_opcua.call("sessions") <= before + 1
        assert node_opcua.call("sessions") <= before


def test_a_restarted_server_that_knows_nothing_of_the_session(own, node_opcua, tmp_path):
    node_opcua.add({own.name("a"): 30.0})
    with channel_to(own, tmp_path, {"a": own.tag("a")}) as channel:
        for server, value in [(own.server, 3), (node_opcua, 30), (own.server, 3)]:
            own.link.server_port = server.port
            own.link.hang_up()
            assert poll(channel) == [value]
