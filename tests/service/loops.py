"""Models that several tests share, and a simulated plant that follows their advice."""

import copy
import tomllib
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl
from click.testing import CliRunner

from fluesense import Sensor
from fluesense._scan import Grade
from fluesense.cli import main
from fluesense_trainer.data.table import Table
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.simulator.export import write_csv
from fluesense_trainer.simulator.plant import Plant
from fluesense_trainer.simulator.upsets import parse_upset
from tests.dosing.case import Case
from tests.support import ROOT

MINUTE, HOUR = 6, 360  # scans
REACTOR = Case("scr", 11, history_days=3, trial_days=0.3)  # a plant that no benchmark uses
HORIZON = 2 * MINUTE
WRONG = 15  # mg/Nm3


def demo_keys(name):
    """Without the unit's limits and slip analysers, which a numbered plant lacks."""
    keys = tomllib.loads((ROOT / f"trainer/fluesense_trainer/demo/{name}.toml").read_text("utf-8"))
    if name == "unit":
        del keys["dosing"]["limit"], keys["dosing"]["slip_limit"]
        for side in keys["dosing"]["inputs"].values():
            del keys["tags"][side.pop("slip")]
    return keys


def trained(keys, history):
    result = train(Recipe.model_validate(keys), history)
    assert result.accepted, result.objections
    return result.content


@dataclass
class LoopRun:
    rows: list
    outputs: list

    def __getitem__(self, name):
        return np.array([row[name] for row in self.rows])

    @property
    def good(self):
        return np.array([output.grade == Grade.GOOD for output in self.outputs])

    @property
    def values(self):
        return np.array([output.value for output in self.outputs])

    @property
    def faults(self):
        return [output.fault for output in self.outputs]

    def advised(self, reagent="nh3"):
        return np.array([output.advices[reagent] is not None for output in self.outputs])

    def good_but_wrong(self, target="nox_out"):
        """Scans whose forecast missed what a sound analyser then showed."""
        misses = np.abs(self.values[:-HORIZON] - self[f"{target}_unpurged"][HORIZON:])
        return int(np.sum(self.good[:-HORIZON] & (misses > WRONG)))

    def table(self):
        time = np.datetime64("2026-01-01", "ms") + np.arange(len(self.rows)) * np.timedelta64(10, "s")
        return Table(tuple(self.rows[0]), np.float32([[*row.values()] for row in self.rows]), time)


class ServedLoop:
    def __init__(self, plant, content):
        self.plant, self.sensor, self.advices = plant, Sensor.from_bytes(content), {}

    def run(self, scans, spoil=lambda row: row):
        run = LoopRun([], [])
        for _ in range(scans):
            run.rows.append(spoil(self.plant.step(**self.advices)))
            run.outputs.append(self.sensor.step(run.rows[-1]))
            self.advices = run.outputs[-1].advices
        return run

    def branch(self, *faults):
        """A copy that goes on from here, with faults of instruments that begin in its second scan."""
        branch = copy.copy(self)
        branch.plant, branch.sensor = copy.deepcopy(self.plant), self.sensor.twin()
        branch.sensor.restore(self.sensor.state())
        for fault in faults:
            at_s = self.plant.time_s + self.plant.period_s
            branch.plant.instruments.add(replace(parse_upset(fault), at_s=at_s))
        return branch

    def settled(self):
        """In service for over two hours, and with no purge in the last or the next quarter of an hour."""
        self.run(2 * HOUR)
        ahead = copy.deepcopy(self.plant).history(1)
        purging = ahead.select([name for name in ahead.names if name.startswith("purge")]).any(axis=1)
        clear = np.convolve(purging, np.ones(30 * MINUTE), "valid") == 0
        self.run(int(np.flatnonzero(clear)[0]) + 15 * MINUTE)
        return self


def plant(*faults, part="scr"):
    """The design that was trained on, in other weather and with no step tests."""
    return Plant(REACTOR.number, 7, parts=[part], step_tests=False, faults=faults)


def reactor(*faults):
    return ServedLoop(plant(*faults), REACTOR.trained.content)


def predicted(folder, content, table):
    """What the command `predict` writes."""
    (folder / "m.onnx").write_bytes(content)
    write_csv(folder / "data.csv", [table])
    paths = [folder / "m.onnx", folder / "data.csv", "--out", folder / "out.csv"]
    result = CliRunner().invoke(main, ["predict", *map(str, paths)])
    assert result.exit_code == 0, result.output
    return pl.read_csv(folder / "out.csv", infer_schema_length=None)


@cache
def settled_reactor():
    return reactor().settled()
