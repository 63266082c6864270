"""The model files and sensor states of released versions give what they gave then, on healthy data."""

import json
from pathlib import Path

import numpy as np
import pytest

from fluesense import Sensor
from fluesense.errors import InputError
from tests.damage import resealed

HERE = Path(__file__).parent
V1, V2 = HERE / "v1", HERE / "v2"


def named(*patterns):
    found = [path for pattern in patterns for path in sorted(HERE.glob(pattern))]
    return [path.relative_to(HERE).with_suffix("").as_posix() for path in found]


KINDS, SUSPECTS = named("v*/*.onnx", "v*/loops/*.onnx"), named("v*/suspects/*.npz")
GOOD = 2


def assert_as_released(results, then, rows=slice(None)):
    """What was good stays good and the same. An interval may widen for a doubt, but never narrows."""
    good = then["grade"][rows] == GOOD
    assert good.mean() > 0.5
    assert (results.grade[good] == GOOD).all()
    np.testing.assert_allclose(results.value[good], then["value"][rows][good], rtol=1e-4)
    advice = "advices" if "advices" in then else "advice"
    np.testing.assert_allclose(results[advice][good], then[advice][rows][good], rtol=1e-3)
    width = (results.upper - results.lower)[good] / (then["upper"] - then["lower"])[rows][good]
    assert width.min() > 0.99 and np.median(width) < 1.05


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_gives_the_same_estimates_and_advice(kind):
    sensor, then = Sensor.load(HERE / f"{kind}.onnx"), np.load(HERE / f"{kind}.npz")
    assert list(sensor.tags) == then["tags"].tolist()
    assert_as_released(sensor.replay(then["readings"]), then)


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_state_carries_on_where_it_stopped(kind):
    sensor, then = Sensor.load(HERE / f"{kind}.onnx"), np.load(HERE / f"{kind}.npz")
    sensor.restore(then["state"].tobytes())
    rest = slice(int(then["state_row"]), None)
    assert_as_released(sensor.replay(then["readings"][rest]), then, rest)


@pytest.mark.parametrize("case", SUSPECTS)
def test_a_saved_state_keeps_its_suspect_and_its_bias(case):
    then = np.load(HERE / f"{case}.npz")
    sensor = Sensor.load((HERE / case).parents[1] / str(then["model"]))
    sensor.restore(then["state"].tobytes())
    suspects = [tuple(each) for each in json.loads(str(then["suspects"]))]
    assert suspects and list(sensor.suspects) == suspects
    rest = slice(int(then["state_row"]), None)
    np.testing.assert_allclose(sensor.replay(then["readings"][rest]).value, then["value"][rest], rtol=1e-4)
    assert list(sensor.suspects) == suspects


def test_the_shortest_period_migrates_and_an_impossible_error_is_refused():
    content = (V1 / "feedback.onnx").read_bytes()
    assert Sensor.from_bytes(
        resealed(content, lambda fields: fields.update(period_s=0.001))
    ).manifest.validation
    with pytest.raises(InputError, match="faulty manifest"):
        Sensor.from_bytes(resealed(content, lambda fields: fields.update(expected_error=-1)))


def test_the_records_hold_advice_and_purges():
    assert (len(KINDS), len(SUSPECTS)) == (25, 4)
    records = [np.load(HERE / f"{kind}.npz") for kind in named("v*/dosing.npz", "v*/loops/*.npz")]
    assert all(np.isfinite(then["advice"]).mean() > 0.6 for then in records)
    purged = [then["readings"][:, ["purge" in tag for tag in then["tags"]]].any() for then in records]
    assert sum(purged) >= 6


def test_a_new_summary_has_every_key_of_the_released_one(tmp_path):
    from tests.released.make import RECIPES, fluesense

    (tmp_path / "recipe.toml").write_text(RECIPES["linear"])
    fluesense("simulate", "--part", "scr", "--days", 2, "--out", tmp_path / "a.csv")
    fluesense("train", tmp_path / "recipe.toml", "--data", tmp_path / "a.csv", "--out", tmp_path / "m.onnx")
    now = json.loads((tmp_path / "m.json").read_bytes())
    for then in (json.loads((folder / "dosing.json").read_bytes()) for folder in (V1, V2)):
        assert set(then) - {"dosing"} <= set(now) and set(then["scores"]) <= set(now["scores"])
