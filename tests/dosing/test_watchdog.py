"""A plant that is no longer the one of training gets its own control back."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

from benchmarks.scorecard.models import trained_model
from benchmarks.scorecard.rigs import drawn_rig
from benchmarks.scorecard.runs import HOUR
from fluesense._scan import Bit
from fluesense_trainer.simulator.tuning import with_lines

RIG = drawn_rig(20)


def slower_before_the_meter(line):
    return replace(
        line, valve_lag_s=line.valve_lag_s + 240, supply=replace(line.supply, flow_gain=0, stiction=0)
    )


def slower_after_the_meter(line):
    return replace(line, supply=replace(line.supply, after_meter_s=300))


def states_on(drawn, hours):
    plant, sensor, advices = drawn.plant(1), trained_model(RIG).sensor(), {}
    for _ in range(hours * HOUR):
        advices = sensor.step(plant.step(**advices)).advices
        yield sensor.advice_states["nh3"]


@pytest.mark.parametrize("change", [slower_before_the_meter, slower_after_the_meter])
def test_it_hands_back_and_tries_again_ever_more_slowly(change):
    states = list(states_on(replace(RIG.drawn, design=with_lines(RIG.drawn.design, change)), 24))
    waits_h = [len(list(run)) / HOUR for off, run in groupby(states, lambda each: each[:4] == "off_") if off]
    assert waits_h[1:3] == [4, 8] and states.count("off_worse") > 0.85 * len(states)


def test_a_fall_that_two_analysers_read_does_not_hold_the_plcs_feedback():
    """On this other plant the advice overdoses, and the mass balance then errs by more than the fall."""
    trained_on = drawn_rig(14)
    run = drawn_rig(22).with_setpoint(trained_on.setpoint).run(trained_model(trained_on).sensor(), 5)
    assert run.outlet.min() < 15
    assert np.count_nonzero(run.said.bits & Bit.FEEDBACK_SUSPECT) < HOUR / 2
