"""The accuracy benchmarks read what they say, and flatter nobody."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.accuracy import ablation, generated
from benchmarks.accuracy.tasks import TASKS, cut, shares
from fluesense._scan import Grade
from tests.support import data_set

SYSTEMS = {name: (recipe, table) for name, recipe, table in generated.systems()}


@pytest.mark.parametrize(
    ("name", "folder", "rows", "first_target"),
    [
        ("engine-ahead", "engine-nox", 17_670, -1.64587996),
        ("air", "air-nox", 9357, 166),
        ("glass-furnace", "glass-furnace", 1247, 0.054008),
        ("tower", "tower", 253, 32.5026),
        ("digester", "digester", 301, 23.1),
        ("heater-ahead", "heater", 14_400, 24.44),
    ],
)
def test_a_record_is_read_whole_and_only_its_last_rows_are_scored(name, folder, rows, first_target):
    task = TASKS[name]
    (split,) = task.splits(data_set(folder).parent)
    assert (len(split.train), len(split.test)) == (int(0.7 * rows), rows)
    assert split.test[task.recipe.target][0] == pytest.approx(first_target)
    assert np.isnan(split.truths[""][: len(split.train)]).all()
    assert not (split.test.values == -200).any()


def test_coverage_counts_only_good_rows():
    values = np.array([1, 1, 1, np.nan, 1])
    grades = [Grade.GOOD, Grade.GOOD, Grade.UNCERTAIN, Grade.BAD, Grade.GOOD]
    results = np.rec.fromarrays([values, values - 1, values + 1, grades], names="value,lower,upper,grade")
    assert shares(results, np.array([1.5, 3, 1, 1, np.nan])) == (0.75, 0.5, 0.5)


@pytest.mark.parametrize("stage", ablation.STAGES)
def test_each_ablated_stage_is_still_in_the_trainer(stage):
    assert all(callable(getattr(module, name)) for module, name, _ in ablation.STAGES[stage])


def test_only_a_stage_that_acts_is_ablated():
    recipe, table = SYSTEMS["fouling"]
    found = ablation.ablated(
        recipe, cut(recipe, table.rows(slice(800))), ["Self-tuning", "Drift-widened intervals"]
    )
    ((widened, plain),) = found.values()
    assert widened.rmse == plain.rmse
    assert widened.coverage > plain.coverage


@pytest.mark.parametrize("horizon", ["0s", "5min"])
def test_a_peer_sees_neither_the_answer_nor_the_future(horizon):
    peers = pytest.importorskip("benchmarks.accuracy.peers", reason="needs the extra `peers`")
    recipe, table = SYSTEMS["tanks-ahead"]
    recipe = recipe.model_validate(recipe.model_dump(exclude_unset=True) | {"horizon": horizon})
    split, row = cut(recipe, table), 1000
    spoilt = replace(table, values=table.values.copy())
    spoilt.values[row + 1 :] = spoilt.values[row + recipe.horizon_scans, -1] = 99
    both = [peers.PeerSplit(recipe, each) for each in (split, replace(split, test=spoilt))]
    clean, changed = (each.estimates("Ridge", each.tuned("Ridge")) for each in both)
    np.testing.assert_array_equal(clean[: row + 1], changed[: row + 1])
    assert (clean[row + 2 :] != changed[row + 2 :]).all()
