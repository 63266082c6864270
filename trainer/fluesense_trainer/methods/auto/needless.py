"""Finds the inputs that a static model does as well without."""

import numpy as np

from fluesense._scan import Evaluator
from fluesense.messages import Template
from fluesense_trainer.identify.collinear import REPEATS
from fluesense_trainer.methods.auto.contest import Contest
from fluesense_trainer.regression.folds import independent_rows
from fluesense_trainer.regression.scaling import standardising
from fluesense_trainer.signals import compile_program, tag

LEAST_GAIN = 0.004  # of the squared error
TWINS = 0.95  # correlation

AGAINST = Template("in these data it acts against its stated effect", key="dropped.against_effect")
IDLE = Template("it does not lower the error on unseen rows", key="dropped.idle")


def needless_inputs(contest: Contest, names: list[str]) -> dict[str, str]:
    """Each such input, and why.

    An input is taken away by putting in its place what its closest remaining one says of it. That is its
    mean if it is noise, and itself if it is a copy, so the folds' models need not be fitted again. An input
    that only several others can replace stays: their small differences would carry it, and those drift.
    """
    scout, problem, rows = contest.best, contest.task.problem, contest.task.rows
    if len(names) == 1:
        return {}
    readings = np.nan_to_num(problem.evaluate([tag(name) for name in names]))
    centres, factors = standardising(readings[rows])
    x = (readings - centres) * factors
    correlations, spreads = x[rows].T @ x[rows] / len(rows), readings[rows].std(axis=0, dtype=float)
    programs = [Evaluator(compile_program(part.features.signals, names)) for part in scout.parts]
    # Below float32's rounding, all models are equally good.
    rounding = 1e-6 * float(np.abs(problem.labels[rows]).max())

    def closest(others: list[int]) -> np.ndarray:
        return np.array(others)[np.abs(correlations[others]).argmax(axis=0)]

    def loss_with(kept: list[int]) -> float:
        twins = closest(kept)
        instead = centres + spreads * x[:, twins] * correlations[twins, np.arange(len(twins))]
        instead[:, kept] = readings[:, kept]
        table, restarts = np.ascontiguousarray(instead, np.float32), np.zeros(len(x), np.uint8)
        errors = contest.errors_of(scout, [program.run(table, restarts) for program in programs])
        return float(np.log(np.mean(errors**2) + rounding**2))

    def without(column: int) -> list[int]:
        return [other for other in kept if other != column]

    kept = list(range(len(names)))
    count = independent_rows(contest.errors_of(scout), problem.in_time)
    allowance = max(np.log(count) / count, LEAST_GAIN)  # Schwarz's price of one more weight
    current = least = loss_with(kept)
    costs = [loss_with(without(column)) for column in kept]
    # Of twins, the one listed later is the first to be tried.
    later_twins = [each for each in reversed(kept) if (np.abs(correlations[each, :each]) > TWINS).any()]
    for column in dict.fromkeys([*later_twins, *np.argsort(costs, kind="stable").tolist()]):
        if len(kept) > 1:
            loss = loss_with(without(column))
            # Many weak inputs may matter together, though none does alone.
            if loss < current + allowance and loss < least + 2 * allowance:
                kept.remove(column)
                current, least = loss, min(least, loss)

    def why(column: int) -> str:
        twin = closest(kept)[column]
        if abs(likeness := correlations[column, twin]) > TWINS:
            return REPEATS(other=names[twin])
        own, y = x[rows, column] - likeness * x[rows, twin], contest.task.y
        sign = problem.effect_sign(tag(names[column]))
        return AGAINST() if sign * np.mean(own * y) < -3 * own.std() * y.std() * count**-0.5 else IDLE()

    return {name: why(column) for column, name in enumerate(names) if column not in kept}
