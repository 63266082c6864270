"""Each input's delay and steady gain, by a linear model of the target's present reading.

A forecast cannot show them for an input that acts sooner than its horizon.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from fluesense_trainer.identify.basis import Source, Term, find_terms, fitted_weights
from fluesense_trainer.identify.task import Task
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.signals import tag

MOST_ROWS = 8000
MOST_TERMS = 24
SHARP_SHARE = 0.5  # a scan with this much of the whole response needs no smoothing


@dataclass(frozen=True)
class Dynamics:
    delay: float  # scans from a move of the input to the strongest response of the reading
    gains: tuple[float, ...]  # at low, middle and high load, or one for all


def find_paths(problem: Problem, names: Sequence[str]) -> dict[str, Dynamics]:
    """For the inputs that show one."""
    problem = replace(problem, max_delay=problem.max_delay + problem.horizon)
    steps = max(problem.max_delay // 20, 1), max(problem.max_delay // 4, 2)
    task = Task.of(problem, problem.readings(problem.recipe.target), steps).thinned(MOST_ROWS)
    paths = _paths(task, names)
    # An analyser upstream shows what other inputs did, and would hide when they did it.
    if len(upstream := [name for name in names if name not in problem.analysers]) < len(names):
        for name, path in _paths(task, upstream).items():
            if name not in paths or name not in problem.stated:
                paths[name] = replace(paths.get(name, Dynamics(0, ())), delay=path.delay)
    return paths


def strongest(changes: np.ndarray) -> int:
    """The peak of an impulse response. One that is spread out is smoothed, since taps make it ragged."""
    changes = np.nan_to_num(changes)
    sizes = np.abs(changes)
    if sizes.max() >= SHARP_SHARE * sizes.sum():
        return int(np.argmax(sizes))
    # The quartiles of the energy, which the long tail of a lag hardly moves.
    energy = np.cumsum(changes**2)
    early, late = np.searchsorted(energy, [0.25 * energy[-1], 0.75 * energy[-1]])
    return int(
        np.argmax(np.abs(gaussian_filter1d(changes, np.clip((late - early) / 3, 0.1, 2), mode="constant")))
    )


def _paths(task: Task, names: Sequence[str]) -> dict[str, Dynamics]:
    terms = find_terms(task, [Source.of(name) for name in names], MOST_TERMS).terms
    weighted = list(zip(terms, fitted_weights(task, terms), strict=True))
    paths = {}
    for name in names:
        own = [(term, weight) for term, weight in weighted if name in term.source.needs]
        response = np.sum(
            [weight * _impulse_response(term, task.problem.max_delay + 1) for term, weight in own], 0
        )
        # A controller answers the reading at once, with the sign opposite to its reagent's effect.
        if sign := task.problem.effect_sign(tag(name)):
            response = (response * sign).clip(0)
        if response.any():
            paths[name] = Dynamics(strongest(response), (float(sum(weight for _, weight in own)),))
    return paths


def _impulse_response(term: Term, scans: int) -> np.ndarray:
    kept = np.exp(-1 / term.time_constant) if term.time_constant else 0.0
    return np.pad((1 - kept) * kept ** np.arange(scans - term.delay), (term.delay, 0))
