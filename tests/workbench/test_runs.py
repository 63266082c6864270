import os
import sys
import time

import psutil

from tests.support import fluesense
from tests.workbench.served import workbench


def trainings(bench):
    children = [each for each in psutil.Process().children() if each.status() != psutil.STATUS_ZOMBIE]
    return [each for each in children if str(bench.folder / "plant.csv") in each.cmdline()]


def test_a_run_outlives_its_server_and_gives_the_model_of_the_command(bench, tmp_path):
    bench.edit(["exclude"], "join", ["2026-03-01 01:00:00", "2026-03-01 01:10:00"])
    bench.edit(["inputs"], "join", "spare")
    bench.edit(["tags", "spare", "unit"], "text", "t/h")
    bench.edit(["inputs"], "leave", "spare")
    with workbench(bench.folder) as first:
        assert first.on_recipe("/runs/start").json["go"].endswith("run=r-1")
    assert "Accepted" in bench.finished("r-1")
    fluesense(
        "train", "r.toml", "--data", "plant.csv", "--out", tmp_path / "m.onnx", cwd=bench.folder, check=True
    )
    assert (bench.folder / "runs/r-1/model.onnx").read_bytes() == (tmp_path / "m.onnx").read_bytes()

    bench.edit(["horizon"], "text", "20s")
    assert (
        bench.post("/recipe/copy", recipe="runs/r-1/recipe.toml", name="r-1").json["go"].endswith("=r-1.toml")
    )
    assert "horizon" not in (bench.folder / "r-1.toml").read_text()

    assert bench.get("/runs/report", run="r-1").headers["content-security-policy"].startswith("sandbox ")
    verified = bench.get("/verify", run="r-1", file="plant.csv").text
    assert "state doubtful" in verified and "so they prove nothing" in verified
    rows = [line.rpartition(",") for line in (bench.folder / "plant.csv").read_text().splitlines()]
    rows[601:901] = [(start, ",", str(0.6 * float(nox))) for start, _, nox in rows[601:901]]
    (bench.folder / "low.csv").write_text("\n".join(map("".join, rows)))
    audit = bench.get("/audit", run="r-1", file="low.csv").text
    assert "1 period in which" in audit and "2026-03-01 01:4" in audit


def test_a_failed_run_says_why_and_costs_nothing(bench):
    bench.edit(["inputs"], "join", "lood")
    recipe = (bench.folder / "r.toml").read_bytes()
    bench.on_recipe("/runs/start")
    page = bench.finished("r-1")
    assert "Failed" in page and "did you mean 'load'" in page
    assert (bench.folder / "r.toml").read_bytes() == recipe
    bench.edit(["horizon"], "text", "soon")
    assert "How far ahead: write a number" in bench.on_recipe("/runs/start").json["error"]
    bench.post("/runs/again", recipe="r.toml", run="r-1")
    assert (bench.folder / "runs/r-2/recipe.toml").read_bytes() == recipe
    assert sys.platform == "win32" or os.getpgid(trainings(bench)[0].pid) != os.getpgid(
        0
    )  # so Ctrl-C spares it
    bench.post("/runs/cancel", run="r-2")


def test_a_run_is_cancelled_by_its_own_server_or_another_and_a_killed_one_is_told(bench):
    bench.on_recipe("/runs/start")
    bench.post("/runs/cancel", run="r-1")
    assert not trainings(bench) and "Cancelled" in bench.finished("r-1")

    bench.on_recipe("/runs/start")
    with workbench(bench.folder) as other:
        other.post("/runs/cancel", run="r-2")
    while trainings(bench):
        time.sleep(0.05)

    bench.on_recipe("/runs/start")
    trainings(bench)[0].kill()
    assert "Interrupted" in bench.finished("r-3")
    assert not list(bench.folder.rglob("*.onnx"))
