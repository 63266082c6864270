import os
from types import SimpleNamespace

import numpy as np
import pytest
from joblib.externals.loky import get_reusable_executor

from fluesense_trainer.tools import fleet
from tests.data.exports import at, save
from tests.support import called

RECIPE = 'target = "y"\ninputs = ["x"]\ntime = "time"\nperiod = "10s"\nmax_delay = "30s"\nmethod = "linear"\n'
UNITS = ("one", "two")


def train(folder, names, out, *options):
    recipes = [str(folder / f"{name}.toml") for name in names]
    data = str(folder / "{recipe}-*.csv")
    return called("train", *recipes, "--data", data, "--out", folder / out, *options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    for gain, name in enumerate(UNITS, 2):
        x, noise = np.random.default_rng(gain).normal(10, 1, (2, 600))
        rows = [[at(10 * n), x[n], gain * x[n] + 0.05 * noise[n]] for n in range(600)]
        for part in (0, 1):
            save(folder, [["time", "x", "y"], *rows[300 * part :][:300]], f"{name}-{part}.csv")
        save(folder, RECIPE, f"{name}.toml")
        assert train(folder, [name], f"{name}.onnx").exit_code == 0
    save(folder, RECIPE, "no-data.toml")
    save(folder, "target = ", "broken.toml")
    yield folder
    get_reusable_executor(reuse=True).shutdown()


def assert_same_models_despite_failures(folder, out, *options):
    result = train(folder, ["broken", "one", "no-data", "two"], out, *options)
    assert result.exit_code == 2
    assert "2 accepted, 0 not accepted, 2 failed" in result.stdout
    assert "broken.toml, line 1" in result.stderr
    assert "no-data.toml: " in result.stderr
    for name in UNITS:
        assert (folder / out / f"{name}.onnx").read_bytes() == (folder / f"{name}.onnx").read_bytes()


def test_on_this_machines_cores(folder):
    assert_same_models_despite_failures(folder, "cores", "--jobs", "2")


def test_on_a_cluster(folder):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, processes=True, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        assert_same_models_despite_failures(folder, "cluster", "--cluster", cluster.scheduler_address)


def test_a_killed_worker_loses_only_its_own_recipe(folder, monkeypatch):
    def attempt(job, recipe, folder):
        if job.recipe.stem == "one":
            os._exit(9)
        return fleet.JobOutcome(job, SimpleNamespace(accepted=True), {".onnx": b"model"})

    monkeypatch.setattr(fleet, "_attempt", attempt)
    jobs = fleet.plan_jobs([folder / f"{name}.toml" for name in UNITS], [], folder / "killed")
    failures = {outcome.job.recipe.stem: outcome.failure for outcome in fleet.run_jobs(jobs, 2, None)}
    assert failures == {"one": fleet.DIED, "two": ""}
    assert (folder / "killed" / "two.onnx").read_bytes() == b"model"


def test_brackets_in_a_folders_name_are_no_wildcard(tmp_path):
    for name in ("导出[1]", "导出1"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "one-0.csv").touch()
    (job,) = fleet.plan_jobs(
        [tmp_path / "one.toml"], [tmp_path / "导出[1]/{recipe}-*.csv"], tmp_path / "m.onnx"
    )
    assert job.data == (tmp_path / "导出[1]/one-0.csv",)


def test_several_recipes_need_a_folder(folder):
    result = train(folder, UNITS, "both.onnx")
    assert result.exit_code == 2
    assert "name a folder" in result.stderr
