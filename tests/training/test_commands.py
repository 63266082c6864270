"""`train` and `predict` as a user calls them."""

import csv
import json
import shutil
from contextlib import chdir

import numpy as np
import pytest

from fluesense import Sensor
from fluesense.cli import main
from tests.support import called, fluesense, invoke
from tests.training.plants import planted, wandering

RECIPE = """
target = "y"
inputs = ["a", "b", "idle"]
time = "time"
period = "10s"
max_delay = "200s"
[tags.y]
column = "A侧出口NOx"
"""
TRAIN = ["train", "r.toml", "--data", "d.csv", "--out", "M.onnx"]


def write_history(path, record):
    times = np.datetime64("2026-01-01") + np.arange(len(record["a"])) * np.timedelta64(10, "s")
    with path.open("w", newline="", encoding="utf-8") as file:
        names = ["A侧出口NOx" if name == "y" else name for name in record]
        csv.writer(file).writerows([["time", *names], *zip(times, *record.values(), strict=True)])


def write_job(folder):
    (folder / "r.toml").write_text(RECIPE, "utf-8")
    write_history(folder / "d.csv", planted(600))
    return folder


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_job(tmp_path)


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    """Its folder, and what it printed."""
    with chdir(folder := write_job(tmp_path_factory.mktemp("trained"))):
        return folder, invoke(*TRAIN)


@pytest.fixture
def trained(folder, training):
    """A copy of that folder."""
    return shutil.copytree(training[0], folder, dirs_exist_ok=True)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_predict_needs_only_the_kept_inputs_and_equals_step(folder):
    assert fluesense(*TRAIN).returncode == 0
    summary = json.loads((folder / "M.json").read_bytes())
    assert summary["accepted"] and summary["inputs"] == ["a", "b"] and (folder / "M.html").exists()
    record = {name: planted(50, 1)[name] for name in "ab"}
    write_history(folder / "new.csv", record)
    assert called("predict", "M.onnx", "new.csv", "--out", "out.csv").exit_code == 0
    rows = list(csv.DictReader((folder / "out.csv").read_text("utf-8-sig").splitlines()))
    assert list(rows[0]) == [
        "time",
        "value",
        "lower",
        "upper",
        "quality",
        "reasons",
        "fault_tag",
        "fault_kind",
    ]
    assert list(rows[0].values())[1:6] == ["", "", "", "bad", "warming_up"]
    sensor = Sensor.load("M.onnx")
    outputs = [sensor.step({"a": a, "b": b}) for a, b in zip(*record.values(), strict=True)]
    np.testing.assert_array_equal(
        np.float32([row["value"] or "nan" for row in rows]), np.float32([out.value for out in outputs])
    )


def test_a_model_that_fails_is_written_with_exit_3_and_the_accepted_one_is_kept(folder, trained):
    accepted = (folder / "M.onnx").read_bytes()
    write_history(folder / "d.csv", planted(600) | {"y": wandering(8, 600, 0)})
    for _ in range(2):
        assert called(*TRAIN).exit_code == 3
        assert (folder / "M.previous.onnx").read_bytes() == accepted
    assert not Sensor.load("M.onnx").manifest.accepted
    assert called("predict", "M.onnx", "d.csv", "--out", "out.csv").exit_code == 0


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("max_delay", "maxdelay", ["r.toml", "maxdelay", "max_delay"]),
        ("column", "colum", ["r.toml", "tags.y", "column"]),
        ('"idle"', '"idel"', ["d.csv", "idel", "idle"]),
        ('"200s"', '"200 days"', ["r.toml", "max_delay"]),
        ('"200s"', '"9999h"', ["r.toml", "max_delay", "limit"]),
        ('max_delay = "200s"', 'horizon = "15s"', ["r.toml", "horizon", "multiple"]),
        ('max_delay = "200s"', 'method = "atuo"', ["r.toml", "atuo", "auto"]),
        ('"200s"', '"2h"\nrun_when = { a = [900, 1000] }', ["d.csv", "run_when"]),
        ("[tags.y]", "[tags.z]", ["r.toml", "tags.z"]),
        ('"b", "idle"]', '"b", "idle"', ["r.toml", "line"]),
    ],
)
def test_a_bad_recipe_names_the_place_and_changes_no_file(folder, old, new, said):
    (folder / "M.onnx").write_bytes(b"the previous model")
    (folder / "r.toml").write_text(RECIPE.replace(old, new), "utf-8")
    before, result = contents(folder), called(*TRAIN)
    assert result.exit_code == 2 and all(word in result.output for word in said), result.output
    assert contents(folder) == before


@pytest.mark.parametrize(
    "arguments",
    [
        ["predict", "d.csv", "d.csv", "--out", "out.csv"],
        ["predict", "absent.onnx", "d.csv", "--out", "out.csv"],
        ["predict", "M.onnx", "d.csv", "--out", "d.csv"],
        ["predict", "M.onnx", "r.toml", "--out", "out.csv"],
        ["predict", "M.onnx", "d.csv", "--out", "absent/out.csv"],
        [*TRAIN[:-1], "d.csv"],
        [*TRAIN[:-1], "absent/M.onnx"],
    ],
)
def test_a_wrong_path_loses_nothing(folder, trained, arguments):
    before = contents(folder)
    assert called(*arguments).exit_code == 2 and contents(folder) == before


def test_help_loads_no_heavy_library():
    result = fluesense("--help", env={"PYTHONPROFILEIMPORTTIME": "1", "SYSTEMROOT": r"C:\Windows"})
    assert result.returncode == 0 and "catalyst" in result.stdout and " click" in result.stderr
    assert not [name for name in ("numpy", "pydantic", "rich") if f" {name}\n" in result.stderr]


def test_a_record_too_short_to_judge_instruments_by_is_pointed_out(training):
    folder, printed = training
    assert "cannot tell when an instrument sticks" in printed
    assert any(
        "export more history" in note for note in json.loads((folder / "M.json").read_bytes())["notes"]
    )


@pytest.mark.parametrize("command", [["predict", "--out", "out.csv"], ["verify"], ["audit"]])
def test_an_option_settles_quality_flags_that_training_did_not_meet(folder, trained, command):
    write_history(
        folder / "new.csv", planted(600, 1) | {"a Quality": np.where(np.arange(600) == 99, "Z", "A")}
    )
    asked = called(*command, "M.onnx", "new.csv")
    assert asked.exit_code == 2 and "--good-flags" in asked.output
    settled = called(*command, "M.onnx", "new.csv", "--good-flags", "A")
    assert settled.exit_code == 0 and "bad quality" in settled.output


def test_training_and_verifying_in_chinese(folder):
    trained = called(*TRAIN, "--language", "zh").output
    assert "M.onnx：通过验收" in trained and "正在用 600 行数据训练" in trained and "unseen" not in trained
    assert "分析仪" in called("verify", "M.onnx", "d.csv", "--language", "zh").stdout
    (folder / "r.toml").write_text(RECIPE.replace('"idle"', '"idel"'), "utf-8")
    assert "是否指 'idle'" in called(*TRAIN, "--language", "zh").stderr


@pytest.mark.parametrize("command", main.list_commands(None))
def test_every_command_speaks_chinese(command):
    said = called(command, "--help", "--language", "zh").stdout
    assert "显示此帮助" in said and "Show this message" in called(command, "--help").stdout
