"""Reads data files for a model as its recipe did."""

from collections.abc import Sequence
from pathlib import Path

from fluesense.model.sensor import Sensor
from fluesense_trainer.data.read import read_table
from fluesense_trainer.data.table import Table
from fluesense_trainer.recipe import Recipe


def recipe_of(sensor: Sensor) -> Recipe:
    return Recipe.model_validate(sensor.manifest.recipe)


def read_for(
    sensor: Sensor, files: Sequence[Path], with_target: bool = False, good_flags: list[str] | None = None
) -> Table:
    """The sensor's raw tags; `with_target` adds the target's, where the model does not read them."""
    recipe, names = recipe_of(sensor), list(sensor.tags)
    if good_flags is not None:
        recipe = recipe.model_copy(update={"good_flags": good_flags})
    if with_target:
        names += recipe.with_needs([recipe.target])
    return read_table(files, recipe, recipe.columns_of(names))
