"""The inlet and the gas flow over each span of the plan: as read so far, and else foretold from the
recent moves of all the inputs, by reduced-rank regression."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fluesense_trainer.identify.reactor.history import joined_up, near
from fluesense_trainer.prepare.compression import as_live
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.regression.groups import regress_on_groups
from fluesense_trainer.regression.scaling import every_nth
from fluesense_trainer.signals import Signal, constant, weighted

LAG_SHARES = (0.012, 0.03, 0.075, 0.18, 0.45, 1.2)  # of the plan's horizon
LEAST_IMPROVEMENT = 0.004  # of the squared error, for which one more tag is worth reading
RANK = 4
MOST_ROWS = 20_000
BEYOND_TRAINING = 1.5  # times its largest move there: a wild input can foretell no more

Window = tuple[int, int]  # its first and last scan, counted from now


@dataclass(frozen=True)
class Series:
    signal: Signal  # never NaN
    truth: np.ndarray  # NaN where it was not read
    windows: Sequence[Window]


@dataclass(frozen=True)
class Forecaster:
    problem: Problem
    hints: Sequence[Signal]  # what may foretell; each has its stand-in, since their weights may cancel
    horizon: int
    fills: Mapping[str, Signal]

    @cached_property
    def as_live(self) -> Problem:
        """A historian's straight lines point at the next kept reading, which no live reading does."""
        return self.problem.on(as_live(self.problem.table, self.problem.recipe.seed))

    def means(self, series: Series) -> list[Signal]:
        """Over each of its windows."""
        means = {each: _mean(series.signal, each) for each in series.windows if each[1] <= 0}
        if coming := [each for each in dict.fromkeys(series.windows) if each not in means]:
            means |= zip(coming, self._foretold(series, coming), strict=True)
        return [means[each] for each in series.windows]

    def _moves(self, signal: Signal) -> list[Signal]:
        return [
            (signal - signal.low_pass(share * self.horizon)).otherwise(constant(0)) for share in LAG_SHARES
        ]

    def _foretold(self, series: Series, windows: list[Window]) -> list[Signal]:
        first, last = min(each[0] for each in windows), max(each[1] for each in windows)
        unread = near(np.isnan(series.truth), max(-first, self.horizon // 2), last)
        rows = every_nth(np.flatnonzero(~unread[: max(len(unread) - last, 0)]), MOST_ROWS)
        if len(rows := rows[rows > max(-first, self.horizon)]) < 10 * len(LAG_SHARES):
            return [series.signal] * len(windows)
        groups = [self._moves(each) for each in dict.fromkeys([series.signal, *self.hints])]
        values = self.as_live.evaluate(
            [series.signal, *(each for group in groups for each in group)], self.fills
        )[rows]
        sums = np.concatenate([[0], np.cumsum(joined_up(series.truth))])
        changes = np.column_stack([(sums[rows + b + 1] - sums[rows + a]) / (b + 1 - a) for a, b in windows])
        changes -= values[:, :1]
        # What is nearer counts for more, since the plan can still answer the rest.
        sizes = np.sqrt(np.mean(changes**2, axis=0)) + 1e-30
        columns = np.split(values[:, 1:], len(groups), axis=1)
        chosen, weights = regress_on_groups(columns, changes / sizes, LEAST_IMPROVEMENT, always=1)
        fitted = np.hstack([columns[each] for each in chosen]) @ weights
        shapes = np.linalg.eigh(fitted.T @ fitted)[1][:, -RANK:]
        moves = [each for place in chosen for each in groups[place]]
        bounds = BEYOND_TRAINING * np.abs(fitted @ shapes).max(axis=0) + 1e-30
        factors = [
            weighted(moves, each).clipped(-most, most)
            for each, most in zip((weights @ shapes).T, bounds, strict=True)
        ]
        return [weighted([series.signal, *factors], [1, *each]) for each in shapes * sizes[:, None]]


def _mean(signal: Signal, window: Window) -> Signal:
    delays = range(-window[1], 1 - window[0])
    return weighted([signal.delayed(each) for each in delays], [1 / len(delays)] * len(delays))
