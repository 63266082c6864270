"""The adviser in closed loop with a simulated absorber."""

import numpy as np
import pytest

from fluesense._scan import Block
from fluesense_trainer.simulator.upsets import parse_upset
from tests.absorber.plants import FIXED_ORDER, HOUR, PUMPS, ROTATED, Loop, sensor
from tests.gateway.sites import unpack


@pytest.mark.parametrize("design", [ROTATED, FIXED_ORDER])
def test_it_saves_power_within_the_limit_and_the_motors_rules(design):
    advised, operated = Loop(design).run(72), Loop(design).run(72, follows=False)
    assert advised.kw < 0.96 * operated.kw and advised.worst_hour < 35 and not advised.plant.refused
    for scan in range(len(advised.rows)):
        assert not (advised.switches(1, scan) and advised.switches(0, scan))  # a swap starts first


def test_a_replay_gives_the_same_advice_as_single_scans():
    loop, fresh = Loop(faults=["zero:so2_out,at=9h,for=20min"]).run(24), sensor()
    replayed = fresh.replay(np.column_stack([loop.column(name) for name in fresh.tags]))
    stepped = np.array([list(each.advices.values()) for each in loop.outputs], float)
    assert np.array_equal(replayed.advices, stepped, equal_nan=True) and fresh.state() == loop.sensor.state()


@pytest.mark.parametrize("pump", ["pump_a", "pump_b"])
def test_a_trip_of_a_pump_that_never_switched_is_answered_in_the_same_scan(pump):
    loop = Loop(FIXED_ORDER, faults=[f"pump-trip:{pump},at=7h"]).run(6.9, follows=False)
    loop.run(1, follows=False, until=lambda: not loop.rows[-1][pump])
    assert loop.plant.settled_outlet({}) > 35 > loop.plant.settled_outlet(loop.advices)
    assert loop.advices[pump] == 0
    loop.run(1)
    after = [(each, row["so2_out"]) for each, row in zip(loop.outputs, loop.rows, strict=True)][-HOUR:]
    assert all(each.quality == "good" for each, _ in after)
    assert all(abs(each.value - reading) < 2 * (each.upper - each.value) for each, reading in after[:10])


def test_a_pump_that_stopped_against_the_advice_is_the_last_choice():
    loop = Loop().run(3)
    pump = next(name for name in PUMPS if loop.rows[-1][name])  # the cheapest
    loop.plant.motors[pump].switch(loop.plant.time_s)
    loop.advices[pump] = 0
    assert not loop.run(6).column(pump)[-6 * HOUR :].any()


def test_an_unavailable_pump_is_never_started():
    out = ["pump-trip:pump_a,at=1h,for=3d", "pump-trip:pump_b,at=1h,for=3d"]
    loop = Loop(faults=out).run(48)
    assert not any({"pump_a", "pump_b"} & {*loop.switches(1, scan)} for scan in range(2 * HOUR, 48 * HOUR))


def test_ignored_advice_is_steady_and_right_for_the_pumps_that_run():
    loop, wrong = Loop(), []

    def judge():
        if loop.advices["ph"] is not None and loop.switches(0):
            wrong.append(loop.plant.settled_outlet(loop.advices | {"ph": loop.plant.tower.ph}) > 35)

    loop.run(72, follows=False, until=judge)
    advised = np.array([[each.advices[name] for name in PUMPS] for each in loop.outputs[HOUR:]], float)
    assert len(wrong) > 10 * HOUR and np.mean(wrong) < 0.01
    assert (np.abs(np.diff(advised, axis=0)).sum(axis=1) > 0).sum() < 3 * 24


@pytest.mark.parametrize("fault", ["zero", "scaled", "frozen", "missing", "leak"])
def test_a_low_or_lost_analyser_stops_no_pump_that_is_needed(fault):
    loop, unsafe = Loop().run(8), []
    loop.plant.instruments.add(parse_upset(f"{fault}:so2_out,at=8h,for=8h"))
    loop.run(
        8, until=lambda: unsafe.extend(loop.plant.settled_outlet({name: 0}) for name in loop.switches(0))
    )
    assert max(unsafe, default=0) < 35


def test_a_standing_stop_is_withdrawn_while_a_reading_is_in_doubt():
    loop = Loop()
    loop.run(48, follows=False, until=lambda: loop.switches(0))
    assert loop.switches(0)
    loop.run(1 / HOUR, follows=False, told=lambda row: row | {"so2_out": None})
    loop.run(4 / HOUR, follows=False)
    assert not any(loop.switches(0, scan) for scan in range(-4, 0))


def test_an_unknown_timer_allows_a_start_and_no_stop():
    loop = Loop().run(2)
    assert not any(loop.switches(0, scan) for scan in range(2 * HOUR))
    assert Loop(faults=["pump-trip:pump_a,at=30min", "pump-trip:pump_b,at=30min"]).run(0.7).rows[-1]["pump_e"]


def test_the_timers_outlast_a_pause():
    loop = Loop()
    loop.run(48, until=lambda: loop.switches(0))
    (stopped,) = loop.switches(0)
    loop.run(10 / HOUR)
    loop.sensor.forget(600)
    loop.run(1 / HOUR)
    pumps = {pump.tag: pump for pump in loop.sensor.absorber.pumps}
    assert pumps[stopped].wait_s == 1800 - 1200
    assert {pump.wait_s for pump in pumps.values() if pump.running} == {7200}


def test_missed_scans_count_on_the_timers():
    model = Loop().run(1).sensor
    model.skip(25)
    assert max(pump.wait_s for pump in model.absorber.pumps) == 7200 - 84 * 60


def test_ph_stays_in_its_range_and_goes_down_while_the_limestone_is_blinded():
    loop = Loop(faults=["blinding,at=20h"]).run(20)
    assert loop.advices["ph"] == 5.7 and not loop.sensor.absorber.blinded
    assert loop.run(3).sensor.absorber.blinded
    advised = np.array([each.advices["ph"] for each in loop.run(21).outputs], float)
    assert (
        5.2 <= np.nanmin(advised) < 5.4
        and np.nanmax(advised) == 5.7
        and np.nanmax(np.abs(np.diff(advised))) < 0.051
    )
    assert not loop.sensor.absorber.blinded and advised[-1] > 5.5


def test_a_block_with_no_advice_shows_its_pump_as_it_is():
    loop, blocks = Loop().run(1 / HOUR), [Block(reagent=place) for place in range(5)]
    for block in blocks:
        block.encode(loop.outputs[0], 1)
    shown = [unpack(block.registers()) for block in blocks]
    assert [(each.advice, each.usable) for each in shown] == [(loop.rows[0][name], 0) for name in PUMPS]
