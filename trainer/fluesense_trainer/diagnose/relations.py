"""What says how each instrument should read: the reactor if there is one, else the estimate or its peers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fluesense._scan import response_at
from fluesense.model.advice import Reactor, Stack
from fluesense.model.validation import Expected
from fluesense_trainer.control.loop import Loop
from fluesense_trainer.control.plan import Plan
from fluesense_trainer.identify.bridges import Bridge
from fluesense_trainer.identify.reactor.history import rate_of
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.signals import NOTHING, VALUE, Signal, constant, real, tags_of, weighted

PEER_LAG_SCANS = 6
BRIDGED_SCALE = 3  # of a balance's spread, while its inlet is only estimated
CALM_SHARE = 0.05  # it also grows with any quicker move of the gas or the inlet, whose timing is not exact
LOW_INLETS = 0.4, 0.7  # and as the inlet falls to these shares, as when a sinter strand stops
LARGEST_SCALE = 4  # beyond it the balance says nothing


@dataclass(frozen=True)
class Relation:
    form: Literal["level", "change", "balance"]
    expected: Expected[Signal]
    reactor: Reactor | None = None
    effect: float = 1.0
    # "peers" only move together. The others are links of the process, each of which the plant can change.
    link: Literal["none", "peers", "combustion", "supply", "need", "reactor", "duct"] = "peers"


def relations_of(
    problem: Problem, plan: Plan, bridges: Mapping[str, Bridge], of_target: Expected[Signal] | None
) -> dict[str, Relation]:
    """By instrument. `of_target` is what the estimate expects of its analyser."""
    dosing, relations = problem.recipe.dosing, {}
    for name, bridge in bridges.items():
        # A peer's filter stands still through its purge, and so would the model.
        gaps = [
            real(each).age() for each in sorted(tags_of([bridge.model])) if problem.spec(each).max_hold_scans
        ]
        unread = (
            weighted(gaps, [1] * len(gaps)).through((1, 2), (0, 1)).low_pass(PEER_LAG_SCANS).within(-1, 0.1)
        )
        relation = Relation("level", Expected(bridge.model + unread * 0 if gaps else bridge.model))
        if dosing and name in dosing.outlets:
            relation = Relation("level", relation.expected, link="reactor")
        elif name in problem.causes:
            relation = Relation(
                "level", relation.expected, link="combustion" if name in problem.analysers else "need"
            )
        relations[name] = relation
    if of_target:
        relations[problem.recipe.target] = Relation("change", of_target, link="reactor")
    for loop in plan.loops.values():
        roles = loop.model.roles
        if roles.demand:
            supplied = _through(real(roles.demand), rate_of(loop.supply_lag_s / loop.model.history.step_s))
            relations[roles.flow] = Relation("level", Expected(supplied), link="supply")
        if roles.inlet:
            relations[roles.outlet] = _balance(loop)
    if plan.advises and plan.common and plan.common.stack:
        relations[problem.recipe.target] = _stack([*plan.loops.values()], plan.common.stack)
    return relations


def unwitnessed() -> Relation:
    """Of an instrument that only its own stillness can give away."""
    return Relation("level", Expected(NOTHING), link="none")


def from_estimate(problem: Problem) -> Expected[Signal]:
    """A method with no model of the plant apart from the analyser has only its estimate to go by."""
    due = VALUE.delayed(problem.lead)
    return Expected(due + (real(problem.recipe.target) - due).held().delayed(1))


def _through(signal: Signal, rate: float) -> Signal:
    """A first-order lag that says nothing while its input does not."""
    return Signal("lag", (signal,), (rate,)) + signal * 0


def _turndown(loop: Loop) -> Signal:
    """In less gas, an error of the flow or of the timing does more to the outlet."""
    return constant(1) / loop.gas[1].clipped(1 / LARGEST_SCALE, 1)


def _balance(loop: Loop) -> Relation:
    """The analyser's own lag is put on the inputs, so that its reading can be taken for the outlet."""
    roles, history = loop.model.roles, loop.model.history
    assert roles.inlet
    reactor, dead = loop.fit.reactor(history.step_s), sum(loop.past_spans)
    fed = _through(loop.terms.flow, reactor.grid_rate).delayed(dead) + real(roles.flow).delayed(dead) * 0
    flow, inlet, gas = (_through(each, reactor.probe_rate) for each in (fed, *loop.gas[:2]))
    bridged = real(roles.inlet).age().through((1, 6), (0, 1)).low_pass(dead + 1)
    gain = response_at(reactor.model_dump(), reactor.inlet, 1, 0, float(np.nanmedian(history.reading)))[0]
    shares = gas, inlet * (1 / reactor.inlet)
    unrest = weighted([abs(each - each.low_pass(dead + 1)) for each in shares], [1 / CALM_SHARE] * 2)
    starved = shares[1].through(LOW_INLETS, (2 * LARGEST_SCALE, 1))
    estimated = bridged * (BRIDGED_SCALE - 1) + 1
    scales = estimated, unrest, unrest.low_pass(2 * dead + 1), starved, _turndown(loop)
    expected = Expected(flow, Signal("max", scales).within(0, LARGEST_SCALE), inlet, gas, loop.terms.heat)
    return Relation("balance", expected, reactor, -gain / reactor.feed, "reactor")


def _stack(loops: list[Loop], stack: Stack) -> Relation:
    mixed = weighted([real(each.model.roles.outlet) for each in loops], [each.weight for each in loops])
    shown = _through(mixed, stack.rate).delayed(stack.dead_scans)
    # After a gap the lag must first catch up.
    settled = (
        mixed.age().through((1, 2), (0, 1)).low_pass(1 / stack.rate).within(-1, 0.1).delayed(stack.dead_scans)
    )
    return Relation("level", Expected(shown + settled * constant(0), _turndown(loops[0])), link="duct")
