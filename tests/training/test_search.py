from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from fluesense_trainer.data.table import Table
from fluesense_trainer.identify import basis
from fluesense_trainer.identify.basis import Source, Term, find_terms, fitted_weights, term_columns
from fluesense_trainer.identify.task import Task
from fluesense_trainer.prepare.pose import pose
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.regression import stepwise
from fluesense_trainer.regression.least_squares import block_moments
from fluesense_trainer.signals import constant, real, tag

NAMES = tuple("abcdef")
SOURCES = [Source.of(name) for name in NAMES]


def problem_of(seed, rows=9000):
    """Three of six inputs that are much alike act on the target, each with its own delay and lag."""
    rng = np.random.default_rng(seed)
    x = lfilter([0.3], [1, -0.95], rng.normal(size=(rows, 6)) + rng.normal(size=(rows, 1)), axis=0)
    y = rng.normal(0, 0.05, rows)
    for column, kept in enumerate((0, 0.6, 0.9)):
        y += np.roll(lfilter([1 - kept], [1, -kept], x[:, column]), rng.integers(40))
    recipe = Recipe.model_validate({"target": "y", "inputs": NAMES, "period": "1s", "max_delay": "50s"})
    return pose(recipe, Table((*NAMES, "y"), np.column_stack([x, y]).astype(np.float32)), [])


@pytest.mark.parametrize("steps", [None, (5, 20)])
def test_columns_are_the_scan_cores_own_values(steps):
    problem = problem_of(0, 600)
    task = Task.of(problem, problem.labels, steps)
    task = task.part(np.flatnonzero(task.rows > 0))
    terms = [Term(source, lag, delay) for source in SOURCES[:2] for lag in (0, 4) for delay in (0, 7, 200)]
    expected = task.sample(task.evaluate([term.signal for term in terms]))
    np.testing.assert_allclose(term_columns(task, terms), [*expected.T, task.y], atol=1e-5)


@pytest.mark.parametrize("steps", [None, (5, 20)])
@pytest.mark.parametrize("seed", range(3))
def test_a_shortlist_finds_what_the_whole_grid_finds(monkeypatch, seed, steps):
    problem = problem_of(seed)
    task = Task.of(problem, problem.labels, steps)

    def search():
        terms = find_terms(task, SOURCES).terms
        errors = task.y - fitted_weights(task, terms) @ term_columns(task, terms)[:-1]
        return {name for term in terms for name in term.source.needs}, errors.std()

    names, error = search()
    monkeypatch.setattr(basis, "SHORTLIST_ROWS", len(task.rows))
    assert names == set("abc") and error < 1.02 * search()[1]


def test_forward_selection_takes_the_best_column_at_each_step():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 12)) @ rng.normal(size=(12, 12))
    y = x @ rng.normal(size=12) + rng.normal(size=200)
    columns, allowed, expected = np.column_stack([x, y]), np.arange(12) != 5, [3]
    for _ in range(6):
        left = [each for each in np.flatnonzero(allowed) if each not in expected]
        expected.append(min(left, key=lambda each: np.linalg.lstsq(x[:, [*expected, each]], y)[1][0]))
    assert stepwise.forward(columns.T @ columns, 7, allowed, [3])[0] == expected


def test_a_stored_signal_changes_no_result():
    plain = problem_of(0, 600)
    stored, costly = replace(plain), (tag("a") * real("b")).low_pass(5)
    stored.store(costly, {})
    signals = [costly.delayed(3) + tag("c")]
    for fills in ({}, {"a": constant(2)}):
        for name in "ac":
            ours, theirs = (each.moved(name, 1).evaluate(signals, fills) for each in (stored, plain))
            np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_columns_that_were_picked_by_chance_are_known_to_flatter():
    def optimism(seed, acts):
        rng = np.random.default_rng(seed)
        x, noise = np.cumsum(rng.normal(size=(500, 200)), axis=0), rng.normal(size=500)
        y = 3 * x[:, 0] + (noise if acts == "alone" else np.cumsum(noise))
        return stepwise.choose(block_moments(x, y), [frozenset()] * 200, 20, 0.01)[1]

    assert max(optimism(seed, "alone") for seed in range(9)) < 1.05
    assert np.mean([optimism(seed, "beside drift") for seed in range(9)]) > 1.2
