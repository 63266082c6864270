"""`make platforms`. Its name keeps it out of a plain `pytest`, since it needs Wine, qemu and a network.

Wine stands in for a Chinese Windows 10, without ptys, signals and outside programs. qemu stands in for a
Cortex-A72, without the tests that train. Neither runs a browser.
"""

import json
import re
import shutil
import struct
import subprocess
import threading
import zipfile
from contextlib import contextmanager
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest

from firmware_config.offline.windows import make_zip
from fluesense.drivers.modbus.bank import RegisterBank
from tests.gateway.sites import BAD, GOOD, floats, unpack, until, write_site
from tests.models import make_model
from tests.platforms import emulators
from tests.workbench.served import WorkbenchClient, write_plant

GATEWAY_TESTS = ["core", "drivers", "gateway", "history", "platforms", "released", "status", "upkeep"]
TRAINING_TESTS = [  # too slow for qemu
    "gateway/test_end_to_end.py",
    "released/test_models.py::test_a_new_summary",
    "upkeep/test_retrain.py",
]
RECIPES = sorted(emulators.HERE.glob("*.toml"))
START_S = 300
TYPED = r"""@echo off
call ..\fluesense inspect *.csv --target 负荷 > 配方.toml
call ..\fluesense train 配方.toml --data "*.csv" --out 模型.onnx
exit /b %errorlevel%
"""
END = """
import psutil, sys
for process in psutil.process_iter(["cwd", "cmdline"]):
    if sys.argv[1] in (process.info["cwd"] or "") and sys.argv[2] in process.info["cmdline"][0]:
        process.kill()
        print("ended")
"""


@pytest.fixture(scope="module")
def linux():
    return emulators.native()


@pytest.fixture(scope="module")
def arm64():
    return emulators.arm64()


@pytest.fixture(scope="module")
def windows():
    with emulators.windows() as system:
        yield system


@pytest.fixture(scope="module")
def export(linux, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "history.csv"
    linux.fluesense("simulate", "--days", "2", "--period", "60s", "--out", path)
    return path


def passes(system, tmp_path, folders, *options):
    """A test that fails is tried once more, since an emulator keeps no deadline."""
    command = ["-m", "pytest", "-q", "--tb=short", "--timeout=300", "-o", f"cache_dir={tmp_path}", *options]
    command += [f"tests/{folder}" for folder in folders]
    lines = system.run(*command, codes=[0, 1]).strip().splitlines()
    failed = [line for line in lines if line.startswith(("FAILED ", "ERROR "))]
    print("", *failed, lines[-1], sep="\n")
    if failed:
        print("again:", system.run(*command, "--last-failed").strip().splitlines()[-1])
    else:
        assert re.match(r"\d+ passed", lines[-1]), "\n".join(lines)


def test_the_gateways_tests_pass_on_windows(windows, tmp_path):
    passes(windows, tmp_path, GATEWAY_TESTS)


def test_the_gateways_tests_pass_on_arm64(arm64, tmp_path):
    passes(arm64, tmp_path, GATEWAY_TESTS, *(f"--deselect=tests/{name}" for name in TRAINING_TESTS))


def test_the_workstations_tests_pass_on_windows(windows, tmp_path):
    passes(windows, tmp_path, ["data", "drafting", "workbench"])


def test_a_model_trained_on_one_system_gives_the_same_on_the_others(linux, windows, arm64, export, tmp_path):
    systems = {"linux": linux, "windows": windows, "arm64": arm64}
    for name, system in systems.items():
        system.fluesense("train", *RECIPES, "--data", export, "--out", tmp_path / name)
        for model in (tmp_path / name).glob("*.onnx"):
            scores = json.loads(model.with_suffix(".json").read_bytes())["scores"]
            print(f"{model.stem} on {name}: RMSE {scores['rmse']:.4g} (naive {scores['baseline_rmse']:.4g})")
            model.rename(tmp_path / f"{name}-{model.name}")
    models = sorted(tmp_path.glob("*.onnx"))
    assert len(models) == len(systems) * len(RECIPES)
    for name, system in systems.items():
        system.run("-m", "tests.platforms.replay", export, tmp_path / f"{name}.npz", *models)
    for name in ("windows", "arm64"):
        with np.load(tmp_path / "linux.npz") as ours, np.load(tmp_path / f"{name}.npz") as theirs:
            for model in models:
                (grades, *wanted), (their_grades, *found) = ours[model.stem], theirs[model.stem]
                apart = np.nanmax(abs(found[0] / wanted[0] - 1))
                print(f"{model.stem} on {name}: {len(grades):,} scans, values within {apart:.1e}")
                assert (grades == GOOD).mean() > 0.5
                assert np.array_equal(their_grades, grades)
                np.testing.assert_allclose(found, wanted, rtol=1e-4)


def unzipped(role, tmp_path):
    with zipfile.ZipFile(make_zip(tmp_path, role)) as archive:
        names = archive.namelist()
        # Explorer unzips no path of more than 260 characters, and Windows tells no names apart by case.
        assert max(map(len, names)) < 160
        assert len({name.casefold() for name in names}) == len(names)
        archive.extractall(tmp_path / "烟气 脱硝 (1)")
    return tmp_path / "烟气 脱硝 (1)" / f"fluesense-{role}"


def cmd(script, *words):
    return ["wine", "Z:" + str(script).replace("/", "\\"), *words]


@contextmanager
def double_clicked(windows, script, *words):
    """From another folder, on a PC with another Python's variables. Gives the address that it announces."""
    environment = windows.environment | {"PYTHONHOME": r"C:\Python27", "PYTHONPATH": r"C:\Python27\Lib"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    window = subprocess.Popen(cmd(script, *words), cwd=script.parents[2], env=environment, **pipes)
    window.stdin.close()
    lines = []
    threading.Thread(target=lines.extend, args=[window.stdout], daemon=True).start()

    def address():
        printed = b"".join(lines).decode(windows.encoding, "replace")
        assert window.poll() is None, printed
        return (found := re.search(r"http://127\.0\.0\.1\S*", printed)) and found[0]

    try:
        yield until(address, "its address", START_S)
    finally:
        window.kill()
        window.wait()
        for program in ("cmd.exe", "python.exe"):
            end(windows, script.parent, program)


def end(windows, folder, program):
    """As the Task Manager would, to what runs from this folder."""
    return "ended" in windows.run("-c", END, folder.name, program)


def fetch(address):
    with build_opener(ProxyHandler({})).open(address, timeout=START_S) as reply:
        return reply.read().decode()


def test_the_gateways_folder_runs_a_site(windows, tmp_path):
    folder = unzipped("gateway", tmp_path)
    assert "Put site.toml" in windows.call(*cmd(folder / "start-gateway.cmd"), codes=[2])
    alone = shutil.copy(folder / "start-gateway.cmd", tmp_path)  # as Explorer starts it from inside the zip
    assert "Unzip the whole" in windows.call(*cmd(alone), codes=[2])
    typed = "cd site & call fluesense --version & exit 0\r\n"
    assert "fluesense, version " in windows.call(*cmd(folder / "prompt.cmd"), typed=typed)
    assert r"%BASE%\python\python.exe" in next(folder.glob("firmware_config/service/*.xml")).read_text()
    windows.call("wine", folder / "python" / "python.exe", "-c", "import asyncua.crypto.security_policies")
    make_model(folder / "site" / "m.onnx", {"a": 2}, period_s=1)
    make_model(folder / "new.onnx", {"a": 3}, period_s=1)
    with RegisterBank() as plc:

        def publishes(value, quality):
            def matches():
                block = unpack(plc.get("holding", 100, 16))
                return (block.value, block.quality) == (value, quality)

            return until(matches, f"{value} with quality {quality}", START_S)

        plc.put("holding", 0, struct.pack(">f", 21))
        write_site(
            folder / "site" / "site.toml",
            status={"port": 0},
            devices={"plc": {"tcp": f"127.0.0.1:{plc.port}"}},
            tags=floats(a=0),
            sensors={"s": {"model": "m.onnx", "write": {"device": "plc", "address": 100}}},
        )
        with double_clicked(windows, folder / "start-gateway.cmd") as address:
            publishes(42, GOOD)
            assert "fluesense_value" in fetch(address + "metrics")
            deploy = cmd(folder / "fluesense.cmd", "deploy", r"site\site.toml", "s", "new.onnx")
            assert "runs now" in windows.call(*deploy, cwd=folder)
            publishes(63, GOOD)
            assert end(windows, folder, "python.exe")
            plc.put("holding", 0, struct.pack(">f", 10))
            publishes(30, GOOD)
        windows.call(*cmd(folder / "start-gateway.cmd", "--seconds", "3"))
        publishes(30, BAD)


def test_the_workstations_folder_trains_and_opens_the_workbench(windows, export, tmp_path):
    folder = unzipped("workstation", tmp_path)
    rows = np.genfromtxt(export, str, delimiter=",", encoding="utf-8-sig")
    columns = [list(rows[0]).index(tag) for tag in ("time", "load", "o2", "flue_flow")]
    lines = ["时间,负荷,氧量,烟气量(Nm³/h)", *(",".join(row) for row in rows[1:, columns])]
    for day, part in enumerate((lines[1:1500], lines[1500:])):
        (folder / "work" / f"导出{day}.csv").write_text("\n".join([lines[0], *part]), encoding="utf-8")
    (folder / "work" / "typed.cmd").write_text(TYPED, encoding="cp936", newline="\r\n")
    assert ": accepted" in windows.call(*cmd(folder / "work" / "typed.cmd"), cwd=folder / "work")
    assert "Nm³/h" in (folder / "work" / "配方.toml").read_text(encoding="utf-8")
    with double_clicked(windows, folder / "start-workbench.cmd", "--no-browser") as address:
        bench = WorkbenchClient(folder / "work", urlsplit(address).port)
        write_plant(bench.folder)
        bench.on_recipe("/runs/start")
        assert "Accepted" in bench.finished("r-1")
