"""Keeps the target's own features moving while its analyser is held."""

from dataclasses import replace

import numpy as np

from fluesense_trainer.identify.bridges import Bridge
from fluesense_trainer.identify.plant import PlantModel
from fluesense_trainer.methods.published.dataset import Dataset, spread_over
from fluesense_trainer.prepare.problem import LEAST_ROWS
from fluesense_trainer.regression.least_squares import block_moments, ridge
from fluesense_trainer.signals import Signal, tag, weighted

DELAY_SHARES = (0, 0.1, 0.2, 0.35)  # of max_delay
LAG_SHARES = (0.03, 0.15, 0.45)
MOST_ROWS = 20_000
MOST_INPUTS = 40
LEAST_SHARE_EXPLAINED = 0.1


def bridge_holds(dataset: Dataset, plant: PlantModel) -> Dataset:
    """A held target becomes its last real reading plus the change since in a linear model of the inputs.

    A model that leans on the last reading would otherwise publish a flat line for as long as a purge lasts.
    """
    problem, target = dataset.problem, dataset.problem.recipe.target
    span = max(problem.max_delay // 2, 1)
    rows = spread_over(dataset.rows_labelled_earlier(span), MOST_ROWS)
    if len(rows) < 5 * LEAST_ROWS or not dataset.inputs:
        return dataset
    reagents, accounted = _identified_responses(dataset, plant)
    paths = [
        tag(name).low_pass(lag * problem.max_delay).delayed(delay)
        for name in [name for name in dataset.inputs if name not in accounted][:MOST_INPUTS]
        for lag in LAG_SHARES
        for delay in sorted({round(share * problem.max_delay) for share in DELAY_SHARES})
    ]
    now = rows + problem.horizon  # labels lie a horizon ahead, and the fill stands for the reading of now

    def moves(values: np.ndarray) -> np.ndarray:
        return np.nan_to_num(values[now] - values[now - span])

    changes = problem.labels[rows] - problem.labels[rows - span]
    rest = changes - moves(problem.evaluate([reagents]))[:, 0]
    guide, squared_error = reagents, rest @ rest
    if paths:
        paths, values = problem.standardised(paths, dataset.rows)
        fit = ridge(block_moments(moves(values), rest))
        guide, squared_error = guide + weighted(paths, fit.weights), fit.error
    if squared_error >= (1 - LEAST_SHARE_EXPLAINED) * (changes @ changes):
        return dataset
    if not problem.horizon:
        guide = guide.delayed(1)  # the target then arrives a scan late
    return replace(dataset, fills={target: Bridge(target, guide).filled})


def _identified_responses(dataset: Dataset, plant: PlantModel) -> tuple[Signal, set[str]]:
    """What the inputs with a known effect do to the target, and the inputs that this accounts for.

    A controller moves them in answer to the target, so a regression would find a fraction of their gain.
    """
    paths, gains, accounted = [], [], set()
    for name, effect in plant.effects.items():
        if (
            effect.path
            and effect.times
            and effect.gains
            and name in dataset.required
            and name not in accounted
        ):
            response = effect.response
            quick_lag = response.quick_lag if response else effect.times.lag / 3
            lagged = tag(name).low_pass(quick_lag).low_pass(effect.times.lag - quick_lag)
            paths.append(lagged.delayed(round(effect.times.dead)))
            gains.append(effect.gains.gains[1])
            accounted |= {name, *(response.followers if response else plant.followers(name))}
    return weighted(paths, gains), accounted
