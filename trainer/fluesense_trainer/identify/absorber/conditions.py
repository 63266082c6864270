"""What acts on a tower's transfer units besides its pumps and pH, as signals with a prior on each weight."""

from dataclasses import dataclass

import numpy as np

from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.signals import Signal, tag

SMOOTHING_S = 45  # a flow meter's noise is many times larger in the outlet
# An exponent's mean and deviation. More gas has less time in the spray, and more SO2 uses up its alkali.
GAS_PRIOR, INLET_PRIOR = (-0.5, 0.3), (-0.15, 0.15)
BEND_PRIOR, OTHER_PRIOR = (0.0, 0.1), (0.0, 0.03)
OTHER_REACH = 3  # deviations; beyond them an input of unknown physics is not followed


@dataclass(frozen=True)
class Condition:
    tag: str
    signal: Signal  # about 0 in usual running
    prior: tuple[float, float]
    vital: bool  # the recipe gives its tag a role


def smoothed(problem: Problem, name: str) -> Signal:
    return tag(name).low_pass(SMOOTHING_S / (problem.recipe.period or 1))


def is_running(pump: str) -> Signal:
    return abs(tag(pump)).through((0, 1e-30), (0, 1))


def conditions_of(problem: Problem) -> list[Condition]:
    absorber, conditions = problem.recipe.absorber, []
    assert absorber
    for name, signal, prior in (
        (absorber.gas_flow, smoothed(problem, absorber.gas_flow), GAS_PRIOR),
        (absorber.inlet, tag(absorber.inlet), INLET_PRIOR),
    ):
        usual = float(np.nanmedian(problem.readings(name))) or 1.0
        level = (signal * (1 / usual)).clipped(0.01, 100).log()
        conditions += [Condition(name, level, prior, True), Condition(name, level * level, BEND_PRIOR, True)]
    for name in (name for name in problem.inputs if name not in absorber.roles):
        readings = problem.readings(name)
        if deviation := float(np.nanstd(readings)):
            score = (smoothed(problem, name) - float(np.nanmean(readings))) * (1 / deviation)
            score = score.clipped(-OTHER_REACH, OTHER_REACH)
            conditions += [Condition(name, each, OTHER_PRIOR, False) for each in (score, score * score)]
    return conditions
