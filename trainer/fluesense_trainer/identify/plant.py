"""The plant, identified once. The forecast, the report and the controller all start from it."""

from dataclasses import dataclass, replace
from functools import cached_property

from fluesense_trainer.data.table import Table
from fluesense_trainer.identify.absorber import TowerModel, identify_tower
from fluesense_trainer.identify.paths import Dynamics, find_paths
from fluesense_trainer.identify.reactor import side
from fluesense_trainer.identify.reagent.effect import Effect, find_effect
from fluesense_trainer.identify.reagent.record import Record, followers, relevant
from fluesense_trainer.identify.sources import Sources, gather_sources
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.threads import in_threads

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

    @cached_property
    def sides(self) -> dict[str, side.SideModel]:
        """By reagent, for each that has readings."""
        linear = {name: roles for name, roles in self._roles.items() if name not in self._balances}
        return self._balances | {
            name: side.linear_side(self.sources, roles, self.effects[name]) for name, roles in linear.items()
        }

    @cached_property
    def _roles(self) -> dict[str, side.Roles]:
        problem, dosing = self.problem, self.problem.recipe.dosing
        names = [name for name in (dosing.sides if dosing else ()) if name in problem.inputs]
        return {name: side.roles_of(problem, self.sources, name) for name in names}

    @cached_property
    def _balances(self) -> dict[str, side.SideModel]:
        with_inlet = [
            each for each in self._roles.values() if each.inlet and each.outlet not in self.problem.dropped
        ]
        found = in_threads(lambda roles: side.balanced_side(self.problem, self.sources, roles), with_inlet)
        return {
            each.roles.flow: side.unless_swapped(each, [other for other in found if other is not each])
            for each in found
        }

    def followers(self, reagent: str) -> list[str]:
        """The inputs that only restate its flow, as its valve's position does."""
        others = [name for name in self.problem.inputs if name not in self.problem.stated]
        record = Record.of(self.problem, reagent, self.problem.recipe.target, others)
        record = replace(record, inlet=self._roles[reagent].inlet, gas_flow=self._roles[reagent].gas)
        return followers(record.only(relevant(record, self.problem.max_delay)), self.problem.max_delay)

    def paths(self, names: list[str]) -> dict[str, Dynamics]:
        """The delay and gain of each of these inputs that shows one."""
        paths = find_paths(self.problem, names) if self.problem.max_delay + self.problem.horizon else {}
        return paths | {name: each.path for name, each in self.effects.items() if each.path}

    def _effect(self, name: str) -> Effect:
        """A step test is often the newest thing in an export, and so lies in the rows that were set aside."""
        if name in self._balances:
            return side.effect_of(self.problem, self._balances[name])
        effect = find_effect(self.problem, name, self.sources)
        if effect.doubt and effect.response and self.history is not None:
            return find_effect(
                self.problem.on(self.history.rows(slice(-NEWEST_ROWS, None))), name, self.sources
            )
        return effect
