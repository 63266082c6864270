"""What the training pipeline takes from dosing."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from fluesense.model.advice import Advice
from fluesense_trainer.pipeline.assemble import Assembly


@dataclass(frozen=True)
class Plan:
    tags: list[str] = field(default_factory=list)  # read for the advice, besides those of the estimate
    effects: dict[str, Any] = field(default_factory=dict)  # plain JSON for each input with an `effect`
    summary: dict[str, Any] | None = None  # plain JSON: the advice, or why there is none

    def advice(self, names: Sequence[str]) -> Advice | None:
        """The manifest's part, for a sensor that reads the tags `names`."""
        return None


def plan_dosing(assembly: Assembly) -> Plan:
    return Plan()
