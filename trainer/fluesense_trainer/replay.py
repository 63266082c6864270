"""Reads data for a model as its recipe did."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fluesense._scan import Checks
from fluesense.model.manifest import Tag
from fluesense.model.sensor import Sensor
from fluesense_trainer.data.read import read_table
from fluesense_trainer.data.table import Table
from fluesense_trainer.prepare.derived import with_derived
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


def reported_target(recipe: Recipe, table: Table) -> np.ndarray:
    """NaN in a flagged purge. A flat line or a value out of range stays."""
    asked, table = recipe.tag(recipe.target), with_derived(recipe, table)
    if not asked.flags:
        return table[recipe.target].astype(float)
    hold = {"hold_when": asked.flags, "recovery_scans": recipe.scans(asked.recovery), "max_hold_scans": 1}
    tags = [Tag(name=recipe.target).model_copy(update=hold), *(Tag(name=flag) for flag in asked.flags)]
    return Checks(tags, 0, 0).run(table.select([tag.name for tag in tags]))[0][:, 0].astype(float)


def share_learnt(sensor: Sensor, table: Table) -> float | None:
    """Of the rows, those from the model's training period. None where no times tell."""
    if table.time is None or not (span := sensor.manifest.provenance.get("span")):
        return None
    return float(np.mean((table.time >= np.datetime64(span[0])) & (table.time <= np.datetime64(span[1]))))
