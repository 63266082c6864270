"""The advice for each reagent, or why there is none."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fluesense.messages import Template, _
from fluesense.model.advice import Advice, Reagent, plausible_setpoints
from fluesense.model.program import Program
from fluesense_trainer.control.benefit import Benefit, expected_benefit
from fluesense_trainer.control.loop import Loop, design_loop
from fluesense_trainer.control.price import choose_prices, travel_of
from fluesense_trainer.control.rehearsal import Stage
from fluesense_trainer.control.slip import with_slip
from fluesense_trainer.identify.plant import PlantModel
from fluesense_trainer.identify.reactor.side import lags_s
from fluesense_trainer.identify.reactor.stack import fit_stack
from fluesense_trainer.identify.reagent.effect import TOO_FEW
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.recipe import Dosing, Recipe
from fluesense_trainer.signals import Signal, constant, real, tag, tags_of

log = logging.getLogger(__name__)

MOST_SWINGS = 0.9  # of those in the history, on the identified plant; and no more than those on any other
PROBE_SETTLINGS = 2
COAL_S = 3600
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
    common: Advice | None = None  # all but the programs and the controls
    loops: dict[str, Loop] = field(default_factory=dict)  # by reagent
    benefits: dict[str, Benefit] = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)  # a sentence each
    needs_steps: list[str] = field(default_factory=list)  # those refused for which a step test would help
    tracked: dict[str, Signal] = field(default_factory=dict)
    slip_remarks: list[str] = field(default_factory=list)

    @property
    def advises(self) -> bool:
        return bool(self.loops)

    @property
    def tags(self) -> set[str]:
        """Those that the advice needs. A reagent with none is read too, since its block shows the flow."""
        needed = {each.input for each in self.common.reagents} if self.common else set()
        for loop in self.loops.values():
            needed |= {*loop.model.roles.tags, *tags_of([loop.model.inlet, *self._supervised])}
        return needed

    @property
    def spare(self) -> set[str]:
        """Read for the advice too, which goes on without them."""
        return tags_of(signal for loop in self.loops.values() for signal in loop.signals) - self.tags

    @property
    def roles(self) -> dict[str, dict[str, object]]:
        """What advice changes in its tags: a side's own cost only that side, and the outlets and the stack
        stand in for each other."""
        if not self.advises or not self.recipe or not self.common or not self.common.stack:
            return {}
        outlets = [self.recipe.target, *(each.outlet for each in self.common.reagents)]
        roles: dict[str, dict[str, object]] = {
            name: {"backed": True} for name in self.recipe.with_needs(filter(None, outlets))
        }
        for place, each in enumerate(self.common.reagents if len(self.common.reagents) > 1 else ()):
            for name in self.recipe.with_needs(filter(None, (each.input, each.inlet))):
                roles[name] = {} if name in roles else {"side": place}
        return roles

    def advice(self, compiled: Callable[[Sequence[Signal]], Program], read: set[str]) -> Advice | None:
        """The manifest's part, for a sensor that reads the tags `read`."""
        if not self.common or not self.advises:
            return self.common
        controls = {name: loop.control(compiled) for name, loop in self.loops.items()}
        reagents = tuple(
            each.model_copy(update={"control": controls.get(each.input)}) for each in self.common.reagents
        )
        tracked = {name: signal for name, signal in self.tracked.items() if tags_of([signal]) <= read}
        supervision = compiled([*self._supervised, *tracked.values()])
        return self.common.model_copy(
            update={"reagents": reagents, "supervision": supervision, "tracked": tuple(tracked)}
        )

    @property
    def _supervised(self) -> list[Signal]:
        assert self.recipe and self.recipe.dosing
        wanted = self.recipe.dosing.setpoint
        return [tag(wanted) if isinstance(wanted, str) else constant(wanted), real(self.recipe.target)]


def plan_dosing(plant: PlantModel, earlier: Advice | None = None) -> Plan:
    """A history under advice is no baseline, so an `earlier` model's travel and swings are kept."""
    earlier = earlier if earlier and earlier.own_travel else None
    recipe = plant.problem.recipe
    if not (dosing := recipe.dosing):
        return Plan()
    whys = {name: why for name in dosing.sides if (why := _refusal(plant, name))}
    plan = Plan(recipe, _common(plant.problem, dosing), tracked=_coal(plant))
    # The stack's offset would take up a side that nobody models, and mislead the others.
    if not whys:
        plan = _rehearsed(
            plant, plan, [design_loop(plant, plant.sides[name]) for name in dosing.sides], earlier
        )
        whys = plan.refusals
    tested = [name for name in whys if recipe.feedback and _step_test_helps(plant, name, bool(plan.refusals))]
    if first := next(iter(whys), None):
        whys |= {name: _("{other} gets none", other=first) for name in dosing.sides if name not in whys}
    refusals: dict[str, str] = {name: NO_ADVICE(reagent=name, why=why) for name, why in whys.items()}
    for refusal in refusals.values():
        log.warning("%s", refusal)
    return replace(plan, refusals=refusals, needs_steps=tested)


def _step_test_helps(plant: PlantModel, name: str, rehearsed: bool) -> bool:
    """A flow that is no side's never moved. With no balance, a failed rehearsal may have a wrong gain."""
    side = plant.sides.get(name)
    return not side or side.needs_steps or (rehearsed and not side.roles.inlet)


def _common(problem: Problem, dosing: Dosing) -> Advice:
    recipe = problem.recipe
    readings, setpoints = problem.readings(recipe.target), None
    if isinstance(dosing.setpoint, str):
        low, high = plausible_setpoints(float(np.nanmean(readings)), float(np.nanstd(readings)))
        asked = np.nanquantile(np.append(problem.readings(dosing.setpoint), low), [0.01, 0.99])
        setpoints = min(low, float(asked[0])), max(high, float(asked[1]))
    return Advice(
        reagents=tuple(
            Reagent(input=name, **side.model_dump(include={"inlet", "outlet", "demand", "slip"}))
            for name, side in dosing.sides.items()
        ),
        setpoint=dosing.setpoint,
        setpoints=setpoints,
        limit=dosing.limit,
        limit_scans=recipe.scans(dosing.limit_over) if dosing.limit else 0,
        gas_flow=dosing.gas_flow,
        blind_scans=2 * problem.spec(recipe.target).max_hold_scans,
    )


def _coal(plant: PlantModel) -> dict[str, Signal]:
    """Each inlet over what the boiler's tags made of it in training."""
    recipe = plant.problem.recipe
    assert recipe.dosing and recipe.period
    inlets = {name: each for name, each in plant.sources.bridges.items() if name not in recipe.dosing.outlets}
    return {
        f"coal:{name}": (real(name) / each.model).low_pass(COAL_S / recipe.period)
        for name, each in inlets.items()
    }


def _rehearsed(plant: PlantModel, plan: Plan, loops: list[Loop], earlier: Advice | None) -> Plan:
    """The plan with its loops, or with a refusal for each."""
    problem, recipe, common = loops[0].problem, plant.problem.recipe, plan.common
    assert recipe.dosing and recipe.period and common
    names = list(recipe.dosing.sides)
    if recipe.dosing.outlets:
        probes = np.column_stack([each.model.history.reading for each in loops])
        needs = np.array([1 / each.model.removed_per_flow for each in loops])
        if not (
            found := fit_stack(problem.readings(recipe.target), probes, needs / needs.sum(), recipe.period)
        ):
            return replace(plan, refusals=dict.fromkeys(names, TOO_FEW(tag=recipe.target)))
        common = common.model_copy(update={"stack": found.stack})
        loops = [
            replace(each, weight=w, bias=b)
            for each, w, b in zip(loops, found.weights, found.biases, strict=True)
        ]

    then = Stage(problem, loops, common, plant.sources.fills).history
    by_demand = np.array([bool(each.model.roles.demand) for each in loops])
    travels = dict(zip(names, map(tuple, travel_of(then, by_demand, recipe.period).tolist()), strict=True))
    travels |= {name: each for name, each in (earlier.own_travel if earlier else {}).items() if name in names}
    settling_s = max(each.fit.values["dead_s"] + lags_s(each.fit) + each.supply_lag_s for each in loops)
    learnt = {
        "own_swings": earlier.own_swings if earlier else then.free_swings,
        "own_travel": travels,
        "probe_scans": recipe.scans(PROBE_SETTLINGS * settling_s) * recipe.dosing.probe,
    }
    stage = Stage(problem, loops, common.model_copy(update=learnt), plant.sources.fills)
    own = np.array([*travels.values()])
    prices, outcomes = choose_prices(stage, recipe.dosing.travel * own, by_demand)
    ratios = travel_of(outcomes[0], by_demand, recipe.period)[:, 0] / own[:, 0]
    push = sum(each.weight * abs(each.model.push) for each in loops)
    benefits = {
        name: expected_benefit(stage, outcomes, push, float(each))
        for name, each in zip(names, ratios, strict=True)
    }
    left = np.array([each.free_swings for each in outcomes]) / stage.advice.own_swings
    if not (left[0] <= MOST_SWINGS and left.max() <= 1):
        return replace(plan, refusals=dict.fromkeys(names, NO_BENEFIT(ratio=left.max())))
    moves = np.nanmean(np.abs(np.diff(outcomes[0].demands, axis=0)), axis=0).tolist()
    priced = {
        name: replace(loop, price=price, travel=move)
        for name, loop, price, move in zip(names, loops, prices.tolist(), moves, strict=True)
    }
    common, slip_remarks = with_slip(stage, earlier)
    return replace(plan, common=common, loops=priced, benefits=benefits, slip_remarks=slip_remarks)


def _refusal(plant: PlantModel, name: str) -> str | None:
    problem, recipe = plant.problem, plant.problem.recipe
    assert recipe.dosing
    if not recipe.feedback:
        return NO_FEEDBACK(target=recipe.target)
    if name in problem.dropped:
        return UNUSABLE(why=problem.dropped[name])
    if (outlet := recipe.dosing.sides[name].outlet) in problem.dropped:
        return NO_OUTLET(tag=outlet, why=problem.dropped[outlet])
    if misfit := _misfit(problem, recipe.dosing, name):
        return misfit
    doubt = plant.effects[name].doubt or plant.sides[name].doubt
    return UNIDENTIFIED(why=doubt) if doubt and not plant.sides[name].miswired else doubt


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
