"""A regression to solve: which rows, and whether on levels or on changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.regression.least_squares import ROUNDING
from fluesense_trainer.signals import Signal
from fluesense_trainer.threads import in_threads

LONG_RECORD_ROWS = 10_000  # beyond this, two folds judge as well as all
MOST_ROWS = 12_000


@dataclass(frozen=True)
class Task:
    """Explains `labels[rows]`, or with `earlier`, their change since those rows.

    Drift that no tag shows ruins a fit to levels, and hardly touches a fit to changes.
    """

    problem: Problem
    labels: np.ndarray  # for each of the problem's rows; NaN where there is none
    rows: np.ndarray
    earlier: np.ndarray | None = None
    fills: Mapping[str, Signal] = field(default_factory=dict)
    centred: bool = True  # levels lose their mean, which gives the fit an offset

    @classmethod
    def of(
        cls,
        problem: Problem,
        labels: np.ndarray,
        steps: tuple[int, int] | None = None,
        fills: Mapping[str, Signal] = {},
        centred: bool = True,
    ) -> "Task":
        """With `steps`, each change is over a number of scans between those two."""
        labels = np.where(problem.running, labels, np.nan)
        rows, earlier = np.flatnonzero(np.isfinite(labels)), None
        rng = np.random.default_rng(problem.recipe.seed)
        if steps:
            scans = np.exp(rng.uniform(np.log(steps[0]), np.log(steps[1] + 1), len(rows))).astype(int)
            earlier = rows - scans.clip(*steps)
            stretch = np.cumsum(problem.restarts)
            whole = (earlier >= 0) & np.isfinite(labels[earlier.clip(0)])
            whole &= stretch[rows] == stretch[earlier.clip(0)]
            rows, earlier = rows[whole], earlier[whole]
        # Each fold's rows lie together, so that its moments are one product.
        by_fold = np.argsort(problem.folds[rows], kind="stable")
        return cls(problem, labels, rows, earlier, fills, centred).part(by_fold).thinned(MOST_ROWS)

    def thinned(self, most_rows: int) -> "Task":
        if len(self.rows) <= most_rows:
            return self
        return self.part(np.linspace(0, len(self.rows) - 1, most_rows).astype(int))

    def part(self, which: np.ndarray) -> "Task":
        return replace(
            self, rows=self.rows[which], earlier=None if self.earlier is None else self.earlier[which]
        )

    def evaluate(self, signals: Sequence[Signal]) -> np.ndarray:
        return self.problem.evaluate(signals, self.fills)

    def sample(self, values: np.ndarray) -> np.ndarray:
        """Of values for all rows: what the regression sees."""
        if self.earlier is not None:
            return np.nan_to_num(values[self.rows] - values[self.earlier], copy=False)
        taken = values[self.rows]
        if self.centred:
            taken -= np.nanmean(taken, axis=0, dtype=float)
        return np.nan_to_num(taken, copy=False)

    @cached_property
    def y(self) -> np.ndarray:
        return self.sample(self.labels)

    @cached_property
    def folds(self) -> np.ndarray:
        return self.problem.folds[self.rows]

    @property
    def is_long(self) -> bool:
        return len(self.problem.rows) > LONG_RECORD_ROWS

    @property
    def judged(self) -> range:
        """The folds on which costly models are judged."""
        count = self.problem.fold_count
        return range(count - 2 if self.is_long else 0, count)

    def moments(self, columns: np.ndarray) -> np.ndarray:
        """For each fold, the products of the rows of `columns` (columns x samples; the last is `y`)."""
        parts = np.split(columns, np.searchsorted(self.folds, range(1, self.problem.fold_count)), axis=1)
        moments = np.array(in_threads(lambda part: part @ part.T, parts), float)
        places = np.arange(len(columns) - 1)
        moments[:, places, places] *= 1 + ROUNDING
        return moments
