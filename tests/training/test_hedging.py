"""Unlike models share an estimate, and their disagreement widens its interval."""

import numpy as np
import pytest

from fluesense._scan import Grade
from fluesense_trainer.regression.stacking import stack
from tests.methods.records import table_of
from tests.tables.cases import StaticModel
from tests.training.plants import planted, recipe, replay, rms, trained, wandering

FREE = frozenset()


def errors_of(*sizes):
    """Models that miss the same noise, each with an error of its own."""
    noise, *own = np.random.default_rng(0).normal(size=(len(sizes) + 1, 4000))
    return noise[:, None] + np.transpose(own) * sizes


def test_a_nearly_as_good_model_shares_only_a_hedged_estimate():
    errors = errors_of(0, 0.3)
    assert stack(errors, [FREE] * 2, True).tolist() == [1, 0]
    assert stack(errors, [FREE] * 2, True, hedged=True) == pytest.approx([0.57, 0.43], abs=0.03)


def test_hedging_takes_in_neither_a_bad_model_nor_a_needless_input():
    assert stack(errors_of(0, 3), [FREE] * 2, True, hedged=True).tolist() == [1, 0]
    assert stack(errors_of(0, 0.3), [FREE, frozenset("a")], True, hedged=True).tolist() == [1, 0]


def test_inputs_that_act_only_together_are_found():
    def record(seed):
        columns = planted(seed=seed)
        c, d = wandering([seed, 7], 4000), wandering([seed, 8], 4000)
        return columns | {"c": c, "d": d, "y": columns["y"] + 6 * ((c > 0) == (d > 0))}

    sensor, summary = trained(recipe(inputs=["a", "b", "c", "d", "idle"], max_delay="150s"), record(0))
    assert summary["inputs"] == ["a", "b", "c", "d"]
    later = record(1)
    assert rms((replay(sensor, later).value - later["y"])[100:]) < 2  # 3 without them


def test_the_interval_widens_where_inputs_meet_in_a_new_way():
    rng = np.random.default_rng(0)
    a = rng.uniform(-1, 1, 800)
    b = a + rng.normal(0, 0.25, 800)
    table = table_of(a=a, b=b, y=a * b + 2 * (a - b) + rng.normal(0, 0.1, 800))
    model = StaticModel(table, period="1h", max_delay="0s")
    familiar, strange = (
        model(table_of(a=np.linspace(0.7, 0.9, 30), b=sign * np.linspace(0.7, 0.9, 30)))[-1]
        for sign in (1, -1)
    )
    assert familiar.grade == Grade.GOOD
    assert strange.upper - strange.value > 3 * (familiar.upper - familiar.value)
