"""Where history cannot show the reagent's gain, there is no advice, and the reason is given."""

import copy

import numpy as np
import pytest

from fluesense import Sensor
from fluesense_trainer.control.plan import plan_dosing
from fluesense_trainer.identify.plant import PlantModel
from fluesense_trainer.pipeline.summary import summarise
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.prepare.pose import pose
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.simulator.plant import Plant
from tests.service.loops import REACTOR, demo_keys
from tests.training.plants import planted, recipe, table_of, trained, wandering

DOSING = {"input": "b", "setpoint": 40, "range": [0, 50], "max_step": 1}


def test_a_flow_that_only_its_controller_moved_gets_a_step_test():
    record = planted()
    record["b"] = 10 + record["a"] + 0.01 * wandering(8, 4000, 0)
    history = table_of(
        record
        | {"y": 50 + 3 * np.roll(record["a"], 7) - 2 * np.roll(record["b"], 2) + 0.1 * wandering(9, 4000, 0)}
    )
    result = train(recipe(feedback=True, horizon="50s", dosing=DOSING), history)
    summary = summarise(result).as_json()
    assert not summary["dosing"]["advises"]
    assert summary["dosing"]["text"].startswith("No advice for b")
    assert "step b by" in summary["dosing"]["step_test"]
    sensor = Sensor.from_bytes(result.content)
    assert np.isnan(sensor.replay(history.select(sensor.tags)).advice).all()


def test_a_flow_that_never_moved():
    _, summary = trained(recipe(feedback=True, dosing=DOSING), planted() | {"b": np.full(4000, 20)})
    assert "step it up and down" in summary["dosing"]["text"]


def test_a_gain_against_the_stated_effect():
    _, summary = trained(recipe(feedback=True, dosing=DOSING, tags={"b": {"effect": "positive"}}), planted())
    assert "it must be positive" in summary["dosing"]["text"]


@pytest.mark.parametrize("rows", [30, 60, 150, 400])
@pytest.mark.parametrize("max_delay", [None, "0s", "20s"])
def test_a_short_record(rows, max_delay):
    keys = {"feedback": True, "dosing": DOSING, "tags": {"b": {"effect": "negative"}}, "max_delay": max_delay}
    _, summary = trained(recipe(**keys), planted(rows))
    assert "too few unbroken rows" in summary["dosing"]["text"]


def test_a_set_point_in_quotes_is_a_number_and_no_tag():
    assert recipe(dosing=DOSING | {"setpoint": "40"}).dosing.setpoint == 40


@pytest.mark.parametrize(
    ("dosing", "effect", "said"),
    [
        ({"range": [0, 2.5], "max_step": 1}, "negative", "outside range = [0, 2.5]"),
        ({"setpoint": 400}, "negative", "setpoint is 400"),
        ({"setpoint": 4}, "negative", "setpoint is 4,"),
        ({"inlet": "nox_in", "gas_flow": "flue_flow"}, "positive", "it must be positive"),
    ],
)
def test_a_number_that_the_history_contradicts(dosing, effect, said):
    keys = copy.deepcopy(REACTOR.recipe_keys)
    keys["dosing"] |= dosing
    keys["tags"]["nh3"]["effect"] = effect
    plant = PlantModel(pose(Recipe.model_validate(keys), Plant(0, 1, parts=["scr"]).history(1.5), []))
    plan = plan_dosing(plant)
    assert not plan.advises and said in plan.refusals["nh3"]


def plan_of(keys, history, earlier=None):
    return plan_dosing(PlantModel(pose(Recipe.model_validate(keys), history, [])), earlier)


def test_the_load_as_the_inlet():
    keys = copy.deepcopy(REACTOR.recipe_keys)
    keys["dosing"] |= {"inlet": "load", "gas_flow": "flue_flow"}
    plan = plan_of(keys, REACTOR.history)
    assert plan.refusals["nh3"].startswith("No advice for nh3: what load shows") and not plan.needs_steps


def test_swapped_sides():
    keys = demo_keys("unit")
    sides = keys["dosing"]["inputs"]
    sides["nh3_a"], sides["nh3_b"] = sides["nh3_b"], sides["nh3_a"]
    plan = plan_of(keys, Plant(REACTOR.number, 1, parts=["unit"], step_tests=False).history(2))
    assert not plan.advises and not plan.needs_steps
    assert "the sides seem swapped" in next(iter(plan.refusals.values()))


def test_an_earlier_models_baseline_is_kept():
    first = REACTOR.trained.fitted.manifest.advice
    travel = {"nh3": tuple(2 * each for each in first.own_travel["nh3"])}
    plan = plan_of(
        REACTOR.recipe_keys, REACTOR.history, first.model_copy(update={"own_travel": travel, "own_swings": 9})
    )
    assert (plan.common.own_travel, plan.common.own_swings) == (travel, 9)
    assert plan.loops["nh3"].price < first.reagents[0].control.price
