"""Features, and a model of them with its estimates for rows that it has not seen."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fluesense_trainer.estimators.blend import Model
from fluesense_trainer.identify.task import Task
from fluesense_trainer.signals import Signal, constant, tags_of

LEVELLING_ROWS = 2000


@dataclass(frozen=True)
class Features:
    signals: list[Signal]
    values: np.ndarray  # for all of the problem's rows
    signs: np.ndarray  # the way in which each must move the estimate, or 0

    @classmethod
    def of(cls, task: Task, signals: Sequence[Signal]) -> Self:
        """Standardised."""
        signals = signals or [constant(0)]
        scaled, values = task.problem.standardised(signals, task.rows, task.fills)
        signs = [task.problem.effect_sign(signal) for signal in signals]
        return cls(scaled, np.nan_to_num(values, copy=False, posinf=0, neginf=0), np.array(signs))

    @property
    def needs(self) -> frozenset[str]:
        return frozenset(tags_of(self.signals))

    def only(self, columns: Sequence[int] | np.ndarray) -> Self:
        signals = [self.signals[column] for column in columns]
        return replace(self, signals=signals, values=self.values.take(columns, 1), signs=self.signs[columns])

    def needing(self, names: Set[str]) -> Self:
        """Those that read no other tag."""
        return self.only([place for place, each in enumerate(self.signals) if tags_of([each]) <= names])

    def __add__(self, other: Self) -> Self:
        values, signs = np.hstack([self.values, other.values]), np.append(self.signs, other.signs)
        return type(self)(self.signals + other.signals, values, signs)


@dataclass(frozen=True)
class Component:
    """One term of a candidate's estimate."""

    features: Features
    by_fold: Mapping[int, Model]  # each fitted without that fold
    final: Callable[[], Model]  # fitted on all rows, which only the chosen need


@dataclass(frozen=True, eq=False)
class Candidate:
    family: str  # a message, for the report
    task: Task
    parts: Sequence[Component]
    optimism: float = 1.0  # what its errors are multiplied by, where its settings have seen all rows
    imposed: tuple[str, ...] = ()  # the inputs whose `effect` the data did not show

    @property
    def needs(self) -> frozenset[str]:
        return frozenset().union(*(part.features.needs for part in self.parts))

    def estimates(self, rows: np.ndarray, values: Sequence[np.ndarray] = ()) -> np.ndarray:
        """Each row by the model that left its fold out, if there is one. `values` replace the parts'."""
        values = values or [part.features.values for part in self.parts]
        folds, estimates = self.task.problem.folds[rows], np.empty(len(rows))
        for fold in np.unique(folds):
            member = fold if fold in self._levels else min(self._levels)
            here = rows[folds == fold]
            estimates[folds == fold] = self._predict(member, [x[here] for x in values]) + self._levels[member]
        return estimates

    def _predict(self, fold: int, values: Sequence[np.ndarray]) -> np.ndarray:
        return np.sum([part.by_fold[fold].predict(x) for part, x in zip(self.parts, values, strict=True)], 0)

    @cached_property
    def _levels(self) -> dict[int, float]:
        """A fit to changes has no level of its own, and a robust fit has not the mean's."""
        task, levels = self.task.thinned(LEVELLING_ROWS), {}
        for fold in set.intersection(*(set(part.by_fold) for part in self.parts)):
            rows = task.rows[task.folds != fold]
            estimates = self._predict(fold, [part.features.values[rows] for part in self.parts])
            levels[fold] = float(np.mean(task.labels[rows] - estimates)) if len(rows) else 0.0
        return levels
