"""What the other inputs say that an input should read: its stand-in when it fails, and its witness."""

from collections.abc import Sequence

import numpy as np

from fluesense_trainer.identify.basis import Source, Term, term_columns
from fluesense_trainer.identify.task import Task
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.regression import stepwise
from fluesense_trainer.regression.least_squares import squared_error, weights_of
from fluesense_trainer.regression.scaling import standard_scores
from fluesense_trainer.signals import Signal, real, weighted

MOST_ROWS = 4000
MOST_PEERS, MOST_TERMS = 12, 6
TIME_CONSTANTS = (0, 3, 12)  # scans
FURTHER_TAG_WORTH = 2.0  # a tag that the model does not read must leave a third of the squared miss
LEAST_EXPLAINED = 0.75  # of the variance


def peer_model(problem: Problem, name: str, peers: Sequence[str], free: set[str]) -> Signal | None:
    """A few filters of `peers`, of which those in `free` are read anyway. None if they say too little."""
    task = Task.of(problem, problem.readings(name)).thinned(MOST_ROWS)
    if not (peers := [each for each in peers if each != name]) or len(task.rows) < 10 * MOST_TERMS:
        return None
    likeness = np.abs(task.y @ np.nan_to_num(standard_scores(problem.table.rows(task.rows).select(peers))))
    ranked = sorted(zip(peers, likeness, strict=True), key=lambda pair: (pair[0] not in free, -pair[1]))
    peers = [each for each, _ in ranked[: MOST_PEERS // 2]]
    peers += [each for each, _ in sorted(ranked[len(peers) :], key=lambda pair: -pair[1])[: MOST_PEERS // 2]]
    sources = [Source(real(each), frozenset([each]) - free) for each in peers]
    terms = [Term(each, lag, 0) for each in sources for lag in TIME_CONSTANTS if lag <= problem.max_delay]
    blocks = task.moments(term_columns(task, terms))
    chosen, _ = stepwise.choose(blocks, [term.source.needs for term in terms], MOST_TERMS, FURTHER_TAG_WORTH)
    total = blocks.sum(axis=0)
    if not chosen or squared_error(total, chosen) > (1 - LEAST_EXPLAINED) * total[-1, -1]:
        return None
    model = weighted([terms[each].signal for each in chosen], weights_of(total, chosen))
    return model + float(np.nanmean((task.labels - problem.evaluate([model])[:, 0])[task.rows]))
