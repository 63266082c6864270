"""Turns the Smith predictor of formats 1 and 2 into a linear response, under today's filter and planner.

Steps are only appended to a program, and none of its own is read further back than it was, so that a saved
state still fits the program's beginning.
"""

from itertools import accumulate, pairwise
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from fluesense._scan import Evaluator
from fluesense.model.advice import Control, Reactor, Terms, plausible_setpoints
from fluesense.model.program import Program
from fluesense.model.steps import Steps

T = TypeVar("T")

SPANS, PAST_SPANS = 8, 3
QUICKEST = 10  # lags in a scan; a rate of 1 has no logarithm
LEAK = 1e-4  # in a scan, of a running sum; far slower than the filter
# The old loop was tuned to stay stable on a plant unlike the identified one, and its gains set the new one's.
DRIFT_HASTE, PLAN_HASTE = 1.4, 2.1


class SmithTerms(NamedTuple, Generic[T]):
    """Before its lags, the outlet was `strength` x `gain` x `flow` - `forward`, on the scale of `reading`."""

    reading: T
    setpoint: T
    flow: T
    forward: T  # already ahead by the dead time and the valve's lag
    strength: T
    gain: T
    rate: T
    proportional: T  # the extra push for each unit of foreseen error
    level_gain: T  # the observer's: of an unforeseen reading, what was taken to be true
    drift_gain: T  # and what was taken to last
    ceiling: T


def with_linear_response(fields: dict[str, Any]) -> dict[str, Any]:
    """Of a manifest in format 2. A unit gets no `Stack`, since its programs trim each side's set point."""
    advice = fields.get("advice")
    if not advice or not (advised := [each for each in advice["reagents"] if each["control"]]):
        return fields
    tags = {tag["name"]: tag for tag in [*fields["tags"], *fields.get("derived", ())]}
    mean, deviation = (fields["provenance"][key] for key in ("target_mean", "target_deviation"))
    programs = {each["input"]: Program.model_validate(each["control"]["terms"]) for each in advised}
    reagents = [
        each | {"control": each["control"] and _control(each["control"], programs[name], tags[name])}
        for each in advice["reagents"]
        for name in [each["input"]]
    ]
    changes = {
        "reagents": reagents,
        "own_swings": deviation or 1.0,
        "supervision": _supervision(advice, programs, list(tags), fields["target"]),
        "tracked": [*advice.get("tracked", ()), *(f"strength:{name}" for name in programs)],
    }
    if advice["setpoint"] in tags:
        low, high = plausible_setpoints(mean, deviation)
        least, most = tags[advice["setpoint"]].get("typical") or (low, high)
        # What the tag asked for in training is plausible too, unless it had failed to 0 there.
        changes["setpoints"] = min(low, least) if least > 0 else low, max(high, most)
    return fields | {"advice": advice | changes}


def _old_terms(program: Program) -> SmithTerms[int]:
    return SmithTerms(*program.outputs[: len(SmithTerms._fields)])


def _supervision(
    advice: dict[str, Any], programs: dict[str, Program], tags: list[str], target: str
) -> Program:
    """It also shows each strength, which today's filter does not know of a linear response."""
    if advice.get("supervision"):
        old = Program.model_validate(advice["supervision"])
        steps, outputs, width = Steps(old.steps), [*old.outputs], old.width
    else:  # format 1
        steps, wanted, width = Steps(), advice["setpoint"], len(tags)
        setpoint = (
            steps.add("input", numbers=(tags.index(wanted),)) if wanted in tags else steps.constant(wanted)
        )
        outputs = [setpoint, steps.add("input", numbers=(tags.index(target),))]
    outputs += [steps.copied(each, _old_terms(each).strength) for each in programs.values()]
    width = max(width, *(each.width for each in programs.values()))
    return Program(width=width, steps=tuple(steps), outputs=tuple(outputs))


def _control(old: dict[str, Any], program: Program, meter: dict[str, Any]) -> Control:
    # With every reading missing, each input is at its usual value.
    unread = Evaluator(program).run(np.full((1, program.width), np.nan, np.float32), np.ones(1, np.uint8))
    usual = SmithTerms(*unread[0, : len(SmithTerms._fields)].tolist())
    size, dead = abs(usual.gain * usual.flow) or abs(usual.gain), old["dead_scans"]
    past = tuple(len(each) for each in np.array_split(range(dead), PAST_SPANS) if len(each))
    edges = np.geomspace(1, old["ahead_scans"] + 1 / usual.rate + SPANS, SPANS)
    spans = (1, *np.diff(edges).round().clip(1).astype(int).tolist())
    # For an integrator, a price of (gain / w²)² closes the loop at a frequency of w.
    frequency = PLAN_HASTE * usual.rate * (1 + usual.proportional)
    return Control(
        terms=_terms(program, usual, past, len(spans)),
        reactor=Reactor(
            linear=True,
            inlet=size,
            feed=-usual.gain,
            capacity=1,
            capacity_by_gas=0,
            capacity_by_heat=1,
            probe_rate=old["quick_rate"],
            reading_noise=(noise := size / 1000),
            feed_noise=usual.level_gain / usual.rate * noise,
            strength_noise=DRIFT_HASTE * usual.drift_gain * noise / size,
        ),
        past_spans=past,
        spans=spans,
        price=(usual.gain * usual.rate / frequency**2) ** 2,
        supply_rate=1,
        flow_noise=meter.get("noise") or (meter.get("spike") or 0) / 50,
        range=old["range"],
        max_step=old["max_step"],
    )


def _terms(program: Program, usual: SmithTerms[float], past: tuple[int, ...], span_count: int) -> Program:
    """The gas flow carries the gain, and the heat the logarithm of the lag."""
    old, steps = _old_terms(program), Steps(program.steps)
    gas = steps.add("ratio", steps.constant(usual.gain), steps.add("product", old.gain, old.strength))
    inlet = steps.add("sum", old.forward, _rebased(steps, old), numbers=(-1, -1, 0))
    pace = steps.scaled(steps.add("log", steps.add("sum", old.rate, numbers=(-1, 1))), -1)  # 1 / lag
    heat = steps.scaled(steps.add("log", steps.add("min", pace, steps.constant(QUICKEST))), -1)
    nothing = steps.add("within", steps.constant(0), numbers=(1, 1))
    terms = Terms(old.reading, old.flow, nothing, nothing, old.setpoint, old.ceiling, heat)
    dead = sum(past)
    edges = accumulate(reversed(past), initial=0)
    windows = [range(dead, dead + 1), *reversed([range(*each) for each in pairwise(edges)])]
    earlier = [steps.mean_ago(signal, window) for window in windows for signal in (inlet, gas)]
    return Program(
        width=program.width, steps=tuple(steps), outputs=(*terms, *earlier, *(inlet, gas) * span_count)
    )


def _rebased(steps: Steps, old: SmithTerms[int]) -> int:
    """A new strength changes how the flow acts from now on. This takes back its effect on the flow so far."""
    strength = steps.scaled(old.strength, 1)
    change = steps.plus(strength, steps.mean_ago(strength, range(1, 2)), -1)
    push = steps.add("product", change, steps.add("product", old.gain, old.flow))
    return steps.scaled(steps.add("lag", push, numbers=(LEAK,)), 1 / LEAK)
