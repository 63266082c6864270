"""Where history cannot show the reagent's gain, there is no advice, and the reason is given."""

import numpy as np
import pytest

from benchmarks import kiln
from fluesense import Sensor
from fluesense_trainer.pipeline.train import train
from tests.training.plants import planted, recipe, trained

DOSING = {"input": "b", "setpoint": 40, "range": [0, 50], "max_step": 1}


def test_a_flow_that_only_its_controller_moved_gets_a_step_test():
    history = kiln.Kiln(step_tests=False).run(48)
    result = train(kiln.recipe(method="linear"), history)
    assert not result.fitted.dosing["advises"]
    assert "not identified" in result.fitted.dosing["text"]
    assert "step spray by" in result.fitted.dosing["step_test"]
    assert "gains" not in result.fitted.effects["spray"]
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
