"""Two reactors and the stack, in closed loop."""

from functools import cache

import numpy as np
import pytest

from fluesense_trainer.simulator.plant import Plant
from tests.service.loops import HOUR, MINUTE, REACTOR, ServedLoop, demo_keys, plant, predicted, trained


@cache
def model():
    return trained(demo_keys("unit"), Plant(REACTOR.number, REACTOR.number, parts=["unit"]).history(2))


@cache
def settled_unit():
    loop = ServedLoop(plant(part="unit"), model())
    loop.run(2 * HOUR)
    return loop.settled()


def imbalance(record):
    return abs(np.mean(record["nox_out_a_true"] - record["nox_out_b_true"]))


def test_it_holds_the_stack_and_evens_the_sides_although_their_probes_are_biased():
    loop = settled_unit().branch()
    own = plant(part="unit").history(loop.plant.time_s / 86400 + 0.25).rows(slice(-6 * HOUR, None))
    run = loop.run(6 * HOUR)
    assert run.advised("nh3_a").all() and run.advised("nh3_b").all()
    assert run["nox_stack_true"].mean() == pytest.approx(40, abs=1)
    assert run["nox_stack_true"].std() < 0.5 * own["nox_stack_true"].std()
    assert imbalance(run) < 0.7 * imbalance(own)
    biases = [loop.sensor.tracked[f"bias:nox_out_{side}"] for side in "ab"]
    assert biases == pytest.approx([side.probe for side in loop.plant.design.sides], abs=0.15)


@pytest.mark.parametrize(
    ("fault", "kind", "lost", "kept"),
    [
        ("missing:nh3_a", "missing", "nh3_a", "nh3_b"),
        ("stuck:nh3_b", "stuck", "nh3_b", "nh3_a"),
        ("scaled:nh3_b", "jump", "nh3_b", "nh3_a"),
        ("missing:nox_in_b", "missing", "nh3_b", "nh3_a"),
    ],
)
def test_one_side_is_dosed_on_while_the_other_fails(fault, kind, lost, kept):
    loop = settled_unit().branch(f"{fault},for=1h")
    run = loop.run(HOUR)
    assert run.faults[-1] == (fault.partition(":")[2], kind)
    assert run.advised(kept).all() and not run.advised(lost)[30 * MINUTE :].any()
    assert None not in loop.run(30 * MINUTE).outputs[-1].advices.values()


@pytest.mark.parametrize(
    ("fault", "kind"),
    [("missing:nox_out_a", "missing"), ("scaled:nox_out_a", "jump"), ("stuck:nox_out_b", "stuck")],
)
def test_the_stack_and_the_other_side_stand_in_for_a_sides_probe(fault, kind):
    loop = settled_unit().branch(f"{fault},for=1h")
    run = loop.run(HOUR)
    assert run.faults[-1] == (fault.partition(":")[2], kind)
    assert run.advised("nh3_a").all() and run.advised("nh3_b").all()
    assert run["nox_stack_true"][30 * MINUTE :].mean() == pytest.approx(40, abs=2)
    loop.run(30 * MINUTE)
    assert not loop.sensor.suspects


@pytest.mark.parametrize(
    "fault", ["missing:nox_stack", "scaled:nox_stack", "drift:nox_stack,size=0.65,over=2h"]
)
def test_the_sides_stand_in_for_the_stacks_analyser(fault):
    run = settled_unit().branch(fault).run(2 * HOUR)
    assert run.faults[-1].tag == "nox_stack"
    doubted = np.array([fault == ("nox_stack", "unexplained") for fault in run.faults])
    assert (run.advised("nh3_a") & run.advised("nh3_b") | doubted).all()
    assert doubted.sum() <= 6 * MINUTE * fault.startswith("drift")  # while a side's probe may be the cause
    assert run["nox_stack_true"][HOUR:].mean() == pytest.approx(40, abs=4)


def test_predict_writes_each_reagents_advice(tmp_path):
    run = ServedLoop(plant(part="unit"), model()).run(2 * HOUR)
    written = predicted(tmp_path, model(), run.table())
    assert "advice" not in written.columns
    for name, advice in run.outputs[-1].advices.items():
        assert written[f"advice_{name}"][-1] == pytest.approx(advice, rel=0.01)


def test_an_analyser_that_fails_while_it_has_no_witness_still_comes_back():
    """After an outage, and with the sides' probes still unread, nothing says how the stack read before."""
    loop = settled_unit().branch()
    loop.run(5 * MINUTE, lambda row: {})
    loop.run(HOUR, lambda row: row | {"nox_out_a": np.nan, "nox_out_b": np.nan})
    loop.run(2 * MINUTE, lambda row: row | {"nox_out_a": np.nan, "nox_out_b": np.nan, "nox_stack": 200})
    assert loop.sensor.suspects == (("nox_stack", "jump"),)
    loop.run(HOUR)
    assert not loop.sensor.suspects
