"""Delay compensation: each input is read as long ago as its effect takes to reach the analyser."""

from dataclasses import replace

import numpy as np

from fluesense_trainer.select.delays import find_delays
from fluesense_trainer.stages.draft import Draft, Feature


def align_by_information(draft: Draft) -> Draft:
    problem = draft.problem
    period_s = problem.recipe.period or 0.0
    # The reading at its own time, so that a delay does not depend on the horizon.
    target = np.full(len(problem.table), np.nan)
    target[draft.rows + problem.horizon] = draft.y
    inputs = [problem.readings(name) for name in draft.inputs]
    delays = dict(
        zip(draft.inputs, find_delays(inputs, target, problem.max_delay + problem.horizon), strict=True)
    )
    scans = {name: delay.scans for name, delay in delays.items() if delay}
    features = tuple(
        Feature(each.tag, each.signal.delayed(max(scans.get(each.tag, 0) - problem.horizon, 0)))
        for each in draft.features
    )
    findings = {
        name: {"delay_s": delay.scans * period_s, "nats": round(delay.nats, 4), "estimator": delay.estimator}
        if delay
        else "no lag stands out, so its newest reading is used"
        for name, delay in delays.items()
    }
    delays_s = {name: count * period_s for name, count in scans.items()}
    return replace(draft, features=features, delays_s=delays_s).noting(delays_by_mutual_information=findings)
