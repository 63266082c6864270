"""The plant, identified once. The forecast, the report and the controller all start from it."""

from dataclasses import dataclass
from functools import cached_property

from fluesense_trainer.data.table import Table
from fluesense_trainer.identify.absorber import TowerModel, identify_tower
from fluesense_trainer.identify.paths import Dynamics, find_paths
from fluesense_trainer.identify.reagent.effect import Effect, find_effect
from fluesense_trainer.identify.sources import Sources, gather_sources
from fluesense_trainer.prepare.problem import Problem

NEWEST_ROWS = 300_000


@dataclass(frozen=True)
class PlantModel:
    """Each part is found when it is first asked for."""

    problem: Problem
    history: Table | None = None  # all rows, where `problem` has only those that the estimate learns from

    @cached_property
    def sources(self) -> Sources:
        """The inputs that are worth reading, and a model of each analyser among them."""
        return gather_sources(self.problem)

    @cached_property
    def effects(self) -> dict[str, Effect]:
        """Of each reagent, and each input with a stated `effect`."""
        return {name: self._effect(name) for name in self.problem.stated}

    @cached_property
    def tower(self) -> TowerModel:
        """Of a recipe with `[absorber]`."""
        return identify_tower(self.problem)

    def paths(self, names: list[str]) -> dict[str, Dynamics]:
        """The delay and gain of each of these inputs that shows one."""
        paths = find_paths(self.problem, names) if self.problem.max_delay + self.problem.horizon else {}
        return paths | {name: each.path for name, each in self.effects.items() if each.path}

    def _effect(self, name: str) -> Effect:
        """A step test is often the newest thing in an export, and so lies in the rows that were set aside."""
        effect = find_effect(self.problem, name, self.sources)
        if effect.doubt and effect.response and self.history is not None:
            return find_effect(
                self.problem.on(self.history.rows(slice(-NEWEST_ROWS, None))), name, self.sources
            )
        return effect
