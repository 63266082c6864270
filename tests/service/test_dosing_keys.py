"""What a recipe may add to one reactor's dosing, in closed loop."""

from functools import cache

import numpy as np
import pytest

from fluesense_trainer.data.table import Table
from tests.service.loops import HOUR, MINUTE, REACTOR, ServedLoop, plant, reactor, trained

# The DCS has two meters in parallel, three oxygen probes, and the outlet in ppm.
FORMULAS = {"nh3": "nh3_1 + nh3_2", "o2": "median(o2_1, o2_2, o2_3)", "nox_out": "2.05 * outlet_ppm"}


def as_the_dcs_has_it(record):
    raw = {"nh3_1": 0.4 * record["nh3"], "nh3_2": 0.6 * record["nh3"], "outlet_ppm": record["nox_out"] / 2.05}
    return raw | {f"o2_{probe}": record["o2"] + 0.05 * (probe - 2) for probe in (1, 2, 3)}


def with_dosing(**keys):
    recipe = REACTOR.recipe_keys
    return recipe | {"dosing": recipe["dosing"] | keys}


@cache
def with_formulas_and_a_limit():
    keys = with_dosing(setpoint=50, limit=50)
    keys["tags"]["outlet_ppm"] = keys["tags"].pop("nox_out")  # the target is purged with its member
    keys["tags"] |= {name: keys["tags"].get(name, {}) | {"formula": text} for name, text in FORMULAS.items()}
    columns = {name: REACTOR.history[name] for name in REACTOR.history.names if name not in FORMULAS}
    columns |= as_the_dcs_has_it(REACTOR.history)
    return trained(keys, Table(tuple(columns), np.column_stack([*columns.values()]), REACTOR.history.time))


@cache
def with_a_balance():
    return trained(with_dosing(inlet="nox_in", gas_flow="flue_flow", gas_temp="gas_temp"), REACTOR.history)


def balanced(*faults):
    return ServedLoop(plant(*faults), with_a_balance())


def run_with_formulas(loop, scans, **failed):
    return loop.run(scans, lambda row: row | as_the_dcs_has_it(row) | failed)


def test_the_limit_holds_for_every_hour_and_leaves_little_unused():
    run = run_with_formulas(ServedLoop(plant(), with_formulas_and_a_limit()), 14 * HOUR)
    outlet = run["nox_out_unpurged"][2 * HOUR :]
    assert np.convolve(outlet, np.ones(HOUR) / HOUR, "valid").max() <= 50
    assert outlet.mean() > 48


def test_an_hour_that_began_too_high_is_made_good_in_time():
    loop = ServedLoop(plant(), with_formulas_and_a_limit())
    run_with_formulas(loop, 3 * HOUR)
    starved, flow = [], 0.93 * loop.advices["nh3"]
    for _ in range(8 * MINUTE):
        loop.advices = {"nh3": flow}
        starved += [*run_with_formulas(loop, 1)["nox_out_unpurged"]]
    rest = run_with_formulas(loop, HOUR - len(starved))["nox_out_unpurged"]
    assert max(starved) > 55 and np.mean([*starved, *rest]) <= 50


def test_a_formula_may_be_an_input_the_target_and_the_reagent():
    loop = ServedLoop(plant(), with_formulas_and_a_limit())
    assert not {*FORMULAS} & {*loop.sensor.tags} and {*FORMULAS} <= {*loop.sensor.checked_tags}
    last = run_with_formulas(loop, 2 * HOUR)
    assert last.outputs[-1].flow == pytest.approx(last["nh3"][-1], rel=1e-5) and last.advised()[-1]

    assert run_with_formulas(loop.branch(), 10 * MINUTE, o2_1=np.nan).advised().all()
    for member in ("nh3_2", "outlet_ppm"):
        (output,) = run_with_formulas(loop.branch(), 1, **{member: np.nan}).outputs
        assert output.advice is None and output.fault == (member, "missing")
    assert run_with_formulas(loop.branch(), MINUTE, outlet_ppm=2).faults[-1] == ("nox_out", "jump")


def test_probing_adds_small_moves_both_ways_and_no_offset():
    probed = ServedLoop(plant(), trained(with_dosing(probe=True), REACTOR.history)).run(12 * HOUR)
    added = (probed["nox_out_true"] - reactor().run(12 * HOUR)["nox_out_true"])[HOUR:]
    assert probed.advised()[HOUR:].all()
    assert np.mean(added > 1) > 0.2 and np.mean(added < -1) > 0.2
    assert np.abs(added).max() < 3 and abs(added.mean()) < 0.6


@pytest.mark.parametrize("strength", [0.85, 1.15])
def test_a_changed_reagent_is_tracked_and_costs_no_advice(strength):
    loop = balanced(f"strength,size={strength},over=2h")
    run = loop.run(9 * HOUR)
    assert run.advised()[HOUR:].mean() > 0.98
    assert loop.sensor.tracked["strength:nh3"] == pytest.approx(strength, abs=0.02)
    assert run["nox_out_true"][6 * HOUR :].mean() == pytest.approx(40, abs=0.5)


def test_a_sudden_rise_is_unexplained_for_some_minutes_and_a_sudden_fall_until_it_is_acknowledged():
    weaker, stronger = (balanced(f"strength,size={size},at=2h") for size in (0.85, 1.15))
    rise, fall = weaker.run(4 * HOUR), stronger.run(4 * HOUR)
    for run, holds in ((rise, False), (fall, True)):
        doubted = run.outputs[2 * HOUR + 5 * MINUTE]
        assert doubted.fault == ("nox_out", "unexplained") and "instrument_suspect" not in doubted.reasons
        assert ("feedback_suspect" in doubted.reasons) == holds
    assert rise.advised()[2 * HOUR + 20 * MINUTE :].all()
    assert not fall.advised()[2 * HOUR + 5 * MINUTE :].any() and not stronger.sensor.suspects
    stronger.sensor.acknowledge()
    assert stronger.run(2 * HOUR).advised()[20 * MINUTE :].all()


def test_a_spent_catalyst_is_said_to_be_saturated_and_a_sound_one_is_not():
    def saturated(*faults):
        run = balanced(*faults).run(12 * HOUR)
        return np.mean(["reagent_saturated" in output.reasons for output in run.outputs[9 * HOUR :]])

    assert saturated("catalyst,size=0.25") > 0.5
    assert saturated("strength,size=0.85") == 0
    assert saturated("warm") == 0


def test_it_knows_whether_it_is_followed():
    loop = balanced()
    while loop.run(1).outputs[-1].advice is None:
        pass
    assert loop.sensor.following == {"nh3": False}
    loop.run(2 * HOUR)
    assert loop.sensor.following == {"nh3": True} and loop.sensor.advice_states == {"nh3": "free"}
