"""A `hold_when` that names the wrong flag, or one that is wired the other way round."""

from dataclasses import replace

import numpy as np
import pytest

from fluesense import Sensor
from fluesense._scan import Grade
from fluesense.errors import InputError
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.simulator.plant import Plant


def history(seed):
    return Plant(0, seed, 10.0, parts=["scr"]).history(1)


def inverted(table):
    table = replace(table, values=table.values.copy())
    table["purge_in"][:] = 1 - table["purge_in"]
    return table


def recipe(flag, **tags):
    keys = {"target": "nox_in", "inputs": ["load", "o2", "sofa", "top_mill"], "period": "10s"}
    tags["nox_in"] = {"hold_when": flag, "recovery": "60s"}
    return Recipe.model_validate(keys | {"horizon": "70s", "feedback": True, "tags": tags})


def assert_bridges_purges(content, later):
    sensor = Sensor.from_bytes(content)
    results = sensor.replay(later.select(sensor.tags))[:-7]
    good = results.grade == Grade.GOOD
    assert np.abs(results.value - later["nox_in_unpurged"][7:])[good].max() < 15
    assert good[history(1)["purge_in"][:-7] == 1].mean() > 0.9


def test_purges_that_the_flag_misses_are_bridged_by_their_flat_line():
    assert_bridges_purges(train(recipe("purge_out"), history(0)).content, history(1))


def test_an_inverted_flag_is_refused_with_a_remedy_that_works():
    with pytest.raises(InputError, match=r"purge_in is set in 9\d% of the rows") as refusal:
        train(recipe("purge_in"), inverted(history(0)))
    formula = '1 - "purge_in"'
    assert f"[tags.held] with formula = '{formula}'" in str(refusal.value)
    trained = train(recipe("held", held={"formula": formula}), inverted(history(0)))
    assert_bridges_purges(trained.content, inverted(history(1)))
