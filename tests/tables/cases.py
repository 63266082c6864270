"""A model trained on a small table."""

import numpy as np

from fluesense.model.sensor import Sensor
from fluesense_trainer.pipeline.export import sealed
from fluesense_trainer.pipeline.train import fit
from fluesense_trainer.prepare.pose import pose
from fluesense_trainer.recipe import Recipe


class StaticModel:
    """Fitted on all rows, and asked through its exported file."""

    def __init__(self, table, **keys):
        recipe = Recipe(**{"target": "y", "inputs": list(table.names)} | keys)
        fitted = fit(pose(recipe, table))
        self.design, self.inputs = fitted.assembly.design, fitted.assembly.inputs
        self.content = sealed(fitted.assembly, fitted.manifest)
        self.sensor = Sensor.from_bytes(self.content)

    def __call__(self, table):
        self.sensor.reset()
        return self.sensor.replay(table.select(self.sensor.tags))

    def rmse(self, table):
        return float(np.sqrt(np.mean((self(table).value - table["y"]) ** 2)))
