"""Simulated absorbers, their models, and a loop that follows the advice."""

from functools import cache

import numpy as np

from fluesense import Sensor
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.simulator.pumped import AbsorberPlant, absorber_design

PERIOD_S = 60
HOUR = 3600 // PERIOD_S
ROTATED, FIXED_ORDER = 0, 2  # in a fixed order, pump_a and pump_b never switch
PUMPS = list(absorber_design(ROTATED).pumps)


def plant(design=ROTATED, seed=2, faults=()):
    return AbsorberPlant(design, seed, PERIOD_S, faults=faults)


def keys(design=ROTATED, **absorber):
    pumps = {
        name: {"kw": pump.kw, "available": f"{name}_available"}
        for name, pump in absorber_design(design).pumps.items()
    }
    roles = {"inlet": "so2_in", "gas_flow": "gas_flow", "ph": "ph", "ph_range": [5.2, 5.7]}
    return {
        "target": "so2_out",
        "inputs": ["load", "density", "pump_power"],
        "time": "time",
        "period": f"{PERIOD_S}s",
        "tags": {f"so2_{end}": {"hold_when": f"purge_{end}", "recovery": "2min"} for end in ("in", "out")},
        "absorber": {"limit": 35, "pumps": pumps, **roles, **absorber},
    }


@cache
def history(design=ROTATED):
    return plant(design, seed=1).history(10)


@cache
def trained(design=ROTATED):
    return train(Recipe.model_validate(keys(design)), history(design))


def sensor(design=ROTATED):
    return Sensor.from_bytes(trained(design).content)


class Loop:
    """`told` changes each row on its way to the sensor."""

    def __init__(self, design=ROTATED, seed=2, faults=()):
        self.plant, self.sensor = plant(design, seed, faults), sensor(design)
        self.advices, self.rows, self.outputs = {}, [], []

    def run(self, hours, follows=True, told=dict, until=lambda: False):
        for _ in range(round(hours * HOUR)):
            self.rows.append(self.plant.step(**self.advices if follows else {}))
            self.outputs.append(self.sensor.step(told(self.rows[-1])))
            self.advices = self.outputs[-1].advices
            if until():
                break
        return self

    def switches(self, advised, scan=-1):
        """The pumps that are advised to start (1) or to stop (0)."""
        row, advices = self.rows[scan], self.outputs[scan].advices
        return [name for name in PUMPS if advices[name] == advised != row[name]]

    def column(self, name):
        return np.array([row[name] for row in self.rows])

    @property
    def kw(self):
        return sum(pump.kw * self.column(name).mean() for name, pump in self.plant.design.pumps.items())

    @property
    def worst_hour(self):
        return np.convolve(self.column("so2_out_true"), np.ones(HOUR) / HOUR, "valid").max()
