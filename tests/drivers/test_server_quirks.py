"""OPC UA servers that pass on old values, renumber their namespaces, or take less than others."""

import shutil
import struct
from datetime import UTC, datetime, timedelta

import pytest
from asyncua import ua

from fluesense.drivers.opcua import ages, certificates
from fluesense.drivers.opcua.bank import NAMESPACE_URI, node_id
from fluesense.site.schema import load_site
from fluesense.storage.state import State
from tests.drivers.channels import block_of, channel_to, poll, send
from tests.drivers.rigs import OpcUaRig
from tests.gateway.sites import GOOD, running, simple_site, until
from tests.support import invoke

NOW = ua.NodeId(ua.ObjectIds.Server_ServerStatus_CurrentTime)


@pytest.fixture
def alter(own, monkeypatch):
    """Has each reply to a read pass through a function of the nodes asked for and their values."""
    service = own.server.server.iserver.attribute_service

    def altering(change, read=service.read):
        monkeypatch.setattr(
            service, "read", lambda asked, **user: change(asked.NodesToRead, read(asked, **user))
        )

    return altering


class Stamps:
    """The server's clock, and values stamped by it."""

    def __init__(self, rig, alter, hours):
        self.rig, self.now = rig, datetime.now(UTC) + timedelta(hours=hours)
        alter(
            lambda nodes, data: [
                ua.DataValue(self.now) if n.NodeId == NOW else d for n, d in zip(nodes, data, strict=True)
            ]
        )
        self.put(0, a=3, b=5, beat=0)

    def put(self, age_s, later_s=10, **values):
        self.now += timedelta(seconds=later_s)
        for name, value in values.items():
            data = ua.DataValue(
                ua.Variant(value, ua.VariantType.Float), SourceTimestamp=self.now - timedelta(seconds=age_s)
            )
            self.rig.server.run(
                self.rig.server.server.write_attribute_value(node_id(self.rig.name(name)), data)
            )


@pytest.mark.parametrize("hours", [0, -8, 8])
def test_values_that_arrive_late_are_missing_whatever_the_servers_clock_says(own, alter, tmp_path, hours):
    stamps = Stamps(own, alter, hours)
    with channel_to(own, tmp_path) as channel:
        assert poll(channel) == [3, 5, 0]
        for value in (337, 337, 338):
            stamps.put(1800, a=value)
            refusal, *others = poll(channel)
            assert "arrive 30min after their timestamps" in refusal and others == [5, 0]
        channel.close()
        assert "arrive" in poll(channel)[0]
        stamps.put(2, a=408)
        assert poll(channel) == [408, 5, 0]


def test_a_tag_that_has_not_changed_is_not_stale(own, alter, tmp_path, monkeypatch):
    stamps = Stamps(own, alter, 0)
    stamps.put(86400, a=40)
    with channel_to(own, tmp_path) as channel:
        assert "next poll" in poll(channel)[0]
        assert poll(channel) == [40, 5, 0]
        stamps.put(1800, later_s=3600, a=41)  # between two hourly polls
        assert poll(channel) == [41, 5, 0]
        stamps.now += timedelta(hours=5)  # its clock is set
        assert poll(channel) == [41, 5, 0]
        monkeypatch.setattr(ages, "STANDING_S", 0)
        stamps.put(1800, a=42)
        assert "arrive" in poll(channel)[0] and poll(channel) == [42, 5, 0]
    stamps.put(86400, a=3)
    assert "fits its models" in invoke("check", simple_site(tmp_path, own.keys(), tags=own.tags), "--live")


@pytest.mark.parametrize("max_age", ["1h", "off"])
def test_a_source_with_a_slow_clock_needs_a_longer_max_age(own, alter, tmp_path, max_age):
    stamps = Stamps(own, alter, 0)
    with channel_to(own, tmp_path, max_age=max_age) as channel:
        for value in (1, 2):
            stamps.put(1800, a=value)
            assert poll(channel) == [value, 5, 0]


@pytest.fixture
def namespaces(own):
    """Sets the URIs from index 2 on."""
    array, run = own.server.server.nodes.namespace_array, own.server.run
    before = run(array.read_value())
    yield lambda *uris: run(array.write_value([*before[:2], *uris]))
    run(array.write_value(before))


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("then", [[], ["urn:unit2"], ["urn:unit2", NAMESPACE_URI]])
def test_another_units_namespace_is_neither_read_nor_written(own, namespaces, tmp_path, then, restarts):
    with channel_to(own, tmp_path, write=own.write) as channel:
        assert poll(channel) == [3, 5, 0]
        namespaces(*then)
        if restarts:
            channel.close()
        assert all(NAMESPACE_URI in refusal for refusal in poll(channel))
        assert NAMESPACE_URI in send(channel, block_of(42)) and not any(own.registers())
        namespaces(NAMESPACE_URI)
        assert send(channel, block_of(42)) is None and poll(channel) == [3, 5, 0]


def test_a_namespace_that_is_registered_after_the_first_poll_is_remembered_too(own, namespaces, tmp_path):
    namespaces()
    with channel_to(own, tmp_path) as channel:
        poll(channel)
        namespaces(NAMESPACE_URI)
        poll(channel)
        assert channel.learnt() == {"2": NAMESPACE_URI}


@pytest.mark.parametrize("seen_by", ["check", "a gateway that is killed", "0.2.0"])
def test_swapped_namespaces_are_refused_by_whatever_comes_next(own, namespaces, tmp_path, seen_by):
    site = simple_site(tmp_path, own.keys(), tags=own.tags)
    folder = load_site(site).data_folder
    if seen_by == "check":
        invoke("check", site, "--live")
    elif seen_by == "0.2.0":
        State(devices={f"plc at {own.keys()['opcua']}": {"2": NAMESPACE_URI}}).save(folder)
    else:
        with running(site):
            until((folder / "devices.json").exists)
            kept = (folder / "devices.json").read_bytes()
        shutil.rmtree(folder)
        folder.mkdir()
        (folder / "devices.json").write_bytes(kept)
    namespaces("urn:unit2", NAMESPACE_URI)
    for _ in range(2):
        assert "in place of ns=2" in invoke("check", site, "--live", status=2)
        with running(site) as gateway:
            assert "in place of ns=2" in until(lambda: gateway.gateway.engine.why_unread("a"))


def refuse(rig, peer, status):
    """With the message that ends a connection."""
    rig.link.send(peer, b"ERRF" + struct.pack("<IIi", 16, getattr(ua.StatusCodes, status), -1))


@pytest.mark.parametrize("policy", ["Basic256Sha256", "Aes128_Sha256_RsaOaep"])
def test_a_server_that_takes_no_unsecured_channel(asyncua, tmp_path, monkeypatch, policy):
    iserver = asyncua.server.iserver
    monkeypatch.setattr(iserver, "endpoints", [e for e in iserver.endpoints if policy in e.SecurityPolicyUri])
    with OpcUaRig(asyncua, "none", tmp_path) as rig:
        rig.link.on_reply = lambda peer, reply: (
            refuse(rig, peer, "BadSecurityPolicyRejected")
            if reply.startswith(b"OPN") and policy.encode() not in reply
            else rig.link.send(peer, reply)
        )
        site = simple_site(tmp_path, rig.keys(security="encrypt"), tags=rig.tags)
        assert "trust --certificate" in invoke("trust", site, "--yes", status=2)
        certificates.save_certificate(asyncua.identity.certificate, exported := tmp_path / "dcs.der")
        assert "accepts us" in invoke("trust", site, "--certificate", exported, "--yes")
        with running(site) as gateway:
            gateway.until(quality=GOOD, value=13)


@pytest.mark.parametrize(("status", "taken"), [("GoodCompletesAsynchronously", True), ("GoodClamped", False)])
def test_a_write_that_is_good_with_a_remark(own, tmp_path, monkeypatch, status, taken):
    service = own.server.server.iserver.attribute_service

    async def remarking(*asked, write=service.write, **user):
        return [ua.StatusCode(getattr(ua.StatusCodes, status)) for _ in await write(*asked, **user)]

    monkeypatch.setattr(service, "write", remarking)
    with channel_to(own, tmp_path, write=own.write) as channel:
        assert (send(channel, block_of(42)) is None) == taken


@pytest.mark.parametrize("index", [0, 16])
def test_an_array_with_no_value_yet_keeps_its_length(dcs, tmp_path, index):
    dcs.server.declare(dcs.name("unset"), 48)
    with channel_to(dcs, tmp_path, write=dcs.tag("unset", index=index)) as channel:
        assert send(channel, block_of(42)) is None
    assert dcs.get("unset") == [0] * index + [*struct.unpack(">16H", block_of(42))] + [0] * (32 - index)


@pytest.fixture
def many(own):
    """Tags of as many nodes as take 50 kB to ask for."""
    names = [f"{'Unit1.Boiler.' * 30}{number}" for number in range(120)]
    own.add({name: float(number) for number, name in enumerate(names)})
    return {f"t{number}": own.tag(name) for number, name in enumerate(names)}


@pytest.mark.parametrize("stated", [True, False])
def test_a_server_that_hangs_up_on_a_long_request(own, many, tmp_path, stated):
    own.link.traffic, refused = [], []

    def answer(peer, reply):
        if reply.startswith(b"ACK") and stated:
            reply = reply[:20] + struct.pack("<I", 32768) + reply[24:]
        if len(own.link.traffic[-2]) > 32768:
            return refused.append(refuse(own, peer, "BadTcpMessageTooLarge"))
        return own.link.send(peer, reply)

    own.link.on_reply = answer
    with channel_to(own, tmp_path, many) as channel:
        for _ in range(2):
            assert poll(channel) == list(range(120))
            channel.close()
    assert len(refused) == (0 if stated else 1)


@pytest.mark.parametrize(
    "rest", [[], [ua.DataValue(StatusCode=ua.StatusCode(ua.StatusCodes.BadTooManyOperations))]]
)
def test_a_server_that_answers_only_so_many_nodes(own, many, alter, tmp_path, rest):
    alter(lambda nodes, data: data[:50] + rest * len(data[50:]))
    with channel_to(own, tmp_path, many) as channel:
        assert poll(channel) == list(range(120))
        own.link.traffic = []
        assert poll(channel) == list(range(120)) and len(own.link.traffic) == 2 * 4
