"""The 90% interval's half width, and how it widens while an analyser is held."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fluesense_trainer.pipeline.assemble import Assembly
from fluesense_trainer.pipeline.bench import Bench
from fluesense_trainer.regression.folds import FOLDS, independent_rows
from fluesense_trainer.regression.scaling import covering
from fluesense_trainer.signals import Signal, real

AGE_BINS = 8
LEAST_BIN_ROWS = 20
FEW_ROWS = 150
TOLERANCE = {True: 4.0, False: 0.75}  # half widths, by whether there is feedback
LEAST_UNSEEN_SHARE = 0.5  # of the half width in unseen rows, since trees and nets flatter their own


@dataclass(frozen=True)
class TrainedInterval:
    half_width: Signal
    share: float  # of the design's `spread`, while no analyser is held


def tolerance_of(bench: Bench, errors: np.ndarray | None) -> float:
    """The error from which an estimate is wrong. `errors` are the design's, in rows that it had not seen."""
    least = 0.0 if errors is None else LEAST_UNSEEN_SHARE * covering(errors)
    return max(TOLERANCE[bench.problem.recipe.feedback] * bench.clear_width, least)


def fit_interval(assembly: Assembly, bench: Bench) -> TrainedInterval:
    problem, design = assembly.problem, assembly.design
    readings, labels, results = bench.unbroken
    errors = design.errors
    if errors is None:
        errors = (labels - results.value) / (results.upper - results.value)
        errors[: len(errors) * 3 // 4] = np.nan
    errors, feedback = errors[np.isfinite(errors)], problem.recipe.feedback
    share = covering(errors)
    if problem.in_time:
        share = share * _for_few_rows(errors) if feedback else _with_drift(errors)
    width = design.spread * share
    for name in bench.analysers if problem.is_series else ():
        longest = max(min(2 * problem.spec(name).max_hold_scans, len(labels) // 20), 1)
        rest = problem.max_delay + 2 * problem.lead
        ages = (np.arange(len(labels)) % (rest + longest) - rest + 1).clip(0)
        held = bench.replay(readings | {name: np.where(ages > 0, np.nan, readings[name])})
        width += real(name).age().through(*_widening(ages, labels - held.value, bench.clear_width))
    return TrainedInterval(width, share)


def _for_few_rows(errors: np.ndarray) -> float:
    """A short record shows little of how a plant changes, and the gateway widens an interval slowly."""
    return (1 + FEW_ROWS / independent_rows(errors, in_time=True)) ** 0.5


def _with_drift(errors: np.ndarray) -> float:
    """With no analyser to rescale it, the interval must hold in a block of time unlike those seen: it is
    that of the worst block, and wider still the fewer independent rows the errors are worth."""
    rows = independent_rows(errors, in_time=True)
    wandering = (1 - rows / max(len(errors), 1)) ** 2
    worst = max(map(covering, np.array_split(errors, FOLDS)))
    return (covering(errors) + wandering * (worst - covering(errors))) * (
        1 + wandering * FEW_ROWS / rows
    ) ** 0.5


def _widening(ages: np.ndarray, errors: np.ndarray, clear_width: float) -> tuple[list[float], list[float]]:
    """The width to add by age of the last real reading, from holds staged on real rows."""
    edges = np.unique((np.linspace(0, 1, AGE_BINS + 1) ** 2 * ages.max()).round())
    knots, extras = [0.0], [0.0]
    for low, high in pairwise(edges):
        inside = (ages > low) & (ages <= high) & np.isfinite(errors)
        # With too few rows to tell, the error grows as that of a random walk.
        width = (
            covering(errors[inside]) if inside.sum() >= LEAST_BIN_ROWS else clear_width * (1 + high) ** 0.5
        )
        knots.append((low + 1 + high) / 2)
        extras.append(max(width - clear_width, extras[-1] + 0.01 * clear_width))
    return knots, extras
