"""`retrain` on a plant that has changed, and on one that has not."""

import tomllib

import numpy as np
import pytest

from fluesense import Sensor
from fluesense._scan import FAULT_KINDS, Bit, Grade
from fluesense.commissioning.recorded import read_history
from fluesense.commissioning.replayable import recorded_rows
from fluesense.storage.models import Journal
from fluesense_trainer.data.table import Table
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.recipe import Recipe
from tests.history.recorded import good_records
from tests.support import invoke
from tests.upkeep.operated import Operated, site_with

RECIPE = """
target = "y"
inputs = ["a", "b", "dead"]
time = "time"
period = "10s"
max_delay = "0s"
method = "linear"
tags.y = { column = "出口" }
tags.dead = { unit = "%" }
"""


def plant(rows, gain=1.0, seed=0):
    draw = np.random.default_rng(seed)
    a, b = 10 + 5 * np.sin(np.arange(rows) / 40) + draw.normal(0, 0.2, rows), draw.normal(5, 1, rows)
    return {"a": a, "b": b, "y": gain * a + 2 * b + draw.normal(0, 0.5, rows), "dead": np.zeros(rows)}


@pytest.fixture(scope="module")
def champion():
    columns = plant(4000)
    time = np.datetime64("2026-01-01", "ms") + np.arange(4000) * np.timedelta64(10, "s")
    table = Table(tuple(columns), np.column_stack(list(columns.values())).astype(np.float32), time)
    return train(Recipe.model_validate(tomllib.loads(RECIPE)), table).content


def operated_with(folder, champion, tags="aby"):
    return Operated(site_with(folder, champion, tags))


@pytest.mark.parametrize("rows", [1500, 6000])
def test_a_changed_plant_gets_a_better_model_once_and_only_with_deploy(tmp_path, champion, rows):
    (operated := operated_with(tmp_path, champion)).record(plant(rows, gain=1.3, seed=1))
    assert "neither model learnt from" in invoke(
        "retrain", operated.path, "s", "--out", tmp_path / "new.onnx"
    )
    assert (tmp_path / "s.onnx").read_bytes() == champion and (tmp_path / "new.html").exists()
    assert not (operated.site.data_folder / "deploys.json").exists()
    invoke("retrain", operated.path, "s", "--deploy")
    sensor = Sensor.load(tmp_path / "s.onnx")
    assert sensor.step({"a": 10, "b": 5}).value == pytest.approx(23, abs=0.1)
    assert sensor.manifest.recipe["tags"]["y"]["column"] == "出口"
    assert "not clearly better" in invoke("retrain", operated.path, "s", "--deploy", status=3)
    (change,) = Journal.load(operated.site.data_folder).changes
    assert change.comparison.verdict == "better" and change.comparison.unseen and "retrain" in change.reason


def test_a_passing_upset_makes_no_deploy(tmp_path, champion):
    operated = operated_with(tmp_path, champion)
    operated.record(plant(4000, gain=1.3, seed=1))
    operated.record(plant(1500, seed=2))
    invoke("retrain", operated.path, "--deploy", status=3)
    assert (tmp_path / "s.onnx").read_bytes() == champion


def test_a_site_without_the_target_is_told_what_it_needs(tmp_path, champion):
    (operated := operated_with(tmp_path, champion, "ab")).record(plant(100))
    assert "no reading of y. Retraining needs the target" in invoke("retrain", operated.path, status=2)


def test_readings_from_before_a_tag_was_rescaled_are_not_learnt(tmp_path, champion):
    operated, wrong = operated_with(tmp_path, champion), plant(3000, seed=1)
    operated.record(wrong | {"y": wrong["y"] * 10})
    operated.path.write_text(
        operated.path.read_text("utf-8").replace('"address" = 4,', '"address" = 4, scale = 0.1,'), "utf-8"
    )
    operated.start()
    operated.record(plant(1500, gain=1.3, seed=2))
    assert "read y another way" in invoke("retrain", operated.path, "--deploy")
    assert Sensor.load(tmp_path / "s.onnx").step({"a": 10, "b": 5}).value == pytest.approx(23, abs=0.1)


def test_gaps_and_faulty_instruments_become_empty_cells(tmp_path, champion):
    operated = operated_with(tmp_path, champion)
    records = good_records(operated.layout, 400)
    for name, value in {
        "grade": Grade.BAD,
        "bits": Bit.INSTRUMENT_SUSPECT,
        "fault_tag": 0,
        "fault_kind": FAULT_KINDS.index("stuck"),
    }.items():
        records[name][200:300] = value
    operated.append(records, {"a": 1, "b": 2})
    operated.time_s += 500
    operated.record(plant(10))
    rows = read_history(
        operated.site, lambda reader: recorded_rows(reader, operated.site, "s", "yab", (0, np.inf), 10.0)
    )
    assert (np.diff(rows.time_s) == 10).all()
    assert np.flatnonzero(np.isnan(rows.select("b"))).tolist() == [*range(400, 450)]
    assert np.flatnonzero(np.isnan(rows.select("a"))).tolist() == [*range(110, 300), *range(400, 450)]


@pytest.mark.parametrize("feedback", [True, False])
def test_a_derived_target_is_retrained_from_its_members(tmp_path, feedback):
    def columns(gain, seed):
        made = plant(4000, gain, seed)
        return {"a": made["a"], "b": made["b"], "one": made["y"] - 1, "two": made["y"] + 1}

    changes = {"inputs": ["a", "b"], "feedback": feedback, "tags": {"y": {"formula": "mean(one, two)"}}}
    recipe, first = Recipe.model_validate(tomllib.loads(RECIPE) | changes), columns(1, 0)
    table = Table(tuple(first), np.column_stack(list(first.values())).astype(np.float32))
    (operated := operated_with(tmp_path, train(recipe, table).content, first)).record(columns(1, 1))
    assert "neither model learnt from" in invoke("retrain", operated.path, status=3)
    assert "lacks its target" not in invoke("check", operated.path)
    if not feedback:
        operated.record(columns(1.3, 2))
        assert "NOT compared" not in invoke("retrain", operated.path, "--since", "11h", "--deploy")
        assert Sensor.load(tmp_path / "s.onnx").step({"a": 10, "b": 5}).value == pytest.approx(23, abs=0.1)
