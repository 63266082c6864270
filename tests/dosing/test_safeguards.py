"""A set point that is a tag, a limit over a day, and the advice in a model's test vectors."""

from pathlib import Path

import numpy as np
import pytest

from fluesense import Sensor
from fluesense.errors import InputError
from fluesense.model.advice import LAW
from fluesense_trainer.simulator.plant import Plant
from tests.damage import resealed
from tests.released.make import LOOPS, fluesense

RELEASED = Path(__file__).parents[1] / "released/v2/loops/setpoint_tag.onnx"
HOUR = 360


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("safeguards")
    (folder / "recipe.toml").write_text(LOOPS["setpoint_tag"][2] + 'limit = 50\nlimit_over = "24h"\n')
    fluesense("simulate", "--part", "scr", "--days", 3, "--out", folder / "a.csv")
    fluesense("train", folder / "recipe.toml", "--data", folder / "a.csv", "--out", folder / "m.onnx")
    return (folder / "m.onnx").read_bytes()


class Loop:
    def __init__(self, content):
        self.sensor, self.advices = Sensor.from_bytes(content), {}
        self.plant = Plant(0, 7, parts=["scr"], step_tests=False)

    def run(self, scans, setpoint):
        outputs = []
        for _ in range(scans):
            outputs.append(self.sensor.step(self.plant.step(**self.advices) | {"setpoint": setpoint}))
            self.advices = outputs[-1].advices
        return outputs


@pytest.mark.parametrize("setpoint", [400, 0])
@pytest.mark.parametrize("released", [False, True])
def test_an_implausible_set_point_gives_no_advice_and_says_so(model, released, setpoint):
    loop = Loop(RELEASED.read_bytes() if released else model)
    assert loop.run(HOUR, 40)[-1].advice
    outputs = loop.run(HOUR // 2, setpoint)
    assert all(each.advice is None and "instrument_suspect" not in each.reasons for each in outputs[1:])
    assert (outputs[-1].fault, loop.sensor.suspects) == (("setpoint", "invalid"), ())
    assert loop.sensor.advice_states == {"nh3": "off_setpoint"}
    assert np.mean([each.advice is not None for each in loop.run(HOUR // 2, 40)]) > 0.9


def test_a_limit_over_a_day_holds_the_days_mean(model):
    loop = Loop(model)
    assert loop.sensor.manifest.advice.limit_scans == 24 * HOUR
    outputs = loop.run(25 * HOUR, 56)[HOUR:]
    assert np.mean([each.advice is not None for each in outputs]) > 0.95
    assert 45 < np.nanmean([each.reading for each in outputs]) <= 50


def larger_store(manifest):
    manifest["advice"]["reagents"][0]["control"]["reactor"]["capacity"] *= 2


def dearer_moves(manifest):
    manifest["advice"]["reagents"][0]["control"]["price"] *= 10


@pytest.mark.parametrize("damage", [larger_store, dearer_moves])
def test_a_damaged_controller_is_refused(model, damage):
    vectors = Sensor.from_bytes(model).manifest.vectors
    assert vectors.law == LAW and np.isfinite(np.array(vectors.advices, float)).mean() > 0.9
    with pytest.raises(InputError, match="test vectors"):
        Sensor.from_bytes(resealed(model, damage))


def test_the_vectors_of_another_law_lock_nothing_out(model):
    def earlier(manifest):
        manifest["vectors"] |= {"law": LAW - 1, "advices": [[1.0]]}

    assert Sensor.from_bytes(resealed(model, earlier)).manifest.advice.advises
