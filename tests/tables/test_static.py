"""`auto` without delays or feedback."""

import numpy as np
import pytest

from fluesense._scan import Grade
from fluesense_trainer import threads
from fluesense_trainer.pipeline.split import split
from fluesense_trainer.prepare.problem import runs_in_time
from fluesense_trainer.recipe import Recipe
from tests.methods.records import table_of
from tests.tables.cases import StaticModel


def cases(rows, law, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    a, b, useless = rng.uniform(1, 3, (3, rows))
    return table_of(a=a, b=b, useless=useless, copy=5 - a, y=law(a, b) + rng.normal(0, noise, rows))


def line(a, b):
    return 2 * a - b


def wave(a, b):
    return np.sin(3 * a) * b


def test_a_straight_law_gets_a_line_of_the_inputs_that_matter():
    model = StaticModel(cases(200, line))
    assert model.design.family == "the 2-feature linear model"
    assert model.inputs == ["a", "b"]
    assert "repeats a" in model.design.dropped["copy"]


def test_an_input_that_only_several_others_replace_stays():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 300))
    total = a + b + rng.normal(0, 0.05, 300)
    assert "total" in StaticModel(table_of(total=total, a=a, b=b, y=total + rng.normal(0, 0.1, 300))).inputs


def test_a_curved_law_is_learnt_with_an_honest_interval():
    model, unseen = StaticModel(cases(200, wave)), cases(2000, wave, seed=1)
    results = model(unseen)
    assert model.rmse(unseen) < 0.13
    assert 0.85 < np.mean((results.lower <= unseen["y"]) & (unseen["y"] <= results.upper)) < 0.96


def test_many_rows_of_a_stepped_law_get_trees():
    def steps(a, b):
        return np.round(3 * a) % 2 + np.round(2 * b) % 2

    model = StaticModel(cases(2600, steps), inputs=["a", "b"])
    assert "boosted trees" in model.design.family
    assert model.rmse(cases(1000, steps, seed=1)) < 0.2


def test_gross_errors_are_left_out():
    table = cases(200, line)
    table["y"][::40] += 30
    model = StaticModel(table)
    assert sum(model.design.left_out.values()) == 5
    assert model.rmse(cases(500, line, noise=0, seed=1)) < 0.04


@pytest.mark.parametrize(("rows", "keys"), [(15, {}), (120, {}), (400, {"period": "1h", "max_delay": "0s"})])
def test_noise_gets_the_mean(rows, keys):
    assert StaticModel(cases(rows, lambda a, b: 0 * a, noise=1), **keys).design.family == "the mean"


@pytest.mark.parametrize("law", [wave, lambda a, b: b - a, lambda a, b: np.exp(a) * b])
def test_an_effect_holds_whatever_the_data_say(law):
    model = StaticModel(cases(150, law), inputs=["a", "b"], tags={"a": {"effect": "positive"}})
    a, b = np.meshgrid(np.linspace(0.7, 3.3, 200), np.linspace(0.7, 3.3, 30))
    values = model(table_of(a=a.ravel(), b=b.ravel())).value.reshape(a.shape)
    assert np.diff(values).min() > -1e-4


def test_the_file_is_the_same_on_any_number_of_cores(monkeypatch):
    first = StaticModel(cases(120, wave)).content
    monkeypatch.setattr(threads, "cores", lambda: 5)
    assert StaticModel(cases(120, wave)).content == first


def balanced(rows, seed):
    """A total that is metered apart from its two parts, and a loss that shows only in the difference."""
    rng = np.random.default_rng(seed)
    a, b, loss = rng.uniform(1, 3, (3, rows))
    y = a + 0.3 * np.sin(3 * b) + loss + rng.normal(0, 0.1, rows)
    return table_of(a=a, b=b, total=a + b - 0.1 * loss, y=y)


def test_inputs_that_break_their_relation_are_uncertain():
    model = StaticModel(balanced(3000, 0))
    assert np.mean(model(balanced(2000, 1)).grade == Grade.GOOD) > 0.99
    familiar = model.sensor.step({"a": 2, "b": 2, "total": 3.8})
    strange = [model.sensor.step({"a": 2, "b": 2, "total": total}) for total in (3.4, 3.2, 3.0)]
    assert familiar.quality == "good"
    assert all((each.quality, each.reasons) == ("uncertain", ("outside_envelope",)) for each in strange)


def test_a_recording_with_no_period_is_split_in_time():
    rng = np.random.default_rng(0)
    recipe = Recipe(target="y", inputs=["a", "b"])
    a, b = rng.normal(size=(2, 3000)).cumsum(axis=1)
    assert runs_in_time(recipe, recording := table_of(a=a, b=b, y=np.arange(3000)))
    assert split(recipe, recording).learning["y"].max() < 2600
    assert not runs_in_time(recipe, recording.rows(rng.permutation(3000)))
    grid = np.mgrid[:30, :100].reshape(2, -1)
    assert not runs_in_time(recipe, table_of(a=grid[0], b=grid[1], y=a))
