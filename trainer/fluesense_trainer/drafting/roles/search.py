"""Finds the roles from the tags' names, the mass balance, and which tag moves before which."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from fluesense.model.advice import MAX_REAGENTS
from fluesense_trainer.data import words
from fluesense_trainer.data.table import Table
from fluesense_trainer.drafting.delays import lead, reagent_dead_time
from fluesense_trainer.drafting.roles import naming
from fluesense_trainer.drafting.roles.balance import Balances
from fluesense_trainer.drafting.roles.pairing import paired
from fluesense_trainer.prepare.dirt.calibrations import FULLY_OPEN, VALVE_PLAY

LONGEST_PERIOD_S = 300.0  # slower rows cannot show how a reagent acts
MOST_CANDIDATES = 20
INLET_LEVEL = 1.5  # at least this times the target's
OUTLET_LEVELS = (0.4, 2.0)
LEAST_INLET_SHARE = 0.4
LEAST_NAMED_SHARE = 0.05  # where names already say reagent and inlet
LEAST_EFFECT = 0.05
LEAST_LIKENESS = 0.3  # of an outlet's moves to the target's
EQUAL_SHARE = 0.05  # within which a flow keeps to its demand
RESTATED, RESTATED_BY_SETTING = 0.995, 0.97
# The differences that count as clear:
CLEAR_MISFIT = 0.3  # in its logarithm
RIVAL_MISFIT = 1.5  # the same, where the readings alone must rule a tag out
CLEAR_EFFECT = 0.04
CLEAR_LIKENESS = 0.15
CLEAR_LEAD_ROWS = 0.3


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
    def inlets(self) -> list[str]:
        return list(dict.fromkeys(keys["inlet"] for keys in self.sides.values() if "inlet" in keys))

    @property
    def causes(self) -> dict[str, str]:
        """The role of each tag that an estimate may rest on."""
        sides = [{"reagent": reagent} | keys for reagent, keys in self.sides.items()]
        named = {name: role for keys in (*sides, self.shared) for role, name in keys.items()}
        return {name: role for name, role in named.items() if role not in ("demand", "slip")}


@dataclass(frozen=True)
class Tags:
    """The candidates, with their real readings in `table`."""

    table: Table
    labels: Mapping[str, str]  # of the target too
    target: str
    analysers: frozenset[str]
    period_s: float
    max_delay: int

    @property
    def names(self) -> list[str]:
        return [name for name in self.labels if name != self.target]


def find_roles(tags: Tags) -> Roles:
    """For one reactor, or for each side of a unit. With no reagent there are no sides."""
    if not 0 < tags.period_s <= LONGEST_PERIOD_S or not tags.names:
        return Roles()
    return _Search(tags, tags.target).roles()


def dosed_on(tags: Tags) -> list[str]:
    """Where the target is an inlet: all that follows it through a reagent's feed-forward."""
    if not 0 < tags.period_s <= LONGEST_PERIOD_S or not tags.names:
        return []
    search = _Search(tags, None)
    reagents = [name for name in search.balancing if naming.is_reagent(tags.labels[name])]
    outlets = search.analysers_at(0, 1 / INLET_LEVEL) if naming.gas_of(tags.labels[tags.target]) else []
    outlets = [name for name in outlets if naming.gas_of(tags.labels[name])]
    return [*reagents, *outlets, *search.consequences(reagents)] if reagents else []


class _Search:
    def __init__(self, tags: Tags, outlet: str | None) -> None:
        self.tags, self.table, self.labels = tags, tags.table, tags.labels
        self.balances = Balances(tags.table, outlet, tags.period_s)
        self.named_gases = [name for name in tags.names if naming.is_gas_flow(self.labels[name])]
        self.inlets = self.analysers_at(INLET_LEVEL, np.inf) if outlet else [tags.target]
        self.gases = self.named_gases or [name for name in tags.names if self._may_be_gas(name)]
        self.misfits = self._misfits()
        self.balancing = list(self.misfits)

    def roles(self) -> Roles:
        choices, outlets = self._reagents(), self._outlets()
        if not (sides := self._sides([names[0] for names in choices if names], outlets)):
            return Roles()
        if doubtful := [name for names in choices if len(names) > 1 for name in names]:
            return Roles(open={"input": list(dict.fromkeys([*sides, *doubtful]))})
        reagents, found = list(sides), Roles(sides)
        inlets = [name for name in self.inlets if any(name in self.misfits.get(each, ()) for each in sides)]
        if not inlets and self.inlets:
            found.open["inlet"] = self.inlets
        elif len(inlets) == 1:  # one analyser ahead of the split serves both sides
            for keys in sides.values():
                keys["inlet"] = inlets[0]
        else:
            self._assign(found, "inlet", inlets, self._inlet_costs(reagents, inlets))
        if len(sides) > 1 and not all("outlet" in keys for keys in sides.values()):
            found.open["outlet"] = outlets
        demands = self._demands(reagents)
        mismatches = [[self.balances.mismatch(name, each) + 1e-4 for each in demands] for name in reagents]
        self._assign(found, "demand", demands, np.log(mismatches) / CLEAR_MISFIT)
        slips = [name for name in self.tags.names if naming.is_slip(self.labels[name])]
        seen = [keys.get("outlet", self.tags.target) for keys in sides.values()]
        self._assign(found, "slip", slips, self.balances.likeness(seen, slips) / CLEAR_LIKENESS)
        temperatures = naming.gas_temperatures({name: self.labels[name] for name in self.tags.names})
        for key, names in ("gas_flow", self._gas_flows(found)), ("gas_temp", temperatures):
            if len(names) == 1:
                found.shared[key] = names[0]
            elif names:
                found.open[key] = names
        found.consequences = [name for name in self.consequences(reagents) if name not in found.causes]
        return found

    def consequences(self, reagents: list[str]) -> list[str]:
        """The valves, demands, totals and ratios of these reagents, and the slip."""
        names = [name for name in self.tags.names if name not in (*reagents, *self.named_gases)]
        likeness = self.balances.likeness(names, reagents).max(axis=1) * self.balances.is_long_enough

        def follows(name: str, alike: float) -> bool:
            label = self.labels[name]
            if name in self.balancing or naming.follows_the_dose(label) or naming.is_slip(label):
                return True
            least = RESTATED_BY_SETTING if words.is_named_as_setting(label) else RESTATED
            return alike > least and not words.LOAD.search(label)

        return [name for name, alike in zip(names, likeness, strict=True) if follows(name, alike)]

    def _assign(self, found: Roles, key: str, names: list[str], costs: np.ndarray) -> None:
        pairs = paired(self.table, list(found.sides), names, costs)
        for reagent, name in pairs.items():
            found.sides[reagent][key] = name
        if len(pairs) < min(len(found.sides), len(names)):
            found.open[key] = [name for name in names if name not in pairs.values()]

    def analysers_at(self, low: float, high: float) -> list[str]:
        """Those of the target's gas whose usual reading is between these multiples of the target's."""
        gas, level = naming.gas_of(self.labels[self.tags.target]), self.balances.level(self.tags.target)
        gases = {
            name: naming.gas_of(self.labels[name])
            for name in self.tags.names
            if name in self.tags.analysers and not naming.is_slip(self.labels[name])
        }
        alike = [name for name in gases if gas and gases[name] == gas]
        alike = alike or [name for name in gases if not (gas and gases[name])]
        return [name for name in alike if low * level < self.balances.level(name) < high * level][
            :MOST_CANDIDATES
        ]

    def _may_be_gas(self, name: str) -> bool:
        label = self.labels[name]
        is_other = name in self.tags.analysers or words.REAGENT.search(label)
        return (naming.may_be_flow(label) or bool(words.LOAD.search(label))) and not is_other

    def _misfits(self) -> dict[str, dict[str, np.ndarray]]:
        """For each tag that keeps the balance with some inlet, by inlet: its misfit with each gas flow."""
        names = [name for name in self.tags.names if name not in (*self.inlets, *self.named_gases)]
        if not (self.balances.is_long_enough and names and self.gases):
            return {}
        is_named = np.array([naming.is_reagent(self.labels[name]) for name in names])[:, None]
        misfits, fitting = {}, np.zeros(len(names), bool)
        for inlet in self.inlets:
            fit = self.balances.fit(inlet, names, self.gases)
            holds = fit.is_physical & (fit.inlet_share > LEAST_INLET_SHARE)
            # Ozone's ratio moves with temperature, and a generator may rest at its least output.
            if self._is_named_inlet(inlet):
                holds |= is_named & (fit.inlet_share > LEAST_NAMED_SHARE) & ~holds.any(axis=1)[:, None]
            misfits[inlet] = np.where(holds, fit.misfit, np.inf)
            fitting |= holds.any(axis=1)
        return {
            names[at]: {inlet: each[at] for inlet, each in misfits.items() if np.isfinite(each[at]).any()}
            for at in np.flatnonzero(fitting)
        }

    def _is_named_inlet(self, inlet: str) -> bool:
        return inlet != self.tags.target and bool(
            naming.gas_of(self.labels[inlet]) and naming.gas_of(self.labels[self.tags.target])
        )

    def _inlet_costs(self, reagents: list[str], inlets: list[str]) -> np.ndarray:
        least = [
            [np.min(self.misfits.get(name, {}).get(inlet, 1.0)) for inlet in inlets] for name in reagents
        ]
        return np.log(np.reshape(least, (len(reagents), len(inlets)))) / CLEAR_MISFIT

    def _reagents(self) -> list[list[str]]:
        """For each, the tags that it may be: one that is named so, or else those that one inlet drives."""
        named = [name for name in self.tags.names if naming.is_reagent(self.labels[name])]
        if named := [name for name in named if name in self.balancing] or named:
            named = [name for name in named if not naming.is_total(self.labels[name])] or named
            return [[name] for name in self._without_twins(named[:MOST_CANDIDATES])]
        driven: dict[str, dict[str, float]] = {}
        for name in self.balancing[:MOST_CANDIDATES]:
            if naming.may_be_flow(self.labels[name]):
                misfit, inlet = min((each.min(), inlet) for inlet, each in self.misfits[name].items())
                driven.setdefault(inlet, {})[name] = np.log(misfit)
        return [self._measured_flows(misfits) for misfits in driven.values()]

    def _measured_flows(self, misfits: dict[str, float]) -> list[str]:
        """A flow has its demand's size, and moves after that and after its valve, which is in percent."""
        names = [name for name in misfits if misfits[name] < min(misfits.values()) + RIVAL_MISFIT]
        names = [
            name for name in names if any(self._is_equal(name, each) for each in {*names} - {name})
        ] or names
        names = [name for name in names if all(self._lead(name, each) < CLEAR_LEAD_ROWS for each in names)]
        return [name for name in names if np.nanmax(self.table[name]) > FULLY_OPEN + VALVE_PLAY] or names

    def _without_twins(self, names: list[str]) -> list[str]:
        """Of tags that read the same, the last to move: the others are its demand, or a second meter."""
        kept = list(names)
        for name in reversed(names):
            twins = [each for each in kept if each != name and self._is_equal(name, each)]
            if any(self._lead(name, each) > -CLEAR_LEAD_ROWS for each in twins):
                kept.remove(name)
        return kept

    def _lead(self, name: str, other: str) -> float:
        return lead(self.table, name, other, self.tags.max_delay)[0]

    def _is_equal(self, name: str, other: str) -> bool:
        """Two sides may take about as much, but they do not keep to it as a flow keeps to its demand."""
        is_close = self.balances.mismatch(name, other) < EQUAL_SHARE / 5
        return is_close and self.balances.likeness([name], [other])[0, 0] > RESTATED

    def _demands(self, reagents: list[str]) -> list[str]:
        """A command in percent is the valve's, and is not the flow that was asked for."""

        def is_demand(name: str) -> bool:
            flows = [each for each in reagents if self.balances.mismatch(each, name) < EQUAL_SHARE]
            if words.DEMAND.search(label := self.labels[name]) or words.SET_POINT.search(label):
                return bool(flows)
            return not words.is_named_as_position(label) and any(
                self._is_equal(each, name) and self._lead(name, each) > 0 for each in flows
            )

        return [name for name in self.tags.names if name not in reagents and is_demand(name)]

    def _outlets(self) -> list[str]:
        """The analysers that read about as the target does, and sooner."""
        leads = {
            name: lead(self.table, name, self.tags.target, self.tags.max_delay)
            for name in self.analysers_at(*OUTLET_LEVELS)
            if name not in self.inlets
        }
        return [name for name, (rows, alike) in leads.items() if rows > 1 and alike > LEAST_LIKENESS]

    def _effects(self, reagents: list[str], analysers: Iterable[str]) -> np.ndarray:
        """Reagents x analysers: how surely each lowers each, all else being known."""
        gas = next(iter(self._gases_by_misfit(reagents)), None)

        def effect(reagent: str, analyser: str) -> float:
            others = [*(each for each in reagents if each != reagent), *self.inlets]
            return reagent_dead_time(
                self.table, analyser, [reagent], gas, others, self.tags.max_delay
            ).strength

        return np.array([[effect(reagent, each) for each in analysers] for reagent in reagents])

    def _sides(self, reagents: list[str], outlets: list[str]) -> dict[str, dict[str, str]]:
        """The reagents that move the target, each with its own outlet where that is sure."""
        if not (reagents := reagents[:MAX_REAGENTS]):
            return {}
        if min(len(reagents), len(outlets)) > 1:
            pairs = paired(self.table, reagents, outlets, -self._effects(reagents, outlets) / CLEAR_EFFECT)
            kept = pairs if len(pairs) == len(outlets) else reagents
            return {
                name: {"outlet": pairs[name]} if name in pairs else {} for name in reagents if name in kept
            }
        effects = self._effects(reagents, [self.tags.target, *outlets])
        best = int(effects[:, 0].argmax())
        is_certain = any(map(self._is_named_inlet, self.misfits.get(reagents[best], ())))
        if effects[best, 0] < LEAST_EFFECT and not (
            is_certain and naming.is_reagent(self.labels[reagents[best]])
        ):
            return {}
        acting = effects[:, 0] > max(LEAST_EFFECT, effects[best, 0] / 2)
        if acting.sum() > 1:  # a unit whose sides' outlets are not all in the export
            return {name: {} for name, acts in zip(reagents, acting, strict=True) if acts}
        own = [name for at, name in enumerate(outlets, 1) if effects[:, at].argmax() == best]
        return {reagents[best]: {"outlet": own[0]} if len(own) == 1 else {}}

    def _gases_by_misfit(self, reagents: list[str]) -> dict[str, float]:
        """The closest first, with the logarithm of its misfit."""
        fits = [
            np.min(list(self.misfits[name].values()), axis=0) for name in reagents if name in self.misfits
        ]
        if not fits:
            return dict.fromkeys(self.named_gases, 0.0)
        misfits = np.log(fits).mean(axis=0)
        return {self.gases[at]: misfits[at] for at in np.argsort(misfits) if np.isfinite(misfits[at])}

    def _gas_flows(self, found: Roles) -> list[str]:
        """The air flow and the load balance about as well as the gas flow does: only a name tells."""
        ranked = self._gases_by_misfit(list(found.sides))
        if self.named_gases:
            is_ranked = any(name in self.misfits for name in found.sides)
            return list(ranked)[:1] if is_ranked else self.named_gases
        return [name for name in ranked if ranked[name] < min(ranked.values()) + RIVAL_MISFIT]
