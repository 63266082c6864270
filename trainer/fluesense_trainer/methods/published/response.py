"""Delay taps and lags that follow each input's response."""

from dataclasses import replace

import numpy as np

from fluesense_trainer.identify.basis import Source, find_terms
from fluesense_trainer.identify.task import Task
from fluesense_trainer.methods.published.dataset import Dataset, Feature

MOST_TAPS = 20


def response_taps(dataset: Dataset) -> Dataset:
    """An input with no linear response keeps its present value: dropping is another stage's job."""
    problem, target = dataset.problem, dataset.problem.recipe.target
    labels = np.full(len(problem.table), np.nan)
    labels[dataset.rows] = dataset.changes
    # Without the target's readings, only a fit to changes tells a delay from drift.
    window = max(problem.max_delay, 4)
    task = Task.of(problem, labels, None if problem.recipe.feedback else (window // 8 + 1, window // 2))
    if not len(task.rows):  # a laboratory's samples lie too far apart for that
        task = Task.of(problem, labels)
    sources = {Source(each.signal, frozenset([each.tag])): each for each in dataset.features}
    terms = find_terms(task, list(sources), MOST_TAPS).terms
    features = []
    for source, feature in sources.items():
        taps = [term for term in terms if term.source is source]
        if not taps or feature.tag == target:
            features.append(feature)
            taps = [term for term in taps if term.delay or term.time_constant]
        features += [Feature(feature.tag, term.signal) for term in taps]
    return replace(dataset, features=tuple(features))
