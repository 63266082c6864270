"""The reference plants, which share no code with our simulator, each under its own PLC.

They are no part of Fluesense, and are read from ../shared where that is present.
"""

import copy
import importlib
import sys
import tempfile
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Self
from unittest.mock import patch

import numpy as np

from benchmarks import cache
from benchmarks.harness import DATA
from benchmarks.scorecard.rigs import SCORED_H, Rig, Side
from benchmarks.scorecard.runs import HOUR, PERIOD_S, WARM_UP_H, Recorder, Run
from fluesense import Sensor
from fluesense._scan import Output
from fluesense_trainer.data.table import Table
from fluesense_trainer.simulator.plant import START

SHARED = DATA.parent
UREA = ("ammonia", "hyd60", "hyd120", "hyd240", "pyro180", "aged", "single", "single_pyro")
OZONE = ("boiler", "slow", "turndown", "sinter", "knee")
NAMES = (*(f"urea-{each}" for each in UREA), *(f"ozone-{each}" for each in OZONE))
NO_ADVISER = SimpleNamespace(step=lambda row: Output(), reagents=(), suspects=())


def is_present() -> bool:
    return (SHARED / "plants").is_dir()


def shared_module(folder: str, name: str) -> ModuleType:
    with (
        patch.object(sys, "path", [str(SHARED / folder), *sys.path]),
        patch.object(sys, "dont_write_bytecode", True),
    ):
        return importlib.import_module(name)


class ReferenceRig(Rig):
    """Its loop loads a model file; we hand it a `Recorder` in that file's place."""

    sources = ("benchmarks/scorecard/reference.py", "benchmarks/scorecard/runs.py", "../shared/plants")
    about = "reference"

    @abstractmethod
    def exported(self, days: float) -> tuple[Sequence[str], np.ndarray]: ...

    def history(self, days: float) -> Table:
        """Its weather depends on the length, so one that is longer than usual is another history."""
        made = max(days, self.days)
        names, values = cache.cached(f"history {self.name} {made}", self.sources, lambda: self.exported(made))
        values = np.ascontiguousarray(values[: round(24 * days * HOUR)], np.float32)
        return Table(
            tuple(names), values, START + np.arange(len(values)) * np.timedelta64(int(PERIOD_S), "s")
        )

    def with_setpoint(self, setpoint: float) -> Self:
        rig = copy.copy(self)
        rig.setpoint = setpoint
        return rig


class UreaRig(ReferenceRig):
    """Its faults are that plant's own `Fault`s."""

    days, target, horizon_s, gas_flow, gas_temp = 10, "nox_stack", 180, "flue_flow", "gas_temp"
    boiler = ("load", "coal", "air", "o2", "primary_air", "sofa", "mills")

    def __init__(self, variant: str) -> None:
        self.name, self.loop = f"urea-{variant}", shared_module("plants", "urea_loop")
        self.config, self.gains = self.loop.VARIANTS[variant], self.loop.TUNED[variant]["pid"]
        self.setpoint, count = self.loop.SETPOINT, self.config.sides
        tags = ("nh3", "nox_in", "nox_out", "demand", "slip")
        self.sides = [
            Side(*(f"{tag}_{side}" for tag in tags), (0, 400 / count), 10 / count) for side in "ab"[:count]
        ]

    def exported(self, days: float) -> tuple[Sequence[str], np.ndarray]:
        rows = self.loop.simulate(self.config, self.gains, 1, days, keep=True)["rows"]
        with tempfile.TemporaryDirectory() as folder:
            self.loop.historian(rows, path := Path(folder, "history.csv"))
            columns = range(1, len(rows[0]) + 1)
            return list(rows[0]), np.loadtxt(path, np.float32, delimiter=",", skiprows=1, usecols=columns)

    def run(
        self,
        adviser: Sensor | None,
        hours: float = WARM_UP_H + SCORED_H,
        faults: Sequence = (),
        weather: int = 0,
    ) -> Run:
        recorder = Recorder(adviser or NO_ADVISER)
        with (
            tempfile.TemporaryDirectory() as folder,
            patch("fluesense.Sensor", SimpleNamespace(load=lambda path: recorder)),
            patch.object(self.loop, "SETPOINT", self.setpoint),
        ):
            recipe = Path(folder, "model.toml")
            recipe.write_text(f'target = "{self.target}"\nhorizon = "{self.horizon_s}s"')
            truth = self.loop.simulate(self.config, self.gains, 11 + weather, hours / 24, recipe, faults)
        table = recorder.table()
        # A scan reads the tags of the step before it.
        outlet, healthy, slip = (
            np.r_[truth[name][0], truth[name][:-1]] for name in ("stack", "healthy", "slip_worst_side")
        )
        demands = table.select([side.demand for side in self.sides]).astype(float)
        return Run(self.setpoint, outlet, healthy, demands, slip[:, None], table, recorder.said())


class OzoneRig(ReferenceRig):
    """It takes one fault at most: the name of one of that plant's events."""

    days, target, gas_flow, gas_temp, boiler = 14, "nox_out", "gas_flow", "temp", ("load", "fuel", "o2", "ph")
    HISTORY_SEED = 2
    SAMPLE_LAG_S = 20

    def __init__(self, variant: str) -> None:
        self.name, self.loop = f"ozone-{variant}", shared_module("plants", "ozone_loop")
        self.config, self.tuning = self.loop.VARIANTS[variant], self.loop.TUNED[variant]
        self.setpoint, self.horizon_s = self.config.setpoint, self.config.analyser_delay + 50
        flows = self.config.least, self.config.most
        self.sides = [Side("o3", "nox_in", None, "demand", None, flows, round(self.config.most / 25))]

    def exported(self, days: float) -> tuple[Sequence[str], np.ndarray]:
        rows = self.loop.run(self.loop.Plant(self.config, days, self.HISTORY_SEED), self.tuning).rows
        return list(rows[0]), np.array([list(row.values()) for row in rows], np.float32)

    def run(
        self,
        adviser: Sensor | None,
        hours: float = WARM_UP_H + SCORED_H,
        faults: Sequence = (),
        weather: int = 0,
    ) -> Run:
        recorder, config = Recorder(adviser or NO_ADVISER), replace(self.config, setpoint=self.setpoint)
        plant = self.loop.Plant(
            config, (hours + 1.5 / HOUR) / 24, 21 + weather, *faults
        )  # no scan reads its last step
        with patch.object(self.loop, "Sensor", SimpleNamespace(load=lambda path: recorder)):
            self.loop.follow(plant, self.tuning, "")
        table, truth = recorder.table(), np.array(plant.truth)[:-1]
        late = round((self.config.analyser_delay + self.SAMPLE_LAG_S) / PERIOD_S)
        healthy = truth[np.maximum(np.arange(len(truth)) - late, 0), 0]
        demands = table.select(["demand"]).astype(float)
        return Run(self.setpoint, truth[:, 0], healthy, demands, truth[:, 3:4], table, recorder.said())


def reference_rig(name: str) -> ReferenceRig:
    family, variant = name.split("-")
    return {"urea": UreaRig, "ozone": OzoneRig}[family](variant)
