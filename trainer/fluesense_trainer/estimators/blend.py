"""Models around another: of a transformed target, or of bounded features."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fluesense_trainer.estimators.graph import Exportable, Graph


class Model(Exportable, Protocol):
    def predict(self, x: np.ndarray) -> np.ndarray: ...


def to_power(y: np.ndarray, power: float) -> np.ndarray:
    """Power 0 stands for the logarithm."""
    return y**power if power else np.log(y)


@dataclass(frozen=True)
class Restored:
    """Undoes `to_power` on a model's estimate, which is first limited so that nothing overflows."""

    model: Model
    power: float
    limits: tuple[float, float]

    def predict(self, x: np.ndarray) -> np.ndarray:
        limited = self.model.predict(x).clip(*self.limits)
        return limited ** (1 / self.power) if self.power else np.exp(limited)

    def write(self, graph: Graph, x: str) -> str:
        limited = graph.node("Clip", [self.model.write(graph, x), *map(graph.constant, self.limits)])
        # Unlike Exp, Pow is not vectorised, so a row has the same bits wherever it stands in a batch.
        if self.power:
            return graph.node("Pow", [limited, graph.constant(1 / self.power)])
        return graph.node("Pow", [graph.constant(np.e), limited])


def restored(model: Model, power: float, powered: np.ndarray) -> Model:
    """The model of the target itself, from one that was fitted to `powered`."""
    if power == 1:
        return model
    span = float(np.ptp(powered))
    return Restored(model, power, (0.0 if power else powered.min() - span, powered.max() + span))


@dataclass(frozen=True)
class Bounded:
    """Holds each feature to the range that was learnt, for a model whose slope beyond it means nothing."""

    model: Model
    lows: np.ndarray
    highs: np.ndarray

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.model.predict(x.clip(self.lows, self.highs))

    def write(self, graph: Graph, x: str) -> str:
        raised = graph.node("Max", [x, graph.constant(self.lows)])
        return self.model.write(graph, graph.node("Min", [raised, graph.constant(self.highs)]))
