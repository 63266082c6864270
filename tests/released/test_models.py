"""The model files and sensor states of released versions give what they gave then, on healthy data."""

import json
from pathlib import Path

import numpy as np
import pytest

from fluesense import Sensor
from fluesense.errors import InputError
from tests.damage import resealed
from tests.released.make import LOOPS, SCORED_ROWS, SETTLING_ROWS, closed_loop

HERE = Path(__file__).parent
V1, V2 = HERE / "v1", HERE / "v2"


def named(*patterns):
    found = [path for pattern in patterns for path in sorted(HERE.glob(pattern))]
    return [path.relative_to(HERE).with_suffix("").as_posix() for path in found]


KINDS, SUSPECTS = named("v*/*.onnx", "v*/loops/*.onnx"), named("v*/suspects/*.npz")
GOOD = 2
V1_LOOP = {"rms": 3.664, "travel": 2.159}  # as `store_loops` measures them, with 0.2.0


def assert_as_released(results, then, rows=slice(None)):
    """What was good stays good and the same. An interval may widen for a doubt, but never narrows.
    Advice is given when it was; the law has changed, so its values are judged in closed loop."""
    good = then["grade"][rows] == GOOD
    assert good.mean() > 0.5
    assert (results.grade[good] == GOOD).all()
    np.testing.assert_allclose(results.value[good], then["value"][rows][good], rtol=1e-4)
    advice = "advices" if "advices" in then else "advice"
    assert (np.isnan(results[advice][good]) == np.isnan(then[advice][rows][good])).all()
    width = (results.upper - results.lower)[good] / (then["upper"] - then["lower"])[rows][good]
    assert width.min() > 0.99 and np.median(width) < 1.05


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_gives_the_same_estimates(kind):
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


@pytest.mark.parametrize("kind", ["v1/dosing", *(f"v2/loops/{name}" for name in LOOPS)])
def test_migrated_advice_is_about_as_calm_with_no_more_travel(kind):
    part, target, _ = LOOPS.get(Path(kind).name, LOOPS["reactor"])
    sensor = Sensor.load(HERE / f"{kind}.onnx")
    then = V1_LOOP if kind == "v1/dosing" else np.load(HERE / f"{kind}.npz")
    run = closed_loop(sensor, part, SETTLING_ROWS + SCORED_ROWS)
    scored = {name: column[SETTLING_ROWS:] for name, column in run.items()}
    assert np.sqrt(np.mean((scored[f"{target}_true"] - 40) ** 2)) < 1.15 * then["rms"]
    assert sum(np.abs(np.diff(scored[name])).mean() for name in sensor.reagents) <= then["travel"]


@pytest.mark.parametrize("name", LOOPS)
def test_a_saved_state_keeps_what_was_tracked_and_does_not_step_the_flow(name):
    sensor, then = Sensor.load(V2 / "loops" / f"{name}.onnx"), np.load(V2 / "loops" / f"{name}.npz")
    sensor.restore(then["state"].tobytes())
    row = int(then["state_row"])
    output, tracked = sensor.scan(then["readings"][row]), json.loads(str(then["tracked"]))
    assert list(output.advices.values()) == pytest.approx(then["advices"][row], rel=0.1)
    sensor.scan(then["readings"][row + 1])
    assert sensor.tracked == pytest.approx(tracked, rel=0.04)  # a bias moved by 3% here in 0.2.0 too


@pytest.mark.parametrize("folder", [V1, V2])
def test_an_old_state_that_is_cut_short_is_refused_and_changes_nothing(folder):
    sensor, state = Sensor.load(folder / "dosing.onnx"), np.load(folder / "dosing.npz")["state"].tobytes()
    before = sensor.state()
    with pytest.raises(InputError, match="damaged"):
        sensor.restore(state[:-9])
    assert sensor.state() == before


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
