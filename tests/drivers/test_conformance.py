"""What the gateway relies on from every driver, one fault at a time. A new driver adds its rig to RIGS."""

import math
import threading
from contextlib import closing

import pytest

from fluesense._scan import Bit
from fluesense.drivers.channel import Parcel
from fluesense.drivers.failures import NO_REPLY, OTHER_FAILURE, TOO_LATE, LinkError
from fluesense.messages import said
from fluesense.site.schema import load_site
from fluesense.uptime import uptime_s
from tests.drivers.rigs import ModbusRig, OpcUaRig
from tests.gateway.devices import LINKS
from tests.gateway.sites import BAD, GOOD, running, simple_site, until
from tests.support import invoke

RIGS = [*LINKS, "asyncua none", "node_opcua encrypt"]
A_AND_B = frozenset([0, 1])


@pytest.fixture(params=RIGS)
def rig(request, tmp_path):
    if request.param in LINKS:
        made = ModbusRig(request.param, tmp_path)
    else:
        server, security = request.param.split()
        made = OpcUaRig(request.getfixturevalue(server), security, tmp_path)
    with made:
        yield made


@pytest.fixture
def site(rig, tmp_path):
    def make(period_s=0.05, **keys):
        return simple_site(tmp_path, rig.keys(**keys), {"write": rig.write}, period_s, tags=rig.tags)

    return make


@pytest.fixture
def channel(rig, site):
    with closing(load_site(site()).open()[0]["plc"]) as opened:
        yield opened
        rig.answering.set()


def poll(channel, timeout_s=20):
    channel.forget()
    channel.read(A_AND_B, lambda: timeout_s)
    return channel.readings[:2].tolist()


def poll_until_answered(channel):
    def attempt():
        try:
            return poll(channel, 0.15)
        except LinkError:
            return None

    return until(attempt)


def is_in_both_languages(cause):
    return cause.template != OTHER_FAILURE and said(cause, "zh") != cause


def test_readings_go_in_and_blocks_come_out_until_a_last_bad_one(rig, site):
    with running(site(period_s=0.3)) as gateway:
        until(lambda: rig.block()[:4] == (13, 12, 14, GOOD))
        rig.put(a=-4.5)
        until(lambda: rig.block().value == 5.5)
        assert gateway.gateway.engine.links["plc"].failures == 0
    assert (rig.block().quality, rig.block().bits) == (BAD, Bit.STOPPED)
    assert not any(rig.block(1))


def test_a_reply_that_comes_late_is_never_taken_for_a_later_one(rig, channel):
    assert poll(channel) == [3, 5]
    rig.answering.clear()
    with pytest.raises(LinkError) as failure:
        poll(channel, 0.05)
    assert failure.value.cause.template == NO_REPLY
    assert all(map(math.isnan, channel.readings))
    rig.put(a=4, b=6)
    threading.Timer(0.05, rig.answering.set).start()
    assert poll_until_answered(channel) == [4, 6]


def test_an_outage_is_named_and_ends_by_itself(rig, channel):
    for _ in range(2):  # before the first connection, and after it
        rig.link.go_down()
        with pytest.raises(LinkError) as failure:
            poll(channel)
        assert is_in_both_languages(failure.value.cause)
        rig.link.come_up()
        assert poll_until_answered(channel) == [3, 5]


@pytest.mark.parametrize("reset", [False, True])
def test_a_connection_that_is_cut_is_made_again(rig, channel, reset):
    if rig.keys().get("serial"):
        pytest.skip("a serial line has no connection")
    for number in range(2):
        rig.put(a=number)
        assert poll_until_answered(channel) == [number, 5]
        rig.link.hang_up(reset)


def test_one_refused_tag_stops_no_other_and_is_no_fault_of_the_link(rig, site):
    with running(site()) as gateway:
        engine = gateway.gateway.engine
        rig.refuse("beat")
        assert is_in_both_languages(until(lambda: engine.why_unread("beat")))
        gateway.until(quality=GOOD, value=13)
        rig.refuse("a")
        gateway.until(quality=BAD, bits=Bit.INPUT_MISSING)
        assert set(engine.links["plc"].refusals) == {"a", "beat"}
        assert not engine.links["plc"].problem and not engine.why_unread("b")
        rig.refuse("a", False)
        gateway.until(quality=GOOD)
        assert not engine.why_unread("a")


def test_a_block_that_does_not_arrive_is_said_of_its_sensor(rig, site):
    rig.refuse("block")
    with running(site()) as gateway:
        engine = gateway.gateway.engine
        publisher = engine.publishers["s"]
        assert is_in_both_languages(until(lambda: publisher.write_fault))
        gateway.until(quality=GOOD)
        assert not engine.links["plc"].problem and not any(rig.block())
        rig.refuse("block", False)
        until(lambda: not publisher.write_fault and rig.block().quality == GOOD)
        rig.link.go_down()
        until(lambda: publisher.write_fault and engine.links["plc"].problem)


def test_a_block_whose_time_has_passed_is_not_sent(rig, channel):
    try:
        [(_, cause)] = channel.write([Parcel("s", b"\1" * 32, uptime_s())], lambda: 20)
    except LinkError as error:
        cause = error.cause
    assert cause.template == TOO_LATE and not any(rig.registers())
    assert list(channel.write([Parcel("s", bytes(range(64)))], lambda: 20)) == [("s", None)]
    assert rig.registers() == bytes(range(64))


def test_a_stopped_program_that_still_answers_is_noticed(rig, site):
    with running(site(heartbeat={"tag": "beat", "within": "150ms"})) as gateway:
        link = gateway.gateway.engine.links["plc"]
        until(lambda: rig.put(beat=uptime_s() % 1000) or gateway.block().quality == GOOD)
        gateway.until(quality=BAD, bits=Bit.INPUT_MISSING)
        until(lambda: link.problem and "heartbeat has not changed" in link.problem)
        rig.refuse("beat")
        until(lambda: link.problem and "heartbeat cannot be read" in link.problem)


def test_the_live_check_and_probe_read_and_do_not_write(rig, site):
    assert "fits its models" in invoke("check", site(), "--live")
    assert " 5 " in invoke("probe", site(), "b")
    rig.refuse("a")
    assert "tags.a: not read" in invoke("check", site(), "--live", status=2)
    assert not any(rig.registers())
