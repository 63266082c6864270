"""Carrying a tag through a hold or a failure: its last real reading, moved on as a model of it has moved."""

from dataclasses import dataclass
from functools import cached_property

from fluesense_trainer.signals import Signal, constant, real


@dataclass(frozen=True)
class Bridge:
    name: str
    model: Signal  # of its present reading, from other tags
    memory: float = 0.0  # scans over which the model's offset is smoothed

    @cached_property
    def offset(self) -> Signal:
        return (real(self.name) - self.model).low_pass(self.memory)

    @cached_property
    def filled(self) -> Signal:
        """The reading while it is real. Where the model fails too, the last value."""
        return real(self.name).otherwise(self.model + self.offset.otherwise(constant(0))).held()
