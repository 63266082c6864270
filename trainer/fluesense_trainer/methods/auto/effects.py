"""Makes a dynamic model obey the recipe's `effect` keys."""

from dataclasses import replace

import numpy as np

from fluesense_trainer.estimators.blend import Model
from fluesense_trainer.estimators.levenberg import TanhNet
from fluesense_trainer.methods.auto.candidates import Candidate, Component
from fluesense_trainer.recipe import EFFECT_SIGNS
from fluesense_trainer.regression.least_squares import solve
from fluesense_trainer.signals import tags_of

STEP_DEVIATIONS = 0.25
OBEYING_SHARE = 0.98
LEAST_GAIN = 0.05  # of the model's typical gain
MOST_ROWS = 2000


def obeying_effects(candidate: Candidate) -> Candidate:
    """Where a steady gain has the wrong sign, moves the linear weights in the way that hurts the fit least.

    Under control a reagent rises because the target did, and a plain fit gets its sign wrong.
    """
    task, (part, *others) = candidate.task, candidate.parts
    problem, rows = task.problem, task.thinned(MOST_ROWS).rows
    if not problem.max_delay or not isinstance(part.by_fold[task.judged[0]], TanhNet):
        return candidate  # the other families keep their signs unaided
    imposed = []
    for name, effect in problem.bound_effects(part.features.needs).items():
        step = EFFECT_SIGNS[effect] * STEP_DEVIATIONS * float(np.nanstd(problem.table[name][rows]))
        own = {place: each for place, each in enumerate(part.features.signals) if name in tags_of([each])}
        before, after = (part.features.values[rows].astype(float) for _ in range(2))
        stepped = problem.moved(name, step).evaluate(list(own.values()), task.fills)
        after[:, list(own)] = np.nan_to_num(stepped[rows])
        net = part.final()
        gains, moves = net.predict(after) - net.predict(before), after - before
        if np.mean(gains > 0) >= OBEYING_SHARE:
            continue
        sample = task.sample(part.features.values).astype(float)
        direction = solve(sample.T @ sample, moves.mean(axis=0), 1e-6)
        if np.mean(moves @ direction > 0) < OBEYING_SHARE:
            direction = moves.mean(axis=0)
        if (movable := (leverage := moves @ direction) > 0).any():
            needed = (LEAST_GAIN * np.abs(gains).mean() - gains)[movable] / leverage[movable]
            part = _shifted(part, np.append(direction * np.quantile(needed, OBEYING_SHARE), 0))
            imposed.append(name)
    return replace(candidate, parts=[part, *others], imposed=tuple(imposed)) if imposed else candidate


def _shifted(part: Component, shift: np.ndarray) -> Component:
    def moved(net: Model) -> TanhNet:
        assert isinstance(net, TanhNet)
        return replace(net, line=net.line + shift)

    by_fold = {fold: moved(net) for fold, net in part.by_fold.items()}
    return Component(part.features, by_fold, lambda: moved(part.final()))
