"""Delay compensation: each input is read as long ago as its effect takes to reach the analyser."""

from dataclasses import replace

import numpy as np

from fluesense.messages import Template
from fluesense_trainer.methods.findings import INPUT, Bar, Chart, Finding
from fluesense_trainer.methods.published.algorithms.delays import find_delays
from fluesense_trainer.methods.published.dataset import Dataset, Feature
from fluesense_trainer.signals import tag

TITLE = Template("Delays by mutual information", key="mi.title")
REASON = Template(
    "Each input is read at the lag at which its changes tell most of the target's, if most of the record "
    "agrees on that lag.",
    key="mi.reason",
)
DELAY = Template("Delay, s", key="mi.delay")
NO_PEAK = Template("no lag stands out", key="mi.no_peak")


def with_delays(dataset: Dataset) -> tuple[Dataset, dict[str, int]]:
    """The dataset with its inputs' delays noted, and how many scans ago to read each that has one."""
    problem, names = dataset.problem, dataset.inputs
    # The reading at its own time, so that a delay does not depend on the horizon.
    target = np.full(len(problem.table), np.nan)
    target[dataset.rows + problem.horizon] = dataset.y
    signs = [problem.effect_sign(tag(name)) for name in names]
    found = find_delays(
        [problem.readings(name) for name in names], target, problem.max_delay + problem.horizon, signs
    )
    delays = {name: delay for name, delay in zip(names, found, strict=True) if delay}
    delays_s = {
        name: round(delay.scans * (problem.recipe.period or 0.0), 3) for name, delay in delays.items()
    }
    bars = [
        Bar(name, delays_s[name], True, delays[name].estimator)
        if name in delays
        else Bar(name, None, False, NO_PEAK())
        for name in names
    ]
    finding = Finding(TITLE(), REASON(), (Chart(INPUT(), DELAY(), bars),))
    taps = {name: max(delay.scans - problem.horizon, 0) for name, delay in delays.items()}
    return replace(dataset, delays_s=delays_s).noting(delays_by_mutual_information=finding), taps


def align_by_information(dataset: Dataset) -> Dataset:
    dataset, taps = with_delays(dataset)
    features = [Feature(each.tag, each.signal.delayed(taps.get(each.tag, 0))) for each in dataset.features]
    return replace(dataset, features=tuple(features))
