"""Signals over a table's rows, by the gateway's own kernel."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fluesense._scan import Evaluator
from fluesense_trainer.signals import Signal, compile_program, real, tags_of


@dataclass(frozen=True)
class StoredSignal:
    column: str
    fills: Mapping[str, Signal | None]  # with which it was computed, for each tag that it reads


@dataclass(frozen=True)
class Evaluation:
    names: tuple[str, ...]
    values: np.ndarray  # rows x (`names`, then any outputs of the network), in float32
    restarts: np.ndarray
    stored: Mapping[Signal, StoredSignal] = field(default_factory=dict)

    def of(self, signals: Sequence[Signal], fills: Mapping[str, Signal] = {}) -> np.ndarray:
        known = {
            signal: real(stored.column)
            for signal, stored in self.stored.items()
            if all(fills.get(name) is fill for name, fill in stored.fills.items())
        }
        estimates = self.values.shape[1] - len(self.names)
        program = compile_program(signals, self.names, estimates, fills, instead=known)
        return Evaluator(program).run(self.values, self.restarts)

    def storing(self, signal: Signal, fills: Mapping[str, Signal]) -> Self:
        """With a costly signal, of which many others are made, computed once."""
        column, values = f"\0{len(self.names)}", np.hstack([self.values, self.of([signal], fills)])
        read = tags_of([signal, *(fills[name] for name in tags_of([signal]) & fills.keys())])
        stored = {**self.stored, signal: StoredSignal(column, {name: fills.get(name) for name in read})}
        return replace(self, names=(*self.names, column), values=values, stored=stored)

    def with_estimates(self, estimates: np.ndarray) -> Self:
        return replace(self, values=np.column_stack([self.values, estimates.astype(np.float32)]))

    def moved(self, name: str, step: float) -> Self:
        values = self.values.copy()
        values[:, self.names.index(name)] += np.float32(step)
        unmoved = {signal: stored for signal, stored in self.stored.items() if name not in stored.fills}
        return replace(self, values=values, stored=unmoved)
