"""The features of the models that search for no delays: each input's past, through a bank of filters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fluesense_trainer.identify.bank import filter_bank
from fluesense_trainer.identify.basis import Source
from fluesense_trainer.identify.task import Task
from fluesense_trainer.methods.auto import families
from fluesense_trainer.methods.auto.candidates import Features
from fluesense_trainer.regression.folds import beats
from fluesense_trainer.regression.least_squares import ridge
from fluesense_trainer.signals import tags_of

MOST_FILTERS = 200
MOST_ROWS = 6000
IDLE, TELLING = 0.002, 0.05  # of the squared error


@dataclass(frozen=True)
class Bank:
    """`moves` are each input's present level, and how far that is from each of its filters.

    They span the same linear models as the filters do. But neighbouring filters are nearly equal, so a
    penalty shrinks their differences away, and a net or a tree hardly finds them. Nor does a move drift.
    """

    moves: Features
    both: Features  # the moves and the filters


def bank_of(task: Task, sources: Sequence[Source], first: frozenset[str]) -> Bank:
    """Of as many sources as fit: those that need only `first`, then the best correlated."""
    banks = {each: [term.signal for term in filter_bank(each, task.problem.max_delay)] for each in sources}
    most = MOST_FILTERS // max(map(len, banks.values()), default=1)
    if len(sources) > most:
        few = task.thinned(MOST_ROWS)
        smooth = Features.of(few, [each.signal.low_pass(task.problem.max_delay / 4) for each in sources])
        pulls = dict(zip(sources, np.abs(few.y @ few.sample(smooth.values)), strict=True))
        sources = sorted(sources, key=lambda each: (not each.needs <= first, -pulls[each]))[:most]
    moves, filters = [], []
    for present, *past in map(banks.__getitem__, sources):
        if task.problem.effect_sign(present):  # trees keep an effect by the sign of each filter
            moves += [present, *past]
        else:
            moves += [present, *(present - each for each in past)]
            filters += past
    both = Features.of(task, moves + filters)
    return Bank(both.only(range(max(len(moves), 1))), both)


def without_idle_inputs(task: Task, features: Features, spared: frozenset[str]) -> Features:
    """Backward elimination: an input goes if ridge regression does as well on unseen rows without it."""
    few = task.thinned(MOST_ROWS)
    moments = few.moments(np.vstack([few.sample(features.values).T, few.y]))
    needs = [tags_of([signal]) for signal in features.signals]
    kept, fit = list(range(len(needs))), ridge(moments)

    def error_of(columns: list[int]) -> float:
        return fit.error_with(moments, columns)

    def without(name: str) -> list[int]:
        return [column for column in kept if name not in needs[column]]

    least = error_of(kept)
    for name in sorted(sorted(features.needs - spared), key=lambda name: error_of(without(name))):
        if without(name) and (error := error_of(without(name))) <= least * (1 + IDLE):
            kept, least = without(name), min(least, error)
    return features.only(kept)


def telling_inputs(task: Task, bank: Bank, known: frozenset[str]) -> frozenset[str]:
    """The `known` ones, and those that only a curve shows, by permutation importance (Breiman, 2001).

    The errors' changes are compared, since any slow input can seem to explain a drift.
    """
    features = bank.both
    if features.needs <= known or len(task.rows) < families.LEAST_TREE_ROWS:
        return known
    look, held = families.first_look(task, features)
    x = features.values[held]

    def errors(values: np.ndarray) -> np.ndarray:
        return np.diff(task.labels[held] - look.predict(values))

    def tells(name: str) -> bool:
        own = [name in tags_of([signal]) for signal in features.signals]
        return beats(errors(x), errors(np.where(own, x[::-1], x)), True, TELLING)

    return known.union(filter(tells, features.needs - known))
