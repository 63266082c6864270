import re
import socket
import subprocess

import psutil
import pytest

from fluesense_trainer.workbench import folder as folder_module
from fluesense_trainer.workbench.server import ACTIONS
from tests.support import COMMAND, WINDOWS, fluesense
from tests.workbench.served import WorkbenchClient


def names_in(folder):
    return sorted(path.name for path in folder.rglob("*"))


def test_the_command_listens_on_loopback_only_and_offers_a_simulated_plant(tmp_path):
    command = [*COMMAND, "workbench", tmp_path / "new", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = int(re.search(r"http://127\.0\.0\.1:(\d+)/", server.stdout.readline())[1])
            client = WorkbenchClient(tmp_path / "new", port)
            assert "Learn on a simulated plant" in client.get("/").text
            assert {each.laddr.ip for each in psutil.Process(server.pid).net_connections()} == {"127.0.0.1"}
            assert client.post("/simulate").json == {"go": "/data?recipe=simulated-outlet.toml"}
            assert client.faults("/recipe", recipe="simulated-outlet.toml") == {}
        finally:
            server.terminate()


def test_a_taken_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = fluesense("workbench", tmp_path, "--no-browser", "--port", taken.getsockname()[1])
    assert done.returncode == 2 and "port is taken" in done.stderr


def test_only_its_own_pages_are_answered(bench):
    before = names_in(bench.folder)
    for headers in (
        {"Host": "plant.example"},
        {"Host": f"127.0.0.1.plant.example:{bench.port}"},
        {"Origin": "http://plant.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Referer": "http://plant.example/"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert bench.request("GET", "/", headers=headers).status == 403
        assert bench.request("POST", "/upload", b"a,b", headers, name="new.csv").status == 403
    assert {bench.get(path, file="plant.csv").status for path in (*ACTIONS, "/upload")} == {405}
    assert names_in(bench.folder) == before
    own = {"Host": "localhost:8000", "Origin": "http://localhost:8000", "Sec-Fetch-Site": "same-origin"}
    page = bench.request("GET", "/", headers=own)
    assert page.status == 200 and "frame-ancestors 'none'" in page.headers["content-security-policy"]


def test_no_name_leads_out_of_the_folder(bench):
    outside = bench.folder.parent
    (outside / "secret.toml").write_text('target = "confidential"')
    (outside / "secret.csv").write_text("confidential,b\n1,2\n3,4\n")
    if not WINDOWS:  # where a link needs a privilege
        (bench.folder / "linked.toml").symlink_to(outside / "secret.toml")
        (bench.folder / "linked.csv").symlink_to(outside / "secret.csv")
        (bench.folder / "door").symlink_to(outside)
    before = names_in(outside)
    for stem in (
        "../secret",
        f"{outside}/secret",
        "..\\secret",
        *["linked"] * (not WINDOWS),
        "door/secret",
        "C:secret",
        "nul",
        "\0",
    ):
        for reply in (
            bench.get("/data", recipe=f"{stem}.toml"),
            bench.post("/open", file=f"{stem}.csv"),
            bench.get("/runs/report", run=stem),
            bench.request("POST", "/upload", b"1", name=f"{stem}.csv"),
        ):
            assert reply.status == 400 and "confidential" not in reply.text, stem
    (bench.folder / "r.toml").write_text('#: exports = ["../secret.csv"]\n')
    for page in (bench.get("/"), bench.get("/data", recipe="r.toml")):
        assert "confidential" not in page.text and "linked" not in page.text
    assert names_in(outside) == before


def test_an_upload_replaces_nothing(bench):
    def upload(name, content):
        return bench.request("POST", "/upload", content, name=name).json

    original = (bench.folder / "plant.csv").read_bytes()
    assert upload("plant.csv", original) == {"name": "plant.csv"}
    assert upload("plant.csv", b"other") == {"name": "plant-2.csv"}
    assert upload("三月 数据.xlsx", b"book") == {"name": "三月 数据.xlsx"}
    assert "not an export" in upload("json.py", b"import os")["error"]
    assert (bench.folder / "plant.csv").read_bytes() == original
    assert names_in(bench.folder) == ["plant-2.csv", "plant.csv", "r.toml", "三月 数据.xlsx"]


@pytest.mark.parametrize("declared", [True, False])
def test_an_upload_over_the_limit_leaves_nothing(bench, monkeypatch, declared):
    monkeypatch.setattr(folder_module, "MAX_UPLOAD_BYTES", 1000)
    reply = bench.request(
        "POST", "/upload", b"1" * 1001 if declared else iter([b"1" * 600] * 2), name="big.csv"
    )
    assert reply.status == 413 and "over the limit" in reply.json["error"]
    assert names_in(bench.folder) == ["plant.csv", "r.toml"]
