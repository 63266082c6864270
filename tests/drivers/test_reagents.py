"""A sensor with several reagents has a block for each, one after another."""

import csv
import struct

import pytest

from fluesense.drivers.channel import Parcel
from fluesense.model.advice import Advice, Reagent
from fluesense.site.schema import load_site
from tests.drivers.rigs import ModbusRig, OpcUaRig
from tests.gateway.sites import GOOD, floats, running, simple_site, unpack, until
from tests.models import make_model
from tests.support import invoke

# With no controller, each block shows its own reagent's measured flow.
UNIT = {"advice": Advice(reagents=[Reagent(input="b"), Reagent(input="a")])}
NOWHERE = {"tcp": "127.0.0.1:1"}


@pytest.mark.parametrize("protocol", ["modbus", "opcua"])
def test_each_reagent_is_served_and_written(tmp_path, request, protocol):
    if protocol == "modbus":
        rig = ModbusRig("tcp", tmp_path)
    else:
        rig = OpcUaRig(request.getfixturevalue("asyncua"), "none", tmp_path)
    with rig:
        site = simple_site(tmp_path, rig.keys(), {"write": rig.write, "serve": 8}, model=UNIT, tags=rig.tags)
        with running(site) as gateway:
            assert gateway.until(24, quality=GOOD, value=13).advice == 3
            both = gateway.client.read(1, "holding", 8, 32)
            assert [unpack(both[at : at + 32]).advice for at in (0, 32)] == [5, 3]
            until(lambda: [rig.block(n).advice for n in (0, 1)] == [5, 3] and rig.block(1).quality == GOOD)
        assert rig.block(0).quality == rig.block(1).quality == 0


def test_scalar_nodes_need_a_table_for_each(asyncua, tmp_path):
    with OpcUaRig(asyncua, "none", tmp_path) as rig:
        names = ("advice", "advice_usable", "quality", "heartbeat")
        rig.add({f"{name}{n}": 0.0 for name in names for n in (0, 1)}, writable=True)
        nodes = [{name: rig.node(f"{name}{n}") for name in names} for n in (0, 1)]

        def site(nodes):
            sensor = {"write": {"device": "plc", "nodes": nodes}}
            return simple_site(tmp_path, rig.keys(), sensor, model=UNIT, tags=rig.tags)

        assert "a list of 2 tables" in invoke("check", site(nodes[0]), status=2)
        with running(site(nodes)):
            until(lambda: (rig.get("advice0"), rig.get("advice1"), rig.get("quality1")) == (5, 3, GOOD))


def test_eight_blocks_take_two_writes_and_none_is_cut(tmp_path):
    with ModbusRig("tcp", tmp_path) as rig:
        channel = load_site(simple_site(tmp_path, rig.keys(), {"write": rig.write})).open()[0]["plc"]
        registers = struct.pack(">128H", *range(128))
        assert list(channel.write([Parcel("s", registers)], lambda: 20)) == [("s", None)]
        channel.close()
    assert [(ask.address, ask.count) for ask in rig.link.asks] == [(200, 112), (312, 16)]
    assert rig.link.registers[400:656] == registers


@pytest.mark.parametrize(
    ("sensor", "message"),
    [
        ({"serve": 84}, "sensors.s.serve (addresses 84 to 115) overlaps sensors.other.serve"),
        ({"write": {"device": "plc", "address": 970}}, "(addresses 970 to 1001) overlaps tags.b"),
        ({"serve": 65520}, "end past 65535"),
    ],
)
def test_a_second_block_that_has_no_room_is_refused_also_by_deploy(tmp_path, sensor, message):
    sensors = {"s": {"model": "s.onnx"} | sensor, "other": {"model": "other.onnx", "serve": 100}}
    make_model(tmp_path / "other.onnx", {"a": 1})
    site = simple_site(tmp_path, NOWHERE, sensors=sensors)
    invoke("check", site)
    unit = make_model(tmp_path / "unit.onnx", {"a": 1, "b": 2}, period_s=0.05, **UNIT)
    assert message in invoke("deploy", site, "s", unit, status=2)
    assert message in invoke("check", simple_site(tmp_path, NOWHERE, model=UNIT, sensors=sensors), status=2)


def test_the_register_map_names_each_blocks_reagent(tmp_path):
    tags = {name: keys | {"unit": f"{name}/h"} for name, keys in floats(a=0, b=2).items()}
    invoke("registers", simple_site(tmp_path, NOWHERE, model=UNIT, tags=tags), "--csv", tmp_path / "map.csv")
    with (tmp_path / "map.csv").open(encoding="utf-8-sig", newline="") as stream:
        rows = [row for row in csv.DictReader(stream) if row["name"] == "advice"]
    assert [(row["address"], row["unit"], row["meaning"][:14]) for row in rows] == [
        ("10", "b/h", "advised b flow"),
        ("26", "a/h", "advised a flow"),
    ]
