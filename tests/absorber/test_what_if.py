"""What-ifs of an absorber, and of models that know no physics."""

import json

import numpy as np
import pytest

from fluesense import Sensor
from fluesense.errors import InputError
from fluesense_trainer.data.table import Table
from fluesense_trainer.pipeline.summary import summarise
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.simulator.export import write_csv
from tests.absorber.plants import FIXED_ORDER, PUMPS, Loop, history, sensor, trained
from tests.models import make_model
from tests.support import invoke


def test_a_stop_and_a_ph_have_their_true_size_and_change_no_state():
    loop, stops, phs = Loop().run(3), [], []

    def judged(changes, truly):
        said, true, now = loop.sensor.what_if(changes), *map(loop.plant.settled_outlet, (truly, {}))
        return (said.value - loop.sensor.what_if({}).value) / (true - now), said.lower < true < said.upper

    for _ in range(40):
        state, running = loop.run(1.1).sensor.state(), [name for name in PUMPS if loop.rows[-1][name]]
        stops += [judged({name: 0}, {name: 0}) for name in running if len(running) > 2]
        phs.append(judged({"ph": loop.rows[-1]["ph"] - 0.25}, {"ph": loop.plant.tower.ph - 0.25}))
        assert loop.sensor.state() == state
    for (sizes, covered), off in (np.transpose(stops), 0.1), (np.transpose(phs), 0.25):
        assert np.quantile(np.abs(sizes - 1), 0.9) < off and covered.mean() > 0.8


def test_what_was_never_shown_is_not_good_until_a_switch_shows_it():
    loop = Loop(FIXED_ORDER, faults=["pump-trip:pump_a,at=7h,for=1h"]).run(6.5, follows=False)
    before = loop.sensor.what_if({"pump_a": 0})
    assert before.lower < loop.plant.settled_outlet({"pump_a": 0}) < before.upper
    unshown = [
        {"pump_a": 0},
        {"ph": 6.6},
        {"gas_flow": 4000},
        {"load": 300},
        {"pump_power": 2000},
        dict.fromkeys(PUMPS, 0),
    ]
    assert {loop.sensor.what_if(each).quality for each in unshown} == {"uncertain"}
    after = loop.run(1.4).sensor.what_if({"pump_a": 1})
    assert after.quality == "good" and after.upper / after.lower < before.upper / before.lower


def test_before_a_scan_it_is_bad_and_a_wrong_question_is_explained():
    fresh = sensor()
    assert fresh.what_if({"pump_a": 0}).quality == "bad"
    for changes, message in (
        ({"pump_z": 0}, "pump_"),
        ({"so2_out": 9}, "not an input"),
        ({"ph": np.nan}, "number"),
    ):
        with pytest.raises(InputError, match=message):
            fresh.what_if(changes)


def lagged_plant(rows=6000):
    """y settles at 50 + 2a - 10 x flag."""
    rng = np.random.default_rng(0)
    a, flag = np.repeat(rng.uniform(0, 10, rows // 30), 30), np.repeat(rng.integers(0, 2, rows // 75), 75)
    y = np.convolve(2 * a - 10 * flag, 0.3 * 0.7 ** np.arange(40))[:rows] + rng.normal(50, 0.1, rows)
    return Table(
        ("y", "a", "flag"), np.column_stack([y, a + rng.normal(0, 0.01, rows), flag]).astype("f4"), None
    )


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"feedback": True, "horizon": "20s"},
        {"feedback": True, "method": "narx_mlp"},
        {"inputs": ["twice", "flag"], "tags": {"twice": {"formula": "2 * a"}}},
    ],
    ids=str,
)
def test_any_model_settles_where_the_plant_would(more):
    table, keys = (
        lagged_plant(),
        {"target": "y", "inputs": ["a", "flag"], "period": "10s", "max_delay": "150s"},
    )
    model = Sensor.from_bytes(train(Recipe.model_validate(keys | more), table).content)
    model.replay(table.select(model.tags))
    said = model.what_if({"a": 3, "flag": 1})
    assert said.quality == "good" and said.value == pytest.approx(46, abs=1) and said.lower < 46 < said.upper
    assert model.what_if({"a": 40}).quality == "uncertain"


def test_a_flags_gain_is_its_effect():
    tags = {"pump_c": {"effect": "negative"}}
    keys = {
        "target": "so2_out",
        "inputs": ["gas_flow", "so2_in", *PUMPS],
        "period": "5min",
        "max_delay": "0s",
    }
    summary = summarise(
        train(
            Recipe.model_validate(keys | {"tags": tags, "method": "linear"}),
            history().rows(slice(None, None, 5)),
        )
    )
    assert summary.gains["pump_c"] == summary.effects["pump_c"].gains["middle"].gain < 0


def test_the_command(tmp_path):
    (model := tmp_path / "m.onnx").write_bytes(trained().content)
    write_csv(data := tmp_path / "h.csv", [history().rows(slice(100))])
    answer = json.loads(invoke("what-if", model, data, "--set", "pump_c=0", "--set", "ph = ５.６", "--json"))
    assert answer["unchanged"] < answer["lower"] < answer["value"] and answer["quality"] == "good"
    assert f"That saves {answer['saved_kw']:,.0f} kW" in invoke("what-if", model, data, "--set", "pump_c=0")
    for typed in ("pump_c", "pump_c=off", "=1", "ph=5,6"):
        assert "write a tag and a number" in invoke("what-if", model, data, "--set", typed, status=2)


def test_only_a_forecast_warns_that_it_may_mistake_a_cause(tmp_path):
    (tower := tmp_path / "tower.onnx").write_bytes(trained().content)
    make_model(forecast := tmp_path / "forecast.onnx", {"ph": 1}, period_s=30)
    write_csv(data := tmp_path / "h.csv", [history().rows(slice(100))])
    assert "a consequence for a cause" in invoke("what-if", forecast, data, "--set", "ph=5.6")
    assert "a consequence for a cause" not in invoke("what-if", tower, data, "--set", "ph=5.6")
