"""Inputs that move together. A fit can give them large gains that cancel, until one of them fails."""

from itertools import combinations

import numpy as np

from fluesense.messages import Template
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.regression.least_squares import solve, weights_of
from fluesense_trainer.regression.scaling import standard_scores
from fluesense_trainer.signals import tag

MOST_ROWS = 50_000
TWIN_CORRELATION = 0.98
NOISE_CORRELATION = 0.25  # what is left of a twin is noise if it is this little like itself some scans later
INFLATION = 50  # Marquardt's variance inflation factor, from which the others all but determine an input
LARGE_GAIN = 1.0  # deviations of the target, for one of the input
NEEDED_SHARE = 0.2  # of the target's variance: the small difference is then what the target is about

REPEATS = Template("it repeats {other}", key="dropped.repeats")
CANCELS = Template("it moves with {other}, and they would get large gains that cancel", key="dropped.cancels")


def redundant_inputs(problem: Problem, names: list[str], spared: set[str]) -> dict[str, str]:
    """Those of `names` to do without, and why."""
    rows = problem.rows[problem.clear[problem.rows]][:MOST_ROWS]
    if len(names) < 2 or len(rows) < 30:
        return {}
    twins = {}
    if problem.max_delay:
        twins = _twins(names, problem.evaluate([tag(name) for name in names])[rows], spared)
    return twins | _cancelling(problem, [name for name in names if name not in twins], rows, spared)


def _twins(names: list[str], readings: np.ndarray, spared: set[str]) -> dict[str, str]:
    """Inputs that are another one plus noise. Of two twins the smoother stays."""
    values = np.nan_to_num(standard_scores(readings))
    correlations, roughness = values.T @ values / len(values), np.diff(values, axis=0).std(axis=0).round(5)
    roughness[[name in spared for name in names]] = -1
    twins: dict[str, str] = {}
    for kept, other in combinations(np.argsort(roughness, kind="stable"), 2):
        likeness = correlations[kept, other]
        if abs(likeness) > TWIN_CORRELATION and not {names[kept], names[other]} & twins.keys():
            rest = values[:, other] - likeness * values[:, kept]
            if rest.std() < 1e-3 or abs(rest[3:] @ rest[:-3]) < NOISE_CORRELATION * (rest @ rest):
                twins[names[other]] = REPEATS(other=names[kept])
    return twins


def _cancelling(problem: Problem, names: list[str], rows: np.ndarray, spared: set[str]) -> dict[str, str]:
    """Judged on smoothed readings, since it is the steady gains that a failed instrument lays bare."""
    every = [*names, *problem.causes]
    smooth = problem.evaluate([tag(name).low_pass(problem.max_delay / 4) for name in every])[rows]
    values = np.nan_to_num(standard_scores(np.column_stack([smooth, problem.labels[rows]])))
    moments, kept = values.T @ values / len(rows), list(range(len(names)))
    dropped: dict[str, str] = {}
    # Chance alone gives large gains where the rows are few for the inputs; ridge regression sees to those.
    while len(rows) > 10 * len(kept):
        inflations = solve(moments[np.ix_(kept, kept)], np.eye(len(kept)), 1e-6).diagonal()
        gains = weights_of(moments, [*kept, *range(len(names), len(every))])[: len(kept)]
        own_shares = gains**2 / inflations
        inflated = np.where(inflations > INFLATION, gains, 0)
        cancelled = np.abs(inflated).sum() - (inflated @ moments[np.ix_(kept, kept)] @ inflated) ** 0.5
        suspects = (
            (np.abs(inflated) > LARGE_GAIN / 2) & (own_shares < NEEDED_SHARE) & (cancelled > LARGE_GAIN)
        )
        suspects &= [names[each] not in spared for each in kept]
        if not suspects.any():
            break
        column = kept.pop(int(np.argmin(np.where(suspects, own_shares, np.inf))))
        dropped[names[column]] = CANCELS(other=names[kept[np.abs(moments[column, kept]).argmax()]])
    return dropped
