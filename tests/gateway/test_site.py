"""Site files as people write them."""

import re
import tomllib

import pytest

from fluesense._scan import REASONS
from fluesense.drivers.block import BLOCK
from fluesense.drivers.modbus.tags import locate, ref_of
from fluesense.site.fit import load_sensors
from fluesense.site.schema import load_site
from tests.gateway.sites import simple_site
from tests.models import make_model, model_bytes
from tests.support import ROOT, invoke

SITE = """
[server]
host = "127.0.0.1"
port = 5020

[devices.plc]
tcp = "127.0.0.1:1502"
unit = 1
timeout = "500ms"

[tags]
load = { device = "plc", address = 0, type = "float32" }
o2 = { device = "plc", table = "input", address = 10, type = "int16", scale = 0.01, unit = "%" }
purge_out = { device = "plc", table = "coil", address = 3 }

[sensors.outlet_a]
model = "models/outlet.onnx"
serve = 0
write = { device = "plc", address = 200 }
"""
MODEL = model_bytes({"load": 1, "o2": 2}, tags={"o2": {"unit": "%"}, "load": {"unit": "mg/Nm³"}})


@pytest.fixture
def site(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models/outlet.onnx").write_bytes(MODEL)

    def write(old="", new=""):
        assert old in SITE
        (tmp_path / "site.toml").write_text(SITE.replace(old, new, 1), encoding="utf-8")
        return tmp_path / "site.toml"

    return write


def meaning(path):
    site = load_site(path)
    write = site.sensors["outlet_a"].write
    plc = site.devices["plc"]
    return (
        plc.endpoint,
        [tag.source(plc) for tag in site.tags.values()],
        site.model_path("outlet_a"),
        write.where,
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"models/outlet.onnx"', r"'models\outlet.onnx'"),
        ('"models/outlet.onnx"', r'".\\models\\outlet.onnx"'),
        ("address = 0,", "ref = 40001,"),
        ("address = 0,", 'ref = "400001",'),
        ("address = 0,", 'ref = "4x0001",'),
        ("address = 0,", 'ref = 1, table = "Holding Register",'),
        ('table = "input", address = 10', "ref = 30011"),
        ('table = "coil", address = 3', 'ref = "00004"'),
        ("address = 200", "ref = 40201"),
        ('"float32"', '"REAL", order = "abcd", unit = "MG/NM3"'),
        ('"int16"', '"Int16"'),
        ("127.0.0.1:1502", "127.000.000.001:1502"),
        ("127.0.0.1:1502", " LocalHost：1502 "),
    ],
)
def test_other_spellings_mean_the_same(site, old, new):
    assert meaning(site()) == meaning(path := site(old, new))
    assert "fits its models" in invoke("check", path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('tcp = "127.0.0.1:1502"', 'opc_ua = "127.0.0.1:1502"', "did you mean 'opcua'"),
        ("timeout =", "timout =", "did you mean 'timeout'"),
        ('"500ms"', "500", "devices.plc.timeout = 500: write a number and a unit"),
        ('host = "127.0.0.1"', 'host = "0.0.0.0"', "list who may connect"),
        ("port = 5020", 'allow = ["plc"]', "write an IP address"),
        ("127.0.0.1:1502", "127.0.0.1:99999", 'write "host:port"'),
        ("127.0.0.1:1502", "192.0.2:502", "four numbers"),
        ("127.0.0.1:1502", "192.0.2.1O:502", "four numbers"),
        ("unit = 1", 'serial = "COM3"', "give one of"),
        ('tcp = "127.0.0.1:1502"\nunit = 1', 'serial = "COM3"\nunit = 0', "broadcast"),
        ("unit = 1", 'heartbeat = { tag = "lod" }', "did you mean 'load'"),
        (
            'device = "plc", address = 0',
            'device = "PLC", address = 0',
            "tags.load.device = 'PLC' is no device",
        ),
        ("address = 0,", "address = 0, ref = 40001,", "either `address`"),
        ("serve = 0", "serve = true", "serve = True: write a number"),
        ("address = 0,", "ref = 40000,", "references start at"),
        ("address = 0,", "ref = 1,", "names no table"),
        ("address = 0,", "address = 65535,", "end past 65535"),
        ("address = 10", "ref = 40011", "is in the holding table"),
        (', type = "float32"', "", "say what the register holds"),
        ('"float32"', '"flaot32"', "did you mean 'float32'"),
        ('"float32"', '"float32", bit = 3', "has no bit 3"),
        ('"int16"', '"int16", sentinels = [327.67]', "before `scale`"),
        ("address = 3", 'address = 3, type = "int16"', "holds single bits"),
        ('unit = "%"', 'unit = "ppm"', 'tags.o2.unit = "ppm", but'),
        ("address = 200", "address = 1", "sensors.outlet_a.write (addresses 1 to 16) overlaps tags.load"),
        ("address = 200", "address = 65521", "end past 65535"),
        ("address = 200", "ref = 30001", "cannot take a block"),
        (
            "[sensors.outlet_a]",
            '[sensors.b]\nmodel = "m"\nserve = 15\n[sensors.outlet_a]',
            "overlaps sensors.outlet_a",
        ),
        (
            "[tags]",
            '[devices.same]\ntcp = "localhost:1502"\n[tags]\nx = { device = "same", address = 215, bit = 0 }',
            "sensors.outlet_a.write (addresses 200 to 215) overlaps tags.x",
        ),
        ("[tags]", '[devices.rtu]\nrtu_over_tcp = "127.0.0.1:1502"\n[tags]', "share 127.0.0.1:1502"),
        ("o2 =", "O2 =", "reads 'o2', which [tags] lacks"),
        ("serve = 0", 'tags = { lod = "purge_out" }', "did you mean 'load'"),
        ("serve = 0", 'tags = { purge_out = "load" }', "the model's tag comes first"),
        ("serve = 0", 'tags = { load = "load_b" }', "'load_b' is no tag"),
        ("outlet.onnx", "other.onnx", "sensors.outlet_a.model"),
        ("models/outlet.onnx", r"models\new.onnx", "backslash"),
    ],
)
def test_a_fault_is_named_by_check_and_by_run(site, old, new, message):
    path = site(old, new)
    for command in (["check"], ["run", "--seconds", 0]):
        output = invoke(*command, path, status=2)
        assert message in output and "site.toml" in output
    assert not path.with_name("site.toml.data").exists()


@pytest.mark.parametrize(
    ("fields", "message"), [({"accepted": False}, "shadow = true"), ({"period_s": None}, "no period")]
)
def test_run_refuses_a_model_that_may_not_be_used(site, tmp_path, fields, message):
    make_model(tmp_path / "models/outlet.onnx", {"load": 1}, **fields)
    assert message in invoke("run", site(), "--seconds", 0, status=2)


def test_an_address_that_looks_like_a_reference_is_pointed_out(site):
    assert "write ref = 40001" in invoke("check", site("address = 0,", "address = 40001,"))
    assert "write.address = 40201 counts" in invoke("check", site("address = 200", "address = 40201"))
    assert "finds it at 440002" in invoke("check", site("serve = 0", "serve = 40001"))


def test_tags_that_share_a_register_are_pointed_out(site):
    assert "both read" not in invoke("check", site())
    output = invoke("check", site('table = "input", address = 10', "address = 1"))
    assert "tags.load and tags.o2 both read holding address 1" in output


@pytest.mark.parametrize("table", ["coil", "discrete", "input", "holding"])
def test_references_are_printed_as_they_are_read(table):
    assert all(locate(ref_of(table, at), None) == (table, at) for at in (0, 9998, 9999, 65535))


@pytest.mark.parametrize(
    "example", sorted(ROOT.glob("firmware_config/sites/*.toml")), ids=lambda path: path.stem
)
def test_the_example_sites_pass_check(tmp_path, example):
    text = example.read_text(encoding="utf-8")
    content = tomllib.loads(text)
    for sensor in content["sensors"].values():
        make_model(tmp_path / sensor["model"], dict.fromkeys(sensor.get("tags") or content["tags"], 1))
    (tmp_path / "site.toml").write_text(text, encoding="utf-8")
    assert "fits its models" in invoke("check", tmp_path / "site.toml")


def test_the_printed_register_map_is_the_gateways():
    page = (ROOT / "firmware_config/register-map.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (\d+) \| (\w+) \|", page, re.MULTILINE)
    assert rows == [(str(offset), name) for offset, name, *_ in BLOCK] + [
        (str(b), n) for b, n in enumerate(REASONS)
    ]


def test_sensors_of_one_model_file_share_it_but_not_their_state(tmp_path):
    sensors = {name: {"model": "s.onnx"} for name in ("one", "other")}
    path = simple_site(tmp_path, {"tcp": "127.0.0.1:1"}, model={"delays": {"a": 1}}, sensors=sensors)
    one, other = load_sensors(load_site(path)).values()
    assert one.manifest is other.manifest
    for a, b in ((1, 0), (2, 0)):
        values = [one.step({"a": a, "b": b}).value, other.step({"a": 10 * a, "b": b}).value]
    assert values == [1, 10]
