"""Keeps the target's own features moving while its analyser is held."""

from dataclasses import replace

import numpy as np

from fluesense_trainer.models.linear import block_moments, ridge_weights
from fluesense_trainer.problem import LEAST_ROWS
from fluesense_trainer.signals import real, tag, weighted
from fluesense_trainer.stages.draft import Draft

DELAY_SHARES = (0, 0.1, 0.2, 0.35)  # of max_delay
LAG_SHARES = (0.03, 0.15)
MOST_ROWS = 20_000
LEAST_SHARE_EXPLAINED = 0.1


def bridge_holds(draft: Draft) -> Draft:
    """A held target is filled with its last real reading plus the change since in a linear model of the inputs.

    A model that leans on the last reading would otherwise publish a flat line for as long as a purge lasts.
    """
    problem, target = draft.problem, draft.problem.recipe.target
    span = max(problem.max_delay // 2, 1)
    # Labels lie a horizon ahead, and the fill stands for the reading of now.
    rows = draft.rows_labelled_earlier(span)
    rows = rows[:: len(rows) // MOST_ROWS + 1]
    if len(rows) < 5 * LEAST_ROWS or not draft.inputs:
        return draft
    signals = [
        tag(name).lagged(lag * problem.max_delay).delayed(delay)
        for name in draft.inputs
        for lag in LAG_SHARES
        for delay in sorted({round(share * problem.max_delay) for share in DELAY_SHARES})
    ]
    signals, values = problem.standardised(signals, draft.rows)
    now = rows + problem.horizon
    moves = np.nan_to_num(values[now] - values[now - span])
    changes = problem.labels[rows] - problem.labels[rows - span]
    weights, errors = ridge_weights(block_moments(moves, changes))
    if errors.sum() >= (1 - LEAST_SHARE_EXPLAINED) * (changes @ changes):
        return draft
    guide = weighted(signals, weights)
    if not problem.horizon:
        guide = guide.delayed(1)  # the target then arrives a scan late
    fill = real(target).otherwise(guide + (real(target) - guide).lagged(0)).lagged(0)
    return replace(draft, fills={target: fill})
