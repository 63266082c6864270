import re
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.accuracy.acceptance import KINDS, is_accepted
from fluesense._scan import FAULT_KINDS, Grade
from fluesense.messages import said
from fluesense_trainer.pipeline.acceptance import MOST_CHANCE, objections_to
from fluesense_trainer.pipeline.chance import chance_of_lead
from fluesense_trainer.pipeline.train import train
from tests.training.plants import planted, recipe, table_of, wandering


@pytest.mark.parametrize("feedback", [False, True])
def test_noise_and_random_walks_are_refused(feedback):
    verdicts = [is_accepted(kind, feedback, seed, 600, "linear") for kind in KINDS for seed in range(7)]
    assert sum(verdicts) <= 1


@pytest.mark.parametrize("noise", [0, 5])
def test_a_spurious_regression_seldom_leads_and_a_true_one_does(noise):
    random, spurious, true = np.random.default_rng(0), [], []
    for _ in range(100):
        y, x = np.cumsum(random.normal(size=(2, 2100)), axis=1)
        y += noise * random.normal(size=2100)
        for chances, target in ((spurious, y), (true, y + 10 * x)):
            estimates = np.polyval(np.polyfit(x[:1800], target[:1800], 1), x[1800:])
            errors = estimates - target[1800:], target[:1800].mean() - target[1800:]
            chances.append(chance_of_lead(*errors, in_time_order=True, feedback=False))
    assert np.mean(np.array(spurious) <= MOST_CHANCE) <= 0.05
    assert np.mean(np.array(true) <= MOST_CHANCE) >= 0.95


def test_beating_the_last_reading_by_smoothing_it_is_not_enough():
    columns = planted() | {"y": 100 + 0.2 * np.cumsum(wandering(1, 4000, 0)) + wandering(2, 4000, 0)}
    trained = train(recipe(feedback=True), table_of(columns))
    assert trained.trial.scores()["rmse"] < 0.9 * trained.trial.scores()["baseline_rmse"]
    (objection,) = trained.objections
    assert "a smoothed reading" in objection and "Add the tags that cause y to move" in objection


def objections_after(trained, **columns):
    results = trained.trial.results.copy()
    for name, values in columns.items():
        results[name] = values
    trial = replace(trained.trial, results=results)
    objections = objections_to(trained.fitted.assembly, trained.fitted.responses, trial)
    assert not re.search("[a-z]+ [a-z]+", "".join(said(each, "zh") for each in objections))
    return objections


def test_a_model_that_is_seldom_good_is_refused_with_the_tag_and_the_period(trained):
    fault = {
        "fault_tag": trained.trial.checked_tags.index("sofa"),
        "fault_kind": FAULT_KINDS.index("outside_envelope"),
    }
    (objection,) = objections_after(trained, grade=Grade.UNCERTAIN, **fault)
    assert re.search(r"only 0% .*2026-01-02 \d\d:\d\d to .* sofa was outside", objection)


def test_the_stretch_that_spoils_a_trial_is_named(trained):
    values = trained.trial.results.value.copy()
    values[600:660] += 300
    (objection,) = objections_after(trained, value=values)
    assert str(trained.trial.table.time[600])[11:16] in objection and "exclude" in objection


def test_a_copy_of_the_target_is_dropped_or_refused():
    columns = planted()
    columns["twin"] = columns["y"] - 2 * columns["a"] + columns["b"]
    trained = train(recipe(method="linear", max_delay="0s"), table_of(columns))
    assert (
        "twin" not in trained.fitted.assembly.inputs or "twin seems to be computed" in trained.objections[0]
    )
