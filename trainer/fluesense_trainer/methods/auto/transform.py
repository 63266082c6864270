"""The transformed target: its root or logarithm, where effects multiply (Box and Cox, 1964)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from fluesense.messages import Template
from fluesense_trainer.estimators.blend import Model, restored
from fluesense_trainer.estimators.levenberg import TanhNet
from fluesense_trainer.identify.basis import Source, rough_errors
from fluesense_trainer.identify.task import Task
from fluesense_trainer.methods.auto.candidates import Candidate, Component
from fluesense_trainer.regression.folds import beats
from fluesense_trainer.signals import Signal, constant, straight_on
from fluesense_trainer.threads import in_threads

KNOTS = 32
SHIFT = 0.1  # of the median, so that a series' noise near zero is not magnified without end
WORTH = 0.1  # of the squared error
LONG_TAIL = 0.5  # skewness

NAMES = {
    0.0: Template("{family}, of the target's logarithm", key="family.logarithm"),
    0.5: Template("{family}, of the target's square root", key="family.root"),
}


@dataclass(frozen=True)
class Transform:
    """A logarithm as a broken line, so that the way back is exact."""

    readings: tuple[float, ...] = ()  # with no knots, it changes nothing
    images: tuple[float, ...] = ()

    @classmethod
    def logarithm(cls, readings: np.ndarray, shift: float = 0.0) -> Self:
        """Of the readings plus `shift`, with a slope of 1 at their median; none unless those are positive."""
        low, middle, high = np.nanquantile(readings.astype(float), [0.001 * (shift > 0), 0.5, 1]) + shift
        if not 0 < low < high:
            return cls()
        knots = np.geomspace(low, high, KNOTS)
        return cls(straight_on(knots - shift), straight_on(middle * np.log(knots / middle)))

    def apply(self, readings: np.ndarray) -> np.ndarray:
        return np.interp(readings, self.readings, self.images) if self.images else readings

    def restore(self, images: np.ndarray) -> np.ndarray:
        return np.interp(images, self.images, self.readings) if self.images else images

    def applied(self, signal: Signal) -> Signal:
        return signal.through(self.readings, self.images) if self.images else signal

    def restored(self, signal: Signal) -> Signal:
        return signal.through(self.images, self.readings) if self.images else signal

    def slope(self, image: Signal) -> Signal:
        """Of the way back."""
        if not self.images:
            return constant(1)
        return image.through(self.images[1:-1], (np.diff(self.readings) / np.diff(self.images))[1:])

    def named(self, family: str) -> str:
        return NAMES[0](family=family) if self.images else family


def choose_transform(task: Task, sources: Sequence[Source]) -> Transform:
    """For a series: the logarithm if a rough linear model then errs clearly less, measured in readings."""
    low, high = np.nanquantile(task.labels, [0.001, 1])
    floor = min(low, 0)
    shift = SHIFT * (np.nanmean(task.labels) - floor) - floor
    if not high + shift > 2 * (low + shift) > 0 or len(task.rows) < 50:
        return Transform()
    task, transform = task.thinned(5000), Transform.logarithm(task.labels, shift)
    transformed = replace(task, labels=transform.apply(task.labels))
    misses, plain_errors = in_threads(partial(rough_errors, sources=sources), [transformed, task])
    estimates = transformed.labels[task.rows] - misses
    errors = task.labels[task.rows] - transform.restore(estimates)
    return transform if beats(errors, plain_errors, True, WORTH) else Transform()


def powers_for(task: Task) -> list[float]:
    """For a table: the target itself, and with a long upper tail its root and its logarithm (power 0)."""
    y = task.labels[task.rows]
    if y.min() < 0 or np.mean((y - y.mean()) ** 3) <= LONG_TAIL * y.std() ** 3:
        return [1.0]
    return [1.0, 0.5, 0.0] if y.min() > 0 else [1.0, 0.5]


def in_readings(candidate: Candidate, power: float, levels: Task) -> Candidate:
    """From one that was fitted to that power of the target, so that it can be averaged with any other."""
    if power == 1:
        return candidate
    (part,), task = candidate.parts, candidate.task
    x, y = part.features.values[task.rows], task.labels[task.rows]

    def undone(model: Model, rows: np.ndarray | slice) -> Model:
        if isinstance(model, TanhNet):  # it was fitted about the mean
            model = model.rescaled(1, float(np.mean(y[rows] - model.predict(x[rows]))))
        return restored(model, power, y)

    by_fold = {fold: undone(model, task.folds != fold) for fold, model in part.by_fold.items()}
    parts = [Component(part.features, by_fold, lambda: undone(part.final(), slice(None)))]
    return replace(candidate, family=NAMES[power](family=candidate.family), task=levels, parts=parts)
