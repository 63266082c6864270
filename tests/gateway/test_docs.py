"""The manual's site file and commands work as written, and it names every key."""

import re
import shlex

from fluesense.drivers import keys
from fluesense.drivers.modbus import devices, served, tags
from fluesense.drivers.opcua import keys as opcua
from fluesense.site import schema
from tests.models import make_model
from tests.support import ROOT, invoke

SITE, COMMISSIONING, OPERATION = (
    (ROOT / f"docs/{page}.md").read_text(encoding="utf-8") for page in ("site", "commissioning", "operation")
)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def test_every_key_of_the_site_file_is_described():
    sections = [devices.ModbusDevice, devices.Quirks, keys.Heartbeat, tags.ModbusTag]
    sections += [opcua.OpcUaDevice, opcua.OpcUaTag, opcua.OpcUaWrite]
    sections += [schema.SensorEntry, served.ServerKeys, schema.Storage]
    assert [key for section in sections for key in section.model_fields if f"`{key}`" not in SITE] == []


def test_the_commands_run_on_the_example(tmp_path, device, monkeypatch):
    plc = device()

    def here(text):
        text = text.replace("192.0.2.10:502", plc.keys()["tcp"]).replace("port = 5020", "port = 0")
        assert "192.0.2" not in text
        return text.replace('"500ms"', '"20s"').replace("--tcp", "--timeout 20s --tcp")

    monkeypatch.chdir(tmp_path)
    (tmp_path / "site.toml").write_text(here(blocks(SITE, "toml")[0]))
    for weight, name in enumerate(("outlet.onnx", "new.onnx")):
        make_model(tmp_path / name, {"load": 1, "o2": weight}, target="nox_out", period_s=0.01)
    for line in "".join(blocks(COMMISSIONING + OPERATION, "sh")).splitlines():
        _, command, *arguments = shlex.split(here(line))
        # These need days of history, which they get in the tutorial.
        if command not in ("inspect", "train", "verify"):
            invoke(command, *arguments, *["--seconds", 2] * (command == "run"))
    assert "nox_out" in (tmp_path / "month.csv").read_text(encoding="utf-8")
    assert (tmp_path / "map.csv").exists()
