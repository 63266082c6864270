"""Rows that break a relation which a static model's inputs kept in training, as after an overhaul.

Each input may still be within its own range, yet no such row was ever learnt.
"""

from dataclasses import replace

import numpy as np

from fluesense_trainer.identify.collinear import CANCELS
from fluesense_trainer.identify.task import Task
from fluesense_trainer.methods.auto.candidates import Features
from fluesense_trainer.methods.design import Design
from fluesense_trainer.signals import tag, tags_of, weighted

LEAST_ROWS = 2500  # fewer cannot show where the edge is
TIGHT = 0.1  # the deviation of a combination of standardised inputs
EDGE_QUANTILES = (0.99, 0.999)


def with_relations(design: Design, task: Task) -> Design:
    """Such a row is outside the envelope, by its Mahalanobis distance along the tight combinations."""
    used = tags_of(design.features)
    cancelling = {name for name, why in design.dropped.items() if getattr(why, "template", None) == CANCELS}
    names = [name for name in task.problem.inputs if name in used | cancelling]
    if len(task.rows) <= LEAST_ROWS or not used:
        return design
    inputs = Features.of(task, [tag(name) for name in names])
    x = inputs.values[task.rows]
    if not (whitening := _whitening(x)).size:
        return design
    inner, outer = np.quantile(np.sum((x @ whitening) ** 2, axis=1), EDGE_QUANTILES)
    departures = [weighted(inputs.signals, column) for column in whitening.T]
    distance = weighted([each * each for each in departures], np.ones(len(departures)))
    return replace(design, novelty=distance.through((0, max(outer, 2 * inner, 2)), (0, 1)))


def _whitening(x: np.ndarray) -> np.ndarray:
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(x.T)))
    tight = variances < TIGHT**2
    # The floor keeps an exact relation from being broken by rounding.
    return directions[:, tight] / np.sqrt(variances[tight].clip((TIGHT / 10) ** 2))
