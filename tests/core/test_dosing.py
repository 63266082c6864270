"""The filter and the planner, against their oracles."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import least_squares, lsq_linear

from fluesense._scan import MAX_SPANS, filtered, least_in_box, planned
from fluesense.model.advice import Advice, Control, Reactor, Reagent, Stack, Terms
from fluesense_trainer.signals import compile_program, constant
from tests.core import dosing_oracle as oracle

PAST, SPANS = (3, 2), (1, 2, 3, 5, 8, 13)
TERMS = len(Terms._fields) + 2 * (1 + len(PAST) + len(SPANS))
NOISES = {"reading_noise": 0.5, "feed_noise": 1.5, "strength_noise": 0.002, "probe_rate": 0.3}
LINEAR = Reactor(linear=True, inlet=150, feed=2, capacity=6, capacity_by_gas=-0.5, **NOISES)
BALANCE = Reactor(
    **{
        "inlet": 300,
        "stored": 0.8,
        "feed": 3.6,
        "capacity": 900,
        "potential": 3.6,
        "waste": 8,
        "waste_order": 1.4,
    },
    **{"capacity_by_heat": -0.4, "potential_by_gas": -0.4, "potential_by_heat": 0.1, "waste_by_gas": 0.3},
    **{"waste_by_heat": 0.2, "waste_by_inlet": 0.5, "grid_rate": 0.4, "probe_fading": 0.99},
    **{"probe_noise": 0.004, "activity_noise": 0.008, "drift_fading": 0.999},
    **NOISES,
)
STACK = Stack(dead_scans=7, rate=0.5, offset=1.5, noise=2, offset_noise=0.05)


def control(reactor, weight=1.0):
    terms = compile_program([constant(0)] * TERMS, ())
    shape = {"past_spans": PAST, "spans": SPANS, "range": (0, 200), "max_step": 5}
    return Control(terms=terms, reactor=reactor, price=2, supply_rate=0.2, weight=weight, **shape)


def swell(random, rows, level, size):
    return np.float32(level + size * np.sin(np.arange(rows) / random.uniform(10, 40) + random.uniform(0, 6)))


@pytest.mark.parametrize(
    ("controls", "stack"),
    [
        ([control(BALANCE)], None),
        ([control(LINEAR)], None),
        ([control(BALANCE, 0.45), control(BALANCE, 0.6)], STACK),
    ],
)
def test_the_filter_is_its_oracle_through_purges(controls, stack):
    random, rows = np.random.default_rng(0), 300
    levels = {"reading": (40, 6), "flow": (75, 5), "heat": (0, 0.5), "inlet": (300, 15), "gas": (1, 0.05)}
    places = {name: place for place, name in enumerate([*Terms._fields, "inlet", "gas"])}
    terms = np.zeros((rows, len(controls), TERMS), np.float32)
    for side in range(len(controls)):
        for name, each in levels.items():
            terms[:, side, places[name]] = swell(random, rows, *each)
    target = swell(random, rows, 43, 5).astype(float)
    terms[100:130, 0, places["reading"]] = target[120:160] = np.nan
    named = [
        [SimpleNamespace(**{name: float(each[places[name]]) for name in levels}) for each in row]
        for row in terms
    ]

    found = filtered(Advice(reagents=[Reagent(input="a")], stack=stack), controls, terms, target, 10)
    expected = oracle.Filter(controls, stack, named[0])
    for row, reading, got in zip(named, target, found, strict=True):
        expected.step(row, reading)
        assert np.allclose(got, np.vstack([expected.x, expected.P]), rtol=1e-7, atol=1e-10)


def situation(reactor, seed, **changes):
    random = np.random.default_rng(seed)
    stored = -40 if reactor.linear else random.uniform(0.6, 1.3)
    outset = {"reactor": {"stored": stored, "strength": 0.7 if reactor.linear else 0.03, "activity": -0.05}}
    outset |= {"probe_error": 0.02, "heat": 0.3, "flow": 74, "grid": 72, "aim": 40, "last": 75}
    forecast = np.column_stack([swell(random, len(SPANS), *each) for each in ((300, 30), (1, 0.05))])
    return control(reactor), outset | {"low": 0, "high": 200, "max_step": 5} | changes, forecast


@pytest.mark.parametrize("reactor", [BALANCE, LINEAR])
@pytest.mark.parametrize("limits", [{}, {"max_step": 0.2}, {"low": 73, "high": 77}, {"high": 60}])
def test_the_plan_is_its_oracle(reactor, limits):
    for seed in range(4):
        side, outset, forecast = situation(reactor, seed, **limits)
        expected = oracle.plan(side, outset, forecast.astype(float), 3)
        assert planned(side, outset, forecast, 3) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_a_few_scans_bring_the_plan_near_the_least_cost(seed):
    side, outset, forecast = situation(BALANCE, seed)

    def misses(demands):
        return oracle.residuals(side, outset, forecast.astype(float), demands)[0]

    least = least_squares(misses, np.full(len(SPANS), 75.0), bounds=oracle.bounds(side, outset))
    assert np.sum(misses(planned(side, outset, forecast, 4)) ** 2) / 2 < 1.05 * least.cost


def test_the_least_in_a_box_is_scipys():
    random = np.random.default_rng(0)
    for size in random.integers(1, MAX_SPANS + 1, 200):
        matrix, wanted = random.normal(size=(size + 3, size)).cumsum(axis=1), 3 * random.normal(size=size + 3)
        low = random.normal(-0.5, 0.5, size)
        high = low + random.uniform(0.01, 2, size)
        expected = lsq_linear(matrix, wanted, (low, high), "bvls", tol=1e-14, max_iter=500).x
        assert least_in_box(matrix.T @ matrix, -matrix.T @ wanted, low, high) == pytest.approx(
            expected, abs=1e-7
        )
