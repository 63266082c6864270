"""check --live, probe and registers."""

import csv
import random
import re
import struct

import pytest

from tests.gateway.sites import floats, simple_site
from tests.support import ROOT, invoke

MODEL = {"tags": {"a": {"typical": (2, 4), "unit": "MW"}, "b": {"typical": (4.5, 6), "range": (-10, 10)}}}


def cells(output, first):
    return next(re.split(r"\s{2,}", line) for line in output.splitlines() if line.startswith(first + " "))


@pytest.mark.parametrize("link", ["tcp", "serial"])
def test_live_values_stand_beside_their_training_range(tmp_path, device, link):
    plc = device(link)
    site = simple_site(tmp_path, plc.keys(), {"write": {"device": "plc", "address": 200}}, model=MODEL)
    assert cells(invoke("check", site, "--live"), "a") == ["a", "3", "MW", "2 to 4", "ok"]
    assert {ask.function for ask in plc.asks} == {3}
    assert not site.with_name("site.toml.data").exists()


def test_a_wrong_order_or_address_is_explained(tmp_path, device):
    plc = device()
    plc.registers[0:4] = bytes.fromhex("00004040")
    site = simple_site(tmp_path, plc.keys(), model=MODEL, tags=floats(a=0, b=1001))
    output = invoke("check", site, "--live", status=2)
    assert cells(output, "a")[-1] == 'no plant reads this; with order = "CDAB" it would be 3'
    assert cells(output, "b")[-1] == "outside the training range; with address = 1000 it would be 5"


@pytest.mark.parametrize(
    ("kind", "order"), [("float32", "CDAB"), ("float32", "BADC"), ("float32", "DCBA"), ("int16", "BADC")]
)
def test_swapped_bytes_fail_the_live_check_and_a_plant_at_rest_does_not(tmp_path, device, kind, order):
    plc, draw = device(), random.Random(0)
    model = {"tags": {"a": {"typical": (200, 400)}, "b": {"typical": (4.5, 6)}}}
    tags = {"a": (0, 1), "b": (1000, 0.01)}

    def check(values, order, status):
        for (address, scale), value in zip(tags.values(), values, strict=True):
            data = struct.pack(">f", value / scale) if kind == "float32" else round(value / scale).to_bytes(2)
            plc.registers[2 * address : 2 * address + len(data)] = data
        keys = {n: {"device": "plc", "address": a, "scale": s, "type": kind} for n, (a, s) in tags.items()}
        site = simple_site(tmp_path, plc.keys(order=order), model=model, tags=keys)
        return invoke("check", site, "--live", status=status)

    for _ in range(8):
        running = draw.uniform(200, 400), draw.uniform(4.5, 6)
        assert 'with order = "ABCD" it would be' in check(running, order, 2)
    at_rest = check((0, 20.9), "ABCD", 0)
    assert "outside the training range" in at_rest and "check the address and scale of" in at_rest


def test_check_points_out_a_device_without_heartbeat_and_a_model_of_format_1(tmp_path):
    link = {"tcp": "127.0.0.1:1"}
    output = invoke("check", simple_site(tmp_path, link))
    assert "devices.plc has no heartbeat" in output and "format 1" not in output
    assert "note" not in invoke(
        "check", simple_site(tmp_path, link | {"heartbeat": {"tag": "a"}}, tags=floats(a=0, b=2, y=4))
    )
    assert "retraining it adds instrument validation" in invoke(
        "check", ROOT / "tests/released/v1/site/site.toml"
    )


def test_a_unit_that_only_the_site_file_gives_is_in_the_register_map(tmp_path):
    tags = floats(a=0, b=2) | {"y": floats(y=4)["y"] | {"unit": "mg/Nm3"}}
    assert re.search(
        r"value +float32 +ABCD +mg/Nm3",
        invoke("registers", simple_site(tmp_path, {"tcp": "127.0.0.1:1"}, tags=tags)),
    )


def test_unusable_tags_fail_the_live_check(tmp_path, device):
    plc = device()
    plc.put(1000, 11)
    plc.behave = lambda ask: plc.answer(ask) if ask.address else plc.refuse(ask, 2)
    link = plc.keys(heartbeat={"tag": "beat", "within": "1ms"})
    output = invoke(
        "check",
        simple_site(tmp_path, link, model=MODEL, tags=floats(a=0, b=1000, beat=500)),
        "--live",
        status=2,
    )
    assert "illegal address" in cells(output, "a")[-1]
    assert "outside the recipe's range" in cells(output, "b")[-1]
    assert "is the PLC running?" in cells(output, "beat")[-1]
    assert "Connection refused" in invoke(
        "check", simple_site(tmp_path, device(up=False).keys()), "--live", status=2
    )


def test_probe_shows_every_type_and_order_and_only_reads(tmp_path, device):
    plc = device()
    plc.registers[20:28] = struct.pack(">f4x", 123456.0)
    endpoint = plc.keys()["tcp"]
    output = invoke("probe", "--tcp", endpoint, "--timeout", "20s", "--ref", 40011)
    assert "47F1 2000 0000 0000" in output
    assert cells(output, "float32")[1] == "123456"
    assert cells(output, "uint32")[1:] == [str(n) for n in (0x47F12000, 0x200047F1, 0xF1470020, 0x0020F147)]
    assert cells(output, "int16")[1:] == ["18417", "18417", "-3769", "-3769"]
    site = simple_site(tmp_path, plc.keys(), tags=floats(a=10))
    assert invoke("probe", site, "a") == invoke("probe", site, "plc", "--address", 10) == output
    assert invoke("probe", site, "--table", "coil", "--address", 10).endswith("(ref 00011): 1\n")
    assert {ask.function for ask in plc.asks} == {1, 3}

    plc.behave = lambda ask: plc.answer(ask) if ask.address + ask.count <= 12 else plc.refuse(ask, 2)
    assert "float64" not in invoke("probe", site, "a")
    assert "counts from 1" in invoke("probe", site, "--address", 12, status=2)
    assert "did you mean 'plc'" in invoke("probe", site, "PLC", "--address", 0, status=2)
    assert "either `address`" in invoke("probe", "--tcp", endpoint, status=2)
    assert "either a site file" in invoke("probe", "--address", 0, status=2)


def test_the_register_map_gives_addresses_and_the_timeout(tmp_path, device):
    sensors = {"=出口": {"model": "s.onnx", "serve": 32, "write": {"device": "plc", "address": 200}}}
    site = simple_site(tmp_path, device().keys(order="CDAB"), period_s=10, sensors=sensors)
    assert "two heartbeats are equal and have changed within 30s" in invoke("registers", site)
    invoke("registers", site, "--csv", tmp_path / "map.csv")
    with (tmp_path / "map.csv").open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert {(row["sensor"], row["heartbeat_timeout_s"]) for row in rows} == {("'=出口", "30")}
    advice = [(row["address"], row["ref"], row["order"]) for row in rows if row["name"] == "advice"]
    assert advice == [("42", "40043", "ABCD"), ("210", "40211", "CDAB")]


def test_a_folder_is_refused_as_the_file_to_write(tmp_path):
    site = simple_site(tmp_path, {"tcp": "127.0.0.1:1"})
    assert "is a folder" in invoke("registers", site, "--csv", ".", status=2)
