"""Starts, outages, a stopped PLC and a shutdown; and a model with no analyser to correct it."""

from functools import cache

import numpy as np
import pytest

from fluesense import Sensor
from fluesense._scan import Bit, Grade
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.simulator.upsets import parse_upset
from tests.dosing import kiln
from tests.service.loops import (
    HOUR,
    MINUTE,
    REACTOR,
    ServedLoop,
    demo_keys,
    plant,
    reactor,
    settled_reactor,
    trained,
)


@cache
def without_feedback():
    """Load, coal and air all but repeat each other."""
    return trained(demo_keys("inlet") | {"feedback": False, "horizon": "0s"}, REACTOR.history)


def test_a_stopped_plc_is_caught_within_a_minute_with_no_heartbeat():
    loop = settled_reactor().branch("plc-stop,for=20min")
    stopped = loop.run(20 * MINUTE)
    assert not stopped.good[MINUTE:].any()
    assert {fault.kind for fault in stopped.faults[MINUTE + 1 :]} == {"device_stopped"}
    after = loop.run(30 * MINUTE)
    assert after.advised()[-1] and after.good_but_wrong() == 0 and not loop.sensor.suspects


def test_a_brief_drop_of_the_link_costs_only_its_own_scans():
    run = settled_reactor().branch("link-drop,for=70s").run(HOUR)
    assert np.flatnonzero(~run.advised()).tolist() == [*range(1, 8)]


def test_a_short_gap_leaves_little_trace_in_the_estimate():
    sensor = Sensor.from_bytes(REACTOR.trained.content)
    rows = plant().history(1).select(sensor.tags)
    unbroken, place = sensor.replay(rows), np.arange(len(rows)) % 200
    rows[place >= 194] = np.nan
    sensor.reset()
    broken = sensor.replay(rows)
    apart = np.abs(broken.value - unbroken.value) / (unbroken.upper - unbroken.value)
    assert np.mean(apart[(place < 20) & (broken.grade == Grade.GOOD)] > 1) < 0.01
    sensor.reset()
    np.testing.assert_array_equal(broken.value, [sensor.scan(row).value for row in rows])


def test_a_fault_that_begins_in_a_gap_is_not_smoothed_over():
    loop = settled_reactor().branch("offset:nox_out,size=25")
    loop.run(7, lambda row: {})
    after = loop.run(3)  # nobody saw how fast it stepped
    assert after.faults[-1] == ("nox_out", "unexplained") and not after.good[-1]


def test_a_shutdown_inhibits_the_sensor_and_teaches_it_nothing():
    loop = reactor("shutdown,at=4h,for=6h")
    loop.run(5 * HOUR)
    misled = loop.branch()
    cold = loop.run(4 * HOUR).outputs
    assert all(each.quality == "bad" and "inhibited" in each.reasons and each.advice is None for each in cold)
    misled.run(4 * HOUR, lambda row: row | {"nox_out": row["nox_out"] + 60, "nox_in": row["nox_in"] + 200})

    restart = loop.run(4 * HOUR)
    np.testing.assert_allclose(
        misled.run(4 * HOUR).values[restart.good], restart.values[restart.good], atol=0.1
    )
    assert restart.good_but_wrong() == 0 and restart.advised()[2 * HOUR :].all() and not loop.sensor.suspects
    assert loop.run(2 * HOUR)["nox_out_true"].mean() == pytest.approx(40, abs=1)


def test_a_hold_soon_after_a_shutdown_shows_nothing_of_the_start_up():
    loop = reactor("shutdown,at=2h,for=3h")
    loop.run(5 * HOUR)
    assert any(loop.run(MINUTE).good[-1] for _ in range(120))
    for _ in range(4):
        loop.run(5 * MINUTE)
        held = loop.branch().run(10 * MINUTE, lambda row: row | {"purge_out": 1})
        assert held.good_but_wrong() == 0


@pytest.mark.parametrize("model", [lambda: REACTOR.trained.content, without_feedback], ids=["dosing", "open"])
@pytest.mark.parametrize("outage", [None, 40, 400])
def test_good_rows_after_a_start_or_an_outage_agree_with_an_unbroken_replay(model, outage):
    sensor = Sensor.from_bytes(model())
    rows = plant().history(1).select(sensor.tags)
    unbroken = sensor.replay(rows)
    for start in range(1000, len(rows) - HOUR, 330):
        sensor.reset()
        if outage:
            sensor.replay(rows[start - outage - 600 : start - outage])
            sensor.replay(np.full((outage, len(sensor.tags)), np.nan))
        results, expected = sensor.replay(rows[start : start + HOUR]), unbroken[start : start + HOUR]
        good = results.grade == Grade.GOOD
        assert good[: 30 * MINUTE].any()
        assert (np.abs(results.value - expected.value) <= (results.upper - results.lower) / 2)[good].all()


@pytest.mark.parametrize("tag", ["load", "coal", "air"])
def test_inputs_that_move_together_get_no_gains_that_cancel(tag):
    """The largest effect that one of them could have alone is that of all three together."""
    sensor = Sensor.from_bytes(without_feedback())
    rows = plant().history(0.1).select(sensor.tags)

    def mean_with(names):
        sensor.reset()
        return np.nanmean(sensor.replay(rows * [1 + 0.01 * (name in names) for name in sensor.tags]).value)

    together = mean_with(["load", "coal", "air"]) - mean_with([])
    assert abs(mean_with([tag]) - mean_with([])) < 2 * abs(together)


@pytest.mark.parametrize("fault", ["stuck", "frozen", "scaled"])
@pytest.mark.parametrize("tag", ["load", "coal", "air"])
def test_without_feedback_a_failed_input_is_named_and_never_good_and_wrong(tag, fault):
    loop = ServedLoop(plant(), without_feedback()).settled()
    faulty, healthy = loop.branch(f"{fault}:{tag},for=6h").run(6 * HOUR), loop.run(6 * HOUR)
    assert healthy.good.all() and np.ptp(healthy["load"]) > 100
    assert np.abs(faulty.values - healthy.values)[faulty.good].max() < 25
    assert faulty.faults[-1].tag == tag


def test_without_feedback_an_input_with_no_peers_is_stuck_once_it_rests_far_longer_than_ever():
    inputs, hold = (
        ["feed", "gas", "oxygen", "burner", "outdoors"],
        {"hold_when": "raw_cal", "recovery": "45s"},
    )
    recipe = kiln.recipe(target="raw", inputs=inputs, tags={"raw": hold}, feedback=False, dosing=None)
    sensor = Sensor.from_bytes(train(recipe, kiln.Kiln(3).run(48)).content)
    later = kiln.Kiln(103, faults=(parse_upset("stuck:oxygen,at=20h,for=2h"),)).run(24)
    results = sensor.replay(later.select(sensor.tags))
    hours = np.flatnonzero(results.bits & Bit.INSTRUMENT_SUSPECT) * 15 / 3600
    assert 20 < hours.min() < 21 and 22 < hours.max() < 22.5
    assert sensor.checked_tags[results.fault_tag[round(21.5 * 240)]] == "oxygen"


def test_the_bridge_runs_out_in_the_scan_in_which_the_advice_ends():
    loop, left = settled_reactor().branch(), []
    assert not loop.sensor.bridge_scans
    while loop.run(1, lambda row: row | {"purge_out": 1.0}).advised()[-1]:
        left.append(loop.sensor.bridge_scans["nox_out"])
    assert len(left) > 5 * MINUTE and left == list(range(len(left)))[::-1]
