"""What must not count against an instrument, and what must be forgotten."""

from dataclasses import replace
from itertools import count

import numpy as np

from tests.service.loops import HOUR, MINUTE, REACTOR, ServedLoop, plant, reactor, settled_reactor, trained


def scans_to_trust(loop):
    """After a short fault of the inlet analyser."""
    loop.run(2 * MINUTE, lambda row: row | {"nox_in": row["nox_in"] / 2})
    assert loop.sensor.suspects
    return sum("instrument_suspect" in each.reasons for each in loop.run(HOUR).outputs)


def test_a_relapse_takes_longer_to_clear_but_not_after_a_healthy_day():
    loop = settled_reactor().branch()
    first, relapse = scans_to_trust(loop), scans_to_trust(loop)
    loop.run(24 * HOUR)
    assert relapse > 1.4 * first and scans_to_trust(loop.settled()) <= first + MINUTE


def test_a_change_of_coal_during_a_purge_is_no_jump():
    loop = settled_reactor().branch()
    loop.run(4 * MINUTE, lambda row: row | {"purge_in": 1})
    after = loop.run(3 * MINUTE, lambda row: row | {"nox_in": 1.14 * row["nox_in"]})
    assert ("nox_in", "jump") not in after.faults


def test_a_verdict_from_the_run_down_does_not_outlast_the_shutdown():
    loop = reactor("shutdown,at=4h,for=6h")
    loop.run(4 * HOUR - 5 * MINUTE)
    run_down = loop.run(2 * HOUR, lambda row: row | {"nox_in": row["nox_in"] + 150})
    assert ("nox_in", "jump") in run_down.faults and not loop.sensor.suspects


def test_an_analyser_that_rests_near_nothing_in_an_overdose_is_not_stuck():
    loop = settled_reactor().branch()
    line, scans = loop.plant.lines["nh3"], count()
    line.demand = lambda *_: line.loop.base * np.interp(next(scans), [0, 20 * MINUTE], [1, 1.5])
    run = loop.run(3 * HOUR)
    assert np.median(run["nox_out"]) < 5 and ("nox_out", "stuck") not in run.faults


def test_a_switch_that_never_moved_in_training_explains_a_step_of_the_outlet():
    keys = REACTOR.recipe_keys | {"inputs": [*REACTOR.recipe_keys["inputs"], "lance"]}
    history = REACTOR.history
    values = np.column_stack([history.values, np.ones(len(history), np.float32)])
    loop = ServedLoop(
        plant(), trained(keys, replace(history, names=(*history.names, "lance"), values=values))
    )
    loop.run(3 * HOUR, lambda row: row | {"lance": 1})
    run = loop.run(8 * MINUTE, lambda row: row | {"lance": 0, "nox_out": row["nox_out"] + 40})
    assert not loop.sensor.suspects and not run.good[1 : 4 * MINUTE].any()
    assert run.faults[MINUTE] == ("lance", "outside_envelope")
