"""What was planted in a record comes back, and nothing else."""

import json

import numpy as np
import pytest

from fluesense_trainer.identify.plant import PlantModel
from fluesense_trainer.methods.published.algorithms.delays import find_delays
from fluesense_trainer.methods.published.holds import bridge_holds
from fluesense_trainer.methods.published.presets import PRESETS, design_by_stages, first_dataset
from fluesense_trainer.pipeline.summary import summarise
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.prepare.pose import pose
from fluesense_trainer.prepare.problem import shifted
from fluesense_trainer.recipe import Stages, load_recipe
from fluesense_trainer.signals import tag
from fluesense_trainer.simulator import Plant
from fluesense_trainer.simulator.export import write_csv
from tests.methods.records import PERIOD_S, later, replay, rmse, series_recipe, table_of, wandering
from tests.support import ROOT, fluesense

DELAYS = {"a": 3, "b": 11, "c": 20}
LINEAR = {"model": "linear", "decomposition": "none"}


def planted(seed=0, memory=0.95, lag=0, curve=lambda c: c, rows=1500):
    rng = np.random.default_rng(seed)
    a, b, c, useless = (wandering(rng, rows, memory) for _ in range(4))
    y = 2 * later(a, DELAYS["a"], lag) - 1.5 * later(b, DELAYS["b"], lag) + curve(later(c, DELAYS["c"], lag))
    noise = rng.normal(size=(2, rows))
    return table_of(
        a=a,
        b=b,
        c=c,
        useless=useless,
        a_scaled=3 * a + 9 + 0.01 * noise[0],
        b_again=b,
        y=50 + y + 0.05 * noise[1],
    )


def scans_found(table, names, longest=24):
    delays = find_delays([table[name].astype(float) for name in names], table["y"].astype(float), longest)
    return {name: delay.scans for name, delay in zip(names, delays, strict=True) if delay}


@pytest.mark.parametrize("lag", [0, 4])
@pytest.mark.parametrize("memory", [0, 0.95, 1])
def test_planted_delays_come_back_within_one_period(memory, lag):
    assert scans_found(planted(1, memory, lag), DELAYS) == pytest.approx(DELAYS, abs=1)


@pytest.mark.parametrize("curve", [np.square, lambda c: np.cos(4 * c)], ids=["square", "wave"])
def test_so_does_the_delay_of_a_response_with_no_slope(curve):
    assert scans_found(planted(curve=curve), DELAYS) == pytest.approx(DELAYS, abs=1)


@pytest.mark.parametrize("seed", range(3))
def test_two_drifting_tags_have_no_delay(seed):
    rng = np.random.default_rng(seed)
    assert not scans_found(table_of(a=wandering(rng, 1000, 1), y=wandering(rng, 1000, 1)), ["a"])


@pytest.mark.parametrize("keys", [{}, {"feedback": True}, {"feedback": True, "horizon": "60s"}], ids=str)
@pytest.mark.parametrize("method", ["vmd_rbf", "narx_mlp"])
def test_the_summary_gives_them_whatever_the_horizon(method, keys):
    recipe = series_recipe(method, DELAYS, max_delay="240s", **keys)
    summary = summarise(train(recipe, planted(rows=1000))).as_json()
    assert summary["scores"]["rmse"] < summary["scores"]["baseline_rmse"]
    assert summary["delays_s"] == pytest.approx(
        {name: PERIOD_S * n for name, n in DELAYS.items()}, abs=PERIOD_S
    )


def test_the_command_writes_them_and_drops_useless_and_repeated_inputs(tmp_path):
    table = planted()
    write_csv(tmp_path / "planted.csv", [table])
    (tmp_path / "recipe.toml").write_text(
        f'method = "vmd_rbf"\ntarget = "y"\ninputs = {list(table.names)}\nperiod = "10s"\n'
        'max_delay = "240s"\n[stages]\nsearch = "none"\n'
    )
    done = fluesense("train", "recipe.toml", "--data", "planted.csv", "--out", "M.onnx", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert all(stage in done.stderr for stage in ("delays: mi", "selection: knn_mi", "decomposition: vmd"))
    summary = json.loads((tmp_path / "M.json").read_text(encoding="utf-8"))
    assert summary["delays_s"] == pytest.approx({"a": 30, "b": 110, "c": 200}, abs=PERIOD_S)
    assert summary["gains"] == pytest.approx({"a": 2, "b": -1.5, "c": 1}, rel=0.05)
    assert summary["dropped"] == {
        "useless": "it tells too little of the target beyond the chosen inputs",
        "a_scaled": "it repeats a",
        "b_again": "it repeats b",
    }


def dropped(table, selector="knn_mi", **keys):
    inputs = keys.pop("inputs", table.names[:-1])
    keys = {"max_delay": "240s", "stages": LINEAR | {"selection": selector}} | keys
    return set(design_by_stages(PlantModel(pose(series_recipe("vmd_rbf", inputs, **keys), table))).dropped)


@pytest.mark.parametrize("memory", [0.9, 1])
def test_an_input_with_an_optimum_is_kept(memory):
    table = planted(2, memory, curve=lambda c: (c - c.mean()) ** 2)
    assert dropped(table, feedback=True, horizon="20s") == {"useless", "a_scaled", "b_again"}


def test_a_second_meter_of_the_same_flow_is_dropped_and_a_switch_that_seldom_moves_is_kept():
    rng = np.random.default_rng(0)
    flow, noise = later(wandering(rng, 3000, 0.99), 0, 5), 0.03 * rng.normal(size=(3, 3000))
    mill = np.arange(3000) // 1100 % 2.0
    y = 3 * later(flow, 5, 6) + 2 * later(mill, 9) + noise[2]
    table = table_of(coal=flow + noise[0], amps=7 * later(flow + noise[1], 1), mill=mill, y=y)
    assert dropped(table, feedback=True, horizon="20s") in ({"coal"}, {"amps"})


def test_two_like_inputs_stay_when_the_target_follows_their_difference():
    level, difference, noise = np.random.default_rng(0).normal(size=(3, 500))
    table = table_of(a=level, b=level + 0.08 * difference, y=level + difference + 0.1 * noise)
    assert not dropped(table, period=None, max_delay=None)


def test_of_two_copies_the_one_with_a_stated_effect_is_kept():
    assert dropped(planted(), tags={"b_again": {"effect": "negative"}}) == {"useless", "a_scaled", "b"}


def test_no_selection_drops_a_reagent_of_a_unit():
    side = {"outlet": "c", "range": [0, 9], "max_step": 1}
    dosing = {"setpoint": 50, "inputs": {"a_scaled": side, "b_again": side}}
    assert dropped(planted(), dosing=dosing) == {"useless", "a", "b"}


@pytest.mark.parametrize("selector", ["mrmr", "forest"])
def test_the_other_selectors_drop_a_useless_input(selector):
    assert dropped(planted(rows=800), selector, inputs=["useless", *DELAYS]) == {"useless"}


def test_selection_works_on_independent_cases():
    a, b, c, useless, noise = np.random.default_rng(0).normal(size=(5, 500))
    table = table_of(useless=useless, a=a, b=b, c=c, copy=-2 * a, y=a * b + np.sin(c) + 0.1 * noise)
    assert dropped(table, period=None, max_delay=None) == {"useless", "copy"}


@pytest.mark.parametrize("horizon", [0, pytest.param(3, marks=pytest.mark.soak)])
@pytest.mark.parametrize("method", PRESETS)
def test_on_a_random_walk_no_method_beats_the_last_reading(method, horizon):
    rng = np.random.default_rng(0)
    table = table_of(a=wandering(rng, 4000, 1), b=wandering(rng, 4000), y=100 + wandering(rng, 4000, 1))
    keys = {"max_delay": "120s", "horizon": f"{PERIOD_S * horizon}s", "feedback": True}
    estimates = replay(train(series_recipe(method, "ab", **keys), table.rows(slice(500))), table).value
    truth, last = shifted(table["y"], -horizon), shifted(table["y"], 0 if horizon else 1)
    assert np.isfinite(estimates[500:]).mean() > 0.99
    assert rmse((estimates - truth)[500:]) > 0.99 * rmse((last - truth)[500:])


@pytest.mark.parametrize("method", ["vmd_rbf", "narx_mlp"])
def test_no_feature_sees_the_future_nor_at_horizon_0_the_reading_that_it_estimates(method):
    table = planted(rows=600)
    problem = pose(series_recipe(method, DELAYS, max_delay="240s", feedback=True), table)
    design = design_by_stages(PlantModel(problem))
    other = table.rows(np.arange(len(table)))
    other.values[401:] += 1
    other["y"][400] += 1
    first, second = (problem.on(each).evaluate(design.features, design.fills) for each in (table, other))
    np.testing.assert_array_equal(first[:401], second[:401])
    assert (first[401] != second[401]).any()


def test_a_row_that_cleaning_dropped_is_no_start_for_a_change():
    table = planted(rows=800)
    table["y"][[200, 400]] = 500
    keys = {"max_delay": "240s", "feedback": True, "horizon": "10s"}
    stages = {"cleaning": "isolated", "decomposition": "none", "search": "none"}
    design = design_by_stages(
        PlantModel(pose(series_recipe("vmd_rbf", DELAYS, stages=stages, **keys), table))
    )
    assert rmse(design.errors) < 0.15


def test_a_purge_is_bridged_and_the_valve_test_finds_the_gain_under_closed_loop():
    plant, recipe = Plant(parts=["scr"]), load_recipe(ROOT / "recipes" / "scr-outlet.toml")
    history, unseen = plant.history(3), plant.history(1)
    problem = pose(recipe, history)
    fills = bridge_holds(first_dataset(problem, PRESETS["narx_mlp"]), PlantModel(problem)).fills
    held = np.isnan(problem.on(unseen).readings("nox_out"))
    flat, bridged = (problem.on(unseen).evaluate([tag("nox_out")], each)[:, 0] for each in ({}, fills))
    assert rmse((bridged - unseen["nox_out_unpurged"])[held]) < 0.5 * rmse(
        (flat - unseen["nox_out_unpurged"])[held]
    )

    summary = summarise(train(recipe.model_copy(update={"stages": Stages(search="none")}), history)).as_json()
    gain = plant.true_gain(history) * np.polyfit(history["nh3_valve"], history["nh3"], 1)[0]
    steps = summary["findings"]["valve_step_test"]["settled_change_by_step"]
    assert steps == pytest.approx(
        {f"{step:+g}": step * gain for step in (0.5, 1, 1.5, -0.5, -1, -1.5)}, rel=0.3
    )


@pytest.mark.soak
@pytest.mark.parametrize("name", ["scr-inlet", "scr-outlet"])
def test_a_shipped_recipe_runs_as_its_heading_says(name, tmp_path):
    text = (ROOT / "recipes" / f"{name}.toml").read_text(encoding="utf-8")
    commands = [line.split()[2:] for line in text.splitlines() if line.startswith("#   fluesense ")]
    for words in commands:
        done = fluesense(
            *(ROOT / word if word.startswith("recipes/") else word for word in words), cwd=tmp_path
        )
        assert done.returncode == 0, done.stderr
    scores = json.loads((tmp_path / f"{name}.json").read_text(encoding="utf-8"))["scores"]
    assert scores["rmse"] < 0.8 * scores["baseline_rmse"]
