"""An outlet analyser that scans several probes in turn."""

import math
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from scipy.signal import lfilter

from fluesense import Sensor
from fluesense_trainer.prepare.rounds import may_scan, without_rounds
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.simulator.plant import Plant
from tests.service.loops import HOUR, MINUTE, REACTOR, ServedLoop, plant, reactor, settled_reactor, trained

RECIPE = Recipe.model_validate(REACTOR.recipe_keys)
# The probes' shares of the mean, and the scans at each.
ROUNDS = [((1.12, 0.98, 0.9), 6), ((1.1, 0.9), 4.7), ((1.2, 1.05, 0.85, 1.1, 0.8, 1.0), 12.5)]


def shares(probes, dwell, purging):
    """Through the analyser's lag. A purge holds the round up."""
    visits = (np.cumsum(purging == 0) // dwell).astype(int)
    keep = math.exp(-1 / 2)
    return 1 + lfilter([1 - keep], [1, -keep], np.take(probes, visits, mode="wrap") - 1)


def swings(run):
    return np.sqrt(np.mean((run["nox_out_true"] - 40) ** 2))


@pytest.mark.parametrize(("probes", "dwell"), ROUNDS)
def test_scanning_that_begins_after_training_costs_little(probes, dwell):
    scanning, clean = settled_reactor().branch(), settled_reactor().branch()
    factors, scans = shares(probes, dwell, np.zeros(5 * HOUR)), count()

    def scanned(row):
        return row | {"nox_out": row["nox_out"] * factors[next(scans)]}

    scanning.run(2 * HOUR, scanned), clean.run(2 * HOUR)
    run = scanning.run(3 * HOUR, scanned)
    assert run.advised().all() and run.good_but_wrong() == 0
    assert swings(run) < 1.5 * swings(clean.run(3 * HOUR))


@pytest.mark.parametrize("fault", ["zero", "scaled", "stuck", "calibration"])
@pytest.mark.parametrize("spread", [0.08, 0.2])
def test_a_scanning_analyser_that_fails_is_caught_and_comes_back(fault, spread):
    hours = 3 if fault == "stuck" else 1
    loop = reactor(f"scanning:nox_out,size={spread}").settled().branch(f"{fault}:nox_out,for={hours}h")
    during = loop.run(hours * HOUR)
    assert during.faults[-1].tag == "nox_out" and not during.advised()[-1]
    assert during.good_but_wrong() <= 3 * MINUTE
    assert loop.run(HOUR).advised()[-1]


@pytest.mark.parametrize(("probes", "dwell"), ROUNDS)
def test_a_round_that_stops_on_a_still_reading_is_stuck_within_minutes(probes, dwell):
    loop, factors = settled_reactor().branch(), iter(shares(probes, dwell, np.zeros(3 * HOUR)))
    last = loop.run(3 * HOUR, lambda row: row | {"nox_out": row["nox_out"] * next(factors)})["nox_out"][-1]
    noise = np.random.default_rng(0)
    run = loop.run(HOUR, lambda row: row | {"nox_out": noise.normal(last, 0.3)})
    assert set(run.faults[12 * MINUTE :]) == {("nox_out", "stuck")} and run.good_but_wrong() == 0


@pytest.mark.parametrize("levels", [(0, 1), (-1, 1), (1, 2)])
def test_a_cycle_that_an_input_shows_is_the_plants(levels):
    table = plant().history(2)
    side = np.arange(len(table)) // 55 % 2
    table["nox_out"][:] *= 1 + 0.3 * side
    table["top_mill"][:] = np.take(levels, side)
    assert without_rounds(RECIPE, table) is table
    assert not may_scan(RECIPE, table, "nox_out", table["nox_out"])


def test_without_dosing_every_rhythm_is_the_plants():
    table, recipe = plant("scanning:nox_out").history(1), RECIPE.model_copy(update={"dosing": None})
    assert without_rounds(recipe, table) is table and not may_scan(recipe, table, "nox_out", table["nox_out"])


def test_a_replay_gives_the_bits_of_single_scans():
    sensor = Sensor.from_bytes(REACTOR.trained.content)
    run = reactor("scanning:nox_out,at=3h,for=2h").run(9 * HOUR)
    rows = run.table().select(sensor.tags)
    replayed = sensor.replay(rows).value
    sensor.reset()
    np.testing.assert_array_equal(replayed, [sensor.scan(row).value for row in rows])


@pytest.mark.parametrize(("probes", "dwell"), ROUNDS)
@pytest.mark.parametrize("first_row", [0, 24 * HOUR])
def test_training_takes_the_pattern_out_of_a_history(probes, dwell, first_row):
    clean = plant().history(3)
    table = replace(clean, values=clean.values.copy())
    table["nox_out"][first_row:] *= shares(probes, dwell, clean["purge_out"])[first_row:]
    mended = without_rounds(RECIPE, table)
    before, after = (
        np.abs(each["nox_out"] / clean["nox_out"] - 1)[clean["purge_out"] == 0] for each in (table, mended)
    )
    assert after.mean() < before.mean() / 4 and "nox_out scans several probes" in mended.notes[-1]


@pytest.mark.parametrize("cause", [None, "slow", "wave", "an input"])
def test_training_leaves_other_rhythms_alone(cause):
    table = plant(*["slow:nox_out,size=90"] * (cause == "slow")).history(2)
    if cause == "wave":
        table["nox_out"][:] *= 1 + 0.2 * np.sin(np.arange(len(table)) * 2 * np.pi / 30)
    for name in ("nox_out", "o2") if cause == "an input" else ():
        table[name][:] *= shares(*ROUNDS[0], np.zeros(len(table)))
    assert without_rounds(RECIPE, table) is table


def test_a_model_of_a_scanning_history_still_halves_the_swings():
    history = Plant(REACTOR.number, 1, parts=["scr"], faults=["scanning:nox_out"]).history(3)
    dosing = REACTOR.recipe_keys["dosing"] | {"travel": 1.5}
    loop = ServedLoop(plant("scanning:nox_out"), trained(REACTOR.recipe_keys | {"dosing": dosing}, history))
    loop.run(2 * HOUR)
    run, unaided = loop.run(10 * HOUR), plant().history(0.5).rows(slice(2 * HOUR, None))
    assert run.advised().all() and swings(run) < 0.55 * swings(unaided)
    assert np.abs(np.diff(run["nh3"])).sum() < 1.3 * np.abs(np.diff(unaided["nh3"])).sum()


def test_the_swings_of_a_plant_under_its_own_control_are_no_round():
    sensor = Sensor.from_bytes(REACTOR.trained.content)
    rows = plant("mill-trip,every=47min").history(1).select(sensor.tags)
    for part in np.split(rows, 12):
        sensor.reset()
        taken = sensor.replay(part).reading
        assert (taken == part[:, sensor.tags.index("nox_out")])[np.isfinite(taken)].all()
