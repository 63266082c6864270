"""The advice for each reagent, or why there is none."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from fluesense.messages import Template
from fluesense.model.advice import Advice, Reagent
from fluesense.model.program import Program
from fluesense_trainer.control.supervision import Supervision, supervise
from fluesense_trainer.identify.plant import PlantModel
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.recipe import Dosing, Recipe
from fluesense_trainer.signals import SETPOINT, Signal, tags_of

if TYPE_CHECKING:
    from fluesense_trainer.control.controller import Controller

log = logging.getLogger(__name__)

MOST_SWINGS = 0.9  # of those in the history, on the worst plant that it allows
PROBE_SETTLINGS = 2
FARTHEST = 3  # the factor by which a set point may lie beyond the usual readings

NO_ADVICE = Template("No advice for {reagent}: {why}.", key="advice.none")
NO_FEEDBACK = Template(
    "it cannot hold a set point without reading {target}; set feedback = true", key="advice.no_feedback"
)
UNUSABLE = Template(
    "{why}, so its gain is unknown; step it up and down, and train again", key="advice.unusable"
)
NO_OUTLET = Template("its outlet {tag} cannot be used: {why}", key="advice.no_outlet")
UNIDENTIFIED = Template("its gain is not identified, since {why}", key="advice.unidentified")
OUTSIDE_RANGE = Template(
    "its usual flow of {flow:.4g} lies outside range = [{low:g}, {high:g}]; give the range in the tag's unit",
    key="advice.outside_range",
)
OUT_OF_REACH = Template(
    "{key} is {level:.4g}, but {target} mostly read from {least:.4g} to {most:.4g}; check its unit",
    key="advice.out_of_reach",
)
NO_BENEFIT = Template(
    "in a replay on the plants that this history allows, it left up to {ratio:.0%} of today's swings",
    key="advice.no_benefit",
)


@dataclass(frozen=True)
class Plan:
    recipe: Recipe | None = None
    controllers: dict[str, "Controller"] = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)  # by reagent: a sentence
    supervision: Supervision | None = None

    @property
    def advises(self) -> bool:
        return bool(self.controllers)

    @property
    def tags(self) -> set[str]:
        """Read for the advice. A reagent with none is read too, since its block shows the flow."""
        signals = [
            signal
            for name, each in self.controllers.items()
            for signal in each.terms_at(self._setpoint(name))
        ]
        if self.supervision:
            signals += [self.supervision.setpoint, self.supervision.reading]
        return tags_of(signals) - self.spare | set(
            self.recipe.dosing.sides if self.recipe and self.recipe.dosing else ()
        )

    @property
    def spare(self) -> set[str]:
        """Read for the advice too, which goes on without them."""
        return {name for each in self.controllers.values() for name in each.spare}

    @property
    def drifts(self) -> dict[str, Signal]:
        return self.supervision.drifts if self.supervision else {}

    @property
    def apart(self) -> dict[str, Signal]:
        """On a unit, other analysers are surer witnesses than the balance."""
        balanced = {name: signal for each in self.controllers.values() for name, signal in each.apart.items()}
        return balanced | (self.supervision.apart if self.supervision else {})

    @property
    def roles(self) -> dict[str, dict[str, object]]:
        """What a unit changes in its tags: a side's own cost only that side, and the sides back the stack."""
        if (
            not self.advises
            or not self.recipe
            or not self.recipe.dosing
            or len(self.recipe.dosing.inputs) < 2
        ):
            return {}
        owned = [(name, side.inlet, side.outlet) for name, side in self.recipe.dosing.sides.items()]
        roles: dict[str, dict[str, object]] = {self.recipe.target: {"backed": True}}
        for place, names in enumerate(owned):
            for name in self.recipe.with_needs(filter(None, names)):
                roles[name] = {} if name in roles else {"side": place}
        return roles

    def advice(self, compiled: Callable[[Sequence[Signal]], Program], read: set[str]) -> Advice | None:
        """The manifest's part, for a sensor that reads the tags `read`."""
        if not self.recipe or not (dosing := self.recipe.dosing):
            return None
        reagents = tuple(
            Reagent(
                input=name,
                inlet=side.inlet,
                outlet=side.outlet,
                control=each.control(self._setpoint(name), compiled)
                if (each := self.controllers.get(name))
                else None,
            )
            for name, side in dosing.sides.items()
        )
        advice = Advice(
            reagents=reagents, setpoint=dosing.setpoint, limit=dosing.limit, gas_flow=dosing.gas_flow
        )
        if not (above := self.supervision):
            return advice
        tracked = {name: signal for name, signal in above.tracked.items() if tags_of([signal]) <= read}
        settling = max(each.process.ahead + 1 / each.process.rate for each in self.controllers.values())
        more = {
            "limit_scans": self.recipe.scans(dosing.limit_over) if dosing.limit else 0,
            "probe_scans": round(PROBE_SETTLINGS * settling) * dosing.probe,
            "supervision": compiled([above.setpoint, above.reading, *tracked.values()]),
            "tracked": tuple(tracked),
        }
        return advice.model_copy(update=more)

    def _setpoint(self, reagent: str) -> Signal:
        return self.supervision.setpoints.get(reagent, SETPOINT) if self.supervision else SETPOINT


def plan_dosing(plant: PlantModel) -> Plan:
    recipe = plant.problem.recipe
    if not recipe.dosing:
        return Plan()
    from fluesense_trainer.control.controller import design_controller  # slow to load

    controllers: dict[str, Controller] = {}
    refusals: dict[str, str] = {}
    for name in recipe.dosing.sides:
        if not (why := _refusal(plant, name)):
            controller = design_controller(plant, plant.effects[name])
            if (ratio := controller.benefit.swings[1] / controller.benefit.swings_then) <= MOST_SWINGS:
                controllers[name] = controller
                continue
            why = NO_BENEFIT(ratio=ratio)
        refusals[name] = NO_ADVICE(reagent=name, why=why)
        log.warning("%s", refusals[name])
    imbalances = {
        name: each.balance.imbalance for name, each in controllers.items() if each.balance.imbalance
    }
    return Plan(recipe, controllers, refusals, supervise(plant, imbalances) if controllers else None)


def _refusal(plant: PlantModel, name: str) -> str | None:
    problem, recipe = plant.problem, plant.problem.recipe
    assert recipe.dosing
    if not recipe.feedback:
        return NO_FEEDBACK(target=recipe.target)
    if name in problem.dropped:
        return UNUSABLE(why=problem.dropped[name])
    if (outlet := recipe.dosing.sides[name].outlet) in problem.dropped:
        return NO_OUTLET(tag=outlet, why=problem.dropped[outlet])
    if doubt := plant.effects[name].doubt:
        return UNIDENTIFIED(why=doubt)
    return _misfit(problem, recipe.dosing, name)


def _misfit(problem: Problem, dosing: Dosing, name: str) -> str | None:
    """A number in another unit than its tag's would drive the flow to an end."""
    flow, (low, high) = np.nanmedian(problem.readings(name)), dosing.sides[name].range
    if not low <= flow <= high:
        return OUTSIDE_RANGE(flow=flow, low=low, high=high)
    readings = problem.readings(problem.recipe.target)
    least, most = np.nanquantile(readings, [0.01, 0.99])
    for key, wanted in (("setpoint", dosing.setpoint), ("limit", dosing.limit)):
        level = np.nanmedian(problem.readings(wanted)) if isinstance(wanted, str) else wanted
        # A limit may lie as far above as it likes.
        if level is not None and (
            level < least / FARTHEST or (key == "setpoint" and level > FARTHEST * most)
        ):
            return OUT_OF_REACH(key=key, level=level, target=problem.recipe.target, least=least, most=most)
    return None
