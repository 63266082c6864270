import io
import json
import re
import shutil
import socket
import tomllib
import zipfile

import pytest

from tests.support import fluesense
from tests.workbench.served import add_run

LIST = "Name\tAddress\tType\tOffset\nload\t40001\tREAL\no2\t40003\tREAL\nnox\t40005\tREAL\nfan\t40007\tREAL"


def test_the_folder_passes_check_with_its_map_in_step_and_no_device_is_contacted(bench, tmp_path):
    def on_site(action, **form):
        reply = bench.post(action, version=bench.version("/gateway"), **form)
        assert reply.status == 200, reply.json
        return reply.json

    def zipped():
        return bench.get("/gateway.zip", version=bench.version("/gateway"))

    def edit(*key, value, kind="text"):
        on_site("/gateway/edit", key=json.dumps(key), kind=kind, value=value)

    run = bench.folder / "runs" / add_run(bench.folder, "r-1")
    site, register_map = bench.folder / "gateway/site.toml", bench.folder / "gateway/registers.csv"

    with socket.create_server(("127.0.0.1", 0)) as plc:
        bench.post("/gateway/add", run="r-1")
        assert bench.faults("/gateway") and zipped().status == 400
        edit("devices", "plc", "tcp", value=f"127.0.0.1:{plc.getsockname()[1]}")
        preview = on_site("/gateway/paste", text=LIST, device="plc", seen="another list")["preview"]
        seen = re.search(r'name="seen" value="(\w+)"', preview)[1]
        assert on_site("/gateway/paste", text=LIST, device="plc", seen=seen)["note"] == "Filled in 3 tags."
        page = bench.get("/gateway").text
        assert "state doubtful" in page and "no registers yet" in page and not register_map.exists()
        assert "gateway/registers.csv" not in zipfile.ZipFile(io.BytesIO(zipped().body)).namelist()
        edit("sensors", "r", "write", "device", value="plc")
        edit("sensors", "r", "write", "ref", value="40005", kind="number")
        assert "overlaps" in str(bench.faults("/gateway")) and not register_map.exists()
        edit("sensors", "r", "write", "ref", value="40201", kind="number")
        assert bench.faults("/gateway") == {}
        plc.setblocking(False)
        with pytest.raises(BlockingIOError):
            plc.accept()

    zipfile.ZipFile(io.BytesIO(zipped().body)).extractall(tmp_path)
    assert "fits its models" in fluesense("check", tmp_path / "gateway/site.toml").stdout
    fluesense("registers", site, "--csv", tmp_path / "map.csv", check=True)
    assert register_map.read_bytes() == (tmp_path / "map.csv").read_bytes()

    edit("sensors", "r", "shadow", value="false", kind="switch")
    register_map.write_text("the PLC programmer's notes")
    shutil.copytree(run, run.with_name("r-2"))
    assert "back in shadow" in bench.post("/gateway/add", run="r-2").json["warning"]
    sensor = {"model": "r-2.onnx", "shadow": True, "write": {"device": "plc", "ref": 40201}}
    assert tomllib.loads(site.read_text())["sensors"] == {"r": sensor}
    assert site.with_name("registers-earlier.csv").read_text() == "the PLC programmer's notes"
