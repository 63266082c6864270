"""One reactor in closed loop, while an instrument fails and recovers."""

import numpy as np
import pytest

from fluesense import Sensor
from fluesense_trainer.simulator.follower import Warnings
from fluesense_trainer.simulator.plant import Plant
from tests.service.loops import HOUR, MINUTE, REACTOR, ServedLoop, predicted, reactor, settled_reactor
from tests.support import ROOT

OFFSETS = {"nox_out": 25, "nox_in": 150, "nh3": 40, "load": 120, "flue_flow": 300, "o2": 2}
VITAL = ("nox_out", "nh3")


def fault_of(tag, upset, hours=1):
    return f"{upset}:{tag},for={hours}h" + f",size={OFFSETS[tag]}" * (upset == "offset")


def recalibrated(row):
    return row | {"nox_out": row["nox_out"] + 20}


@pytest.mark.parametrize("tag", OFFSETS)
@pytest.mark.parametrize(("upset", "kind"), [("stuck", "stuck"), ("offset", "jump"), ("scaled", "jump")])
def test_a_fault_is_named_and_its_end_is_noticed(tag, upset, kind):
    hours = 3 if (upset, tag) == ("stuck", "nox_out") else 1  # the advice holds the outlet nearly as still
    loop = settled_reactor().branch(fault_of(tag, upset, hours))
    during = loop.run(hours * HOUR)
    assert loop.sensor.suspects == ((tag, kind),)
    assert during.faults[-1] == (tag, kind) and "instrument_suspect" in during.outputs[-1].reasons
    assert kind == "stuck" or during.faults[3] == (tag, kind)
    assert during.good_but_wrong() <= 3 * MINUTE * (kind == "stuck")  # only a move can show it
    # The others have stand-ins.
    assert not during.advised()[-1] if tag in VITAL else during.advised().all()

    after = loop.run(30 * MINUTE)
    assert tag not in dict(loop.sensor.suspects)
    assert after.advised()[-1] and after.good_but_wrong() == 0


@pytest.mark.parametrize("tag", ["nox_out", "nox_in", "nh3", "load", "flue_flow"])
def test_a_missing_reading_is_named_and_is_never_good(tag):
    loop = settled_reactor().branch(fault_of(tag, "missing"))
    during = loop.run(HOUR)
    assert set(during.faults[1:]) == {(tag, "missing")}
    assert not during.good[1:].any() and not during.advised()[1:].any()
    assert loop.run(30 * MINUTE).advised()[-1]


@pytest.mark.parametrize("tag", OFFSETS)
def test_spikes_cost_no_advice_and_do_not_reach_the_outlet(tag):
    spiked, clean = (settled_reactor().branch(*each).run(HOUR) for each in ([f"spike:{tag},every=7min"], []))
    assert (spiked[tag][1] != clean[tag][1]) and spiked.advised().all()
    assert np.abs(spiked["nox_out_true"] - clean["nox_out_true"]).max() < 3


@pytest.mark.parametrize("before", [[0.5, 1], [0.5, 1, 0.5, 1], [None] * 4 * MINUTE])
def test_an_inlet_analyser_that_changes_its_range_unseen_is_named(before):
    """It chatters first, or makes the change in a purge."""
    loop = settled_reactor().branch()
    for share in [*before, *[0.5] * 2 * MINUTE]:
        loop.run(1, lambda row, by=share: row | ({"nox_in": row["nox_in"] * by} if by else {"purge_in": 1}))
    assert loop.sensor.suspects == (("nox_in", "jump"),)


def test_an_analyser_that_jumps_is_bridged_and_teaches_the_controller_nothing():
    faulty, clean = (settled_reactor().branch(*each).run(14 * MINUTE) for each in (["zero:nox_out"], []))
    assert faulty.advised().all()
    assert np.abs(faulty["nox_out_true"] - clean["nox_out_true"]).max() < 5


def test_a_recalibrated_analyser_stays_suspect_until_it_is_acknowledged():
    loop = settled_reactor().branch()
    assert not loop.run(3 * HOUR, recalibrated).advised()[20 * MINUTE :].any()
    assert loop.sensor.suspects == (("nox_out", "jump"),)
    loop.sensor.acknowledge()
    after = loop.run(2 * HOUR, recalibrated)
    assert not loop.sensor.suspects and after.advised()[10 * MINUTE :].all()
    assert after["nox_out"][HOUR:].mean() == pytest.approx(40, abs=1)


@pytest.mark.parametrize("tag", VITAL)
def test_the_mass_balance_clears_an_instrument_whose_witness_has_lost_the_level(tag):
    """It drifts away unnoticed, and is then put right in one step, which is the only jump to be seen."""
    loop = settled_reactor().branch()
    shares = iter(np.linspace(1, {"nox_out": 1.5, "nh3": 1.35}[tag], 12 * MINUTE))
    loop.run(12 * MINUTE, lambda row: row | {tag: row[tag] * next(shares)})
    assert (tag, "jump") in loop.run(2 * MINUTE).faults
    assert loop.run(2 * HOUR).advised()[-1] and not loop.sensor.suspects


@pytest.mark.parametrize(
    ("fault", "warnings"),
    [("frozen:nox_out", (True, False)), ("zero:nox_in", (False, True)), ("scaled:nh3", (False, False))],
)
def test_the_plc_is_told_which_of_its_analysers_to_do_without(fault, warnings):
    last = settled_reactor().branch(fault).run(5 * MINUTE).outputs[-1]
    assert "instrument_suspect" in last.reasons and Warnings.of(last.bits) == warnings


@pytest.mark.parametrize("restart", ["outage", "forgotten"])
def test_an_analyser_that_is_suspect_through_a_restart_is_never_good_and_still_comes_back(restart):
    loop = settled_reactor().branch("offset:nox_out,size=25,for=90min")
    loop.run(MINUTE)
    loop.sensor.forget() if restart == "forgotten" else loop.run(5 * MINUTE, lambda row: {})
    assert not loop.run(80 * MINUTE).good.any()
    after = loop.run(HOUR)
    assert after.advised()[-1] and after.good_but_wrong() == 0


def test_a_flow_that_the_plc_holds_back_is_no_fault_of_its_meter():
    loop = settled_reactor().branch()
    line, held = loop.plant.lines["nh3"], loop.run(MINUTE)["nh3"].mean() - 3
    line.demand = lambda *_: held
    assert not any("instrument_suspect" in each.reasons for each in loop.run(15 * MINUTE).outputs)
    del line.demand
    after = loop.run(12 * MINUTE)
    assert after.advised()[-1] and not any("warming_up" in each.reasons for each in after.outputs)


def test_an_acknowledgement_does_not_excuse_the_next_fault():
    loop = settled_reactor().branch()
    loop.run(2 * MINUTE, recalibrated)
    loop.sensor.acknowledge()
    loop.run(5 * MINUTE, recalibrated)
    assert loop.run(MINUTE, lambda row: row | {"nox_out": row["nox_out"] + 60}).faults[-1] == (
        "nox_out",
        "jump",
    )


@pytest.mark.parametrize("fault", ["scaled:nox_out", "scaled:nox_in", "stuck:nh3", "scaled:load"])
def test_a_state_saved_in_any_scan_of_a_fault_carries_on_with_the_same_bits(fault):
    sensor = Sensor.from_bytes(REACTOR.trained.content)
    rows = reactor(f"{fault},at=90min,for=30min").run(3 * HOUR).table().select(sensor.tags)
    whole = sensor.replay(rows)
    assert fault.partition(":")[2] == sensor.checked_tags[whole.fault_tag[2 * HOUR - 1]]
    sensor.reset()
    parts = []
    for chunk in np.split(rows, range(89 * MINUTE, 125 * MINUTE)):
        state, sensor = sensor.state(), sensor.twin()
        sensor.restore(state)
        parts.append(sensor.replay(chunk).tobytes())
    assert b"".join(parts) == whole.tobytes()


def test_predict_names_what_the_running_sensor_named(tmp_path):
    run = reactor("scaled:nox_out,at=90min,for=30min", "stuck:nh3,at=3h,for=1h").run(4 * HOUR)
    written = predicted(tmp_path, REACTOR.trained.content, run.table())
    named = written.select("fault_tag", "fault_kind").rows()
    assert (named[2 * HOUR - 1], named[-1]) == (("nox_out", "jump"), ("nh3", "stuck"))
    assert (written["advice"].is_not_null().to_numpy() == run.advised()).mean() > 0.99


@pytest.mark.parametrize("scans_into_the_purge", [-30, 3, 20])
def test_a_released_model_tells_its_outlet_jumping_from_a_purge_of_the_inlet(scans_into_the_purge):
    content = (ROOT / "tests/released/v1/dosing.onnx").read_bytes()
    loop = ServedLoop(Plant(0, 3, parts=["scr"], step_tests=False), content)
    healthy = loop.branch().run(4 * HOUR)
    assert healthy.advised()[HOUR:].all()
    loop.run(int(np.flatnonzero(np.diff(healthy["purge_in"]) > 0)[1]) + scans_into_the_purge)
    faulty = loop.run(HOUR, lambda row: row | {"nox_out": row["nox_out"] + 150})
    assert set(faulty.faults[2:]) == {("nox_out", "jump")}
    assert faulty.good_but_wrong() == 0 and not faulty.advised()[-1]
