"""Learns how far each instrument strays from its witness in health, for the gateway's validation."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fluesense._scan import MODEL_ERROR
from fluesense.model.manifest import Tag
from fluesense.model.validation import Expected, Validation, Witness
from fluesense_trainer.identify.bridges import Bridge
from fluesense_trainer.pipeline.assemble import Assembly
from fluesense_trainer.prepare.dirt.stretches import edges
from fluesense_trainer.prepare.limits import median_of_three, white_noise
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.prepare.rounds import may_scan
from fluesense_trainer.regression.scaling import robust_deviation
from fluesense_trainer.signals import VALUE, Signal, advised, constant, measured, real, tag, tags_of

VALVE_LAG_S = 10
LEAST_ROWS = 2000  # fewer show too little of what a healthy instrument does
SPANS = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512)
# By whether the recipe has dosing or purges. Another record may be of any kind, with any upsets.
RARE = {True: 0.999, False: 1.0}  # the quantile in training
MARGINS = {True: 1.4, False: 2.5}  # over that
NOISE_DEVIATIONS = 4
PATIENCE_S, LEAST_PATIENCE_SCANS = 120, 12
RESTING_DEVIATIONS = 1.5  # of its noise
LONGEST_REST = 15  # patiences
DRIFT_S = 120
VOUCH_SCANS = 12
RECALIBRATION = 0.2  # of the flow
FOLLOWING_SCANS = 120
# The mean gap between the advice and the flow, in its largest steps.
KEPT, UNMET = (0.28, 0.33), (0.35, 0.45)
LEFT = (0.8, 0.88)  # the share of a gap that is left after the valve's lag
UNADVISED_LENIENCE = 1.5


@dataclass(frozen=True)
class Watched:
    witness: Witness
    expected: Expected[Signal]


def validation_of(assembly: Assembly, tags: Sequence[Tag], tolerance: float) -> Validation | None:
    problem, design = assembly.problem, assembly.design
    if not (problem.max_delay or problem.recipe.feedback) or len(problem.rows) < LEAST_ROWS:
        return None
    by_name = {each.name: each for each in tags}
    bridges = {
        name: each for name, each in design.bridges.items() if {name, *tags_of([each.model])} <= {*by_name}
    }
    drifts = {} if problem.recipe.feedback else _drifts(problem, bridges, by_name, tolerance)
    expected = {
        name: Expected(each.expected, _scale_of(problem, name), drifts.get(name, 0.0))
        for name, each in bridges.items()
    }
    if problem.recipe.feedback and assembly.inputs:
        expected[problem.recipe.target] = _of_target(assembly)
    apart = _apart_from_peers(problem, bridges)
    for name in expected.keys() & apart:
        expected[name] = expected[name]._replace(apart=apart[name])
    after = assembly.after_network
    foreseen = (
        after.evaluate([each.reading for each in expected.values()], design.fills) if expected else None
    )
    watched = [
        Watched(witness, each)
        for place, (name, each) in enumerate(expected.items())
        if foreseen is not None and (witness := _witness(after, name, foreseen[:, place]))
    ]
    if not problem.recipe.feedback:
        lone = [name for name in assembly.inputs if name not in expected and by_name[name].noise]
        watched += filter(None, (_restless(problem, name) for name in lone))
    if not watched:
        return None
    said = [part for each in watched for part in each.expected]
    program = assembly.later_program(
        [each if isinstance(each, Signal) else constant(each) for each in said], tags
    )
    return Validation(witnesses=tuple(each.witness for each in watched), program=program, fills_gaps=True)


def _scale_of(problem: Problem, name: str) -> Signal:
    """A meter errs in proportion to its flow, and one that the plant's own control drives may leap."""
    if not problem.recipe.dosing or name not in problem.recipe.dosing.sides:
        return constant(1)
    usual = float(np.nanmedian(problem.readings(name))) or 1.0
    unmet = _unmet(problem, name).clipped(0, 1).otherwise(constant(0)).delayed(2)
    freedom = unmet * _following(problem, name).through((0, 1), (UNADVISED_LENIENCE, 0)) + 1
    return (tag(name).delayed(1) * (1 / usual)).clipped(0.3, 3) * freedom


def _advice(problem: Problem, name: str) -> Signal:
    assert problem.recipe.dosing
    return advised(list(problem.recipe.dosing.sides).index(name))


def _last(name: str) -> Signal:
    return measured(name).held().delayed(1)


def _unmet(problem: Problem, name: str) -> Signal:
    """The gap between the last advice and the flow at that time, in its largest steps."""
    assert problem.recipe.dosing
    return abs(_advice(problem, name) - _last(name)) * (1 / problem.recipe.dosing.sides[name].max_step)


def _following(problem: Problem, name: str) -> Signal:
    """1 where the flow had been closing that gap. In shadow or in manual it owes the advice nothing."""
    wait = max(round(VALVE_LAG_S / (problem.recipe.period or 1)) - 1, 0)
    advice = _advice(problem, name).delayed(wait)
    left, asked = (
        abs(advice - flow).low_pass(FOLLOWING_SCANS) for flow in (measured(name), _last(name).delayed(wait))
    )
    return (left / asked).through(LEFT, (1, 0)).delayed(FOLLOWING_SCANS).otherwise(constant(0))


def _of_target(assembly: Assembly) -> Expected[Signal]:
    """A method with no model of the plant apart from the analyser has only its estimate to go by."""
    lead, reading = assembly.problem.lead, real(assembly.problem.recipe.target)
    moved_on = reading.delayed(1) + (VALUE - reading).delayed(lead) * (1 / lead)
    expected = assembly.design.expected or Expected(moved_on.otherwise(VALUE.delayed(lead)))
    return expected


def _witness(problem: Problem, name: str, expected: np.ndarray) -> Witness | None:
    recipe = problem.recipe
    readings = problem.evaluate([real(name)])[:, 0].astype(float)
    innovations = np.where(problem.running, readings - expected, np.nan)
    rows = np.flatnonzero(np.isfinite(innovations))
    if len(rows) < LEAST_ROWS or not recipe.period:
        return None
    # Their sum is how far the reading has left its witness. Lone spikes are repaired, and so do not count.
    summed = np.full(len(readings), np.nan)
    summed[rows[1:-1]] = median_of_three(np.cumsum(innovations[rows]))
    stretch = np.cumsum(~problem.running & np.roll(problem.running, 1))
    is_plant = bool(recipe.dosing or any(recipe.tag(each).flags for each in (recipe.target, name)))
    most = []
    for span in SPANS:
        missed, moved = summed[span:] - summed[:-span], readings[span:] - readings[:-span]
        apart = (np.abs(missed) - MODEL_ERROR * np.abs(moved - missed))[stretch[span:] == stretch[:-span]]
        most.append(np.quantile(np.append(apart[np.isfinite(apart)], 0), RARE[is_plant]))
    noise = max(white_noise(readings), 1e-4 * float(np.nanstd(readings)))
    strays = MARGINS[is_plant] * np.maximum.accumulate(most) + NOISE_DEVIATIONS * noise
    side = recipe.dosing and recipe.dosing.sides.get(name)
    if side:  # a smaller jump is a recalibration, which the estimator and the controller follow
        strays = np.maximum(strays, RECALIBRATION * np.nanmedian(readings))
    analyser = bool(problem.spec(name).max_hold_scans)
    return Witness(
        tag=name,
        spans=SPANS,
        strays=tuple(strays),
        noise=noise or 1.0,
        patience_scans=_patience(problem),
        analyser=analyser,
        may_scan=analyser and may_scan(recipe, problem.table, name, readings),
        vital=bool(side) or bool(recipe.dosing and name in recipe.dosing.outlets),
    )


def _patience(problem: Problem) -> int:
    return max(math.ceil(PATIENCE_S / (problem.recipe.period or PATIENCE_S)), LEAST_PATIENCE_SCANS)


def _restless(problem: Problem, name: str) -> Watched | None:
    """An input with no peers, which never rested for long in training, is expected to move on in time."""
    readings, patience = problem.readings(name), _patience(problem)
    noise = robust_deviation(np.diff(readings[np.isfinite(readings)], 2)) / math.sqrt(6)  # at most
    spreads = readings[: len(readings) // patience * patience].reshape(-1, patience).std(axis=1)
    starts, stops = edges(spreads < RESTING_DEVIATIONS * noise)
    rest = int((stops - starts).max(initial=0)) + 1
    if rest > LONGEST_REST or not problem.recipe.period:
        return None
    strays = (MARGINS[False] * rest * patience * noise,)
    witness = Witness(tag=name, spans=(1,), strays=strays, noise=noise, patience_scans=patience, jumps=False)
    return Watched(witness, Expected(_last(name) + noise))


def _of_meters(problem: Problem, by_peers: list[Watched]) -> list[Watched]:
    """A meter that stands still while the advice stays far from it is stuck, or its valve is."""
    assert problem.recipe.dosing
    watched = []
    for name, side in problem.recipe.dosing.sides.items():
        if first := next((each for each in by_peers if each.witness.tag == name), None):
            witness = first.witness
            unmet = _unmet(problem, name).otherwise(constant(0)).low_pass(witness.patience_scans)
            usual = _unmet(problem, name).otherwise(constant(1)).low_pass(FOLLOWING_SCANS)
            kept = usual.delayed(FOLLOWING_SCANS).through(KEPT, (1, 0)) * _following(problem, name)
            last, ignored = _last(name), unmet.through(UNMET, (0, 1)) * kept
            expected = Expected(
                last + ignored * (side.max_step / witness.patience_scans), apart=first.expected.apart
            )
            witness = witness.model_copy(
                update={"spans": (1,), "strays": (side.max_step / 2,), "jumps": False}
            )
            watched.append(Watched(witness, expected))
    return watched


def _apart_from_peers(problem: Problem, bridges: Mapping[str, Bridge]) -> dict[str, Signal]:
    """Its peers vouch for a plain input that stands no further from them than it did in training."""
    plain = {name: each for name, each in bridges.items() if name not in problem.causes}
    if not plain:
        return {}
    offsets = problem.evaluate([replace(each, memory=VOUCH_SCANS).offset for each in plain.values()])
    bounds = np.fmax.reduce(np.abs(offsets[problem.running]), initial=1e-30)
    return {
        name: ((measured(name) - each.model).low_pass(VOUCH_SCANS) * (1 / float(bound))).clipped(-2, 2)
        for (name, each), bound in zip(plain.items(), bounds, strict=True)
    }


def _drifts(
    problem: Problem, bridges: Mapping[str, Bridge], tags: Mapping[str, Tag], tolerance: float
) -> dict[str, Signal]:
    """Without feedback, a level that leaves its peers' is suspect once that could matter to the estimate.

    Each is scaled by its own most in training, so that the largest points to the tag at fault.
    """
    if not bridges:
        return {}
    memory = max(DRIFT_S / (problem.recipe.period or 1), 3)
    offsets = {name: replace(each, memory=memory).offset for name, each in bridges.items()}
    values = np.abs(problem.evaluate(list(offsets.values()))[problem.running])
    bounds = dict(zip(offsets, MARGINS[True] * np.fmax.reduce(values, initial=1e-30), strict=True))
    drifts = {}
    for name, offset in offsets.items():
        related = {name, *tags_of([bridges[name].model])}
        related |= {other for other, each in bridges.items() if name in tags_of([each.model])}
        effect = max(tags[each].influence.gain * bounds[each] for each in related if each in bounds)
        drifts[name] = offset * (min(effect / tolerance, 1) / float(bounds[name]))
    return drifts
