"""Repairs a formula's `mean` or `median` that has lost a member, by that member's last known distance from
the others, and says how far each derived tag may then be off."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fluesense._scan import Evaluator
from fluesense.model.manifest import Manifest
from fluesense.model.program import Program, Step
from fluesense.model.steps import Steps

SUMMARIES = ("mean", "median")
DISTANCE_S, WANDER_S = 300, 4 * 3600  # the memories of a distance, and of how it has wandered
STALE_S = 3600  # after which a distance may have wandered as far as it ever does
UNSEEN, NEVER_SEEN = 0.1, 0.3  # of a distance: what it may do besides, and if only training has shown it
DEVIATIONS = 2


class _Spread(NamedTuple):
    """A signal, and the same with every lost member as low and as high as it may be."""

    value: int
    low: int
    high: int


def has_members(formulas: Program) -> bool:
    return any(step.op in SUMMARIES for step in formulas.steps)


def with_repairs(manifest: Manifest) -> Manifest:
    if not manifest.derivation or not has_members(manifest.derivation):
        return manifest
    medians = [tag.median if tag.typical else math.nan for tag in manifest.tags]
    return manifest.model_copy(update={"repairs": repaired(manifest.derivation, medians, manifest.period_s)})


def repaired(formulas: Program, usual: Sequence[float], period_s: float | None) -> Program:
    """Its outputs are the formulas', and then their doubts. `usual` has a reading or NaN for each input."""
    every_step = formulas.model_copy(update={"outputs": tuple(range(len(formulas.steps)))})
    levels = Evaluator(every_step).run(np.array([usual], np.float32), np.ones(1, np.uint8))[0].astype(float)
    steps, signals = Steps(), list[_Spread]()
    for step in formulas.steps:
        terms = [signals[source] for source in step.sources]
        if step.op in SUMMARIES and len(terms) > 1:
            terms = _members(steps, step, terms, levels[list(step.sources)], period_s)
        ways = [tuple(term[way] for term in terms) for way in range(len(_Spread._fields))]
        places = {sources: steps.like(step, sources) for sources in dict.fromkeys(ways)}
        signals.append(_Spread(*(places[sources] for sources in ways)))
    outputs = [signals[place] for place in formulas.outputs]
    doubts = [
        steps.root(steps.add("max", *(steps.squared(steps.plus(end, value, -1)) for end in ends)))
        for value, *ends in outputs
    ]
    return Program(
        width=formulas.width, steps=tuple(steps), outputs=(*(each.value for each in outputs), *doubts)
    )


def _members(
    steps: Steps, summary: Step, members: list[_Spread], levels: np.ndarray, period_s: float | None
) -> list[_Spread]:
    """Each as it reads or else as it would. The level needs half of them, as the summary itself did."""
    count, values = len(members), [each.value for each in members]
    centre = steps.add("sum", *values, numbers=(*[1 / count] * count, 0))  # NaN unless all are there
    # A member that training never saw beside the others is taken to agree with them.
    usual = np.nan_to_num(levels - np.nanmean(levels)) if np.isfinite(levels).any() else np.zeros(count)
    distances = [
        _distance(steps, steps.plus(value, centre, -1), float(each), period_s)
        for value, each in zip(values, usual, strict=True)
    ]
    evened = [
        steps.plus(value, distance, -1) for value, (distance, __) in zip(values, distances, strict=True)
    ]
    level, filled = steps.add(summary.op, *evened), []
    reach = DEVIATIONS * count / (count - 1)  # the centre moves with the member
    for member, (distance, doubt) in zip(members, distances, strict=True):
        guess = steps.plus(level, distance)
        guesses = guess, steps.plus(guess, doubt, -reach), steps.plus(guess, doubt, reach)
        filled.append(_Spread(*(steps.add("first", *pair) for pair in zip(member, guesses, strict=True))))
    return filled


def _distance(steps: Steps, seen: int, usual: float, period_s: float | None) -> tuple[int, int]:
    """As last known, and its standard deviation. The cases of a table know nothing of each other."""
    trained, vague = steps.constant(usual), steps.constant(NEVER_SEEN * abs(usual))
    if not period_s:
        return trained, vague
    quick, slow = (-math.expm1(-period_s / each) for each in (DISTANCE_S, WANDER_S))
    last = steps.add("lag", seen, numbers=(quick,))
    noise = steps.add("lag", steps.squared(steps.plus(seen, last, -1)), numbers=(quick,))
    strayed = steps.squared(steps.plus(last, steps.add("lag", seen, numbers=(slow,)), -1))
    wander = steps.add(
        "sum",
        steps.add("lag", strayed, numbers=(slow,)),
        steps.squared(steps.plus(last, trained, -1)),
        steps.squared(last),
        numbers=(1, 1, UNSEEN**2, 0),
    )
    stale = steps.add("curve", steps.add("age", seen), numbers=(0, STALE_S / period_s, 0, 1))
    doubt = steps.root(steps.plus(noise, steps.add("product", wander, stale)))
    return steps.add("first", last, trained), steps.add("first", doubt, vague)
