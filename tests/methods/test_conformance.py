"""Every preset, and every mix of stages, on every kind of recipe."""

import json
import random
from itertools import combinations, product
from typing import get_args

import numpy as np
import pytest
from pydantic_core import to_json

from fluesense._scan import Grade
from fluesense.errors import InputError
from fluesense.model.sensor import Sensor
from fluesense_trainer.methods.published.presets import MODELS, PRESETS, SEARCHES, STEPS
from fluesense_trainer.pipeline.summary import summarise
from fluesense_trainer.pipeline.train import fit, train
from fluesense_trainer.prepare.pose import pose
from fluesense_trainer.recipe import Method, Recipe, Stages
from fluesense_trainer.report.page import render_report
from tests.methods.records import later, replay, series_recipe, table_of, wandering

SERIES = {"period": "10s", "max_delay": "80s"}
HELD = {"y": {"hold_when": "purge", "recovery": "20s"}, "b": {"hold_when": "purge_b"}}
# By name: the recipe's keys, and the rows.
KINDS = {
    "cases": ({}, 150),
    "static series": ({"period": "10s", "max_delay": "0s"}, 300),
    "no feedback": (SERIES, 400),
    "no feedback, ahead": (SERIES | {"horizon": "20s"}, 400),
    "feedback": (SERIES | {"feedback": True, "horizon": "20s"}, 400),
    "feedback, horizon 0": (SERIES | {"feedback": True}, 400),
    "feedback, no delays": ({"period": "10s", "max_delay": "0s", "feedback": True}, 300),
    "purges": (SERIES | {"feedback": True, "horizon": "20s", "tags": HELD}, 500),
    "purges, no feedback": (SERIES | {"tags": HELD}, 500),
    "effect": (SERIES | {"tags": {"b": {"effect": "negative"}}, "run_when": {"a": [-2, 9]}}, 400),
    "one input": (SERIES | {"inputs": ["a"]}, 400),
    "horizon past the delays": (SERIES | {"feedback": True, "horizon": "200s"}, 600),
    "gaps": (SERIES | {"feedback": True}, 600),
    "seldom read target": (SERIES, 900),
    "whole numbers": (SERIES | {"feedback": True, "horizon": "10s"}, 400),
    "tiny cases": ({}, 15),
    "tiny series": ({"period": "10s", "feedback": True, "horizon": "10s"}, 24),
}
CHOICES = {key: get_args(get_args(field.annotation)[0]) for key, field in Stages.model_fields.items()}


def case_of(kind, method, stages=None):
    keys, rows = KINDS[kind]
    rng = np.random.default_rng(0)
    a, b, useless = (wandering(rng, rows, 0.9 if "period" in keys else 0) for _ in range(3))
    delay = 3 if keys.get("max_delay") == "80s" else 0
    y = 50 + 3 * later(a, delay) - later(b, delay) + 0.3 * later(a, delay) ** 2 + 0.1 * rng.normal(size=rows)
    purge, purge_b = (np.arange(rows) % 130 > 120), (np.arange(rows) % 170 > 163)
    if keys.get("tags") is HELD:
        y[purge], b[purge_b] = 0, 99
    if kind == "gaps":
        a[200:215], b[::97], y[300:304] = np.nan, np.nan, np.nan
    if kind == "seldom read target":
        y[np.arange(rows) % 7 > 0] = np.nan
    if kind == "whole numbers":
        a, b, y = (np.round(4 * each) for each in (a, b, y))
    table = table_of(a=a, b=b, useless=useless, switch=useless > 1, y=y, purge=purge, purge_b=purge_b)
    asked = {
        "target": "y",
        "inputs": ["a", "b", "useless", "switch"],
        "method": method,
        "stages": stages or {},
    }
    return Recipe(**asked | keys), table


def check(recipe, table):
    trained = train(recipe, table)
    summary = summarise(trained).as_json()
    assert json.loads(to_json(summary, inf_nan_mode="null"))["findings"]["stages"]
    assert set(summary["delays_s"]) == set(summary["gains"]) <= set(summary["inputs"])
    assert np.isfinite([*summary["delays_s"].values(), *summary["gains"].values()]).all()

    results = replay(trained, table)
    usable = results.grade != Grade.BAD
    assert usable.mean() > 0.7
    assert (results.lower <= results.value)[usable].all() and (results.value <= results.upper)[usable].all()

    # Row by row, a sensor cannot have seen any later one.
    sensor = Sensor.from_bytes(trained.content)
    scanned = [sensor.scan(row).value for row in table.select(sensor.tags)]
    np.testing.assert_array_equal(np.array(scanned, np.float32), results.value.astype(np.float32))
    return summary


def covering(together):
    """Random mixes of stages and a kind of recipe, which between them hold every `together` choices."""
    rng, seen = random.Random(0), set()
    for _ in range(3000):
        mix = {key: rng.choice(list(choices)) for key, choices in (CHOICES | {"kind": KINDS}).items()}
        mix["search"] = rng.choice(SEARCHES[mix["model"]])
        if new := set(combinations(mix.items(), together)) - seen:
            seen |= new
            yield mix


def preset_cases():
    """Each pair, of which those outside the soak hold every kind once and every preset twice."""
    for (row, kind), (column, method) in product(enumerate(KINDS), enumerate(PRESETS)):
        yield pytest.param(method, kind, marks=[pytest.mark.soak] * bool((row - column) % len(PRESETS)))


def named(mix):
    return "-".join(mix.values())


def check_mix(mix):
    stages = dict(mix)
    recipe, table = case_of(stages.pop("kind"), "linear", stages)
    scores = check(recipe, table)["scores"]
    assert len(table) < 100 or scores["rmse"] < 1.3 * scores["baseline_rmse"]


@pytest.mark.parametrize(("method", "kind"), list(preset_cases()))
def test_a_preset_trains_exports_and_replays(method, kind):
    recipe, table = case_of(kind, method)
    summary = check(recipe, table)
    if len(table) > 100 and kind != "horizon past the delays":
        # Mutual information finds its delays from each row's change, which such a target lacks.
        weak = (method, kind) == ("vmd_rbf", "seldom read target")
        assert summary["accepted"] or weak, summary["objections"]
        assert summary["scores"]["rmse"] < summary["scores"]["baseline_rmse"]
        assert "a" in summary["inputs"]


@pytest.mark.parametrize("mix", list(covering(1)), ids=named)
def test_each_stage_works_in_a_mix(mix):
    check_mix(mix)


@pytest.mark.soak
@pytest.mark.parametrize("mix", list(covering(2)), ids=named)
def test_any_two_stages_work_together(mix):
    check_mix(mix)


@pytest.mark.parametrize("method", ["narx_mlp", "vmd_rbf"])
def test_the_same_seed_gives_the_same_model_and_its_findings_reach_the_report(method):
    recipe, table = case_of("purges", method)
    trained = train(recipe, table)
    assert fit(pose(recipe, table)).assembly.graph == trained.fitted.assembly.graph
    assert "Delays by mutual information" in render_report(trained, summarise(trained))


def test_whatever_a_recipe_may_name_exists():
    assert {*PRESETS, "auto"} == set(get_args(Method))
    steps = {(key, choice) for key, choice, _ in STEPS} | {("model", model) for model in MODELS}
    steps |= {("search", search) for searches in SEARCHES.values() for search in searches}
    assert steps | {(key, "none") for key in CHOICES} >= {(k, c) for k in CHOICES for c in CHOICES[k]}


def test_a_search_that_cannot_tune_the_model_is_refused_with_the_remedy():
    with pytest.raises(InputError, match=r'stages.search = "pso" cannot tune .*"relu_net"; use grid or none'):
        train(*case_of("feedback", "narx_mlp", {"search": "pso"}))


def test_another_model_brings_its_own_search():
    findings = summarise(train(*case_of("cases", "vmd_rbf", {"model": "relu_net"}))).as_json()["findings"]
    assert 'search = "grid"' in findings["stages"]["reason"]
    assert findings["stages"]["reason"].endswith("max_delay is 0: delays, decomposition.")


@pytest.mark.parametrize("method", PRESETS)
def test_a_record_shorter_than_its_delays_is_refused_with_the_remedy(method):
    _, table = case_of("tiny series", method)
    with pytest.raises(InputError, match="shorten max_delay"):
        train(series_recipe(method, ["a", "b"], max_delay="600s"), table)
