"""A drawn plant whose supply or meter fails, beside the same PLC without Fluesense."""

import numpy as np

from benchmarks.scorecard.cases import cases_of
from benchmarks.scorecard.diagnosis import faults_and_events
from benchmarks.scorecard.models import trained_model
from benchmarks.scorecard.rigs import drawn_rig

RIG = drawn_rig(20)  # its PLC closes a loop on the flow's meter


def measures_of(name):
    (row,) = faults_and_events(RIG, [each for each in cases_of(RIG) if each.name == name])
    return row.measures


def test_a_stuck_meter_is_not_chased_until_the_valve_shuts():
    measures = measures_of("stuck:nh3")
    assert measures["right_tag_lone"] > 0.9 and measures["worst_hour"] < 5


def test_the_interval_holds_through_the_overdose_after_a_cut_supply():
    assert measures_of("cut supply")["event_wrong_min"] == 0


def test_a_meter_that_rests_with_its_demand_at_the_top_of_the_range_is_not_blamed():
    run = RIG.run(trained_model(RIG).sensor(), 9, ["strength,size=0.3,at=3h,over=2h"]).after(3)
    assert np.mean(run.demands >= RIG.sides[0].range[1]) > 0.2
    assert not any("nh3" in dict(each) for each in run.said.suspects)
