import numpy as np
import pytest

from fluesense._scan import Bit, Grade
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.regression.stepwise import forward
from fluesense_trainer.simulator.plant import Plant
from tests.service.loops import demo_keys
from tests.training.plants import planted, recipe, replay, rms, table_of, trained, wandering


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"feedback": True},
        {"feedback": True, "horizon": "50s"},
        {"method": "linear"},
        {"method": "lm_net"},
    ],
    ids=str,
)
def test_planted_delays_and_gains_come_back(keys):
    _, summary = trained(recipe(inputs=["a", "b"], **keys), planted())
    assert summary["accepted"] and summary["scores"]["rmse"] < 0.13
    assert summary["delays_s"] == {"a": 70, "b": 150}
    assert summary["gains"] == pytest.approx({"a": 3, "b": -2}, rel=0.05)


def test_a_delay_shorter_than_the_horizon_is_still_told():
    assert trained(recipe(horizon="100s", feedback=True), planted())[1]["delays_s"] == {"a": 70, "b": 150}


def test_useless_and_repeated_inputs_are_dropped_and_need_no_tag():
    sensor, summary = trained(recipe(), planted())
    assert sensor.tags == ("a", "b")
    assert summary["dropped"] == {"twin": "it repeats a", "idle": "the model does as well without it"}


@pytest.mark.parametrize("horizon", ["0s", "10s", "60s"])
def test_on_a_random_walk_it_gives_the_last_reading(horizon):
    walk = planted() | {"y": np.cumsum(wandering(1, 4000, 0))}
    _, summary = trained(recipe(feedback=True, horizon=horizon), walk)
    assert summary["inputs"] == ["y"] and not summary["accepted"]  # a tie
    assert summary["scores"]["rmse"] == pytest.approx(summary["scores"]["baseline_rmse"], rel=1e-4)


def test_at_horizon_0_a_rows_own_reading_is_not_used():
    sensor, _ = trained(recipe(feedback=True), planted())
    record = planted(100, 1)
    moved = record | {"y": record["y"] + (np.arange(100) == 80)}
    before, after = replay(sensor, record).value, replay(sensor, moved).value
    assert before[80] == after[80] and before[81] != after[81]


def test_the_same_seed_gives_the_same_file_and_test_rows_leave_the_weights_alone():
    record = planted()
    record["y"] += 2 * np.tanh(np.roll(record["a"] - 10, 7)) ** 2
    keys = {"feedback": True, "horizon": "50s"}
    first, again = (train(recipe(**keys), table_of(record)) for _ in range(2))
    assert first.content == again.content and "nets" in first.fitted.assembly.design.family
    record["y"][3400:] += 5
    other = train(recipe(**keys), table_of(record))
    assert other.fitted.assembly.graph == first.fitted.assembly.graph
    assert other.fitted.manifest.tags == first.fitted.manifest.tags


def test_held_failed_and_inhibited_rows_are_no_labels():
    record, rows = planted(), np.arange(4000)
    record |= {"purge": rows % 200 < 20, "load": np.where(rows // 300 == 4, 100, 500 + record["idle"])}
    record["y"][(rows % 200 < 23) | (rows // 300 == 4)] += 25
    record["y"][rows % 171 == 0] = 900
    tags = {"y": {"hold_when": "purge", "recovery": "30s", "range": [0, 300]}}
    _, summary = trained(recipe(tags=tags, run_when={"load": [330, 700]}), record)
    assert summary["scores"]["rmse"] < 0.12 and summary["left_out"]["outside run_when"] == 300


def test_holds_are_found_from_a_flat_line():
    def flattened(record):
        rows = np.arange(len(record["y"]))
        return record | {"y": record["y"][np.where(rows % 300 > 270, rows // 300 * 300 + 270, rows)]}

    sensor, summary = trained(recipe(feedback=True, horizon="50s"), flattened(planted()))
    assert summary["scores"]["rmse"] < 0.2
    record = planted(1000, 1)
    results = replay(sensor, flattened(record))
    late = np.flatnonzero(np.arange(990) % 300 > 280)
    assert (results.bits[late] == Bit.ANALYSER_HELD).all()
    assert rms(results.value[late] - record["y"][late + 5]) < 0.5


def test_an_effect_is_enforced_against_the_data():
    _, summary = trained(recipe(tags={"b": {"effect": "positive"}}), planted())
    assert summary["gains"]["b"] > 0 and "effect of b" in summary["findings"]["imposed_effects"]["reason"]


def test_a_failed_input_is_estimated_only_where_that_is_good_enough():
    def record(seed):
        columns = planted(seed=seed)
        c = columns["a"] + 0.2 * wandering([seed, 7], 4000)
        return columns | {"c": c, "y": columns["y"] + 0.4 * c}

    sensor, summary = trained(recipe(inputs=["a", "b", "c"]), record(0))
    assert summary["substituted"] == ["c"]
    later, failed = record(1), np.where(np.arange(4000) < 1000, 1, np.nan)
    whole, without_c = replay(sensor, later)[1000:], replay(sensor, later | {"c": later["c"] * failed})[1000:]
    assert (without_c.grade == Grade.UNCERTAIN).all() and (without_c.bits & Bit.INPUT_SUBSTITUTED).all()
    assert (
        rms(without_c.value - later["y"][1000:]) < 0.16
        and without_c.upper[9] - without_c.value[9] > whole.upper[9] - whole.value[9]
    )
    assert (replay(sensor, later | {"b": later["b"] * failed}).grade[1000:] == Grade.BAD).all()


def test_a_tag_that_normally_stands_still_raises_nothing_and_a_lively_one_that_freezes_does():
    def record(seed):
        columns = planted(seed=seed)
        damper = np.repeat(np.random.default_rng(seed).integers(3, size=20), 200)
        return columns | {"damper": damper, "y": columns["y"] + damper}

    sensor, _ = trained(recipe(inputs=["a", "b", "damper"]), record(0))
    later = record(1) | {"damper": np.where(np.arange(4000) < 3000, 1, 2)}
    assert np.mean(replay(sensor, later).grade[30:] == Grade.GOOD) > 0.99
    later["a"][-100:] = later["a"][-100]
    assert replay(sensor, later).grade[-1] == Grade.UNCERTAIN


@pytest.mark.parametrize("scale", [1e-5, 1e6])
def test_units_do_not_matter(scale):
    record = {name: values * scale for name, values in planted().items()}
    assert trained(recipe(feedback=True, horizon="20s"), record)[1]["scores"]["rmse"] < 0.13 * scale


def test_the_stepwise_search_survives_moments_that_rounding_has_made_impossible():
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(61, 8)) @ rng.normal(size=(8, 500))
    rounding = rng.normal(size=(61, 61)) * 0.1
    _, rows = forward(columns @ columns.T + rounding + rounding.T, 60, start=range(50))
    assert np.abs(rows).max() < 1e3


def test_an_input_that_acts_sooner_than_the_horizon_keeps_its_gain_in_the_model_too():
    record = planted(10_000)
    sensor, summary = trained(recipe(inputs=["a", "b"], horizon="150s", feedback=True), record)
    assert summary["gains"] == pytest.approx({"a": 3, "b": -2}, rel=0.2)
    # With the analyser held, only the model of the plant is left to answer a step.
    held = planted(300, 1)
    held["y"][240:] = held["y"][239]
    stepped = held | {"a": held["a"] + (np.arange(300) >= 260)}
    assert replay(sensor, stepped).value[-1] > replay(sensor, held).value[-1] + 0.5


def test_a_mostly_missing_input_is_dropped_beside_complete_ones():
    record = planted()
    record["idle"][np.arange(4000) % 20 > 0] = np.nan
    _, summary = trained(recipe(), record)
    assert summary["accepted"] and summary["dropped"]["idle"] == "it is missing in 95% of the rows"


@pytest.mark.parametrize("name", ["a", "y"])
def test_wild_readings_spoil_neither_the_fit_nor_its_score(name):
    record = planted()
    record[name][[500, 900, 3800]] = 6553.5
    _, summary = trained(recipe(), record)
    assert summary["scores"]["rmse"] < 0.13 and f"3 of {name}" in summary["notes"][-1]


def test_the_gain_of_a_reagent_that_acts_sooner_than_the_horizon_is_the_plants():
    keys = {"horizon": "200s", "feedback": True, "tags": {"b": {"effect": "negative"}}}
    assert trained(recipe(**keys), planted())[1]["gains"]["b"] == pytest.approx(-2, rel=0.15)


@pytest.mark.parametrize("count", [3, 31])
def test_too_many_inputs_to_watch_are_pointed_out(count):
    record = {f"x{k}": wandering(k, 3000) for k in range(count)}
    keys = {"inputs": list(record), "method": "linear", "max_delay": "10s"}
    _, summary = trained(recipe(**keys), record | {"y": sum(record.values()) + 0.1 * wandering(99, 3000, 0)})
    assert any("list fewer inputs" in note for note in summary["notes"]) == (count > 30)


@pytest.mark.parametrize("design", [0, 3])
def test_a_units_model_is_not_bent_to_an_effect_that_its_outlets_already_show(design):
    unit = Recipe.model_validate(demo_keys("unit"))
    result = train(unit, Plant(design, design, parts=["unit"]).history(2))
    scores = result.trial.scores()
    assert result.accepted and scores["rmse"] < 0.15 * scores["baseline_rmse"]
