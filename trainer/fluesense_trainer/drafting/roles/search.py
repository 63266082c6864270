"""Gives out the roles: which reagents move the target, and which tags belong with each."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from fluesense.model.advice import MAX_REAGENTS
from fluesense_trainer.drafting.delays import lead, reagent_dead_time
from fluesense_trainer.drafting.roles import naming
from fluesense_trainer.drafting.roles.evidence import INLET_LEVEL, RIVAL_MISFIT, Evidence, Tags
from fluesense_trainer.drafting.roles.pairing import paired
from fluesense_trainer.drafting.roles.reagents import consequences, demands_of, reagent_choices

LONGEST_PERIOD_S = 300.0  # slower rows cannot show how a reagent acts
OUTLET_LEVELS = (0.4, 2.0)  # times the target's
LEAST_LIKENESS = 0.3  # of an outlet's moves to the target's
LEAST_EFFECT = 0.05
CHANCE_DEVIATIONS = 4  # which the best of many delays seldom reaches by chance
# The differences that count as clear:
CLEAR_MISFIT = 0.3  # in its logarithm
CLEAR_EFFECT = 0.04
CLEAR_LIKENESS = 0.15


@dataclass
class Roles:
    sides: dict[str, dict[str, str]] = field(default_factory=dict)  # by reagent: its tags by their keys
    shared: dict[str, str] = field(default_factory=dict)  # gas_flow and gas_temp
    open: dict[str, list[str]] = field(default_factory=dict)  # by key: the tags that it may be
    consequences: list[str] = field(default_factory=list)  # that follow from the dose, whatever their role

    @property
    def reagents(self) -> list[str]:
        """Or the tags that may be."""
        return list(self.sides) or self.open.get("input", [])

    @property
    def inputs(self) -> list[str]:
        """The causes, and the tags that may be a reagent, an inlet or an outlet."""
        doubtful = (name for key in ("input", "inlet", "outlet") for name in self.open.get(key, ()))
        return list(dict.fromkeys([*self.causes, *doubtful]))

    @property
    def inlets(self) -> list[str]:
        return list(dict.fromkeys(keys["inlet"] for keys in self.sides.values() if "inlet" in keys))

    @property
    def causes(self) -> dict[str, str]:
        """The role of each tag that an estimate may rest on."""
        sides = [{"reagent": reagent} | keys for reagent, keys in self.sides.items()]
        named = {name: role for keys in (*sides, self.shared) for role, name in keys.items()}
        return {name: role for name, role in named.items() if role not in ("demand", "slip")}


def find_roles(tags: Tags) -> Roles:
    """For one reactor, or for each side of a unit. With no reagent there are no sides."""
    if not 0 < tags.period_s <= LONGEST_PERIOD_S or not tags.names:
        return Roles()
    seen = Evidence(tags, tags.target)
    if not (choices := [names for names in reagent_choices(seen) if names][:MAX_REAGENTS]):
        return Roles()
    outlets = _outlets(seen)
    if not (sides := _sides(seen, [names[0] for names in choices], outlets)):
        return Roles()
    if doubtful := [name for names in choices if len(names) > 1 for name in names]:
        return Roles(open={"input": list(dict.fromkeys([*sides, *doubtful]))})
    found = Roles(sides)
    if len(sides) > 1 and not all("outlet" in keys for keys in sides.values()):
        found.open["outlet"] = outlets
    _give_inlets(seen, found)
    _give_informers(seen, found)
    temperatures = naming.gas_temperatures({name: tags.labels[name] for name in tags.names})
    for key, names in ("gas_flow", _gas_flows(seen, found)), ("gas_temp", temperatures):
        if len(names) == 1:
            found.shared[key] = names[0]
        elif names:
            found.open[key] = names
    found.consequences = [name for name in consequences(seen, found.reagents) if name not in found.inputs]
    return found


def dosed_on(tags: Tags) -> list[str]:
    """Where the target is an inlet: all that follows it through a reagent's feed-forward."""
    if not 0 < tags.period_s <= LONGEST_PERIOD_S or not tags.names:
        return []
    seen = Evidence(tags, None)
    if not (reagents := [name for name in seen.balancing if naming.is_reagent(tags.labels[name])]):
        return []
    outlets = filter(seen.is_same_gas, seen.analysers_at(0, 1 / INLET_LEVEL))
    return [*reagents, *outlets, *consequences(seen, reagents)]


def _give_inlets(seen: Evidence, found: Roles) -> None:
    misfits = [seen.misfits.get(reagent, {}) for reagent in found.sides]
    inlets = [name for name in seen.inlets if any(name in each for each in misfits)]
    if seen.inlets and not inlets:
        found.open["inlet"] = seen.inlets
    elif len(seen.inlets) == 1:  # one analyser ahead of the split serves both sides
        for keys in found.sides.values():
            keys["inlet"] = inlets[0]
    else:
        least = [[np.min(each.get(inlet, 1.0)) for inlet in inlets] for each in misfits]
        _assign(seen, found, "inlet", inlets, np.log(least) / CLEAR_MISFIT)


def _give_informers(seen: Evidence, found: Roles) -> None:
    """A flow keeps to its own demand, and slip rises as its own outlet falls."""
    demands = demands_of(seen, found.reagents)
    mismatches = [[seen.balances.mismatch(name, each) + 1e-4 for each in demands] for name in found.sides]
    _assign(seen, found, "demand", demands, np.log(mismatches) / CLEAR_MISFIT)
    slips = [name for name in seen.tags.names if naming.is_slip(seen.labels[name])]
    outlets = [keys.get("outlet", seen.tags.target) for keys in found.sides.values()]
    _assign(seen, found, "slip", slips, seen.balances.likeness(outlets, slips) / CLEAR_LIKENESS)


def _assign(seen: Evidence, found: Roles, key: str, names: list[str], costs: np.ndarray) -> None:
    pairs = paired(seen.table, list(found.sides), names, costs)
    for reagent, name in pairs.items():
        found.sides[reagent][key] = name
    if len(pairs) < min(len(found.sides), len(names)):
        found.open[key] = [name for name in names if name not in pairs.values()]


def _outlets(seen: Evidence) -> list[str]:
    """The analysers that read about as the target does, and sooner."""
    leads = {
        name: lead(seen.table, name, seen.tags.target, seen.tags.max_delay)
        for name in seen.analysers_at(*OUTLET_LEVELS)
        if name not in seen.inlets
    }
    return [name for name, (rows, alike) in leads.items() if rows > 1 and alike > LEAST_LIKENESS]


def _effects(seen: Evidence, reagents: list[str], analysers: Iterable[str]) -> np.ndarray:
    """Reagents x analysers: how surely each lowers each, all else being known."""
    gas = next(iter(seen.gases_by_misfit(reagents)), None)

    def effect(reagent: str, analyser: str) -> float:
        others = [*(each for each in reagents if each != reagent), *seen.inlets]
        return reagent_dead_time(seen.table, analyser, [reagent], gas, others, seen.tags.max_delay).strength

    return np.array([[effect(reagent, each) for each in analysers] for reagent in reagents])


def _sides(seen: Evidence, reagents: list[str], outlets: list[str]) -> dict[str, dict[str, str]]:
    """The reagents that move the target, each with its own outlet where that is sure."""
    if min(len(reagents), len(outlets)) > 1:
        pairs = paired(seen.table, reagents, outlets, -_effects(seen, reagents, outlets) / CLEAR_EFFECT)
        kept = pairs if len(pairs) == len(outlets) else reagents
        return {name: {"outlet": pairs[name]} if name in pairs else {} for name in reagents if name in kept}
    effects = _effects(seen, reagents, [seen.tags.target, *outlets])
    best = int(effects[:, 0].argmax())
    least = max(
        LEAST_EFFECT, CHANCE_DEVIATIONS / np.sqrt(1 + np.isfinite(seen.table[seen.tags.target]).sum())
    )
    # Under tight control an effect hardly shows, but names and the balance together leave no doubt.
    has_inlet = any(map(seen.is_same_gas, seen.misfits.get(reagents[best], ())))
    if effects[best, 0] < least and not (has_inlet and naming.is_reagent(seen.labels[reagents[best]])):
        return {}
    acting = effects[:, 0] > max(least, effects[best, 0] / 2)
    if acting.sum() > 1:  # a unit whose sides' outlets are not all in the export
        return {name: {} for name, acts in zip(reagents, acting, strict=True) if acts}
    own = [name for at, name in enumerate(outlets, 1) if effects[:, at].argmax() == best]
    return {reagents[best]: {"outlet": own[0]} if len(own) == 1 else {}}


def _gas_flows(seen: Evidence, found: Roles) -> list[str]:
    """The air flow and the load balance about as well as the gas flow does: only a name tells."""
    ranked = seen.gases_by_misfit(list(found.sides))
    if seen.named_gases:
        is_ranked = any(name in seen.misfits for name in found.sides)
        return list(ranked)[:1] if is_ranked else seen.named_gases
    return [name for name in ranked if ranked[name] < min(ranked.values()) + RIVAL_MISFIT]
